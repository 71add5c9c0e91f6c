// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A driver's mistakes, none of which may corrupt memory. */
#include "../queue.h"

KTEST(an_io_without_a_callback_is_refused)
{
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct test_io *io = queue->ios;

	io->io.done = NULL;
	ASSERT_EQ(io_map(t, io, WHOLE(memory_pages(t, 1, 0)), ACCESS_RW),
		  -EINVAL);
	ASSERT_EQ(queue_info(queue).in_use, 0);
}

#define BYSTANDERS 64
#define BYSTANDER_BYTE 0x5a

/* Takes the memory that was freed last, in each size that a pool could have had. */
static u8 **bystanders_new(struct ktest *t)
{
	u8 **blocks = ktest_alloc(t, BYSTANDERS * sizeof(*blocks));
	unsigned int i;

	for (i = 0; i < BYSTANDERS; i++) {
		blocks[i] = ktest_alloc(t, 128 << i % 4);
		memset(blocks[i], BYSTANDER_BYTE, 128 << i % 4);
	}
	return blocks;
}

KTEST(a_pool_lives_until_its_last_io_is_released)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_pages(t, 4, 0), *spanned;
	struct queue *queue = QUEUE(domain, .mrs = 5, .max_keys = 2);
	struct test_io *ios = queue->ios;
	unsigned int i;
	u8 **blocks;

	spanned = memory_pages(t, 1, 0);
	ktest_defer(t, drop_span,
		    ASSERT_PTR(rdmareg_span_create(domain, spanned->pages, 1,
						   SPAN_ATTR(.access =
								     ACCESS_RW),
						   NULL)));
	io_start(t, &ios[0], WHOLE(mem), ACCESS_RW);
	ASSERT_EQ(io_map(t, &ios[1],
			 BUFFER(mem, { 0, 512 }, { 2 * PAGE_SIZE, 512 }),
			 ACCESS_RW),
		  2);
	ASSERT_EQ(io_find(&ios[2], WHOLE(spanned), ACCESS_RW), 0);

	ktest_forget(t, queue);
	ib_drain_qp(queue->qp);
	rdmareg_pool_destroy(queue->pool);
	blocks = bystanders_new(t);

	ASSERT_EQ(io_finish(&ios[0], NULL), 0);
	ASSERT_EQ(io_release(&ios[0]), 0);
	ASSERT_EQ(io_release(&ios[1]), 0);
	ASSERT_EQ(rdmareg_io_post(&ios[2].io, queue->qp, NULL), -ESHUTDOWN);
	ASSERT_EQ(io_release(&ios[2]), 0);
	for (i = 0; i < BYSTANDERS; i++)
		ASSERT(!memchr_inv(blocks[i], BYSTANDER_BYTE, 128 << i % 4));
	assert_io_refused(t, &ios[0]);
}

KTEST(a_domain_is_revoked_after_a_qp_with_a_live_key_was_destroyed)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_pages(t, 1, 0);
	struct queue *queue = QUEUE(domain, .mrs = 1);
	struct ib_qp *qp = queue->qp;
	struct loop bystander;

	io_start(t, queue->ios, WHOLE(mem), ACCESS_RW);
	queue_reconnect(t, queue, IB_POLL_WORKQUEUE);
	ktest_undo(t, qp);
	/* The new QPs are likely to reuse the destroyed QP's memory. */
	bystander = loop_new(t, domain_new(t));

	ASSERT_EQ(rdmareg_domain_revoke(domain, NULL), 0);
	assert_io_refused(t, queue->ios);
	ASSERT_EQ(io_release(queue->ios), 0);
	ASSERT_EQ(raw_send(t, bystander.initiator,
			   &(struct ib_rdma_wr){ .wr.opcode = IB_WR_RDMA_WRITE }
				    .wr),
		  IB_WC_SUCCESS);
}

/* rxe would let a peer invalidate the last key ahead of the next registration. */
KTEST(maps_that_are_never_posted_do_not_bring_the_last_key_back)
{
	struct test_io *io = QUEUE(domain_new(t), .mrs = 1)->ios;
	struct buffer *buffer = WHOLE(memory_pages(t, 1, 0));
	unsigned int i;
	u32 last;

	io_start(t, io, buffer, ACCESS_RW);
	last = io->keys[0].rkey;
	io_end(t, io);
	for (i = 0; i < 600; i++) {
		ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), 1);
		ASSERT(io->keys[0].rkey != last);
		ASSERT_EQ(io_release(io), 0);
	}
}

KTEST(an_mr_that_was_not_borrowed_cannot_be_given_back)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_RW);
	struct remote_key remote = remote_of(domain, region);
	struct ktest_job *job;
	bool waited;

	rdmareg_region_put_mr(region);
	ASSERT_PTR(rdmareg_region_get_mr(region));
	job = ktest_job_start(t, revoke_job, region);
	waited = !ktest_job_ends(job, KTEST_QUIET_MS);
	rdmareg_region_put_mr(region);
	ASSERT(waited);
	ASSERT_EQ(ktest_job_result(t, job), 0);
	assert_refused(t, remote, mem);

	rdmareg_region_put_mr(region);
	ASSERT(!rdmareg_region_get_mr(region));
}
