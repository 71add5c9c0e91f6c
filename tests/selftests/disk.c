// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The port of nvme-rdma in ports/, as a disk. */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/disk_fixture.h"

#define FIO_AREA (78 * MIB)
#define STAT_READS 1
#define STAT_WRITES 5
#define STAT_FLUSHES 16

#define OR_SHOW_OUTPUT \
	" >/tmp/disk.out 2>&1 || { sed 's/^/# /' /tmp/disk.out; false; }"

FIXTURE(mode) {
	long pinned;
};

FIXTURE_VARIANT(mode) {
	bool remote;
};

FIXTURE_VARIANT_ADD(mode, remote_invalidation) {
	.remote = true
};

FIXTURE_VARIANT_ADD(mode, local_invalidation) {
	.remote = false
};

FIXTURE_SETUP(mode)
{
	self->pinned = disk_enter(variant->remote);
}

FIXTURE_TEARDOWN_PARENT(mode)
{
	EXPECT_TRUE(disk_leave(self->pinned));
}

/* The jobs of disk.fio, each on zeroes of its own, cover every combination. */
DISK_TEST(mode, every_size_depth_and_alignment_verifies)
{
	struct rdmareg_pool_info seen;
	uint64_t reads, writes;

	target_wipe(FIO_AREA);
	ASSERT_EQ(0, disk_connect("queue_size=64"));
	disk_tune("nomerges", 2);
	/* The debug kernel takes longer than the default for 32 MiB at once. */
	disk_tune("io_timeout", 120000 * rig_slowdown());
	seen = disk_counters();
	reads = block_stat(disk.path, STAT_READS);
	writes = block_stat(disk.path, STAT_WRITES);

	ASSERT_TRUE(rig_run("DISK=%s LARGE=%dm fio %s" OR_SHOW_OUTPUT,
			    disk.device, MIN(disk_rounds() / 2, 32),
			    "tests/selftests/disk.fio"));
	ASSERT_TRUE(disk_is_idle());
	seen = disk_counters_since(seen);
	reads = block_stat(disk.path, STAT_READS) - reads;
	writes = block_stat(disk.path, STAT_WRITES) - writes;
	/* The small writes travel in their commands. */
	EXPECT_GT(seen.registrations, reads);
	EXPECT_LT(seen.registrations, reads + writes);
	EXPECT_TRUE(disk_invalidated(seen, variant->remote));
	EXPECT_GE(seen.size - seen.low_water, 32);
	EXPECT_EQ(0, seen.span_hits);
	EXPECT_EQ(0, disk_reconnects());
}

DISK_TEST(mode, polled_io_verifies_before_and_after_a_reset)
{
	const int blocks = 2 * disk_rounds(), poll_queue = 2;

	ASSERT_EQ(0, disk_connect("nr_io_queues=1,nr_poll_queues=1"));
	for (int round = 0; round < 2; round++) {
		if (round)
			ASSERT_TRUE(controller_reset(disk_controller));
		target_wipe(16 * KIB * blocks);
		disk_tune("nomerges", 2);
		ASSERT_TRUE(rig_run(
			"fio --name=polled --thread --filename=%s --size=%dk %s %s" OR_SHOW_OUTPUT,
			disk.device, 16 * blocks,
			"--ioengine=io_uring --hipri --direct=1 --iodepth=8",
			"--rw=randwrite --bs=16k --verify=crc32c --verify_state_save=0"));
		ASSERT_TRUE(disk_is_idle());
		EXPECT_GE(disk_pool(poll_queue).registrations, 2 * blocks);
		EXPECT_TRUE(disk_invalidated(disk_pool(poll_queue),
					     variant->remote));
	}
	EXPECT_EQ(0, disk_reconnects());
}

DISK_TEST(mode, ext4_survives_a_copy_a_remount_and_fsck)
{
	ASSERT_EQ(0, disk_connect(""));
	mkdir(DISK_MOUNT, 0700);
	/* Only older kernels have crc32c_generic, and their ext4 needs it. */
	ASSERT_TRUE(rig_run("modprobe -q crc32c_generic; modprobe ext4"));
	ASSERT_TRUE(rig_run("mkfs.ext4 -qF %s 16M >/dev/null", disk.device));
	ASSERT_EQ(0, mount(disk.device, DISK_MOUNT, "ext4", 0, NULL));
	ASSERT_TRUE(rig_run("cp -r include /bin/bash " DISK_MOUNT));
	ASSERT_EQ(0, umount(DISK_MOUNT));
	ASSERT_TRUE(disk_is_idle());
	EXPECT_TRUE(disk_invalidated(disk_counters(), variant->remote));

	/* A new disk has nothing in the page cache. */
	ASSERT_TRUE(disk_disconnect());
	ASSERT_EQ(0, disk_connect(""));
	ASSERT_EQ(0, mount(disk.device, DISK_MOUNT, "ext4", 0, NULL));
	EXPECT_TRUE(rig_run("diff -r include " DISK_MOUNT "/include"));
	EXPECT_TRUE(rig_run("cmp /bin/bash " DISK_MOUNT "/bash"));
	ASSERT_EQ(0, umount(DISK_MOUNT));
	EXPECT_TRUE(rig_run("e2fsck -fn %s" OR_SHOW_OUTPUT, disk.device));
}

FIXTURE(host) {
	long pinned;
};

FIXTURE_SETUP(host)
{
	self->pinned = disk_enter(true);
}

FIXTURE_TEARDOWN_PARENT(host)
{
	EXPECT_TRUE(disk_leave(self->pinned));
	target_restore();
}

/* What one device writes, at each end of the disk, another one reads. */
static bool carries(const char *from, const char *to, unsigned int seed)
{
	static const size_t lengths[] = { SECTOR, 9 * SECTOR, MIB };
	uint8_t *buf = buffer_reserve(MIB + PAGE) + SECTOR;
	int fd = direct_open(from);
	off_t end = lseek(fd, 0, SEEK_END);
	bool same = true;

	for (size_t i = 0; same && i < 2 * ARRAY_SIZE(lengths); i++, seed++) {
		size_t length = lengths[i / 2];
		off_t offset = i % 2 ? end - (off_t)length : (off_t)SECTOR;

		pattern_fill(buf, length, seed);
		same = direct_write(fd, buf, length, offset) &&
		       device_holds(to, length, offset, seed);
	}
	close(fd);
	return same;
}

DISK_TEST(host, nvme_cli_discovers_connects_and_disconnects)
{
	const char *where = "-t rdma -a $RDMAREG_TEST_IP -s 4420";

	ASSERT_TRUE(rig_run("nvme discover %s | grep -qF " TARGET_NQN, where));
	ASSERT_TRUE(eventually(!controller_exists(0)));
	ASSERT_TRUE(rig_run("nvme connect %s -n " TARGET_NQN OR_SHOW_OUTPUT,
			    where));
	ASSERT_TRUE(disk_adopt(0));
	EXPECT_EQ(1, disk_objects(RDMAREG_TYPE_DOMAIN));
	EXPECT_TRUE(carries(disk.device, TARGET_RAM, 10));
	EXPECT_TRUE(carries(TARGET_RAM, disk.device, 20));
	EXPECT_TRUE(disk_invalidated(disk_counters(), true));

	ASSERT_TRUE(rig_run("nvme disconnect -n " TARGET_NQN OR_SHOW_OUTPUT));
	EXPECT_TRUE(eventually(!disk_objects(RDMAREG_TYPE_DOMAIN)));
}

DISK_TEST(host, a_flush_reaches_the_device_behind_the_target)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	long flushes;
	int fd;

	target_make_loop();
	target_serve(1, TARGET_LOOP);
	ASSERT_EQ(0, disk_connect("nr_io_queues=1"));
	fd = direct_open(disk.device);
	flushes = block_stat(TARGET_LOOP_DIR, STAT_FLUSHES);
	ASSERT_TRUE(direct_write(fd, buf, PAGE, 0));
	EXPECT_EQ(flushes, block_stat(TARGET_LOOP_DIR, STAT_FLUSHES));
	ASSERT_EQ(0, fdatasync(fd));
	EXPECT_EQ(flushes + 1, block_stat(TARGET_LOOP_DIR, STAT_FLUSHES));

	fd = open(disk.device, O_WRONLY | O_DIRECT | O_DSYNC);
	ASSERT_TRUE(direct_write(fd, buf, PAGE, PAGE));
	EXPECT_GT(block_stat(TARGET_LOOP_DIR, STAT_FLUSHES), flushes + 1);
	EXPECT_TRUE(device_holds(TARGET_LOOP, PAGE, PAGE, 1));
}

DISK_TEST(host, a_refused_connection_leaves_nothing_behind)
{
	EXPECT_LT(disk_connect("trsvcid=4421"), 0);
	EXPECT_LT(disk_connect("nqn=" TARGET_NQN "-other"), 0);
	EXPECT_TRUE(eventually(!disk_objects(RDMAREG_TYPE_DOMAIN)));
	EXPECT_EQ(0, disk_connect("nr_io_queues=1"));
}
