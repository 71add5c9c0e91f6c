// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Faults under verified I/O on the sample's disk, half of it from spans. */
#include <time.h>

#include "lib/disk_fixture.h"
#include "lib/traffic.h"

#define QUICK "queues=2 depth=8 reconnect_delay=100 "
#define ATTACHED (TRAFFIC_THREADS / 2)

FIXTURE(fault) {
	long pinned;
};

FIXTURE_SETUP(fault)
{
	self->pinned = disk_enter();
}

FIXTURE_TEARDOWN_PARENT(fault)
{
	EXPECT_TRUE(disk_leave(self->pinned));
	target_restore();
}

static struct traffic *busy_disk(const char *parameters, const char *backing)
{
	struct traffic *traffic;

	errno = -disk_load(parameters);
	if (errno)
		fatal("cannot load the disk");
	traffic = traffic_start(backing);
	if (!traffic_flows(traffic) || disk_reconnects())
		fatal("the disk fails with no fault");
	return traffic;
}

/* I/O flows on a new connection, through keys of its own and through spans. */
static bool resumes(struct traffic *traffic, long reconnects, bool spans)
{
	struct rdmareg_pool_info seen;

	if (!eventually(disk_reconnects() >= reconnects && disk_is_live()))
		return complain("the disk did not reconnect");
	seen = disk_counters();
	if (!traffic_flows(traffic))
		return false;
	seen = disk_counters_since(seen);
	if (disk_reconnects() != reconnects)
		return complain("%ld reconnects, not %ld", disk_reconnects(),
				reconnects);
	return (seen.registrations && !!seen.span_hits == spans) ||
	       complain("%llu registrations and %llu span hits",
			seen.registrations, seen.span_hits);
}

static bool ends_cleanly(struct traffic *traffic, long pinned)
{
	return traffic_stop(traffic) && disk_is_idle() &&
	       pins_return_to(pinned);
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

DISK_TEST(fault, io_waits_while_the_target_is_away_and_then_resumes)
{
	struct traffic *traffic = busy_disk(QUICK, TARGET_RAM);

	ASSERT_TRUE(rig_run("rig-nvmet down"));
	ASSERT_TRUE(eventually(!disk_is_live()));
	EXPECT_TRUE(traffic_waits(traffic));
	ASSERT_TRUE(rig_run("rig-nvmet up"));
	ASSERT_TRUE(resumes(traffic, 1, true));
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned));
}

DISK_TEST(fault, io_fails_after_the_loss_timeout_until_the_target_returns)
{
	struct traffic *traffic = busy_disk(QUICK "loss_timeout=2", TARGET_RAM);
	long began = now_ms();

	ASSERT_TRUE(rig_run("rig-nvmet down"));
	ASSERT_TRUE(traffic_fails_with(traffic, EIO));
	EXPECT_GE(now_ms() - began, 2000);
	EXPECT_FALSE(disk_is_live());
	EXPECT_TRUE(pins_return_to(self->pinned));

	EXPECT_EQ(-1, pread(direct_open(DISK), buffer_reserve(PAGE), PAGE, 0));
	EXPECT_EQ(EIO, errno);

	ASSERT_TRUE(rig_run("rig-nvmet up"));
	ASSERT_TRUE(eventually(disk_is_live()));
	traffic = traffic_start(TARGET_RAM);
	ASSERT_TRUE(resumes(traffic, 1, true));
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned));
}

/* The failure lands at another point of an I/O's life each time. */
static bool survives_qp_errors(struct traffic *traffic)
{
	for (long round = 1; round <= 4; round++) {
		if (!eventually(disk_counters().in_use))
			return complain("no key is in use");
		rig_write(DISK_DEBUG "fail_qp", "1");
		if (!resumes(traffic, round, true))
			return false;
	}
	return true;
}

DISK_TEST(fault, io_survives_qp_errors_with_remote_invalidation)
{
	struct traffic *traffic = busy_disk(QUICK "remote_inv=Y", TARGET_RAM);

	ASSERT_TRUE(survives_qp_errors(traffic));
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned));
	EXPECT_GT(disk_counters().remote_invalidations, 0);
	EXPECT_EQ(0, disk_counters().local_invalidations);
}

DISK_TEST(fault, io_survives_qp_errors_with_local_invalidation)
{
	struct traffic *traffic = busy_disk(QUICK "remote_inv=N", TARGET_RAM);

	ASSERT_TRUE(survives_qp_errors(traffic));
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned));
	EXPECT_GT(disk_counters().local_invalidations, 0);
	EXPECT_EQ(0, disk_counters().remote_invalidations);
}

DISK_TEST(fault, a_request_that_times_out_is_sent_again)
{
	int log = disk_log_open();
	struct traffic *traffic;

	target_use_loop();
	traffic = busy_disk(QUICK "io_timeout=2", TARGET_IMAGE);
	target_stall(true);
	EXPECT_TRUE(eventually(!disk_is_live() || disk_reconnects()));
	target_stall(false);
	EXPECT_TRUE(disk_logged(log, "a request timed out"));
	ASSERT_TRUE(resumes(traffic, 1, true));
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned));
}

DISK_TEST(fault, io_resumes_without_its_spans_when_a_removed_device_returns)
{
	struct traffic *traffic = busy_disk(QUICK, TARGET_RAM);
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_pool_info before;

	ASSERT_EQ(ATTACHED, disk_objects(RDMAREG_TYPE_SPAN));
	ASSERT_TRUE(rig_run("rig-unplug"));
	EXPECT_FALSE(disk_is_live());
	EXPECT_EQ(0, disk_objects(RDMAREG_TYPE_DOMAIN));
	EXPECT_TRUE(traffic_waits(traffic));

	ASSERT_TRUE(rig_run("rig-replug && rig-nvmet up"));
	ASSERT_TRUE(resumes(traffic, 1, false));
	ASSERT_TRUE(ends_cleanly(traffic, self->pinned));

	disk_attach(buf, PAGE, 0);
	before = disk_counters();
	ASSERT_TRUE(direct_write(direct_open(DISK), buf, PAGE, 0));
	EXPECT_TRUE(device_holds(TARGET_RAM, PAGE, 0, 1));
	EXPECT_EQ(1, disk_counters_since(before).span_hits);
}

DISK_TEST(fault, a_process_killed_under_io_from_its_spans_leaves_nothing)
{
	struct traffic *traffic;

	target_use_loop();
	traffic = busy_disk(QUICK, TARGET_IMAGE);
	/* The stall makes sure that the signal finds the spans leased. */
	target_stall(true);
	EXPECT_TRUE(traffic_waits(traffic));
	traffic_signal(traffic);
	EXPECT_EQ(ATTACHED, disk_objects(RDMAREG_TYPE_SPAN));
	EXPECT_GT(pinned_pages(), self->pinned);
	target_stall(false);

	ASSERT_TRUE(traffic_kill(traffic));
	EXPECT_TRUE(pins_return_to(self->pinned));
	EXPECT_TRUE(eventually(!disk_objects(RDMAREG_TYPE_SPAN)));

	traffic = traffic_start(TARGET_IMAGE);
	ASSERT_TRUE(resumes(traffic, 0, true));
	EXPECT_TRUE(traffic_kill(traffic));
	EXPECT_TRUE(disk_is_idle());
	EXPECT_TRUE(pins_return_to(self->pinned));
}

DISK_TEST(fault,
	  the_module_stays_under_io_and_then_takes_attached_buffers_along)
{
	struct traffic *traffic = busy_disk(QUICK, TARGET_RAM);
	uint8_t *buf = buffer_new(4 * PAGE, 1);
	struct rdmareg_span *span = disk_attach(buf, 4 * PAGE, 0);
	struct rdmareg_span_info info;

	EXPECT_EQ(-EWOULDBLOCK, disk_unload());
	ASSERT_TRUE(resumes(traffic, 0, true));
	ASSERT_TRUE(traffic_stop(traffic));

	EXPECT_EQ(4 * PAGE, vm_pin());
	ASSERT_EQ(0, disk_unload());
	EXPECT_EQ(0, vm_pin());
	EXPECT_TRUE(pins_return_to(self->pinned));
	EXPECT_EQ(-ENODEV, rdmareg_span_query(span, &info, sizeof(info)));
	EXPECT_OK(rdmareg_span_detach(span));
	EXPECT_TRUE(pattern_matches(buf, 4 * PAGE, 1));
}

DISK_TEST(fault, the_module_unloads_while_it_is_reconnecting)
{
	ASSERT_EQ(0, disk_load(QUICK));
	ASSERT_TRUE(rig_run("rig-nvmet down"));
	ASSERT_TRUE(eventually(!disk_is_live()));
	EXPECT_EQ(0, disk_unload());
	EXPECT_NE(0, access(DISK, F_OK));
}
