/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_DMA_H
#define RDMAREG_BASE_DMA_H

#include <linux/rdmareg.h>
#include <linux/scatterlist.h>

enum rdmareg_dma rdmareg_dma_kind(struct ib_device *device);

/* Whether every mapping of @device may need dma_sync_*() around each access. */
bool rdmareg_dma_needs_sync(struct ib_device *device);

/*
 * Whether @device reaches the pages of a mapped table themselves, and not a bounce
 * buffer. Only the table's first entry and @last may cover part of a page. With a
 * NULL @last no entry does, and only the table's DMA addresses are read.
 */
bool rdmareg_dma_reaches_pages(struct ib_device *device, struct sg_table *sgt,
			       struct scatterlist *last);

/*
 * The smaller of PAGE_SIZE and the IOMMU's page size, if there is an IOMMU. A
 * byte's DMA address and its physical address have the same offset in a block
 * of this size.
 */
unsigned long rdmareg_dma_granule(struct ib_device *device);

/* The longest scatterlist entry that can be mapped; SIZE_MAX if none is bounced. */
size_t rdmareg_dma_max_mapping(struct ib_device *device);

/* Every key lets the device read its memory, so no mapping is only for writing. */
static inline enum dma_data_direction rdmareg_dma_direction(unsigned int access)
{
	return access & RDMAREG_ACCESS_LOCAL_WRITE ? DMA_BIDIRECTIONAL :
						     DMA_TO_DEVICE;
}

#endif
