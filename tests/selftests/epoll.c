// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The descriptors of domains and listeners under epoll, by level and by edge. */
#include <sys/epoll.h>

#include "lib/fixtures.h"

#define BATCH 32
#define PIECE 100
#define QKEY 7

FIXTURE(epoll) {
	struct pair pair;
	int fd;
	bool edge;
};

FIXTURE_VARIANT(epoll) {
	bool edge;
};

FIXTURE_VARIANT_ADD(epoll, level) {
	.edge = false,
};

FIXTURE_VARIANT_ADD(epoll, edge) {
	.edge = true,
};

FIXTURE_SETUP(epoll)
{
	ASSERT_TRUE(pair_open(&self->pair));
	self->edge = variant->edge;
	self->fd = epoll_create1(EPOLL_CLOEXEC);
	ASSERT_GE(self->fd, 0);
}

FIXTURE_TEARDOWN(epoll)
{
	close(self->fd);
	pair_close(&self->pair);
}

static bool reports(FIXTURE_DATA(epoll) * self, int timeout_ms)
{
	struct epoll_event event;

	return epoll_wait(self->fd, &event, 1, timeout_ms) == 1 &&
	       event.events == EPOLLIN;
}

/* From here on only the module's wake-up can make epoll look at @fd. */
static bool watch_idle(FIXTURE_DATA(epoll) * self, int fd)
{
	struct epoll_event event = {
		.events = EPOLLIN | (self->edge ? EPOLLET : 0),
	};

	return !epoll_ctl(self->fd, EPOLL_CTL_ADD, fd, &event) &&
	       !reports(self, 0);
}

/* One event comes. It is then repeated by level, and not by edge. */
static bool reports_one(FIXTURE_DATA(epoll) * self)
{
	if (!reports(self, TIMEOUT_MS))
		return complain("there was no event");
	if (reports(self, 0) == self->edge)
		return complain("the event was%s repeated",
				self->edge ? "" : " not");
	return true;
}

TEST_F(epoll, each_message_is_an_event_even_behind_another)
{
	struct pair *pair = &self->pair;
	char byte;

	ASSERT_TRUE(watch_idle(self, rdmareg_domain_fd(pair->owner)));
	ASSERT_OK(rdmareg_conn_send(pair->peer_conn, "a", 1, TIMEOUT_MS));
	EXPECT_TRUE(reports_one(self));
	ASSERT_OK(rdmareg_conn_send(pair->peer_conn, "b", 1, TIMEOUT_MS));
	EXPECT_TRUE(reports(self, TIMEOUT_MS));

	for (char expected = 'a'; expected <= 'b'; expected++) {
		ASSERT_EQ(1, rdmareg_conn_receive(pair->owner_conn, &byte, 1,
						  TIMEOUT_MS));
		EXPECT_EQ(expected, byte);
	}
	EXPECT_FALSE(reports(self, 0));
}

TEST_F(epoll, each_completion_is_an_event_even_behind_another)
{
	const struct rdmareg_op op = { .opcode = RDMAREG_OP_SEND };
	struct rdmareg_conn *conn = self->pair.peer_conn;
	struct rdmareg_completion done[2];

	ASSERT_TRUE(watch_idle(self, rdmareg_domain_fd(self->pair.peer)));
	ASSERT_OK(rdmareg_conn_submit(conn, &op, 1));
	EXPECT_TRUE(reports_one(self));
	ASSERT_OK(rdmareg_conn_submit(conn, &op, 1));
	EXPECT_TRUE(reports(self, TIMEOUT_MS));
	EXPECT_EQ(2, rdmareg_conn_reap(conn, done, 2, 2, TIMEOUT_MS));
	EXPECT_FALSE(reports(self, 0));
}

TEST_F(epoll, a_loop_that_never_waits_in_reap_gets_a_whole_batch)
{
	uint8_t *from = buffer_new(PAGE, 1), *to = buffer_new(PAGE, 2);
	struct rdmareg_completion done[BATCH];
	struct rdmareg_region *source, *target;
	struct pair *pair = &self->pair;
	struct rdmareg_op ops[BATCH];
	int reaped = 0, ret;

	source = rdmareg_region_create(pair->peer, from, PAGE, 0);
	ASSERT_MADE(source);
	target = rdmareg_region_create(pair->owner, to, PAGE, ACCESS_WRITE);
	ASSERT_MADE(target);
	for (size_t i = 0; i < BATCH; i++)
		ops[i] = (struct rdmareg_op){
			.cookie = i,
			.opcode = RDMAREG_OP_WRITE,
			.region = source,
			.offset = i * PIECE,
			.length = PIECE,
			.remote_addr = rdmareg_region_iova(target) + i * PIECE,
			.rkey = rdmareg_region_rkey(target),
		};

	ASSERT_TRUE(watch_idle(self, rdmareg_domain_fd(pair->peer)));
	ASSERT_OK(rdmareg_conn_submit(pair->peer_conn, ops, BATCH));
	while (reaped < BATCH) {
		ASSERT_TRUE(reports(self, TIMEOUT_MS));
		/* By level, what is left is reported again. */
		ret = rdmareg_conn_reap(pair->peer_conn, done + reaped, 0,
					self->edge ? BATCH - reaped : 1, 0);
		ASSERT_GT(ret, 0);
		reaped += ret;
	}
	EXPECT_FALSE(reports(self, 0));
	for (size_t i = 0; i < BATCH; i++) {
		EXPECT_EQ(i, done[i].cookie);
		EXPECT_EQ(0, done[i].error);
	}
	EXPECT_TRUE(bytes_match(to, from, BATCH * PIECE));
	EXPECT_OK(rdmareg_region_put(source));
	EXPECT_OK(rdmareg_region_put(target));
}

TEST_F(epoll, a_datagram_is_an_event)
{
	const struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.qkey = QKEY,
	};
	union ip_address ip = rig_ip(AF_INET, 0);
	struct pair *pair = &self->pair;
	struct rdmareg_endpoint_info info;
	struct rdmareg_dgram *here, *there;
	struct rdmareg_address *address;
	char byte;

	here = rdmareg_dgram_open(pair->peer, &attr);
	ASSERT_MADE(here);
	there = rdmareg_dgram_open(pair->owner, &attr);
	ASSERT_MADE(there);
	ASSERT_OK(rdmareg_dgram_query(there, &info, sizeof(info)));
	address = rdmareg_address_resolve(pair->peer, &ip.sa, NULL, TIMEOUT_MS);
	ASSERT_MADE(address);

	ASSERT_TRUE(watch_idle(self, rdmareg_domain_fd(pair->owner)));
	ASSERT_OK(rdmareg_dgram_send(here, address, info.qpn, QKEY, "d", 1,
				     TIMEOUT_MS));
	EXPECT_TRUE(reports_one(self));
	ASSERT_EQ(1, rdmareg_dgram_receive(there, &byte, 1, NULL, 0));
	EXPECT_EQ('d', byte);
	EXPECT_FALSE(reports(self, 0));
	rdmareg_address_put(address);
	rdmareg_dgram_close(here);
	rdmareg_dgram_close(there);
}

TEST_F(epoll, the_end_of_a_conn_is_an_event_until_it_is_closed)
{
	struct pair *pair = &self->pair;

	ASSERT_TRUE(watch_idle(self, rdmareg_domain_fd(pair->owner)));
	ASSERT_OK(rdmareg_conn_shutdown(pair->peer_conn));
	EXPECT_TRUE(reports(self, TIMEOUT_MS));
	EXPECT_FAILS(rdmareg_conn_receive(pair->owner_conn, NULL, 0, 0),
		     ENOTCONN, ENDED);
	if (!self->edge)
		EXPECT_TRUE(reports(self, 0));
	rdmareg_conn_close(pair->owner_conn);
	pair->owner_conn = NULL;
	EXPECT_FALSE(reports(self, 0));
}

TEST_F(epoll, a_request_at_a_listener_is_an_event)
{
	struct pair *pair = &self->pair;
	struct rdmareg_conn *conn;
	pid_t child;

	ASSERT_TRUE(watch_idle(self, rdmareg_listener_fd(pair->listener)));
	child = fork_or_die();
	if (!child)
		_exit(!rdmareg_conn_connect(rdmareg_domain_open(rig_device()),
					    &pair->listening_at.sa, NULL,
					    TIMEOUT_MS));
	EXPECT_TRUE(reports_one(self));
	conn = rdmareg_conn_accept(pair->owner, pair->listener, NULL, 0);
	ASSERT_MADE(conn);
	EXPECT_FALSE(reports(self, 0));
	EXPECT_TRUE(child_succeeded(child));
	rdmareg_conn_close(conn);
}

TEST_HARNESS_MAIN
