// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The active side of making a conn. */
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
		     const struct sockaddr *src, int timeout_ms,
		     struct rdmareg_error *err)
{
	struct rdmareg_timeout timeout = rdmareg_timeout(timeout_ms);
	int ret;

	if (!timeout_ms)
		return rdmareg_fail(err, RDMAREG_CAUSE_TIMEOUT);
	ret = resolve(conn, dst, src, &timeout, err);
	if (ret)
		return ret;

	mutex_lock(&conn->ep.stop_lock);
	ret = send_request(conn, err);
	mutex_unlock(&conn->ep.stop_lock);
	if (ret)
		return ret;

	ret = await(conn, RDMAREG_CONN_ESTABLISHED, &timeout, err);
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

struct rdmareg_conn *
rdmareg_conn_connect(struct rdmareg_domain *domain, const struct sockaddr *dst,
		     const struct rdmareg_endpoint_attr *attr, int timeout_ms,
		     struct rdmareg_error *err)
{
	static const struct rdmareg_endpoint_attr defaults;
	struct rdmareg_conn *conn;
	int ret;

	attr = attr ?: &defaults;
	conn = rdmareg_conn_alloc(domain, attr, err);
	if (IS_ERR(conn))
		return conn;
	ret = check_ends(dst, attr->src, err);
	if (!ret)
		ret = establish(conn, dst, attr->src, timeout_ms, err);
	if (ret) {
		rdmareg_conn_destroy(conn);
		return ERR_PTR(ret);
	}
	return conn;
}
EXPORT_SYMBOL_GPL(rdmareg_conn_connect);
