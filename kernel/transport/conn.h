/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_CONN_H
#define RDMAREG_TRANSPORT_CONN_H

#include "cm-addr.h"
#include "endpoint.h"
#include "rnr-backoff.h"

/* How long a next hop, or the subnet manager, has to respond. */
#define RDMAREG_RESOLVE_TIMEOUT_MS 5000

enum rdmareg_conn_stage {
	RDMAREG_CONN_NEW,
	RDMAREG_CONN_ADDR_RESOLVED,
	RDMAREG_CONN_ROUTE_RESOLVED,
	RDMAREG_CONN_ESTABLISHED,
};

struct rdmareg_conn {
	struct rdmareg_endpoint ep;
	struct rdma_cm_id *id;
	u8 tos; /* 0 leaves the choice to rdma_cm */
	bool peer_contacted; /* a request or a reply was sent; under ep.stop_lock */
	struct rdmareg_backoff backoff;

	/* rdma_cm's events set these under ep.lock, and wake ep.send.wait. */
	enum rdmareg_conn_stage stage;
	struct rdmareg_error failure; /* the first event that ended the conn */

	u8 initiator_depth; /* what the peer's reply allows; valid once established */
};

/* Makes a conn that has no id yet. The id's handler must be rdmareg_conn_event(). */
struct rdmareg_conn *
rdmareg_conn_alloc(struct rdmareg_domain *domain,
		   const struct rdmareg_endpoint_attr *attr,
		   struct rdmareg_error *err);
int rdmareg_conn_event(struct rdma_cm_id *id, struct rdma_cm_event *event);

/* Creates the QP and posts its receives. Needs ep.stop_lock. */
int rdmareg_conn_create_qp(struct rdmareg_conn *conn,
			   struct rdmareg_error *err);
/*
 * Moves the QP to the state in which it can be connected. @reply is what the passive
 * side is about to send, and NULL on the active side. Returns the driver's error.
 */
int rdmareg_conn_ready_qp(struct rdmareg_conn *conn,
			  const struct rdma_conn_param *reply);
/* The conn's QP number, and the most that the device can offer a peer. */
struct rdma_conn_param rdmareg_conn_param(const struct rdmareg_conn *conn);
/*
 * Makes the conn a member of its domain. @initiator_depth is how many reads and
 * atomics the peer agreed to handle at once.
 */
int rdmareg_conn_add(struct rdmareg_conn *conn, u8 initiator_depth,
		     struct rdmareg_error *err);

/* Reports @ret, rdma_cm's failure to resolve an address or a route. */
int rdmareg_fail_resolve(struct rdmareg_error *err, int ret);

#endif
