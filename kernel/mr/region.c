// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A region's life once it has a key; register*.c give it one.
 *
 * It always ends in the same order: key dead, DMA unmapped, pages unpinned,
 * release callback, domain put. Revocation does the first three early. We
 * allocate nothing on the way, and the RDMA driver may do so only without I/O,
 * because a disk's recovery can be waiting. A parent's windows die before its pages are given back.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "deadline.h"
#include "region.h"

static void rdmareg_region_note_revoked(struct rdmareg_region *region,
					enum rdmareg_cause why)
{
	atomic64_inc(&region->domain->revocations);
	if (why == RDMAREG_CAUSE_REVOKED &&
	    rdmareg_domain_removed(region->domain))
		why = RDMAREG_CAUSE_DEVICE_REMOVED;
	if (region->member.id)
		trace_rdmareg_region_revoke(region, why);
}

/* Returns 0 once the region's own key is dead. */
static int rdmareg_region_kill_key(struct rdmareg_region *region,
				   enum rdmareg_cause why)
{
	unsigned int noio;
	int ret;

	if (!region->ended) {
		WRITE_ONCE(region->ended, why);
		if (refcount_read(&region->refs))
			rdmareg_region_note_revoked(region, why);
		if (!atomic_dec_and_test(&region->mr_users))
			wait_var_event(&region->mr_users,
				       !atomic_read_acquire(&region->mr_users));
	}

	if (!region->mr)
		return 0;

	/* The decrement above orders this against rdmareg_work_prepare(). */
	rdmareg_dead_keys_add(region->domain->dead_keys, &region->lkey_users,
			      region->lkey, region->iova, region->length,
			      region->access & RDMAREG_ACCESS_REMOTE);
	noio = memalloc_noio_save();
	ret = ib_dereg_mr(region->mr);
	memalloc_noio_restore(noio);
	if (!ret)
		region->mr = NULL;
	return ret;
}

static void rdmareg_region_give_back(struct rdmareg_region *region)
{
	rdmareg_pagelist_free(&region->list, region->domain->device);
	rdmareg_unpin(&region->pin);
	/* Whoever sees this may reuse the memory, and reads region->ended. */
	smp_store_release(&region->dead, true);
}

static int rdmareg_region_kill_windows(struct rdmareg_region *parent)
{
	int first = parent->lost_window ? -EIO : 0;
	struct rdmareg_region *window;

	list_for_each_entry(window, &parent->windows, windows) {
		int ret;

		rdmareg_region_lock(window);
		ret = rdmareg_region_kill_key(window, parent->ended);
		if (!ret)
			rdmareg_region_give_back(window);
		mutex_unlock(&window->lock);
		first = first ?: ret;
		cond_resched();
	}
	return first;
}

int rdmareg_region_kill_locked(struct rdmareg_region *region,
			       enum rdmareg_cause why,
			       struct rdmareg_error *err)
{
	int ret;

	lockdep_assert_held(&region->lock);
	ret = rdmareg_region_kill_key(region, why);
	if (region->access & RDMAREG_ACCESS_MW_BIND)
		ret = rdmareg_region_kill_windows(region) ?: ret;
	if (ret)
		return rdmareg_fail_device(err, ret);
	if (!region->binders)
		rdmareg_region_give_back(region);
	return 0;
}

/* Holding the lock throughout makes a second caller wait for the first. */
static int rdmareg_region_kill(struct rdmareg_region *region,
			       struct rdmareg_error *err)
{
	int ret;

	rdmareg_region_lock(region);
	ret = rdmareg_region_kill_locked(region, RDMAREG_CAUSE_REVOKED, err);
	if (unlikely(region->binders)) {
		mutex_unlock(&region->lock);
		wait_var_event(&region->binders, !READ_ONCE(region->binders));
		rdmareg_region_lock(region);
		ret = rdmareg_region_kill_locked(region, RDMAREG_CAUSE_REVOKED,
						 err);
	}
	mutex_unlock(&region->lock);
	return ret;
}

static void rdmareg_window_leave(struct rdmareg_region *window, bool dead)
{
	struct rdmareg_region *parent = window->parent;

	rdmareg_region_lock(parent);
	list_del(&window->windows);
	parent->lost_window |= !dead;
	mutex_unlock(&parent->lock);
}

static void rdmareg_region_abandon(struct rdmareg_region *region, int error)
{
	dev_err_ratelimited(
		&region->domain->device->dev,
		"rdmareg: a key cannot be killed (%d), so its %llu bytes are never given back\n",
		error, region->length);
	rdmareg_pagelist_abandon(&region->list);
	rdmareg_pin_abandon(&region->pin);
}

static bool rdmareg_region_free(struct rdmareg_region *region)
{
	struct rdmareg_domain *domain = region->domain;
	struct rdmareg_region *parent = region->parent;
	int ret = rdmareg_region_kill(region, NULL);

	if (region->member.id) {
		trace_rdmareg_region_free(region, ret);
		rdmareg_member_remove(domain, &region->member);
	}
	rdmareg_dead_keys_unlink(domain->dead_keys, &region->lkey_users);
	if (region->deadline)
		rdmareg_deadline_free(region->deadline);
	if (parent)
		rdmareg_window_leave(region, !ret);
	if (ret)
		rdmareg_region_abandon(region, ret);
	else if (region->release)
		region->release(region->context);

	rdmareg_uncharge(&region->charge, domain);
	mutex_destroy(&region->lock);
	kfree(region);
	if (parent)
		rdmareg_region_put(parent);
	rdmareg_domain_put(domain);
	return !ret;
}

static void rdmareg_region_free_work(struct work_struct *work)
{
	rdmareg_region_free(container_of(work, struct rdmareg_region,
					 free_work));
}

static void rdmareg_region_describe(struct rdmareg_member *member,
				    struct rdmareg_entry *entry)
{
	struct rdmareg_region_info *info = &entry->info.region;

	rdmareg_region_query(container_of(member, struct rdmareg_region,
					  member),
			     info);
	if (!(entry->flags & RDMAREG_ENTRY_KEYS)) {
		info->lkey = 0;
		info->rkey = 0;
	}
}

static bool rdmareg_region_holder(struct rdmareg_member *member, u32 *index,
				  struct rdmareg_holder *holder)
{
	struct rdmareg_region *region =
		container_of(member, struct rdmareg_region, member);
	u32 handle = READ_ONCE(region->handle), span = READ_ONCE(region->span);
	u32 parent = region->parent ? region->parent->member.id : 0;
	bool live = !rdmareg_region_revoking(region);
	int loans = atomic_read(&region->mr_users) - live;
	const struct rdmareg_holder holds[] = {
		{ member->id, RDMAREG_HOLDER_HANDLE, handle, !!handle },
		{ member->id, RDMAREG_HOLDER_SPAN, span, !!span },
		{ member->id, RDMAREG_HOLDER_BORROWERS, 0, max(loans, 0) },
		{ parent, RDMAREG_HOLDER_WINDOW, member->id, !!parent },
	};
	u32 i;

	for (i = 0; i < ARRAY_SIZE(holds); i++) {
		if (i >= *index && holds[i].count) {
			*holder = holds[i];
			*index = i;
			return true;
		}
	}
	return false;
}

static int rdmareg_region_revoke_member(struct rdmareg_member *member,
					struct rdmareg_error *err)
{
	struct rdmareg_region *region =
		container_of(member, struct rdmareg_region, member);

	return rdmareg_region_kill(region, err);
}

static const struct rdmareg_member_ops rdmareg_region_ops = {
	.type = RDMAREG_TYPE_REGION,
	.describe = rdmareg_region_describe,
	.holder = rdmareg_region_holder,
	.revoke = rdmareg_region_revoke_member,
};

struct rdmareg_region *
rdmareg_region_alloc(struct rdmareg_domain *domain,
		     const struct rdmareg_region_attr *attr,
		     struct rdmareg_error *err)
{
	struct rdmareg_region *region;
	int ret;

	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	ret = rdmareg_charge_object(&region->charge, domain,
				    RDMAREG_COST_REGION, err);
	if (ret) {
		kfree(region);
		return ERR_PTR(ret);
	}
	region->domain = rdmareg_domain_get(domain);
	refcount_set(&region->refs, 1);
	region->access = attr->access;
	region->release = attr->release;
	region->context = attr->context;
	atomic_set(&region->mr_users, 1);
	mutex_init(&region->lock);
	INIT_LIST_HEAD(&region->windows);
	INIT_LIST_HEAD(&region->lkey_users.node);
	return region;
}

int rdmareg_region_abort(struct rdmareg_region *region, int error,
			 struct rdmareg_error *err)
{
	region->release = NULL;
	if (rdmareg_region_put_last(region))
		return error;
	return rdmareg_fail(err, RDMAREG_CAUSE_KEY_LIVES);
}

struct rdmareg_region *
rdmareg_region_publish(struct rdmareg_region *region,
		       const struct rdmareg_region_attr *attr, int ret,
		       struct rdmareg_error *err)
{
	if (!ret && attr->deadline_ms)
		ret = rdmareg_region_set_deadline(region, attr->deadline_ms,
						  err);
	if (!ret)
		ret = rdmareg_member_add(region->domain, &region->member,
					 &rdmareg_region_ops, err);
	if (ret)
		return ERR_PTR(rdmareg_region_abort(region, ret, err));
	atomic64_inc(&region->domain->registrations);
	trace_rdmareg_region_create(region);
	return region;
}

struct rdmareg_region *rdmareg_region_get(struct rdmareg_region *region)
{
	refcount_inc(&region->refs);
	return region;
}
EXPORT_SYMBOL_GPL(rdmareg_region_get);

void rdmareg_region_put(struct rdmareg_region *region)
{
	might_sleep();
	if (region && refcount_dec_and_test(&region->refs))
		rdmareg_region_free(region);
}
EXPORT_SYMBOL_GPL(rdmareg_region_put);

bool rdmareg_region_put_last(struct rdmareg_region *region)
{
	return !WARN_ON(!refcount_dec_and_test(&region->refs)) &&
	       rdmareg_region_free(region);
}

void rdmareg_region_put_async(struct rdmareg_region *region)
{
	if (!region || !refcount_dec_and_test(&region->refs))
		return;
	INIT_WORK(&region->free_work, rdmareg_region_free_work);
	queue_work(rdmareg_wq, &region->free_work);
}
EXPORT_SYMBOL_GPL(rdmareg_region_put_async);

int rdmareg_region_revoke(struct rdmareg_region *region,
			  struct rdmareg_error *err)
{
	return rdmareg_region_kill(region, err);
}
EXPORT_SYMBOL_GPL(rdmareg_region_revoke);

struct ib_mr *rdmareg_region_get_mr(struct rdmareg_region *region)
{
	/* The flag keeps overlapping borrowers from starving a revocation. */
	if (rdmareg_region_revoking(region) ||
	    !atomic_inc_not_zero(&region->mr_users))
		return NULL;
	return region->mr;
}
EXPORT_SYMBOL_GPL(rdmareg_region_get_mr);

void rdmareg_region_put_mr(struct rdmareg_region *region)
{
	if (atomic_dec_and_test(&region->mr_users))
		wake_up_var(&region->mr_users);
}
EXPORT_SYMBOL_GPL(rdmareg_region_put_mr);

void rdmareg_region_query(const struct rdmareg_region *region,
			  struct rdmareg_region_info *info)
{
	*info = (struct rdmareg_region_info){
		.addr = region->user_addr,
		.iova = region->iova,
		.length = region->length,
		.lkey = region->lkey,
		.rkey = region->rkey,
		.access = region->access,
		.state = region->kind,
		.holders = refcount_read(&region->refs),
		.parent = region->parent ? region->parent->member.id : 0,
	};
	if (smp_load_acquire(&region->dead)) /* see rdmareg_region_give_back() */
		info->state |= RDMAREG_REGION_REVOKED |
			       (region->ended == RDMAREG_CAUSE_EXPIRED ?
					RDMAREG_REGION_EXPIRED :
					0);
	else if (rdmareg_deadline_left(region, &info->time_left_ms))
		info->state |= RDMAREG_REGION_DEADLINE;
}
EXPORT_SYMBOL_GPL(rdmareg_region_query);

u32 rdmareg_region_lkey(const struct rdmareg_region *region)
{
	return region->lkey;
}
EXPORT_SYMBOL_GPL(rdmareg_region_lkey);

u32 rdmareg_region_rkey(const struct rdmareg_region *region)
{
	return region->rkey;
}
EXPORT_SYMBOL_GPL(rdmareg_region_rkey);

u64 rdmareg_region_iova(const struct rdmareg_region *region)
{
	return region->iova;
}
EXPORT_SYMBOL_GPL(rdmareg_region_iova);

u64 rdmareg_region_length(const struct rdmareg_region *region)
{
	return region->length;
}
EXPORT_SYMBOL_GPL(rdmareg_region_length);

void *rdmareg_region_buffer(const struct rdmareg_region *region)
{
	return region->buffer;
}
EXPORT_SYMBOL_GPL(rdmareg_region_buffer);
