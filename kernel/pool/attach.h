/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_ATTACH_H
#define RDMAREG_POOL_ATTACH_H

#include "../base/client.h"

/* A process's hold on a span of a driver. It does not hold the driver. */
struct rdmareg_attachment;

/* For the current process. @name need not end within RDMAREG_NAME_MAX bytes. */
struct rdmareg_attachment *rdmareg_attach(const char *name, u64 addr,
					  u64 length, bool read_only,
					  struct rdmareg_error *err);
void rdmareg_attachment_get(struct rdmareg_attachment *attachment);
/* Sleeps. The last put removes the span. */
void rdmareg_attachment_put(struct rdmareg_attachment *attachment);
/* Bytes, until the driver withdraws. Any context. */
u64 rdmareg_attachment_pinned(const struct rdmareg_attachment *attachment);
int rdmareg_attachment_query(struct rdmareg_attachment *attachment,
			     struct rdmareg_span_info *info,
			     struct rdmareg_error *err);

void rdmareg_attach_init(void);

#endif
