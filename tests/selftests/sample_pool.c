// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver in samples/pool.c, as its peer sees it. */
#include <endian.h>

#include "../../samples/offer.h"
#include "lib/fixtures.h"

#define PORT 7471
#define INSMOD "insmod \"$RDMAREG_MODULE_DIR/rdmareg_pool.ko\" "
#define LOGGED_BYTES 16

FIXTURE(pool) {
	struct rdmareg_domain *domain;
	struct rdmareg_region *region;
	struct rdmareg_conn *conn;
	uint8_t *buf;
};

typedef FIXTURE_DATA(pool) peer_t;

static bool get_command(peer_t *peer, struct offer *command)
{
	return call_succeeded(rdmareg_conn_receive(peer->conn, command,
						   sizeof(*command),
						   TIMEOUT_MS)) &&
	       (be32toh(command->length) == PAGE ||
		complain("the command is not for one page"));
}

/* The driver sends its next command only when the last I/O has ended. */
static bool answer(peer_t *peer, struct offer *next)
{
	return call_succeeded(rdmareg_conn_send(peer->conn, "", 0,
						TIMEOUT_MS)) &&
	       get_command(peer, next);
}

static int write_page(peer_t *peer, const struct offer *command,
		      unsigned int seed)
{
	pattern_fill(peer->buf, PAGE, seed);
	return rdmareg_conn_write(peer->conn, peer->region, 0, PAGE,
				  be64toh(command->iova),
				  be32toh(command->rkey), TIMEOUT_MS);
}

static int read_page(peer_t *peer, const struct offer *command)
{
	pattern_fill(peer->buf, PAGE, 0);
	return rdmareg_conn_read(peer->conn, peer->region, 0, PAGE,
				 be64toh(command->iova), be32toh(command->rkey),
				 TIMEOUT_MS);
}

/* Unloads the driver, which has then logged the first bytes of its page. */
static bool ends_with_pattern(unsigned int seed)
{
	char hex[2 * LOGGED_BYTES + 1];
	uint8_t bytes[LOGGED_BYTES];

	pattern_fill(bytes, sizeof(bytes), seed);
	for (size_t i = 0; i < sizeof(bytes); i++)
		sprintf(hex + 2 * i, "%02x", bytes[i]);
	return rig_run("rmmod rdmareg_pool") &&
	       rig_run("dmesg | grep 'rdmareg_pool: ended' | tail -n 1 | grep -q %s",
		       hex);
}

FIXTURE_SETUP(pool)
{
	union ip_address ip = rig_ip(AF_INET, PORT);
	struct rdmareg_listener *listener;

	self->buf = buffer_new(PAGE, 0);
	ASSERT_MADE(self->domain = rdmareg_domain_open(rig_device()));
	ASSERT_MADE(self->region =
			    rdmareg_region_create(self->domain, self->buf, PAGE,
						  RDMAREG_ACCESS_LOCAL_WRITE));
	ASSERT_MADE(listener = rdmareg_listener_open(&ip.sa, NULL));
	ASSERT_TRUE(rig_run(INSMOD "peer=\"$RDMAREG_TEST_IP\""));
	ASSERT_MADE(self->conn = rdmareg_conn_accept(self->domain, listener,
						     NULL, TIMEOUT_MS));
	rdmareg_listener_close(listener);
}

FIXTURE_TEARDOWN_PARENT(pool)
{
	if (!access("/sys/module/rdmareg_pool", F_OK))
		EXPECT_TRUE(rig_run("rmmod rdmareg_pool"));
	EXPECT_TRUE(rig_run("rig-replug"));
}

TEST_F(pool, a_peer_reads_back_what_it_wrote)
{
	struct offer command;

	ASSERT_TRUE(get_command(self, &command));
	for (unsigned int seed = 1; seed <= 10; seed++) {
		ASSERT_OK(write_page(self, &command, seed));
		ASSERT_TRUE(answer(self, &command));
		ASSERT_OK(read_page(self, &command));
		EXPECT_TRUE(pattern_matches(self->buf, PAGE, seed));
		ASSERT_TRUE(answer(self, &command));
	}
	EXPECT_TRUE(ends_with_pattern(10));
}

TEST_F(pool, a_key_is_dead_once_its_io_is_answered)
{
	struct offer first, later;

	ASSERT_TRUE(get_command(self, &first));
	ASSERT_OK(write_page(self, &first, 1));
	ASSERT_TRUE(answer(self, &later));
	/* The same MR is now writable again, under another key. */
	ASSERT_TRUE(answer(self, &later));
	EXPECT_FAILS(write_page(self, &first, 2), EACCES, REMOTE_ACCESS);
	EXPECT_TRUE(ends_with_pattern(1));
}

TEST_F(pool, a_key_for_reading_cannot_write)
{
	struct offer command;

	ASSERT_TRUE(get_command(self, &command));
	ASSERT_OK(write_page(self, &command, 1));
	ASSERT_TRUE(answer(self, &command));
	EXPECT_FAILS(write_page(self, &command, 2), EACCES, REMOTE_ACCESS);
	EXPECT_TRUE(ends_with_pattern(1));
}

TEST_F(pool, it_unloads_with_a_live_key)
{
	struct offer command;

	ASSERT_TRUE(get_command(self, &command));
	ASSERT_OK(write_page(self, &command, 1));
	EXPECT_TRUE(ends_with_pattern(1));
	EXPECT_FAILS(rdmareg_conn_receive(self->conn, &command, sizeof(command),
					  TIMEOUT_MS),
		     ENOTCONN, ENDED);
}

TEST_F_TIMEOUT(pool, the_device_can_be_removed_with_a_live_key, 90)
{
	struct offer command;

	ASSERT_TRUE(get_command(self, &command));
	ASSERT_OK(write_page(self, &command, 1));
	ASSERT_TRUE(rig_run("rig-unplug"));
	EXPECT_TRUE(ends_with_pattern(1));
}

TEST_HARNESS_MAIN
