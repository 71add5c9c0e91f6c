/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A span is memory that is registered in advance for many I/Os. These are the
 * types that span.c and span-index.c share.
 */
#ifndef RDMAREG_POOL_SPAN_TYPES_H
#define RDMAREG_POOL_SPAN_TYPES_H

#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>

#include "../base/domain.h"
#include "../mr/arena.h"
#include "leases.h"

/* The index's entry for one block of page frames that an extent of a span touches. */
struct rdmareg_span_entry {
	struct rhlist_head node;
	unsigned long block;
	struct rdmareg_span *span;
	const struct rdmareg_extent *extent;
};

/* One MR of a span. Offsets count from the start of the span's first page. */
struct rdmareg_span_key {
	u64 start;
	u64 end;
	u64 iova;
	u32 lkey;
	u32 rkey;
	struct rdmareg_region *region;
};

/* How a span is divided into MRs. */
struct rdmareg_span_layout {
	unsigned int key_pages; /* the most pages in one MR */
	unsigned int stride; /* pages between the starts of two MRs */
	unsigned int max_io; /* an I/O of this many bytes always fits one MR */
};

/* A span is freed after an RCU grace period. Its regions and its domain go sooner. */
struct rdmareg_span {
	/* What a look-up in the index uses, under RCU. */
	struct rdmareg_leases leases; /* open until the owner removes the span */
	atomic_t state; /* enum rdmareg_span_state */
	unsigned int access;
	struct rdmareg_span_layout layout;
	unsigned int nkeys;
	struct rdmareg_span_key *keys;
	unsigned long npages;
	struct rdmareg_extents extents;
	unsigned long nentries;
	struct rdmareg_span_entry *entries;
	struct list_head index_node; /* in index->spans */
	struct list_head all_node; /* in the list of every domain's spans */
	const struct ib_pd *pd; /* only compared, since the PD may be freed */
	u32 domain_id; /* for tracing, since the domain may be freed */

	struct rdmareg_member member;
	struct rdmareg_domain *domain;
	struct rdmareg_span_index *index;
	u64 length;
	unsigned long user_addr;
	struct pid *pid;
	void (*release)(void *context);
	/* As release, but also called if an MR could not be deregistered. */
	void (*on_destroy)(void *context);
	void *context;

	struct rdmareg_arena *arena; /* a private one ends with the span */
	struct rdmareg_member arena_member;

	struct mutex lock; /* serializes revocations */
	struct work_struct remove_work;
	struct work_struct free_work;
	struct rcu_head rcu;
};

#endif
