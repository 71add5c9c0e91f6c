/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The two syncs that nvmet-rdma lacks, and without which it cannot work through bounce
 * buffers. The edits of lib/edits.sh call them.
 */
#ifndef RIG_NVMET_SYNC_H
#define RIG_NVMET_SYNC_H

#include <rdma/ib_verbs.h>

/* The target maps the data of a reply before it fills them in. */
static inline void rig_sync_reply(struct ib_device *device,
				  struct scatterlist *sg, int nents)
{
	if (!ib_uses_virt_dma(device))
		dma_sync_sg_for_device(device->dma_device, sg, nents,
				       DMA_TO_DEVICE);
}

/* The target syncs only a receive's first element, and in-capsule data are in the others. */
static inline void rig_sync_capsule(struct ib_device *device,
				    const struct ib_recv_wr *wr)
{
	int i;

	for (i = 1; i < wr->num_sge; i++)
		ib_dma_sync_single_for_cpu(device, wr->sg_list[i].addr,
					   wr->sg_list[i].length,
					   DMA_FROM_DEVICE);
}

#endif
