// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A pool is a set of fast-registration MRs that a driver borrows for its I/Os.
 * This file creates, grows, describes and destroys pools. A block driver makes
 * these calls to recover its disk, so none of them lets reclaim do I/O.
 * pool->lock guards the list of MRs.
 */
#include <linux/rculist.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "../base/device.h"
#include "../base/dma.h"
#include "../base/error.h"
#include "fast-path.h"
#include "fence.h"
#include "free-list.h"
#include "pool-mr.h"
#include "quarantine.h"
#include "span-index.h"

/* Appends a new pool MR to @mrs, even if its ib_mr cannot be allocated. */
static int rdmareg_pool_new_mr(struct rdmareg_pool *pool, struct list_head *mrs,
			       struct rdmareg_error *err)
{
	struct rdmareg_pool_mr *pmr = kzalloc(sizeof(*pmr), GFP_NOIO);

	if (!pmr)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	pmr->pool = pool;
	rdmareg_pool_mr_init_wrs(pmr);
	list_add_tail(&pmr->pool_node, mrs);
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
		kfree(pmr);
		cond_resched();
	}
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_pool_grow);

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

void rdmareg_pool_limits(const struct rdmareg_pool *pool,
			 struct rdmareg_pool_limits *limits)
{
	const struct rdmareg_pool_config *config = &pool->config;
	size_t mapping = rdmareg_dma_max_mapping(pool->domain->device);
	u64 pages = (u64)(config->mr_pages - 1) * config->max_keys;

	/* An I/O may be one contiguous entry, which must fit a bounce buffer. */
	pages = min_t(u64, pages,
		      min_t(size_t, mapping, INT_MAX) / config->page_size);
	*limits = (struct rdmareg_pool_limits){
		.max_length = pages * config->page_size,
		.max_segments = pages + 1,
		.boundary_mask = config->page_size - 1,
		.max_keys = config->max_keys,
		.send_slots = 2 * config->max_keys,
		.bounced = mapping != SIZE_MAX,
	};
}
EXPORT_SYMBOL_GPL(rdmareg_pool_limits);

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

static int rdmareg_pool_configure(struct rdmareg_pool_config *config,
				  const struct rdmareg_device *dev,
				  const struct rdmareg_pool_attr *attr,
				  struct rdmareg_error *err)
{
	unsigned int page_size = rdmareg_device_mr_page_size(dev->device);
	u64 cap = rdmareg_device_max_fast(dev), length;
	u32 quirks = dev->quirks;

	if (!attr)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	config->max_keys = attr->max_keys ?: 1;
	if (attr->mrs < config->max_keys)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_POOL_SIZE,
					  attr->mrs, config->max_keys);
	if (cap < 2 * PAGE_SIZE || (quirks & RDMAREG_QUIRK_FAST_MR_SINGLE_USE))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);

	/* The extra page is for a buffer that does not start on a page boundary. */
	length = attr->mr_length ?: min_t(u64, SZ_1M, cap - page_size);
	length = ALIGN(length, page_size) + page_size;
	if (length > cap)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_TOO_LARGE, length,
					  cap);
	config->page_size = page_size;
	config->mr_pages = (u32)length / page_size;
	config->rights = rdmareg_valid_rights(dev);

	config->alloc_pages = config->mr_pages;
	if (quirks & RDMAREG_QUIRK_FAST_MR_POWER_OF_TWO)
		config->alloc_pages = roundup_pow_of_two(config->mr_pages);
	config->max_map_nents = INT_MAX;
	if (quirks & RDMAREG_QUIRK_MAP_REFUSES_LONG_LIST)
		config->max_map_nents = config->mr_pages;
	config->trust_remote_inv = !(quirks &
				     RDMAREG_QUIRK_INVALIDATES_ANY_KEY);
	return 0;
}

/*
 * An I/O that the driver forgot to release keeps the pool's memory. It does not keep
 * the MRs or the domain, so it cannot hold up the device's removal.
 */
static void rdmareg_pool_teardown(struct rdmareg_pool *pool)
{
	struct rdmareg_domain *domain = pool->domain;

	mutex_lock(&pool->lock);
	rdmareg_pool_dereg_all(pool);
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

static int rdmareg_pool_setup(struct rdmareg_pool *pool,
			      const struct rdmareg_pool_attr *attr,
			      struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = pool->domain;
	unsigned int noio;
	int ret;

	ret = rdmareg_pool_configure(&pool->config, domain->dev, attr, err);
	if (ret)
		return ret;
	pool->spans = rdmareg_span_index_get(domain, err);
	if (IS_ERR(pool->spans))
		return PTR_ERR(pool->spans);
	ret = rdmareg_pool_grow(pool, attr->mrs, err);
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
	struct rdmareg_pool *pool;
	int ret;

	pool = kzalloc(sizeof(*pool), GFP_NOIO);
	if (!pool)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	pool->domain = rdmareg_domain_get(domain);
	pool->pd = domain->pd;
	refcount_set(&pool->refs, 1);
	spin_lock_init(&pool->free.lock);
	mutex_init(&pool->lock);
	INIT_LIST_HEAD(&pool->mrs);
	rdmareg_quarantine_init(&pool->quarantine);

	ret = rdmareg_pool_setup(pool, attr, err);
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
	if (!pool)
		return;
	rdmareg_pool_fence(pool);
	trace_rdmareg_pool_free(pool);
	rdmareg_member_remove(pool->domain, &pool->member);
	cancel_delayed_work_sync(&pool->quarantine.refill_work);
	rdmareg_pool_teardown(pool);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_destroy);
