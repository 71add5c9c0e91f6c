/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The differences between kernels that this block driver meets. */
#ifndef RDMAREG_NVME_COMPAT_H
#define RDMAREG_NVME_COMPAT_H

#include <linux/blk-mq.h>
#include <linux/inet.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 14, 0)
#define BLK_MQ_F_SHOULD_MERGE 0
#endif

static inline bool rdmareg_inet_addr_is_any(struct sockaddr_storage *addr)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 16, 0)
	return inet_addr_is_any(addr);
#else
	return inet_addr_is_any((struct sockaddr *)addr);
#endif
}

/* The last parameter of init_request(), which became signed. */
#define RDMAREG_BLK_NODE_IS_SIGNED                                     \
	__same_type(((struct blk_mq_ops *)NULL)->init_request,         \
		    int (*)(struct blk_mq_tag_set *, struct request *, \
			    unsigned int, int))
#define rdmareg_blk_node_t \
	typeof(__builtin_choose_expr(RDMAREG_BLK_NODE_IS_SIGNED, 0, 0U))

static inline int rdmareg_blk_rq_map_sg(struct request *rq,
					struct scatterlist *sgl)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 15, 0)
	return blk_rq_map_sg(rq, sgl);
#else
	return blk_rq_map_sg(rq->q, rq, sgl);
#endif
}

/* Makes a solid-state disk that has a write cache and honours FUA. */
static inline struct gendisk *
rdmareg_alloc_cached_disk(struct blk_mq_tag_set *set, struct queue_limits *lim,
			  void *data)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
	lim->features |= BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA;
	return blk_mq_alloc_disk(set, lim, data);
#else
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 9, 0)
	struct gendisk *disk = blk_mq_alloc_disk(set, lim, data);

	if (IS_ERR(disk))
		return disk;
#else
	struct gendisk *disk = blk_mq_alloc_disk(set, data);

	if (IS_ERR(disk))
		return disk;
	blk_queue_logical_block_size(disk->queue, lim->logical_block_size);
	blk_queue_max_hw_sectors(disk->queue, lim->max_hw_sectors);
	blk_queue_max_segments(disk->queue, lim->max_segments);
	blk_queue_virt_boundary(disk->queue, lim->virt_boundary_mask);
	blk_queue_dma_alignment(disk->queue, lim->dma_alignment);
#endif
	blk_queue_flag_set(QUEUE_FLAG_NONROT, disk->queue);
	blk_queue_write_cache(disk->queue, true, true);
	return disk;
#endif
}

#endif
