// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The imitated adapter's QPs and CQs. A send request runs while it is posted,
 * unless the adapter has failed. A datagram goes nowhere, and nothing is ever
 * received.
 */
#include <linux/slab.h>

#include "../../../kernel/compat/rdma.h"
#include "device.h"

struct adapter_cq {
	struct ib_cq ibcq;
	struct ib_wc *entries; /* oldest first */
	unsigned int count;
	bool armed;
};

struct adapter_qp {
	struct ib_qp ibqp;
	struct list_head node;
	enum ib_qp_state state;
	bool signal_all;
	struct list_head sends, receives;
	/* A send keeps its slot until it or a later one has a completion. */
	u32 send_slots, used_slots;
};

static struct adapter_cq *to_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct adapter_cq, ibcq);
}

static struct adapter_qp *to_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct adapter_qp, ibqp);
}

static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
#if RDMAREG_HAS_CREATE_CQ_WITH_ATTRS
		     struct uverbs_attr_bundle *attrs)
#else
		     struct ib_udata *udata)
#endif
{
	struct adapter *adapter = to_adapter(ibcq->device);
	int ret = adapter_command(adapter, __func__);
	struct adapter_cq *cq = to_cq(ibcq);

	if (ret)
		return ret;
	cq->entries = kvcalloc(attr->cqe, sizeof(*cq->entries), GFP_KERNEL);
	if (!cq->entries)
		return -ENOMEM;
	ibcq->cqe = attr->cqe;
	atomic_inc(&adapter->cqs);
	return 0;
}

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(ibcq->device);

	adapter_command(adapter, __func__);
	kvfree(to_cq(ibcq)->entries);
	atomic_dec(&adapter->cqs);
	return 0;
}

static int poll_cq(struct ib_cq *ibcq, int room, struct ib_wc *wc)
{
	struct adapter_cq *cq = to_cq(ibcq);
	int count;

	guard(spinlock_irqsave)(&to_adapter(ibcq->device)->lock);
	count = min_t(int, room, cq->count);
	cq->count -= count;
	memcpy(wc, cq->entries, count * sizeof(*wc));
	memmove(cq->entries, cq->entries + count, cq->count * sizeof(*wc));
	return count;
}

static int req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct adapter_cq *cq = to_cq(ibcq);

	guard(spinlock_irqsave)(&to_adapter(ibcq->device)->lock);
	cq->armed = true;
	return (flags & IB_CQ_REPORT_MISSED_EVENTS) && cq->count;
}

static void add_completion(struct adapter_qp *qp, struct ib_cq *ibcq,
			   struct ib_cqe *cqe, enum ib_wc_status status)
{
	struct adapter_cq *cq = to_cq(ibcq);

	if (cq->count == ibcq->cqe) {
		adapter_complain(to_adapter(ibcq->device), "a CQ overflowed");
		return;
	}
	cq->entries[cq->count++] = (struct ib_wc){
		.wr_cqe = cqe,
		.status = status,
		.qp = &qp->ibqp,
	};
	if (cq->armed) {
		cq->armed = false;
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	}
}

static void drop_completions(struct ib_cq *ibcq, struct ib_qp *qp)
{
	struct adapter_cq *cq = to_cq(ibcq);
	unsigned int i, kept = 0;

	for (i = 0; i < cq->count; i++)
		if (cq->entries[i].qp != qp)
			cq->entries[kept++] = cq->entries[i];
	cq->count = kept;
}

static enum ib_wc_status run_request(struct adapter_qp *qp,
				     const struct adapter_request *request)
{
	struct adapter *adapter = to_adapter(qp->ibqp.device);
	int ret = 0;

	if (qp->state == IB_QPS_ERR)
		return IB_WC_WR_FLUSH_ERR;
	if (adapter->reject_request) {
		adapter->reject_request = false;
		ret = -EIO;
	} else if (request->opcode == IB_WR_REG_MR) {
		ret = adapter_run_reg_mr(qp->ibqp.pd, request);
	} else if (request->opcode == IB_WR_LOCAL_INV) {
		ret = adapter_run_local_inv(qp->ibqp.pd, request->key);
	}
	if (!ret)
		return IB_WC_SUCCESS;
	qp->state = IB_QPS_ERR;
	return IB_WC_MW_BIND_ERR;
}

static void run_queues(struct adapter_qp *qp)
{
	struct adapter *adapter = to_adapter(qp->ibqp.device);
	struct adapter_request *request, *next;
	enum ib_wc_status status;

	lockdep_assert_held(&adapter->lock);
	list_for_each_entry_safe(request, next, &qp->sends, node) {
		status = run_request(qp, request);
		if (status != IB_WC_SUCCESS || request->signalled) {
			add_completion(qp, qp->ibqp.send_cq, request->cqe,
				       status);
			qp->used_slots = 0;
		}
		list_del(&request->node);
		kfree(request);
		atomic_dec(&adapter->stuck);
	}
	if (qp->state != IB_QPS_ERR)
		return;
	list_for_each_entry_safe(request, next, &qp->receives, node) {
		add_completion(qp, qp->ibqp.recv_cq, request->cqe,
			       IB_WC_WR_FLUSH_ERR);
		list_del(&request->node);
		kfree(request);
	}
}

void adapter_complete_late(struct adapter *adapter)
{
	struct adapter_qp *qp;

	guard(spinlock_irqsave)(&adapter->lock);
	list_for_each_entry(qp, &adapter->qp_list, node)
		run_queues(qp);
}

static int copy_send(struct adapter_qp *qp, const struct ib_send_wr *wr,
		     struct adapter_request *request)
{
	struct adapter *adapter = to_adapter(qp->ibqp.device);
	bool datagram = qp->ibqp.qp_type == IB_QPT_UD;

	request->cqe = wr->wr_cqe;
	request->opcode = wr->opcode;
	request->signalled = qp->signal_all ||
			     (wr->send_flags & IB_SEND_SIGNALED);
	if (wr->opcode == IB_WR_SEND && datagram) {
		adapter->last_sent = container_of(ud_wr(wr)->ah,
						  struct adapter_ah, ibah)
					     ->attr;
	} else if (wr->opcode == IB_WR_REG_MR && !datagram) {
		request->key = reg_wr(wr)->key;
		request->access = reg_wr(wr)->access;
		request->iova = reg_wr(wr)->mr->iova;
		request->length = reg_wr(wr)->mr->length;
	} else if (wr->opcode == IB_WR_LOCAL_INV && !datagram &&
		   !adapter_has(adapter, ADAPTER_NO_LOCAL_INV)) {
		request->key = wr->ex.invalidate_rkey;
	} else if (qp->state != IB_QPS_ERR) {
		return adapter_complain(adapter, "opcode %d", wr->opcode);
	}
	return 0;
}

static int queue_send(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	struct adapter *adapter = to_adapter(qp->ibqp.device);
	struct adapter_request *request;
	int ret;

	if (qp->state != IB_QPS_RTS && qp->state != IB_QPS_ERR)
		return adapter_complain(adapter, "a send in QP state %d",
					qp->state);
	if (adapter->post_refusals) {
		adapter->post_refusals--;
		return -ENOMEM;
	}
	if (qp->used_slots == qp->send_slots)
		return -ENOMEM;
	request = kzalloc(sizeof(*request), GFP_ATOMIC);
	if (!request)
		return -ENOMEM;
	ret = copy_send(qp, wr, request);
	if (ret) {
		kfree(request);
		return ret;
	}
	qp->used_slots++;
	list_add_tail(&request->node, &qp->sends);
	atomic_inc(&adapter->stuck);
	return 0;
}

static int queue_sends(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		       const struct ib_send_wr **bad)
{
	struct adapter *adapter = to_adapter(ibqp->device);
	struct adapter_qp *qp = to_qp(ibqp);
	int ret = 0;

	guard(spinlock_irqsave)(&adapter->lock);
	adapter->failed |= adapter->fail_at_post;
	for (; wr; wr = wr->next) {
		ret = queue_send(qp, wr);
		if (ret) {
			*bad = wr;
			break;
		}
	}
	if (!adapter->failed)
		run_queues(qp);
	return ret;
}

static int post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad)
{
	struct adapter *adapter = to_adapter(ibqp->device);
	typeof(adapter->after_post) hook = xchg(&adapter->after_post, NULL);
	int ret = queue_sends(ibqp, wr, bad);

	return hook ? hook(adapter->after_post_context) ?: ret : ret;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad)
{
	struct adapter *adapter = to_adapter(ibqp->device);
	struct adapter_qp *qp = to_qp(ibqp);
	struct adapter_request *request;

	guard(spinlock_irqsave)(&adapter->lock);
	for (; wr; wr = wr->next) {
		request = kzalloc(sizeof(*request), GFP_ATOMIC);
		if (!request) {
			*bad = wr;
			return -ENOMEM;
		}
		request->cqe = wr->wr_cqe;
		list_add_tail(&request->node, &qp->receives);
	}
	if (!adapter->failed)
		run_queues(qp);
	return 0;
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(ibqp->device);
	int ret = adapter_command(adapter, __func__);
	struct adapter_qp *qp = to_qp(ibqp);

	if (ret)
		return ret;
	if (init->qp_type != IB_QPT_RC && init->qp_type != IB_QPT_UD)
		return -EOPNOTSUPP;
	ibqp->qp_num = 0x100 + atomic_inc_return(&adapter->next_qpn);
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->send_slots = init->cap.max_send_wr;
	INIT_LIST_HEAD(&qp->sends);
	INIT_LIST_HEAD(&qp->receives);
	atomic_inc(&adapter->qps);

	guard(spinlock_irqsave)(&adapter->lock);
	list_add(&qp->node, &adapter->qp_list);
	return 0;
}

static int modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		     struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(ibqp->device);
	int ret = adapter_command(adapter, __func__);
	struct adapter_qp *qp = to_qp(ibqp);
	enum ib_qp_state next;

	if (ret)
		return ret;
	guard(spinlock_irqsave)(&adapter->lock);
	next = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	if (!ib_modify_qp_is_ok(qp->state, next, ibqp->qp_type, mask))
		return adapter_complain(adapter,
					"QP state %d to %d with mask %#x",
					qp->state, next, mask);
	if (mask & IB_QP_AV)
		adapter->last_rtr = *attr;
	qp->state = next;
	run_queues(qp);
	return 0;
}

/* As on irdma and mlx5, the QP's completions that were not polled are lost. */
static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(ibqp->device);
	struct adapter_request *request, *next;
	struct adapter_qp *qp = to_qp(ibqp);

	adapter_command(adapter, __func__);
	guard(spinlock_irqsave)(&adapter->lock);
	list_del(&qp->node);
	list_for_each_entry_safe(request, next, &qp->sends, node) {
		kfree(request);
		atomic_dec(&adapter->stuck);
	}
	list_for_each_entry_safe(request, next, &qp->receives, node)
		kfree(request);
	drop_completions(ibqp->send_cq, ibqp);
	drop_completions(ibqp->recv_cq, ibqp);
	atomic_dec(&adapter->qps);
	return 0;
}

void adapter_connect(struct ib_qp *qp)
{
	guard(spinlock_irqsave)(&to_adapter(qp->device)->lock);
	to_qp(qp)->state = IB_QPS_RTS;
}

void adapter_qp_event(struct adapter *adapter, u32 qpn, enum ib_event_type type)
{
	struct ib_event event = { .device = &adapter->ibdev, .event = type };
	struct adapter_qp *qp;

	spin_lock_irq(&adapter->lock);
	list_for_each_entry(qp, &adapter->qp_list, node)
		if (qp->ibqp.qp_num == qpn)
			event.element.qp = &qp->ibqp;
	spin_unlock_irq(&adapter->lock);
	if (event.element.qp)
		event.element.qp->event_handler(&event,
						event.element.qp->qp_context);
}

const struct ib_device_ops adapter_qp_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.destroy_qp = destroy_qp,
	.post_send = post_send,
	.post_recv = post_recv,
	INIT_RDMA_OBJ_SIZE(ib_cq, adapter_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_qp, adapter_qp, ibqp),
};
