// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The constructors of arenas: of a process's memory, of pages, and of a dma-buf. */
#include <linux/dma-buf.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "../base/access.h"
#include "../compat/dma-buf.h"
#include "arena-create.h"

static int rdmareg_arena_attr_check(const struct rdmareg_arena_attr *attr,
				    struct rdmareg_error *err)
{
	might_sleep();
	if (!attr)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	return rdmareg_rights_check_flags(attr->access, RDMAREG_DEVICE_ATOMICS,
					  err);
}

/* Returns @arena, or frees it if @ret is an error. */
static struct rdmareg_arena *rdmareg_arena_keep(struct rdmareg_arena *arena,
						int ret)
{
	if (!ret)
		return arena;
	rdmareg_arena_put(arena);
	return ERR_PTR(ret);
}

/* @arena may be an ERR_PTR(). A NULL @client means the current process. */
static struct rdmareg_arena *
rdmareg_arena_finish(struct rdmareg_arena *arena,
		     const struct rdmareg_client *client,
		     const struct rdmareg_arena_attr *attr,
		     struct rdmareg_error *err)
{
	int ret;

	if (IS_ERR(arena))
		return arena;
	ret = rdmareg_arena_publish(arena, client, err);
	if (!ret) {
		arena->release = attr->release;
		arena->context = attr->context;
	}
	return rdmareg_arena_keep(arena, ret);
}

int rdmareg_arena_pin(struct rdmareg_arena *arena, unsigned long addr,
		      size_t length, bool interruptible,
		      struct rdmareg_error *err)
{
	arena->kind = RDMAREG_ARENA_USER;
	arena->addr = addr;
	arena->iova = addr;
	arena->length = length;
	return rdmareg_pin(&arena->pin, &arena->list, addr, length,
			   arena->access & RDMAREG_ACCESS_LOCAL_WRITE,
			   interruptible, err);
}

static struct rdmareg_arena *rdmareg_arena_of_user(u64 addr, u64 length,
						   unsigned int access,
						   bool interruptible,
						   struct rdmareg_error *err)
{
	struct rdmareg_arena *arena;
	bool unused;
	int ret;

	ret = rdmareg_user_range_check(addr, length, err);
	if (!ret)
		ret = rdmareg_pin_check(addr, length,
					access & RDMAREG_ACCESS_LOCAL_WRITE,
					&unused, err);
	if (ret)
		return ERR_PTR(ret);
	arena = rdmareg_arena_alloc(access, err);
	if (IS_ERR(arena))
		return arena;
	ret = rdmareg_arena_pin(arena, addr, length, interruptible, err);
	return rdmareg_arena_keep(arena, ret);
}

struct rdmareg_arena *rdmareg_arena_pin_private(u64 addr, u64 length,
						unsigned int access,
						struct rdmareg_error *err)
{
	return rdmareg_arena_of_user(addr, length, access, false, err);
}

static struct rdmareg_arena *
rdmareg_arena_new_user(const struct rdmareg_client *client, u64 addr,
		       u64 length, const struct rdmareg_arena_attr *attr,
		       struct rdmareg_error *err)
{
	int ret = rdmareg_arena_attr_check(attr, err);
	struct rdmareg_arena *arena;

	if (ret)
		return ERR_PTR(ret);
	arena = rdmareg_arena_of_user(addr, length, attr->access, true, err);
	return rdmareg_arena_finish(arena, client, attr, err);
}

static int rdmareg_arena_client_check(const struct rdmareg_client *client,
				      struct rdmareg_error *err)
{
	if (!client || !client->name)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	return 0;
}

struct rdmareg_arena *
rdmareg_arena_create_user(const struct rdmareg_client *client,
			  void __user *addr, size_t length,
			  const struct rdmareg_arena_attr *attr,
			  struct rdmareg_error *err)
{
	int ret = rdmareg_arena_client_check(client, err);

	if (ret)
		return ERR_PTR(ret);
	return rdmareg_arena_new_user(client, (unsigned long)addr, length, attr,
				      err);
}
EXPORT_SYMBOL_GPL(rdmareg_arena_create_user);

struct rdmareg_arena *rdmareg_process_arena_create(u64 addr, u64 length,
						   unsigned int access,
						   struct rdmareg_error *err)
{
	struct rdmareg_arena_attr attr = { .access = access };

	return rdmareg_arena_new_user(NULL, addr, length, &attr, err);
}

struct rdmareg_arena *rdmareg_arena_of_pages(struct page *const *pages,
					     unsigned long npages,
					     unsigned int access,
					     struct rdmareg_error *err)
{
	struct rdmareg_arena *arena;
	int ret;

	if (!npages)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_ZERO_LENGTH));
	if (!pages)
		return ERR_PTR(rdmareg_fail(err,
					    RDMAREG_CAUSE_MISSING_ARGUMENT));
	if (npages > (U64_MAX - 2 * SZ_4G) >> PAGE_SHIFT)
		return ERR_PTR(rdmareg_fail_value(err, RDMAREG_CAUSE_WRAPS,
						  RDMAREG_KERNEL_IOVA));
	arena = rdmareg_arena_alloc(access, err);
	if (IS_ERR(arena))
		return arena;
	arena->length = (u64)npages << PAGE_SHIFT;
	ret = rdmareg_pagelist_from_pages(&arena->list, pages, 0, arena->length,
					  err);
	return rdmareg_arena_keep(arena, ret);
}

/*
 * If the pages begin inside what may be a huge page, returns their offset in it. An
 * iova with that offset lets an MR use huge pages. Otherwise a peer learns nothing.
 */
static u64 rdmareg_huge_page_offset(const struct rdmareg_pagelist *list)
{
	const struct rdmareg_extent *first = list->frames.array;
	u64 offset = (first->base << PAGE_SHIFT) & (SZ_2M - 1);
	u64 end = offset + (rdmareg_extent_length(first) << PAGE_SHIFT);

	return list->length > SZ_2M && end >= SZ_2M ? offset : 0;
}

struct rdmareg_arena *
rdmareg_arena_create_pages(const struct rdmareg_client *client,
			   struct page *const *pages, unsigned long npages,
			   const struct rdmareg_arena_attr *attr,
			   struct rdmareg_error *err)
{
	struct rdmareg_arena *arena;
	int ret;

	ret = rdmareg_arena_client_check(client, err) ?:
		      rdmareg_arena_attr_check(attr, err);
	if (ret)
		return ERR_PTR(ret);
	arena = rdmareg_arena_of_pages(pages, npages, attr->access, err);
	if (!IS_ERR(arena))
		arena->iova += rdmareg_huge_page_offset(&arena->list);
	return rdmareg_arena_finish(arena, client, attr, err);
}
EXPORT_SYMBOL_GPL(rdmareg_arena_create_pages);

static struct rdmareg_arena *
rdmareg_arena_new_dmabuf(const struct rdmareg_client *client,
			 struct dma_buf *dmabuf, u64 offset, u64 length,
			 const struct rdmareg_arena_attr *attr,
			 struct rdmareg_error *err)
{
	fmode_t mode = FMODE_READ; /* every key lets the device read */
	struct rdmareg_arena *arena;
	int ret;

	if (!RDMAREG_IMPORTS_DMA_BUFS)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_OLD_KERNEL));
	ret = rdmareg_arena_attr_check(attr, err);
	if (!ret && !length)
		ret = rdmareg_fail(err, RDMAREG_CAUSE_ZERO_LENGTH);
	if (!ret)
		ret = rdmareg_bounds_check(offset, length, dmabuf->size, err);
	if (ret)
		return ERR_PTR(ret);
	if (attr->access & RDMAREG_ACCESS_LOCAL_WRITE)
		mode |= FMODE_WRITE;
	if ((dmabuf->file->f_mode & mode) != mode)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_DMABUF_MODE));

	arena = rdmareg_arena_alloc(attr->access, err);
	if (IS_ERR(arena))
		return arena;
	get_dma_buf(dmabuf);
	arena->dmabuf = dmabuf;
	arena->kind = RDMAREG_ARENA_DMABUF;
	arena->addr = offset;
	arena->iova += offset;
	arena->length = length;
	return rdmareg_arena_finish(arena, client, attr, err);
}

struct rdmareg_arena *
rdmareg_arena_import(const struct rdmareg_client *client,
		     struct dma_buf *dmabuf, u64 offset, u64 length,
		     const struct rdmareg_arena_attr *attr,
		     struct rdmareg_error *err)
{
	int ret = rdmareg_arena_client_check(client, err);

	if (!ret && !dmabuf)
		ret = rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	if (ret)
		return ERR_PTR(ret);
	return rdmareg_arena_new_dmabuf(client, dmabuf, offset, length, attr,
					err);
}
EXPORT_SYMBOL_GPL(rdmareg_arena_import);

struct rdmareg_arena *rdmareg_process_arena_import(int fd, u64 offset,
						   u64 length,
						   unsigned int access,
						   struct rdmareg_error *err)
{
	struct rdmareg_arena_attr attr = { .access = access };
	struct dma_buf *dmabuf = dma_buf_get(fd);
	struct rdmareg_arena *arena;

	if (IS_ERR(dmabuf))
		return ERR_PTR(rdmareg_fail_value(err,
						  RDMAREG_CAUSE_NOT_A_DMABUF,
						  (u32)fd));
	arena = rdmareg_arena_new_dmabuf(NULL, dmabuf, offset, length, &attr,
					 err);
	dma_buf_put(dmabuf);
	return arena;
}
