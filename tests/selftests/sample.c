// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sample driver in samples/, as its peer sees it. */
#include <endian.h>

#include "../../samples/offer.h"
#include "lib/fixtures.h"

#define PORT 7471
#define INSMOD "insmod \"$RDMAREG_MODULE_DIR/rdmareg_sample.ko\" "
#define ON_DEVICE "device=\"$RDMAREG_TEST_DEV\" "
#define AT_ADDRESS "address=\"$RDMAREG_TEST_IP\" "

FIXTURE(sample) {
	struct rdmareg_domain *domain;
	struct rdmareg_region *region;
	struct rdmareg_conn *conn;
	uint8_t *buf;
	uint64_t iova;
	uint32_t rkey;
};

typedef FIXTURE_DATA(sample) peer_t;

static void leave(peer_t *peer)
{
	rdmareg_conn_close(peer->conn);
	rdmareg_region_put(peer->region);
	rdmareg_domain_close(peer->domain);
	*peer = (peer_t){ .buf = peer->buf };
}

static struct rdmareg_conn *dial(peer_t *peer, int family, uint16_t port)
{
	union ip_address ip = rig_ip(family, port);

	leave(peer);
	peer->domain = rdmareg_domain_open(rig_device());
	if (peer->domain)
		peer->region =
			rdmareg_region_create(peer->domain, peer->buf, PAGE,
					      RDMAREG_ACCESS_LOCAL_WRITE);
	if (!peer->region)
		fatal("%s", rdmareg_last_error());
	peer->conn = rdmareg_conn_connect(peer->domain, &ip.sa, NULL,
					  TIMEOUT_MS);
	return peer->conn;
}

static bool get_offer(peer_t *peer, int family, uint16_t port)
{
	struct offer offer = { 0 };

	if (!dial(peer, family, port) ||
	    rdmareg_conn_receive(peer->conn, &offer, sizeof(offer),
				 TIMEOUT_MS) < 0)
		return complain("%s", rdmareg_last_error());
	peer->iova = be64toh(offer.iova);
	peer->rkey = be32toh(offer.rkey);
	return be32toh(offer.length) == PAGE ||
	       complain("the offer is not one page");
}

static int read_page(peer_t *peer)
{
	memset(peer->buf, 0xff, PAGE);
	return rdmareg_conn_read(peer->conn, peer->region, 0, PAGE, peer->iova,
				 peer->rkey, TIMEOUT_MS);
}

static int write_page(peer_t *peer, unsigned int seed)
{
	pattern_fill(peer->buf, PAGE, seed);
	return rdmareg_conn_write(peer->conn, peer->region, 0, PAGE, peer->iova,
				  peer->rkey, TIMEOUT_MS);
}

/* The rest of the page is zero: it shows nothing of the kernel's. */
static bool reads_greeting(peer_t *peer)
{
	static const char fresh[PAGE] = OFFER_GREETING;

	return call_succeeded(read_page(peer)) &&
	       bytes_match(peer->buf, fresh, PAGE);
}

static int next_message(peer_t *peer)
{
	return rdmareg_conn_receive(peer->conn, peer->buf, PAGE, TIMEOUT_MS);
}

FIXTURE_SETUP(sample)
{
	self->buf = buffer_new(PAGE, 0);
	ASSERT_TRUE(rig_run(INSMOD ON_DEVICE AT_ADDRESS));
}

FIXTURE_TEARDOWN_PARENT(sample)
{
	if (!access("/sys/module/rdmareg_sample", F_OK))
		EXPECT_TRUE(rig_run("rmmod rdmareg_sample"));
	EXPECT_TRUE(rig_run("rig-replug"));
}

TEST_F(sample, a_peer_reads_and_writes_until_it_has_the_key_revoked)
{
	ASSERT_TRUE(get_offer(self, AF_INET, PORT));
	EXPECT_TRUE(reads_greeting(self));
	ASSERT_OK(write_page(self, 1));

	ASSERT_OK(rdmareg_conn_send(self->conn, OFFER_REVOKE,
				    sizeof(OFFER_REVOKE), TIMEOUT_MS));
	ASSERT_EQ(sizeof(OFFER_REVOKED), next_message(self));
	EXPECT_STREQ(OFFER_REVOKED, (char *)self->buf);
	EXPECT_FAILS(write_page(self, 2), EACCES, REMOTE_ACCESS);

	ASSERT_TRUE(get_offer(self, AF_INET, PORT));
	ASSERT_OK(read_page(self));
	EXPECT_TRUE(pattern_matches(self->buf, PAGE, 1));
}

TEST_F(sample, a_key_dies_with_its_connection)
{
	uint32_t old_key;

	ASSERT_TRUE(get_offer(self, AF_INET, PORT));
	old_key = self->rkey;
	ASSERT_TRUE(get_offer(self, AF_INET, PORT));
	self->rkey = old_key;
	EXPECT_FAILS(write_page(self, 1), EACCES, REMOTE_ACCESS);
	ASSERT_TRUE(get_offer(self, AF_INET, PORT));
	EXPECT_TRUE(reads_greeting(self));
}

TEST_F(sample, an_unknown_request_ends_only_that_connection)
{
	static const char *const requests[] = { "", "REVOKE", "revoke it all" };

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		ASSERT_TRUE(get_offer(self, AF_INET, PORT));
		EXPECT_TRUE(reads_greeting(self));
		/* The connection may end before the send completes. */
		rdmareg_conn_send(self->conn, requests[i],
				  strlen(requests[i]) + 1, TIMEOUT_MS);
		EXPECT_FAILS(next_message(self), ENOTCONN, ENDED);
	}
}

TEST_F(sample, it_listens_only_where_it_is_told)
{
	EXPECT_NOT_MADE(dial(self, AF_INET6, PORT), ECONNREFUSED, REFUSED);
	ASSERT_TRUE(rig_run("rmmod rdmareg_sample"));
	ASSERT_TRUE(rig_run(INSMOD ON_DEVICE
			    "address=\"$RDMAREG_TEST_IP6\" port=7000"));
	EXPECT_NOT_MADE(dial(self, AF_INET, 7000), ECONNREFUSED, REFUSED);
	ASSERT_TRUE(get_offer(self, AF_INET6, 7000));
	EXPECT_TRUE(reads_greeting(self));
}

TEST_F(sample, it_does_not_load_without_a_device_and_an_address)
{
	static const char *const bad[] = {
		ON_DEVICE,
		AT_ADDRESS,
		ON_DEVICE "address=",
		ON_DEVICE "address=nowhere",
		ON_DEVICE AT_ADDRESS "port=65536",
	};

	ASSERT_TRUE(rig_run("rmmod rdmareg_sample"));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_TRUE(rig_run(INSMOD
				    "%s 2>&1 | grep -q 'Invalid parameters'",
				    bad[i]));
}

TEST_F(sample, it_unloads_while_a_peer_is_connected)
{
	ASSERT_TRUE(get_offer(self, AF_INET, PORT));
	EXPECT_TRUE(reads_greeting(self));
	ASSERT_TRUE(rig_run("rmmod rdmareg_sample"));
	EXPECT_FAILS(next_message(self), ENOTCONN, ENDED);
	EXPECT_NOT_MADE(dial(self, AF_INET, PORT), ECONNREFUSED, REFUSED);
}

TEST_F_TIMEOUT(sample, it_survives_removal_of_the_device_under_a_peer, 90)
{
	static const char *const unplugs[] = { "rig-unplug",
					       "rig-unplug --netdev" };

	ASSERT_TRUE(get_offer(self, AF_INET, PORT));
	for (size_t i = 0; i < ARRAY_SIZE(unplugs); i++) {
		ASSERT_OK(write_page(self, 1));
		ASSERT_TRUE(rig_run("%s", unplugs[i]));
		EXPECT_FAILS(read_page(self), ENODEV, DEVICE_REMOVED);
		ASSERT_TRUE(rig_run("rig-replug"));
		ASSERT_TRUE(get_offer(self, AF_INET, PORT));
		EXPECT_TRUE(reads_greeting(self));
	}
}

TEST_HARNESS_MAIN
