// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The probes for rdma.h, written like those of core-probes.c. They stand apart because
 * rdmareg_watch.ko must build even where the RDMA headers do not work.
 */
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

void has_kernel_cap_flags(struct ib_device_attr *attrs)
{
	(void)(attrs->kernel_cap_flags &
	       (IBK_ON_DEMAND_PAGING | IBK_SG_GAPS_REG));
}

void has_ib_dma_map_sgtable(struct ib_device *device, struct sg_table *sgt)
{
	ib_dma_map_sgtable_attrs(device, sgt, DMA_BIDIRECTIONAL, 0);
}

void has_hw_port_stats(const struct ib_device_ops *ops)
{
	(void)ops->alloc_hw_port_stats;
}

void has_stat_descs(struct rdma_hw_stats *stats)
{
	(void)stats->descs[0].name;
}

void has_free_hw_stats(struct rdma_hw_stats *stats)
{
	rdma_free_hw_stats_struct(stats);
}

void has_irdma_id(void)
{
	(void)RDMA_DRIVER_IRDMA;
}

void has_erdma_id(void)
{
	(void)RDMA_DRIVER_ERDMA;
}

void has_umem_best_pgoff(struct ib_umem *umem)
{
	ib_umem_find_best_pgoff(umem, 0, 0);
}

void has_flush_access(void)
{
	(void)IB_ACCESS_FLUSH_GLOBAL;
}

void has_reg_mr_dmah(const struct ib_device_ops *ops, struct ib_pd *pd)
{
	ops->reg_user_mr(pd, 0, 0, 0, 0, NULL, NULL);
}

/* Only tests/modules needs the rest. */
void has_create_cq_with_attrs(const struct ib_device_ops *ops,
			      struct uverbs_attr_bundle *attrs)
{
	ops->create_cq(NULL, NULL, attrs);
}

void has_umem_get_va(struct ib_device *device)
{
	ib_umem_get_va(device, 0, 0, 0);
}
