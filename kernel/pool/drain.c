// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Draining a QP puts it in the error state and waits until its send queue is
 * empty. When a domain is revoked, this file drains the QPs on which the driver
 * posted a pool's MRs. The caller holds pool->lock.
 *
 * rxe and siw keep a pointer to the MR in a queued REG_MR, and take no reference. If
 * the MR were deregistered first, the request would use freed memory. REG_MR is not
 * signalled, so only a drain shows that the request has left the queue.
 */
#include <linux/sched/mm.h>
#include <rdma/restrack.h>
#include <trace/events/rdmareg.h>

#include "../base/wr-wait.h"
#include "drain.h"

/*
 * The driver may have destroyed @qp before the revocation began, and ib_core notifies
 * nobody of that. So @qp is used only if it is still in ib_core's index of QPs.
 */
static int rdmareg_drain_if_alive(struct rdmareg_pool *pool, struct ib_qp *qp,
				  u32 qp_num)
{
	struct rdma_restrack_entry *res;
	int ret = 0;

	res = rdma_restrack_get_byid(pool->domain->device, RDMA_RESTRACK_QP,
				     qp_num);
	if (IS_ERR(res))
		return 0;
	if (container_of(res, struct ib_qp, res) == qp && qp->pd == pool->pd)
		ret = rdmareg_drain_sq(pool->domain, qp);
	rdma_restrack_put(res);
	return ret;
}

void rdmareg_pool_drain(struct rdmareg_pool *pool)
{
	unsigned int noio = memalloc_noio_save();
	struct ib_qp *qp, *drained = NULL;
	struct rdmareg_pool_mr *pmr;
	u32 drained_num = 0;
	int ret;

	lockdep_assert_held(&pool->lock);
	list_for_each_entry(pmr, &pool->mrs, pool_node) {
		qp = READ_ONCE(pmr->qp);
		if (!qp || (qp == drained && pmr->qp_num == drained_num))
			continue;
		/*
		 * A drain fails only on a failed adapter. Go on, since the keys
		 * must be revoked in any case.
		 */
		ret = rdmareg_drain_if_alive(pool, qp, pmr->qp_num);
		if (ret)
			trace_rdmareg_pool_fail(pool, "drain", ret);
		/* The adapter's other QPs would time out as well. */
		if (ret == -ETIMEDOUT)
			break;
		drained = qp;
		drained_num = pmr->qp_num;
	}
	memalloc_noio_restore(noio);
}
