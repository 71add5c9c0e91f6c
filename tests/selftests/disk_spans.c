// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Direct I/O on a disk of the nvme-rdma port from attached buffers. */
#include <sys/mman.h>
#include <sys/uio.h>

#include "lib/disk_fixture.h"

/* More than one of rxe's MRs can cover. */
#define LENGTH (3 * MIB)

FIXTURE(span) {
	struct rdmareg_pool_info mark;
	struct rdmareg_span *span;
	uint8_t *buf;
	long pinned;
	int fd;
};

typedef FIXTURE_DATA(span) span_t;

FIXTURE_SETUP(span)
{
	self->pinned = disk_enter(true);
	target_refuse_in_capsule_data();
	ASSERT_EQ(0, disk_connect("nr_io_queues=1"));
	self->fd = direct_open(disk.device);
	self->buf = buffer_reserve(LENGTH + PAGE);
	self->span = disk_attach(self->buf, LENGTH, 0);
	self->mark = disk_counters();
}

FIXTURE_TEARDOWN_PARENT(span)
{
	EXPECT_TRUE(disk_leave(self->pinned));
	target_restore();
}

/* How the requests since the last call got their keys. */
static bool took(span_t *self, uint64_t hits, uint64_t registrations)
{
	struct rdmareg_pool_info seen = disk_counters_since(self->mark);
	__u64 killed = seen.remote_invalidations + seen.local_invalidations;

	self->mark = disk_counters();
	if (seen.span_hits == hits && seen.registrations == registrations &&
	    killed == registrations)
		return true;
	return complain("%llu hits, %llu registrations, %llu invalidations",
			seen.span_hits, seen.registrations, killed);
}

static bool writes(span_t *self, uint8_t *buf, size_t length, unsigned int seed)
{
	pattern_fill(buf, length, seed);
	return direct_write(self->fd, buf, length, 0) &&
	       device_holds(TARGET_RAM, length, 0, seed);
}

static bool reads(span_t *self, uint8_t *buf, size_t length, unsigned int seed)
{
	memset(buf, 0, length);
	return direct_read(self->fd, buf, length, 0) &&
	       pattern_matches(buf, length, seed);
}

static bool round_trip(span_t *self, uint8_t *buf, size_t length)
{
	static unsigned int seed = 100;

	seed++;
	return writes(self, buf, length, seed) &&
	       reads(self, buf, length, seed);
}

static void map_anew(void *addr, size_t length)
{
	if (mmap(addr, length, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != addr)
		fatal("cannot replace a mapping");
}

DISK_TEST(span, io_anywhere_inside_needs_no_registration)
{
	static const size_t ios[][2] = {
		{ 0, SECTOR },
		{ SECTOR, PAGE },
		{ 7 * SECTOR, 128 * KIB },
		{ 0, MIB },
		{ 2 * MIB - PAGE, 2 * PAGE },
		{ 3 * MIB / 2, MIB },
		{ LENGTH - SECTOR, SECTOR },
	};
	struct rdmareg_span_info info;

	for (size_t i = 0; i < ARRAY_SIZE(ios); i++) {
		EXPECT_TRUE(round_trip(self, self->buf + ios[i][0], ios[i][1]));
		EXPECT_TRUE(took(self, 2, 0))
		TH_LOG("%zu bytes at %zu", ios[i][1], ios[i][0]);
	}
	ASSERT_OK(rdmareg_span_query(self->span, &info, sizeof(info)));
	EXPECT_GT(info.keys, 1);
	EXPECT_EQ(2 * ARRAY_SIZE(ios), info.hits);
	EXPECT_TRUE(disk_is_idle());
}

DISK_TEST(span, io_inside_an_arenas_span_needs_no_registration)
{
	struct rdmareg_driver *driver = rdmareg_driver_open(disk.name);
	uint8_t *buf = buffer_reserve(MIB);
	struct rdmareg_arena *arena = rdmareg_arena_create(buf, MIB, ACCESS_RW);

	ASSERT_MADE(arena);
	ASSERT_MADE(rdmareg_span_attach_arena(driver, arena, SECTOR, 512 * KIB,
					      0));
	EXPECT_TRUE(round_trip(self, buf + SECTOR, 128 * KIB));
	EXPECT_TRUE(took(self, 2, 0));
	ASSERT_OK(rdmareg_arena_revoke(arena));
	EXPECT_TRUE(round_trip(self, buf + SECTOR, 128 * KIB));
	EXPECT_TRUE(took(self, 0, 2));
}

DISK_TEST(span, a_read_changes_no_byte_beside_its_own)
{
	uint8_t *expected = buffer_new(3 * PAGE, 1);

	ASSERT_TRUE(writes(self, self->buf, PAGE, 2));
	pattern_fill(self->buf, 3 * PAGE, 1);
	pattern_fill(expected + 3 * SECTOR, PAGE, 2);
	ASSERT_TRUE(direct_read(self->fd, self->buf + 3 * SECTOR, PAGE, 0));
	EXPECT_TRUE(bytes_match(self->buf, expected, 3 * PAGE));
	EXPECT_TRUE(took(self, 2, 0));
}

DISK_TEST(span, io_that_is_not_one_run_inside_it_is_registered)
{
	struct iovec swapped[] = { { self->buf + PAGE, PAGE },
				   { self->buf, PAGE } };

	EXPECT_TRUE(round_trip(self, self->buf + LENGTH, PAGE));
	EXPECT_TRUE(took(self, 0, 2));
	EXPECT_TRUE(round_trip(self, self->buf + LENGTH - PAGE, PAGE + SECTOR));
	EXPECT_TRUE(took(self, 0, 2));

	pattern_fill(self->buf + PAGE, PAGE, 1);
	pattern_fill(self->buf, PAGE, 2);
	ASSERT_EQ(2 * PAGE, pwritev(self->fd, swapped, 2, 0));
	EXPECT_TRUE(device_holds(TARGET_RAM, PAGE, 0, 1));
	EXPECT_TRUE(device_holds(TARGET_RAM, PAGE, PAGE, 2));
	EXPECT_TRUE(took(self, 0, 1));
}

DISK_TEST(span, io_follows_the_pages_when_the_mapping_is_replaced)
{
	ASSERT_TRUE(round_trip(self, self->buf, 4 * PAGE));
	EXPECT_TRUE(took(self, 2, 0));

	map_anew(self->buf + PAGE, PAGE);
	EXPECT_TRUE(round_trip(self, self->buf, 4 * PAGE));
	EXPECT_TRUE(took(self, 0, 2));
	EXPECT_TRUE(round_trip(self, self->buf + 2 * PAGE, 2 * PAGE));
	EXPECT_TRUE(took(self, 2, 0));

	map_anew(self->buf, LENGTH);
	EXPECT_TRUE(round_trip(self, self->buf, 4 * PAGE));
	EXPECT_TRUE(took(self, 0, 2));
}

DISK_TEST(span, a_forked_child_moves_its_own_bytes)
{
	pid_t child;

	pattern_fill(self->buf, 2 * PAGE, 1);
	child = fork_or_die();
	if (!child)
		_exit(!round_trip(self, self->buf, 2 * PAGE));
	EXPECT_TRUE(child_succeeded(child));
	EXPECT_TRUE(took(self, 0, 2));
	EXPECT_TRUE(pattern_matches(self->buf, 2 * PAGE, 1));
	EXPECT_TRUE(round_trip(self, self->buf, 2 * PAGE));
	EXPECT_TRUE(took(self, 2, 0));
}

DISK_TEST(span, a_read_only_one_serves_writes_to_the_disk_but_not_reads)
{
	uint8_t *buf = buffer_new(2 * PAGE, 0);

	disk_attach(buf, 2 * PAGE, RDMAREG_ATTACH_READ_ONLY);
	EXPECT_TRUE(writes(self, buf, 2 * PAGE, 1));
	EXPECT_TRUE(took(self, 1, 0));
	EXPECT_TRUE(reads(self, buf, 2 * PAGE, 1));
	EXPECT_TRUE(took(self, 0, 1));
}

DISK_TEST(span, a_detached_buffer_is_unpinned_and_registered_for_each_io)
{
	ASSERT_TRUE(round_trip(self, self->buf, PAGE));
	EXPECT_TRUE(took(self, 2, 0));
	ASSERT_OK(rdmareg_span_detach(self->span));
	EXPECT_TRUE(pins_return_to(self->pinned));
	EXPECT_TRUE(round_trip(self, self->buf, PAGE));
	EXPECT_TRUE(took(self, 0, 2));
}

DISK_TEST(span, the_example_reads_with_no_registration)
{
	EXPECT_TRUE(rig_run("said=$(build/examples/direct-io %s %s) && %s",
			    disk.name, disk.device,
			    "[ \"$said\" = '16 reads, 16 with no registration' ]"));
	EXPECT_TRUE(took(self, 16, 0));
}

DISK_TEST(span, a_small_write_in_its_command_needs_no_registration)
{
	close(self->fd);
	ASSERT_OK(rdmareg_span_detach(self->span));
	ASSERT_TRUE(disk_disconnect());
	target_restore();
	ASSERT_EQ(0, disk_connect("nr_io_queues=1"));
	self->fd = direct_open(disk.device);
	self->mark = disk_counters();
	EXPECT_TRUE(writes(self, self->buf, PAGE, 1));
	EXPECT_TRUE(took(self, 0, 0));

	disk_attach(self->buf, PAGE, 0);
	EXPECT_TRUE(round_trip(self, self->buf, PAGE));
	EXPECT_TRUE(took(self, 2, 0));
}

DISK_TEST(span, each_disk_of_a_controller_has_an_attach_point)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	struct rdmareg_span_info info;
	struct rdmareg_span *span;
	struct nvme_disk second;
	int fd;

	target_make_loop();
	target_serve(2, TARGET_LOOP);
	ASSERT_TRUE(disk_appears(disk_controller, 2, &second));
	EXPECT_STRNE(disk.name, second.name);
	EXPECT_EQ(1, disk_objects(RDMAREG_TYPE_DOMAIN));
	span = disk_attach_to(second.name, buf, 2 * PAGE, 0);
	fd = direct_open(second.device);
	self->mark = disk_counters();
	ASSERT_TRUE(direct_write(fd, buf, 2 * PAGE, 0));
	EXPECT_TRUE(device_holds(TARGET_LOOP, 2 * PAGE, 0, 1));
	EXPECT_TRUE(took(self, 1, 0));
	close(fd);

	/* A disk takes its own buffers along, and no others. */
	target_withdraw(2);
	ASSERT_TRUE(eventually(!disk_has_attach_point(second.name)));
	EXPECT_TRUE(eventually(vm_pin() == LENGTH));
	EXPECT_EQ(-ENODEV, rdmareg_span_query(span, &info, sizeof(info)));
	EXPECT_TRUE(round_trip(self, self->buf, 2 * PAGE));
	EXPECT_TRUE(took(self, 2, 0));
}
