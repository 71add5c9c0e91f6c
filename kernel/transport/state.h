/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_STATE_H
#define RDMAREG_TRANSPORT_STATE_H

#include "../base/wait.h"
#include "endpoint-types.h"

/*
 * Ends the endpoint and queues its stop, in any context. The first cause is kept,
 * except that a more exact one replaces RDMAREG_CAUSE_ENDED until the stop.
 */
void rdmareg_endpoint_end(struct rdmareg_endpoint *ep,
			  enum rdmareg_cause cause);
void rdmareg_endpoint_end_locked(struct rdmareg_endpoint *ep,
				 enum rdmareg_cause cause);
/* The handler of a QP's asynchronous events. @context is the endpoint. */
void rdmareg_endpoint_qp_event(struct ib_event *event, void *context);
/* Tells the owner of a completion, a message or the end. Needs ep->lock. */
void rdmareg_endpoint_notify(struct rdmareg_endpoint *ep);

/* The cause to report for a completion that failed with @status. */
enum rdmareg_cause rdmareg_status_cause(enum ib_wc_status status);
/* The cause to report for a post that failed with @ret. */
enum rdmareg_cause rdmareg_post_cause(const struct rdmareg_endpoint *ep,
				      int ret);
/* Fails a call that was made on an endpoint that has ended. */
int rdmareg_endpoint_fail(const struct rdmareg_endpoint *ep,
			  struct rdmareg_error *err);

/*
 * Like rdmareg_wait(), for the condition @has(@ep, @count), which runs under
 * ep->lock. It also fails once the endpoint has stopped.
 */
int rdmareg_endpoint_wait(struct rdmareg_endpoint *ep, wait_queue_head_t *wq,
			  bool (*has)(struct rdmareg_endpoint *ep,
				      unsigned int count),
			  unsigned int count, struct rdmareg_timeout *timeout,
			  struct rdmareg_error *err);

/* Returns the RDMAREG_EVENT_* flags that hold now. It takes no lock. */
u32 rdmareg_endpoint_events(struct rdmareg_endpoint *ep);

#endif
