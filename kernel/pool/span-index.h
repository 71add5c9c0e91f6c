/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_SPAN_INDEX_H
#define RDMAREG_POOL_SPAN_INDEX_H

#include <linux/mutex.h>
#include <linux/rculist.h>

#include "span-types.h"

/* A domain's spans, by page frame. Readers use RCU. */
struct rdmareg_span_index {
	struct rdmareg_feature feature;
	struct mutex lock; /* guards changes */
	struct list_head spans;
	struct rhltable *pages; /* allocated with the first span */
	/* Bit n is set once an extent of level n was indexed. */
	unsigned long levels;
};

/* Returns the domain's index, which lasts as long as the domain, or an ERR_PTR(). */
struct rdmareg_span_index *rdmareg_span_index_get(struct rdmareg_domain *domain,
						  struct rdmareg_error *err);

static inline bool rdmareg_span_index_empty(struct rdmareg_span_index *index)
{
	return list_empty(&index->spans);
}

/* After a deletion or a failed insertion, readers see the span for a grace period. */
int rdmareg_span_insert(struct rdmareg_span_index *index,
			struct rdmareg_span *span, struct rdmareg_error *err);
void rdmareg_span_delete(struct rdmareg_span_index *index,
			 struct rdmareg_span *span);

/*
 * Returns a lease, which is an I/O's reference to a span that covers all of
 * @sgl and grants @access, and fills @key. Returns NULL if there is no such
 * span. Any context.
 */
struct rdmareg_span *rdmareg_span_lease(struct rdmareg_span_index *index,
					struct scatterlist *sgl,
					unsigned int nents, unsigned int access,
					struct rdmareg_key *key);

/* Marks the span so that no later look-up finds it. Any context. */
void rdmareg_span_retire(struct rdmareg_span *span);
/* Any context. Retires the span, if any, whose key a peer has invalidated. */
void rdmareg_span_retire_key(const struct ib_pd *pd, u32 rkey);

#endif
