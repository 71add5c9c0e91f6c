// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A driver's arenas: their regions and spans, and the order in which they end. */
#include "../../../kernel/compat/dma-buf.h"
#include "../arenas.h"
#include "../queue.h"
#include "../state.h"

#define PAGES 4

static void assert_serves_two_domains(struct ktest *t, struct memory *mem)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_arena *arena = arena_over(t, client, mem);
	const size_t parts[][2] = {
		{ 0, mem->size },
		{ PAGE_SIZE + 513, mem->size - PAGE_SIZE - 600 },
	};
	unsigned int i;
	struct rdmareg_arena_info info;

	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		struct rdmareg_domain *domain = domain_of(t, client);
		struct rdmareg_region *region =
			cut_from(t, arena, domain, parts[i][0], parts[i][1]);

		ASSERT(rdmareg_region_iova(region) < TASK_SIZE_MAX);
		assert_covers(t, domain, region, mem, parts[i][0], parts[i][1]);
	}
	ASSERT_EQ(pinned_pages(), mem->user ? PAGES : 0);
	ASSERT_EQ(arena_info(arena).regions, 2);
	ASSERT_EQ(arena_info(arena).devices, 1);
	ASSERT(arena_info(arena).state & RDMAREG_ARENA_DRIVER);
	info = arena_info(arena);
	ASSERT_TEXT(info.owner, KBUILD_MODNAME);
}

KTEST(user_memory_serves_two_domains)
{
	assert_serves_two_domains(t, memory_user(t, PAGES));
}

KTEST(pages_serve_two_domains)
{
	assert_serves_two_domains(t, memory_pages(t, PAGES / 2, 1));
}

KTEST(a_dmabuf_serves_two_domains)
{
	struct memory *mem = memory_dmabuf(t, PAGES, 0);
	struct rdmareg_error err;

	if (!RDMAREG_IMPORTS_DMA_BUFS) {
		ASSERT_FAILS(try_arena(client_register(t, client_new(t)), mem,
				       ARENA_ATTR(.access = ACCESS_RW), &err),
			     EOPNOTSUPP, OLD_KERNEL);
		ktest_skip(t, "no dma-buf is imported on this kernel");
	}
	assert_serves_two_domains(t, mem);
}

KTEST(bad_input_is_refused)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_arena_attr attr = { RDMAREG_ACCESS_REMOTE_READ };
	struct rdmareg_domain *domain = domain_of(t, client);
	struct memory *mem = memory_pages(t, 1, 0);
	struct page *holed[] = { mem->pages[0], NULL };
	struct rdmareg_client *owner = &client->client;
	struct rdmareg_error err = {};
	struct rdmareg_arena *arena;

	ASSERT_FAILS(rdmareg_arena_create_pages(owner, holed, 0, &attr, &err),
		     EINVAL, ZERO_LENGTH);
	ASSERT_FAILS(rdmareg_arena_create_pages(owner, holed, 2, &attr, &err),
		     EFAULT, NOT_DMA_MEMORY);
	ASSERT_FAILS(rdmareg_arena_create_pages(owner, holed, 1, NULL, &err),
		     EINVAL, MISSING_ARGUMENT);
	ASSERT_FAILS(rdmareg_arena_create_user(owner, NULL, 1, &attr, &err),
		     EFAULT, NOT_MAPPED);

	arena = KEEP(arena, try_arena(client, mem, &attr, NULL));
	ASSERT_FAILS(rdmareg_arena_region(arena, domain, 1, PAGE_SIZE,
					  RIGHTS(0), &err),
		     ERANGE, OUT_OF_BOUNDS);
	ASSERT_FAILS(rdmareg_arena_region(arena, domain, 0, 1, RW, &err),
		     EACCES, ARENA_RIGHTS);
	ASSERT_FAILS(rdmareg_arena_region(arena, domain, 0, 1, NULL, &err),
		     EINVAL, MISSING_ARGUMENT);
	ASSERT_FAILS(rdmareg_span_create_arena(domain, arena, 0, 1,
					       SPAN_ATTR(.access = ACCESS_RW),
					       &err),
		     EACCES, ARENA_RIGHTS);
	ASSERT_EQ(arena_info(arena).regions, 0);
	ASSERT_EQ(arena_info(arena).devices, 0);
}

static void note_region(void *order)
{
	strlcat(order, pinned_pages() ? "region " : "unpinned ", 32);
}

static void note_arena(void *order)
{
	strlcat(order, pinned_pages() ? "pinned" : "arena", 32);
}

KTEST(it_is_released_after_its_last_region)
{
	struct test_client *client = client_register(t, client_new(t));
	char *order = ktest_alloc(t, 32);
	struct rdmareg_region_attr attr = {
		.access = ACCESS_RW,
		.release = note_region,
		.context = order,
	};
	struct rdmareg_domain *domain = domain_of(t, client);
	struct memory *mem = memory_user(t, 1);
	struct rdmareg_region *region;
	struct rdmareg_arena *arena;
	struct remote_key remote;

	arena = KEEP(arena,
		     try_arena(client, mem,
			       ARENA_ATTR(ACCESS_RW, note_arena, order), NULL));
	region = KEEP(region,
		      rdmareg_arena_region(arena, domain, 0, 128, &attr, NULL));
	remote = remote_of(domain, region);

	ktest_undo(t, arena);
	assert_readable(t, remote, mem);
	ASSERT_TEXT(order, "");
	ktest_undo(t, region);
	ASSERT_TEXT(order, "region arena");
	assert_refused(t, remote, mem);
}

static long revoke_arena_job(void *arena)
{
	return rdmareg_arena_revoke(arena, NULL);
}

KTEST(it_stays_pinned_while_a_regions_mr_is_lent)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_arena *arena = arena_over(t, client, memory_user(t, 2));
	struct rdmareg_region *region = cut_from(t, arena, domain_of(t, client),
						 0, 128);
	struct ktest_job *revoke;

	ASSERT_PTR(rdmareg_region_get_mr(region));
	revoke = ktest_job_start(t, revoke_arena_job, arena);
	ktest_defer(t, put_mr, region);
	ASSERT(!ktest_job_ends(revoke, KTEST_QUIET_MS));
	ASSERT_EQ(pinned_pages(), 2);
	ktest_undo(t, region);
	ASSERT_EQ(ktest_job_result(t, revoke), 0);
	ASSERT_EQ(pinned_pages(), 0);
}

KTEST(a_span_serves_io_inside_it_until_the_arena_is_revoked)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_domain *domain = domain_of(t, client);
	struct memory *mem = memory_user(t, PAGES);
	struct rdmareg_arena *arena = arena_over(t, client, mem);
	struct buffer *inside = BUFFER(mem, { PAGE_SIZE + 8, PAGE_SIZE });
	struct rdmareg_span *span;
	struct test_io *io;

	span = rdmareg_span_create_arena(domain, arena, PAGE_SIZE + 8,
					 2 * PAGE_SIZE,
					 SPAN_ATTR(.access = ACCESS_RW), NULL);
	ktest_defer(t, drop_span, ASSERT_PTR(span));
	ASSERT_EQ(pinned_pages(), PAGES);
	io = QUEUE(domain, .mrs = 1)->ios;

	ASSERT_EQ(io_find(io, BUFFER(mem, { PAGE_SIZE + 7, 2 }), ACCESS_RW),
		  -ENOENT);
	ASSERT_EQ(io_find(io, BUFFER(mem, { 3 * PAGE_SIZE, 9 }), ACCESS_RW),
		  -ENOENT);
	ASSERT_EQ(io_find(io, inside, ACCESS_RW), 0);
	io_post(t, io);
	assert_io_moves(t, io);

	ASSERT_EQ(rdmareg_arena_revoke(arena, NULL), 0);
	ASSERT_EQ(pinned_pages(), 0);
	assert_io_refused(t, io);
	ASSERT_EQ(io_release(io), 0);
	ASSERT_EQ(io_find(io, inside, ACCESS_RW), -ENOENT);
}

KTEST(it_does_not_delay_a_removal_and_serves_the_next_device)
{
	struct test_client *client = client_register(t, client_new(t));
	struct memory *mem = RDMAREG_IMPORTS_DMA_BUFS ? memory_dmabuf(t, 1, 0) :
							memory_pages(t, 1, 0);
	struct rdmareg_arena *arena = arena_over(t, client, mem);
	struct rdmareg_domain *domain = domain_of(t, client);

	ktest_undo(t, cut_from(t, arena, domain, 0, 128));
	ktest_undo(t, domain);
	ASSERT_EQ(arena_info(arena).devices, 1);
	ktest_action(t, "unplug");
	ASSERT_EQ(arena_info(arena).devices, 0);

	ktest_action(t, "replug");
	domain = domain_of(t, client);
	assert_covers(t, domain, cut_from(t, arena, domain, 9, 128), mem, 9,
		      128);
}
