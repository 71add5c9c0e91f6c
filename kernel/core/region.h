/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_REGION_H
#define RDMAREG_CORE_REGION_H

#include <linux/workqueue.h>

#include "domain.h"
#include "pagelist.h"
#include "pin.h"

struct rdmareg_region {
	struct rdmareg_member member;
	struct rdmareg_domain *domain;
	refcount_t refs;

	/* Fixed once the region is published. */
	u32 lkey;
	u32 rkey;
	unsigned int access;
	u32 kind; /* RDMAREG_REGION_USER and RDMAREG_REGION_FAST */
	u64 iova;
	u64 length;
	void *buffer;
	unsigned long user_addr;
	void (*release)(void *context);
	void *context;

	/* Borrowers of mr, plus one until revocation begins. */
	atomic_t mr_users;
	bool revoking;

	struct mutex lock; /* orders revocations; guards revoking and the rest */
	struct ib_mr *mr; /* NULL once the keys are dead */
	struct rdmareg_pagelist list;
	struct rdmareg_pin pin;

	struct work_struct free_work;
};

/* True from the moment that revocation begins. */
static inline bool rdmareg_region_revoking(const struct rdmareg_region *region)
{
	return READ_ONCE(region->revoking);
}

/* Puts the only reference. Returns false if the key could not be killed. */
bool rdmareg_region_put_last(struct rdmareg_region *region);

/*
 * Creation has two steps. Between them the caller fills in the range and the
 * MR, and passes its result as @ret: on any error, all is undone.
 */
struct rdmareg_region *
rdmareg_region_alloc(struct rdmareg_domain *domain,
		     const struct rdmareg_region_attr *attr,
		     struct rdmareg_error *err);
struct rdmareg_region *rdmareg_region_publish(struct rdmareg_region *region,
					      int ret,
					      struct rdmareg_error *err);

#endif
