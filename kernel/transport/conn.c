// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A reliable connection: its QP, what rdma_cm says of it, and its use. */
#include "../base/device.h"
#include "../base/error.h"
#include "batch.h"
#include "conn.h"
#include "goodbye.h"
#include "port.h"
#include "quiesce.h"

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
static int event_failure(const struct rdma_cm_event *event,
			 struct rdmareg_error *err)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return rdmareg_fail_resolve(err, event->status);
	case RDMA_CM_EVENT_REJECTED:
		/* iWARP gives an errno for a reason. */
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

static void fail(struct rdmareg_conn *conn, const struct rdmareg_error *failure)
{
	struct rdmareg_endpoint *ep = &conn->ep;
	enum rdmareg_cause cause = failure->cause;

	spin_lock_irq(&ep->lock);
	if (!conn->failure.cause)
		conn->failure = *failure;
	/*
	 * A peer that closes just after it accepts sends a refusal, and a
	 * driver's failure would need its value to be understood.
	 */
	if (cause == RDMAREG_CAUSE_REFUSED ||
	    cause == RDMAREG_CAUSE_DEVICE_FAILED)
		cause = RDMAREG_CAUSE_ENDED;
	rdmareg_endpoint_end_locked(ep, cause);
	wake_up_all(&ep->send.wait);
	spin_unlock_irq(&ep->lock);
}

static void reach(struct rdmareg_conn *conn, enum rdmareg_conn_stage stage)
{
	spin_lock_irq(&conn->ep.lock);
	conn->stage = stage;
	wake_up_all(&conn->ep.send.wait);
	spin_unlock_irq(&conn->ep.lock);
}

/* Always returns 0: the id is destroyed by the conn's last put alone. */
int rdmareg_conn_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdmareg_conn *conn = id->context;
	struct rdmareg_error failure;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		reach(conn, RDMAREG_CONN_HAS_ADDRESS);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		reach(conn, RDMAREG_CONN_HAS_ROUTE);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		conn->initiator_depth = event->param.conn.initiator_depth;
		/*
		 * Sent any earlier, a packet could find the peer's QP not ready
		 * and wait out a retransmission; iWARP would refuse the post.
		 */
		rdmareg_send_open(&conn->ep);
		reach(conn, RDMAREG_CONN_ESTABLISHED);
		/* Until now, a shutdown had no way to tell the peer. */
		if (READ_ONCE(conn->ep.ended))
			rdmareg_cm_disconnect(id);
		break;
	default:
		if (event_failure(event, &failure))
			fail(conn, &failure);
	}
	return 0;
}

static void qp_event(struct ib_event *event, void *context)
{
	struct rdmareg_endpoint *ep = context;

	/* A QP that the driver would not destroy outlives the conn's id. */
	if (READ_ONCE(ep->stopped))
		return;
	/* Data has overtaken the last message of the handshake. */
	if (event->event == IB_EVENT_COMM_EST)
		rdma_notify(to_conn(ep)->id, event->event);
	else
		rdmareg_endpoint_qp_event(event, context);
}

static void conn_hang_up(struct rdmareg_endpoint *ep)
{
	struct rdmareg_conn *conn = to_conn(ep);

	lockdep_assert_held(&ep->stop_lock);

	/*
	 * A peer's goodbye can overtake its last answers, which travel on
	 * another QP. Flushing at once would lose what became of those requests.
	 */
	if (READ_ONCE(conn->failure.cause))
		rdmareg_endpoint_linger(ep, CONN_LINGER_MS);
	/*
	 * After an orderly close siw never flushes the reads that await an answer.
	 * The drain's error state does, and ends an iWARP connection too.
	 */
	if (ep->iwarp && READ_ONCE(ep->send.posted))
		return;
	if (conn->offered)
		rdmareg_cm_disconnect(conn->id);
}

static int conn_destroy_qp(struct rdmareg_endpoint *ep)
{
	struct rdma_cm_id *id = to_conn(ep)->id;
	int ret = 0;

	if (ep->qp) {
		/* Taken from rdma_cm first, so that no late event changes it. */
		rdma_lock_handler(id);
		id->qp = NULL;
		rdma_unlock_handler(id);
		rdmareg_qp_quiesce(ep->qp);
		ret = ib_destroy_qp(ep->qp);
	}
	if (id)
		rdmareg_cm_destroy(id);
	return ret;
}

static const struct rdmareg_endpoint_ops conn_ops = {
	.type = RDMAREG_TYPE_CONN,
	.hang_up = conn_hang_up,
	.destroy_qp = conn_destroy_qp,
};

struct rdmareg_conn *
rdmareg_conn_alloc(struct rdmareg_domain *domain,
		   const struct rdmareg_endpoint_attr *attr,
		   struct rdmareg_error *err)
{
	if (attr->port || attr->qkey)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	return rdmareg_endpoint_create(sizeof(struct rdmareg_conn), &conn_ops,
				       domain, attr, RDMAREG_MAX_MESSAGE, err);
}

int rdmareg_conn_create_qp(struct rdmareg_conn *conn, struct rdmareg_error *err)
{
	struct rdmareg_endpoint *ep = &conn->ep;
	struct ib_qp_init_attr attr;
	int ret;

	lockdep_assert_held(&ep->stop_lock);

	if (READ_ONCE(ep->ended))
		return rdmareg_endpoint_fail(ep, err);
	ep->port = conn->id->port_num;
	ep->iwarp = rdma_protocol_iwarp(ep->domain->device, ep->port);
	ret = rdmareg_port_max_transfer(ep->domain, ep->port, &ep->max_transfer,
					err);
	if (ret)
		return ret;
	ep->watchdog.enabled = rdmareg_has_quirk(ep->domain,
						 RDMAREG_QUIRK_ENDLESS_RETRY);

	ret = rdma_set_min_rnr_timer(conn->id, RDMAREG_FIRST_RNR_TIMER);
	if (ret)
		return rdmareg_fail_device(err, ret);

	rdmareg_endpoint_qp_attr(ep, &attr);
	attr.event_handler = qp_event;
	ret = rdma_create_qp(conn->id, ep->domain->pd, &attr);
	if (ret)
		return rdmareg_fail_device(err, ret);
	ep->qp = conn->id->qp;
	/*
	 * In place of rdma_cm's name. Not the domain's label: a statistics counter
	 * copies this pointer, and can outlive the QP.
	 */
	WRITE_ONCE(ep->qp->res.kern_name, KBUILD_MODNAME);
	return rdmareg_receive_start(ep, err);
}

struct rdma_conn_param rdmareg_conn_param(const struct rdmareg_conn *conn)
{
	const struct ib_device_attr *limits = &conn->ep.domain->device->attrs;
	u8 depth = min_t(int, limits->max_qp_init_rd_atom, U8_MAX);

	return (struct rdma_conn_param){
		/* bnxt_re checks this against the initiator's limit. */
		.responder_resources = min_t(int, limits->max_qp_rd_atom,
					     depth),
		.initiator_depth = depth,
		.flow_control = 1,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = RNR_RETRY_FOR_EVER,
	};
}

int rdmareg_conn_publish(struct rdmareg_conn *conn, u8 initiator_depth,
			 struct rdmareg_error *err)
{
	struct rdmareg_endpoint *ep = &conn->ep;

	/*
	 * A read that the peer has no room for would never leave. iWARP's first
	 * revision does not tell how much room there is.
	 */
	ep->opcodes = RDMAREG_OP_BIT(WRITE) | RDMAREG_OP_BIT(SEND);
	if (initiator_depth || ep->iwarp)
		ep->opcodes |= RDMAREG_OP_BIT(READ) | RDMAREG_OPS_ATOMIC;
	rdmareg_cm_local(conn->id, &ep->local);
	rdmareg_cm_peer(conn->id, &ep->peer);
	return rdmareg_endpoint_publish(ep, err);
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
