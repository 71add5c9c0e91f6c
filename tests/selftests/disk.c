// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sample NVMe-oF host in samples/nvme/, as a disk. */
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/disk_fixture.h"

#define FIO_AREA (78 * MIB)
#define STAT_READS 1
#define STAT_WRITES 5
#define STAT_FLUSHES 16

FIXTURE(fio) {
	long pinned;
};

FIXTURE_VARIANT(fio) {
	bool remote;
};

FIXTURE_VARIANT_ADD(fio, remote_invalidation) {
	.remote = true
};

FIXTURE_VARIANT_ADD(fio, local_invalidation) {
	.remote = false
};

FIXTURE_SETUP(fio)
{
	self->pinned = disk_enter();
}

FIXTURE_TEARDOWN_PARENT(fio)
{
	EXPECT_TRUE(disk_leave(self->pinned));
}

static long requests(void)
{
	return block_stat(DISK, STAT_READS) + block_stat(DISK, STAT_WRITES);
}

/* The jobs of disk.fio, each on zeroes of its own, cover every combination. */
DISK_TEST(fio, every_size_depth_and_alignment_verifies)
{
	struct rdmareg_pool_info seen;
	char options[64];
	uint64_t count;

	target_wipe(FIO_AREA);
	/* The debug kernel takes longer than the default for 32 MiB at once. */
	snprintf(options, sizeof(options),
		 "depth=64 io_timeout=%d remote_inv=%d", 30 * rig_slowdown(),
		 variant->remote);
	ASSERT_EQ(0, disk_load(options));
	rig_write("/sys/block/" DISK_NAME "/queue/nomerges", "2");
	seen = disk_counters();
	count = requests();

	ASSERT_TRUE(rig_run("fio tests/selftests/disk.fio >/tmp/fio.out 2>&1 || %s",
			    "{ sed 's/^/# /' /tmp/fio.out; false; }"));
	ASSERT_TRUE(disk_is_idle());
	seen = disk_counters_since(seen);
	count = requests() - count;
	EXPECT_GT(count, 0);
	EXPECT_EQ(count, seen.registrations);
	EXPECT_EQ(variant->remote ? count : 0, seen.remote_invalidations);
	EXPECT_EQ(variant->remote ? 0 : count, seen.local_invalidations);
	EXPECT_GE(seen.size - seen.low_water, 32);
	EXPECT_EQ(0, seen.span_hits);
	EXPECT_EQ(0, seen.quarantined);
	EXPECT_EQ(0, disk_reconnects());
}

FIXTURE(disk) {
	long pinned;
};

FIXTURE_SETUP(disk)
{
	self->pinned = disk_enter();
}

FIXTURE_TEARDOWN_PARENT(disk)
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

DISK_TEST(disk, the_stock_host_reads_what_it_wrote_and_the_reverse)
{
	ASSERT_EQ(0, disk_load("queues=2 depth=8"));
	ASSERT_TRUE(rig_run("disk=$(rig-nvmet connect %s) && ln -sf $disk %s",
			    "nr_io_queues=1 queue_size=16", "/tmp/stock"));
	EXPECT_TRUE(carries(DISK, "/tmp/stock", 10));
	EXPECT_TRUE(carries("/tmp/stock", DISK, 20));
	EXPECT_TRUE(rig_run("rig-nvmet disconnect"));
}

DISK_TEST(disk, a_flush_reaches_the_device_behind_the_target)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	long flushes;
	int fd;

	target_use_loop();
	ASSERT_EQ(0, disk_load("queues=1 depth=8"));
	fd = direct_open(DISK);
	flushes = block_stat(TARGET_LOOP, STAT_FLUSHES);
	ASSERT_TRUE(direct_write(fd, buf, PAGE, 0));
	EXPECT_EQ(flushes, block_stat(TARGET_LOOP, STAT_FLUSHES));
	ASSERT_EQ(0, fdatasync(fd));
	EXPECT_EQ(flushes + 1, block_stat(TARGET_LOOP, STAT_FLUSHES));

	fd = open(DISK, O_WRONLY | O_DIRECT | O_DSYNC);
	ASSERT_TRUE(direct_write(fd, buf, PAGE, PAGE));
	EXPECT_GT(block_stat(TARGET_LOOP, STAT_FLUSHES), flushes + 1);
	EXPECT_TRUE(device_holds(TARGET_LOOP, PAGE, PAGE, 1));
}

DISK_TEST(disk, ext4_survives_a_copy_a_remount_and_fsck)
{
	ASSERT_EQ(0, disk_load("queues=2 depth=16"));
	mkdir(DISK_MOUNT, 0700);
	/* Only older kernels have crc32c_generic, and their ext4 needs it. */
	ASSERT_TRUE(rig_run("modprobe -q crc32c_generic; modprobe ext4"));
	ASSERT_TRUE(rig_run("mkfs.ext4 -qF %s", DISK " 16M >/dev/null"));
	ASSERT_EQ(0, mount(DISK, DISK_MOUNT, "ext4", 0, NULL));
	ASSERT_TRUE(rig_run("cp -r include /bin/bash " DISK_MOUNT));
	ASSERT_EQ(0, umount(DISK_MOUNT));

	/* A new disk has nothing in the page cache. */
	ASSERT_EQ(0, disk_unload());
	ASSERT_EQ(0, disk_load("queues=2 depth=16"));
	ASSERT_EQ(0, mount(DISK, DISK_MOUNT, "ext4", 0, NULL));
	EXPECT_TRUE(rig_run("diff -r include " DISK_MOUNT "/include"));
	EXPECT_TRUE(rig_run("cmp /bin/bash " DISK_MOUNT "/bash"));
	ASSERT_EQ(0, umount(DISK_MOUNT));
	EXPECT_TRUE(rig_run("e2fsck -fn " DISK " >/dev/null 2>&1"));
}

DISK_TEST(disk, a_bad_parameter_is_refused_by_name)
{
	static const char *const bad[][2] = {
		{ "traddr=", "traddr" },
		{ "traddr=nowhere", "traddr" },
		{ "trsvcid=65536", "trsvcid" },
		{ "trsvcid=nvme", "trsvcid" },
		{ "nqn=", "nqn" },
		{ "queues=-1", "queues" },
		{ "depth=0", "depth" },
		{ "depth=1000000", "depth" },
		{ "remote_inv=perhaps", "remote_inv" },
		{ "io_timeout=0", "io_timeout" },
	};
	int log = disk_log_open();
	char long_nqn[300];

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		int ret = disk_load(bad[i][0]);

		EXPECT_TRUE(ret == -EINVAL || ret == -ERANGE)
		TH_LOG("%s gave %d", bad[i][0], ret);
		EXPECT_TRUE(disk_logged(log, bad[i][1]));
		EXPECT_EQ(-ENOENT, disk_unload());
	}
	snprintf(long_nqn, sizeof(long_nqn), "nqn=%0224d", 0);
	EXPECT_EQ(-EINVAL, disk_load(long_nqn));
	EXPECT_TRUE(disk_logged(log, "nqn"));
	EXPECT_EQ(-EINVAL, disk_load_exactly(""));
}

DISK_TEST(disk, it_does_not_load_unless_the_target_takes_it)
{
	EXPECT_LT(disk_load("trsvcid=4421"), 0);
	EXPECT_LT(disk_load("nqn=" TARGET_NQN "-other"), 0);
	EXPECT_NE(0, access(DISK, F_OK));
	EXPECT_EQ(0, disk_objects(RDMAREG_TYPE_DOMAIN));
	EXPECT_EQ(0, disk_load("queues=1 depth=8"));
}
