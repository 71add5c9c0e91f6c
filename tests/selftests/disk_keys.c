// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What a target can do with the keys of the nvme-rdma port, and what becomes of a
 * key whose command gets no answer. The target is the fuzzer's mock. The I/O is
 * passed through, so that the kernel does not send a failed command again.
 */
#include <linux/nvme_ioctl.h>
#include <sys/ioctl.h>

#include "lib/disk_fixture.h"

#include "../fuzz/guest/lib/mock.h"

#define LENGTH (PAGE + SECTOR)
#define AREA (3 * PAGE)

enum opcode {
	FLUSH,
	WRITE,
	READ,
};

FIXTURE(key) {
	/* The I/O's bytes lie inside, so a key to whole pages would be too wide. */
	uint8_t *area;
	unsigned int port;
	long pinned;
	int fd;
};

typedef FIXTURE_DATA(key) keys_t;

FIXTURE_VARIANT(key) {
	bool remote;
};

FIXTURE_VARIANT_ADD(key, remote_invalidation) {
	.remote = true
};

FIXTURE_VARIANT_ADD(key, local_invalidation) {
	.remote = false
};

static int connect_to(keys_t *self, const char *subsystem)
{
	char options[128];

	snprintf(options, sizeof(options),
		 "trsvcid=%u,nr_io_queues=1,nqn=%s-%s", self->port, TARGET_NQN,
		 subsystem);
	return controller_connect(options);
}

FIXTURE_SETUP(key)
{
	int controller;

	self->pinned = disk_enter(variant->remote);
	self->port = mock_start();
	self->area = buffer_new(AREA, 1);
	controller = connect_to(self, "first");
	ASSERT_GE(controller, 0);
	ASSERT_TRUE(disk_adopt(controller));
	self->fd = direct_open(disk.device);
}

/* The target has gone with the test's process, and answers no shutdown. */
FIXTURE_TEARDOWN_PARENT(key)
{
	controller_set_admin_timeout(1);
	EXPECT_TRUE(disk_leave(self->pinned));
	controller_set_admin_timeout(0);
}

static bool succeeds(int fd, enum opcode opcode, uint8_t *area, int timeout_ms)
{
	struct nvme_passthru_cmd cmd = { .opcode = opcode,
					 .nsid = 1,
					 .timeout_ms = timeout_ms };

	if (opcode != FLUSH) {
		cmd.addr = (uintptr_t)area + SECTOR;
		cmd.data_len = LENGTH;
		cmd.cdw12 = LENGTH / SECTOR - 1;
	}
	return !ioctl(fd, NVME_IOCTL_IO_CMD, &cmd);
}

static bool reconnects(long count)
{
	return eventually(disk_reconnects() >= count && disk_is_live()) ||
	       complain("the disk did not reconnect");
}

/* The target tries @probe when it gets a command. */
static bool reaches(int fd, enum opcode opcode, uint8_t *area,
		    struct mock_probe probe)
{
	bool reached;

	mock_probe(probe);
	succeeds(fd, opcode, area, 0);
	if (!eventually(mock_probed(&reached)))
		fatal("the target got no command");
	return reached;
}

/* The host's device refuses @probe, and the host recovers from that. */
static bool refuses(keys_t *self, enum opcode opcode, struct mock_probe probe)
{
	long before = disk_reconnects();

	pattern_fill(self->area, AREA, 1);
	if (reaches(self->fd, opcode, self->area, probe))
		return complain("the target reached the host's memory");
	return pattern_matches(self->area, AREA, 1) && reconnects(before + 1);
}

static bool round_trip(keys_t *self)
{
	static unsigned int seed = 100;
	uint8_t *bytes = self->area + SECTOR;

	pattern_fill(bytes, LENGTH, ++seed);
	if (!succeeds(self->fd, WRITE, self->area, 0) ||
	    !mock_holds(bytes, LENGTH, 0))
		return complain("a write did not arrive");
	memset(bytes, 0, LENGTH);
	return succeeds(self->fd, READ, self->area, 0) &&
	       pattern_matches(bytes, LENGTH, seed);
}

DISK_TEST(key, gives_one_right_to_the_bytes_of_its_io)
{
	const struct mock_probe read = { .write = false };
	const struct mock_probe write = { .write = true };
	const struct mock_probe before = { .write = false, .shift = -1 };
	const struct mock_probe beyond = { .write = true, .shift = 1 };

	EXPECT_TRUE(reaches(self->fd, WRITE, self->area, read));
	EXPECT_TRUE(reaches(self->fd, READ, self->area, write));

	EXPECT_TRUE(refuses(self, WRITE, write));
	EXPECT_TRUE(refuses(self, READ, read));
	EXPECT_TRUE(refuses(self, WRITE, before));
	EXPECT_TRUE(refuses(self, READ, beyond));
	EXPECT_TRUE(round_trip(self));
	EXPECT_TRUE(disk_invalidated(disk_counters(), variant->remote));
}

/* A flush registers nothing, so the old key's MR is as its I/O left it. */
DISK_TEST(key, is_dead_when_its_io_has_completed)
{
	struct mock_probe late = { .write = true };

	ASSERT_TRUE(round_trip(self));
	late.key = mock_last_key();
	ASSERT_EQ(LENGTH, late.key.length);
	EXPECT_TRUE(disk_invalidated(disk_counters(), variant->remote));
	EXPECT_TRUE(refuses(self, FLUSH, late));

	ASSERT_TRUE(succeeds(self->fd, WRITE, self->area, 0));
	late = (struct mock_probe){ .write = false, .key = mock_last_key() };
	EXPECT_TRUE(refuses(self, FLUSH, late));
}

/* The second answer must not stand in for the SEND's or the LOCAL_INV's completion. */
DISK_TEST(key, is_dead_when_its_io_was_answered_twice)
{
	struct mock_probe late = { .write = true };

	mock_answer_twice();
	succeeds(self->fd, READ, self->area, 0);
	late.key = mock_last_key();
	ASSERT_EQ(LENGTH, late.key.length);
	ASSERT_TRUE(reconnects(1));
	EXPECT_TRUE(refuses(self, FLUSH, late));

	mock_answer_twice();
	succeeds(self->fd, FLUSH, NULL, 0);
	ASSERT_TRUE(reconnects(3));
	EXPECT_TRUE(round_trip(self));
}

/* The new connection has the same PD, so the key must really have died. */
DISK_TEST(key, is_dead_when_its_io_has_timed_out)
{
	struct mock_probe late = { .write = true };

	mock_ignore(MOCK_IO, 1);
	ASSERT_FALSE(succeeds(self->fd, READ, self->area,
			      500 * rig_slowdown()));
	EXPECT_GT(disk_timeouts(), 0);
	ASSERT_TRUE(eventually(!mock_left_to_ignore(MOCK_IO)));
	late.key = mock_last_key();
	ASSERT_EQ(LENGTH, late.key.length);

	ASSERT_TRUE(reconnects(1));
	EXPECT_TRUE(refuses(self, FLUSH, late));
	EXPECT_TRUE(round_trip(self));
}

/*
 * Connect can only use a reserved tag, and an admin queue has at most two. So a
 * later Connect meets any tag that still has its old key, and cannot be mapped.
 */
DISK_TEST(key, of_a_connect_with_no_answer_dies_and_gives_its_tag_back)
{
	struct mock_probe late = { .write = false };

	mock_ignore(MOCK_ADMIN_CONNECT, 2);
	mock_ignore(MOCK_IO_CONNECT, 1);
	controller_set_admin_timeout(rig_slowdown());
	/* The refusal ends the connection. */
	ASSERT_FALSE(reaches(self->fd, READ, self->area, late));
	ASSERT_TRUE(eventually(mock_left_to_ignore(MOCK_ADMIN_CONNECT) < 2));
	ASSERT_TRUE(eventually(!mock_left_to_ignore(MOCK_ADMIN_CONNECT)));
	ASSERT_TRUE(eventually(!mock_left_to_ignore(MOCK_IO_CONNECT)));
	controller_set_admin_timeout(0);
	late.key = mock_last_key();

	ASSERT_TRUE(reconnects(1));
	EXPECT_GE(disk_timeouts(), 3);
	EXPECT_EQ(0, disk_map_failures());
	EXPECT_TRUE(disk_is_idle());
	EXPECT_TRUE(refuses(self, FLUSH, late));
	EXPECT_TRUE(round_trip(self));
	EXPECT_TRUE(disk_invalidated(disk_counters(), variant->remote));
}

DISK_TEST(key, of_an_attached_buffer_is_useless_to_another_controller)
{
	struct mock_probe probe = { .write = true };
	struct nvme_disk other;
	int controller;

	controller = connect_to(self, "second");
	ASSERT_GE(controller, 0);
	ASSERT_TRUE(disk_appears(controller, 1, &other));
	EXPECT_EQ(2, disk_objects(RDMAREG_TYPE_DOMAIN));
	disk_attach(self->area, AREA, 0);
	ASSERT_TRUE(round_trip(self));
	ASSERT_EQ(2, disk_counters().span_hits);
	probe.key = mock_last_key();

	pattern_fill(self->area, AREA, 1);
	EXPECT_FALSE(reaches(direct_open(other.device), FLUSH, NULL, probe));
	EXPECT_TRUE(pattern_matches(self->area, AREA, 1));
	ASSERT_TRUE(eventually(disk_reconnects() &&
			       controller_is_live(controller)));

	/* Its own target can use it at any time, which is the price of attaching. */
	memset(self->area, 0, AREA);
	EXPECT_TRUE(reaches(self->fd, FLUSH, NULL, probe));
	EXPECT_NE(0, self->area[SECTOR]);
}
