// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An I/O on a working QP: its keys are invalidated before its pages are released. */
#include <linux/interrupt.h>

#include "../queue.h"

static struct buffer *one_piece(struct ktest *t)
{
	return BUFFER(memory_pages(t, 2, 0), { 0x200, PAGE_SIZE });
}

static struct buffer *three_pieces(struct ktest *t)
{
	return BUFFER(memory_pages(t, 1, 0), { 0, 512 }, { 1024, 512 },
		      { 2048, 512 });
}

KTEST(a_key_that_was_never_posted_never_works)
{
	struct buffer *buffer = three_pieces(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 3, .max_keys = 3);
	struct test_io *io = queue->ios;

	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), 3);
	assert_io_refused(t, io);
	ASSERT_EQ(io_finish(io, NULL), 0);
	ASSERT_EQ(io_release(io), 0);
	ASSERT_EQ(queue_info(queue).in_use, 0);
}

KTEST(a_key_that_the_peer_invalidated_needs_no_callback)
{
	struct buffer *buffer = one_piece(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct test_io *io = queue->ios;
	u32 rkey;

	io_start(t, io, buffer, ACCESS_RW);
	assert_io_moves(t, io);
	rkey = peer_invalidate(t, queue, io->keys->rkey);
	ASSERT_EQ(io_finish(io, &rkey), 0);
	ASSERT_EQ(io_release(io), 0);
	assert_io_refused(t, io);

	ib_drain_qp(queue->qp);
	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	ASSERT_EQ(atomic_read(&io->calls), 0);
	ASSERT_EQ(queue_info(queue).remote_invalidations, 1);
	ASSERT_EQ(queue_info(queue).local_invalidations, 0);
	ASSERT_EQ(queue_info(queue).quarantined, 0);
}

KTEST(local_invalidation_covers_every_key_and_calls_back_once)
{
	struct buffer *buffer = three_pieces(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 3, .max_keys = 3);
	struct test_io *io = queue->ios;

	io_start(t, io, buffer, ACCESS_RW);
	assert_io_moves(t, io);
	ASSERT_EQ(io_finish(io, NULL), -EINPROGRESS);
	io_wait_callback(t, io, 0);
	assert_io_refused(t, io);
	ASSERT_EQ(io_finish(io, NULL), 0);
	ASSERT_EQ(io_release(io), 0);

	ib_drain_qp(queue->qp);
	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	ASSERT_EQ(atomic_read(&io->calls), 1);
	ASSERT_EQ(queue_info(queue).quarantined, 0);
}

KTEST(the_keys_that_the_peer_left_are_invalidated_locally)
{
	struct buffer *buffer = three_pieces(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 3, .max_keys = 3);
	struct test_io *io = queue->ios;
	unsigned int i;
	u32 rkey;

	for (i = 0; i < 3; i++) {
		ktest_note(t, "the peer invalidates key %u", i);
		io_start(t, io, buffer, ACCESS_RW);
		assert_io_moves(t, io);
		rkey = peer_invalidate(t, queue, io->keys[i].rkey);
		ASSERT_EQ(io_finish(io, &rkey), -EINPROGRESS);
		io_wait_callback(t, io, 0);
		ASSERT_EQ(io_release(io), 0);
		assert_io_refused(t, io);
		ASSERT_EQ(queue_info(queue).local_invalidations, 2 * (i + 1));
	}
}

KTEST(an_old_key_reaches_neither_its_pages_nor_the_next_ios)
{
	struct buffer *first = one_piece(t), *second = one_piece(t);
	struct test_io *io = QUEUE(domain_new(t), .mrs = 1)->ios;
	struct remote_key old;

	io_start(t, io, first, ACCESS_RW);
	old = io_remote(io, 0);
	assert_io_moves(t, io);
	io_end(t, io);
	assert_refused(t, old, first->mem);

	ASSERT_EQ(io_map(t, io, second, ACCESS_RW), 1);
	assert_refused(t, old, second->mem);
	io_post(t, io);
	ASSERT_EQ(io->keys->iova, old.iova);
	assert_refused(t, old, second->mem);
	assert_io_moves(t, io);
}

KTEST(an_io_with_a_live_key_is_neither_released_nor_reused)
{
	struct buffer *buffer = one_piece(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 2);
	struct ib_rdma_wr command = command_for(&queue->loop.initiator->send);
	struct test_io *io = queue->ios;

	io_start(t, io, buffer, ACCESS_RW);
	ASSERT_EQ(io_release(io), -EBUSY);
	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), -EBUSY);
	ASSERT_EQ(io_find(io, buffer, ACCESS_RW), -EBUSY);
	ASSERT_EQ(rdmareg_io_post(&io->io, queue->qp, &command.wr), -EBUSY);
	ASSERT_EQ(queue_info(queue).in_use, 1);
	assert_io_moves(t, io);
	io_end(t, io);
}

KTEST(an_io_is_not_released_while_its_invalidation_waits)
{
	struct buffer *buffer = one_piece(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct ib_send_wr send = {
		.opcode = IB_WR_SEND,
		.wr_cqe = &queue->loop.initiator->send.cqe,
	};
	struct test_io *io = queue->ios;

	/* Completions come in order, and the peer has no receive for this. */
	io_start(t, io, buffer, ACCESS_RW);
	expect_stall(t, queue->loop);
	ASSERT_EQ(ib_post_send(queue->qp, &send, NULL), 0);
	ASSERT_EQ(io_finish(io, NULL), -EINPROGRESS);
	ASSERT_EQ(io_release(io), -EBUSY);
	ASSERT_EQ(io_finish(io, NULL), -EBUSY);

	ib_drain_qp(queue->qp);
	io_wait_callback(t, io, -ECANCELED);
	assert_io_refused(t, io);
	ASSERT_EQ(io_release(io), 0);
}

KTEST(an_idle_io_carries_a_command_without_data)
{
	struct buffer *buffer = one_piece(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct test_io *io = queue->ios;
	unsigned int i;

	/* First with a new I/O, and then with one that has held an MR. */
	for (i = 0; i < 2; i++) {
		io_post(t, io);
		ASSERT_EQ(io_finish(io, NULL), 0);
		ASSERT_EQ(io_release(io), 0);
		ASSERT_EQ(queue_info(queue).registrations, i);
		ASSERT_EQ(queue_info(queue).size, 1);
		io_start(t, io, buffer, ACCESS_RW);
		ASSERT_EQ(io_map(t, io + 1, buffer, ACCESS_RW), -EAGAIN);
		io_end(t, io);
	}
}

KTEST(a_peer_that_invalidates_another_ios_key_frees_neither)
{
	struct buffer *buffers[] = { one_piece(t), three_pieces(t) };
	struct queue *queue = QUEUE(domain_new(t), .mrs = 4, .max_keys = 3);
	struct test_io *io = &queue->ios[0], *victim = &queue->ios[1];
	unsigned int i;
	u32 rkey;

	for (i = 0; i < ARRAY_SIZE(buffers); i++) {
		ktest_note(t, "buffer %u", i);
		io_start(t, io, buffers[i], ACCESS_RW);
		io_start(t, victim, buffers[0], ACCESS_RW);
		rkey = peer_invalidate(t, queue, victim->keys->rkey);
		ASSERT_EQ(io_finish(io, &rkey), -EPROTO);
		ASSERT_EQ(io_finish(&queue->ios[2], &rkey), -EPROTO);
		/* This names the I/O's own MR, but with the wrong key. */
		rkey = io->keys->rkey ^ 1;
		ASSERT_EQ(io_finish(io, &rkey), -EPROTO);

		ASSERT_EQ(io_release(io), -EBUSY);
		ASSERT_EQ(io_release(victim), -EBUSY);
		assert_io_moves(t, io);
		io_end(t, io);
		io_end(t, victim);
		assert_io_refused(t, io);
	}
	ASSERT_EQ(queue_info(queue).remote_invalidations, 0);
}

/* A request that a tasklet submits, and that completions take to its end. */
struct request_in_softirq {
	struct test_io *io;
	struct tasklet_struct tasklet;
	struct rdmareg_io base;
	struct completion ended;
	int found, posted, finished, released;
	bool left_softirq;
};

static void softirq_submit(struct tasklet_struct *tasklet)
{
	struct request_in_softirq *rq = from_tasklet(rq, tasklet, tasklet);
	struct buffer *buffer = rq->io->buffer;
	struct queue *queue = rq->io->queue;
	struct ib_rdma_wr command = command_for(&queue->loop.initiator->send);

	rq->found = rdmareg_io_find(queue->pool, &rq->base, buffer->sgl,
				    buffer->nents, ACCESS_RW, rq->io->keys);
	rq->io->nkeys = rdmareg_io_map(queue->pool, &rq->base, buffer->sgl,
				       buffer->dma_nents, ACCESS_RW, 0,
				       rq->io->keys, IO_KEYS);
	rq->posted = rdmareg_io_post(&rq->base, queue->qp, &command.wr);
}

static void softirq_end(struct rdmareg_io *base, int error)
{
	struct request_in_softirq *rq = container_of(base, typeof(*rq), base);

	rq->left_softirq |= !in_serving_softirq();
	rq->finished = error;
	rq->released = rdmareg_io_release(base);
	complete(&rq->ended);
}

static void softirq_answered(struct ib_cq *cq, struct ib_wc *wc)
{
	struct request_in_softirq *rq = wc->qp->qp_context;
	bool invalidated = wc->wc_flags & IB_WC_WITH_INVALIDATE;
	int ret;

	rq->left_softirq |= !in_serving_softirq();
	ret = rdmareg_io_finish(&rq->base, wc->qp,
				invalidated ? &wc->ex.invalidate_rkey : NULL);
	if (ret != -EINPROGRESS)
		softirq_end(&rq->base, ret);
}

KTEST(the_whole_cycle_runs_in_softirq)
{
	struct buffer *buffers[] = { one_piece(t), three_pieces(t) };
	struct request_in_softirq *rq = ktest_alloc(t, sizeof(*rq));
	struct queue *queue = QUEUE(domain_new(t), .mrs = 3, .max_keys = 3);
	struct test_io *io = queue->ios;
	struct raw_qp *raw;
	unsigned int i;

	/* Shared CQs last as long as the device, which is replaced after any action. */
	ktest_action(t, "replug");
	queue_reconnect(t, queue, IB_POLL_SOFTIRQ);
	raw = queue->loop.initiator;
	raw->recv.cqe.done = softirq_answered;
	raw->qp->qp_context = rq;
	rq->io = io;
	rq->base.done = softirq_end;
	init_completion(&rq->ended);
	tasklet_setup(&rq->tasklet, softirq_submit);

	for (i = 0; i < 4; i++) {
		ktest_note(t, "round %u", i);
		io->buffer = buffer_map(t, buffers[i / 2], queue->domain);
		tasklet_schedule(&rq->tasklet);
		tasklet_kill(&rq->tasklet);
		ASSERT_EQ(rq->found, -ENOENT);
		ASSERT_EQ(io->nkeys, io->buffer->nextents);
		ASSERT_EQ(rq->posted, 0);
		ASSERT(ktest_wait(&raw->send.done, KTEST_PATIENCE_MS));
		assert_io_moves(t, io);

		peer_send_answer(t, queue, i % 2 ? &io->keys->rkey : NULL);
		ASSERT(ktest_wait(&rq->ended, KTEST_PATIENCE_MS));
		ASSERT_EQ(rq->finished, 0);
		ASSERT_EQ(rq->released, 0);
		ASSERT(!rq->left_softirq);
		assert_io_refused(t, io);
	}
}
