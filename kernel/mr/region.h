/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_REGION_H
#define RDMAREG_MR_REGION_H

#include <linux/workqueue.h>

#include "../base/domain.h"
#include "../base/error.h"
#include "arena.h"
#include "dead-keys.h"

struct rdmareg_deadline;

/* What revoking a region undoes, in this order. */
struct rdmareg_backing {
	struct ib_mr *mr; /* NULL once it is deregistered */
	struct rdmareg_arena_map *map; /* of a fast registration */
	/* The memory, unless only the driver pins it. It is held until the last put. */
	struct rdmareg_arena *arena;
	u64 offset; /* of the region in the arena */
	bool owns_arena; /* the arena is private, and ends with this region */
	struct rdmareg_member member; /* of the arena */
};

/* The windows that were made from a region. */
struct rdmareg_windows {
	struct list_head list;
	/* How many windows are being registered, and are not yet in list. */
	unsigned int binding;
	bool lost; /* a window was freed whose MR could not be deregistered */
};

struct rdmareg_region {
	struct rdmareg_member member;
	struct rdmareg_domain *domain;
	refcount_t refs;

	/* These do not change once the region's creation is finished. */
	u32 lkey;
	u32 rkey;
	unsigned int access;
	u32 kind; /* RDMAREG_REGION_USER, _FAST, _WINDOW and _ARENA */
	unsigned int page_size; /* of a fast registration */
	struct rdmareg_region *parent; /* a window holds its parent */
	u64 iova;
	u64 length;
	void *buffer;
	unsigned long user_addr;
	void (*release)(void *context);
	void *context;
	struct rdmareg_charge charge;

	/* For listings: the handle or the span that owns the region, or 0. */
	u32 handle;
	u32 span;

	/* One for each rdmareg_region_get_mr(), and a flag until revocation begins. */
	atomic_t mr_users;
	struct rdmareg_lkey_users lkey_users;
	struct list_head window_node; /* guarded by the parent's lock */

	/*
	 * Serializes revocations, and guards changes to the fields below. A parent's
	 * lock is taken before its window's.
	 */
	struct mutex lock;
	enum rdmareg_cause ended; /* why revocation began; 0 until then */
	bool dead; /* revocation has finished, and the memory is its owner's again */
	struct rdmareg_deadline *deadline; /* allocated on first use */
	struct rdmareg_windows windows;
	struct rdmareg_backing backing;

	struct work_struct free_work;
};

/* True from the moment that revocation begins. */
static inline bool rdmareg_region_revoking(const struct rdmareg_region *region)
{
	return READ_ONCE(region->ended);
}

/* Fails with the reason for the revocation, once a revocation has begun. */
static inline int rdmareg_region_check_live(const struct rdmareg_region *region,
					    struct rdmareg_error *err)
{
	enum rdmareg_cause ended = READ_ONCE(region->ended);

	return ended ? rdmareg_fail(err, ended) : 0;
}

static inline void rdmareg_region_lock(struct rdmareg_region *region)
{
	mutex_lock_nested(&region->lock,
			  region->parent ? SINGLE_DEPTH_NESTING : 0);
}

/*
 * Revokes a locked region. @why becomes the reason, unless a revocation has begun
 * already. If windows are still being registered, the memory stays pinned, and the
 * last of those windows calls this function again.
 */
int rdmareg_region_revoke_locked(struct rdmareg_region *region,
				 enum rdmareg_cause why,
				 struct rdmareg_error *err);

/* Makes a new region hold @arena, in which it starts at @offset. */
void rdmareg_region_set_arena(struct rdmareg_region *region,
			      struct rdmareg_arena *arena, u64 offset);
/* Gives a new region an empty, private arena, for the caller to fill. */
int rdmareg_region_own_arena(struct rdmareg_region *region,
			     struct rdmareg_error *err);

/* Puts the only reference. Returns false if the MR could not be deregistered. */
bool rdmareg_region_put_last(struct rdmareg_region *region);

/*
 * Creation has two steps. Between them the caller fills in the range, the MR and
 * its keys. If that fails, the caller passes its error as @ret, and the second step
 * frees the region.
 */
struct rdmareg_region *
rdmareg_region_alloc(struct rdmareg_domain *domain,
		     const struct rdmareg_region_attr *attr,
		     struct rdmareg_error *err);
struct rdmareg_region *
rdmareg_region_finish(struct rdmareg_region *region,
		      const struct rdmareg_region_attr *attr, int ret,
		      struct rdmareg_error *err);
/*
 * Puts a region that nobody else has seen, without its release callback.
 * Returns @error, or -ENOTRECOVERABLE if the region's key may still work.
 */
int rdmareg_region_abort(struct rdmareg_region *region, int error,
			 struct rdmareg_error *err);

#endif
