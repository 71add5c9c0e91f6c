// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sweeps of the calls that make clients, domains, regions, pools and spans. */
#include <linux/bvec.h>

#include "../arenas.h"
#include "stage.h"

#define BATCH 3

static void check_region(struct stage *s, void *region)
{
	assert_region_works(s, region, 0);
}

#define SWEEP_REGION(s, fn) \
	SWEEP(s, fn, check_region, drop_region, .releases = 1)

static void *make_from_buffer(struct stage *s)
{
	return rdmareg_region_create(s->domain, s->mem->bytes, s->mem->size,
				     &s->attr, &s->err);
}

KTEST(region_create)
{
	SWEEP_REGION(stage_new(t), make_from_buffer);
}

KTEST(region_create_through_a_qp_with_a_deadline)
{
	struct stage *s = stage_new(t);

	s->attr.qp = s->loop.initiator->qp;
	s->attr.deadline_ms = HOUR_MS;
	SWEEP_REGION(s, make_from_buffer);
}

static void *make_from_pages(struct stage *s)
{
	return rdmareg_region_create_pages(s->domain, s->mem->pages,
					   STAGE_PAGES, 0, s->mem->size,
					   &s->attr, &s->err);
}

KTEST(region_create_pages)
{
	SWEEP_REGION(stage_new(t), make_from_pages);
}

static void *make_from_sg(struct stage *s)
{
	struct buffer *buffer = s->context;

	return rdmareg_region_create_sg(s->domain, buffer->sgl, buffer->nents,
					&s->attr, &s->err);
}

KTEST(region_create_sg)
{
	struct stage *s = stage_new(t);

	s->context = WHOLE(s->mem);
	SWEEP_REGION(s, make_from_sg);
}

static void *make_from_bvec(struct stage *s)
{
	struct bio_vec bvec;

	bvec_set_page(&bvec, s->mem->pages[0], PAGE_SIZE, 0);
	return rdmareg_region_create_bvec(s->domain, &bvec, 1, &s->attr,
					  &s->err);
}

KTEST(region_create_bvec)
{
	SWEEP_REGION(stage_new(t), make_from_bvec);
}

static void *make_from_user(struct stage *s)
{
	return rdmareg_region_create_user(s->domain, s->mem->user, s->mem->size,
					  &s->attr, &s->err);
}

KTEST(region_create_user)
{
	SWEEP_REGION(stage_new(t), make_from_user);
}

KTEST(region_create_user_with_our_own_pin)
{
	struct stage *s = stage_new(t);

	s->attr.access |= RDMAREG_ACCESS_MW_BIND;
	SWEEP_REGION(s, make_from_user);
}

/* A domain's first registration also builds its private QP. */
static void *make_domain_and_region(struct stage *s)
{
	struct rdmareg_domain *domain;
	void *region;

	domain = rdmareg_domain_create(&s->client->client, s->client->device,
				       NULL, &s->err);
	if (IS_ERR(domain))
		return domain;
	region = rdmareg_region_create(domain, s->mem->bytes, s->mem->size,
				       &s->attr, &s->err);
	s->context = domain;
	rdmareg_domain_put(domain);
	return region;
}

static void check_first_region(struct stage *s, void *region)
{
	assert_readable(s->t, remote_of(s->context, region), s->mem);
}

KTEST(domain_create_and_its_first_region)
{
	SWEEP(stage_new(t), make_domain_and_region, check_first_region,
	      drop_region, .releases = 1);
}

static void *make_batch(struct stage *s)
{
	struct rdmareg_region_request requests[BATCH] = {
		{ .buf = s->mem->bytes },
		{ .user = s->mem->user + PAGE_SIZE },
		{ .buf = s->mem->bytes + 2 * PAGE_SIZE },
	};
	int i, ret;

	for (i = 0; i < BATCH; i++) {
		requests[i].length = PAGE_SIZE;
		requests[i].attr = s->attr;
	}
	ret = rdmareg_region_create_batch(s->domain, requests, BATCH,
					  s->context, &s->err);
	return ret ? ERR_PTR(ret) : s->context;
}

static void check_batch(struct stage *s, void *object)
{
	struct rdmareg_region **regions = object;
	int i;

	for (i = 0; i < BATCH; i++)
		assert_region_works(s, regions[i], i * PAGE_SIZE);
}

static void drop_batch(void *regions)
{
	rdmareg_region_put_batch(regions, BATCH);
}

KTEST(region_create_batch)
{
	struct stage *s = stage_new(t);

	s->context = ktest_alloc(t, BATCH * sizeof(struct rdmareg_region *));
	SWEEP(s, make_batch, check_batch, drop_batch, .releases = BATCH);
}

/* Fills the domain's index, so that it must grow after @room more members. */
static void crowd(struct stage *s, unsigned int room)
{
	unsigned int i;

	for (i = 1 + room; i < XA_CHUNK_SIZE; i++)
		region_over(s->t, s->domain, s->mem, 0);
}

static void *make_window(struct stage *s)
{
	return rdmareg_window_create(s->context, 0, PAGE_SIZE, &s->attr,
				     &s->err);
}

KTEST(window_create)
{
	struct stage *s = stage_new(t);

	crowd(s, 1);
	s->context = region_over(t, s->domain, s->mem,
				 ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
	SWEEP_REGION(s, make_window);
	ASSERT_EQ(info_of(s->context).holders, 1);
	assert_region_works(s, s->context, 0);
}

/* The region is the arena's first, so the call also maps the arena. */
static void *make_arena_and_region(struct stage *s)
{
	struct rdmareg_arena *arena;
	void *region;

	arena = try_arena(s->client, s->mem, ARENA_ATTR(.access = ACCESS_RW),
			  &s->err);
	if (IS_ERR(arena))
		return arena;
	region = rdmareg_arena_region(arena, s->domain, 0, s->mem->size,
				      &s->attr, &s->err);
	rdmareg_arena_put(arena);
	return region;
}

KTEST(arena_create_user_and_its_first_region)
{
	SWEEP_REGION(stage_new(t), make_arena_and_region);
}

KTEST(arena_create_pages_and_its_first_region)
{
	struct stage *s = stage_new(t);

	s->mem = memory_pages(t, STAGE_PAGES, 0);
	SWEEP_REGION(s, make_arena_and_region);
}

KTEST(arena_import_and_its_first_region)
{
	struct stage *s = stage_new(t);

	s->mem = memory_dmabuf(t, STAGE_PAGES, 0);
	SWEEP_REGION(s, make_arena_and_region);
	/* No failure left the buffer attached, or kept a reference. */
	ASSERT(list_empty(&s->mem->dmabuf->attachments));
	ASSERT_EQ(s->mem->dmabuf->vmapping_counter, 0);
	ASSERT_EQ(file_count(s->mem->dmabuf->file), 1);
}

static void new_region(struct stage *s)
{
	s->context = region_over(s->t, s->domain, s->mem, ACCESS_RW);
}

static void *set_deadline(struct stage *s)
{
	return ERR_PTR(rdmareg_region_set_deadline(s->context, HOUR_MS,
						   &s->err));
}

static void check_deadline(struct stage *s, void *unused)
{
	struct ktest *t = s->t;

	ASSERT(info_of(s->context).state & RDMAREG_REGION_DEADLINE);
}

static void use_and_put_region(struct stage *s)
{
	assert_region_works(s, s->context, 0);
	ktest_undo(s->t, s->context);
}

KTEST(region_set_deadline)
{
	SWEEP(stage_new(t), set_deadline, check_deadline, .before = new_region,
	      .after = use_and_put_region, .calls_no_verb = true);
}

static void complete_io(struct rdmareg_io *io, int error)
{
}

/* Does one I/O. Its key is dead only once the pool is fenced. */
static void check_pool(struct stage *s, void *pool)
{
	struct raw_request *send = &s->loop.initiator->send;
	struct rdmareg_io io = { .done = complete_io };
	struct ib_rdma_wr command = command_for(send);
	struct buffer *buffer = s->context;
	struct ktest *t = s->t;
	struct rdmareg_key key;

	ASSERT_EQ(rdmareg_io_map(pool, &io, buffer->sgl, buffer->dma_nents,
				 ACCESS_RW, 1, &key, 1),
		  1);
	ASSERT_EQ(rdmareg_io_post(&io, s->loop.initiator->qp, &command.wr), 0);
	ASSERT(ktest_wait(&send->done, KTEST_PATIENCE_MS));
	assert_key_works(s, key.iova, key.rkey, 0);
	ASSERT_EQ(rdmareg_pool_fence(pool), 0);
	ASSERT_EQ(rdmareg_io_release(&io), 0);
}

static void drop_pool(void *pool)
{
	rdmareg_pool_destroy(pool);
}

static void *make_and_grow_pool(struct stage *s)
{
	struct rdmareg_pool_attr attr = { .mrs = 2, .mr_length = SZ_16K };
	struct rdmareg_pool_info info;
	struct rdmareg_pool *pool;
	int ret;

	pool = rdmareg_pool_create(s->domain, &attr, &s->err);
	if (IS_ERR(pool))
		return pool;
	ret = rdmareg_pool_grow(pool, 2, &s->err);
	rdmareg_pool_query(pool, &info);
	/* All or none. */
	if (info.size != (ret ? 2 : 4) || info.in_use)
		ret = -ERANGE;
	if (!ret)
		return pool;
	rdmareg_pool_destroy(pool);
	return ERR_PTR(ret);
}

KTEST(pool_create_and_grow)
{
	struct stage *s = stage_new(t);

	s->context = buffer_map(t, WHOLE(s->mem), s->domain);
	SWEEP(s, make_and_grow_pool, check_pool, drop_pool);
}

static void *make_dma_pool(struct stage *s)
{
	struct rdmareg_pool_attr attr = {
		.mrs = 2,
		.mr_length = SZ_16K,
		.flags = RDMAREG_POOL_CREATE_DMA | RDMAREG_POOL_CREATE_GAPS |
			 RDMAREG_POOL_CREATE_NODE,
		.node = first_online_node,
	};

	return rdmareg_pool_create(s->domain, &attr, &s->err);
}

KTEST(pool_create_with_lists_of_its_own)
{
	struct stage *s = stage_new(t);

	s->context = buffer_map(t, WHOLE(s->mem), s->domain);
	SWEEP(s, make_dma_pool, check_pool, drop_pool);
}

/* Gives what finding the memory through @pool gives, with the lease returned. */
static int find_memory(struct stage *s, struct rdmareg_pool *pool,
		       struct rdmareg_key *key)
{
	struct scatterlist sg;
	struct rdmareg_io io = {};
	int ret;

	sg_init_table(&sg, 1);
	sg_set_page(&sg, s->mem->pages[0], PAGE_SIZE, 0);
	ret = rdmareg_io_find(pool, &io, &sg, 1, ACCESS_RW, key);
	return ret ?: rdmareg_io_release(&io);
}

static void check_span(struct stage *s, void *span)
{
	struct ktest *t = s->t;
	struct rdmareg_key key;

	ASSERT_EQ(find_memory(s, s->context, &key), 0);
	assert_key_works(s, key.iova, key.rkey, 0);
}

static void check_no_span(struct stage *s)
{
	struct ktest *t = s->t;
	struct rdmareg_key key;

	ASSERT_EQ(find_memory(s, s->context, &key), -ENOENT);
}

static void sweep_span(struct stage *s, void *(*make)(struct stage *s))
{
	struct rdmareg_pool_attr attr = { .mrs = 1 };
	struct ktest *t = s->t;

	s->context = ASSERT_PTR(rdmareg_pool_create(s->domain, &attr, NULL));
	ktest_defer(t, drop_pool, s->context);
	SWEEP(s, make, check_span, drop_span, .after = check_no_span,
	      .releases = 1);
}

static void *make_span(struct stage *s)
{
	return rdmareg_span_create(s->domain, s->mem->pages, STAGE_PAGES,
				   &s->span_attr, &s->err);
}

KTEST(span_create)
{
	struct stage *s = stage_new(t);

	/* The pool and the span's region fit; the span itself does not. */
	crowd(s, 2);
	sweep_span(s, make_span);
}

static void *make_user_span(struct stage *s)
{
	return rdmareg_span_create_user(s->domain, s->mem->user, s->mem->size,
					&s->span_attr, &s->err);
}

KTEST(span_create_user)
{
	sweep_span(stage_new(t), make_user_span);
}

static void *make_arena_and_span(struct stage *s)
{
	struct rdmareg_arena *arena;
	void *span;

	arena = try_arena(s->client, s->mem, ARENA_ATTR(.access = ACCESS_RW),
			  &s->err);
	if (IS_ERR(arena))
		return arena;
	span = rdmareg_span_create_arena(s->domain, arena, 0, s->mem->size,
					 &s->span_attr, &s->err);
	rdmareg_arena_put(arena);
	return span;
}

KTEST(span_create_arena)
{
	sweep_span(stage_new(t), make_arena_and_span);
}

#define MANY_PAGES 48

/* A domain's first span makes the page table, and this many pages grow it. */
static void *make_domain_and_span(struct stage *s)
{
	struct memory *mem = s->context;
	struct rdmareg_domain *domain;
	void *span;

	domain = rdmareg_domain_create(&s->client->client, s->client->device,
				       NULL, &s->err);
	if (IS_ERR(domain))
		return domain;
	span = rdmareg_span_create(domain, mem->pages, MANY_PAGES,
				   &s->span_attr, &s->err);
	rdmareg_domain_put(domain);
	return span;
}

static void check_first_span(struct stage *s, void *span)
{
	struct rdmareg_span_info info;
	struct ktest *t = s->t;

	rdmareg_span_query(span, &info);
	ASSERT_EQ(info.length, MANY_PAGES * PAGE_SIZE);
	ASSERT_EQ(info.state, 0);
}

KTEST(span_create_as_a_domains_first)
{
	struct stage *s = stage_new(t);

	s->context = memory_user(t, MANY_PAGES);
	SWEEP(s, make_domain_and_span, check_first_span, drop_span,
	      .releases = 1);
}

static void *publish(struct stage *s)
{
	struct rdmareg_span_attr attr = { .access = ACCESS_RW };

	return rdmareg_publish(s->domain, "faults", &attr, &s->err);
}

static void check_name_is_taken(struct stage *s, void *point)
{
	struct ktest *t = s->t;

	ASSERT_EQ(PTR_ERR(publish(s)), -EEXIST);
}

KTEST(publish_and_unpublish)
{
	SWEEP(stage_new(t), publish, check_name_is_taken, drop_attach_point,
	      .calls_no_verb = true);
}

#ifdef CONFIG_FAULT_INJECTION
/* ib_core goes on without a device that could not be added. */
KTEST(client_register_gives_all_or_nothing)
{
	struct flaky_plan plan = { .mode = FLAKY_NO_MEMORY };
	unsigned int faults, failures = 0;

	do {
		struct test_client *client = client_new(t);
		int ret;

		ktest_note(t, "allocations from %u", ++plan.nth);
		flaky_arm(&plan);
		ret = rdmareg_client_register(&client->client);
		if (!ret)
			rdmareg_client_unregister(&client->client);
		faults = flaky_disarm();

		ASSERT(!ret || ret == -ENOMEM);
		ASSERT_EQ(client->removes, client->adds);
		ASSERT(faults || client->adds);
		failures += !client->adds;
	} while (faults);
	ASSERT(failures);
}
#endif

KTEST(a_drivers_errno_becomes_the_right_cause)
{
	static const struct {
		void *(*make)(struct stage *s);
		enum flaky_verb verb;
		int error, errnum;
		enum rdmareg_cause cause;
	} rows[] = {
#define ROW(make, verb, error, errnum, cause) \
	{ make, FLAKY_##verb, error, errnum, RDMAREG_CAUSE_##cause }
		ROW(make_domain_and_region, ALLOC_PD, -ENOSPC, ENOSPC,
		    DEVICE_FULL),
		ROW(make_domain_and_region, CREATE_QP, -ENOMEM, ENOMEM,
		    NO_MEMORY),
		ROW(make_from_buffer, ALLOC_MR, -ENOSPC, ENOSPC, DEVICE_FULL),
		ROW(make_from_buffer, ALLOC_MR, -EINVAL, ENOSPC, DEVICE_FULL),
		ROW(make_from_buffer, MAP_MR_SG, FLAKY_SHORT, EIO, SHORT_MAP),
		/* The second try, on a new QP, fails as well. */
		ROW(make_from_buffer, POST_SEND, -EBUSY, EBUSY, DEVICE_FAILED),
		ROW(make_from_user, REG_USER_MR, -EFAULT, EFAULT, NOT_PINNABLE),
		ROW(make_from_user, REG_USER_MR, -ENOSPC, ENOSPC, DEVICE_FULL),
		ROW(make_and_grow_pool, ALLOC_MR, -ENOSPC, ENOSPC, DEVICE_FULL),
#undef ROW
	};
	struct stage *s = stage_new(t);
	struct flaky_census census;
	unsigned int i;

	rdmareg_region_put(ASSERT_PTR(make_from_buffer(s)));
	census = flaky_census();
	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		void *object;

		ktest_note(t, "row %u", i);
		REFUSE_ALL(.verbs = rows[i].verb, .error = rows[i].error);
		object = rows[i].make(s);
		ASSERT(flaky_disarm());
		assert_failure(t, KTEST_HERE, (long)object, NULL, &s->err,
			       rows[i].errnum, rows[i].cause);

		object = KEEP(region, make_from_buffer(s));
		assert_region_works(s, object, 0);
		ktest_undo(t, object);
		assert_census(t, census);
	}
}
