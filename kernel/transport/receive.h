/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_RECEIVE_H
#define RDMAREG_TRANSPORT_RECEIVE_H

#include <linux/sockptr.h>

#include "endpoint-types.h"

void rdmareg_receive_init(struct rdmareg_receive_queue *rq);
int rdmareg_receive_alloc(struct rdmareg_endpoint *ep, unsigned int depth,
			  struct rdmareg_error *err);
void rdmareg_receive_free(struct rdmareg_endpoint *ep);

/* Posts every entry. The QP must have left the reset state. */
int rdmareg_receive_start(struct rdmareg_endpoint *ep,
			  struct rdmareg_error *err);

/* Like rdmareg_dgram_receive(). On a conn, only @sender->immediate is filled in. */
int rdmareg_receive(struct rdmareg_endpoint *ep, sockptr_t buf, size_t size,
		    struct rdmareg_sender *sender, int timeout_ms,
		    struct rdmareg_error *err);

#endif
