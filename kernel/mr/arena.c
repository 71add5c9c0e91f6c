// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An arena is memory that keys are cut from. It is pinned once, and mapped for DMA once
 * for each device. Every fast-registered region has one: either an arena that its user
 * made, or a private arena that the region shares with its windows, or with the other
 * keys of its span.
 *
 * arena->refs keeps the struct, and arena->users keeps the memory. Each key is a user
 * from before its registration until it is revoked. So the memory cannot be unpinned
 * under a live key, in whatever order the arena, its regions and its devices go.
 *
 * A mapping holds its device. A removal takes the device's mappings off all arenas'
 * lists, and each is then undone with its last key. Finding them takes only spinlocks,
 * so the removal waits neither for the arena's owner nor for a mapping that is being
 * made for another device. Undoing a dma-buf's mapping does wait for its exporter.
 */
#include <linux/dma-buf.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "../base/dma.h"
#include "../base/listing.h"
#include "arena.h"

/* How often a wait for a dma-buf's fences looks for a revocation or a removal. */
#define RDMAREG_FENCE_POLL (HZ / 10)

/* The listed arenas, by number. Holding its xa_lock keeps them from being freed. */
static DEFINE_XARRAY_ALLOC1(rdmareg_arenas);

static void rdmareg_map_free(struct rdmareg_arena_map *map)
{
	rdmareg_dma_pages_unmap(&map->pages, map->lost);
	rdmareg_dma_buf_unmap(&map->buf, map->lost);
	rdmareg_extents_free(&map->runs);
	rdmareg_uncharge(&map->charge);
	rdmareg_device_hold_put(map->hold);
	kfree(map);
}

static void rdmareg_map_unref(struct rdmareg_arena *arena,
			      struct rdmareg_arena_map *map)
{
	if (!refcount_dec_and_test(&map->refs))
		return;
	if (arena->id)
		trace_rdmareg_arena_unmap(arena, map);
	atomic_dec(&arena->nr_maps);
	atomic_long_sub(map->kmem, &arena->maps_kmem);
	rdmareg_map_free(map);
}

static int rdmareg_map_fill(struct rdmareg_arena *arena,
			    struct rdmareg_arena_map *map,
			    struct rdmareg_error *err)
{
	enum dma_data_direction dir = rdmareg_dma_direction(arena->access);
	struct ib_device *device = map->hold->dev.device;

	if (arena->dmabuf) {
		map->buf = (struct rdmareg_dma_buf){ arena->dmabuf, device, dir,
						     &arena->revoke_work };
		return rdmareg_dma_buf_map(&map->buf, arena->addr,
					   arena->length, &map->runs, err);
	}
	map->pages = (struct rdmareg_dma_pages){ device, dir };
	if (arena->access & RDMAREG_ACCESS_RELAXED_ORDERING)
		map->pages.attrs = DMA_ATTR_WEAK_ORDERING;
	map->ready = true;
	return rdmareg_dma_pages_map(&map->pages, &arena->list, arena->iova,
				     &map->runs, err);
}

static struct rdmareg_arena_map *
rdmareg_map_create(struct rdmareg_arena *arena,
		   struct rdmareg_device_hold *hold, struct rdmareg_error *err)
{
	struct rdmareg_arena_map *map;
	int ret;

	lockdep_assert_held(&arena->map_lock);
	map = kzalloc(sizeof(*map), GFP_KERNEL_ACCOUNT);
	if (!map)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	map->hold = rdmareg_device_hold_get(hold);
	refcount_set(&map->refs, 1);

	ret = rdmareg_map_fill(arena, map, err);
	map->kmem = sizeof(*map) + rdmareg_extents_kmem(&map->runs) +
		    map->pages.kmem + map->buf.kmem;
	if (!ret)
		ret = rdmareg_charge_memory(&map->charge, arena->owner.account,
					    map->kmem, err);
	if (ret) {
		rdmareg_map_free(map);
		return ERR_PTR(ret);
	}
	atomic_inc(&arena->nr_maps);
	atomic_long_add(map->kmem, &arena->maps_kmem);
	if (arena->id)
		trace_rdmareg_arena_map(arena, map);

	/* Once a removal has begun, it may have been through the list already. */
	spin_lock(&arena->lock);
	if (!READ_ONCE(hold->leaving)) {
		refcount_inc(&map->refs);
		list_add(&map->node, &arena->maps);
	}
	spin_unlock(&arena->lock);
	return map;
}

/* Returns a reference or NULL. With @unlist, the reference is that of the list. */
static struct rdmareg_arena_map *
rdmareg_map_find(struct rdmareg_arena *arena,
		 const struct rdmareg_device_hold *hold, bool unlist)
{
	struct rdmareg_arena_map *map, *found = NULL;

	spin_lock(&arena->lock);
	list_for_each_entry(map, &arena->maps, node) {
		if (map->hold == hold) {
			found = map;
			break;
		}
	}
	if (found && unlist)
		list_del(&found->node);
	else if (found)
		refcount_inc(&found->refs);
	spin_unlock(&arena->lock);
	return found;
}

static struct rdmareg_arena_map *
rdmareg_map_find_or_create(struct rdmareg_arena *arena,
			   struct rdmareg_device_hold *hold,
			   struct rdmareg_error *err)
{
	struct rdmareg_arena_map *map = rdmareg_map_find(arena, hold, false);
	unsigned int noio;

	if (map)
		return map;
	if (mutex_lock_killable(&arena->map_lock))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED));
	/*
	 * No reclaim I/O under this lock. Attaching takes it while holding an attach
	 * point's lock, which a driver needs to tear down a quiesced disk.
	 */
	noio = memalloc_noio_save();
	map = rdmareg_map_find(arena, hold, false) ?:
		      rdmareg_map_create(arena, hold, err);
	memalloc_noio_restore(noio);
	mutex_unlock(&arena->map_lock);
	return map;
}

static int rdmareg_arena_check_live(const struct rdmareg_arena *arena,
				    struct rdmareg_error *err)
{
	if (atomic_read(&arena->ended))
		return rdmareg_fail(err, RDMAREG_CAUSE_REVOKED);
	return 0;
}

/* An exporter may give out a dma-buf's addresses while it is still copying to them. */
static int rdmareg_map_wait_ready(struct rdmareg_arena *arena,
				  struct rdmareg_arena_map *map,
				  const struct rdmareg_domain *domain,
				  struct rdmareg_error *err)
{
	while (!READ_ONCE(map->ready)) {
		int ret = rdmareg_dma_buf_wait(arena->dmabuf,
					       RDMAREG_FENCE_POLL, err);

		if (!ret)
			WRITE_ONCE(map->ready, true);
		else if (ret != -EAGAIN)
			return ret;
		else if (rdmareg_domain_removed(domain))
			return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED);
		else if (atomic_read(&arena->ended))
			return rdmareg_fail(err, RDMAREG_CAUSE_REVOKED);
	}
	return 0;
}

int rdmareg_arena_use(struct rdmareg_arena *arena, struct rdmareg_error *err)
{
	if (atomic_read(&arena->ended) || !refcount_inc_not_zero(&arena->users))
		return rdmareg_fail(err, RDMAREG_CAUSE_REVOKED);
	return 0;
}

void rdmareg_arena_unuse(struct rdmareg_arena *arena)
{
	struct rdmareg_arena_map *map, *next;

	might_sleep();
	if (!refcount_dec_and_test(&arena->users))
		return;

	/* Only users touch the list, so it needs no lock now. */
	list_for_each_entry_safe(map, next, &arena->maps, node)
		rdmareg_map_unref(arena, map);
	if (arena->lost) {
		rdmareg_pin_abandon(&arena->pin);
	} else {
		rdmareg_unpin(&arena->pin, &arena->list);
		if (arena->dmabuf)
			dma_buf_put(arena->dmabuf);
		/* A task that sees this flag in a query may reuse the memory. */
		smp_store_release(&arena->unpinned, true);
	}
	rdmareg_pagelist_free(&arena->list);
	complete_all(&arena->unused);
}

void rdmareg_arena_end(struct rdmareg_arena *arena)
{
	if (!atomic_xchg(&arena->ended, 1))
		rdmareg_arena_unuse(arena);
}

struct rdmareg_arena_map *rdmareg_arena_map_get(struct rdmareg_arena *arena,
						struct rdmareg_domain *domain,
						struct rdmareg_error *err)
{
	struct rdmareg_arena_map *map;
	int ret;

	ret = rdmareg_arena_use(arena, err);
	if (ret)
		return ERR_PTR(ret);
	map = rdmareg_map_find_or_create(arena, domain->binding->hold, err);
	if (IS_ERR(map)) {
		rdmareg_arena_unuse(arena);
		return map;
	}
	ret = rdmareg_map_wait_ready(arena, map, domain, err);
	if (ret) {
		rdmareg_arena_map_put(arena, map);
		return ERR_PTR(ret);
	}
	return map;
}

void rdmareg_arena_map_put(struct rdmareg_arena *arena,
			   struct rdmareg_arena_map *map)
{
	rdmareg_map_unref(arena, map);
	rdmareg_arena_unuse(arena);
}

void rdmareg_arena_abandon(struct rdmareg_arena *arena,
			   struct rdmareg_arena_map *map)
{
	WRITE_ONCE(arena->lost, true);
	if (!map)
		return;
	WRITE_ONCE(map->lost, true);
	rdmareg_arena_map_put(arena, map);
}

int rdmareg_arena_join(struct rdmareg_arena *arena,
		       struct rdmareg_member *member,
		       const struct rdmareg_member_ops *ops,
		       struct rdmareg_error *err)
{
	if (!arena->id)
		return 0;
	/*
	 * A revocation sets arena->ended before it walks the members. The xarray's lock
	 * orders the two, so either the walk finds this member or the check fails.
	 */
	return rdmareg_members_insert(&arena->members, member, ops, 0, err) ?:
		       rdmareg_arena_check_live(arena, err);
}

void rdmareg_arena_leave(struct rdmareg_arena *arena,
			 struct rdmareg_member *member)
{
	if (member->id)
		rdmareg_members_erase(&arena->members, member);
}

int rdmareg_arena_check(const struct rdmareg_arena *arena, u64 offset,
			u64 length, unsigned int access,
			struct rdmareg_error *err)
{
	unsigned int lacking = access & RDMAREG_ACCESS_RIGHTS & ~arena->access;

	/* A private arena limits nothing: a window may have more than its parent. */
	if (arena->id && lacking)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_ARENA_RIGHTS,
					  lacking);
	return rdmareg_bounds_check(offset, length, arena->length, err);
}

int rdmareg_arena_revoke(struct rdmareg_arena *arena, struct rdmareg_error *err)
{
	int ret;

	might_sleep();
	trace_rdmareg_arena_revoke(arena);
	rdmareg_arena_end(arena);
	/* One peer can stall a window's registration. Other keys must not wait for it. */
	rdmareg_members_begin_revoke(&arena->members);
	ret = rdmareg_members_revoke(&arena->members, err);
	if (ret)
		return ret;
	if (READ_ONCE(arena->lost))
		return rdmareg_fail_device(err, -EIO);
	/* A key that is still being made fails to join, and is revoked by its maker. */
	wait_for_completion(&arena->unused);
	return arena->lost ? rdmareg_fail_device(err, -EIO) : 0;
}
EXPORT_SYMBOL_GPL(rdmareg_arena_revoke);

/* The work holds no reference: freeing the arena waits for it. */
static void rdmareg_arena_revoke_work(struct work_struct *work)
{
	int ret = rdmareg_arena_revoke(container_of(work, struct rdmareg_arena,
						    revoke_work),
				       NULL);

	if (ret)
		pr_err_ratelimited(
			"rdmareg: a key outlives its dma-buf's revocation (%d)\n",
			ret);
}

struct rdmareg_arena *rdmareg_arena_alloc(unsigned int access,
					  struct rdmareg_error *err)
{
	struct rdmareg_arena *arena;

	arena = kzalloc(sizeof(*arena), GFP_KERNEL_ACCOUNT);
	if (!arena)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	refcount_set(&arena->refs, 1);
	refcount_set(&arena->users, 1);
	arena->access = access;
	arena->iova = RDMAREG_KERNEL_IOVA;
	init_completion(&arena->unused);
	mutex_init(&arena->map_lock);
	spin_lock_init(&arena->lock);
	INIT_LIST_HEAD(&arena->maps);
	xa_init_flags(&arena->members, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	INIT_WORK(&arena->revoke_work, rdmareg_arena_revoke_work);
	return arena;
}

static int rdmareg_arena_set_process(struct rdmareg_arena *arena,
				     struct rdmareg_error *err)
{
	struct rdmareg_arena_owner *owner = &arena->owner;
	size_t kmem = rdmareg_extents_kmem(&arena->list.frames);
	char comm[TASK_COMM_LEN];

	owner->pid = get_pid(task_tgid(current));
	owner->uid = current_euid();
	get_task_comm(comm, current->group_leader);
	strscpy(owner->name, comm, sizeof(owner->name));
	owner->account = rdmareg_account_get(&rdmareg_accounts);
	if (!owner->account)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	return rdmareg_charge_memory(&arena->charge, owner->account,
				     RDMAREG_COST_ARENA + kmem, err);
}

int rdmareg_arena_publish(struct rdmareg_arena *arena,
			  const struct rdmareg_client *client,
			  struct rdmareg_error *err)
{
	static u32 next_id; /* guarded by the xarray's lock */
	int ret;

	if (client) {
		arena->kind |= RDMAREG_ARENA_DRIVER;
		strscpy(arena->owner.name, client->name,
			sizeof(arena->owner.name));
	} else {
		ret = rdmareg_arena_set_process(arena, err);
		if (ret)
			return ret;
	}
	if (xa_alloc_cyclic(&rdmareg_arenas, &arena->id, arena, xa_limit_31b,
			    &next_id, GFP_KERNEL) < 0) {
		arena->id = 0;
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	trace_rdmareg_arena_create(arena);
	return 0;
}

struct rdmareg_arena *rdmareg_arena_get(struct rdmareg_arena *arena)
{
	refcount_inc(&arena->refs);
	return arena;
}
EXPORT_SYMBOL_GPL(rdmareg_arena_get);

void rdmareg_arena_put(struct rdmareg_arena *arena)
{
	might_sleep();
	if (!arena || !refcount_dec_and_test(&arena->refs))
		return;

	rdmareg_arena_end(arena);
	if (arena->id) {
		/* No key is left, but a device's removal can still be a user. */
		wait_for_completion(&arena->unused);
		xa_erase(&rdmareg_arenas, arena->id);
		cancel_work_sync(&arena->revoke_work);
		trace_rdmareg_arena_free(arena);
	}
	if (arena->release && !arena->lost)
		arena->release(arena->context);
	rdmareg_uncharge(&arena->charge);
	rdmareg_account_put(arena->owner.account);
	put_pid(arena->owner.pid);
	xa_destroy(&arena->members);
	mutex_destroy(&arena->map_lock);
	kfree(arena);
}
EXPORT_SYMBOL_GPL(rdmareg_arena_put);

void rdmareg_arena_query(const struct rdmareg_arena *arena,
			 struct rdmareg_arena_info *info)
{
	const struct rdmareg_extents *frames = &arena->list.frames;
	/* A revocation may be freeing the extents, and either size will do. */
	size_t kmem = data_race(rdmareg_extents_kmem(frames));

	*info = (struct rdmareg_arena_info){
		.addr = arena->addr,
		.length = arena->length,
		.extents = READ_ONCE(frames->count),
		.kmem = RDMAREG_COST_ARENA + kmem +
			atomic_long_read(&arena->maps_kmem),
		.id = arena->id,
		.access = arena->access,
		.state = arena->kind,
		.regions = atomic_read(&arena->nr_regions),
		.devices = atomic_read(&arena->nr_maps),
		.pid = pid_vnr(arena->owner.pid),
		.uid = from_kuid_munged(current_user_ns(), arena->owner.uid),
	};
	/* This pairs with the store in rdmareg_arena_unuse(). */
	if (smp_load_acquire(&arena->unpinned))
		info->state |= RDMAREG_ARENA_REVOKED;
	memcpy(info->owner, arena->owner.name, sizeof(info->owner));
}
EXPORT_SYMBOL_GPL(rdmareg_arena_query);

bool rdmareg_arena_next(u64 *cursor, bool all, struct rdmareg_arena_info *info)
{
	bool found = false;

	while (!found && *cursor <= INT_MAX) {
		unsigned long id = *cursor;
		struct rdmareg_arena *arena;

		xa_lock(&rdmareg_arenas);
		arena = xa_find(&rdmareg_arenas, &id, ULONG_MAX, XA_PRESENT);
		found = arena &&
			(all || rdmareg_owner_is_caller(arena->owner.uid,
							arena->owner.pid));
		if (found)
			rdmareg_arena_query(arena, info);
		xa_unlock(&rdmareg_arenas);
		if (!arena)
			break;
		*cursor = id + 1ULL;
		cond_resched();
	}
	return found;
}

/* An arena that has no user left is undoing its mappings itself. */
static int rdmareg_arenas_notify(struct notifier_block *block,
				 unsigned long what, void *hold)
{
	struct rdmareg_arena_map *map;
	struct rdmareg_arena *arena;
	unsigned long id;

	if (what != RDMAREG_NOTIFY_LEAVING)
		return NOTIFY_DONE;
	xa_lock(&rdmareg_arenas);
	xa_for_each(&rdmareg_arenas, id, arena) {
		if (!refcount_inc_not_zero(&arena->users))
			continue;
		xa_unlock(&rdmareg_arenas);
		map = rdmareg_map_find(arena, hold, true);
		if (map)
			rdmareg_map_unref(arena, map);
		rdmareg_arena_unuse(arena);
		cond_resched();
		xa_lock(&rdmareg_arenas);
	}
	xa_unlock(&rdmareg_arenas);
	return NOTIFY_OK;
}

void rdmareg_arenas_init(void)
{
	static struct notifier_block block = { rdmareg_arenas_notify };

	rdmareg_notifier_register(&block);
}
