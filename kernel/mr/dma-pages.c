// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Maps a page list for DMA, in chunks that each take a bounded time.
 *
 * An IOMMU gives each chunk one range of DMA addresses, aligned to the chunk's size.
 * So the chunks start where the iova is a multiple of 2 MiB, and all but an unaligned
 * first one are at least that long. A byte then has the same offset in 2 MiB of DMA
 * addresses as its iova has, which lets an MR use pages of that size.
 */
#include <linux/dma-mapping.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "../base/dma.h"
#include "../base/error.h"
#include "../compat/rdma.h"
#include "dma-pages.h"

#define RDMAREG_CHUNK_ALIGN SZ_2M
/* A chunk ends at the first aligned place after either of these limits. */
#define RDMAREG_CHUNK_BYTES SZ_1G
#define RDMAREG_CHUNK_ENTRIES 512

struct rdmareg_dma_chunk {
	struct rdmareg_dma_chunk *next;
	struct sg_table sgt;
};

/* A walk through a page list, by physically contiguous pieces. */
struct rdmareg_piece_walk {
	const struct rdmareg_pagelist *list;
	const struct rdmareg_extent *extent;
	u64 offset; /* of the next piece, in the list's bytes */
	size_t max; /* the longest piece, a multiple of PAGE_SIZE */
};

/* Returns the length of the next piece, which ends at offset @end at the latest. */
static size_t rdmareg_next_piece(struct rdmareg_piece_walk *walk, u64 end,
				 phys_addr_t *phys)
{
	u64 pos = walk->list->offset + walk->offset, length;

	if (pos == walk->extent[1].start << PAGE_SHIFT)
		walk->extent++;
	*phys = ((walk->extent->base - walk->extent->start) << PAGE_SHIFT) +
		pos;
	length = min3(end - walk->offset,
		      (walk->extent[1].start << PAGE_SHIFT) - pos,
		      (u64)walk->max - offset_in_page(pos));
	walk->offset += length;
	return length;
}

/* A software device's DMA addresses are kernel pointers, and need no mapping. */
static int rdmareg_map_virtual(struct rdmareg_piece_walk *walk,
			       struct rdmareg_extents *runs,
			       struct rdmareg_error *err)
{
	unsigned long count = 0;

	while (walk->offset < walk->list->length) {
		phys_addr_t phys;
		size_t length = rdmareg_next_piece(walk, walk->list->length,
						   &phys);
		void *page = page_address(pfn_to_page(PHYS_PFN(phys)));

		if (rdmareg_extents_add(runs,
					(uintptr_t)page + offset_in_page(phys),
					length))
			return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
		if (!(++count % RDMAREG_PAGE_BATCH))
			cond_resched();
	}
	return 0;
}

/* The first offset after @offset at which the iova is a multiple of @size. */
static u64 rdmareg_next_boundary(u64 iova, u64 offset, u64 size)
{
	return offset + size - ((iova + offset) & (size - 1));
}

/* As rdmareg_next_boundary(), but the list's end if too little would be left. */
static u64 rdmareg_chunk_limit(const struct rdmareg_pagelist *list, u64 iova,
			       u64 offset, u64 size)
{
	u64 end = rdmareg_next_boundary(iova, offset, size);

	return end + RDMAREG_CHUNK_ALIGN > list->length ? list->length : end;
}

/* Returns the entries of the chunk that starts at @walk, and tells where it ends. */
static unsigned int rdmareg_chunk_measure(struct rdmareg_piece_walk walk,
					  u64 iova, u64 *end)
{
	const struct rdmareg_pagelist *list = walk.list;
	unsigned int entries = 0;
	phys_addr_t phys;

	if (!walk.offset && list->length > RDMAREG_CHUNK_ALIGN &&
	    (iova & (RDMAREG_CHUNK_ALIGN - 1)) >= PAGE_SIZE)
		*end = rdmareg_next_boundary(iova, 0, RDMAREG_CHUNK_ALIGN);
	else
		*end = rdmareg_chunk_limit(list, iova, walk.offset,
					   RDMAREG_CHUNK_BYTES);
	while (walk.offset < *end) {
		rdmareg_next_piece(&walk, *end, &phys);
		if (++entries == RDMAREG_CHUNK_ENTRIES)
			*end = min(*end,
				   rdmareg_chunk_limit(list, iova,
						       walk.offset - 1,
						       RDMAREG_CHUNK_ALIGN));
	}
	return entries;
}

static int rdmareg_map_chunk(struct rdmareg_dma_pages *dma,
			     struct rdmareg_piece_walk *walk, u64 iova,
			     struct rdmareg_extents *runs,
			     struct rdmareg_error *err)
{
	struct scatterlist *sg, *last = NULL;
	struct rdmareg_dma_chunk *chunk;
	unsigned int entries, i;
	int ret;
	u64 end;

	entries = rdmareg_chunk_measure(*walk, iova, &end);
	chunk = kmalloc(sizeof(*chunk), GFP_KERNEL_ACCOUNT);
	if (!chunk ||
	    sg_alloc_table(&chunk->sgt, entries, GFP_KERNEL_ACCOUNT)) {
		kfree(chunk);
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	for_each_sgtable_sg(&chunk->sgt, sg, i) {
		phys_addr_t phys;
		size_t length = rdmareg_next_piece(walk, end, &phys);

		sg_set_page(sg, pfn_to_page(PHYS_PFN(phys)), length,
			    offset_in_page(phys));
		last = sg;
	}

	ret = ib_dma_map_sgtable_attrs(dma->device, &chunk->sgt, dma->dir,
				       dma->attrs);
	if (ret) {
		sg_free_table(&chunk->sgt);
		kfree(chunk);
		return rdmareg_fail_device(err, ret);
	}
	chunk->next = dma->chunks;
	dma->chunks = chunk;
	dma->kmem += sizeof(*chunk) + entries * sizeof(*sg);

	if (!rdmareg_dma_reaches_pages(dma->device, &chunk->sgt, last))
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_SYNC);
	for_each_sgtable_dma_sg(&chunk->sgt, sg, i)
		if (rdmareg_extents_add(runs, sg_dma_address(sg),
					sg_dma_len(sg)))
			return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	return 0;
}

int rdmareg_dma_pages_map(struct rdmareg_dma_pages *dma,
			  const struct rdmareg_pagelist *list, u64 iova,
			  struct rdmareg_extents *runs,
			  struct rdmareg_error *err)
{
	size_t max_entry = min_t(size_t, ib_dma_max_seg_size(dma->device),
				 rdmareg_dma_max_mapping(dma->device));
	struct rdmareg_piece_walk walk = {
		.list = list,
		.extent = list->frames.array,
		.max = max_t(size_t, max_entry & PAGE_MASK, PAGE_SIZE),
	};
	int ret;

	if (ib_uses_virt_dma(dma->device))
		return rdmareg_map_virtual(&walk, runs, err);

	/*
	 * A mapping that needs a sync is refused. Without this attribute, unmapping
	 * it would copy its bounce buffer over the caller's live bytes.
	 */
	dma->attrs |= DMA_ATTR_SKIP_CPU_SYNC;
	for (;;) {
		ret = rdmareg_map_chunk(dma, &walk, iova, runs, err);
		if (ret || walk.offset == list->length)
			return ret;
		if (fatal_signal_pending(current))
			return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
		cond_resched();
	}
}

void rdmareg_dma_pages_unmap(struct rdmareg_dma_pages *dma, bool abandon)
{
	struct rdmareg_dma_chunk *chunk;

	while ((chunk = dma->chunks)) {
		dma->chunks = chunk->next;
		if (!abandon)
			ib_dma_unmap_sgtable_attrs(dma->device, &chunk->sgt,
						   dma->dir, dma->attrs);
		sg_free_table(&chunk->sgt);
		kfree(chunk);
		cond_resched();
	}
}
