/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_SPAN_H
#define RDMAREG_POOL_SPAN_H

#include <linux/workqueue.h>

#include "../base/domain.h"
#include "../mr/pin.h"
#include "span-index.h"

struct rdmareg_span_page {
	struct rhlist_head node;
	unsigned long pfn;
	struct rdmareg_span *span;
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

/* How spans with the same attributes are cut into MRs. */
struct rdmareg_span_layout {
	unsigned int key_pages;
	unsigned int stride; /* pages from one key's start to the next's */
	unsigned int max_io;
};

/* Freed after a grace period, so a reader may use all but the regions. */
struct rdmareg_span {
	refcount_t refs; /* the owner's, and one for each lease */
	atomic_t state; /* enum rdmareg_span_state */
	unsigned int access;
	struct rdmareg_span_layout layout;
	unsigned int nkeys;
	struct rdmareg_span_key *keys;
	unsigned long npages;
	struct rdmareg_span_page *pages;
	atomic_long_t hits;
	struct list_head node; /* in the index, until it is freed */
	struct list_head all; /* among those of every domain, for as long */
	const struct ib_pd *pd; /* only compared: a reader may outlast it */
	u32 domain_id; /* likewise, for tracing */

	struct rdmareg_member member;
	struct rdmareg_domain *domain;
	struct rdmareg_span_index *index;
	u64 length;
	unsigned long user_addr;
	struct pid *pid;
	void (*release)(void *context);
	void (*ended)(void *context); /* as release, but also if a key survives */
	void *context;

	struct mutex lock; /* orders revocations, and guards pin */
	struct rdmareg_pin pin;
	struct work_struct free_work;
	struct rcu_head rcu;
};

int rdmareg_span_layout(struct rdmareg_span_layout *layout,
			struct rdmareg_domain *domain,
			const struct rdmareg_span_attr *attr,
			struct rdmareg_error *err);

/* For the current process. It may take over @pin; unpin that in any case. */
struct rdmareg_span *
rdmareg_span_create_pinned(struct rdmareg_domain *domain,
			   struct rdmareg_pin *pin, unsigned long addr,
			   size_t length, const struct rdmareg_span_attr *attr,
			   struct rdmareg_error *err);

/* Keeps I/O from finding it. Any context, and also under RCU. */
void rdmareg_span_retire(struct rdmareg_span *span);

/* Kills its keys and unpins it, leased or not. Its last reference may be gone. */
int rdmareg_span_revoke(struct rdmareg_span *span, struct rdmareg_error *err);

/* Any context. The second is rdmareg_span_remove(), left to a worker. */
void rdmareg_span_put_async(struct rdmareg_span *span);
void rdmareg_span_remove_async(struct rdmareg_span *span);

#endif
