// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waiting for a pool's MRs. The adapter's suite has the removal of the device. */
#include "../queue.h"

/* The limit is beyond the case's patience, so a lost wake-up fails the case. */
static long wait_for_two(void *pool)
{
	return rdmareg_pool_wait(pool, 2, 2 * WAIT, NULL);
}

/* Both MRs are in use, by ios[0] and ios[1]. */
static struct queue *busy_queue(struct ktest *t)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct buffer *buffer = buffer_map(t, WHOLE(memory_pages(t, 1, 0)),
					   domain);
	struct queue *queue = QUEUE(domain, .mrs = 2);

	io_start(t, &queue->ios[0], buffer, ACCESS_RW);
	io_start(t, &queue->ios[1], buffer, ACCESS_RW);
	return queue;
}

/* Starts a wait for two MRs, which the release of one must not end. */
static struct ktest_job *start_waiting(struct ktest *t, struct queue *queue)
{
	struct ktest_job *job = ktest_job_start(t, wait_for_two, queue->pool);

	io_end(t, &queue->ios[0]);
	ASSERT(!ktest_job_ends(job, KTEST_QUIET_MS));
	return job;
}

static void assert_two_work(struct ktest *t, struct queue *queue)
{
	unsigned int i;

	for (i = 2; i < 4; i++) {
		io_start(t, &queue->ios[i], queue->ios->buffer, ACCESS_RW);
		assert_io_moves(t, &queue->ios[i]);
	}
}

KTEST(a_release_ends_the_wait)
{
	struct queue *queue = busy_queue(t);
	struct ktest_job *job = start_waiting(t, queue);

	io_end(t, &queue->ios[1]);
	ASSERT_EQ(ktest_job_result(t, job), 0);
	assert_two_work(t, queue);
}

KTEST(growth_ends_the_wait)
{
	struct queue *queue = busy_queue(t);
	struct ktest_job *job = start_waiting(t, queue);

	ASSERT_EQ(rdmareg_pool_grow(queue->pool, 1, NULL), 0);
	ASSERT_EQ(ktest_job_result(t, job), 0);
	assert_two_work(t, queue);
}

KTEST(a_replaced_mr_ends_the_wait)
{
	struct queue *queue = busy_queue(t);
	struct ktest_job *job = start_waiting(t, queue);

	queue_break(t, queue);
	ASSERT_EQ(io_finish(&queue->ios[1], NULL), -EINPROGRESS);
	ASSERT_EQ(ktest_job_result(t, job), 0);
	io_wait_callback(t, &queue->ios[1], -ECANCELED);
	queue_reconnect(t, queue, IB_POLL_WORKQUEUE);
	assert_two_work(t, queue);
}

KTEST(the_fence_ends_the_wait)
{
	struct queue *queue = busy_queue(t);
	struct ktest_job *job = start_waiting(t, queue);
	struct rdmareg_error err = {};

	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	ASSERT_EQ(ktest_job_result(t, job), -ESHUTDOWN);
	ASSERT_FAILS(rdmareg_pool_wait(queue->pool, 1, 0, &err), ESHUTDOWN,
		     FENCED);
}

KTEST(a_wait_times_out_or_is_refused)
{
	struct queue *queue = busy_queue(t);
	struct rdmareg_error err = {};

	ASSERT_FAILS(rdmareg_pool_wait(queue->pool, 1, 0, &err), ETIMEDOUT,
		     TIMEOUT);
	ASSERT_FAILS(rdmareg_pool_wait(queue->pool, 1, 20, &err), ETIMEDOUT,
		     TIMEOUT);
	ASSERT_FAILS(rdmareg_pool_wait(queue->pool, 3, WAIT, &err), EINVAL,
		     POOL_SIZE);
	io_end(t, queue->ios);
	ASSERT_EQ(rdmareg_pool_wait(queue->pool, 1, 0, NULL), 0);
}
