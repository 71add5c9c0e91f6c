/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Arenas and dma-bufs for cases. A module that uses a dma-buf links dmabuf.o. */
#ifndef ARENAS_H
#define ARENAS_H

#include <linux/file.h>

#include "dmabuf.h"
#include "fixtures.h"

#define ARENA_ATTR(...) (&(struct rdmareg_arena_attr){ __VA_ARGS__ })

static inline void drop_dmabuf(void *dmabuf)
{
	dma_buf_put(dmabuf);
	/* A kernel thread's last put is left to a worker. */
	flush_delayed_fput();
}

/* Runs of 1 << @order contiguous pages, from the exporter of dmabuf.h. */
static inline struct memory *memory_dmabuf(struct ktest *t, unsigned int runs,
					   unsigned int order)
{
	struct memory *mem = ktest_alloc(t, sizeof(*mem));

	mem->dmabuf =
		ASSERT_PTR(dmabuf_new(&(struct dmabuf_attr){ runs, order }));
	ktest_defer(t, drop_dmabuf, mem->dmabuf);
	mem->bytes = dmabuf_bytes(mem->dmabuf);
	mem->size = mem->dmabuf->size;
	return mem;
}

/* Calls the constructor that suits the memory. */
static inline struct rdmareg_arena *
try_arena(struct test_client *client, struct memory *mem,
	  const struct rdmareg_arena_attr *attr, struct rdmareg_error *err)
{
	if (mem->dmabuf)
		return rdmareg_arena_import(&client->client, mem->dmabuf, 0,
					    mem->size, attr, err);
	if (mem->user)
		return rdmareg_arena_create_user(&client->client, mem->user,
						 mem->size, attr, err);
	return rdmareg_arena_create_pages(&client->client, mem->pages,
					  mem->size >> PAGE_SHIFT, attr, err);
}

static inline struct rdmareg_arena *
arena_over(struct ktest *t, struct test_client *client, struct memory *mem)
{
	return KEEP(arena, try_arena(client, mem,
				     ARENA_ATTR(.access = ACCESS_RW), NULL));
}

static inline struct rdmareg_region *cut_from(struct ktest *t,
					      struct rdmareg_arena *arena,
					      struct rdmareg_domain *domain,
					      u64 offset, u64 length)
{
	return KEEP(region, rdmareg_arena_region(arena, domain, offset, length,
						 RW, NULL));
}

static inline struct rdmareg_arena_info arena_info(struct rdmareg_arena *arena)
{
	struct rdmareg_arena_info info;

	memset(&info, 0xff, sizeof(info));
	rdmareg_arena_query(arena, &info);
	return info;
}

#endif
