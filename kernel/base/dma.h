/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_DMA_H
#define RDMAREG_CORE_DMA_H

#include <linux/rdmareg.h>
#include <linux/scatterlist.h>

enum rdmareg_dma rdmareg_dma_kind(struct ib_device *device);

/* Whether every mapping of @device may need dma_sync_*() around each access. */
bool rdmareg_dma_needs_sync(struct ib_device *device);

/*
 * Whether @device reaches the very pages of a mapped table, and not a copy of
 * them. Only the table's first entry and @last may cover part of a page.
 */
bool rdmareg_dma_reaches_pages(struct ib_device *device, struct sg_table *sgt,
			       struct scatterlist *last);

/* The largest block, up to a page, within which a DMA address keeps its offset. */
unsigned long rdmareg_dma_granule(struct ib_device *device);

/* The longest scatterlist entry that can be mapped; SIZE_MAX if none is bounced. */
size_t rdmareg_dma_max_mapping(struct ib_device *device);

#endif
