// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Divides a range of DMA addresses into an MR's pages, as large as they can be.
 *
 * The device finds a byte by its iova's page number and page offset. So the first
 * byte's DMA address must have the iova's page offset, and the DMA addresses may jump
 * only between pages. The first and last page may reach far beyond the range, into
 * memory that is not ours. The MR's iova and length keep a peer out of those parts.
 */
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "../base/error.h"
#include "layout.h"
#include "pagelist.h"

/* With RDMAREG_QUIRK_SPLITS_LARGE_PAGES, the pages may exceed the range by 1/8. */
#define RDMAREG_SPLIT_EXCESS_SHIFT 3

int rdmareg_fail_too_large(u64 iova, u64 length, u64 limit,
			   struct rdmareg_error *err)
{
	u64 bytes = rdmareg_page_count(iova, length) << PAGE_SHIFT;

	return rdmareg_fail_limit(err, RDMAREG_CAUSE_TOO_LARGE,
				  bytes ?: U64_MAX, limit);
}

/* The bytes of all the pages that the range touches. */
static u64 rdmareg_layout_covered(const struct rdmareg_layout *layout,
				  u64 page_size)
{
	return round_up((layout->iova & (page_size - 1)) + layout->length,
			page_size);
}

static bool rdmareg_page_size_helps(const struct rdmareg_layout *layout,
				    const struct rdmareg_device *dev,
				    u64 page_size)
{
	u64 covered = rdmareg_layout_covered(layout, page_size);

	if (page_size / 2 >= layout->length)
		return false;
	if (!(dev->quirks & RDMAREG_QUIRK_SPLITS_LARGE_PAGES))
		return true;
	return covered <= rdmareg_device_max_user_mr(dev) &&
	       covered - layout->length <= layout->length >>
		       RDMAREG_SPLIT_EXCESS_SHIFT;
}

/*
 * A page size is possible if it divides @misaligned. If none is, this gives the
 * smallest, and ib_map_mr_sg() then reports how far that size gets.
 */
static unsigned int rdmareg_page_size_pick(const struct rdmareg_layout *layout,
					   const struct rdmareg_device *dev,
					   u64 misaligned)
{
	unsigned long sizes = rdmareg_device_region_page_sizes(dev);

	while (!is_power_of_2(sizes)) {
		unsigned long size = rounddown_pow_of_two(sizes);

		if (!(misaligned & (size - 1)) &&
		    rdmareg_page_size_helps(layout, dev, size))
			return size;
		sizes -= size;
	}
	return sizes;
}

/* Returns the bits of the addresses that must be multiples of the page size. */
static u64 rdmareg_layout_fill(struct rdmareg_layout *layout,
			       const struct rdmareg_extent *run, u64 offset)
{
	struct scatterlist *sg = layout->sgl, *last = sg + layout->nents - 1;
	u64 addr = run->base + offset - run->start;
	u64 end = offset + layout->length;
	u64 misaligned = addr ^ layout->iova;

	for (; sg < last; sg++) {
		u64 length = (++run)->start - offset;

		sg_dma_address(sg) = addr;
		sg_dma_len(sg) = length;
		misaligned |= (addr + length) | run->base;
		addr = run->base;
		offset = run->start;
	}
	sg_dma_address(last) = addr;
	sg_dma_len(last) = end - offset;
	sg_mark_end(last);
	return misaligned;
}

int rdmareg_layout_init(struct rdmareg_layout *layout,
			const struct rdmareg_device *dev,
			const struct rdmareg_extents *runs, u64 offset,
			struct rdmareg_error *err)
{
	u32 max_pages = rdmareg_device_max_fast_pages(dev);
	const struct rdmareg_extent *first, *last;
	u64 misaligned;

	first = rdmareg_extents_find(runs, offset);
	last = rdmareg_extents_find(runs, offset + layout->length - 1);
	if (last - first >= max_pages)
		goto too_large;
	layout->nents = last - first + 1;
	layout->sgl = kvcalloc(layout->nents, sizeof(*layout->sgl),
			       GFP_KERNEL | __GFP_NOWARN);
	if (!layout->sgl)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);

	misaligned = rdmareg_layout_fill(layout, first, offset);
	layout->page_size = rdmareg_page_size_pick(layout, dev, misaligned);
	layout->pages = rdmareg_layout_covered(layout, layout->page_size) >>
			ilog2(layout->page_size);
	if (layout->pages <= max_pages)
		return 0;
	rdmareg_layout_free(layout);
too_large:
	return rdmareg_fail_too_large(layout->iova, layout->length,
				      rdmareg_device_max_fast(dev), err);
}

void rdmareg_layout_free(struct rdmareg_layout *layout)
{
	kvfree(layout->sgl);
	layout->sgl = NULL;
}
