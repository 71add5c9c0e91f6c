/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_COMPLETION_H
#define RDMAREG_TRANSPORT_COMPLETION_H

#include "endpoint-types.h"

/* Where a batch of completions goes. If store fails, the whole batch stays queued. */
struct rdmareg_completion_sink {
	int (*store)(struct rdmareg_completion_sink *sink, unsigned int index,
		     const struct rdmareg_completion *completion,
		     struct rdmareg_error *err);
};

/* The completion handler of every send queue entry. */
void rdmareg_send_done(struct ib_cq *cq, struct ib_wc *wc);
/* Completes every remaining operation as flushed. Needs ep->lock. */
void rdmareg_send_flush(struct rdmareg_endpoint *ep);

/*
 * Finds the region with the lowest ID, of *@index or more, that operations are using,
 * and counts those operations. This is the holder callback of struct
 * rdmareg_member_ops, for a conn.
 */
bool rdmareg_send_holder(struct rdmareg_endpoint *ep, u32 *index,
			 struct rdmareg_holder *holder);

/* Like rdmareg_conn_reap(), for any endpoint and any sink. */
int rdmareg_reap(struct rdmareg_endpoint *ep,
		 struct rdmareg_completion_sink *sink, unsigned int min,
		 unsigned int max, int timeout_ms, struct rdmareg_error *err);

#endif
