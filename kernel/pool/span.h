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
 * As rdmareg_span_create_arena(), for a caller that has checked for late access. The
 * span takes a reference of its own. If @arena is private, it serves only this span.
 */
struct rdmareg_span *rdmareg_span_cut(struct rdmareg_domain *domain,
				      struct rdmareg_arena *arena, u64 offset,
				      u64 length,
				      const struct rdmareg_span_attr *attr,
				      struct rdmareg_error *err);

/*
 * Revokes the span's regions and unpins its own pages, even if I/Os hold leases. The
 * caller needs no reference, but must keep the span from being freed.
 */
int rdmareg_span_revoke(struct rdmareg_span *span, struct rdmareg_error *err);

/* Any context. A worker frees a removed span after its last lease. */
void rdmareg_span_end_lease(struct rdmareg_span *span);
/* As rdmareg_span_remove(), but in any context. */
void rdmareg_span_remove_async(struct rdmareg_span *span);

#endif
