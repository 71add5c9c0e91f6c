// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fencing a pool revokes all its keys for good: it stops the fast path, and
 * then deregisters every MR. pool->lock serializes a fence with other fences,
 * the quarantine and the pool's growth.
 */
#include <linux/delay.h>
#include <linux/rcupdate.h>
#include <trace/events/rdmareg.h>

#include "drain.h"
#include "fence.h"
#include "pool-mr.h"

/* How long a removal keeps asking a device that refuses to deregister. */
#define RDMAREG_REMOVAL_TRIES 5
#define RDMAREG_REMOVAL_PAUSE_MS 200

/*
 * irdma and bnxt_re refuse every command after a fault, and recover by removing the
 * device. That removal waits for the driver's I/O, which waits for the fence. So if a
 * few more tries fail, this leaves the MRs to the device's reset and returns -ENODEV.
 */
static int rdmareg_pool_retry_or_abandon(struct rdmareg_pool *pool)
{
	struct rdmareg_domain *domain = pool->domain;
	struct rdmareg_pool_mr *pmr;
	unsigned int tries;

	for (tries = 1;
	     tries < RDMAREG_REMOVAL_TRIES && !rdmareg_domain_failed(domain);
	     tries++) {
		msleep(RDMAREG_REMOVAL_PAUSE_MS);
		if (!rdmareg_pool_dereg_all(pool))
			return 0;
	}
	rdmareg_domain_set_failed(domain);
	dev_err_ratelimited(
		&domain->device->dev,
		"rdmareg: the device has failed, so a pool of %s leaves its MRs to the reset\n",
		rdmareg_domain_owner(domain));
	list_for_each_entry(pmr, &pool->mrs, pool_node) {
		pmr->reg.mr = NULL;
		WRITE_ONCE(pmr->qp, NULL);
	}
	return -ENODEV;
}

/* The fast path must have stopped, and the QPs must be drained. */
static int rdmareg_pool_fence_mrs(struct rdmareg_pool *pool)
{
	struct rdmareg_quarantine *quarantine = &pool->quarantine;
	struct rdmareg_pool_mr *pmr;
	bool fenced;
	int ret;

	lockdep_assert_held(&pool->lock);
	list_for_each_entry(pmr, &pool->mrs, pool_node) {
		/*
		 * A LOCAL_INV that was posted after the drain may never
		 * complete, so hand its I/O to the quarantine.
		 */
		struct rdmareg_io *io = xchg(&pmr->finishing, NULL);

		if (io)
			llist_add(&io->node, &quarantine->ios);
	}
	ret = rdmareg_pool_dereg_all(pool);
	fenced = !ret || rdmareg_domain_device_leaves(pool->domain);
	if (ret && fenced)
		ret = rdmareg_pool_retry_or_abandon(pool);
	else if (ret == -ENODEV)
		ret = -EIO; /* -ENODEV tells the driver that the pool is fenced */
	if (!llist_empty(&quarantine->ios))
		queue_work(rdmareg_io_wq, &quarantine->work);
	if (fenced) {
		/* Pairs with rdmareg_pool_is_fenced(). */
		smp_store_release(&pool->phase, RDMAREG_PHASE_FENCED);
		trace_rdmareg_pool_fence(pool);
	}
	return ret;
}

/* Makes new fast-path calls fail. Returns false if the pool is fenced already. */
static bool rdmareg_pool_close(struct rdmareg_pool *pool)
{
	bool fenced;

	mutex_lock(&pool->lock);
	fenced = pool->phase == RDMAREG_PHASE_FENCED;
	if (!fenced)
		WRITE_ONCE(pool->phase, RDMAREG_PHASE_FENCING);
	mutex_unlock(&pool->lock);
	wake_up_all(&pool->free.waiters);
	return !fenced;
}

/* A grace period must have passed since rdmareg_pool_close(). */
static int rdmareg_pool_fence_closed(struct rdmareg_pool *pool, bool drain)
{
	int ret = 0;

	mutex_lock(&pool->lock);
	if (pool->phase != RDMAREG_PHASE_FENCED) {
		if (drain)
			rdmareg_pool_drain(pool);
		ret = rdmareg_pool_fence_mrs(pool);
		if (ret)
			trace_rdmareg_pool_fail(pool, "fence", ret);
	}
	mutex_unlock(&pool->lock);

	/* The quarantine calls io->done for the I/Os that were still finishing. */
	flush_work(&pool->quarantine.work);
	return ret;
}

static int rdmareg_pools_fence(struct rdmareg_pool *const *pools,
			       unsigned int count, bool drain)
{
	bool running = false;
	int result = 0, ret;
	unsigned int i;

	might_sleep();
	for (i = 0; i < count; i++)
		if (pools[i])
			running |= rdmareg_pool_close(pools[i]);
	if (running)
		synchronize_rcu_expedited();

	for (i = 0; i < count; i++) {
		ret = pools[i] ? rdmareg_pool_fence_closed(pools[i], drain) : 0;
		if (ret && (!result || result == -ENODEV))
			result = ret;
	}
	return result;
}

int rdmareg_pool_fence_batch(struct rdmareg_pool *const *pools,
			     unsigned int count)
{
	return rdmareg_pools_fence(pools, count, false);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_fence_batch);

int rdmareg_pool_fence(struct rdmareg_pool *pool)
{
	return rdmareg_pools_fence(&pool, 1, false);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_fence);

int rdmareg_pool_drain_and_fence(struct rdmareg_pool *pool)
{
	return rdmareg_pools_fence(&pool, 1, true);
}
