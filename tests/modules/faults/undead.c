// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A driver that will not deregister. The key then lives, so nothing may say that
 * it is dead, and its memory must not go back to anyone.
 */
#include "stage.h"

#define REFUSE_DEREG(s)                     \
	REFUSE_ALL(.verbs = FLAKY_DEREG_MR, \
		   .pd = rdmareg_domain_pd((s)->domain))

/* Asserts that a call, given &s->err, met a refusal and reported it. */
#define ASSERT_REFUSED(s, call)                                            \
	do {                                                               \
		int ret__;                                                 \
		REFUSE_DEREG(s);                                           \
		ret__ = (call);                                            \
		ASSERT(flaky_disarm());                                    \
		assert_failure(t, KTEST_HERE, ret__, NULL, &(s)->err, EIO, \
			       RDMAREG_CAUSE_DEVICE_FAILED);               \
	} while (0)

/* Drops the last reference to an object whose keys cannot be killed. */
static void abandon(struct stage *s, void *object)
{
	struct ktest *t = s->t;

	REFUSE_DEREG(s);
	ktest_undo(t, object);
	ASSERT(flaky_disarm());
}

static void assert_lives(struct stage *s, struct rdmareg_region *region)
{
	struct ktest *t = s->t;

	ASSERT(!(info_of(region).state & RDMAREG_REGION_REVOKED));
	ASSERT_EQ(pinned_pages(), STAGE_PAGES);
	assert_region_works(s, region, 0);
}

static void assert_dies(struct stage *s, struct rdmareg_region *region)
{
	struct ktest *t = s->t;

	ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
	ASSERT(info_of(region).state & RDMAREG_REGION_REVOKED);
	ASSERT_EQ(pinned_pages(), 0);
	assert_refused(t, remote_of(s->domain, region), s->mem);
}

static struct rdmareg_region *parent_new(struct stage *s)
{
	return region_over(s->t, s->domain, s->mem,
			   ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
}

KTEST(a_failed_revocation_can_be_repeated)
{
	struct stage *s = stage_new(t);
	struct rdmareg_region *region = parent_new(s);

	ASSERT_REFUSED(s, rdmareg_region_revoke(region, &s->err));
	assert_lives(s, region);
	ASSERT_REFUSED(s, rdmareg_domain_revoke(s->domain, &s->err));
	assert_lives(s, region);
	assert_dies(s, region);
}

KTEST(revoking_a_domain_goes_on_past_a_failure)
{
	struct stage *s = stage_new(t);
	struct rdmareg_region *first = parent_new(s), *second = parent_new(s);
	int ret;

	REFUSE(.verbs = FLAKY_DEREG_MR, .nth = 1);
	ret = rdmareg_domain_revoke(s->domain, NULL);
	ASSERT(flaky_disarm());
	ASSERT_EQ(ret, -EIO);
	assert_refused(t, remote_of(s->domain, second), s->mem);
	assert_lives(s, first);
	assert_dies(s, first);
}

KTEST(a_living_window_keeps_its_parents_pages)
{
	struct stage *s = stage_new(t);
	struct rdmareg_region *window, *parent = parent_new(s);
	int ret;

	window = KEEP(region, rdmareg_window_create(parent, 0, PAGE_SIZE,
						    &s->attr, NULL));
	REFUSE(.verbs = FLAKY_DEREG_MR, .nth = 2);
	ret = rdmareg_region_revoke(parent, NULL);
	ASSERT(flaky_disarm());
	ASSERT_EQ(ret, -EIO);
	ASSERT(!(info_of(parent).state & RDMAREG_REGION_REVOKED));
	assert_lives(s, window);

	assert_dies(s, parent);
	assert_refused(t, remote_of(s->domain, window), s->mem);
}

KTEST(a_key_that_outlives_its_deadline_is_not_called_dead)
{
	struct stage *s = stage_new(t);
	struct rdmareg_region *region = parent_new(s);
	int ret;

	REFUSE_DEREG(s);
	ret = rdmareg_region_set_deadline(region, 1, NULL);
	ASSERT_SOON(ret || flaky_faults());
	ASSERT(flaky_disarm());
	assert_lives(s, region);
	assert_dies(s, region);
	ASSERT(info_of(region).state & RDMAREG_REGION_EXPIRED);
}

KTEST(the_last_put_gives_nothing_back)
{
	struct stage *s = stage_new(t);
	struct flaky_census census = flaky_census();
	struct rdmareg_region_info info;
	struct rdmareg_region *region;

	region = KEEP(region,
		      rdmareg_region_create_user(s->domain, s->mem->user,
						 s->mem->size, &s->attr, NULL));
	info = info_of(region);
	abandon(s, region);
	ASSERT_EQ(atomic_read(&s->released), 0);
	ASSERT_EQ(pinned_pages(), STAGE_PAGES);
	assert_key_works(s, info.iova, info.rkey, 0);

	ASSERT_EQ(flaky_mop_up(), 1);
	assert_census(t, census);
}

KTEST(a_lost_window_keeps_its_parents_memory_for_good)
{
	struct stage *s = stage_new(t);
	struct rdmareg_region_attr attr = s->attr;
	struct rdmareg_region *parent, *window;

	attr.access |= RDMAREG_ACCESS_MW_BIND;
	parent = KEEP(region, rdmareg_region_create(s->domain, s->mem->bytes,
						    s->mem->size, &attr, NULL));
	window = KEEP(region, rdmareg_window_create(parent, 0, PAGE_SIZE,
						    &s->attr, NULL));

	abandon(s, window);
	ASSERT_EQ(rdmareg_region_revoke(parent, NULL), -EIO);
	ktest_undo(t, parent);
	ASSERT_EQ(flaky_mop_up(), 1);
	ASSERT_EQ(atomic_read(&s->released), 0);
}

KTEST(a_span_keeps_its_pin_until_its_keys_are_dead)
{
	struct stage *s = stage_new(t);
	void *span = rdmareg_span_create_user(s->domain, s->mem->user,
					      s->mem->size, &s->span_attr,
					      NULL);

	ktest_defer(t, drop_span, ASSERT_PTR(span));
	ASSERT_REFUSED(s, rdmareg_domain_revoke(s->domain, &s->err));
	ASSERT_EQ(pinned_pages(), STAGE_PAGES);
	ASSERT_EQ(rdmareg_domain_revoke(s->domain, NULL), 0);
	ASSERT_EQ(pinned_pages(), 0);
}

KTEST(an_abandoned_span_is_never_released)
{
	struct stage *s = stage_new(t);
	void *span = rdmareg_span_create(s->domain, s->mem->pages, STAGE_PAGES,
					 &s->span_attr, NULL);

	abandon(s, ktest_defer(t, drop_span, ASSERT_PTR(span)));
	ASSERT_EQ(flaky_mop_up(), 1);
	ASSERT_EQ(atomic_read(&s->released), 0);
}

/* Neither the registration nor its undoing gets through. */
KTEST(a_failed_creation_tries_again_to_kill_its_key)
{
	struct stage *s = stage_new(t);
	struct flaky_census census = flaky_census();
	struct rdmareg_region *region;

	s->attr.qp = s->loop.initiator->qp;
	REFUSE_ALL(.verbs = FLAKY_POST_SEND | FLAKY_DEREG_MR);
	region = rdmareg_region_create(s->domain, s->mem->bytes, PAGE_SIZE,
				       &s->attr, NULL);
	ASSERT_EQ(flaky_disarm(), 3);
	ASSERT_EQ(PTR_ERR(region), -ENOTRECOVERABLE);
	ASSERT_EQ(flaky_mop_up(), 1);
	assert_census(t, census);
}

KTEST(a_failed_fence_releases_no_io)
{
	struct stage *s = stage_new(t);
	struct queue *queue = QUEUE(s->domain, .mrs = 2);
	struct test_io *io = queue->ios;

	io_start(t, io, WHOLE(s->mem), ACCESS_RW);
	ASSERT_REFUSED(s, rdmareg_domain_revoke(s->domain, &s->err));
	ASSERT_EQ(io_finish(io, NULL), -ESHUTDOWN);
	ASSERT_EQ(io_release(io), -EBUSY);
	assert_readable(t, io_remote(io, 0), s->mem);

	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	ASSERT_EQ(io_release(io), 0);
	assert_io_refused(t, io);
}

KTEST(a_failed_quarantine_leaves_the_io_to_the_fence)
{
	struct stage *s = stage_new(t);
	struct queue *queue = QUEUE(s->domain, .mrs = 1);
	struct test_io *io = queue->ios;

	io_start(t, io, WHOLE(s->mem), ACCESS_RW);
	queue_break(t, queue);
	REFUSE_DEREG(s);
	io_finish(io, NULL);
	ktest_wait(&io->done, KTEST_PATIENCE_MS);
	ASSERT(flaky_disarm());
	ASSERT_EQ(io->error, -EIO);
	ASSERT_EQ(io_release(io), -EBUSY);
	assert_readable(t, io_remote(io, 0), s->mem);

	ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
	ASSERT_EQ(io_release(io), 0);
	assert_io_refused(t, io);
}
