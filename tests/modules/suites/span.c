// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Preregistered memory: which I/Os find it, and how long its keys live. */
#include <linux/sizes.h>

#include "../compat.h"
#include "../queue.h"
#include "../state.h"

/* Make a span before the queues that lease it, so that it is freed after them. */
struct test_span {
	struct rdmareg_span *span; /* NULL once it is removed */
	struct page *page; /* the span's first page */

	/* What the release callback saw. It returns only once @go is complete. */
	struct completion releasing, go;
	atomic_t releases;
	bool could_sleep, was_pinned;
};

static void span_released(void *context)
{
	struct test_span *span = context;

	span->could_sleep = in_task() && !irqs_disabled();
	span->was_pinned = is_pinned(span->page);
	complete_all(&span->releasing);
	wait_for_completion(&span->go);
	atomic_inc(&span->releases);
}

static void span_remove(struct test_span *span)
{
	rdmareg_span_remove(span->span);
	span->span = NULL;
}

static void span_end(void *arg)
{
	struct test_span *span = arg;
	unsigned int ms;

	complete_all(&span->go);
	span_remove(span);
	for (ms = 0; ms < KTEST_PATIENCE_MS && !atomic_read(&span->releases);
	     ms++)
		usleep_range(1000, 2000);
	WARN_ON(atomic_read(&span->releases) != 1);
}

static struct test_span *span_prepare(struct ktest *t, struct page *page,
				      struct rdmareg_span_attr *attr)
{
	struct test_span *span = ktest_alloc(t, sizeof(*span));

	span->page = page;
	init_completion(&span->releasing);
	init_completion(&span->go);
	complete_all(&span->go);
	attr->release = span_released;
	attr->context = span;
	return span;
}

static struct test_span *span_new(struct ktest *t,
				  struct rdmareg_domain *domain,
				  struct page **pages, unsigned int npages,
				  struct rdmareg_span_attr *attr)
{
	struct test_span *span = span_prepare(t, pages[0], attr);

	span->span = ASSERT_PTR(rdmareg_span_create(domain, pages, npages, attr,
						    NULL));
	return ktest_defer(t, span_end, span);
}

static struct test_span *
span_over(struct ktest *t, struct rdmareg_domain *domain, struct memory *mem)
{
	return span_new(t, domain, mem->pages, mem->size >> PAGE_SHIFT,
			SPAN_ATTR(.access = ACCESS_RW));
}

static struct test_span *span_over_user(struct ktest *t,
					struct rdmareg_domain *domain,
					struct memory *mem, size_t offset,
					size_t length)
{
	struct rdmareg_span_attr attr = { .access = ACCESS_RW };
	struct test_span *span = span_prepare(t, mem->pages[0], &attr);

	span->span = ASSERT_PTR(rdmareg_span_create_user(domain,
							 mem->user + offset,
							 length, &attr, NULL));
	return ktest_defer(t, span_end, span);
}

static struct rdmareg_span_info span_info(struct test_span *span)
{
	struct rdmareg_span_info info;

	rdmareg_span_query(span->span, &info);
	return info;
}

static void io_lease(struct ktest *t, struct test_io *io, struct buffer *buffer)
{
	ASSERT_EQ(io_find(io, buffer, ACCESS_RW), 0);
	io_post(t, io);
}

/* A whole I/O, with no key of its own. */
static void assert_hit(struct ktest *t, struct test_io *io,
		       struct buffer *buffer)
{
	io_lease(t, io, buffer);
	ASSERT(!io->keys->may_invalidate);
	assert_io_moves(t, io);
	ASSERT_EQ(io_finish(io, NULL), 0);
	ASSERT_EQ(io_release(io), 0);
}

#define ASSERT_MISS(io, buffer) \
	ASSERT_EQ(io_find(io, buffer, ACCESS_RW), -ENOENT)

KTEST(an_io_inside_a_span_registers_nothing)
{
	struct memory *mem = memory_pages(t, 2, 2);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *span = span_over(t, domain, mem);
	struct queue *queue = QUEUE(domain, .mrs = 1);
	struct rdmareg_pool_info info;
	struct test_io *io = queue->ios;
	struct buffer *buffer;

	assert_hit(t, io, WHOLE(mem));
	assert_hit(t, io, BUFFER(mem, { mem->size - 1, 1 }));
	assert_hit(t, io, BUFFER(mem, { 0x123, 5 * PAGE_SIZE }));
	assert_hit(t, io, BUFFER(mem, { 512, 512 }, { 1024, PAGE_SIZE }));

	/* An entry may name a page by its offset from an earlier one. */
	buffer = BUFFER(mem, { 2 * PAGE_SIZE + 8, 512 });
	sg_set_page(buffer->sgl, mem->pages[0], 512, 2 * PAGE_SIZE + 8);
	assert_hit(t, io, buffer);
	ASSERT(io->keys->iova < TASK_SIZE_MAX);

	info = queue_info(queue);
	ASSERT_BYTES(&info,
		     (&(struct rdmareg_pool_info){ .size = 1,
						   .low_water = 1,
						   .span_hits = 5 }),
		     sizeof(info));
	ASSERT_EQ(atomic_read(&io->calls), 0);
	ASSERT_EQ(span_info(span).hits, 5);
	ASSERT_EQ(span_info(span).leases, 0);
	ASSERT_EQ(span_info(span).length, mem->size);
	ASSERT_EQ(span_info(span).keys, 1);
}

KTEST(an_io_that_leaves_the_spans_order_or_bounds_misses)
{
	static const struct extent rows[][2] = {
		{ { 0, 512 } },
		{ { 5 * PAGE_SIZE, 512 } },
		{ { PAGE_SIZE - 1, 512 } },
		{ { PAGE_SIZE, 4 * PAGE_SIZE + 1 } },
		{ { 2 * PAGE_SIZE, PAGE_SIZE }, { PAGE_SIZE, PAGE_SIZE } },
		{ { PAGE_SIZE, PAGE_SIZE }, { 3 * PAGE_SIZE, PAGE_SIZE } },
		{ { PAGE_SIZE, PAGE_SIZE }, { PAGE_SIZE, PAGE_SIZE } },
		{ { PAGE_SIZE, 512 }, { PAGE_SIZE + 513, 512 } },
		{ { PAGE_SIZE, 512 }, { 2 * PAGE_SIZE + 512, 512 } },
	};
	struct memory *mem = memory_pages(t, 1, 3);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *span = span_new(t, domain, mem->pages + 1, 4,
					  SPAN_ATTR(.access = ACCESS_RW));
	struct test_io *io = QUEUE(domain, .mrs = 2, .max_keys = 2)->ios;
	struct buffer *buffer;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		ktest_note(t, "row %u", i);
		buffer = buffer_new(t, mem, rows[i], 1 + !!rows[i][1].length);
		ASSERT_MISS(io, buffer);
		io_start(t, io, buffer, ACCESS_RW);
		assert_io_moves(t, io);
		io_end(t, io);
	}
	ASSERT_EQ(span_info(span).hits, 0);

	buffer = BUFFER(mem, { PAGE_SIZE, 4 * PAGE_SIZE });
	assert_hit(t, io, buffer);
	assert_io_tight(t, io);
	ASSERT_MISS(QUEUE(domain_new(t), .mrs = 1)->ios, buffer);
}

KTEST(a_span_with_too_few_rights_is_a_miss)
{
	struct memory *mem = memory_pages(t, 1, 0);
	struct rdmareg_domain *domain = domain_new(t);
	u8 *before = copy_of(t, mem->bytes, mem->size);
	struct test_io *io;
	unsigned int bit;

	span_new(t, domain, mem->pages, 1,
		 SPAN_ATTR(.access = RDMAREG_ACCESS_REMOTE_READ));
	io = QUEUE(domain, .mrs = 1)->ios;
	for (bit = 0; bit < 32; bit++)
		if (BIT(bit) != RDMAREG_ACCESS_REMOTE_READ)
			ASSERT_EQ(io_find(io, WHOLE(mem), BIT(bit)), -ENOENT);

	ASSERT_EQ(io_find(io, WHOLE(mem), RDMAREG_ACCESS_REMOTE_READ), 0);
	assert_readable(t, io_remote(io, 0), mem);
	ASSERT_EQ(peer_write(t, io_remote(io, 0), 0, ktest_alloc(t, 64), 64),
		  IB_WC_REM_ACCESS_ERR);
	ASSERT_BYTES(mem->bytes, before, mem->size);
}

KTEST(up_to_max_io_hits_anywhere_in_a_span_of_several_mrs)
{
	const size_t max_io = 3 * PAGE_SIZE;
	struct memory *mem = memory_pages(t, 7, get_order(SZ_512K));
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *span =
		span_new(t, domain, mem->pages, mem->size >> PAGE_SHIFT,
			 SPAN_ATTR(.access = ACCESS_RW, .max_io = max_io));
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;
	struct rdmareg_device_info device;
	size_t offset, second;

	rdmareg_device_query(rdmareg_domain_pd(domain)->device, &device);
	ASSERT_EQ(span_info(span).keys, 2);
	ASSERT_EQ(span_info(span).max_io, max_io);
	for (offset = PAGE_SIZE - 1; offset + max_io <= mem->size;
	     offset += PAGE_SIZE) {
		ktest_note(t, "offset %#zx", offset);
		ASSERT_EQ(io_find(io, BUFFER(mem, { offset, max_io }),
				  ACCESS_RW),
			  0);
		assert_io_sends(t, io);
		ASSERT_EQ(io_release(io), 0);
	}

	/* The second MR starts max_io before the first one ends. */
	ktest_note(t, "the seam");
	second = device.max_fast_length - max_io;
	assert_hit(t, io, BUFFER(mem, { second - 1, max_io + 1 }));
	ASSERT_MISS(io, BUFFER(mem, { second - 1, max_io + 2 }));
	assert_hit(t, io, BUFFER(mem, { second, mem->size - second }));
	ASSERT_MISS(io, WHOLE(mem));
}

KTEST(a_page_may_be_in_two_spans_and_twice_in_one)
{
	struct memory *mem = memory_pages(t, 3, 0);
	struct page **p = mem->pages, *twice[] = { p[1], p[0], p[1], p[1] };
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *a = span_over(t, domain, mem);
	struct test_span *b = span_new(t, domain, twice, ARRAY_SIZE(twice),
				       SPAN_ATTR(.access = ACCESS_RW));
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;
	struct buffer *shared = BUFFER(mem, { PAGE_SIZE, PAGE_SIZE });
	struct buffer *in_a = BUFFER(mem, { PAGE_SIZE, 2 * PAGE_SIZE });

	assert_hit(t, io, in_a);
	assert_hit(t, io, BUFFER(mem, { PAGE_SIZE, PAGE_SIZE }, { 0, 512 }));
	assert_hit(t, io,
		   BUFFER(mem, { 2 * PAGE_SIZE - 8, 8 }, { PAGE_SIZE, 8 }));
	ASSERT_EQ(span_info(a).hits, 1);
	ASSERT_EQ(span_info(b).hits, 2);

	span_remove(a);
	ASSERT_MISS(io, in_a);
	assert_hit(t, io, shared);
	span_remove(b);
	ASSERT_MISS(io, shared);
}

KTEST(a_span_with_no_lease_ends_as_it_is_removed)
{
	struct memory *mem = memory_pages(t, 1, 0);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *span = span_over(t, domain, mem);
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;

	assert_hit(t, io, WHOLE(mem));
	assert_readable(t, io_remote(io, 0), mem);
	span_remove(span);
	ASSERT_EQ(atomic_read(&span->releases), 1);
	assert_io_refused(t, io);
}

KTEST(a_removed_span_serves_its_leases_and_then_ends_in_order)
{
	struct memory *mem = memory_user(t, 2);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *span = span_over_user(t, domain, mem, 0, mem->size);
	struct test_io *ios = QUEUE(domain, .mrs = 1)->ios;
	int ret;

	io_lease(t, &ios[0], WHOLE(mem));
	io_lease(t, &ios[1], WHOLE(mem));
	ASSERT_EQ(span_info(span).leases, 2);
	span_remove(span);
	ASSERT_MISS(&ios[2], WHOLE(mem));

	ASSERT_EQ(io_release(&ios[0]), 0);
	ASSERT_EQ(io_release(&ios[0]), 0);
	ASSERT(!ktest_wait(&span->releasing, KTEST_QUIET_MS));
	ASSERT(is_pinned(mem->pages[0]));
	assert_io_moves(t, &ios[1]);

	reinit_completion(&span->go);
	local_irq_disable();
	ret = io_release(&ios[1]);
	local_irq_enable();
	ASSERT_EQ(ret, 0);
	/* The callback has begun and is held there. */
	ASSERT(ktest_wait(&span->releasing, KTEST_PATIENCE_MS));
	assert_io_refused(t, &ios[1]);
	ASSERT(span->could_sleep);
	ASSERT(!span->was_pinned);
}

KTEST(a_span_survives_the_rebuild_of_a_pool)
{
	struct memory *mem = memory_pages(t, 2, 0);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *span = span_over(t, domain, mem);
	struct queue *queue = QUEUE(domain, .mrs = 1);
	struct ib_rdma_wr command = command_for(&queue->loop.initiator->send);
	struct test_io *io = queue->ios;
	u32 rkey;

	io_lease(t, io, WHOLE(mem));
	rkey = io->keys->rkey;
	ib_drain_qp(queue->qp);
	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	ASSERT_EQ(rdmareg_io_post(&io->io, queue->qp, &command.wr), -ESHUTDOWN);
	ktest_undo(t, queue);
	ASSERT_EQ(span_info(span).leases, 0);

	io = QUEUE(domain, .mrs = 1)->ios;
	assert_hit(t, io, WHOLE(mem));
	ASSERT_EQ(io->keys->rkey, rkey);
}

/* What the I/O is doing when its answer invalidates a span's key. */
enum doing {
	LEASING,
	USING_ITS_OWN_KEY,
	CARRYING_NO_DATA,
	BEING_ABORTED,
	FORGOTTEN
};

static void invalidate_a_spans_key(struct ktest *t, enum doing doing)
{
	struct memory *mem = memory_pages(t, 1, 0),
		      *other = memory_pages(t, 1, 0);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *span = span_over(t, domain, mem);
	struct test_span *bystander = span_over(t, domain, other);
	struct queue *queue = QUEUE(domain, .mrs = 2);
	struct test_io *io = &queue->ios[0], *next = &queue->ios[1];
	struct ib_send_wr stall = {
		.opcode = IB_WR_SEND,
		.wr_cqe = &queue->loop.initiator->send.cqe,
	};
	u32 rkey;

	assert_hit(t, next, WHOLE(mem));
	if (doing == LEASING)
		io_lease(t, io, WHOLE(mem));
	else if (doing == CARRYING_NO_DATA || doing == FORGOTTEN)
		io_post(t, io);
	else
		io_start(t, io, WHOLE(other), ACCESS_RW);
	rkey = peer_invalidate(t, queue, next->keys->rkey);

	if (doing == BEING_ABORTED) {
		/* The peer has no receive for this, so the finish waits. */
		expect_stall(t, queue->loop);
		ASSERT_EQ(ib_post_send(queue->qp, &stall, NULL), 0);
		ASSERT_EQ(io_finish(io, NULL), -EINPROGRESS);
	}
	if (doing == FORGOTTEN)
		rdmareg_pool_stray_key(queue->pool, rkey);
	else
		ASSERT_EQ(io_finish(io, &rkey),
			  doing == BEING_ABORTED ? -EBUSY : -EPROTO);
	ASSERT_EQ(span_info(span).state, RDMAREG_SPAN_RETIRED);
	ASSERT_EQ(span_info(bystander).state, 0);

	queue_reconnect(t, queue, IB_POLL_WORKQUEUE);
	ASSERT_MISS(next, WHOLE(mem));
	assert_hit(t, next, WHOLE(other));
	io_start(t, next, WHOLE(mem), ACCESS_RW);
	assert_io_moves(t, next);
}

KTEST(a_peer_that_invalidates_a_leased_key_retires_the_span)
{
	invalidate_a_spans_key(t, LEASING);
}

KTEST(the_answer_to_a_registered_io_can_retire_a_span)
{
	invalidate_a_spans_key(t, USING_ITS_OWN_KEY);
}

KTEST(the_answer_to_a_command_without_data_can_retire_a_span)
{
	invalidate_a_spans_key(t, CARRYING_NO_DATA);
}

KTEST(the_answer_to_an_aborted_io_can_retire_a_span)
{
	invalidate_a_spans_key(t, BEING_ABORTED);
}

KTEST(an_answer_that_the_driver_drops_can_retire_a_span)
{
	invalidate_a_spans_key(t, FORGOTTEN);
}

KTEST(revoking_a_domain_retires_and_unpins_a_leased_span)
{
	struct memory *mem = memory_user(t, 1);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_span *span = span_over_user(t, domain, mem, 0, mem->size);
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;

	io_lease(t, io, WHOLE(mem));
	assert_io_moves(t, io);
	ASSERT_EQ(rdmareg_domain_revoke(domain, NULL), 0);
	assert_io_refused(t, io);
	ASSERT(!is_pinned(mem->pages[0]));
	ASSERT_EQ(span_info(span).state,
		  RDMAREG_SPAN_USER | RDMAREG_SPAN_RETIRED);
	ASSERT_EQ(atomic_read(&span->releases), 0);
	ASSERT_MISS(QUEUE(domain, .mrs = 1)->ios, WHOLE(mem));
}

KTEST(a_user_span_covers_its_bytes_alone_and_returns_its_pins)
{
	const size_t start = 0x100, length = 2 * PAGE_SIZE;
	struct memory *mem = memory_user(t, 4);
	struct rdmareg_domain *domain = domain_new(t);
	s64 before = pinned_pages();
	struct test_span *span = span_over_user(t, domain, mem, start, length);
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;
	unsigned int i;

	ASSERT_EQ(pinned_pages(), before + 3);
	ASSERT_EQ(span_info(span).addr, (unsigned long)mem->user + start);
	ASSERT_EQ(span_info(span).state, RDMAREG_SPAN_USER);
	ASSERT_MISS(io, BUFFER(mem, { start - 1, 512 }));
	ASSERT_MISS(io, BUFFER(mem, { start, length + 1 }));
	assert_hit(t, io, BUFFER(mem, { PAGE_SIZE + 8, 512 }));
	assert_hit(t, io, BUFFER(mem, { start, length }));
	assert_io_tight(t, io);

	/* The span keeps its pages even after they are unmapped. */
	ASSERT_EQ(vm_munmap((unsigned long)mem->user, mem->size), 0);
	assert_hit(t, io, io->buffer);

	span_remove(span);
	assert_io_refused(t, io);
	ASSERT_EQ(pinned_pages(), before);
	for (i = 0; i < 4; i++)
		ASSERT(!is_pinned(mem->pages[i]));
}

/* Returns only the error, and removes the span if one was made. */
static long span_error(struct rdmareg_span *span)
{
	if (!IS_ERR(span))
		rdmareg_span_remove(span);
	return PTR_ERR_OR_ZERO(span);
}

#define TRY_SPAN(npages, attr) \
	span_error(rdmareg_span_create(domain, mem->pages, npages, attr, &err))
#define TRY_USER_SPAN(length, attr)                                          \
	span_error(rdmareg_span_create_user(domain, mem->user, length, attr, \
					    &err))

KTEST(a_span_that_is_refused_leaves_nothing_behind)
{
	struct memory *mem = memory_user(t, 2);
	struct rdmareg_domain *domain = domain_new(t);
	struct ib_qp *foreign = loop_new(t, domain_new(t)).initiator->qp;
	struct rdmareg_span_attr attr = { .access = ACCESS_RW };
	struct test_span *span = span_prepare(t, mem->pages[0], &attr);
	struct rdmareg_error err = {};
	s64 before = pinned_pages();

	ASSERT_FAILS(TRY_SPAN(1, NULL), EINVAL, MISSING_ARGUMENT);
	ASSERT_FAILS(TRY_SPAN(0, &attr), EINVAL, ZERO_LENGTH);
	ASSERT_FAILS(TRY_USER_SPAN(0, &attr), EINVAL, ZERO_LENGTH);
	ASSERT_FAILS(TRY_SPAN(1,
			      SPAN_ATTR(.access = RDMAREG_ACCESS_REMOTE_WRITE)),
		     EINVAL, NEEDS_LOCAL_WRITE);
	ASSERT_FAILS(TRY_SPAN(1, SPAN_ATTR(.access = RDMAREG_ACCESS_MW_BIND)),
		     EOPNOTSUPP, NOT_A_RIGHT);
	ASSERT_FAILS(TRY_SPAN(1, SPAN_ATTR(.max_io = UINT_MAX)), EMSGSIZE,
		     TOO_LARGE);
	ASSERT_FAILS(TRY_SPAN(1, SPAN_ATTR(.qp = foreign)), EXDEV,
		     OTHER_DOMAIN);

	ASSERT_EQ(vm_munmap((unsigned long)mem->user + PAGE_SIZE, PAGE_SIZE),
		  0);
	ASSERT_FAILS(TRY_USER_SPAN(mem->size, &attr), EFAULT, NOT_MAPPED);
	ASSERT_EQ(pinned_pages(), before);
	ASSERT_EQ(atomic_read(&span->releases), 0);
	ASSERT_MISS(QUEUE(domain, .mrs = 1)->ios, BUFFER(mem, { 0, 512 }));
}
