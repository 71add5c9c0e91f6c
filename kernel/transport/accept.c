// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The passive side of making a conn. */
#include "../base/error.h"
#include "conn.h"
#include "goodbye.h"
#include "listener.h"

/* Not a failure of the call, which goes on to the next request. */
#define REQUEST_LAPSED 1

/* The CM knows that a peer gave up a little before its event arrives. */
static bool peer_gave_up(struct rdmareg_conn *conn)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT };
	int mask;

	return READ_ONCE(conn->failure.cause) ||
	       rdma_init_qp_attr(conn->id, &attr, &mask);
}

static int move_qp(struct rdmareg_conn *conn, enum ib_qp_state state,
		   const struct rdma_conn_param *param)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, ret;

	ret = rdma_init_qp_attr(conn->id, &attr, &mask);
	if (ret)
		return ret;
	if (mask & IB_QP_AV)
		rdma_ah_retrieve_grh(&attr.ah_attr)->traffic_class = conn->tos;
	attr.max_dest_rd_atomic = param->responder_resources;
	attr.max_rd_atomic = param->initiator_depth;
	return ib_modify_qp(conn->ep.qp, &attr, mask);
}

/*
 * rdma_accept() gives the QP the traffic class of the peer's request, and a QP's
 * path cannot change afterwards. So we make its transitions ourselves, and hide
 * the QP from rdma_cm meanwhile. The caller holds the id's handler lock.
 */
static int accept_with_tos(struct rdmareg_conn *conn,
			   struct rdma_conn_param *param)
{
	int ret;

	ret = move_qp(conn, IB_QPS_INIT, param)	       ?:
		      move_qp(conn, IB_QPS_RTR, param) ?:
		      move_qp(conn, IB_QPS_RTS, param);
	if (ret)
		return ret;
	param->qp_num = conn->ep.qp->qp_num;
	conn->id->qp = NULL;
	ret = rdma_accept(conn->id, param);
	conn->id->qp = conn->ep.qp;
	return ret;
}

static int send_reply(struct rdmareg_conn *conn,
		      const struct rdmareg_request *request,
		      struct rdmareg_error *err)
{
	struct rdma_conn_param param = rdmareg_conn_param(conn);
	int ret;

	lockdep_assert_held(&conn->ep.stop_lock);

	if (rdmareg_cm_must_take_turns(conn->id))
		return REQUEST_LAPSED;
	param.responder_resources = min(param.responder_resources,
					request->responder_resources);
	param.initiator_depth = min(param.initiator_depth,
				    request->initiator_depth);

	ret = rdmareg_conn_create_qp(conn, err);
	if (!ret)
		ret = rdmareg_conn_publish(conn, param.initiator_depth, err);
	if (ret)
		return peer_gave_up(conn) ? REQUEST_LAPSED : ret;

	rdma_lock_handler(conn->id);
	if (conn->tos && rdma_protocol_roce(conn->id->device, conn->ep.port))
		ret = accept_with_tos(conn, &param);
	else
		ret = rdma_accept(conn->id, &param);
	rdma_unlock_handler(conn->id);
	/* The peer gave up just now, or asked for what no QP can be. */
	if (ret == -EINVAL || ret == -ECONNRESET)
		return REQUEST_LAPSED;
	if (ret)
		return rdmareg_fail_device(err, ret);
	conn->offered = true;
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

	/* An iWARP connection has its class before we hear of it. */
	tos = attr->queue.tos ?: rdmareg_listener_tos(listener);
	if (tos != rdmareg_listener_tos(listener) &&
	    rdma_protocol_iwarp(domain->device,
				rdma_start_port(domain->device)))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE));

	do {
		/* First, so that bad sizes or no memory cost no request. */
		conn = rdmareg_conn_alloc(domain, attr, err);
		if (IS_ERR(conn))
			return conn;
		conn->tos = tos;
		ret = accept_next(conn, listener, &timeout, err);
		if (!ret)
			return conn;
		rdmareg_conn_destroy(conn);
		if (ret == REQUEST_LAPSED)
			ret = rdmareg_may_wait(&timeout, err);
	} while (!ret);
	return ERR_PTR(ret);
}
EXPORT_SYMBOL_GPL(rdmareg_conn_accept);
