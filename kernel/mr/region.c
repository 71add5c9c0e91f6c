// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The lifetime of a region. The register*.c files and window.c give it its MR.
 *
 * A region always ends in the same order: the MR is deregistered, and so are those
 * of its windows; the DMA mapping is removed; the pages are unpinned; the release
 * callback runs; the domain is put. Revocation takes the first three steps early.
 * A region that was cut from a shared arena leaves the second and third to the arena.
 *
 * A block driver may wait for these steps while it recovers its disk. So they
 * allocate nothing, and the RDMA driver is called with reclaim I/O forbidden. The one
 * exception is a dma-buf: unmapping it takes its reservation lock, whose holder may wait
 * for any disk.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "deadline.h"
#include "region.h"

/* Set in region->mr_users until revocation begins. The bits below count borrowers. */
#define RDMAREG_MR_LIVE BIT(30)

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

/* Returns 0 once the region's own MR is deregistered. */
static int rdmareg_region_dereg(struct rdmareg_region *region,
				enum rdmareg_cause why)
{
	unsigned int noio;
	int ret;

	if (!region->ended) {
		WRITE_ONCE(region->ended, why);
		if (refcount_read(&region->refs))
			rdmareg_region_note_revoked(region, why);
		if (!atomic_sub_and_test(RDMAREG_MR_LIVE, &region->mr_users))
			wait_var_event(&region->mr_users,
				       !atomic_read_acquire(&region->mr_users));
	}

	if (!region->backing.mr)
		return 0;

	/*
	 * To post a request, transport/op.c raises lkey_users.count and then
	 * checks region->ended. The decrement of mr_users above is a full
	 * barrier, so either the poster sees the revocation or this call sees
	 * the count.
	 */
	rdmareg_dead_keys_add(region->domain, &region->lkey_users, region->lkey,
			      region->iova, region->length,
			      region->access & RDMAREG_ACCESS_REMOTE);
	noio = memalloc_noio_save();
	ret = ib_dereg_mr(region->backing.mr);
	memalloc_noio_restore(noio);
	if (ret)
		return ret;
	region->backing.mr = NULL;
	/* A user MR paid for our pin of the same pages, which can outlast it. */
	if (region->backing.owns_arena)
		rdmareg_pin_set_charged(&region->backing.arena->pin, true);
	return 0;
}

static void rdmareg_region_unmap(struct rdmareg_region *region)
{
	struct rdmareg_backing *backing = &region->backing;

	if (backing->map)
		rdmareg_arena_map_put(backing->arena, backing->map);
	backing->map = NULL;
	if (backing->owns_arena)
		rdmareg_arena_end(backing->arena);
	/*
	 * Pairs with rdmareg_region_query(). A task that sees this flag may
	 * reuse the memory, and must also see region->ended.
	 */
	smp_store_release(&region->dead, true);
}

static int rdmareg_windows_revoke(struct rdmareg_region *parent)
{
	int first = parent->windows.lost ? -EIO : 0;
	struct rdmareg_region *window;

	list_for_each_entry(window, &parent->windows.list, window_node) {
		int ret;

		rdmareg_region_lock(window);
		ret = rdmareg_region_dereg(window, parent->ended);
		if (!ret)
			rdmareg_region_unmap(window);
		mutex_unlock(&window->lock);
		first = first ?: ret;
		cond_resched();
	}
	return first;
}

int rdmareg_region_revoke_locked(struct rdmareg_region *region,
				 enum rdmareg_cause why,
				 struct rdmareg_error *err)
{
	int ret;

	lockdep_assert_held(&region->lock);
	ret = rdmareg_region_dereg(region, why);
	if (region->access & RDMAREG_ACCESS_MW_BIND)
		ret = rdmareg_windows_revoke(region) ?: ret;
	if (ret)
		return rdmareg_fail_device(err, ret);
	if (!region->windows.binding)
		rdmareg_region_unmap(region);
	return 0;
}

/* The lock makes a second caller wait until the first has finished. */
int rdmareg_region_revoke(struct rdmareg_region *region,
			  struct rdmareg_error *err)
{
	int ret;

	rdmareg_region_lock(region);
	ret = rdmareg_region_revoke_locked(region, RDMAREG_CAUSE_REVOKED, err);
	if (region->windows.binding) {
		mutex_unlock(&region->lock);
		wait_var_event(&region->windows.binding,
			       !READ_ONCE(region->windows.binding));
		rdmareg_region_lock(region);
		ret = rdmareg_region_revoke_locked(region,
						   RDMAREG_CAUSE_REVOKED, err);
	}
	mutex_unlock(&region->lock);
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_region_revoke);

static void rdmareg_region_expire_locked(struct rdmareg_region *region)
{
	int ret;

	if (!rdmareg_deadline_passed(region->deadline))
		return;
	ret = rdmareg_region_revoke_locked(region, RDMAREG_CAUSE_EXPIRED, NULL);
	if (ret)
		dev_err_ratelimited(&region->domain->device->dev,
				    "rdmareg: a key outlives its deadline (%d)\n",
				    ret);
}

/* The deadline holds no reference: freeing the region waits for this callback. */
static void rdmareg_region_expire(void *context)
{
	struct rdmareg_region *region = context;

	rdmareg_region_lock(region);
	rdmareg_region_expire_locked(region);
	mutex_unlock(&region->lock);
}

int rdmareg_region_set_deadline(struct rdmareg_region *region, u64 deadline_ms,
				struct rdmareg_error *err)
{
	int ret;

	rdmareg_region_lock(region);
	/* A deadline that has passed cannot be moved, even if its worker is late. */
	rdmareg_region_expire_locked(region);
	ret = rdmareg_region_check_live(region, err);
	if (!ret && !region->deadline && deadline_ms) {
		/* rdmareg_region_query() reads the deadline without the lock. */
		smp_store_release(&region->deadline,
				  rdmareg_deadline_alloc(rdmareg_region_expire,
							 region));
		if (!region->deadline)
			ret = rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	if (!ret && region->deadline)
		rdmareg_deadline_set(region->deadline, deadline_ms);
	mutex_unlock(&region->lock);
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_region_set_deadline);

static void rdmareg_window_unlink(struct rdmareg_region *window, bool dead)
{
	struct rdmareg_region *parent = window->parent;

	rdmareg_region_lock(parent);
	list_del(&window->window_node);
	parent->windows.lost |= !dead;
	mutex_unlock(&parent->lock);
}

/* The key may still work, so its memory stays mapped, pinned and charged. */
static void rdmareg_region_abandon(struct rdmareg_region *region, int error)
{
	dev_err_ratelimited(
		&region->domain->device->dev,
		"rdmareg: an MR cannot be deregistered (%d), so its %llu bytes are never given back\n",
		error, region->length);
	if (region->backing.arena)
		rdmareg_arena_abandon(region->backing.arena,
				      region->backing.map);
}

static bool rdmareg_region_free(struct rdmareg_region *region)
{
	struct rdmareg_domain *domain = region->domain;
	struct rdmareg_arena *arena = region->backing.arena;
	struct rdmareg_region *parent = region->parent;
	int ret = rdmareg_region_revoke(region, NULL);

	if (region->member.id) {
		trace_rdmareg_region_free(region, ret);
		rdmareg_member_remove(domain, &region->member);
	}
	if (arena)
		rdmareg_arena_leave(arena, &region->backing.member);
	rdmareg_dead_keys_unlink(domain, &region->lkey_users);
	if (region->deadline)
		rdmareg_deadline_free(region->deadline);
	if (parent)
		rdmareg_window_unlink(region, !ret);
	if (ret)
		rdmareg_region_abandon(region, ret);
	else if (region->release)
		region->release(region->context);

	rdmareg_uncharge(&region->charge);
	mutex_destroy(&region->lock);
	kfree(region);
	if (parent)
		rdmareg_region_put(parent);
	if (arena)
		atomic_dec(&arena->nr_regions);
	rdmareg_arena_put(arena);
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
	int borrowers = atomic_read(&region->mr_users) & ~RDMAREG_MR_LIVE;
	const struct rdmareg_holder holds[] = {
		{ member->id, RDMAREG_HOLDER_HANDLE, handle, !!handle },
		{ member->id, RDMAREG_HOLDER_SPAN, span, !!span },
		{ member->id, RDMAREG_HOLDER_BORROWERS, 0, max(borrowers, 0) },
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

	return rdmareg_region_revoke(region, err);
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

	ret = rdmareg_dead_keys_prepare(domain, err);
	if (ret)
		return ERR_PTR(ret);
	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	ret = rdmareg_domain_charge(domain, &region->charge,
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
	atomic_set(&region->mr_users, RDMAREG_MR_LIVE);
	mutex_init(&region->lock);
	INIT_LIST_HEAD(&region->windows.list);
	INIT_LIST_HEAD(&region->lkey_users.node);
	return region;
}

void rdmareg_region_set_arena(struct rdmareg_region *region,
			      struct rdmareg_arena *arena, u64 offset)
{
	region->backing.arena = rdmareg_arena_get(arena);
	region->backing.offset = offset;
	atomic_inc(&arena->nr_regions);
	if (arena->id)
		region->kind |= RDMAREG_REGION_ARENA;
}

int rdmareg_region_own_arena(struct rdmareg_region *region,
			     struct rdmareg_error *err)
{
	unsigned int access = region->access;
	struct rdmareg_arena *arena;

	/* The windows share the DMA mapping, and may need strict ordering. */
	if (access & RDMAREG_ACCESS_MW_BIND)
		access &= ~RDMAREG_ACCESS_RELAXED_ORDERING;
	arena = rdmareg_arena_alloc(access, err);
	if (IS_ERR(arena))
		return PTR_ERR(arena);
	rdmareg_region_set_arena(region, arena, 0);
	region->backing.owns_arena = true;
	rdmareg_arena_put(arena);
	return 0;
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
rdmareg_region_finish(struct rdmareg_region *region,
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

struct ib_mr *rdmareg_region_get_mr(struct rdmareg_region *region)
{
	/*
	 * The first test refuses new users once a revocation waits. Otherwise
	 * overlapping users could keep mr_users above 0 for ever.
	 */
	if (rdmareg_region_revoking(region) ||
	    !atomic_inc_not_zero(&region->mr_users))
		return NULL;
	return region->backing.mr;
}
EXPORT_SYMBOL_GPL(rdmareg_region_get_mr);

void rdmareg_region_put_mr(struct rdmareg_region *region)
{
	int users = atomic_read(&region->mr_users);

	do {
		if (!(users & ~RDMAREG_MR_LIVE)) {
			pr_err_ratelimited(
				"rdmareg: %ps gave back an MR that it had not borrowed\n",
				__builtin_return_address(0));
			return;
		}
	} while (!atomic_try_cmpxchg(&region->mr_users, &users, users - 1));
	if (users == 1)
		wake_up_var(&region->mr_users);
}
EXPORT_SYMBOL_GPL(rdmareg_region_put_mr);

void rdmareg_region_query(const struct rdmareg_region *region,
			  struct rdmareg_region_info *info)
{
	/* This pairs with the store in rdmareg_region_set_deadline(). */
	struct rdmareg_deadline *deadline = smp_load_acquire(&region->deadline);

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
		.arena = region->backing.arena ? region->backing.arena->id : 0,
		.page_size = region->page_size,
	};
	/* This pairs with the store in rdmareg_region_unmap(). */
	if (smp_load_acquire(&region->dead))
		info->state |= RDMAREG_REGION_REVOKED |
			       (region->ended == RDMAREG_CAUSE_EXPIRED ?
					RDMAREG_REGION_EXPIRED :
					0);
	else if (rdmareg_deadline_left(deadline, &info->time_left_ms))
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
