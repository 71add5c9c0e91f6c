/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_ATTACH_H
#define RDMAREG_POOL_ATTACH_H

#include "../base/client.h"

/* A process's handle on a span in a driver's domain. The driver can take the span back. */
struct rdmareg_attachment;

/* Attaches a buffer of the current process. @name may lack its terminating NUL. */
struct rdmareg_attachment *rdmareg_attach(const char *name, u64 addr,
					  u64 length, bool read_only,
					  struct rdmareg_error *err);
/* Likewise attaches part of an arena, which the span then holds. */
struct rdmareg_attachment *
rdmareg_attach_arena(const char *name, struct rdmareg_arena *arena, u64 offset,
		     u64 length, bool read_only, struct rdmareg_error *err);
void rdmareg_attachment_get(struct rdmareg_attachment *attachment);
/* Sleeps. The last put removes the span. */
void rdmareg_attachment_put(struct rdmareg_attachment *attachment);
/* Returns the pinned bytes, or 0 once the attach point is withdrawn. Any context. */
u64 rdmareg_attachment_pinned(const struct rdmareg_attachment *attachment);
int rdmareg_attachment_query(struct rdmareg_attachment *attachment,
			     struct rdmareg_span_info *info,
			     struct rdmareg_error *err);

void rdmareg_attach_init(void);

#endif
