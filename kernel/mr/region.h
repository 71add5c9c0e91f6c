/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_REGION_H
#define RDMAREG_CORE_REGION_H

#include <linux/workqueue.h>

#include "../base/domain.h"
#include "../base/error.h"
#include "pagelist.h"
#include "pin.h"

struct rdmareg_deadline;

struct rdmareg_region {
	struct rdmareg_member member;
	struct rdmareg_domain *domain;
	refcount_t refs;

	/* Fixed once the region is published. */
	u32 lkey;
	u32 rkey;
	unsigned int access;
	u32 kind; /* RDMAREG_REGION_USER, _FAST and _WINDOW */
	struct rdmareg_region *parent; /* of a window, which holds it */
	u64 iova;
	u64 length;
	void *buffer;
	unsigned long user_addr;
	void (*release)(void *context);
	void *context;
	struct rdmareg_charge charge;

	/* What has its first reference, for listings; 0 if a driver or nothing. */
	u32 handle;
	u32 span;

	/* Borrowers of mr, plus one until revocation begins. */
	atomic_t mr_users;
	struct rdmareg_lkey_users lkey_users;
	enum rdmareg_cause ended; /* why revocation began; 0 until then */

	/* Orders revocations, and guards ended and the rest. Parents' first. */
	struct mutex lock;
	struct rdmareg_deadline *deadline; /* set once, if at all */
	struct list_head windows; /* a window's is its place in that list */
	unsigned int binders; /* windows on their way into that list */
	bool lost_window; /* a window went whose key could not be killed */
	bool dead; /* so are its windows, and the memory is given back */
	struct ib_mr *mr; /* NULL once its own keys are dead */
	struct rdmareg_pagelist list;
	struct rdmareg_pin pin;

	struct work_struct free_work;
};

/* True from the moment that revocation begins. */
static inline bool rdmareg_region_revoking(const struct rdmareg_region *region)
{
	return READ_ONCE(region->ended);
}

/* Fails, from that moment, with the reason. */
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
 * Revokes a locked region. Holders are told @why, unless it had begun. While
 * windows are being made, the memory is left for the last of those to give back.
 */
int rdmareg_region_kill_locked(struct rdmareg_region *region,
			       enum rdmareg_cause why,
			       struct rdmareg_error *err);

/* Puts the only reference. Returns false if the key could not be killed. */
bool rdmareg_region_put_last(struct rdmareg_region *region);

/*
 * Creation has two steps. Between them the caller fills in the range, the MR and
 * its keys, and passes its result as @ret: on any error, all is undone.
 */
struct rdmareg_region *
rdmareg_region_alloc(struct rdmareg_domain *domain,
		     const struct rdmareg_region_attr *attr,
		     struct rdmareg_error *err);
struct rdmareg_region *
rdmareg_region_publish(struct rdmareg_region *region,
		       const struct rdmareg_region_attr *attr, int ret,
		       struct rdmareg_error *err);
/*
 * Puts a region that nobody else has seen, without its release callback.
 * Returns @error, or -ENOTRECOVERABLE if the region's key may still work.
 */
int rdmareg_region_abort(struct rdmareg_region *region, int error,
			 struct rdmareg_error *err);

#endif
