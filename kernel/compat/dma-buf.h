/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The differences between kernels in the dma-buf interface. */
#ifndef RDMAREG_COMPAT_DMA_BUF_H
#define RDMAREG_COMPAT_DMA_BUF_H

#include <linux/dma-buf.h>
#include <linux/dma-resv.h>

#include "compat.h"

/*
 * Before Linux 5.19, a reservation does not tell the fences of the exporter's own moves
 * from those of the buffer's users. There no dma-buf is imported, and the stand-ins
 * below are compiled but never called.
 */
#define RDMAREG_IMPORTS_DMA_BUFS RDMAREG_HAS_DMA_RESV_USAGE

#if RDMAREG_HAS_IOSYS_MAP_HEADER
#include <linux/iosys-map.h>
#else
struct iosys_map {
	void *vaddr;
	bool is_iomem;
};

static inline bool iosys_map_is_set(const struct iosys_map *map)
{
	return map->vaddr;
}
#endif

static inline long rdmareg_wait_for_moves(struct dma_resv *resv, long timeout)
{
#if RDMAREG_IMPORTS_DMA_BUFS
	return dma_resv_wait_timeout(resv, DMA_RESV_USAGE_KERNEL, true,
				     timeout);
#else
	return 0;
#endif
}

#if !RDMAREG_IMPORTS_DMA_BUFS
static inline int rdmareg_dma_buf_vmap(struct dma_buf *dmabuf,
				       struct iosys_map *map)
{
	return -EOPNOTSUPP;
}

static inline void rdmareg_dma_buf_vunmap(struct dma_buf *dmabuf,
					  struct iosys_map *map)
{
}
#elif RDMAREG_HAS_DMA_BUF_VMAP_UNLOCKED
/* Where these calls exist, the plain ones expect the reservation lock. */
#define rdmareg_dma_buf_vmap dma_buf_vmap_unlocked
#define rdmareg_dma_buf_vunmap dma_buf_vunmap_unlocked
#else
#define rdmareg_dma_buf_vmap dma_buf_vmap
#define rdmareg_dma_buf_vunmap dma_buf_vunmap
#endif

#if RDMAREG_HAS_DMA_BUF_MOVE_NOTIFY
#define RDMAREG_DMA_BUF_MOVE_NOTIFY move_notify
#define rdmareg_dma_buf_move_notify dma_buf_move_notify
#else
#define RDMAREG_DMA_BUF_MOVE_NOTIFY invalidate_mappings
#define rdmareg_dma_buf_move_notify dma_buf_invalidate_mappings
#endif

#endif
