/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_ENDPOINT_H
#define RDMAREG_TRANSPORT_ENDPOINT_H

#include <linux/sizes.h>

#include "completion.h"
#include "op.h"
#include "receive.h"
#include "send.h"
#include "state.h"

#define RDMAREG_MAX_MESSAGE SZ_4K

/*
 * Allocates an object of @size bytes that starts with an endpoint, and sets up all
 * of the endpoint but its QP. @max_message is the most that @attr may ask for.
 */
void *rdmareg_endpoint_create(size_t size,
			      const struct rdmareg_endpoint_ops *ops,
			      struct rdmareg_domain *domain,
			      const struct rdmareg_endpoint_attr *attr,
			      u32 max_message, struct rdmareg_error *err);
/* Creates ep->qp on ep->port. @handler's context is @ep. Needs stop_lock. */
int rdmareg_endpoint_create_qp(struct rdmareg_endpoint *ep,
			       void (*handler)(struct ib_event *event,
					       void *context),
			       struct rdmareg_error *err);
/* For ops->destroy. Destroys the QP if there is one, and returns the driver's error. */
int rdmareg_endpoint_destroy_qp(struct rdmareg_endpoint *ep);
/* Makes the endpoint a member of its domain, so that listings show it. */
int rdmareg_endpoint_add(struct rdmareg_endpoint *ep,
			 struct rdmareg_error *err);

static inline void rdmareg_endpoint_get(struct rdmareg_endpoint *ep)
{
	refcount_inc(&ep->refs);
}

/* The next five calls sleep. */
void rdmareg_endpoint_put(struct rdmareg_endpoint *ep);
/* Ends and stops the endpoint. */
void rdmareg_endpoint_shutdown(struct rdmareg_endpoint *ep);
/* Shuts the endpoint down. After that, its owner is never notified again. */
void rdmareg_endpoint_close(struct rdmareg_endpoint *ep);
/* Closes the endpoint and puts it. */
void rdmareg_endpoint_destroy(struct rdmareg_endpoint *ep);
/* Waits up to @ms for the posted operations to complete. */
void rdmareg_endpoint_linger(struct rdmareg_endpoint *ep, unsigned int ms);

/* This call takes no lock. */
void rdmareg_endpoint_query(struct rdmareg_endpoint *ep,
			    struct rdmareg_endpoint_info *info);

#endif
