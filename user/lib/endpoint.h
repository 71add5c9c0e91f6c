/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An endpoint is a conn (a reliable connection) or a dgram (a datagram QP).
 * Unless noted, a function that fails records the cause and leaves the message
 * to its caller (see error.h).
 */
#ifndef RDMAREG_LIB_ENDPOINT_H
#define RDMAREG_LIB_ENDPOINT_H

#include "objects.h"

#pragma GCC visibility push(hidden)

#define rr_missing_endpoint() rr_missing("the endpoint")

static inline const char *rr_device_of(const struct rr_endpoint *ep)
{
	return rr_device(ep ? ep->domain : NULL);
}

/* endpoint.c */
int rr_endpoint_attr(struct rdmareg_endpoint_attr *copy,
		     const struct rdmareg_endpoint_attr *attr);
/*
 * Returns a conn or dgram. @out_handle points into the ioctl struct that starts
 * with @hdr.
 */
void *rr_endpoint_create(struct rdmareg_domain *domain, unsigned long request,
			 struct rdmareg_ioc *hdr, uint32_t size,
			 const uint32_t *out_handle, void *context);
void rr_endpoint_close(struct rr_endpoint *ep);

/*
 * These record the message too. @kind is "conn" or "dgram", which the message
 * needs even if @ep is NULL.
 */
int rr_endpoint_shutdown(struct rr_endpoint *ep, const char *kind);
int rr_endpoint_query(struct rr_endpoint *ep, const char *kind,
		      struct rdmareg_endpoint_info *info, size_t size);
int rr_endpoint_submit(struct rr_endpoint *ep, const char *kind,
		       const struct rdmareg_op *ops, unsigned int count);
int rr_endpoint_reap(struct rr_endpoint *ep, const char *kind,
		     struct rdmareg_completion *completions, unsigned int min,
		     unsigned int max, int timeout_ms);
int rr_endpoint_receive(struct rr_endpoint *ep, const char *kind, void *buf,
			size_t size, struct rdmareg_sender *sender,
			int timeout_ms);

/* op.c */
int rr_op_convert(const struct rr_endpoint *ep, const struct rdmareg_op *op,
		  struct rdmareg_ioc_op *out);
int rr_op_set_length(struct rdmareg_op *op, size_t length);

/* ready.c */
void rr_ready_add(struct rr_endpoint *ep);
void rr_ready_remove(struct rr_endpoint *ep);

/*
 * serial.c. Call these with ep->lock held. rr_serial_lock() drops ep->lock while
 * it waits, and subtracts the wait from *@timeout_ms. With @restart, it keeps
 * waiting after a signal handler that has SA_RESTART.
 */
int rr_serial_lock(struct rr_endpoint *ep, int *timeout_ms, bool restart);
void rr_serial_unlock(struct rr_endpoint *ep);

/* queue.c. Those that return an int fail for a NULL @ep. */
void rr_queue_init(struct rr_endpoint *ep);
void rr_queue_destroy(struct rr_endpoint *ep);
int rr_queue_submit(struct rr_endpoint *ep, const struct rdmareg_op *ops,
		    unsigned int count);
int rr_queue_reap(struct rr_endpoint *ep,
		  struct rdmareg_completion *completions, unsigned int min,
		  unsigned int max, int timeout_ms);
/*
 * Submits @op and waits for its completion. @value, if not NULL, gets an
 * atomic's result.
 */
int rr_queue_run(struct rr_endpoint *ep, const struct rdmareg_op *op,
		 uint64_t *value, int timeout_ms);

#pragma GCC visibility pop

#endif
