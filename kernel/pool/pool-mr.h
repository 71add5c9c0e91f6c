/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_POOL_MR_H
#define RDMAREG_POOL_POOL_MR_H

#include <linux/slab.h>

#include "pool-types.h"

/* Gives @pmr a new ib_mr. */
int rdmareg_pool_mr_alloc(struct rdmareg_pool_mr *pmr,
			  struct rdmareg_error *err);
/* Deregisters the ib_mr of @pmr, if it has one. */
int rdmareg_pool_mr_dereg(struct rdmareg_pool_mr *pmr);
/* Goes on past a failure, and returns the last error. */
int rdmareg_pool_dereg_all(struct rdmareg_pool *pool);

/* Undoes the pool's own DMA mapping, if there is one. The key must be invalid. */
static inline void rdmareg_pool_mr_unmap(struct rdmareg_pool_mr *pmr)
{
	if (!pmr->sg_nents)
		return;
	ib_dma_unmap_sg(pmr->pool->device, pmr->sgl, pmr->sg_nents,
			pmr->sg_dir);
	pmr->sg_nents = 0;
}

/* Any context. */
static inline void rdmareg_pool_mr_free(struct rdmareg_pool_mr *pmr)
{
	kfree(pmr->sgl);
	kfree(pmr);
}

#endif
