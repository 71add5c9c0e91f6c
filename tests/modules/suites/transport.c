// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The in-kernel listener, conn and dgram calls. */
#include "../peer.h"

/* A connection between two clients. */
struct link {
	struct rdmareg_domain *near_domain, *far_domain;
	struct rdmareg_listener *listener;
	struct rdmareg_conn *near, *far;
	struct completion far_notified;
};

static void notify(void *completion)
{
	complete(completion);
}

static long connect_job(void *arg)
{
	struct rdmareg_endpoint_attr attr = { .queue.depth = 4 };
	struct rdmareg_endpoint_info info;
	struct link *link = arg;

	rdmareg_listener_query(link->listener, &info);
	return (long)rdmareg_conn_connect(link->near_domain,
					  (struct sockaddr *)&info.local, &attr,
					  WAIT, NULL);
}

static struct link *link_new(struct ktest *t)
{
	struct link *link = ktest_alloc(t, sizeof(*link));
	struct rdmareg_endpoint_attr attr = {
		.notify = { notify, &link->far_notified },
	};
	struct ktest_job *connect;

	init_completion(&link->far_notified);
	link->near_domain = domain_new(t);
	link->far_domain = domain_new(t);
	link->listener = listener_new(t, NULL);
	connect = ktest_job_start(t, connect_job, link);
	link->far = KEEP(conn,
			 rdmareg_conn_accept(link->far_domain, link->listener,
					     &attr, WAIT, NULL));
	link->near = KEEP(conn, (void *)ktest_job_result(t, connect));
	return link;
}

static struct rdmareg_completion run(struct ktest *t, struct rdmareg_conn *conn,
				     struct rdmareg_op op)
{
	struct rdmareg_completion done;

	ASSERT_EQ(rdmareg_conn_submit(conn, &op, 1, NULL), 0);
	ASSERT_EQ(rdmareg_conn_reap(conn, &done, 1, 1, WAIT, NULL), 1);
	ASSERT_EQ(done.opcode, op.opcode);
	return done;
}

static struct rdmareg_op transfer(enum rdmareg_opcode opcode,
				  struct rdmareg_region *local,
				  struct rdmareg_region *far, u64 offset,
				  u32 length)
{
	return (struct rdmareg_op){
		.cookie = offset,
		.opcode = opcode,
		.length = length,
		.region = local,
		.offset = offset,
		.remote_addr = rdmareg_region_iova(far) + offset,
		.rkey = rdmareg_region_rkey(far),
	};
}

KTEST(a_conn_reads_and_writes_in_one_batch)
{
	struct link *link = link_new(t);
	struct memory *ours = memory_vmalloc(t, 9000),
		      *theirs = memory_kmalloc(t, 9000);
	struct rdmareg_region *local = region_over(t, link->near_domain, ours,
						   ACCESS_RW);
	struct rdmareg_region *far = region_over(t, link->far_domain, theirs,
						 ACCESS_RW);
	struct rdmareg_op ops[] = {
		transfer(RDMAREG_OP_READ, local, far, 0, 5000),
		transfer(RDMAREG_OP_WRITE, local, far, 5000, 4000),
	};
	u8 *want = copy_of(t, ours->bytes, 9000);
	struct rdmareg_completion done[2];

	memcpy(want, theirs->bytes, 5000);
	ASSERT_EQ(rdmareg_conn_submit(link->near, ops, 2, NULL), 0);
	ASSERT_EQ(rdmareg_conn_reap(link->near, done, 2, 2, WAIT, NULL), 2);
	ASSERT(!done[0].error && !done[1].error);
	ASSERT_EQ(done[0].cookie, 0);
	ASSERT_EQ(done[1].cookie, 5000);
	ASSERT_BYTES(ours->bytes, want, 9000);
	ASSERT_BYTES(theirs->bytes, want, 9000);
}

KTEST(a_conn_adds_and_swaps)
{
	struct link *link = link_new(t);
	struct memory *theirs = memory_kmalloc(t, 8);
	struct rdmareg_region *far = region_over(t, link->far_domain, theirs,
						 ACCESS_ALL);
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_FETCH_ADD,
		.remote_addr = rdmareg_region_iova(far),
		.rkey = rdmareg_region_rkey(far),
		.operand = 2,
	};
	u64 *word = (u64 *)theirs->bytes;

	*word = 40;
	ASSERT_EQ(run(t, link->near, op).value, 40);
	ASSERT_EQ(*word, 42);
	op.opcode = RDMAREG_OP_COMPARE_SWAP;
	op.swap = 7;
	ASSERT_EQ(run(t, link->near, op).value, 42);
	ASSERT_EQ(*word, 42);
	op.operand = 42;
	ASSERT_EQ(run(t, link->near, op).value, 42);
	ASSERT_EQ(*word, 7);
}

KTEST(a_message_notifies_and_waits_for_a_buffer_that_fits)
{
	struct rdmareg_op op = { .opcode = RDMAREG_OP_SEND,
				 .data = "hello",
				 .length = 6 };
	struct link *link = link_new(t);
	struct rdmareg_error err = {};
	char buf[8];

	ASSERT_FAILS(rdmareg_conn_receive(link->far, buf, 8, KTEST_QUIET_MS,
					  &err),
		     ETIMEDOUT, TIMEOUT);
	reinit_completion(&link->far_notified);
	ASSERT_EQ(run(t, link->near, op).error, 0);
	ASSERT(ktest_wait(&link->far_notified, WAIT));
	ASSERT_FAILS(rdmareg_conn_receive(link->far, buf, 5, 0, &err), ENOBUFS,
		     BUFFER_SIZE);
	ASSERT_EQ(rdmareg_conn_receive(link->far, buf, 8, 0, NULL), 6);
	ASSERT_TEXT(buf, "hello");
}

KTEST(a_bad_batch_starts_nothing)
{
	struct link *link = link_new(t);
	struct memory *ours = memory_kmalloc(t, 64),
		      *theirs = memory_kmalloc(t, 64);
	struct rdmareg_region *local = region_over(t, link->near_domain, ours,
						   0);
	struct rdmareg_region *far = region_over(t, link->far_domain, theirs,
						 ACCESS_RW);
	struct rdmareg_op op = transfer(RDMAREG_OP_WRITE, local, far, 0, 64);
	struct rdmareg_op ops[] = { op, op };
	u8 *before = copy_of(t, theirs->bytes, 64);
	struct rdmareg_completion done;
	struct rdmareg_error err = {};

	ops[1].offset = 1;
	ASSERT_FAILS(rdmareg_conn_submit(link->near, ops, 2, &err), ERANGE,
		     OUT_OF_BOUNDS);
	ASSERT_EQ(err.index, 1);
	ops[1] = transfer(RDMAREG_OP_WRITE, far, far, 0, 64);
	ASSERT_FAILS(rdmareg_conn_submit(link->near, ops, 2, &err), EXDEV,
		     OTHER_DOMAIN);
	ops[1].region = region_over(t, link->near_domain, ours, 0);
	ASSERT_EQ(rdmareg_region_revoke(ops[1].region, NULL), 0);
	ASSERT_FAILS(rdmareg_conn_submit(link->near, ops, 2, &err), EKEYREVOKED,
		     REVOKED);

	ASSERT_FAILS(rdmareg_conn_reap(link->near, &done, 1, 1, KTEST_QUIET_MS,
				       &err),
		     ETIMEDOUT, TIMEOUT);
	ASSERT_BYTES(theirs->bytes, before, 64);
}

KTEST(a_revoked_key_fails_the_operation_and_ends_the_conn)
{
	struct link *link = link_new(t);
	struct memory *theirs = memory_kmalloc(t, 64);
	struct rdmareg_region *local = region_over(t, link->near_domain,
						   memory_kmalloc(t, 64), 0);
	struct rdmareg_region *far = region_over(t, link->far_domain, theirs,
						 ACCESS_RW);
	struct rdmareg_op op = transfer(RDMAREG_OP_WRITE, local, far, 0, 64);
	u8 *before = copy_of(t, theirs->bytes, 64);
	struct rdmareg_completion done;
	struct rdmareg_error err = {};

	ASSERT_EQ(rdmareg_region_revoke(far, NULL), 0);
	done = run(t, link->near, op);
	if (ktest_on_linux_5_10()) {
		/* No NAK comes, so the write waits until the other end disconnects. */
		ASSERT_EQ(done.error, -ECANCELED);
	} else {
		ASSERT_EQ(done.error, -EACCES);
		ASSERT_EQ(done.cause, RDMAREG_CAUSE_REMOTE_ACCESS);
	}
	ASSERT_BYTES(theirs->bytes, before, 64);
	ASSERT_FAILS(rdmareg_conn_submit(link->near, &op, 1, &err), ENOTCONN,
		     ENDED);
}

KTEST(a_conn_lends_its_qp_for_registration)
{
	struct link *link = link_new(t);
	struct memory *mem = memory_kmalloc(t, 64);
	struct rdmareg_region_attr attr = { .access = ACCESS_RW,
					    .qp = rdmareg_conn_qp(link->far) };
	struct rdmareg_endpoint_info info;
	struct rdmareg_region *region;

	region = KEEP(region,
		      rdmareg_region_create(link->far_domain, mem->bytes, 64,
					    &attr, NULL));
	assert_covers(t, link->far_domain, region, mem, 0, 64);
	rdmareg_conn_query(link->far, &info);
	ASSERT_EQ(info.qpn, attr.qp->qp_num);
	ASSERT_EQ(info.pending, 0);
	ASSERT_EQ(info.ended, 0);
}

static long receive_job(void *conn)
{
	char byte;

	return rdmareg_conn_receive(conn, &byte, 1, 2 * WAIT, NULL);
}

KTEST(shutdown_wakes_both_ends)
{
	struct link *link = link_new(t);
	struct ktest_job *near = ktest_job_start(t, receive_job, link->near);
	struct ktest_job *far = ktest_job_start(t, receive_job, link->far);

	ASSERT(!ktest_job_ends(near, KTEST_QUIET_MS));
	rdmareg_conn_shutdown(link->near);
	ASSERT_EQ(ktest_job_result(t, near), -ENOTCONN);
	ASSERT_EQ(ktest_job_result(t, far), -ENOTCONN);
}

KTEST(a_listener_notifies_and_its_shutdown_refuses_who_waits)
{
	struct link *link = ktest_alloc(t, sizeof(*link));
	struct rdmareg_listener_attr attr = {
		.notify = { notify, &link->far_notified }
	};
	struct rdmareg_error err = {};
	struct ktest_job *connect;

	init_completion(&link->far_notified);
	link->near_domain = domain_new(t);
	link->listener = listener_new(t, &attr);
	connect = ktest_job_start(t, connect_job, link);
	ASSERT(ktest_wait(&link->far_notified, WAIT));
	rdmareg_listener_shutdown(link->listener);
	ASSERT_EQ(ktest_job_result(t, connect), -ECONNREFUSED);
	ASSERT_FAILS(rdmareg_conn_accept(link->near_domain, link->listener,
					 NULL, 0, &err),
		     ENOTCONN, ENDED);
}

static void send_to(struct ktest *t, struct rdmareg_dgram *dgram,
		    struct rdmareg_address *address, u32 qpn, const char *text)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.data = text,
		.length = strlen(text) + 1,
		.address = address,
		.qpn = qpn,
		.qkey = PEER_QKEY,
	};
	struct rdmareg_completion done;

	ASSERT_EQ(rdmareg_dgram_submit(dgram, &op, 1, NULL), 0);
	ASSERT_EQ(rdmareg_dgram_reap(dgram, &done, 1, 1, WAIT, NULL), 1);
	ASSERT_EQ(done.error, 0);
}

KTEST(a_datagram_is_answered_through_its_senders_address)
{
	struct rdmareg_resolve_attr route = { .hop_limit = 9,
					      .traffic_class = 0x20 };
	struct rdmareg_endpoint_attr attr = { .qkey = PEER_QKEY };
	struct rdmareg_domain *ours = domain_new(t), *theirs = domain_new(t);
	struct rdmareg_dgram *near =
		KEEP(dgram, rdmareg_dgram_create(ours, &attr, NULL));
	struct rdmareg_dgram *far =
		KEEP(dgram, rdmareg_dgram_create(theirs, &attr, NULL));
	struct rdmareg_endpoint_info info;
	struct rdmareg_address *address;
	struct rdmareg_sender sender;
	struct rdmareg_error err = {};
	char buf[8];

	rdmareg_dgram_query(far, &info);
	address = KEEP(address,
		       rdmareg_address_resolve(ours, local_ip(t, AF_INET),
					       &route, WAIT, NULL));
	send_to(t, near, address, info.qpn, "ping");
	ASSERT_EQ(rdmareg_dgram_receive(far, buf, 8, &sender, WAIT, NULL), 5);
	ASSERT_TEXT(buf, "ping");
	ASSERT_EQ(sender.hop_limit, 9);
	ASSERT_EQ(sender.traffic_class, 0x20);

	address = KEEP(address,
		       rdmareg_address_reply(theirs, &sender, WAIT, NULL));
	send_to(t, far, address, sender.qpn, "pong");
	ASSERT_EQ(rdmareg_dgram_receive(near, buf, 8, NULL, WAIT, NULL), 5);
	ASSERT_TEXT(buf, "pong");

	rdmareg_dgram_shutdown(near);
	ASSERT_FAILS(rdmareg_dgram_receive(near, buf, 8, NULL, WAIT, &err),
		     ENOTCONN, ENDED);
}
