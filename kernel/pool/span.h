/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_SPAN_H
#define RDMAREG_POOL_SPAN_H

#include "span-types.h"

/* Checks @attr, and works out how a span with those attributes is divided. */
int rdmareg_span_layout(struct rdmareg_span_layout *layout,
			struct rdmareg_domain *domain,
			const struct rdmareg_span_attr *attr,
			struct rdmareg_error *err);

/*
 * Makes a span of the current process's pinned pages. The span may take the pages
 * over and leave @pin empty. The caller unpins @pin afterwards in either case.
 */
struct rdmareg_span *
rdmareg_span_create_pinned(struct rdmareg_domain *domain,
			   struct rdmareg_pin *pin, unsigned long addr,
			   size_t length, const struct rdmareg_span_attr *attr,
			   struct rdmareg_error *err);

/*
 * Revokes the span's regions and unpins its pages, even if I/Os hold leases. The
 * caller needs no reference, but must keep the span from being freed.
 */
int rdmareg_span_revoke(struct rdmareg_span *span, struct rdmareg_error *err);

/* Drops a lease. Any context: after the last reference, a worker frees the span. */
void rdmareg_span_put_async(struct rdmareg_span *span);
/* As rdmareg_span_remove(), but in any context. */
void rdmareg_span_remove_async(struct rdmareg_span *span);

#endif
