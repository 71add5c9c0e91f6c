// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The slow path of a pool: making MRs, and destroying those in doubt.
 *
 * After a flush nobody knows whether a REG_MR or a LOCAL_INV ran, so such an MR
 * is never used again. Destroying it is the one sure way to kill its key.
 *
 * All of this is part of a disk's recovery, and an RDMA driver allocates memory
 * even to destroy an MR. So every verb is called with reclaim I/O forbidden.
 */
#include <linux/delay.h>
#include <linux/random.h>
#include <linux/rculist.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <rdma/restrack.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "../base/device.h"
#include "../base/dma.h"
#include "../base/error.h"
#include "pool.h"
#include "span-index.h"
#include "../base/wr-wait.h"

#define RDMAREG_REFILL_RETRY HZ

/* How long a removal keeps asking a device that refuses to deregister. */
#define RDMAREG_REMOVAL_TRIES 5
#define RDMAREG_REMOVAL_PAUSE_MS 200

static int rdmareg_slot_fill(struct rdmareg_slot *slot,
			     struct rdmareg_error *err)
{
	struct rdmareg_pool *pool = slot->pool;
	struct ib_device *device = pool->domain->device;
	struct ib_mr *mr;

	mr = ib_alloc_mr(pool->pd, IB_MR_TYPE_MEM_REG,
			 rdmareg_has_quirk(pool->domain,
					   RDMAREG_QUIRK_FAST_MR_POWER_OF_TWO) ?
				 roundup_pow_of_two(pool->mr_pages) :
				 pool->mr_pages);
	if (IS_ERR(mr))
		return rdmareg_fail_create(err, pool->domain->dev, PTR_ERR(mr),
					   device->attrs.max_mr);
	slot->reg.mr = mr;
	slot->peer_can_kill =
		!rdmareg_has_quirk(pool->domain,
				   RDMAREG_QUIRK_INVALIDATES_ANY_KEY);
	/* Neither 1 nor -1, which anyone would try first. */
	slot->stride = 3 + 2 * (get_random_u32() % 126);
	slot->posted_key = mr->rkey;
	ib_update_fast_reg_key(mr, get_random_u8());
	return 0;
}

static int rdmareg_slot_empty(struct rdmareg_slot *slot)
{
	unsigned int noio = memalloc_noio_save();
	int ret = slot->reg.mr ? ib_dereg_mr(slot->reg.mr) : 0;

	memalloc_noio_restore(noio);
	if (ret)
		return ret;
	slot->reg.mr = NULL;
	if (READ_ONCE(slot->qp))
		WRITE_ONCE(slot->pool->quarantined,
			   slot->pool->quarantined + 1);
	WRITE_ONCE(slot->qp, NULL);
	return 0;
}

static void rdmareg_slots_free(struct list_head *slots)
{
	struct rdmareg_slot *slot, *next;

	list_for_each_entry_safe(slot, next, slots, all) {
		rdmareg_slot_empty(slot);
		kfree(slot);
		cond_resched();
	}
}

static int rdmareg_slot_alloc(struct rdmareg_pool *pool,
			      struct list_head *slots,
			      struct rdmareg_error *err)
{
	struct rdmareg_slot *slot = kzalloc(sizeof(*slot), GFP_KERNEL);

	if (!slot)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	slot->pool = pool;
	slot->reg.wr.opcode = IB_WR_REG_MR;
	slot->reg.wr.wr_cqe = &rdmareg_reg_cqe;
	slot->inv.opcode = IB_WR_LOCAL_INV;
	slot->inv_cqe.done = rdmareg_inv_done;
	list_add_tail(&slot->all, slots);
	return rdmareg_slot_fill(slot, err);
}

static int rdmareg_pool_adopt(struct rdmareg_pool *pool,
			      struct list_head *slots,
			      struct rdmareg_error *err)
{
	struct rdmareg_slot *slot, *next;

	lockdep_assert_held(&pool->slow_lock);
	if (pool->phase != RDMAREG_PHASE_OPEN)
		return rdmareg_fail(err, RDMAREG_CAUSE_FENCED);
	list_for_each_entry_safe(slot, next, slots, all) {
		list_del(&slot->all);
		list_add_tail_rcu(&slot->all, &pool->slots);
		WRITE_ONCE(pool->size, pool->size + 1);
		rdmareg_pool_give(pool, slot, slot, 1);
	}
	if (pool->member.id)
		trace_rdmareg_pool_grow(pool);
	return 0;
}

int rdmareg_pool_grow(struct rdmareg_pool *pool, unsigned int mrs,
		      struct rdmareg_error *err)
{
	int max_mr = pool->domain->device->attrs.max_mr;
	unsigned int noio;
	LIST_HEAD(slots);
	int ret = 0;

	might_sleep();
	if (mrs > max_mr)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_DEVICE_FULL, mrs,
					  max_mr);

	/* Not under the lock, so that a fence need not wait for the new MRs. */
	noio = memalloc_noio_save();
	for (; !ret && mrs; mrs--) {
		ret = rdmareg_slot_alloc(pool, &slots, err);
		cond_resched();
	}
	memalloc_noio_restore(noio);
	if (!ret) {
		mutex_lock(&pool->slow_lock);
		ret = rdmareg_pool_adopt(pool, &slots, err);
		mutex_unlock(&pool->slow_lock);
	}
	rdmareg_slots_free(&slots);
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_pool_grow);

static void rdmareg_pool_refill(struct work_struct *work)
{
	struct rdmareg_pool *pool = container_of(work, struct rdmareg_pool,
						 refill_work.work);
	unsigned int noio = memalloc_noio_save();
	struct llist_node *node;

	mutex_lock(&pool->slow_lock);
	while (pool->phase == RDMAREG_PHASE_OPEN &&
	       (node = llist_del_first(&pool->empty))) {
		struct rdmareg_slot *slot = rdmareg_slot_of(node);

		if (rdmareg_slot_fill(slot, NULL)) {
			llist_add(node, &pool->empty);
			queue_delayed_work(rdmareg_wq, &pool->refill_work,
					   RDMAREG_REFILL_RETRY);
			break;
		}
		rdmareg_pool_give(pool, slot, slot, 1);
	}
	mutex_unlock(&pool->slow_lock);
	memalloc_noio_restore(noio);
}

/* Destroys the MRs of an I/O, and takes its slots to be refilled. */
static int rdmareg_io_quarantine(struct rdmareg_io *io)
{
	struct rdmareg_pool *pool = io->pool;
	struct rdmareg_slot *slot, *last = NULL;

	lockdep_assert_held(&pool->slow_lock);
	rdmareg_for_each_slot(slot, io) {
		if (rdmareg_slot_empty(slot))
			return -EIO;
		last = slot;
	}
	llist_add_batch(&io->slots->node, &last->node, &pool->empty);
	io->slots = NULL;
	atomic_inc(&pool->holds);
	trace_rdmareg_pool_quarantine(pool);
	return -ECANCELED;
}

static void rdmareg_pool_quarantine(struct work_struct *work)
{
	struct rdmareg_pool *pool = container_of(work, struct rdmareg_pool,
						 quarantine_work);
	struct rdmareg_io *io, *next;
	int ret;

	llist_for_each_entry_safe(io, next, llist_del_all(&pool->flushed),
				  node) {
		mutex_lock(&pool->slow_lock);
		ret = rdmareg_io_quarantine(io);
		mutex_unlock(&pool->slow_lock);
		rdmareg_io_complete(io, ret);
	}
	queue_delayed_work(rdmareg_wq, &pool->refill_work, 0);
}

/*
 * The driver owns the QP, and may have destroyed it before this revocation began.
 * ib_core's index of QPs tells us whether the QP is still there.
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

/*
 * A software driver would run a request that is still queued after its MR is freed.
 * Only an adapter that has failed cannot be drained, and its keys must die all the
 * same, so the revocation goes on.
 */
static void rdmareg_pool_drain(struct rdmareg_pool *pool)
{
	unsigned int noio = memalloc_noio_save();
	struct ib_qp *qp, *drained = NULL;
	struct rdmareg_slot *slot;
	u32 drained_num = 0;
	int ret;

	lockdep_assert_held(&pool->slow_lock);
	list_for_each_entry(slot, &pool->slots, all) {
		qp = READ_ONCE(slot->qp);
		if (!qp || (qp == drained && slot->qp_num == drained_num))
			continue;
		ret = rdmareg_drain_if_alive(pool, qp, slot->qp_num);
		if (ret)
			trace_rdmareg_pool_fail(pool, "drain", ret);
		/* Each further QP of such a device would only add its own wait. */
		if (ret == -ETIMEDOUT)
			break;
		drained = qp;
		drained_num = slot->qp_num;
	}
	memalloc_noio_restore(noio);
}

static int rdmareg_pool_empty(struct rdmareg_pool *pool)
{
	struct rdmareg_slot *slot;
	int ret = 0;

	lockdep_assert_held(&pool->slow_lock);
	list_for_each_entry(slot, &pool->slots, all) {
		ret = rdmareg_slot_empty(slot) ?: ret;
		cond_resched();
	}
	return ret;
}

/*
 * irdma and bnxt_re refuse every command after a fault, and recover by removing
 * the device. That removal waits for the driver's I/O, which waits for the fence.
 * So the MRs that are left are abandoned to the device's reset.
 *
 * Returns 0 if the device was only slow to obey, and otherwise -ENODEV.
 */
static int rdmareg_pool_abandon(struct rdmareg_pool *pool)
{
	struct rdmareg_domain *domain = pool->domain;
	struct rdmareg_slot *slot;
	unsigned int tries;

	for (tries = 1;
	     tries < RDMAREG_REMOVAL_TRIES && !rdmareg_domain_failed(domain);
	     tries++) {
		msleep(RDMAREG_REMOVAL_PAUSE_MS);
		if (!rdmareg_pool_empty(pool))
			return 0;
	}
	rdmareg_domain_set_failed(domain);
	dev_err_ratelimited(
		&domain->device->dev,
		"rdmareg: the device has failed, so a pool of %s leaves its MRs to the reset\n",
		rdmareg_domain_owner(domain));
	list_for_each_entry(slot, &pool->slots, all) {
		slot->reg.mr = NULL;
		WRITE_ONCE(slot->qp, NULL);
	}
	return -ENODEV;
}

/* For a pool that is fencing, and whose QPs are drained. */
static int rdmareg_pool_destroy_mrs(struct rdmareg_pool *pool)
{
	struct rdmareg_slot *slot;
	bool used = false, over;
	int ret;

	lockdep_assert_held(&pool->slow_lock);
	list_for_each_entry(slot, &pool->slots, all) {
		/* A LOCAL_INV posted after the drain may never complete. */
		struct rdmareg_io *io = xchg(&slot->finishing, NULL);

		if (io)
			llist_add(&io->node, &pool->flushed);
		used |= slot->registrations != 0;
	}
	ret = rdmareg_pool_empty(pool);
	over = !ret || rdmareg_domain_device_leaves(pool->domain);
	if (ret && over)
		ret = rdmareg_pool_abandon(pool);
	/* Wait for completions that claimed their I/O before we could. */
	if (used)
		synchronize_rcu_expedited();
	if (!llist_empty(&pool->flushed))
		queue_work(rdmareg_io_wq, &pool->quarantine_work);
	if (over) {
		/* Pairs with rdmareg_pool_fenced(). */
		smp_store_release(&pool->phase, RDMAREG_PHASE_FENCED);
		trace_rdmareg_pool_fence(pool);
	}
	return ret;
}

static int rdmareg_pool_kill(struct rdmareg_pool *pool, bool drain)
{
	int ret = 0;

	mutex_lock(&pool->slow_lock);
	if (pool->phase != RDMAREG_PHASE_FENCED) {
		WRITE_ONCE(pool->phase, RDMAREG_PHASE_FENCING);
		synchronize_rcu_expedited();
		if (drain)
			rdmareg_pool_drain(pool);
		ret = rdmareg_pool_destroy_mrs(pool);
		if (ret)
			trace_rdmareg_pool_fail(pool, "fence", ret);
	}
	mutex_unlock(&pool->slow_lock);

	flush_work(&pool->quarantine_work);
	return ret;
}

int rdmareg_pool_fence(struct rdmareg_pool *pool)
{
	return rdmareg_pool_kill(pool, false);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_fence);

void rdmareg_pool_query(struct rdmareg_pool *pool,
			struct rdmareg_pool_info *info)
{
	struct rdmareg_slot *slot;
	unsigned long flags;
	unsigned int free;

	memset(info, 0, sizeof(*info));
	spin_lock_irqsave(&pool->lock, flags);
	free = atomic_read(&pool->given) - pool->taken;
	info->low_water = pool->low_water;
	spin_unlock_irqrestore(&pool->lock, flags);

	info->size = max(READ_ONCE(pool->size), free);
	info->in_use = info->size - free;
	info->quarantined = READ_ONCE(pool->quarantined);
	info->span_hits = atomic_long_read(&pool->span_hits);
	if (READ_ONCE(pool->phase) != RDMAREG_PHASE_OPEN)
		info->state = RDMAREG_POOL_FENCED;

	rcu_read_lock();
	list_for_each_entry_rcu(slot, &pool->slots, all) {
		info->registrations += READ_ONCE(slot->registrations);
		info->remote_invalidations +=
			READ_ONCE(slot->remote_invalidations);
		info->local_invalidations +=
			READ_ONCE(slot->local_invalidations);
	}
	rcu_read_unlock();
}
EXPORT_SYMBOL_GPL(rdmareg_pool_query);

void rdmareg_pool_limits(const struct rdmareg_pool *pool,
			 struct rdmareg_pool_limits *limits)
{
	size_t mapping = rdmareg_dma_max_mapping(pool->domain->device);
	u64 pages = (u64)(pool->mr_pages - 1) * pool->max_keys;

	/* An I/O may be one contiguous entry, which must fit a bounce buffer. */
	pages = min_t(u64, pages,
		      min_t(size_t, mapping, INT_MAX) / pool->page_size);
	*limits = (struct rdmareg_pool_limits){
		.max_length = pages * pool->page_size,
		.max_segments = pages + 1,
		.boundary_mask = pool->page_size - 1,
		.max_keys = pool->max_keys,
		.send_slots = 2 * pool->max_keys,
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
	int ret = rdmareg_pool_kill(container_of(member, struct rdmareg_pool,
						 member),
				    true);

	return ret ? rdmareg_fail_device(err, ret) : 0;
}

static const struct rdmareg_member_ops rdmareg_pool_ops = {
	.type = RDMAREG_TYPE_POOL,
	.describe = rdmareg_pool_describe,
	.revoke = rdmareg_pool_revoke,
};

static int rdmareg_pool_size(struct rdmareg_pool *pool,
			     const struct rdmareg_pool_attr *attr,
			     struct rdmareg_error *err)
{
	struct ib_device *device = pool->domain->device;
	unsigned int page_size = rdmareg_device_mr_page_size(device);
	u64 cap = rdmareg_device_max_fast(pool->domain->dev), length;

	if (!attr)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	pool->max_keys = attr->max_keys ?: 1;
	if (attr->mrs < pool->max_keys)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_POOL_SIZE,
					  attr->mrs, pool->max_keys);
	if (cap < 2 * PAGE_SIZE ||
	    rdmareg_has_quirk(pool->domain, RDMAREG_QUIRK_FAST_MR_SINGLE_USE))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);

	/* The spare page is for a buffer that starts in the middle of one. */
	length = attr->mr_length ?: min_t(u64, SZ_1M, cap - page_size);
	length = ALIGN(length, page_size) + page_size;
	if (length > cap)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_TOO_LARGE, length,
					  cap);
	pool->page_size = page_size;
	pool->mr_pages = (u32)length / page_size;
	pool->rights = rdmareg_valid_rights(pool->domain->dev);
	return 0;
}

void rdmareg_pool_unhold(struct rdmareg_pool *pool, unsigned int count)
{
	struct rdmareg_slot *slot, *next;

	if (!atomic_sub_and_test(count, &pool->holds))
		return;
	list_for_each_entry_safe(slot, next, &pool->slots, all)
		kfree(slot);
	kfree(pool);
}

static unsigned int rdmareg_chain_length(struct llist_node *node)
{
	unsigned int length = 0;

	for (; node; node = node->next)
		length++;
	return length;
}

/*
 * An I/O that the driver forgot to release still points to the pool and its slots.
 * Their memory stays until that release, but the pool has no more use for the
 * domain, and so does not hold up a removal.
 */
static void rdmareg_pool_free(struct rdmareg_pool *pool)
{
	struct rdmareg_domain *domain = pool->domain;
	unsigned int idle;

	mutex_lock(&pool->slow_lock);
	rdmareg_pool_empty(pool);
	mutex_unlock(&pool->slow_lock);

	/* Each slot holds the pool before a release can see that it is closed. */
	atomic_add(pool->size, &pool->holds);
	idle = rdmareg_chain_length(xchg(&pool->returned.first,
					 RDMAREG_POOL_CLOSED)) +
	       rdmareg_chain_length(pool->ready) +
	       rdmareg_chain_length(pool->empty.first);
	if (atomic_sub_return(idle, &pool->holds) > 1) {
		trace_rdmareg_pool_fail(pool, "destroy", -EBUSY);
		ibdev_warn(domain->device,
			   "rdmareg: %s destroyed a pool before releasing all its I/Os\n",
			   rdmareg_domain_owner(domain));
	}
	rdmareg_pool_unhold(pool, 1);
	rdmareg_domain_put(domain);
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
	atomic_set(&pool->holds, 1);
	spin_lock_init(&pool->lock);
	mutex_init(&pool->slow_lock);
	INIT_LIST_HEAD(&pool->slots);
	INIT_WORK(&pool->quarantine_work, rdmareg_pool_quarantine);
	INIT_DELAYED_WORK(&pool->refill_work, rdmareg_pool_refill);

	pool->spans = rdmareg_span_index_get(domain, err);
	ret = PTR_ERR_OR_ZERO(pool->spans);
	if (!ret)
		ret = rdmareg_pool_size(pool, attr, err);
	if (!ret)
		ret = rdmareg_pool_grow(pool, attr->mrs, err);
	pool->low_water = pool->size;
	if (!ret) {
		unsigned int noio = memalloc_noio_save();

		ret = rdmareg_member_add(domain, &pool->member,
					 &rdmareg_pool_ops, err);
		memalloc_noio_restore(noio);
	}
	if (ret) {
		rdmareg_pool_free(pool);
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
	cancel_delayed_work_sync(&pool->refill_work);
	rdmareg_pool_free(pool);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_destroy);
