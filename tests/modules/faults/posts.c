// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A driver that refuses, or sits on, the work of a pool or a conn. */
#include "stage.h"

#define KEYS 3
#define PIECE 64
#define NEW_MRS 2000

static struct buffer *gappy_buffer(struct stage *s)
{
	struct ktest *t = s->t;

	return buffer_map(t,
			  BUFFER(s->mem, { 0, 512 }, { 1024, 512 },
				 { 2048, 512 }),
			  s->domain);
}

static struct queue *queue_for(struct stage *s)
{
	struct ktest *t = s->t;

	return QUEUE(s->domain, .mrs = KEYS, .max_keys = KEYS);
}

static void assert_only_the_fence_helps(struct ktest *t, struct test_io *io)
{
	ASSERT_EQ(io_release(io), -EBUSY);
	ASSERT_EQ(io_finish(io, NULL), -EIO);
	ib_drain_qp(io->queue->qp);
	ASSERT_EQ(rdmareg_pool_fence(io->queue->pool), 0);
	ASSERT_EQ(io_release(io), 0);
	assert_io_refused(t, io);
}

KTEST(a_failed_map_takes_no_mr)
{
	struct stage *s = stage_new(t);
	struct buffer *buffer = gappy_buffer(s);
	struct test_io *io = queue_for(s)->ios;
	int n, ret;

	for (n = 1; n <= KEYS; n++) {
		ktest_note(t, "map %d", n);
		REFUSE(.nth = n);
		ret = io_map(t, io, buffer, ACCESS_RW);
		ASSERT(flaky_disarm());
		ASSERT_EQ(ret, -EIO);
		ASSERT_EQ(queue_info(io->queue).in_use, 0);

		io_start(t, io, buffer, ACCESS_RW);
		assert_io_moves(t, io);
		io_end(t, io);
	}
}

static int add_pages_to(struct stage *s, struct test_io *io)
{
	return rdmareg_io_add_pages(io->queue->pool, &io->io, s->mem->pages, 0,
				    s->mem->size, ACCESS_RW, 0, io->keys,
				    IO_KEYS);
}

KTEST(a_failed_piece_of_pages_takes_no_mr)
{
	struct stage *s = stage_new(t);
	struct queue *queue = QUEUE(s->domain, .mrs = 2, .max_keys = 2,
				    .mr_length = PAGE_SIZE,
				    .flags = RDMAREG_POOL_CREATE_DMA);
	struct test_io *io = queue->ios;
	int n, ret;

	io->buffer = WHOLE(s->mem);
	for (n = 1; n <= 2; n++) {
		ktest_note(t, "map %d", n);
		REFUSE(.nth = n);
		ret = add_pages_to(s, io);
		ASSERT(flaky_disarm());
		ASSERT_EQ(ret, -EIO);
		ASSERT_EQ(queue_info(queue).in_use, 0);

		io->nkeys = add_pages_to(s, io);
		ASSERT_EQ(io->nkeys, 2);
		io_post(t, io);
		assert_io_moves(t, io);
		io_end(t, io);
	}
}

KTEST(registrations_are_posted_in_part)
{
	struct stage *s = stage_new(t);
	struct buffer *buffer = gappy_buffer(s);
	int n, ret;

	/* The last request is the driver's own. */
	for (n = 1; n <= KEYS + 1; n++) {
		struct queue *queue = queue_for(s);
		struct ib_rdma_wr command =
			command_for(&queue->loop.initiator->send);
		struct test_io *io = queue->ios;

		ktest_note(t, "request %d", n);
		ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), KEYS);
		REFUSE(.nth = n);
		ret = rdmareg_io_post(&io->io, queue->qp, &command.wr);
		ASSERT(flaky_disarm());
		ASSERT_EQ(ret, -EIO);
		if (n > 1) {
			assert_only_the_fence_helps(t, io);
			continue;
		}
		io_post(t, io);
		assert_io_moves(t, io);
		io_end(t, io);
		ASSERT_EQ(queue_info(queue).registrations, KEYS);
	}
}

KTEST(invalidations_are_posted_in_part)
{
	struct stage *s = stage_new(t);
	struct buffer *buffer = gappy_buffer(s);
	int n, ret;

	for (n = 1; n <= KEYS; n++) {
		struct test_io *io = queue_for(s)->ios;

		ktest_note(t, "request %d", n);
		io_start(t, io, buffer, ACCESS_RW);
		REFUSE(.nth = n);
		ret = io_finish(io, NULL);
		ASSERT(flaky_disarm());
		ASSERT_EQ(ret, -EIO);
		assert_only_the_fence_helps(t, io);
		ASSERT_EQ(atomic_read(&io->calls), 0);
	}
}

KTEST(a_pool_keeps_trying_to_replace_an_mr)
{
	struct stage *s = stage_new(t);
	struct queue *queue = QUEUE(s->domain, .mrs = 1);
	struct buffer *buffer = WHOLE(s->mem);
	struct test_io *io = queue->ios;

	io_start(t, io, buffer, ACCESS_RW);
	queue_break(t, queue);
	REFUSE(.verbs = FLAKY_ALLOC_MR, .nth = 1,
	       .pd = rdmareg_domain_pd(s->domain));
	io_finish(io, NULL);
	ASSERT_SOON(!queue_info(queue).in_use);
	ASSERT(flaky_disarm());
	io_wait_callback(t, io, -ECANCELED);
	ASSERT_EQ(io_release(io), 0);

	queue_reconnect(t, queue, IB_POLL_WORKQUEUE);
	io_start(t, io, buffer, ACCESS_RW);
	assert_io_moves(t, io);
}

static void ignore_done(struct rdmareg_io *io, int error)
{
}

/* A key that is drawn at random passes this once in 2,500 runs. */
KTEST(an_mrs_first_key_is_never_the_one_that_it_came_with)
{
	struct stage *s = stage_new(t);
	struct buffer *buffer = buffer_map(t, BUFFER(s->mem, { 0, 512 }),
					   s->domain);
	struct rdmareg_pool_attr attr = { .mrs = 1, .mr_length = PAGE_SIZE };
	struct rdmareg_io *ios = ktest_alloc(t, NEW_MRS * sizeof(*ios));
	struct rdmareg_pool *pool;
	int made, same = 0, i;
	struct rdmareg_key key;

	pool = ASSERT_PTR(rdmareg_pool_create(s->domain, &attr, NULL));
	for (made = 0; made < NEW_MRS; made++) {
		ios[made].done = ignore_done;
		if ((made && rdmareg_pool_grow(pool, 1, NULL)) ||
		    rdmareg_io_map(pool, &ios[made], buffer->sgl,
				   buffer->dma_nents, ACCESS_RW, 1, &key,
				   1) != 1)
			break;
		same += key.rkey == flaky_last_key();
	}
	for (i = 0; i < made; i++)
		WARN_ON(rdmareg_io_release(&ios[i]));
	rdmareg_pool_destroy(pool);
	ASSERT_EQ(made, NEW_MRS);
	ASSERT_EQ(same, 0);
}

/* It takes the 10 seconds that a registration is given. */
KTEST(a_registration_that_never_completes_is_flushed)
{
	struct stage *s = stage_new(t);
	struct rdmareg_region *region;

	REFUSE(.verbs = FLAKY_POST_SEND, .stall = true);
	region = rdmareg_region_create(s->domain, s->mem->bytes, PAGE_SIZE,
				       &s->attr, &s->err);
	ASSERT(flaky_disarm());
	assert_failure(t, KTEST_HERE, (long)region, drop_region, &s->err, EIO,
		       RDMAREG_CAUSE_REGISTRATION_FAILED);

	region = KEEP(region, rdmareg_region_create(s->domain, s->mem->bytes,
						    PAGE_SIZE, &s->attr, NULL));
	assert_region_works(s, region, 0);
}

KTEST(a_registration_that_is_queued_by_a_failed_post_is_flushed)
{
	struct stage *s = stage_new(t);
	struct rdmareg_region *region;

	s->attr.qp = loop_new(t, s->domain).initiator->qp;
	REFUSE(.verbs = FLAKY_POST_SEND, .stall = true, .blames_none = true);
	region = rdmareg_region_create(s->domain, s->mem->bytes, PAGE_SIZE,
				       &s->attr, &s->err);
	ASSERT(flaky_disarm());
	ASSERT(!flaky_is_stalled());
	assert_failure(t, KTEST_HERE, (long)region, drop_region, &s->err, EIO,
		       RDMAREG_CAUSE_REGISTRATION_FAILED);
}

struct transfer {
	struct stage *stage;
	struct far_end *far;
	struct memory *target;
	struct rdmareg_region *from, *to;
};

static struct transfer transfer_new(struct ktest *t)
{
	struct transfer x = { stage_new(t) };

	x.target = memory_kmalloc(t, STAGE_DEPTH * PIECE);
	x.far = far_end_new(x.stage);
	x.from = region_over(t, x.stage->domain, x.stage->mem, 0);
	x.to = region_over(t, x.far->domain, x.target, ACCESS_RW);
	return x;
}

static struct rdmareg_conn *transfer_connect(struct transfer *x)
{
	struct ktest *t = x->stage->t;

	far_end_accept(t, x->far);
	return KEEP(conn, far_end_connect(x->stage, x->far));
}

static u32 why_ended(struct rdmareg_conn *conn)
{
	struct rdmareg_endpoint_info info;

	rdmareg_conn_query(conn, &info);
	return info.ended;
}

/* @kinds has a 'w' for each write, and an 's' for each send. */
static void fill_batch(struct transfer *x, const char *kinds,
		       struct rdmareg_op *ops)
{
	int i;

	for (i = 0; i < STAGE_DEPTH; i++) {
		ops[i] = (struct rdmareg_op){ i, RDMAREG_OP_SEND };
		if (kinds[i] == 's')
			continue;
		ops[i].opcode = RDMAREG_OP_WRITE;
		ops[i].region = x->from;
		ops[i].offset = i * PIECE;
		ops[i].length = PIECE;
		ops[i].remote_addr = rdmareg_region_iova(x->to) + i * PIECE;
		ops[i].rkey = rdmareg_region_rkey(x->to);
	}
}

static void cut_batch(struct transfer *x, const char *kinds, int taken,
		      bool stall)
{
	struct rdmareg_completion done[STAGE_DEPTH];
	struct rdmareg_op ops[STAGE_DEPTH];
	struct ktest *t = x->stage->t;
	struct rdmareg_conn *conn;
	int i, ret;

	ktest_note(t, "%d of %s%s", taken, kinds, stall ? ", stalled" : "");
	memset(x->target->bytes, 0, x->target->size);
	fill_batch(x, kinds, ops);
	conn = transfer_connect(x);

	REFUSE(.nth = taken + 1, .stall = stall,
	       .blames_none = taken == STAGE_DEPTH);
	ret = rdmareg_conn_submit(conn, ops, STAGE_DEPTH, NULL);
	ASSERT(flaky_disarm());
	ASSERT_EQ(ret, 0);
	ASSERT_EQ(rdmareg_conn_reap(conn, done, STAGE_DEPTH, STAGE_DEPTH,
				    KTEST_PATIENCE_MS, NULL),
		  STAGE_DEPTH);

	/* A completion hands the region back, so the device must be done. */
	ASSERT(!flaky_is_stalled());
	ASSERT_EQ(info_of(x->from).holders, 1);
	ASSERT_EQ(why_ended(conn), RDMAREG_CAUSE_TRANSFER_FAILED);
	for (i = 0; i < STAGE_DEPTH; i++) {
		u8 *piece = x->target->bytes + i * PIECE;

		ASSERT_EQ(done[i].cookie, i);
		if (done[i].error || i >= taken || stall)
			ASSERT_EQ(done[i].cause, RDMAREG_CAUSE_FLUSHED);
		if (i >= taken || stall)
			ASSERT(!memchr_inv(piece, 0, PIECE));
		else if (!done[i].error && kinds[i] == 'w')
			ASSERT_BYTES(piece, x->stage->mem->bytes + i * PIECE,
				     PIECE);
	}
	ktest_undo(t, conn);
	far_end_reset(t, x->far);
}

KTEST(a_batch_is_posted_in_part)
{
	struct transfer x = transfer_new(t);
	int taken;

	for (taken = 0; taken < STAGE_DEPTH; taken++) {
		cut_batch(&x, "wwww", taken, false);
		cut_batch(&x, "wsww", taken, false);
	}
}

static void await_first_piece(void *context)
{
	struct transfer *x = context;
	int waited;

	for (waited = 0; waited < KTEST_PATIENCE_MS; waited += 20) {
		if (!memcmp(x->target->bytes, x->stage->mem->bytes, PIECE))
			break;
		msleep(20);
	}
	msleep(200); /* for the peer's acknowledgment */
}

/* A request that is unsignalled and has succeeded never gets a completion. */
KTEST(a_part_that_has_succeeded_does_not_hold_up_the_drain)
{
	struct rdmareg_completion done[STAGE_DEPTH];
	struct transfer x = transfer_new(t);
	struct rdmareg_op ops[STAGE_DEPTH];
	struct rdmareg_conn *conn;
	int ret;

	memset(x.target->bytes, 0, x.target->size);
	fill_batch(&x, "wwww", ops);
	conn = transfer_connect(&x);

	REFUSE(.nth = 2, .before_refusal = await_first_piece, .context = &x);
	ret = rdmareg_conn_submit(conn, ops, STAGE_DEPTH, NULL);
	ASSERT(flaky_disarm());
	ASSERT_EQ(ret, 0);
	ASSERT_BYTES(x.target->bytes, x.stage->mem->bytes, PIECE);
	ASSERT_EQ(rdmareg_conn_reap(conn, done, STAGE_DEPTH, STAGE_DEPTH,
				    KTEST_PATIENCE_MS, NULL),
		  STAGE_DEPTH);
}

KTEST(the_part_that_was_posted_is_waited_for)
{
	struct transfer x = transfer_new(t);
	int taken;

	for (taken = 1; taken <= STAGE_DEPTH; taken++) {
		cut_batch(&x, "wwww", taken, true);
		cut_batch(&x, "wsww", taken, true);
	}
}

KTEST(a_refused_receive_ends_the_conn_and_loses_no_message)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.data = "x",
		.length = 1,
	};
	struct transfer x = transfer_new(t);
	struct rdmareg_conn *conn = transfer_connect(&x);
	char got = 0;
	int ret;

	ASSERT_EQ(rdmareg_conn_submit(far_end_conn(t, x.far), &op, 1, NULL), 0);
	REFUSE(.verbs = FLAKY_POST_RECV, .nth = 1);
	ret = rdmareg_conn_receive(conn, &got, 1, KTEST_PATIENCE_MS, NULL);
	ASSERT(flaky_disarm());
	ASSERT_EQ(ret, 1);
	ASSERT_EQ(got, 'x');
	ASSERT_EQ(why_ended(conn), RDMAREG_CAUSE_TRANSFER_FAILED);
}

/* It takes the 30 seconds that a drain is given. */
KTEST(a_qp_that_cannot_be_flushed_is_still_destroyed)
{
	struct stage *s = stage_new(t);
	struct flaky_census census = flaky_census();
	void *dgram = rdmareg_dgram_create(s->domain, &small_queues, NULL);

	ASSERT_PTR(dgram);
	REFUSE_ALL(.verbs = FLAKY_FLUSH_QP, .pd = rdmareg_domain_pd(s->domain));
	rdmareg_dgram_destroy(dgram);
	ASSERT(flaky_disarm());
	assert_census(t, census);
}
