// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The passive side of making a conn. ep.stop_lock is held from the QP's creation until
 * the reply is sent.
 */
#include "../base/error.h"
#include "conn.h"
#include "listener.h"
#include "rxe-disconnect.h"

/* Returned for a connection request that cannot be accepted. We then try the next. */
#define SKIP_REQUEST 1

/*
 * rdma_init_qp_attr() fails once the peer has given up, even before we get its REJ
 * event.
 */
static bool peer_gave_up(struct rdmareg_conn *conn)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT };
	int mask = 0;

	return READ_ONCE(conn->failure.cause) ||
	       rdma_init_qp_attr(conn->id, &attr, &mask);
}

static int send_reply(struct rdmareg_conn *conn,
		      const struct rdmareg_request *request,
		      struct rdmareg_error *err)
{
	struct rdma_conn_param param;
	int ret;

	lockdep_assert_held(&conn->ep.stop_lock);

	if (rdmareg_cm_may_lose_mads(conn->ep.domain, conn->id))
		return SKIP_REQUEST;
	ret = rdmareg_conn_create_qp(conn, err);
	if (ret)
		return peer_gave_up(conn) ? SKIP_REQUEST : ret;

	param = rdmareg_conn_param(conn);
	param.responder_resources = min(param.responder_resources,
					request->responder_resources);
	param.initiator_depth = min(param.initiator_depth,
				    request->initiator_depth);
	ret = rdmareg_conn_add(conn, param.initiator_depth, err);
	if (ret)
		return peer_gave_up(conn) ? SKIP_REQUEST : ret;

	rdma_lock_handler(conn->id);
	ret = rdmareg_conn_ready_qp(conn, &param) ?:
						    rdma_accept(conn->id, &param);
	rdma_unlock_handler(conn->id);
	/* The peer gave up just now, or its request has invalid QP attributes. */
	if (ret == -EINVAL || ret == -ECONNRESET)
		return SKIP_REQUEST;
	if (ret)
		return rdmareg_fail_device(err, ret);
	conn->peer_contacted = true;
	return 0;
}

static int accept_next(struct rdmareg_conn *conn,
		       struct rdmareg_listener *listener,
		       struct rdmareg_timeout *timeout,
		       struct rdmareg_error *err)
{
	struct rdmareg_request request;
	int ret;

	ret = rdmareg_listener_take(listener, conn->ep.domain,
				    rdmareg_conn_event, conn, &request, timeout,
				    err);
	if (ret)
		return ret;
	conn->id = request.id;

	mutex_lock(&conn->ep.stop_lock);
	ret = send_reply(conn, &request, err);
	mutex_unlock(&conn->ep.stop_lock);
	return ret;
}

struct rdmareg_conn *
rdmareg_conn_accept(struct rdmareg_domain *domain,
		    struct rdmareg_listener *listener,
		    const struct rdmareg_endpoint_attr *attr, int timeout_ms,
		    struct rdmareg_error *err)
{
	static const struct rdmareg_endpoint_attr defaults;
	struct rdmareg_timeout timeout = rdmareg_timeout(timeout_ms);
	struct rdmareg_conn *conn;
	int ret;
	u8 tos;

	attr = attr ?: &defaults;
	if (attr->src)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	if (!listener)
		return ERR_PTR(rdmareg_fail(err,
					    RDMAREG_CAUSE_MISSING_ARGUMENT));

	/* An iWARP connection already has the listener's traffic class. */
	tos = attr->queue.tos ?: rdmareg_listener_tos(listener);
	if (tos != rdmareg_listener_tos(listener) &&
	    rdma_protocol_iwarp(domain->device,
				rdma_start_port(domain->device)))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE));

	do {
		/* Allocate first, so that a failure here does not use up a request. */
		conn = rdmareg_conn_alloc(domain, attr, err);
		if (IS_ERR(conn))
			return conn;
		conn->tos = tos;
		ret = accept_next(conn, listener, &timeout, err);
		if (!ret)
			return conn;
		rdmareg_conn_destroy(conn);
		if (ret == SKIP_REQUEST)
			ret = rdmareg_may_wait(&timeout, err);
	} while (!ret);
	return ERR_PTR(ret);
}
EXPORT_SYMBOL_GPL(rdmareg_conn_accept);
