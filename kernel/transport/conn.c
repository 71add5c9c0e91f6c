// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A conn: its RC QP, the events of its rdma_cm id, and the exported calls that use it.
 * connect.c and accept.c set it up. endpoint-types.h has the locks.
 *
 * The conn owns its QP and makes every state transition itself, and rdma_cm knows only
 * the QP's number. With rdma_create_qp(), the QP would bear rdma_cm's name, the passive
 * side could not choose its traffic class, and a failure to destroy it would go unseen.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "../base/error.h"
#include "conn.h"
#include "op-array.h"
#include "port.h"
#include "rxe-disconnect.h"
#include "rxe-watchdog.h"

#define CONN_LINGER_MS 500
#define MAX_RETRIES 7
#define RNR_RETRY_FOR_EVER 7

static_assert(offsetof(struct rdmareg_conn, ep) == 0);

static struct rdmareg_conn *to_conn(struct rdmareg_endpoint *ep)
{
	return container_of(ep, struct rdmareg_conn, ep);
}

int rdmareg_fail_resolve(struct rdmareg_error *err, int ret)
{
	switch (ret) {
	case -ETIMEDOUT:
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_NO_NEIGHBOUR, 0,
					  RDMAREG_RESOLVE_TIMEOUT_MS);
	case -ENODEV:
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DEVICE);
	case -EADDRNOTAVAIL:
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
	case -ENOBUFS:
	case -ENOMEM:
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	default:
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_ROUTE);
	}
}

/* Returns 0 for an event that does not end the conn. */
static int cm_event_failure(const struct rdma_cm_event *event,
			    struct rdmareg_error *err)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return rdmareg_fail_resolve(err, event->status);
	case RDMA_CM_EVENT_REJECTED:
		/* On iWARP the reason is a negative errno. */
		return rdmareg_fail_value(err, RDMAREG_CAUSE_REFUSED,
					  abs(event->status));
	case RDMA_CM_EVENT_UNREACHABLE:
		return rdmareg_fail(err, RDMAREG_CAUSE_UNREACHABLE);
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return rdmareg_fail_device(err, event->status < 0 ?
							event->status :
							-EIO);
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return rdmareg_fail(err, RDMAREG_CAUSE_ENDED);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED);
	default:
		return 0;
	}
}

static void conn_fail(struct rdmareg_conn *conn,
		      const struct rdmareg_error *failure)
{
	struct rdmareg_endpoint *ep = &conn->ep;
	enum rdmareg_cause cause = failure->cause;

	spin_lock_irq(&ep->lock);
	if (!conn->failure.cause)
		conn->failure = *failure;
	/*
	 * rdmareg_conn_connect() reads these two causes from conn->failure, and other
	 * calls report only that the conn ended. A REJ may just mean that the peer
	 * closed soon after it accepted, and ep->ended cannot hold a driver's errno.
	 */
	if (cause == RDMAREG_CAUSE_REFUSED ||
	    cause == RDMAREG_CAUSE_DEVICE_FAILED)
		cause = RDMAREG_CAUSE_ENDED;
	rdmareg_endpoint_end_locked(ep, cause);
	wake_up_all(&ep->send.wait);
	spin_unlock_irq(&ep->lock);
}

static void conn_set_stage(struct rdmareg_conn *conn,
			   enum rdmareg_conn_stage stage)
{
	spin_lock_irq(&conn->ep.lock);
	conn->stage = stage;
	wake_up_all(&conn->ep.send.wait);
	spin_unlock_irq(&conn->ep.lock);
}

static int conn_modify_qp(struct rdmareg_conn *conn, enum ib_qp_state state,
			  const struct rdma_conn_param *reply)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask = 0, ret;

	ret = rdma_init_qp_attr(conn->id, &attr, &mask);
	if (ret)
		return ret;

	/* Of the attributes below, the device uses only those that are in the mask. */
	attr.min_rnr_timer = RDMAREG_FIRST_RNR_TIMER;
	/* On iWARP, rdma_cm gives these rights only from within rdma_connect(). */
	if (conn->ep.iwarp)
		attr.qp_access_flags = IB_ACCESS_REMOTE_READ |
				       IB_ACCESS_REMOTE_WRITE;
	if (reply) {
		attr.max_dest_rd_atomic = reply->responder_resources;
		attr.max_rd_atomic = reply->initiator_depth;
		/* rdma_cm proposes the traffic class of the peer's request. */
		if (conn->tos && (mask & IB_QP_AV) &&
		    rdma_protocol_roce(conn->id->device, conn->ep.port))
			rdma_ah_retrieve_grh(&attr.ah_attr)->traffic_class =
				conn->tos;
	}
	return ib_modify_qp(conn->ep.qp, &attr, mask);
}

/*
 * endpoint_stop() takes post_lock after the endpoint has ended, and before it touches
 * the QP. So a late event cannot take the QP out of the error state, or use it once it
 * is destroyed.
 */
int rdmareg_conn_ready_qp(struct rdmareg_conn *conn,
			  const struct rdma_conn_param *reply)
{
	struct rdmareg_endpoint *ep = &conn->ep;
	/* No reclaim I/O under post_lock: reclaim may be waiting for the endpoint to stop. */
	unsigned int noio = memalloc_noio_save();
	int ret = -EINVAL;

	mutex_lock(&ep->send.post_lock);
	/* INIT is repeated, because the access flags are known only now. */
	if (!READ_ONCE(ep->ended))
		ret = conn_modify_qp(conn, IB_QPS_INIT, reply);
	if (!ret)
		ret = conn_modify_qp(conn, IB_QPS_RTR, reply);
	/* An iWARP driver moves the QP to RTS itself, when it connects. */
	if (!ret && !ep->iwarp)
		ret = conn_modify_qp(conn, IB_QPS_RTS, reply);
	mutex_unlock(&ep->send.post_lock);
	memalloc_noio_restore(noio);
	return ret;
}

static void conn_established(struct rdmareg_conn *conn,
			     const struct rdma_cm_event *event)
{
	conn->initiator_depth = event->param.conn.initiator_depth;
	/*
	 * Only now post the operations that were held back. An earlier packet could
	 * find the peer's QP not ready, and would have to be retransmitted. An iWARP
	 * device would refuse the post.
	 */
	rdmareg_send_open(&conn->ep);
	conn_set_stage(conn, RDMAREG_CONN_ESTABLISHED);
	/* A shutdown before this event could not send a DREQ, so send it now. */
	if (READ_ONCE(conn->ep.ended) &&
	    !rdmareg_cm_may_lose_mads(conn->ep.domain, conn->id))
		rdma_disconnect(conn->id);
}

/* On InfiniBand and RoCE, the active side answers the peer's REP with an RTU. */
static void conn_handle_reply(struct rdmareg_conn *conn,
			      const struct rdma_cm_event *event)
{
	struct rdmareg_error failure;
	int ret;

	ret = rdmareg_conn_ready_qp(conn, NULL);
	if (ret)
		rdma_reject(conn->id, NULL, 0, IB_CM_REJ_CONSUMER_DEFINED);
	else
		ret = rdma_accept(conn->id, NULL);
	if (ret) {
		rdmareg_fail_device(&failure, ret);
		conn_fail(conn, &failure);
		return;
	}
	conn_established(conn, event);
}

/* Always returns 0, because only the conn's last put may destroy the id. */
int rdmareg_conn_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdmareg_conn *conn = id->context;
	struct rdmareg_error failure;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		conn_set_stage(conn, RDMAREG_CONN_ADDR_RESOLVED);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		conn_set_stage(conn, RDMAREG_CONN_ROUTE_RESOLVED);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		conn_handle_reply(conn, event);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		conn_established(conn, event);
		break;
	default:
		if (cm_event_failure(event, &failure))
			conn_fail(conn, &failure);
	}
	return 0;
}

static void conn_qp_event(struct ib_event *event, void *context)
{
	struct rdmareg_endpoint *ep = context;

	/* If the driver refused to destroy the QP, the id may be gone by now. */
	if (READ_ONCE(ep->stopped))
		return;
	/* Data has arrived before the RTU, the last message of the handshake. */
	if (event->event == IB_EVENT_COMM_EST)
		rdma_notify(to_conn(ep)->id, event->event);
	else
		rdmareg_endpoint_qp_event(event, context);
}

static void conn_disconnect(struct rdmareg_endpoint *ep)
{
	struct ib_qp_attr error = { .qp_state = IB_QPS_ERR };
	struct rdmareg_conn *conn = to_conn(ep);
	enum rdmareg_cause cause = READ_ONCE(conn->failure.cause);

	lockdep_assert_held(&ep->stop_lock);

	/*
	 * The peer's DREQ travels on another QP, and can overtake the ACKs for our
	 * last requests. Wait for those ACKs, or the flush would report requests that
	 * succeeded as failed. After a REJ, there are no ACKs to wait for.
	 */
	if (cause && cause != RDMAREG_CAUSE_REFUSED)
		rdmareg_endpoint_linger(ep, CONN_LINGER_MS);
	if (!conn->peer_contacted ||
	    rdmareg_cm_may_lose_mads(ep->domain, conn->id))
		return;
	/*
	 * After an orderly close, siw never flushes outstanding reads. So leave the
	 * close to endpoint_drain(), whose move to the error state does flush them.
	 */
	if (rdmareg_has_quirk(ep->domain, RDMAREG_QUIRK_CLOSE_DOES_NOT_FLUSH) &&
	    READ_ONCE(ep->send.posted))
		return;
	/*
	 * The peer takes a DREQ to mean that our QP is in error, so put it in error
	 * first. Not on iWARP, where that would turn an orderly close into an abort.
	 */
	if (ep->iwarp || !ib_modify_qp(ep->qp, &error, IB_QP_STATE))
		rdma_disconnect(conn->id);
}

static int conn_destroy(struct rdmareg_endpoint *ep)
{
	struct rdma_cm_id *id = to_conn(ep)->id;
	int ret;

	if (ep->backoff)
		rdmareg_backoff_cancel(ep->backoff);
	if (ep->watchdog)
		rdmareg_watchdog_destroy(ep->watchdog);
	ret = rdmareg_endpoint_destroy_qp(ep);
	if (id)
		rdmareg_cm_destroy_id(ep->domain, id);
	return ret;
}

static const struct rdmareg_endpoint_ops conn_ops = {
	.type = RDMAREG_TYPE_CONN,
	.before_drain = conn_disconnect,
	.destroy = conn_destroy,
};

struct rdmareg_conn *
rdmareg_conn_alloc(struct rdmareg_domain *domain,
		   const struct rdmareg_endpoint_attr *attr,
		   struct rdmareg_error *err)
{
	struct rdmareg_conn *conn;
	int ret;

	if (attr->port || attr->qkey)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	conn = rdmareg_endpoint_create(sizeof(*conn), &conn_ops, domain, attr,
				       RDMAREG_MAX_MESSAGE, err);
	if (IS_ERR(conn) ||
	    !rdmareg_has_quirk(domain, RDMAREG_QUIRK_ENDLESS_RETRY))
		return conn;
	ret = rdmareg_watchdog_create(&conn->ep, err);
	if (ret) {
		rdmareg_endpoint_put(&conn->ep);
		return ERR_PTR(ret);
	}
	return conn;
}

int rdmareg_conn_create_qp(struct rdmareg_conn *conn, struct rdmareg_error *err)
{
	struct rdmareg_endpoint *ep = &conn->ep;
	int ret;

	lockdep_assert_held(&ep->stop_lock);

	if (READ_ONCE(ep->ended))
		return rdmareg_endpoint_fail(ep, err);
	ep->port = conn->id->port_num;
	ep->iwarp = rdma_protocol_iwarp(ep->domain->device, ep->port);
	if (!ep->iwarp) {
		rdmareg_backoff_init(&conn->backoff, ep);
		ep->backoff = &conn->backoff;
	}
	ret = rdmareg_port_max_transfer(ep->domain, ep->port, &ep->max_transfer,
					err);
	if (ret)
		return ret;

	ret = rdmareg_endpoint_create_qp(ep, conn_qp_event, err);
	if (ret)
		return ret;
	ret = conn_modify_qp(conn, IB_QPS_INIT, NULL);
	if (ret)
		return rdmareg_fail_device(err, ret);
	return rdmareg_receive_start(ep, err);
}

struct rdma_conn_param rdmareg_conn_param(const struct rdmareg_conn *conn)
{
	const struct ib_device_attr *limits = &conn->ep.domain->device->attrs;
	u8 depth = min_t(int, limits->max_qp_init_rd_atom, U8_MAX);

	return (struct rdma_conn_param){
		/* bnxt_re refuses a value above max_qp_init_rd_atom. */
		.responder_resources = min_t(int, limits->max_qp_rd_atom,
					     depth),
		.initiator_depth = depth,
		.flow_control = 1,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = RNR_RETRY_FOR_EVER,
		.qp_num = conn->ep.qp->qp_num,
	};
}

int rdmareg_conn_add(struct rdmareg_conn *conn, u8 initiator_depth,
		     struct rdmareg_error *err)
{
	struct rdmareg_endpoint *ep = &conn->ep;

	/*
	 * If the peer handles no reads, a read would wait for ever, so refuse it.
	 * iWARP's MPA revision 1 does not negotiate a depth, so there 0 means unknown.
	 */
	ep->opcodes = RDMAREG_OP_BIT(WRITE) | RDMAREG_OP_BIT(SEND);
	if (initiator_depth || ep->iwarp)
		ep->opcodes |= RDMAREG_OP_BIT(READ) | RDMAREG_OPS_ATOMIC;
	rdmareg_cm_local(conn->id, &ep->local);
	rdmareg_cm_peer(conn->id, &ep->peer);
	return rdmareg_endpoint_add(ep, err);
}

int rdmareg_conn_submit(struct rdmareg_conn *conn, const struct rdmareg_op *ops,
			unsigned int count, struct rdmareg_error *err)
{
	return rdmareg_submit_array(&conn->ep, ops, count, err);
}
EXPORT_SYMBOL_GPL(rdmareg_conn_submit);

int rdmareg_conn_reap(struct rdmareg_conn *conn,
		      struct rdmareg_completion *completions, unsigned int min,
		      unsigned int max, int timeout_ms,
		      struct rdmareg_error *err)
{
	return rdmareg_reap_array(&conn->ep, completions, min, max, timeout_ms,
				  err);
}
EXPORT_SYMBOL_GPL(rdmareg_conn_reap);

int rdmareg_conn_receive(struct rdmareg_conn *conn, void *buf, size_t size,
			 int timeout_ms, struct rdmareg_error *err)
{
	return rdmareg_receive(&conn->ep, KERNEL_SOCKPTR(buf), size, NULL,
			       timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_conn_receive);

int rdmareg_conn_receive_immediate(struct rdmareg_conn *conn, void *buf,
				   size_t size,
				   struct rdmareg_immediate *immediate,
				   int timeout_ms, struct rdmareg_error *err)
{
	struct rdmareg_sender sender;
	int ret;

	ret = rdmareg_receive(&conn->ep, KERNEL_SOCKPTR(buf), size, &sender,
			      timeout_ms, err);
	if (ret >= 0 && immediate)
		*immediate = sender.immediate;
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_conn_receive_immediate);

void rdmareg_conn_shutdown(struct rdmareg_conn *conn)
{
	rdmareg_endpoint_shutdown(&conn->ep);
}
EXPORT_SYMBOL_GPL(rdmareg_conn_shutdown);

void rdmareg_conn_destroy(struct rdmareg_conn *conn)
{
	if (conn)
		rdmareg_endpoint_destroy(&conn->ep);
}
EXPORT_SYMBOL_GPL(rdmareg_conn_destroy);

void rdmareg_conn_query(struct rdmareg_conn *conn,
			struct rdmareg_endpoint_info *info)
{
	rdmareg_endpoint_query(&conn->ep, info);
}
EXPORT_SYMBOL_GPL(rdmareg_conn_query);

struct ib_qp *rdmareg_conn_qp(const struct rdmareg_conn *conn)
{
	return conn->ep.qp;
}
EXPORT_SYMBOL_GPL(rdmareg_conn_qp);
