/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_LAYOUT_H
#define RDMAREG_MR_LAYOUT_H

#include <linux/scatterlist.h>

#include "../base/device.h"
#include "extents.h"

/* What one fast registration maps. The caller sets the first two fields. */
struct rdmareg_layout {
	u64 iova;
	u64 length;
	struct scatterlist *sgl; /* only DMA addresses, no two of them adjacent */
	unsigned int nents;
	unsigned int page_size;
	u32 pages;
};

/*
 * Lays out the bytes from @offset on in @runs, which are DMA addresses. The length
 * must not exceed rdmareg_device_max_large(). Nothing is left to free after a failure.
 */
int rdmareg_layout_init(struct rdmareg_layout *layout,
			const struct rdmareg_device *dev,
			const struct rdmareg_extents *runs, u64 offset,
			struct rdmareg_error *err);
void rdmareg_layout_free(struct rdmareg_layout *layout);

/* Reports that the pages of a range have more bytes than @limit. */
int rdmareg_fail_too_large(u64 iova, u64 length, u64 limit,
			   struct rdmareg_error *err);

#endif
