/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_CONN_H
#define RDMAREG_TRANSPORT_CONN_H

#include "cm.h"
#include "endpoint.h"

/* How long a next hop, or the subnet manager, has to answer. */
#define RDMAREG_RESOLVE_TIMEOUT_MS 5000

enum rdmareg_conn_stage {
	RDMAREG_CONN_NEW,
	RDMAREG_CONN_HAS_ADDRESS,
	RDMAREG_CONN_HAS_ROUTE,
	RDMAREG_CONN_ESTABLISHED,
};

struct rdmareg_conn {
	struct rdmareg_endpoint ep;
	struct rdma_cm_id *id;
	u8 tos; /* 0 leaves the choice to rdma_cm */
	enum ib_mtu max_mtu; /* for the path that connect offers, or 0 */
	bool offered; /* a request or reply went out; under ep.stop_lock */

	/* What rdma_cm has said; under ep.lock, and told on ep.send.wait. */
	enum rdmareg_conn_stage stage;
	struct rdmareg_error failure;
	u8 initiator_depth; /* as the peer's reply allows */
};

/* Makes a conn with no id. The id's handler is rdmareg_conn_event(). */
struct rdmareg_conn *
rdmareg_conn_alloc(struct rdmareg_domain *domain,
		   const struct rdmareg_endpoint_attr *attr,
		   struct rdmareg_error *err);
int rdmareg_conn_event(struct rdma_cm_id *id, struct rdma_cm_event *event);

/* Makes the QP and posts its receives. Under ep.stop_lock. */
int rdmareg_conn_create_qp(struct rdmareg_conn *conn,
			   struct rdmareg_error *err);
/* The most that the device can offer a peer. */
struct rdma_conn_param rdmareg_conn_param(const struct rdmareg_conn *conn);
/* @initiator_depth is how many reads and atomics the peer agreed to take. */
int rdmareg_conn_publish(struct rdmareg_conn *conn, u8 initiator_depth,
			 struct rdmareg_error *err);

/* For @ret, the failure to resolve an address or a route. */
int rdmareg_fail_resolve(struct rdmareg_error *err, int ret);

#endif
