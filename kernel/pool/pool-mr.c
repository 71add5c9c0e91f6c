// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Allocating and deregistering the ib_mr of a pool MR. Once the MR is in
 * pool->mrs, the caller holds pool->lock.
 *
 * A block driver needs both steps to recover its disk, and an RDMA driver
 * allocates memory even to deregister. So the verbs are called with reclaim I/O
 * forbidden.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "../base/device.h"
#include "pool-mr.h"

int rdmareg_pool_mr_alloc(struct rdmareg_pool_mr *pmr,
			  struct rdmareg_error *err)
{
	struct rdmareg_pool *pool = pmr->pool;
	unsigned int noio = memalloc_noio_save();
	struct ib_mr *mr;

	mr = ib_alloc_mr(pool->pd, pool->config.mr_type,
			 pool->config.alloc_pages);
	memalloc_noio_restore(noio);
	if (IS_ERR(mr))
		return rdmareg_fail_create(err, pool->domain->dev, PTR_ERR(mr),
					   pool->domain->device->attrs.max_mr);
	pmr->reg.mr = mr;
	/*
	 * A random odd stride from 3 to 253. That excludes 1 and -1 (255),
	 * which a peer would guess first.
	 */
	pmr->key_stride = 3 + 2 * (get_random_u32() % 126);
	pmr->posted_key = mr->rkey;
	ib_update_fast_reg_key(mr, (u8)get_random_u32());
	return 0;
}

int rdmareg_pool_mr_dereg(struct rdmareg_pool_mr *pmr)
{
	unsigned int noio = memalloc_noio_save();
	int ret = pmr->reg.mr ? ib_dereg_mr(pmr->reg.mr) : 0;
	struct rdmareg_pool *pool = pmr->pool;

	memalloc_noio_restore(noio);
	if (ret)
		return ret;
	pmr->reg.mr = NULL;
	if (READ_ONCE(pmr->qp))
		WRITE_ONCE(pool->quarantined, pool->quarantined + 1);
	WRITE_ONCE(pmr->qp, NULL);
	return 0;
}

int rdmareg_pool_dereg_all(struct rdmareg_pool *pool)
{
	struct rdmareg_pool_mr *pmr;
	int ret = 0;

	lockdep_assert_held(&pool->lock);
	list_for_each_entry(pmr, &pool->mrs, pool_node) {
		ret = rdmareg_pool_mr_dereg(pmr) ?: ret;
		cond_resched();
	}
	return ret;
}
