// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pooled keys when posts fail, QPs break, and a fence or a revoke comes. */
#include <linux/prandom.h>

#include "../queue.h"

static struct buffer *two_pieces(struct ktest *t)
{
	return BUFFER(memory_pages(t, 1, 0), { 0, 512 }, { 1024, 512 });
}

static void drain_and_fence(struct ktest *t, struct queue *queue)
{
	ib_drain_qp(queue->qp);
	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
}

KTEST(a_post_that_fails_at_once_can_be_repeated_or_given_up)
{
	struct buffer *buffer = two_pieces(t);
	struct rdmareg_domain *domain = domain_new(t);
	struct raw_qp *ud = raw_ud_new(t, domain); /* a UD QP refuses REG_MR */
	struct queue *queue = QUEUE(domain, .mrs = 2, .max_keys = 2);
	struct ib_rdma_wr command = command_for(&ud->send);
	struct test_io *io = queue->ios;

	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), 2);
	ASSERT_EQ(rdmareg_io_post(&io->io, ud->qp, &command.wr), -EINVAL);
	ASSERT_EQ(io_release(io), 0);
	assert_io_refused(t, io);
	ASSERT_EQ(queue_info(queue).registrations, 0);

	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), 2);
	ASSERT_EQ(rdmareg_io_post(&io->io, ud->qp, &command.wr), -EINVAL);
	io_post(t, io);
	assert_io_moves(t, io);
	io_end(t, io);
	ASSERT_EQ(queue_info(queue).registrations, 2);
}

KTEST(a_post_that_fails_halfway_keeps_its_pages_until_the_fence)
{
	struct buffer *buffer = two_pieces(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 2, .max_keys = 2);
	struct ib_rdma_wr command = command_for(&queue->loop.initiator->send);
	struct test_io *io = queue->ios;
	struct ib_sge too_many[32] = {};

	command.wr.sg_list = too_many;
	command.wr.num_sge = ARRAY_SIZE(too_many);
	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), 2);
	ASSERT_EQ(rdmareg_io_post(&io->io, queue->qp, &command.wr), -EINVAL);
	ASSERT_EQ(io_release(io), -EBUSY);
	ASSERT_EQ(io_finish(io, NULL), -EIO);
	/* The registrations did run. */
	assert_io_moves(t, io);

	ib_drain_qp(queue->qp);
	ASSERT_EQ(io_release(io), -EBUSY);
	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	assert_io_refused(t, io);
	ASSERT_EQ(io_finish(io, NULL), 0);
	ASSERT_EQ(io_release(io), 0);
	ASSERT_EQ(queue_info(queue).quarantined, 2);
	ASSERT_EQ(atomic_read(&io->calls), 0);
}

KTEST(a_finish_on_a_full_send_queue_keeps_its_pages_until_the_fence)
{
	struct buffer *buffer = two_pieces(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 2, .max_keys = 2);
	struct raw_request *send = &queue->loop.initiator->send;
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .wr_cqe = &send->cqe };
	struct test_io *io = queue->ios;
	unsigned int queued = 0;

	/* The peer has no receive, so these stay in the queue. */
	io_start(t, io, buffer, ACCESS_RW);
	usleep_range(5000, 6000);
	expect_stall(t, queue->loop);
	while (!ib_post_send(queue->qp, &wr, NULL))
		queued++;
	ASSERT_EQ(io_finish(io, NULL), -ENOMEM);
	ASSERT_EQ(io_release(io), -EBUSY);
	assert_readable(t, io_remote(io, 0), buffer->mem);

	/* Draining needs a free entry. */
	queue_break(t, queue);
	while (queued--)
		ASSERT(ktest_wait(&send->done, KTEST_PATIENCE_MS));
	drain_and_fence(t, queue);
	assert_io_refused(t, io);
	ASSERT_EQ(io_release(io), 0);
	ASSERT_EQ(atomic_read(&io->calls), 0);
}

KTEST(an_abort_on_a_broken_qp_replaces_the_mrs)
{
	struct buffer *buffer = two_pieces(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 2, .max_keys = 2);
	struct test_io *io = &queue->ios[0], *next = &queue->ios[1];
	unsigned int i, shift;

	io_start(t, io, buffer, ACCESS_RW);
	queue_break(t, queue);
	/* The key outlives its QP. */
	assert_readable(t, io_remote(io, 0), buffer->mem);

	ASSERT_EQ(io_finish(io, NULL), -EINPROGRESS);
	io_wait_callback(t, io, -ECANCELED);
	ASSERT_EQ(io->quarantined, 2);
	assert_io_refused(t, io);
	ASSERT_EQ(io_release(io), 0);

	ASSERT_SOON(queue_info(queue).in_use == 0);
	ASSERT_EQ(queue_info(queue).size, 2);
	queue_reconnect(t, queue, IB_POLL_WORKQUEUE);
	io_start(t, next, buffer, ACCESS_RW);
	ASSERT_EQ(io_map(t, &queue->ios[2], buffer, ACCESS_RW), -EAGAIN);
	/* The rxe of Linux 5.10 gives a freed index to the next MR. */
	shift = ktest_on_linux_5_10() ? 0 : 8;
	for (i = 0; i < 4; i++)
		ASSERT(next->keys[i / 2].rkey >> shift !=
		       io->keys[i % 2].rkey >> shift);
	assert_io_moves(t, next);
	assert_io_refused(t, io);

	drain_and_fence(t, queue);
	ASSERT_EQ(atomic_read(&io->calls), 1);
	ASSERT_EQ(queue_info(queue).local_invalidations, 0);
}

KTEST(a_fence_revokes_live_keys_and_is_final)
{
	struct buffer *buffer = two_pieces(t);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 8, .max_keys = 2);
	struct ib_rdma_wr command = command_for(&queue->loop.initiator->send);
	struct test_io *posted = &queue->ios[0], *mapped = &queue->ios[1];
	struct test_io *finishing = &queue->ios[2], *idle = &queue->ios[3];
	struct rdmareg_error err = {};

	io_start(t, posted, buffer, ACCESS_RW);
	io_start(t, finishing, buffer, ACCESS_RW);
	ASSERT_EQ(io_map(t, mapped, buffer, ACCESS_RW), 2);
	ib_drain_qp(queue->qp);
	assert_readable(t, io_remote(posted, 0), buffer->mem);
	ASSERT_EQ(io_finish(finishing, NULL), -EINPROGRESS);

	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	ASSERT_EQ(atomic_read(&finishing->calls), 1);
	assert_io_refused(t, posted);
	assert_io_refused(t, finishing);
	ASSERT_EQ(queue_info(queue).state, RDMAREG_POOL_FENCED);
	ASSERT_EQ(queue_info(queue).quarantined, 4);

	ASSERT_EQ(rdmareg_io_post(&mapped->io, queue->qp, &command.wr),
		  -ESHUTDOWN);
	ASSERT_EQ(io_finish(posted, NULL), 0);
	ASSERT_EQ(io_release(posted), 0);
	ASSERT_EQ(io_release(mapped), 0);
	ASSERT_EQ(io_release(finishing), 0);
	ASSERT_EQ(io_map(t, idle, buffer, ACCESS_RW), -ESHUTDOWN);
	ASSERT_EQ(io_find(idle, buffer, ACCESS_RW), -ESHUTDOWN);
	ASSERT_FAILS(rdmareg_pool_grow(queue->pool, 1, &err), ESHUTDOWN,
		     FENCED);

	drain_and_fence(t, queue);
	ASSERT_EQ(atomic_read(&finishing->calls), 1);
}

KTEST(revoking_a_domain_fences_its_pools_alone)
{
	struct buffer *buffer = two_pieces(t);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_io *ios[] = {
		QUEUE(domain, .mrs = 2, .max_keys = 2)->ios,
		QUEUE(domain, .mrs = 2, .max_keys = 2)->ios,
		QUEUE(domain_new(t), .mrs = 2, .max_keys = 2)->ios,
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(ios); i++) {
		io_start(t, ios[i], buffer, ACCESS_RW);
		assert_io_moves(t, ios[i]);
	}
	ASSERT_EQ(rdmareg_domain_revoke(domain, NULL), 0);
	for (i = 0; i < 2; i++) {
		assert_io_refused(t, ios[i]);
		ASSERT_EQ(io_release(ios[i]), 0);
		ASSERT_EQ(io_map(t, ios[i], buffer, ACCESS_RW), -ESHUTDOWN);
	}
	assert_io_moves(t, ios[2]);

	ios[0] = QUEUE(domain, .mrs = 2, .max_keys = 2)->ios;
	io_start(t, ios[0], buffer, ACCESS_RW);
	assert_io_moves(t, ios[0]);
}

#define RACERS 3

struct race {
	bool fencing;
	bool over;
	struct racer {
		struct race *race;
		struct test_io *io;
		struct raw_request send;
		struct rnd_state rnd;
		struct ktest_job *job;
		int owed; /* callbacks */
		const char *fault;
	} racers[RACERS];
};

static void racer_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	complete(&container_of(wc->wr_cqe, struct raw_request, cqe)->done);
}

static long racer_fails(struct racer *racer, const char *fault, int ret)
{
	racer->fault = fault;
	return ret ?: -EINVAL;
}

/* Takes a posted I/O to where it can be released, in one of a driver's ways. */
static long racer_finish(struct racer *racer)
{
	struct test_io *io = racer->io;
	int ret = -ESHUTDOWN;

	if (prandom_u32_state(&racer->rnd) % 16)
		ret = io_finish(io, NULL);
	if (ret == -EINPROGRESS) {
		racer->owed++;
		if (!ktest_wait(&io->done, KTEST_PATIENCE_MS))
			return racer_fails(racer, "no callback", 0);
		if (io->error && io->error != -ECANCELED)
			return racer_fails(racer, "callback", io->error);
		return 0;
	}
	if (ret && ret != -ESHUTDOWN)
		return racer_fails(racer, "finish", ret);

	while (ret && io_release(io) && !READ_ONCE(racer->race->over))
		usleep_range(50, 100);
	if (!READ_ONCE(racer->race->fencing))
		return racer_fails(racer, "done with a live key", 0);
	return 0;
}

/* Runs I/Os until the pool is fenced. */
static long racer_run(void *arg)
{
	struct racer *racer = arg;
	struct ib_rdma_wr command = command_for(&racer->send);
	struct test_io *io = racer->io;
	struct queue *queue = io->queue;
	int ret;

	for (;; cond_resched()) {
		bool over =
			smp_load_acquire(&racer->race->over); /* the fence */

		ret = rdmareg_io_map(queue->pool, &io->io, io->buffer->sgl,
				     io->buffer->dma_nents, ACCESS_RW, 0,
				     io->keys, IO_KEYS);
		if (ret == -ESHUTDOWN)
			return 0;
		if (over || (ret < 0 && ret != -EAGAIN))
			return racer_fails(racer, "map", ret);
		if (ret == -EAGAIN) {
			usleep_range(50, 100);
			continue;
		}
		io->nkeys = ret;

		ret = rdmareg_io_post(&io->io, queue->qp, &command.wr);
		if (ret && ret != -ESHUTDOWN)
			return racer_fails(racer, "post", ret);
		if (!ret && !ktest_wait(&racer->send.done, KTEST_PATIENCE_MS))
			return racer_fails(racer, "no completion", 0);
		ret = ret ? 0 : racer_finish(racer);
		if (ret)
			return ret;
		ret = io_release(io);
		if (ret)
			return racer_fails(racer, "release", ret);
	}
}

static void race_end(void *arg)
{
	struct race *race = arg;

	/* Pairs with racer_run(). */
	smp_store_release(&race->over, true);
}

static void pause_up_to(struct rnd_state *rnd, unsigned int us)
{
	us = prandom_u32_state(rnd) % us;
	usleep_range(us, us + 10);
}

static void race_once(struct ktest *t, struct rdmareg_domain *domain,
		      struct buffer *buffer, unsigned int seed)
{
	struct race *race = ktest_alloc(t, sizeof(*race));
	struct queue *queue = QUEUE(domain, .mrs = 2 * RACERS - 1,
				    .max_keys = 2, .mr_length = PAGE_SIZE);
	struct racer *racer;
	struct rnd_state rnd;
	unsigned int i;

	ktest_note(t, "seed %u", seed);
	prandom_seed_state(&rnd, seed);
	for (i = 0; i < RACERS; i++) {
		racer = &race->racers[i];
		racer->race = race;
		racer->io = &queue->ios[i];
		racer->io->buffer = buffer;
		racer->send.cqe.done = racer_sent;
		init_completion(&racer->send.done);
		prandom_seed_state(&racer->rnd, prandom_u32_state(&rnd));
		racer->job = ktest_job_start(t, racer_run, racer);
		ktest_defer(t, race_end, race);
	}

	ASSERT_SOON(queue_info(queue).registrations);
	pause_up_to(&rnd, 4000);
	ib_drain_sq(queue->qp);
	pause_up_to(&rnd, 2000);
	WRITE_ONCE(race->fencing, true);
	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	race_end(race);

	for (racer = race->racers; racer < race->racers + RACERS; racer++) {
		long ret = ktest_job_result(t, racer->job);

		ktest_assert(t, !ret, KTEST_HERE, "%s: %ld", racer->fault, ret);
	}
	ib_drain_sq(queue->qp);
	for (racer = race->racers; racer < race->racers + RACERS; racer++) {
		ASSERT_EQ(atomic_read(&racer->io->calls), racer->owed);
		if (racer->io->nkeys)
			assert_io_refused(t, racer->io);
	}
	/* Each posted key was either invalidated or deregistered, and counted once. */
	ASSERT_EQ(queue_info(queue).registrations,
		  queue_info(queue).local_invalidations +
			  queue_info(queue).quarantined);
}

KTEST(a_fence_may_race_with_every_call)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct buffer *buffer = buffer_map(t, two_pieces(t), domain);
	unsigned int seed;

	for (seed = 1; seed <= 30; seed++)
		race_once(t, domain, buffer, seed);
}
