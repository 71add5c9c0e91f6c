/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What conns and dgrams do alike. These functions set the cause of a failure and
 * leave the sentence to the caller. They accept a NULL endpoint, and refuse it.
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
void *rr_endpoint_create(struct rdmareg_domain *domain, unsigned long request,
			 struct rdmareg_ioc *hdr, uint32_t size,
			 const uint32_t *out_handle, void *context);
void rr_endpoint_close(struct rr_endpoint *ep);
int rr_endpoint_shutdown(struct rr_endpoint *ep);
int rr_endpoint_query(struct rr_endpoint *ep,
		      struct rdmareg_endpoint_info *info, size_t size);
int rr_endpoint_receive(struct rr_endpoint *ep, void *buf, size_t size,
			struct rdmareg_sender *sender, int timeout_ms);

/* op.c */
int rr_op_convert(const struct rr_endpoint *ep, const struct rdmareg_op *op,
		  struct rdmareg_ioc_op *out);
int rr_op_set_length(struct rdmareg_op *op, size_t length);
/*
 * Records the error message of a failed submission. @kind is "conn" or "dgram".
 */
int rr_cannot_submit(const char *kind, const char *device, unsigned int count);

/* ready.c */
void rr_ready_add(struct rr_endpoint *ep);
void rr_ready_remove(struct rr_endpoint *ep);

/*
 * turn.c, under ep->lock. Taking drops the lock while it waits, and takes that
 * time off *@timeout_ms. With @restart it waits through SA_RESTART handlers.
 */
int rr_turn_take(struct rr_endpoint *ep, int *timeout_ms, bool restart);
void rr_turn_give(struct rr_endpoint *ep);

/* queue.c */
void rr_queue_init(struct rr_endpoint *ep);
void rr_queue_destroy(struct rr_endpoint *ep);
int rr_queue_submit(struct rr_endpoint *ep, const struct rdmareg_op *ops,
		    unsigned int count);
int rr_queue_reap(struct rr_endpoint *ep,
		  struct rdmareg_completion *completions, unsigned int min,
		  unsigned int max, int timeout_ms);
int rr_queue_run(struct rr_endpoint *ep, const struct rdmareg_op *op,
		 uint64_t *value, int timeout_ms);

#pragma GCC visibility pop

#endif
