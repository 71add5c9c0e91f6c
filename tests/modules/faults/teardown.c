// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Killing keys with every allocation failing. The sweeps end each object that
 * they make in the same way.
 */
#include "../arenas.h"
#include "stage.h"

KTEST(revoking_a_region_and_its_window_needs_no_memory)
{
	struct stage *s = stage_new(t);
	struct rdmareg_region *parent, *window;
	s64 pinned = pinned_pages();
	int ret;

	parent = region_over(t, s->domain, s->mem,
			     ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
	window = KEEP(region, rdmareg_window_create(parent, 0, PAGE_SIZE,
						    &s->attr, NULL));
	assert_region_works(s, window, 0);

	starve();
	ret = rdmareg_region_revoke(parent, NULL);
	feed(t);
	ASSERT_EQ(ret, 0);
	ASSERT_EQ(pinned_pages(), pinned);
	assert_refused(t, remote_of(s->domain, parent), s->mem);
	assert_refused(t, remote_of(s->domain, window), s->mem);
}

KTEST(revoking_an_arena_needs_no_memory)
{
	struct stage *s = stage_new(t);
	s64 pinned = pinned_pages();
	struct rdmareg_arena *arena = arena_over(t, s->client, s->mem);
	struct rdmareg_region *region = cut_from(t, arena, s->domain, 0,
						 PAGE_SIZE);
	int ret;

	assert_region_works(s, region, 0);
	starve();
	ret = rdmareg_arena_revoke(arena, NULL);
	feed(t);
	ASSERT_EQ(ret, 0);
	ASSERT_EQ(pinned_pages(), pinned);
	assert_refused(t, remote_of(s->domain, region), s->mem);
}

KTEST(fencing_needs_no_memory)
{
	struct stage *s = stage_new(t);
	struct queue *queue = QUEUE(s->domain, .mrs = 2);
	struct test_io *io = queue->ios;
	int fenced, released;

	io_start(t, io, WHOLE(s->mem), ACCESS_RW);
	assert_io_moves(t, io);

	starve();
	ib_drain_qp(queue->qp);
	fenced = rdmareg_pool_fence(queue->pool);
	released = io_release(io);
	feed(t);
	ASSERT_EQ(fenced, 0);
	ASSERT_EQ(released, 0);
	assert_io_refused(t, io);
}

KTEST(revoking_a_domain_needs_no_memory)
{
	struct stage *s = stage_new(t);
	struct buffer *buffer = WHOLE(s->mem);
	struct rdmareg_region *region;
	s64 pinned = pinned_pages();
	struct queue *queue;
	int ret;

	region = region_over(t, s->domain, s->mem, ACCESS_RW);
	ktest_defer(t, drop_span,
		    ASSERT_PTR(rdmareg_span_create_user(s->domain, s->mem->user,
							s->mem->size,
							&s->span_attr, NULL)));
	queue = QUEUE(s->domain, .mrs = 2);
	io_start(t, &queue->ios[0], buffer, ACCESS_RW);
	ASSERT_EQ(io_find(&queue->ios[1], buffer, ACCESS_RW), 0);

	starve();
	ret = rdmareg_domain_revoke(s->domain, NULL);
	feed(t);
	ASSERT_EQ(ret, 0);
	ASSERT_EQ(pinned_pages(), pinned);
	assert_refused(t, remote_of(s->domain, region), s->mem);
	assert_io_refused(t, &queue->ios[0]);
	assert_io_refused(t, &queue->ios[1]);
}

/* A disk's write-back must get through when there is no memory. */
KTEST(a_pools_fast_path_needs_no_memory)
{
	struct stage *s = stage_new(t);
	struct buffer *buffer = buffer_map(t, WHOLE(s->mem), s->domain);
	struct queue *queue = QUEUE(s->domain, .mrs = 1);
	struct raw_request *send = &queue->loop.initiator->send;
	struct ib_rdma_wr command = command_for(send);
	struct test_io *io = queue->ios;
	int ret;

	starve();
	ret = io_map(t, io, buffer, ACCESS_RW);
	if (ret == 1)
		ret = rdmareg_io_post(&io->io, queue->qp, &command.wr);
	feed(t);
	ASSERT_EQ(ret, 0);
	ASSERT(ktest_wait(&send->done, KTEST_PATIENCE_MS));
	assert_io_moves(t, io);

	starve();
	ret = io_finish(io, NULL);
	feed(t);
	ASSERT_EQ(ret, -EINPROGRESS);
	io_wait_callback(t, io, 0);
	assert_io_refused(t, io);
}

/* The core withdraws the attach point, and with it the last hold on the PD. */
KTEST(unregistering_a_client_needs_no_memory)
{
	struct rdmareg_span_attr attr = { .access = ACCESS_RW };
	struct test_client *client = client_register(t, client_new(t));
	struct flaky_census census = flaky_census();
	struct rdmareg_domain *domain = domain_of(t, client);
	struct rdmareg_attach_point *point;

	point = ASSERT_PTR(rdmareg_publish(domain, "faults", &attr, NULL));
	ktest_undo(t, domain);

	starve();
	ktest_undo(t, client);
	rdmareg_unpublish(point);
	feed(t);
	assert_census(t, census);
}
