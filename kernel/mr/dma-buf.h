/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_DMA_BUF_H
#define RDMAREG_MR_DMA_BUF_H

#include <linux/rdmareg.h>
#include <linux/workqueue.h>

#include "../compat/dma-buf.h"
#include "extents.h"

/* A dma-buf that is pinned for one device. The caller sets the first four fields. */
struct rdmareg_dma_buf {
	struct dma_buf *dmabuf;
	struct ib_device *device;
	enum dma_data_direction dir;
	struct work_struct
		*revoke; /* queued if the exporter takes the buffer back */

	struct dma_buf_attachment *attachment;
	bool pinned; /* guarded by the reservation lock */
	struct sg_table *sgt; /* on a device that does DMA */
	struct iosys_map vaddr; /* on a software device */
	size_t kmem; /* an estimate of what the exporter keeps for us */
};

/*
 * Pins and maps the buffer, and appends the DMA addresses of a part of it to @runs.
 * The caller unmaps even after a failure.
 */
int rdmareg_dma_buf_map(struct rdmareg_dma_buf *buf, u64 offset, u64 length,
			struct rdmareg_extents *runs,
			struct rdmareg_error *err);
/* With @abandon the buffer stays pinned, for an MR that cannot be deregistered. */
void rdmareg_dma_buf_unmap(struct rdmareg_dma_buf *buf, bool abandon);

/*
 * Waits until the exporter has finished moving the buffer to its mapped place.
 * Returns 0, -EINTR, or -EAGAIN after @timeout jiffies.
 */
int rdmareg_dma_buf_wait(struct dma_buf *dmabuf, long timeout,
			 struct rdmareg_error *err);

#endif
