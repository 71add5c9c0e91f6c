/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_SEND_H
#define RDMAREG_TRANSPORT_SEND_H

#include <linux/sockptr.h>

#include "endpoint-types.h"

/* Where a batch of operations comes from: a kernel array, or user memory. */
struct rdmareg_op_source {
	/*
	 * Fills @op with an operation that passed rdmareg_op_check(), and points @data
	 * to its message. It takes a reference to the operation's region or AH.
	 */
	int (*fetch)(struct rdmareg_op_source *source,
		     const struct rdmareg_endpoint *ep, unsigned int index,
		     struct rdmareg_op *op, sockptr_t *data,
		     struct rdmareg_error *err);
};

void rdmareg_send_init(struct rdmareg_send_queue *sq);
int rdmareg_send_alloc(struct rdmareg_endpoint *ep, unsigned int depth,
		       struct rdmareg_error *err);
void rdmareg_send_free(struct rdmareg_endpoint *ep);

/* Call this when the QP is ready. Until then, operations are held back. */
void rdmareg_send_open(struct rdmareg_endpoint *ep);
/* Call this after the endpoint has ended. Once it returns, nothing more is posted. */
void rdmareg_send_close(struct rdmareg_endpoint *ep);

/* Like rdmareg_conn_submit(), for any endpoint and any source. */
int rdmareg_submit(struct rdmareg_endpoint *ep,
		   struct rdmareg_op_source *source, unsigned int count,
		   struct rdmareg_error *err);

#endif
