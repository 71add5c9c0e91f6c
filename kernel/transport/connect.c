// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The active side of making a conn. */
#include <rdma/ib_cm.h>

#include "../base/error.h"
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

static int resolve(struct rdmareg_conn *conn, struct rdmareg_ip *dst,
		   struct rdmareg_ip *src, struct rdmareg_timeout *timeout,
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

static int establish(struct rdmareg_conn *conn, struct rdmareg_ip *dst,
		     struct rdmareg_ip *src, struct rdmareg_timeout *timeout,
		     struct rdmareg_error *err)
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
		conn->max_mtu = mtu;
		ret = rdmareg_ip_read_ends(&to, &from, dst, attr->src, &why);
		/* For a loopback address, rdma_cm would pick any device. */
		if (!ret && rdmareg_ip_is_loopback(&to.addr))
			ret = rdmareg_fail(&why, RDMAREG_CAUSE_OTHER_DEVICE);
		if (!ret)
			ret = establish(conn, &to, &from, &timeout, &why);
		if (!ret)
			return conn;
		mtu = ret == -ECONNREFUSED ? smaller_mtu(conn) : 0;
		rdmareg_conn_destroy(conn);
	} while (mtu);
	return ERR_PTR(rdmareg_fail_as(err, &why));
}
EXPORT_SYMBOL_GPL(rdmareg_conn_connect);
