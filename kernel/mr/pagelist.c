// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Turns each way of describing memory into one scatterlist, and maps it.
 *
 * Pieces that adjoin inside a page are merged, so every entry but the first
 * starts on a page boundary, and every entry but the last ends on one.
 */
#include <linux/bvec.h>
#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/vmalloc.h>

#include "../base/dma.h"
#include "../base/error.h"
#include "pagelist.h"

static int rdmareg_pagelist_alloc(struct rdmareg_pagelist *list,
				  unsigned int capacity,
				  struct rdmareg_error *err)
{
	if (!capacity)
		return rdmareg_fail(err, RDMAREG_CAUSE_ZERO_LENGTH);
	if (sg_alloc_table(&list->sgt, capacity, GFP_KERNEL_ACCOUNT))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	list->capacity = capacity;
	list->sgt.orig_nents = 0;
	return 0;
}

/* Appends a piece of memory, unless that would leave a gap inside a page. */
static int rdmareg_pagelist_add(struct rdmareg_pagelist *list,
				struct page *page, unsigned int offset,
				unsigned int length, struct rdmareg_error *err)
{
	struct scatterlist *last = list->last;
	phys_addr_t start, end;

	if (!length)
		return 0;
	if (!page)
		return rdmareg_fail(err, RDMAREG_CAUSE_NOT_DMA_MEMORY);

	start = page_to_phys(page) + offset;
	end = last ? sg_phys(last) + last->length : 0;
	if (last && !PAGE_ALIGNED(start | end)) {
		if (start != end)
			return rdmareg_fail_value(err, RDMAREG_CAUSE_GAP,
						  list->length);
		/* If this sum wraps, list->length is too large and is refused later. */
		last->length += length;
	} else {
		list->last = last ? sg_next(last) : list->sgt.sgl;
		sg_set_page(list->last, pfn_to_page(PHYS_PFN(start)), length,
			    offset_in_page(offset));
		list->sgt.orig_nents++;
	}
	list->length += length;
	return 0;
}

static struct page *rdmareg_buf_page(void *buf)
{
	/* A stack can be vmalloc memory, so rule it out first. */
	if (object_is_on_stack(buf))
		return NULL;
	if (is_vmalloc_addr(buf))
		return vmalloc_to_page(buf);
	/* virt_addr_valid() can accept the kernel's image, which is not for DMA. */
	if (!virt_addr_valid(buf) ||
	    page_address(virt_to_page(buf)) + offset_in_page(buf) != buf)
		return NULL;
	return virt_to_page(buf);
}

int rdmareg_pagelist_from_buf(struct rdmareg_pagelist *list, void *buf,
			      size_t length, struct rdmareg_error *err)
{
	u64 npages = rdmareg_page_count((unsigned long)buf, length);
	int ret = rdmareg_pagelist_alloc(list, npages, err);

	while (!ret && length) {
		size_t piece = min(length, PAGE_SIZE - offset_in_page(buf));

		ret = rdmareg_pagelist_add(list, rdmareg_buf_page(buf),
					   offset_in_page(buf), piece, err);
		buf += piece;
		length -= piece;
	}
	return ret;
}

int rdmareg_pagelist_from_pages(struct rdmareg_pagelist *list,
				struct ib_device *device,
				struct page *const *pages, size_t offset,
				size_t length, struct rdmareg_error *err)
{
	unsigned int npages = rdmareg_page_count(offset, length), i;
	size_t max_entry = min_t(size_t, ib_dma_max_seg_size(device),
				 rdmareg_dma_max_mapping(device));

	pages += offset >> PAGE_SHIFT;
	for (i = 0; i < npages; i++)
		if (!pages[i])
			return rdmareg_fail(err, RDMAREG_CAUSE_NOT_DMA_MEMORY);
	if (sg_alloc_table_from_pages_segment(&list->sgt, (struct page **)pages,
					      npages, offset_in_page(offset),
					      length,
					      max(max_entry, (size_t)PAGE_SIZE),
					      GFP_KERNEL_ACCOUNT))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	list->capacity = list->sgt.orig_nents;
	list->last = sg_last(list->sgt.sgl, list->sgt.orig_nents);
	list->length = length;
	return 0;
}

int rdmareg_pagelist_from_sg(struct rdmareg_pagelist *list,
			     struct scatterlist *sgl, unsigned int nents,
			     struct rdmareg_error *err)
{
	int ret = rdmareg_pagelist_alloc(list, nents, err);
	unsigned int i;

	for (i = 0; !ret && i < nents; i++, sgl = sg_next(sgl)) {
		if (!sgl)
			return rdmareg_fail_limit(err,
						  RDMAREG_CAUSE_OUT_OF_BOUNDS,
						  nents, i);
		ret = rdmareg_pagelist_add(list, sg_page(sgl), sgl->offset,
					   sgl->length, err);
	}
	return ret;
}

int rdmareg_pagelist_from_bvec(struct rdmareg_pagelist *list,
			       const struct bio_vec *bvec, unsigned int count,
			       struct rdmareg_error *err)
{
	int ret = rdmareg_pagelist_alloc(list, count, err);

	for (; !ret && count; count--, bvec++)
		ret = rdmareg_pagelist_add(list, bvec->bv_page, bvec->bv_offset,
					   bvec->bv_len, err);
	return ret;
}

int rdmareg_pagelist_from_part(struct rdmareg_pagelist *list,
			       const struct rdmareg_pagelist *whole, u64 offset,
			       u64 length, struct rdmareg_error *err)
{
	u64 start = rdmareg_pagelist_offset(whole) + offset;
	struct scatterlist *sg = whole->sgt.sgl;
	int ret;

	ret = rdmareg_pagelist_alloc(list, rdmareg_page_count(start, length),
				     err);
	for (; offset >= sg->length; sg = sg_next(sg))
		offset -= sg->length;
	for (; !ret && length; sg = sg_next(sg), offset = 0) {
		unsigned int piece = min_t(u64, length, sg->length - offset);

		ret = rdmareg_pagelist_add(list, sg_page(sg),
					   sg->offset + offset, piece, err);
		length -= piece;
	}
	return ret;
}

int rdmareg_pagelist_map(struct rdmareg_pagelist *list,
			 struct ib_device *device, unsigned int access,
			 struct rdmareg_error *err)
{
	int ret;

	list->dir = access & RDMAREG_ACCESS_LOCAL_WRITE ? DMA_BIDIRECTIONAL :
							  DMA_TO_DEVICE;
	/*
	 * A mapping that needs a sync is refused below. Without this attribute,
	 * unmapping it would copy its bounce buffer over the caller's live bytes.
	 */
	list->dma_attrs = DMA_ATTR_SKIP_CPU_SYNC;
	if (access & RDMAREG_ACCESS_RELAXED_ORDERING)
		list->dma_attrs |= DMA_ATTR_WEAK_ORDERING;
	sg_mark_end(list->last);
	ret = ib_dma_map_sgtable_attrs(device, &list->sgt, list->dir,
				       list->dma_attrs);
	if (ret)
		return rdmareg_fail_device(err, ret);
	list->mapped = true;

	if (!rdmareg_dma_reaches_pages(device, &list->sgt, list->last))
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_SYNC);
	return 0;
}

void rdmareg_pagelist_abandon(struct rdmareg_pagelist *list)
{
	if (!list->capacity)
		return;
	list->sgt.orig_nents = list->capacity;
	sg_free_table(&list->sgt);
	memset(list, 0, sizeof(*list));
}

void rdmareg_pagelist_free(struct rdmareg_pagelist *list,
			   struct ib_device *device)
{
	if (list->mapped)
		ib_dma_unmap_sgtable_attrs(device, &list->sgt, list->dir,
					   list->dma_attrs);
	rdmareg_pagelist_abandon(list);
}
