// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The active side of making a conn. ep.stop_lock is held from the QP's creation until
 * the request is sent.
 */
#include <rdma/ib_cm.h>

#include "../base/error.h"
#include "conn.h"

struct connect_waiter {
	struct rdmareg_conn *conn;
	enum rdmareg_conn_stage stage;
	struct rdmareg_error failure;
};

/*
 * This tests conn->failure and not ep.ended. A driver may flush the QP, and so end the
 * endpoint, before the event that gives the reason for a refusal.
 */
static bool connect_wait_is_over(void *arg)
{
	struct connect_waiter *waiter = arg;
	struct rdmareg_conn *conn = waiter->conn;
	unsigned long flags;
	bool reached;

	spin_lock_irqsave(&conn->ep.lock, flags);
	reached = conn->stage >= waiter->stage;
	if (!reached)
		waiter->failure = conn->failure;
	spin_unlock_irqrestore(&conn->ep.lock, flags);
	return reached || waiter->failure.cause;
}

static int connect_wait(struct rdmareg_conn *conn,
			enum rdmareg_conn_stage stage,
			struct rdmareg_timeout *timeout,
			struct rdmareg_error *err)
{
	struct connect_waiter waiter = { .conn = conn, .stage = stage };
	int ret;

	ret = rdmareg_wait(conn->ep.domain, &conn->ep.send.wait,
			   connect_wait_is_over, &waiter, timeout, err);
	if (ret || !waiter.failure.cause)
		return ret;
	return rdmareg_fail_as(err, &waiter.failure);
}

static int connect_resolve(struct rdmareg_conn *conn, struct rdmareg_ip *dst,
			   struct rdmareg_ip *src,
			   struct rdmareg_timeout *timeout,
			   struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = conn->ep.domain;
	union rdmareg_ip_sockaddr to, from;
	struct rdma_cm_id *id;
	int ret;

	id = __rdma_create_kernel_id(rdmareg_domain_net(domain),
				     rdmareg_conn_event, conn, RDMA_PS_TCP,
				     IB_QPT_RC, rdmareg_domain_label(domain));
	if (IS_ERR(id))
		return rdmareg_fail_device(err, PTR_ERR(id));
	conn->id = id;
	if (conn->tos)
		rdma_set_service_type(id, conn->tos);
	ret = rdmareg_cm_prepare(id, domain, dst, src, timeout, err);
	if (ret)
		return ret;
	ret = rdma_resolve_addr(id, rdmareg_ip_write(&from, src),
				rdmareg_ip_write(&to, dst),
				RDMAREG_RESOLVE_TIMEOUT_MS);
	if (ret)
		return rdmareg_fail_resolve(err, ret);
	ret = connect_wait(conn, RDMAREG_CONN_ADDR_RESOLVED, timeout, err);
	if (ret)
		return ret;
	if (id->device != domain->device)
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DEVICE);

	ret = rdma_resolve_route(id, RDMAREG_RESOLVE_TIMEOUT_MS);
	if (ret)
		return rdmareg_fail_resolve(err, ret);
	return connect_wait(conn, RDMAREG_CONN_ROUTE_RESOLVED, timeout, err);
}

/* @mtu is the path MTU to ask for, or 0 for the route's own. */
static int send_request(struct rdmareg_conn *conn, enum ib_mtu mtu,
			struct rdmareg_error *err)
{
	struct rdma_conn_param param;
	int ret;

	lockdep_assert_held(&conn->ep.stop_lock);

	ret = rdmareg_conn_create_qp(conn, err);
	if (ret)
		return ret;
	/* iWARP needs the QP ready now. Other transports wait for the peer's reply. */
	ret = conn->ep.iwarp ? rdmareg_conn_ready_qp(conn, NULL) : 0;
	if (ret)
		return rdmareg_fail_device(err, ret);

	if (mtu)
		conn->id->route.path_rec->mtu = mtu;
	param = rdmareg_conn_param(conn);
	ret = rdma_connect(conn->id, &param);
	/* An iWARP driver may make its TCP connection within that call. */
	if (ret == -ECONNREFUSED)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_REFUSED, -ret);
	if (ret)
		return rdmareg_fail_device(err, ret);
	conn->peer_contacted = true;
	return 0;
}

static int connect_once(struct rdmareg_conn *conn, struct rdmareg_ip *dst,
			struct rdmareg_ip *src, enum ib_mtu mtu,
			struct rdmareg_timeout *timeout,
			struct rdmareg_error *err)
{
	int ret;

	if (!timeout->ms)
		return rdmareg_fail(err, RDMAREG_CAUSE_TIMEOUT);
	ret = connect_resolve(conn, dst, src, timeout, err);
	if (ret)
		return ret;

	mutex_lock(&conn->ep.stop_lock);
	ret = send_request(conn, mtu, err);
	mutex_unlock(&conn->ep.stop_lock);
	if (ret)
		return ret;

	ret = connect_wait(conn, RDMAREG_CONN_ESTABLISHED, timeout, err);
	if (ret)
		return ret;
	return rdmareg_conn_add(conn, conn->initiator_depth, err);
}

/* If the peer refused the path MTU, returns the next smaller one. Otherwise returns 0. */
static enum ib_mtu smaller_mtu(const struct rdmareg_conn *conn)
{
	if (conn->failure.value != IB_CM_REJ_INVALID_MTU || conn->ep.iwarp)
		return 0;
	return conn->id->route.path_rec->mtu - 1;
}

struct rdmareg_conn *
rdmareg_conn_connect(struct rdmareg_domain *domain, const struct sockaddr *dst,
		     const struct rdmareg_endpoint_attr *attr, int timeout_ms,
		     struct rdmareg_error *err)
{
	static const struct rdmareg_endpoint_attr defaults;
	struct rdmareg_timeout timeout = rdmareg_timeout(timeout_ms);
	struct rdmareg_conn *conn;
	struct rdmareg_ip to, from;
	struct rdmareg_error why;
	enum ib_mtu mtu = 0;
	int ret;

	attr = attr ?: &defaults;
	do {
		conn = rdmareg_conn_alloc(domain, attr, err);
		if (IS_ERR(conn))
			return conn;
		conn->tos = attr->queue.tos;
		ret = rdmareg_ip_read_ends(&to, &from, dst, attr->src, &why);
		/* For a loopback address, rdma_cm would pick any device. */
		if (!ret && rdmareg_ip_is_loopback(&to.addr))
			ret = rdmareg_fail(&why, RDMAREG_CAUSE_OTHER_DEVICE);
		if (!ret)
			ret = connect_once(conn, &to, &from, mtu, &timeout,
					   &why);
		if (!ret)
			return conn;
		mtu = ret == -ECONNREFUSED ? smaller_mtu(conn) : 0;
		rdmareg_conn_destroy(conn);
	} while (mtu);
	return ERR_PTR(rdmareg_fail_as(err, &why));
}
EXPORT_SYMBOL_GPL(rdmareg_conn_connect);
