// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* DMA buffers for messages, each its own allocation of at most 4 KiB. No locks. */
#include <linux/slab.h>

#include "../base/error.h"
#include "buffer.h"

int rdmareg_buffer_alloc(struct rdmareg_buffer *buffer,
			 struct ib_device *device, u32 size,
			 enum dma_data_direction dir, struct rdmareg_error *err)
{
	void *data = kzalloc(size, GFP_KERNEL_ACCOUNT);
	u64 dma;

	if (!data)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	dma = ib_dma_map_single(device, data, size, dir);
	if (ib_dma_mapping_error(device, dma)) {
		kfree(data);
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	buffer->data = data;
	buffer->dma = dma;
	buffer->size = size;
	buffer->dir = dir;
	rdmareg_buffer_to_cpu(buffer, device);
	return 0;
}

void rdmareg_buffer_free(struct rdmareg_buffer *buffer,
			 struct ib_device *device)
{
	if (!buffer->data)
		return;
	ib_dma_unmap_single(device, buffer->dma, buffer->size, buffer->dir);
	kfree(buffer->data);
}
