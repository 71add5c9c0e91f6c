// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a dgram carries, what it refuses, and how it ends. */
#include <sys/ioctl.h>

#include "lib/fixtures.h"
#include "lib/sleeper.h"

#define DEPTH 8
#define RECEIVE_DEPTH 4
#define MESSAGE 200
/* RoCE's MTU on a link of 1500 bytes. */
#define MTU 1024
#define QKEY 0x11223344
#define CONTROLLED_QKEY 0x80000001

/* The sender has DEPTH, and the receiver RECEIVE_DEPTH and MESSAGE. */
FIXTURE(dgram) {
	struct rdmareg_domain *here, *there;
	struct rdmareg_dgram *sender, *receiver;
	struct rdmareg_address *address;
	uint32_t qpn;
	uint8_t buf[MTU + 1];
	struct rdmareg_completion done[DEPTH];
};

static struct rdmareg_endpoint_info info_of(struct rdmareg_dgram *dgram)
{
	struct rdmareg_endpoint_info info;

	if (!call_succeeded(rdmareg_dgram_query(dgram, &info, sizeof(info))))
		fatal("cannot query the dgram");
	return info;
}

static struct rdmareg_address *address_of(struct rdmareg_domain *domain,
					  union ip_address ip)
{
	struct rdmareg_address *address;

	address = rdmareg_address_resolve(domain, &ip.sa, NULL, TIMEOUT_MS);
	if (!address)
		fatal("%s", rdmareg_last_error());
	return address;
}

#define open_with(domain, ...)                                                   \
	rdmareg_dgram_open(domain,                                               \
			   &(struct rdmareg_endpoint_attr){                      \
				   .size = sizeof(struct rdmareg_endpoint_attr), \
				   __VA_ARGS__ })

FIXTURE_SETUP(dgram)
{
	self->here = rdmareg_domain_open(rig_device());
	ASSERT_MADE(self->here);
	self->there = rdmareg_domain_open(rig_device());
	ASSERT_MADE(self->there);
	self->sender = open_with(self->here, .queue.depth = DEPTH);
	ASSERT_MADE(self->sender);
	self->receiver = open_with(self->there, .qkey = QKEY,
				   .queue.receive_depth = RECEIVE_DEPTH,
				   .queue.max_message = MESSAGE);
	ASSERT_MADE(self->receiver);
	self->qpn = info_of(self->receiver).qpn;
	self->address = address_of(self->here, rig_ip(AF_INET, 0));
}

FIXTURE_TEARDOWN(dgram)
{
	rdmareg_address_put(self->address);
	rdmareg_dgram_close(self->sender);
	rdmareg_dgram_close(self->receiver);
	rdmareg_domain_close(self->here);
	rdmareg_domain_close(self->there);
}

static struct rdmareg_op datagram(const FIXTURE_DATA(dgram) * self,
				  const void *data, size_t length)
{
	return (struct rdmareg_op){
		.opcode = RDMAREG_OP_SEND,
		.address = self->address,
		.qpn = self->qpn,
		.qkey = QKEY,
		.data = data,
		.length = length,
	};
}

/* The payload is the pattern whose seed is its length. */
static int send_pattern(FIXTURE_DATA(dgram) * self, size_t length)
{
	pattern_fill(self->buf, length, length);
	return rdmareg_dgram_send(self->sender, self->address, self->qpn, QKEY,
				  self->buf, length, TIMEOUT_MS);
}

static bool next_is_pattern(FIXTURE_DATA(dgram) * self, int length)
{
	int ret;

	memset(self->buf, 0, sizeof(self->buf));
	ret = rdmareg_dgram_receive(self->receiver, self->buf,
				    sizeof(self->buf), NULL, TIMEOUT_MS);
	if (!call_succeeded(ret))
		return false;
	if (ret != length)
		return complain("got %d bytes, not %d", ret, length);
	return pattern_matches(self->buf, length, length);
}

/* Also shows that nothing arrived before it. */
static bool datagram_passes(FIXTURE_DATA(dgram) * self, int length)
{
	return call_succeeded(send_pattern(self, length)) &&
	       next_is_pattern(self, length);
}

static int receive_for_ever(void *dgram)
{
	char buf[MESSAGE];

	return rdmareg_dgram_receive(dgram, buf, sizeof(buf), NULL, -1);
}

static int poll_for_ever(void *domain)
{
	return polls_readable(rdmareg_domain_fd(domain), -1);
}

TEST_F(dgram, datagrams_of_every_size_arrive_whole)
{
	for (int length = 0; length <= MESSAGE; length++)
		ASSERT_TRUE(datagram_passes(self, length));
}

TEST_F(dgram, the_receiver_can_answer_over_either_family)
{
	const int families[] = { AF_INET, AF_INET6 };

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		struct rdmareg_address *back;
		struct rdmareg_sender from;
		char buf[5] = "";

		rdmareg_address_put(self->address);
		self->address = address_of(self->here, rig_ip(families[i], 0));
		ASSERT_OK(send_pattern(self, 5));
		ASSERT_EQ(5, rdmareg_dgram_receive(self->receiver, buf, 5,
						   &from, TIMEOUT_MS));
		EXPECT_TRUE(pattern_matches(buf, 5, 5));
		EXPECT_EQ(info_of(self->sender).qpn, from.qpn);

		back = rdmareg_address_reply(self->there, &from, TIMEOUT_MS);
		ASSERT_MADE(back);
		ASSERT_OK(rdmareg_dgram_send(self->receiver, back, from.qpn, 0,
					     "pong", 5, TIMEOUT_MS));
		ASSERT_EQ(5, rdmareg_dgram_receive(self->sender, buf, 5, NULL,
						   TIMEOUT_MS));
		EXPECT_STREQ("pong", buf);
		rdmareg_address_put(back);
	}
}

TEST_F(dgram, describes_itself)
{
	struct rdmareg_endpoint_info info = info_of(self->receiver);

	EXPECT_STREQ(rig_device(), info.device);
	EXPECT_EQ(QKEY, (int)info.qkey);
	EXPECT_EQ(1U, info.port);
	EXPECT_EQ(64U, info.depth);
	EXPECT_EQ(MESSAGE, (int)info.max_message);
	EXPECT_EQ(0U, info.ended);
}

TEST_F(dgram, a_message_can_fill_the_mtu_and_no_more)
{
	EXPECT_NOT_MADE(open_with(self->there, .queue.max_message = MTU + 1),
			EMSGSIZE, MESSAGE_SIZE);
	EXPECT_EQ(MTU, (int)rdmareg_last_details()->limit);
	EXPECT_FAILS(send_pattern(self, MTU + 1), EMSGSIZE, MESSAGE_SIZE);

	rdmareg_dgram_close(self->receiver);
	self->receiver = open_with(self->there, .qkey = QKEY,
				   .queue.max_message = MTU);
	ASSERT_MADE(self->receiver);
	self->qpn = info_of(self->receiver).qpn;
	EXPECT_TRUE(datagram_passes(self, MTU));
}

TEST_F(dgram, a_bad_port_or_depth_is_refused)
{
	EXPECT_NOT_MADE(open_with(self->here, .port = 2), EINVAL, BAD_PORT);
	EXPECT_NOT_MADE(open_with(self->here, .queue.depth = 1025), EINVAL,
			BAD_DEPTH);
}

TEST_F(dgram, datagrams_that_are_too_long_are_dropped_and_do_no_harm)
{
	/* More than the queue holds, so each must free its queue entry. */
	for (int i = 0; i < 2 * RECEIVE_DEPTH; i++) {
		ASSERT_OK(send_pattern(self, i % 2 ? MESSAGE + 1 : MTU));
		ASSERT_TRUE(datagram_passes(self, MESSAGE));
	}
}

TEST_F(dgram, a_datagram_with_another_qkey_is_dropped)
{
	ASSERT_OK(rdmareg_dgram_send(self->sender, self->address, self->qpn,
				     QKEY + 1, "no", 3, TIMEOUT_MS));
	EXPECT_TRUE(datagram_passes(self, 7));
}

TEST_F(dgram, a_full_receiver_loses_the_newest_and_recovers)
{
	for (int i = 1; i <= RECEIVE_DEPTH + 2; i++)
		ASSERT_OK(send_pattern(self, i));
	/* A send completes before its datagram is dropped. */
	usleep(200000);
	for (int i = 1; i <= RECEIVE_DEPTH; i++)
		ASSERT_TRUE(next_is_pattern(self, i));
	EXPECT_TRUE(datagram_passes(self, 99));
}

TEST_F(dgram, a_datagram_stays_if_the_buffer_is_too_small)
{
	ASSERT_OK(send_pattern(self, 10));
	EXPECT_FAILS(rdmareg_dgram_receive(self->receiver, self->buf, 9, NULL,
					   TIMEOUT_MS),
		     ENOBUFS, BUFFER_SIZE);
	EXPECT_TRUE(next_is_pattern(self, 10));
}

static unsigned int holders_of(struct rdmareg_address *address)
{
	struct rdmareg_address_info info;

	if (!call_succeeded(rdmareg_address_query(address, &info,
						  sizeof(info))))
		fatal("cannot query the address");
	return info.holders;
}

TEST_F(dgram, a_batch_completes_in_order_and_lets_go_of_its_address)
{
	struct rdmareg_op ops[DEPTH];

	for (int i = 0; i < DEPTH; i++) {
		ops[i] = datagram(self, buffer_new(PAGE, i), i);
		ops[i].cookie = i;
	}
	ASSERT_OK(rdmareg_dgram_submit(self->sender, ops, DEPTH));
	EXPECT_FAILS(rdmareg_dgram_submit(self->sender, ops, 1), EAGAIN,
		     QUEUE_FULL);
	ASSERT_EQ(DEPTH, rdmareg_dgram_reap(self->sender, self->done, DEPTH,
					    DEPTH, TIMEOUT_MS));
	EXPECT_EQ(1U, holders_of(self->address));
	for (unsigned int i = 0; i < DEPTH; i++) {
		EXPECT_EQ(i, self->done[i].cookie);
		EXPECT_EQ(0, self->done[i].error);
	}
	for (int i = 0; i < RECEIVE_DEPTH; i++)
		EXPECT_TRUE(next_is_pattern(self, i));
}

TEST_F(dgram, what_was_submitted_leaves_though_all_is_closed_at_once)
{
	struct rdmareg_op op = datagram(self, buffer_new(PAGE, 9), 9);

	ASSERT_OK(rdmareg_dgram_submit(self->sender, &op, 1));
	rdmareg_address_put(self->address);
	rdmareg_dgram_close(self->sender);
	self->address = NULL;
	self->sender = NULL;
	EXPECT_TRUE(next_is_pattern(self, 9));
}

/* Submits @bad behind a good send, of which nothing may happen. */
static bool batch_refused(FIXTURE_DATA(dgram) * self, struct rdmareg_op bad,
			  int errnum, int cause)
{
	struct rdmareg_op ops[] = { datagram(self, "no", 3), bad };

	if (!call_failed_with(rdmareg_dgram_submit(self->sender, ops, 2),
			      errnum, cause))
		return false;
	if (rdmareg_last_details()->index != 1)
		return complain("the wrong operation was blamed");
	if (holders_of(self->address) != 1)
		return complain("the address is still held");
	return datagram_passes(self, 7);
}

#define EXPECT_REFUSED(op, errnum, cause) \
	EXPECT_TRUE(batch_refused(self, op, errnum, RDMAREG_CAUSE_##cause))

TEST_F(dgram, a_malformed_send_is_refused)
{
	struct rdmareg_op op = datagram(self, "x", 1);

	op.qpn = 1 << 24;
	EXPECT_REFUSED(op, EINVAL, BAD_QPN);
	op.qpn = self->qpn;
	op.rkey = 1;
	EXPECT_REFUSED(op, EOPNOTSUPP, RESERVED);
	op.rkey = 0;
	op.address = NULL;
	EXPECT_REFUSED(op, EINVAL, MISSING_ARGUMENT);
	op.address = address_of(self->there, rig_ip(AF_INET, 0));
	EXPECT_REFUSED(op, EXDEV, OTHER_DOMAIN);
	rdmareg_address_put(op.address);

	for (op = (struct rdmareg_op){}; op.opcode < RDMAREG_OP_SEND;
	     op.opcode++)
		EXPECT_REFUSED(op, EOPNOTSUPP, BAD_OPCODE);
}

static bool is_stale(struct rdmareg_address *address)
{
	struct rdmareg_address_info info;

	return !rdmareg_address_query(address, &info, sizeof(info)) &&
	       info.state & RDMAREG_ADDRESS_STALE;
}

TEST_F(dgram, an_address_whose_source_is_gone_is_refused)
{
	union ip_address extra = ip_parse("203.0.113.1", 0);
	struct rdmareg_op op = datagram(self, "x", 1);

	ASSERT_TRUE(rig_run("ip address add 203.0.113.1/32 dev %s",
			    rig_netdev()));
	/* The GID follows the IP address a moment later. */
	EXPECT_TRUE(eventually(op.address = rdmareg_address_resolve(self->here,
								    &extra.sa,
								    NULL,
								    1000)));
	ASSERT_TRUE(rig_run("ip address delete 203.0.113.1/32 dev %s",
			    rig_netdev()));
	ASSERT_TRUE(eventually(is_stale(op.address)));
	EXPECT_REFUSED(op, ESTALE, STALE_ADDRESS);
	rdmareg_address_put(op.address);
}

TEST_F(dgram, a_controlled_qkey_needs_privilege)
{
	struct rdmareg_dgram *other = open_with(self->here,
						.qkey = CONTROLLED_QKEY);
	struct rdmareg_op op = datagram(self, "x", 1);

	ASSERT_MADE(other);
	EXPECT_OK(rdmareg_dgram_send(other, self->address, info_of(other).qpn,
				     CONTROLLED_QKEY, "x", 1, TIMEOUT_MS));
	EXPECT_EQ(1,
		  rdmareg_dgram_receive(other, self->buf, 1, NULL, TIMEOUT_MS));
	rdmareg_dgram_close(other);

	become_user(TEST_UID, MIB);
	EXPECT_NOT_MADE(open_with(self->here, .qkey = CONTROLLED_QKEY), EPERM,
			CONTROLLED_QKEY);
	op.qkey = CONTROLLED_QKEY;
	EXPECT_REFUSED(op, EPERM, CONTROLLED_QKEY);
	other = open_with(self->here, .qkey = INT32_MAX);
	ASSERT_MADE(other);
	rdmareg_dgram_close(other);
}

TEST_F(dgram, receive_ends_on_a_timeout_a_signal_or_a_shutdown)
{
	struct sleeper sleeper;

	EXPECT_FAILS(rdmareg_dgram_receive(self->receiver, NULL, 0, NULL, 20),
		     ETIMEDOUT, TIMEOUT);
	sleeper_start(&sleeper, receive_for_ever, self->receiver);
	sleeper_interrupt(&sleeper);
	EXPECT_WAKES_WITH(&sleeper, EINTR, INTERRUPTED);

	sleeper_start(&sleeper, receive_for_ever, self->receiver);
	ASSERT_OK(rdmareg_dgram_shutdown(self->receiver));
	EXPECT_WAKES_WITH(&sleeper, ENOTCONN, ENDED);
}

TEST_F(dgram, after_a_shutdown_only_what_has_arrived_can_be_taken)
{
	struct sleeper poller;

	sleeper_start(&poller, poll_for_ever, self->there);
	ASSERT_OK(send_pattern(self, 10));
	ASSERT_TRUE(sleeper_result(&poller));
	ASSERT_OK(rdmareg_dgram_shutdown(self->receiver));
	ASSERT_OK(send_pattern(self, 11));
	EXPECT_TRUE(next_is_pattern(self, 10));
	EXPECT_FAILS(receive_for_ever(self->receiver), ENOTCONN, ENDED);

	ASSERT_OK(rdmareg_dgram_shutdown(self->sender));
	EXPECT_FAILS(send_pattern(self, 1), ENOTCONN, ENDED);
}

/* The library forbids this, so the handle is destroyed behind its back. */
TEST_F(dgram, destroying_its_handle_wakes_a_thread_that_waits_on_it)
{
	/* Handles count from 1, and the domain's came first. */
	struct rdmareg_ioc destroy = { .size = sizeof(destroy), .handle = 2 };
	struct sleeper sleeper;

	sleeper_start(&sleeper, receive_for_ever, self->receiver);
	ASSERT_EQ(0, ioctl(rdmareg_domain_fd(self->there), RDMAREG_IOC_DESTROY,
			   &destroy));
	EXPECT_WAKES_WITH(&sleeper, ENOTCONN, ENDED);
}

TEST_HARNESS_MAIN
