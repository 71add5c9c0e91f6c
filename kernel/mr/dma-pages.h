/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_DMA_PAGES_H
#define RDMAREG_MR_DMA_PAGES_H

#include "pagelist.h"

/* The DMA mapping of a page list. The caller sets the first three fields. */
struct rdmareg_dma_pages {
	struct ib_device *device;
	enum dma_data_direction dir;
	unsigned long attrs;
	struct rdmareg_dma_chunk *chunks; /* a list; empty on a software device */
	size_t kmem; /* what the chunks take */
};

/*
 * Maps @list, and appends its DMA addresses to @runs. @iova is the address by which
 * keys are likely to reach the first byte. The caller unmaps even after a failure.
 */
int rdmareg_dma_pages_map(struct rdmareg_dma_pages *dma,
			  const struct rdmareg_pagelist *list, u64 iova,
			  struct rdmareg_extents *runs,
			  struct rdmareg_error *err);
/* With @abandon the memory stays mapped, for an MR that cannot be deregistered. */
void rdmareg_dma_pages_unmap(struct rdmareg_dma_pages *dma, bool abandon);

#endif
