// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A user makes one kind of object until that is refused. The refusal must have
 * its name, and the kernel must not have grown by more than the user's limit.
 * It needs a stock kernel, whose objects have their real size, and 512 MiB, so
 * that a missing limit ends in the OOM killer.
 */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "../selftests/lib/fixtures.h"
#include "../selftests/lib/raw.h"

#define SMALL_RAM (512 * MIB)
#define RAM_SHARE 8
#define MAX_HANDLES (1 << 20)
#define MAX_ENDPOINTS 1024
#define MAX_DEPTH 1024
#define MAX_DESCRIPTORS 4096
#define WATCH_SLOTS 16384

FIXTURE(fill) {
	size_t limit;
	long before;
};

static struct call call;

static long bytes_of(const char *name)
{
	FILE *file = fopen("/proc/meminfo", "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, name, strlen(name)))
			continue;
		fclose(file);
		return strtol(line + strlen(name), NULL, 10) * (long)KIB;
	}
	fatal("cannot read %s from /proc/meminfo", name);
}

/* Free pages in the CPUs' own lists, which MemFree leaves out. */
static long cpu_lists(void)
{
	FILE *file = fopen("/proc/zoneinfo", "re");
	char line[256], *count;
	long pages = 0;

	if (!file)
		fatal("cannot read /proc/zoneinfo");
	while (fgets(line, sizeof(line), file)) {
		count = strstr(line, " count:");
		if (count)
			pages += strtol(count + strlen(" count:"), NULL, 10);
	}
	fclose(file);
	return pages * (long)PAGE;
}

/* Bytes that are neither free, nor a process's, nor a file's. */
static long kernel_memory(void)
{
	return bytes_of("MemTotal:") - bytes_of("MemFree:") - cpu_lists() -
	       bytes_of("AnonPages:") - bytes_of("Cached:");
}

/* Waits until what the last test left to RCU and to workers has been freed. */
static long settled_kernel_memory(void)
{
	long now = kernel_memory(), last;

	do {
		last = now;
		usleep(200 * 1000);
		now = kernel_memory();
	} while (now < last - (long)(64 * KIB));
	return now;
}

FIXTURE_SETUP(fill)
{
	struct rlimit files = { MAX_DESCRIPTORS, MAX_DESCRIPTORS };
	struct sysinfo info;

	ASSERT_EQ(0, sysinfo(&info));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &files));
	ASSERT_GE(SMALL_RAM, (uint64_t)info.totalram * info.mem_unit);
	self->limit = info.totalram * info.mem_unit / RAM_SHARE;
	self->before = settled_kernel_memory();
}

FIXTURE_TEARDOWN(fill)
{
}

/* Opens the device as a user whom RLIMIT_MEMLOCK does not stop. */
static int open_as_user(void)
{
	become_user(TEST_UID, GIB);
	return raw_open();
}

static long repeat(int fd)
{
	long count = 0;

	while (!call_make(fd, &call))
		count++;
	return count;
}

static bool held(const FIXTURE_DATA(fill) * self, long count)
{
	long grown = kernel_memory() - self->before;

	printf("# %ld made; the kernel grew by %ld of %zu KiB\n", count,
	       grown / 1024, self->limit / KIB);
	if (call.err.cause != RDMAREG_CAUSE_USER_LIMIT ||
	    call.err.limit != self->limit)
		return complain("refused with %s, limit %llu",
				rdmareg_cause_name(call.err.cause),
				call.err.limit);
	return count > 0 && grown <= (long)self->limit;
}

static void init_region(uint32_t domain, void *buf, size_t length,
			unsigned int access)
{
	call_init(&call, RDMAREG_IOC_REGION_CREATE, domain);
	call.region.addr = (uintptr_t)buf;
	call.region.length = length;
	call.region.access = access;
}

static void set_ip(struct rdmareg_sockaddr *addr)
{
	union ip_address ip = rig_ip(AF_INET, 0);

	memcpy(addr, &ip, sizeof(ip));
}

static void init_listen(uint32_t backlog)
{
	call_init(&call, RDMAREG_IOC_LISTEN, 0);
	set_ip(&call.listen.local);
	call.listen.backlog = backlog;
}

static void init_address(uint32_t domain)
{
	call_init(&call, RDMAREG_IOC_ADDRESS_RESOLVE, domain);
	set_ip(&call.resolve.attr.dst);
	call.resolve.timeout_ms = TIMEOUT_MS;
}

#define FILL(name) TEST_F_TIMEOUT(fill, name, 180)

FILL(domains)
{
	int fd = open_as_user();

	call_init(&call, RDMAREG_IOC_DOMAIN_CREATE, 0);
	EXPECT_TRUE(held(self, repeat(fd)));
}

FILL(regions_with_deadlines)
{
	int fd = open_as_user();

	init_region(raw_domain(fd), buffer_new(PAGE, 1), PAGE, ACCESS_RW);
	call.region.deadline_ms = INT32_MAX;
	EXPECT_TRUE(held(self, repeat(fd)));
}

FILL(windows_that_pin_nothing_more)
{
	int fd = open_as_user();
	uint32_t parent;

	init_region(raw_domain(fd), buffer_new(2 * MIB, 1), 2 * MIB,
		    RDMAREG_ACCESS_MW_BIND);
	parent = call_must(fd, &call);
	call_init(&call, RDMAREG_IOC_WINDOW_CREATE, parent);
	call.region.length = 2 * MIB;
	call.region.access = ACCESS_READ;
	EXPECT_TRUE(held(self, repeat(fd)));
	EXPECT_EQ(2 * MIB, vm_pin());
}

FILL(private_queue_pairs)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	int fd = open_as_user();
	long count = -1;

	do {
		count++;
		call_init(&call, RDMAREG_IOC_DOMAIN_CREATE, 0);
		if (call_make(fd, &call))
			break;
		init_region(call.domain.out_handle, buf, PAGE,
			    RDMAREG_ACCESS_MW_BIND);
	} while (!call_make(fd, &call));
	EXPECT_TRUE(held(self, count));
}

FILL(handles_of_an_address)
{
	int fd = open_as_user();

	init_address(raw_domain(fd));
	EXPECT_TRUE(held(self, repeat(fd)));
}

/* Uses as many descriptors as it takes. */
static long fill_dgrams(uint32_t depth)
{
	int fd = open_as_user();
	long count = 0;

	for (;; fd = raw_open()) {
		call_init(&call, RDMAREG_IOC_DGRAM_CREATE, raw_domain(fd));
		call.dgram.queue.depth = depth;
		call.dgram.queue.receive_depth = depth;
		count += repeat(fd);
		if (call.err.cause != RDMAREG_CAUSE_HANDLE_LIMIT)
			return count;
	}
}

FILL(the_smallest_dgrams)
{
	EXPECT_TRUE(held(self, fill_dgrams(1)));
}

FILL(the_largest_dgrams)
{
	EXPECT_TRUE(held(self, fill_dgrams(MAX_DEPTH)));
}

FILL(conns)
{
	struct pair pair;
	long count = 0;

	close(open_as_user());
	ASSERT_TRUE(pair_open(&pair));
	/* An accept that does not wait, for over twice the size, tries for room. */
	for (; count < MAX_ENDPOINTS; count += 2) {
		struct rdmareg_endpoint_attr both = {
			.size = sizeof(both),
			.queue = { .depth = 256, .receive_depth = 64 },
		};

		rdmareg_conn_accept(pair.owner, pair.listener, &both, 0);
		if (rdmareg_last_cause() != RDMAREG_CAUSE_TIMEOUT)
			break;
		pair.owner_conn = NULL;
		pair.peer_conn = NULL;
		ASSERT_TRUE(pair_reconnect(&pair));
	}
	call.err = *rdmareg_last_details();
	EXPECT_TRUE(held(self, count));
}

FILL(listeners_with_room_for_many_requests)
{
	int fd = open_as_user();

	init_listen(MAX_DEPTH);
	EXPECT_TRUE(held(self, repeat(fd)));
}

FILL(watch_tables_with_every_slot_set)
{
	uint8_t *buf = buffer_reserve(PAGE);
	long count = 0;

	open_as_user();
	for (;; count++) {
		int fd = raw_open_watch();

		call_init(&call, RDMAREG_IOC_WATCH_TABLE, 0);
		call.watch_table.slots = WATCH_SLOTS;
		if (call_make(fd, &call))
			break;
		call_init(&call, RDMAREG_IOC_WATCH, 0);
		call.watch.addr = (uintptr_t)buf;
		call.watch.length = PAGE;
		for (; call.watch.slot < WATCH_SLOTS; call.watch.slot++)
			ASSERT_EQ(0, call_make(fd, &call));
	}
	EXPECT_TRUE(held(self, count));
}

FILL(descriptors)
{
	int last = open_as_user(), fd;

	while ((fd = open(RDMAREG_DEVICE_PATH, O_RDWR | O_CLOEXEC)) >= 0)
		last = fd;
	EXPECT_EQ(EMFILE, errno);
	close(last);
	EXPECT_GE(MAX_DESCRIPTORS * (long)KIB, kernel_memory() - self->before);
}

FILL(the_endpoints_of_one_descriptor)
{
	int fd = open_as_user();

	init_listen(1);
	EXPECT_EQ(MAX_ENDPOINTS, repeat(fd));
	EXPECT_EQ(RDMAREG_CAUSE_HANDLE_LIMIT, call.err.cause);
	EXPECT_EQ(MAX_ENDPOINTS, call.err.limit);
}

FILL(the_handles_of_one_descriptor_even_for_root)
{
	int fd = raw_open();

	init_address(raw_domain(fd));
	EXPECT_EQ(MAX_HANDLES - 1, repeat(fd));
	EXPECT_EQ(RDMAREG_CAUSE_HANDLE_LIMIT, call.err.cause);
	EXPECT_EQ(MAX_HANDLES, call.err.limit);
}

TEST_HARNESS_MAIN
