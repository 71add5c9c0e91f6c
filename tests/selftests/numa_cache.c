// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Automatic NUMA balancing fires every watch, and must cost the cache no key. */
#include <sched.h>

#include "lib/leases.h"
#include "lib/raw.h"

#define BUFFERS 1000
#define SCANS 4
#define TUNABLE "/sys/kernel/debug/sched/numa_balancing/"

/* A watch of the test's own, which shows when a scan has passed. */
static void watch_page(int fd, void *page)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_WATCH, 0);
	call.watch.addr = (uintptr_t)page;
	call.watch.length = PAGE;
	call_must(fd, &call);
}

static bool has_fired(int fd)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_WATCH_EVENTS, 0);
	call_must(fd, &call);
	return call.watch_events.out_count;
}

static void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		fatal("cannot move to CPU %d", cpu);
}

TEST_F_TIMEOUT(cache, a_warm_cache_keeps_its_keys_through_scans, 200)
{
	/* Its middle is transparent huge pages, and its ends are small ones. */
	uint8_t *buf = buffer_new(BUFFERS * 2 * PAGE, 1);
	int fd = raw_open_watch(), last = sysconf(_SC_NPROCESSORS_ONLN) - 1;
	struct rdmareg_cache_stats stats;
	struct rdmareg_lease lease;
	struct call call;

	ASSERT_EQ(0, access("/sys/devices/system/node/node1", F_OK));
	rig_write("/proc/sys/kernel/numa_balancing", "1");
	/* The default is the same scan, at intervals of up to a minute. */
	rig_write(TUNABLE "scan_period_min_ms", "100");
	rig_write(TUNABLE "scan_period_max_ms", "100");
	call_init(&call, RDMAREG_IOC_WATCH_TABLE, 0);
	call.watch_table.slots = 1;
	call_must(fd, &call);

	for (int scan = 0; scan <= SCANS; scan++) {
		/* On the other node, each fault tries to migrate the page. */
		run_on(scan % 2 ? last : 0);
		watch_page(fd, buf);
		do {
			for (size_t i = 0; i < BUFFERS; i++) {
				uint8_t *part = buf + 2 * i * PAGE;

				part[0]++;
				ASSERT_OK(TRY_GET(part, 2 * PAGE,
						  i % 2 ? ACCESS_LOCAL : 0,
						  &lease));
				if (scan == SCANS && i == BUFFERS - 1)
					EXPECT_TRUE(lkey_reads(&self->c, &lease,
							       part, 64));
				PUT(&lease);
			}
		} while (!has_fired(fd));
	}
	stats = cached_stats(&self->c);
	EXPECT_EQ(0, stats.stale);
	/* A scan that meets a registration can make that one get miss again. */
	EXPECT_GE(BUFFERS + BUFFERS / 100, stats.misses);
}

TEST_HARNESS_MAIN
