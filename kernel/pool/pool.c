// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A pool is a set of fast-registration MRs that a driver borrows for its I/Os.
 * This file creates, grows, describes and destroys pools. A block driver makes
 * these calls to recover its disk, so none of them lets reclaim do I/O.
 * pool->lock guards the list of MRs.
 */
#include <linux/rculist.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/error.h"
#include "../base/wait.h"
#include "fast-path.h"
#include "fence.h"
#include "io.h"
#include "pool-config.h"
#include "quarantine.h"
#include "span-index.h"

/* Appends a new pool MR to @mrs, even if its ib_mr cannot be allocated. */
static int rdmareg_pool_new_mr(struct rdmareg_pool *pool, struct list_head *mrs,
			       struct rdmareg_error *err)
{
	const struct rdmareg_pool_config *config = &pool->config;
	struct rdmareg_pool_mr *pmr;

	pmr = kzalloc_node(sizeof(*pmr), GFP_NOIO, config->node);
	if (!pmr)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	pmr->pool = pool;
	rdmareg_pool_mr_init_wrs(pmr);
	list_add_tail(&pmr->pool_node, mrs);
	if (config->maps_dma) {
		pmr->sgl = kmalloc_array_node(config->mr_pages,
					      sizeof(*pmr->sgl),
					      GFP_NOIO | __GFP_NOWARN,
					      config->node);
		if (!pmr->sgl)
			return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	return rdmareg_pool_mr_alloc(pmr, err);
}

/* Moves all of @mrs into the pool, unless the pool is fenced. */
static int rdmareg_pool_add_mrs(struct rdmareg_pool *pool,
				struct list_head *mrs,
				struct rdmareg_error *err)
{
	struct rdmareg_pool_mr *pmr, *next;

	lockdep_assert_held(&pool->lock);
	if (pool->phase != RDMAREG_PHASE_OPEN)
		return rdmareg_fail(err, RDMAREG_CAUSE_FENCED);
	list_for_each_entry_safe(pmr, next, mrs, pool_node) {
		list_del(&pmr->pool_node);
		list_add_tail_rcu(&pmr->pool_node, &pool->mrs);
		WRITE_ONCE(pool->size, pool->size + 1);
		rdmareg_free_list_add(&pool->free, pmr);
	}
	/* A pool that is still being created has no ID to trace. */
	if (pool->member.id)
		trace_rdmareg_pool_grow(pool);
	return 0;
}

int rdmareg_pool_grow(struct rdmareg_pool *pool, unsigned int mrs,
		      struct rdmareg_error *err)
{
	int max_mr = pool->domain->device->attrs.max_mr;
	struct rdmareg_pool_mr *pmr, *next;
	LIST_HEAD(new_mrs);
	int ret = 0;

	might_sleep();
	if (mrs > max_mr)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_DEVICE_FULL, mrs,
					  max_mr);

	/* Allocate outside the lock, so that a fence need not wait for the new MRs. */
	for (; !ret && mrs; mrs--) {
		ret = rdmareg_pool_new_mr(pool, &new_mrs, err);
		cond_resched();
	}
	if (!ret) {
		mutex_lock(&pool->lock);
		ret = rdmareg_pool_add_mrs(pool, &new_mrs, err);
		mutex_unlock(&pool->lock);
	}
	/* The list is empty unless a step failed. */
	list_for_each_entry_safe(pmr, next, &new_mrs, pool_node) {
		rdmareg_pool_mr_dereg(pmr);
		rdmareg_pool_mr_free(pmr);
		cond_resched();
	}
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_pool_grow);

struct rdmareg_pool_waiter {
	struct rdmareg_pool *pool;
	unsigned int mrs;
};

static bool rdmareg_pool_wait_over(void *arg)
{
	struct rdmareg_pool_waiter *waiter = arg;
	struct rdmareg_free_list *list = &waiter->pool->free;
	unsigned long flags;
	unsigned int free;

	spin_lock_irqsave(&list->lock, flags);
	free = rdmareg_free_list_count(list);
	spin_unlock_irqrestore(&list->lock, flags);
	return free >= waiter->mrs || !rdmareg_pool_is_open(waiter->pool);
}

int rdmareg_pool_wait(struct rdmareg_pool *pool, unsigned int mrs,
		      int timeout_ms, struct rdmareg_error *err)
{
	struct rdmareg_timeout timeout = rdmareg_timeout(timeout_ms);
	struct rdmareg_pool_waiter waiter = { pool, mrs };
	unsigned int size = READ_ONCE(pool->size);
	int ret;

	if (mrs > size)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_POOL_SIZE, size,
					  mrs);
	ret = rdmareg_wait(pool->domain, &pool->free.waiters,
			   rdmareg_pool_wait_over, &waiter, &timeout, err);
	if (!ret && !rdmareg_pool_is_open(pool))
		ret = rdmareg_fail(err, RDMAREG_CAUSE_FENCED);
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_pool_wait);

void rdmareg_pool_query(struct rdmareg_pool *pool,
			struct rdmareg_pool_info *info)
{
	struct rdmareg_pool_mr *pmr;
	unsigned long flags;
	unsigned int free;

	memset(info, 0, sizeof(*info));
	spin_lock_irqsave(&pool->free.lock, flags);
	free = rdmareg_free_list_count(&pool->free);
	info->low_water = pool->free.low_water;
	spin_unlock_irqrestore(&pool->free.lock, flags);

	info->size = max(READ_ONCE(pool->size), free);
	info->in_use = info->size - free;
	info->quarantined = READ_ONCE(pool->quarantined);
	info->span_hits = atomic_long_read(&pool->span_hits);
	if (READ_ONCE(pool->phase) != RDMAREG_PHASE_OPEN)
		info->state = RDMAREG_POOL_FENCED;

	rcu_read_lock();
	list_for_each_entry_rcu(pmr, &pool->mrs, pool_node) {
		info->registrations += READ_ONCE(pmr->registrations);
		info->remote_invalidations +=
			READ_ONCE(pmr->remote_invalidations);
		info->local_invalidations +=
			READ_ONCE(pmr->local_invalidations);
	}
	rcu_read_unlock();
}
EXPORT_SYMBOL_GPL(rdmareg_pool_query);

static void rdmareg_pool_describe(struct rdmareg_member *member,
				  struct rdmareg_entry *entry)
{
	rdmareg_pool_query(container_of(member, struct rdmareg_pool, member),
			   &entry->info.pool);
}

static int rdmareg_pool_revoke(struct rdmareg_member *member,
			       struct rdmareg_error *err)
{
	struct rdmareg_pool *pool = container_of(member, typeof(*pool), member);
	int ret = rdmareg_pool_drain_and_fence(pool);

	return ret ? rdmareg_fail_device(err, ret) : 0;
}

static const struct rdmareg_member_ops rdmareg_pool_ops = {
	.type = RDMAREG_TYPE_POOL,
	.describe = rdmareg_pool_describe,
	.revoke = rdmareg_pool_revoke,
};

/*
 * An I/O that the driver forgot to release keeps the pool's memory. It does not keep
 * the MRs or the domain, so it cannot hold up the device's removal.
 */
static void rdmareg_pool_teardown(struct rdmareg_pool *pool)
{
	struct rdmareg_domain *domain = pool->domain;
	struct rdmareg_pool_mr *pmr;
	int ret;

	mutex_lock(&pool->lock);
	ret = rdmareg_pool_dereg_all(pool);
	/* The device may be gone by the time that such an I/O is released. */
	list_for_each_entry(pmr, &pool->mrs, pool_node) {
		if (!ret)
			rdmareg_pool_mr_unmap(pmr);
		pmr->sg_nents = 0;
	}
	mutex_unlock(&pool->lock);

	if (refcount_read(&pool->refs) > 1) {
		trace_rdmareg_pool_fail(pool, "destroy", -EBUSY);
		ibdev_warn(domain->device,
			   "rdmareg: %s destroyed a pool before releasing all its I/Os\n",
			   rdmareg_domain_owner(domain));
	}
	rdmareg_pool_put(pool);
	rdmareg_domain_put(domain);
}

static int rdmareg_pool_setup(struct rdmareg_pool *pool, unsigned int mrs,
			      struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = pool->domain;
	unsigned int noio;
	int ret;

	pool->spans = rdmareg_span_index_get(domain, err);
	if (IS_ERR(pool->spans))
		return PTR_ERR(pool->spans);
	ret = rdmareg_pool_grow(pool, mrs, err);
	if (ret)
		return ret;
	pool->free.low_water = pool->size;

	noio = memalloc_noio_save();
	ret = rdmareg_member_add(domain, &pool->member, &rdmareg_pool_ops, err);
	memalloc_noio_restore(noio);
	return ret;
}

struct rdmareg_pool *rdmareg_pool_create(struct rdmareg_domain *domain,
					 const struct rdmareg_pool_attr *attr,
					 struct rdmareg_error *err)
{
	struct rdmareg_pool_config config;
	struct rdmareg_pool *pool;
	int ret;

	ret = rdmareg_pool_configure(&config, domain->dev, attr, err);
	if (ret)
		return ERR_PTR(ret);
	pool = kzalloc_node(sizeof(*pool), GFP_NOIO, config.node);
	if (!pool)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	pool->domain = rdmareg_domain_get(domain);
	pool->device = domain->device;
	pool->pd = domain->pd;
	pool->config = config;
	refcount_set(&pool->refs, 1);
	spin_lock_init(&pool->free.lock);
	init_waitqueue_head(&pool->free.waiters);
	mutex_init(&pool->lock);
	INIT_LIST_HEAD(&pool->mrs);
	rdmareg_quarantine_init(&pool->quarantine);

	ret = rdmareg_pool_setup(pool, attr->mrs, err);
	if (ret) {
		rdmareg_pool_teardown(pool);
		return ERR_PTR(ret);
	}
	trace_rdmareg_pool_create(pool);
	return pool;
}
EXPORT_SYMBOL_GPL(rdmareg_pool_create);

void rdmareg_pool_destroy(struct rdmareg_pool *pool)
{
	might_sleep();
	if (!pool)
		return;
	/* The teardown tries once more to deregister what the fence could not. */
	if (rdmareg_pool_fence(pool))
		trace_rdmareg_pool_fail(pool, "destroy", -EIO);
	trace_rdmareg_pool_free(pool);
	rdmareg_member_remove(pool->domain, &pool->member);
	cancel_delayed_work_sync(&pool->quarantine.refill_work);
	rdmareg_pool_teardown(pool);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_destroy);
