/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_BUFFER_H
#define RDMAREG_TRANSPORT_BUFFER_H

#include <linux/rdmareg.h>

/* Kernel memory for one message, DMA-mapped for as long as it exists. */
struct rdmareg_buffer {
	void *data;
	u64 dma;
	u32 size;
	enum dma_data_direction dir;
};

int rdmareg_buffer_alloc(struct rdmareg_buffer *buffer,
			 struct ib_device *device, u32 size,
			 enum dma_data_direction dir,
			 struct rdmareg_error *err);
/* Does nothing if @buffer is all zero. */
void rdmareg_buffer_free(struct rdmareg_buffer *buffer,
			 struct ib_device *device);

static inline void rdmareg_buffer_to_device(const struct rdmareg_buffer *buffer,
					    struct ib_device *device)
{
	ib_dma_sync_single_for_device(device, buffer->dma, buffer->size,
				      buffer->dir);
}

static inline void rdmareg_buffer_to_cpu(const struct rdmareg_buffer *buffer,
					 struct ib_device *device)
{
	ib_dma_sync_single_for_cpu(device, buffer->dma, buffer->size,
				   buffer->dir);
}

static inline struct ib_sge
rdmareg_buffer_sge(const struct rdmareg_buffer *buffer, const struct ib_pd *pd,
		   u32 length)
{
	return (struct ib_sge){
		.addr = buffer->dma,
		.length = length,
		.lkey = pd->local_dma_lkey,
	};
}

#endif
