/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The differences between RDMA stacks. The probes are in rdma-probes.c. */
#ifndef RDMAREG_COMPAT_RDMA_H
#define RDMAREG_COMPAT_RDMA_H

#include <linux/slab.h>
#include <linux/version.h>
#include <rdma/ib_verbs.h>

#include "rdma-probes.h"

/*
 * The mainline release whose RDMA drivers this kernel has, or 0 if that is unknown.
 * Only the quirks that no probe can see depend on it. The kernel's version number says
 * nothing of OFED's drivers or of a vendor's that are backported. The last three tests
 * find other backports, by interfaces that are newer than the number.
 */
#if defined(RDMAREG_OFED) || defined(RHEL_RELEASE_CODE) || \
	defined(CONFIG_SUSE_KERNEL) ||                     \
	(RDMAREG_HAS_KERNEL_CAP_FLAGS &&                   \
	 LINUX_VERSION_CODE < KERNEL_VERSION(5, 19, 0)) || \
	(RDMAREG_HAS_FLUSH_ACCESS &&                       \
	 LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)) ||  \
	(RDMAREG_HAS_REG_MR_DMAH &&                        \
	 LINUX_VERSION_CODE < KERNEL_VERSION(6, 17, 0))
#define RDMAREG_DRIVERS_VERSION 0
#else
#define RDMAREG_DRIVERS_VERSION LINUX_VERSION_CODE
#endif

/*
 * Whether mlx5 chooses a user MR's page size for its iova. In Linux 5.10 it has code of
 * its own that does not. The probed helper came with the change to ib_core's code.
 */
#define RDMAREG_MLX5_PAGES_FIT_IOVA RDMAREG_HAS_UMEM_BEST_PGOFF

/* These numbers are part of the user ABI. irdma took over that of i40iw. */
#if !RDMAREG_HAS_IRDMA_ID
#define RDMA_DRIVER_IRDMA RDMA_DRIVER_I40IW
#endif
#if !RDMAREG_HAS_ERDMA_ID
#define RDMA_DRIVER_ERDMA (RDMA_DRIVER_SIW + 1)
#endif

#if !RDMAREG_HAS_KERNEL_CAP_FLAGS
#define kernel_cap_flags device_cap_flags
#define IBK_ON_DEMAND_PAGING IB_DEVICE_ON_DEMAND_PAGING
#define IBK_SG_GAPS_REG IB_DEVICE_SG_GAPS_REG
#endif

#if !RDMAREG_HAS_IB_DMA_MAP_SGTABLE
static inline int ib_dma_map_sgtable_attrs(struct ib_device *device,
					   struct sg_table *sgt,
					   enum dma_data_direction dir,
					   unsigned long attrs)
{
	sgt->nents = ib_dma_map_sg_attrs(device, sgt->sgl, sgt->orig_nents, dir,
					 attrs);
	return sgt->nents ? 0 : -EIO;
}

static inline void ib_dma_unmap_sgtable_attrs(struct ib_device *device,
					      struct sg_table *sgt,
					      enum dma_data_direction dir,
					      unsigned long attrs)
{
	ib_dma_unmap_sg_attrs(device, sgt->sgl, sgt->orig_nents, dir, attrs);
}
#endif

#if !RDMAREG_HAS_HW_PORT_STATS
#define alloc_hw_port_stats alloc_hw_stats
#endif

#if !RDMAREG_HAS_FREE_HW_STATS
#define rdma_free_hw_stats_struct kfree
#endif

static inline const char *rdmareg_stat_name(const struct rdma_hw_stats *stats,
					    int index)
{
#if RDMAREG_HAS_STAT_DESCS
	return stats->descs[index].name;
#else
	return stats->names[index];
#endif
}

#endif
