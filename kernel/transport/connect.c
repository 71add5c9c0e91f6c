// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The active side of making a conn. */
#include <rdma/ib_cm.h>

#include "../core/error.h"
#include "../core/route.h"
#include "conn.h"

struct goal {
	struct rdmareg_conn *conn;
	enum rdmareg_conn_stage stage;
	struct rdmareg_error failure;
};

/* Not ep.ended: a refusal flushes the QP before its reason is told. */
static bool settled(void *arg)
{
	struct goal *goal = arg;
	struct rdmareg_conn *conn = goal->conn;
	unsigned long flags;
	bool reached;

	spin_lock_irqsave(&conn->ep.lock, flags);
	reached = conn->stage >= goal->stage;
	if (!reached)
		goal->failure = conn->failure;
	spin_unlock_irqrestore(&conn->ep.lock, flags);
	return reached || goal->failure.cause;
}

static int await(struct rdmareg_conn *conn, enum rdmareg_conn_stage stage,
		 struct rdmareg_timeout *timeout, struct rdmareg_error *err)
{
	struct goal goal = { .conn = conn, .stage = stage };
	int ret;

	ret = rdmareg_wait(conn->ep.domain, &conn->ep.send.wait, settled, &goal,
			   timeout, err);
	if (ret || !goal.failure.cause)
		return ret;
	return rdmareg_fail_as(err, &goal.failure);
}

static int resolve(struct rdmareg_conn *conn, const struct sockaddr *dst,
		   const struct sockaddr *src, struct rdmareg_timeout *timeout,
		   struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = conn->ep.domain;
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
	if (src) {
		ret = rdmareg_cm_bind(id, src, err);
		if (ret)
			return ret;
	}

	rdmareg_route_solicit(&id->route.addr, dst, timeout);
	ret = rdma_resolve_addr(id, NULL, dst, RDMAREG_RESOLVE_TIMEOUT_MS);
	if (ret)
		return rdmareg_fail_resolve(err, ret);
	ret = await(conn, RDMAREG_CONN_HAS_ADDRESS, timeout, err);
	if (ret)
		return ret;
	if (id->device != domain->device)
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DEVICE);

	ret = rdma_resolve_route(id, RDMAREG_RESOLVE_TIMEOUT_MS);
	if (ret)
		return rdmareg_fail_resolve(err, ret);
	return await(conn, RDMAREG_CONN_HAS_ROUTE, timeout, err);
}

static int send_request(struct rdmareg_conn *conn, struct rdmareg_error *err)
{
	struct rdma_conn_param param = rdmareg_conn_param(conn);
	int ret;

	lockdep_assert_held(&conn->ep.stop_lock);

	ret = rdmareg_conn_create_qp(conn, err);
	if (ret)
		return ret;
	if (conn->max_mtu)
		conn->id->route.path_rec->mtu = conn->max_mtu;
	ret = rdma_connect(conn->id, &param);
	/* Software iWARP connects its socket within the call. */
	if (ret == -ECONNREFUSED)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_REFUSED, -ret);
	if (ret)
		return rdmareg_fail_device(err, ret);
	conn->offered = true;
	return 0;
}

static int establish(struct rdmareg_conn *conn, const struct sockaddr *dst,
		     const struct sockaddr *src,
		     struct rdmareg_timeout *timeout, struct rdmareg_error *err)
{
	int ret;

	if (!timeout->ms)
		return rdmareg_fail(err, RDMAREG_CAUSE_TIMEOUT);
	ret = resolve(conn, dst, src, timeout, err);
	if (ret)
		return ret;

	mutex_lock(&conn->ep.stop_lock);
	ret = send_request(conn, err);
	mutex_unlock(&conn->ep.stop_lock);
	if (ret)
		return ret;

	ret = await(conn, RDMAREG_CONN_ESTABLISHED, timeout, err);
	if (ret)
		return ret;
	return rdmareg_conn_publish(conn, conn->initiator_depth, err);
}

static int check_ends(const struct sockaddr *dst, const struct sockaddr *src,
		      struct rdmareg_error *err)
{
	int ret = rdmareg_ip_check(dst, src, err);

	if (ret)
		return ret;
	/* For either of these, rdma_cm would pick a device of its own. */
	if (rdmareg_ip_is_any(dst))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_DESTINATION);
	if (rdmareg_ip_is_loopback(dst))
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DEVICE);
	return 0;
}

/* The path MTU to offer next if the peer refused this conn's, and else 0. */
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
	struct rdmareg_error why;
	enum ib_mtu mtu = 0;
	int ret;

	attr = attr ?: &defaults;
	do {
		conn = rdmareg_conn_alloc(domain, attr, err);
		if (IS_ERR(conn))
			return conn;
		conn->tos = attr->queue.tos;
		conn->max_mtu = mtu;
		ret = check_ends(dst, attr->src, &why);
		if (!ret)
			ret = establish(conn, dst, attr->src, &timeout, &why);
		if (!ret)
			return conn;
		mtu = ret == -ECONNREFUSED ? smaller_mtu(conn) : 0;
		rdmareg_conn_destroy(conn);
	} while (mtu);
	return ERR_PTR(rdmareg_fail_as(err, &why));
}
EXPORT_SYMBOL_GPL(rdmareg_conn_connect);
