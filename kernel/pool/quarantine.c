// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The quarantine takes an I/O whose LOCAL_INV failed or may never complete, and
 * replaces the I/O's MRs, under pool->lock.
 *
 * After a flush, nobody knows whether a REG_MR or a LOCAL_INV ran. Only
 * deregistering the MR makes sure that its key is invalid. io->done waits only
 * for that step, which runs on a WQ_MEM_RECLAIM workqueue. A second worker, the
 * refill, allocates the new MRs.
 *
 * The first worker also calls io->done for an I/O that was finished during its
 * post, so that a fence has only one worker to wait for.
 */
#include <trace/events/rdmareg.h>

#include "fast-path.h"
#include "io.h"
#include "quarantine.h"

#define RDMAREG_REFILL_RETRY HZ

static void rdmareg_refill_work(struct work_struct *work)
{
	struct rdmareg_pool *pool = container_of(work, struct rdmareg_pool,
						 quarantine.refill_work.work);
	struct rdmareg_quarantine *quarantine = &pool->quarantine;
	struct llist_node *node;

	mutex_lock(&pool->lock);
	while (pool->phase == RDMAREG_PHASE_OPEN &&
	       (node = llist_del_first(&quarantine->to_refill))) {
		struct rdmareg_pool_mr *pmr = llist_entry(node, typeof(*pmr),
							  node);

		if (rdmareg_pool_mr_alloc(pmr, NULL)) {
			llist_add(node, &quarantine->to_refill);
			queue_delayed_work(rdmareg_wq, &quarantine->refill_work,
					   RDMAREG_REFILL_RETRY);
			break;
		}
		rdmareg_free_list_add(&pool->free, pmr);
	}
	mutex_unlock(&pool->lock);
}

/* Moves the I/O's MRs to the refill list. Returns the error for io->done. */
static int rdmareg_io_quarantine(struct rdmareg_io *io)
{
	struct rdmareg_pool_mr *pmr, *last = NULL;
	struct rdmareg_pool *pool = io->pool;

	lockdep_assert_held(&pool->lock);
	llist_for_each_entry(pmr, io->mrs, node) {
		if (rdmareg_pool_mr_dereg(pmr))
			return -EIO;
		last = pmr;
	}
	/* One MR's list can be the memory of several keys, so all must be gone first. */
	llist_for_each_entry(pmr, io->mrs, node)
		rdmareg_pool_mr_unmap(pmr);
	llist_add_batch(io->mrs, &last->node, &pool->quarantine.to_refill);
	io->mrs = NULL;
	trace_rdmareg_pool_quarantine(pool);
	return -ECANCELED;
}

/* io->done may never sleep. In the read section, a debug kernel checks that here too. */
static void rdmareg_quarantine_complete(struct rdmareg_io *io, int error)
{
	rdmareg_pool_read_lock();
	rdmareg_io_complete(io, error);
	rdmareg_pool_read_unlock();
}

static void rdmareg_quarantine_work(struct work_struct *work)
{
	struct rdmareg_pool *pool = container_of(work, struct rdmareg_pool,
						 quarantine.work);
	struct rdmareg_io *io, *next;
	struct llist_node *ios;
	int ret;

	ios = llist_del_all(&pool->quarantine.answered);
	llist_for_each_entry_safe(io, next, ios, node)
		rdmareg_quarantine_complete(io, io->error);

	ios = llist_del_all(&pool->quarantine.ios);
	if (!ios)
		return;
	llist_for_each_entry_safe(io, next, ios, node) {
		mutex_lock(&pool->lock);
		ret = rdmareg_io_quarantine(io);
		mutex_unlock(&pool->lock);
		rdmareg_quarantine_complete(io, ret);
	}
	queue_delayed_work(rdmareg_wq, &pool->quarantine.refill_work, 0);
}

void rdmareg_quarantine_init(struct rdmareg_quarantine *quarantine)
{
	INIT_WORK(&quarantine->work, rdmareg_quarantine_work);
	INIT_DELAYED_WORK(&quarantine->refill_work, rdmareg_refill_work);
}
