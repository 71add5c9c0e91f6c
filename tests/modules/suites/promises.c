// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a pool promises to drivers that differ in how they post and poll. */
#include <linux/nodemask.h>

#include "../compat.h"
#include "../queue.h"

static struct buffer *one_page(struct ktest *t)
{
	return WHOLE(memory_pages(t, 1, 0));
}

KTEST(keys_that_are_posted_alone_serve_a_later_request)
{
	struct buffer *buffer = one_page(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct test_io *io = queue->ios;

	ASSERT_EQ(rdmareg_io_post(&io->io, queue->qp, NULL), 0);
	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), 1);
	ASSERT_EQ(rdmareg_io_post(&io->io, queue->qp, NULL), 0);
	ASSERT_EQ(io_release(io), -EBUSY);
	/* This begins with a send on the same QP. */
	assert_io_moves(t, io);
	io_end(t, io);
	assert_io_refused(t, io);
}

KTEST(an_io_is_reused_before_any_send_has_completed)
{
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct ib_send_wr send = {
		.opcode = IB_WR_SEND,
		.wr_cqe = &queue->loop.initiator->send.cqe,
	};
	struct test_io *io = queue->ios;
	unsigned int i;
	u32 rkey;

	for (i = 0; i < 3; i++) {
		ASSERT_EQ(io_map(t, io, one_page(t), ACCESS_RW), 1);
		raw_post_recv(t, queue->loop.target, queue->mailbox);
		ASSERT_EQ(rdmareg_io_post(&io->io, queue->qp, &send), 0);
		ASSERT_EQ(raw_wait_recv(t, queue->loop.target)->status,
			  IB_WC_SUCCESS);
		assert_readable(t, io_remote(io, 0), io->buffer->mem);
		rkey = peer_invalidate(t, queue, io->keys->rkey);
		ASSERT_EQ(io_finish(io, &rkey), 0);
		ASSERT_EQ(io_release(io), 0);
		assert_io_refused(t, io);
	}
	ASSERT(!completion_done(&queue->loop.initiator->send.done));
}

/* Where the last callback ran. io.c has the case of a softirq. */
static struct {
	void (*done)(struct rdmareg_io *io, int error);
	struct task_struct *task;
	bool in_task, in_worker, could_sleep;
} seen;

static void note_context(struct rdmareg_io *io, int error)
{
	seen.task = current;
	seen.in_task = in_task();
	seen.in_worker = current->flags & PF_WQ_WORKER;
	seen.could_sleep = preemptible() && !rcu_preempt_depth();
	seen.done(io, error);
}

static void watch_context(struct test_io *io)
{
	seen = (typeof(seen)){ .done = io->io.done };
	io->io.done = note_context;
}

KTEST(with_a_workqueue_cq_the_callback_runs_in_a_worker)
{
	struct buffer *buffer = one_page(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct test_io *io = queue->ios;

	watch_context(io);
	io_start(t, io, buffer, ACCESS_RW);
	assert_io_moves(t, io);
	io_end(t, io);
	ASSERT(seen.in_task && seen.in_worker && !seen.could_sleep);

	io_start(t, io, buffer, ACCESS_RW);
	queue_break(t, queue);
	ASSERT_EQ(io_finish(io, NULL), -EINPROGRESS);
	io_wait_callback(t, io, -ECANCELED);
	ASSERT(seen.in_task && seen.in_worker && !seen.could_sleep);
	assert_io_refused(t, io);
}

static bool polled(struct queue *queue, struct completion *done)
{
	ib_process_cq_direct(queue->qp->send_cq, -1);
	return try_wait_for_completion(done);
}

/* Gives an I/O with a live key, on a QP whose CQ only the case polls. */
static struct test_io *start_on_direct_cq(struct ktest *t)
{
	struct buffer *buffer = one_page(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct test_io *io = queue->ios;
	struct ib_rdma_wr command;

	queue_reconnect(t, queue, IB_POLL_DIRECT);
	command = command_for(&queue->loop.initiator->send);
	watch_context(io);
	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), 1);
	ASSERT_EQ(rdmareg_io_post(&io->io, queue->qp, &command.wr), 0);
	ASSERT_SOON(polled(queue, &queue->loop.initiator->send.done));
	assert_readable(t, io_remote(io, 0), buffer->mem);
	return io;
}

static void finish_without_polling(struct ktest *t, struct test_io *io)
{
	u8 *byte = ktest_alloc(t, 1);

	ASSERT_EQ(io_finish(io, NULL), -EINPROGRESS);
	ASSERT_SOON(peer_read(t, io_remote(io, 0), 0, byte, 1) ==
		    IB_WC_REM_ACCESS_ERR);
	ASSERT_EQ(atomic_read(&io->calls), 0);
	ASSERT_EQ(io_release(io), -EBUSY);
}

KTEST(with_a_direct_cq_the_callback_runs_in_the_poll)
{
	struct test_io *io = start_on_direct_cq(t);

	finish_without_polling(t, io);
	ASSERT_SOON(polled(io->queue, &io->done));
	ASSERT(seen.task == current && !io->error);
	ASSERT_EQ(io_release(io), 0);
}

KTEST(the_fence_needs_no_poll)
{
	struct test_io *io = start_on_direct_cq(t);

	finish_without_polling(t, io);
	ASSERT_EQ(rdmareg_pool_fence(io->queue->pool), 0);
	ASSERT_EQ(atomic_read(&io->calls), 1);
	ASSERT(io->error == -ECANCELED && seen.in_worker);
	ASSERT_EQ(io_release(io), 0);

	ib_drain_qp(io->queue->qp);
	ASSERT_EQ(atomic_read(&io->calls), 1);
}

KTEST(revoking_a_domain_polls_a_direct_cq_itself)
{
	struct test_io *io = start_on_direct_cq(t);
	struct queue *queue = io->queue;
	struct ib_send_wr stuck = {
		.opcode = IB_WR_SEND,
		.wr_cqe = &queue->loop.initiator->send.cqe,
	};

	/* The peer has no receive, so only the drain ends this request. */
	expect_stall(t, queue->loop);
	ASSERT_EQ(ib_post_send(queue->qp, &stuck, NULL), 0);
	ASSERT_EQ(rdmareg_domain_revoke(queue->domain, NULL), 0);
	ASSERT(completion_done(&queue->loop.initiator->send.done));
	assert_io_refused(t, io);
	ASSERT_EQ(io_release(io), 0);
}

KTEST(a_region_is_registered_through_a_direct_cq)
{
	struct test_io *io = start_on_direct_cq(t);
	struct rdmareg_domain *domain = io->queue->domain;
	struct memory *mem = io->buffer->mem;
	struct rdmareg_region_attr attr = {
		.access = ACCESS_RW,
		.qp = io->queue->qp,
	};

	assert_covers(t, domain,
		      KEEP(region, rdmareg_region_create(domain, mem->bytes,
							 512, &attr, NULL)),
		      mem, 0, 512);
}

static void destroy_cq(void *cq)
{
	ib_destroy_cq(cq);
}

static void destroy_qp(void *qp)
{
	ib_destroy_qp(qp);
}

static struct ib_qp *qp_with_raw_cq(struct ktest *t, struct ib_pd *pd)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 4 };
	struct ib_qp_init_attr attr = {
		.cap = { .max_send_wr = 4, .max_recv_wr = 1 },
		.qp_type = IB_QPT_RC,
	};

	attr.send_cq = ASSERT_PTR(ib_create_cq(pd->device, NULL, NULL, NULL,
					       &cq_attr));
	attr.recv_cq = ktest_defer(t, destroy_cq, attr.send_cq);
	return ktest_defer(t, destroy_qp, ASSERT_PTR(ib_create_qp(pd, &attr)));
}

KTEST(a_cq_that_does_not_call_done_is_refused)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct ib_qp *qp = qp_with_raw_cq(t, rdmareg_domain_pd(domain));
	struct rdmareg_region_attr attr = { .qp = qp };
	struct buffer *buffer = buffer_map(t, one_page(t), domain);
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;
	struct memory *mem = buffer->mem;
	struct rdmareg_error err = {};

	ASSERT_FAILS(rdmareg_region_create(domain, mem->bytes, 8, &attr, &err),
		     EINVAL, RAW_CQ);
	ASSERT_FAILS(rdmareg_span_create(domain, mem->pages, 1,
					 SPAN_ATTR(.qp = qp), &err),
		     EINVAL, RAW_CQ);

	/* A QP that is not connected gives -EINVAL too, but not to a lease with no request. */
	ktest_defer(t, drop_span,
		    ASSERT_PTR(rdmareg_span_create(domain, mem->pages, 1,
						   SPAN_ATTR(), NULL)));
	ASSERT_EQ(io_find(io, buffer, 0), 0);
	ASSERT_EQ(rdmareg_io_post(&io->io, qp, NULL), -EINVAL);
	ASSERT_EQ(io_release(io), 0);

	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), 1);
	ASSERT_EQ(rdmareg_io_post(&io->io, qp, NULL), -EINVAL);
	io_post(t, io);
	assert_io_moves(t, io);
}

static void destroy_pool(void *pool)
{
	rdmareg_pool_destroy(pool);
}

#define BATCH 8

/* Fences new pools of two domains, and gives how far the clock went meanwhile. */
static unsigned long fence_batch(struct ktest *t, struct test_io *io,
				 struct rdmareg_domain *other)
{
	struct rdmareg_pool *pools[BATCH] = { io->queue->pool };
	struct rdmareg_pool_attr attr = { .mrs = 1, .mr_length = PAGE_SIZE };
	struct rdmareg_pool_info info;
	unsigned long clock;
	unsigned int i;

	for (i = 2; i < BATCH; i++)
		pools[i] =
			ktest_defer(t, destroy_pool,
				    ASSERT_PTR(rdmareg_pool_create(other, &attr,
								   NULL)));
	io_start(t, io, one_page(t), ACCESS_RW);
	assert_io_moves(t, io);

	clock = grace_clock();
	ASSERT_EQ(rdmareg_pool_fence_batch(pools, BATCH), 0);
	clock = grace_clock() - clock;

	assert_io_refused(t, io);
	ASSERT_EQ(io_release(io), 0);
	for (i = 2; i < BATCH; i++) {
		rdmareg_pool_query(pools[i], &info);
		ASSERT_EQ(info.state, RDMAREG_POOL_FENCED);
	}
	ASSERT_EQ(rdmareg_pool_fence_batch(pools, BATCH), 0);
	return clock;
}

KTEST(a_batch_of_fences_takes_one_grace_period)
{
	struct rdmareg_domain *domain = domain_new(t), *other = domain_new(t);
	unsigned long step = ULONG_MAX, batch = ULONG_MAX, clock;
	unsigned int tries;

	ASSERT_EQ(rdmareg_pool_fence_batch(NULL, 0), 0);
	/* Other tasks can only add grace periods, so the least count is ours. */
	for (tries = 0; tries < 10 && (tries < 2 || batch != step); tries++) {
		clock = grace_clock();
		synchronize_rcu_expedited();
		step = min(step, grace_clock() - clock);
		batch = min(batch, fence_batch(t, QUEUE(domain, .mrs = 1)->ios,
					       other));
	}
	ASSERT(step);
	ASSERT_EQ(batch, step);
}

static long pool_error(struct rdmareg_domain *domain,
		       struct rdmareg_pool_attr attr, struct rdmareg_error *err)
{
	struct rdmareg_pool *pool = rdmareg_pool_create(domain, &attr, err);

	if (!IS_ERR(pool))
		rdmareg_pool_destroy(pool);
	return PTR_ERR_OR_ZERO(pool);
}

#define TRY_POOL(...) \
	pool_error(domain, (struct rdmareg_pool_attr){ 1, __VA_ARGS__ }, &err)

KTEST(bad_options_of_a_pool_are_named)
{
	const unsigned int node = RDMAREG_POOL_CREATE_NODE;
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_error err = {};

	ASSERT_FAILS(TRY_POOL(.flags = node << 1), EOPNOTSUPP, UNKNOWN_FLAG);
	ASSERT_FAILS(TRY_POOL(.page_size = 512), EINVAL, BAD_PAGE_SIZE);
	ASSERT_FAILS(TRY_POOL(.page_size = PAGE_SIZE + 512), EINVAL,
		     BAD_PAGE_SIZE);
	ASSERT_FAILS(TRY_POOL(.page_size = 2 * PAGE_SIZE), EINVAL,
		     BAD_PAGE_SIZE);
	ASSERT_FAILS(TRY_POOL(.node = 1), EOPNOTSUPP, RESERVED);
	ASSERT_FAILS(TRY_POOL(.flags = node, .node = -2), EINVAL, BAD_NODE);
	ASSERT_FAILS(TRY_POOL(.flags = node, .node = nr_node_ids), EINVAL,
		     BAD_NODE);
	ASSERT_EQ(TRY_POOL(.flags = node, .node = NUMA_NO_NODE), 0);
	ASSERT_EQ(TRY_POOL(.page_size = PAGE_SIZE), 0);
}

KTEST(a_pool_lies_on_its_node)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct buffer *buffer = buffer_map(t, one_page(t), domain);
	struct test_io *io;
	int node;

	for_each_online_node(node) {
		if (!node_state(node, N_MEMORY))
			continue;
		io = QUEUE(domain, .mrs = 1, .node = node,
			   .flags = RDMAREG_POOL_CREATE_NODE)
			     ->ios;
		io_start(t, io, buffer, ACCESS_RW);
		ASSERT_EQ(page_to_nid(virt_to_page(io->queue->pool)), node);
		ASSERT_EQ(page_to_nid(virt_to_page(io->io.mrs)), node);
		assert_io_moves(t, io);
	}
}

KTEST(without_the_devices_help_a_gap_still_takes_a_key)
{
	struct buffer *buffer = BUFFER(memory_pages(t, 1, 0), { 0, 8 },
				       { 16, 8 });
	struct queue *queue = QUEUE(domain_new(t), .mrs = 2, .max_keys = 2,
				    .flags = RDMAREG_POOL_CREATE_GAPS);
	struct rdmareg_pool_limits limits;

	rdmareg_pool_limits(queue->pool, &limits);
	ASSERT_EQ(limits.boundary_mask, PAGE_SIZE - 1);
	io_start(t, queue->ios, buffer, ACCESS_RW);
	ASSERT_EQ(queue->ios->nkeys, 2);
	assert_io_moves(t, queue->ios);
}
