// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One queue's connection. All but the event handlers run under ctrl->lock.
 *
 * A queue that failed to connect is left half made: drain, cancel and destroy
 * undo whatever there is, as they do in recovery.
 */
#include <linux/delay.h>
#include <linux/nvme.h>
#include <linux/nvme-rdma.h>
#include <linux/slab.h>

#include "host.h"

#define RRNVME_RESOLVE_MS 2000
#define RRNVME_RETRIES 7

static void rrnvme_queue_rejected(struct rrnvme_queue *queue,
				  struct rdma_cm_id *id,
				  struct rdma_cm_event *event)
{
	const char *why = rdma_reject_msg(id, event->status);
	const struct nvme_rdma_cm_rej *rej;
	u8 length;

	rej = rdma_consumer_reject_data(id, event, &length);
	if (rej && length >= sizeof(*rej))
		why = nvme_rdma_cm_msg(le16_to_cpu(rej->sts));
	rrnvme_fail(queue->ctrl, -ECONNREFUSED,
		    "queue %u: connection refused (%s)", queue->qid, why);
}

static int rrnvme_queue_cm_event(struct rdma_cm_id *id,
				 struct rdma_cm_event *event)
{
	struct rrnvme_queue *queue = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_ESTABLISHED:
		/* Pairs with rrnvme_queue_step(). */
		smp_store_release(&queue->cm_reached, event->event);
		wake_up(&queue->ctrl->wait);
		break;
	case RDMA_CM_EVENT_REJECTED:
		rrnvme_queue_rejected(queue, id, event);
		break;
	default:
		rrnvme_fail(queue->ctrl,
			    event->status < 0 ? event->status : -ECONNRESET,
			    "queue %u: %s (status %d)", queue->qid,
			    rdma_event_msg(event->event), event->status);
	}
	return 0;
}

static void rrnvme_queue_qp_event(struct ib_event *event, void *context)
{
	struct rrnvme_queue *queue = context;

	if (event->event == IB_EVENT_QP_FATAL ||
	    event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR)
		rrnvme_fail(queue->ctrl, -EIO, "queue %u: %s", queue->qid,
			    ib_event_msg(event->event));
}

static int rrnvme_queue_fail(struct rrnvme_queue *queue, int error,
			     const char *what)
{
	return rrnvme_fail(queue->ctrl, error, "queue %u: cannot %s: %pe",
			   queue->qid, what, ERR_PTR(error));
}

/* Waits for @event, which follows an rdma_cm call that returned @ret. */
static int rrnvme_queue_step(struct rrnvme_queue *queue, int ret, int event,
			     const char *what)
{
	if (!ret)
		ret = rrnvme_wait(queue->ctrl,
				  /* Pairs with rrnvme_queue_cm_event(). */
				  smp_load_acquire(&queue->cm_reached) ==
					  event);
	return ret ? rrnvme_queue_fail(queue, ret, what) : 0;
}

static int rrnvme_queue_resolve(struct rrnvme_queue *queue)
{
	struct rrnvme_ctrl *ctrl = queue->ctrl;
	struct rdma_cm_id *id;
	int ret;

	id = rdma_create_id(&init_net, rrnvme_queue_cm_event, queue,
			    RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return rrnvme_queue_fail(queue, PTR_ERR(id), "make a cm_id");
	queue->cm_id = id;
	queue->cm_reached = -1;

	ret = rdma_resolve_addr(id, NULL, (struct sockaddr *)&ctrl->opts.target,
				RRNVME_RESOLVE_MS);
	ret = rrnvme_queue_step(queue, ret, RDMA_CM_EVENT_ADDR_RESOLVED,
				"resolve the address");
	if (ret)
		return ret;
	ret = rrnvme_queue_step(queue,
				rdma_resolve_route(id, RRNVME_RESOLVE_MS),
				RDMA_CM_EVENT_ROUTE_RESOLVED, "find a route");
	if (ret)
		return ret;

	queue->device = id->device;
	if (!queue->qid)
		return rrnvme_ctrl_use_device(ctrl, id->device);
	if (id->device != ctrl->device)
		return rrnvme_queue_fail(queue, -EXDEV,
					 "use the admin queue's device");
	return 0;
}

/* The pool comes first, because it says how large the send queue must be. */
static int rrnvme_queue_create_qp(struct rrnvme_queue *queue)
{
	struct rrnvme_ctrl *ctrl = queue->ctrl;
	struct rdmareg_pool_attr pool_attr = {
		.mrs = queue->tags,
		.mr_length = ctrl->max_io,
	};
	struct ib_qp_init_attr attr = {
		.event_handler = rrnvme_queue_qp_event,
		.qp_context = queue,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap = { .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct rdmareg_pool_limits limits;
	struct rdmareg_pool *pool;
	struct rdmareg_error err;
	struct ib_cq *cq;
	int ret;

	pool = rdmareg_pool_create(ctrl->domain, &pool_attr, &err);
	if (IS_ERR(pool))
		return rrnvme_fail_rdmareg(ctrl, PTR_ERR(pool), "make a pool",
					   &err);
	queue->pool = pool;
	rdmareg_pool_limits(pool, &limits);

	/* One more of each is for the drain. */
	attr.cap.max_send_wr = queue->tags * (1 + limits.send_slots) + 1;
	attr.cap.max_recv_wr = queue->entries + 1;
	queue->cq_entries = attr.cap.max_send_wr + attr.cap.max_recv_wr;
	cq = ib_cq_pool_get(queue->device, queue->cq_entries, queue->qid - 1,
			    IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return rrnvme_queue_fail(queue, PTR_ERR(cq), "get a CQ");
	queue->cq = cq;

	attr.send_cq = cq;
	attr.recv_cq = cq;
	ret = rdma_create_qp(queue->cm_id, rdmareg_domain_pd(ctrl->domain),
			     &attr);
	if (ret)
		return rrnvme_queue_fail(queue, ret, "make a QP");
	queue->qp = queue->cm_id->qp;
	return 0;
}

static int rrnvme_ring_create(struct rrnvme_ring *ring,
			      struct ib_device *device, size_t size,
			      enum dma_data_direction dir)
{
	void *data = kzalloc(size, GFP_KERNEL);
	u64 dma;

	if (!data)
		return -ENOMEM;
	dma = ib_dma_map_single(device, data, size, dir);
	if (ib_dma_mapping_error(device, dma)) {
		kfree(data);
		return -ENOMEM;
	}
	*ring = (struct rrnvme_ring){ data, dma, size, dir };
	return 0;
}

static void rrnvme_ring_destroy(struct rrnvme_ring *ring,
				struct ib_device *device)
{
	if (ring->data)
		ib_dma_unmap_single(device, ring->dma, ring->size, ring->dir);
	kfree(ring->data);
}

static int rrnvme_queue_create_buffers(struct rrnvme_queue *queue)
{
	unsigned int tag;

	queue->cmds = kvcalloc(queue->tags, sizeof(*queue->cmds), GFP_KERNEL);
	queue->replies = kvcalloc(queue->entries, sizeof(*queue->replies),
				  GFP_KERNEL);
	if (!queue->cmds || !queue->replies ||
	    rrnvme_ring_create(&queue->capsule_ring, queue->device,
			       queue->tags * sizeof(struct nvme_command),
			       DMA_TO_DEVICE) ||
	    rrnvme_ring_create(&queue->reply_ring, queue->device,
			       queue->entries * RRNVME_REPLY_STRIDE,
			       DMA_FROM_DEVICE))
		return rrnvme_queue_fail(queue, -ENOMEM, "make its buffers");

	for (tag = 0; tag < queue->tags; tag++)
		rrnvme_cmd_init(queue, tag);
	return 0;
}

static int rrnvme_queue_establish(struct rrnvme_queue *queue)
{
	struct nvme_rdma_cm_req request = {
		.recfmt = cpu_to_le16(NVME_RDMA_CM_FMT_1_0),
		.qid = cpu_to_le16(queue->qid),
		.hrqsize = cpu_to_le16(queue->entries),
		.hsqsize = cpu_to_le16(queue->entries - 1),
	};
	struct rdma_conn_param param = {
		.private_data = &request,
		.private_data_len = sizeof(request),
		/* The target fetches what we write by RDMA READ. */
		.responder_resources =
			min_t(int, queue->device->attrs.max_qp_rd_atom, U8_MAX),
		.flow_control = 1,
		.retry_count = RRNVME_RETRIES,
		.rnr_retry_count = RRNVME_RETRIES,
	};
	unsigned int i;
	int ret;

	ret = rrnvme_queue_step(queue, rdma_connect(queue->cm_id, &param),
				RDMA_CM_EVENT_ESTABLISHED, "connect");
	if (ret)
		return ret;

	WRITE_ONCE(queue->open, true);
	for (i = 0; !ret && i < queue->entries; i++)
		ret = rrnvme_reply_init(queue, i);
	return ret;
}

int rrnvme_queue_connect(struct rrnvme_ctrl *ctrl, u16 qid)
{
	struct rrnvme_queue *queue = &ctrl->queues[qid];
	int ret;

	lockdep_assert_held(&ctrl->lock);
	queue->ctrl = ctrl;
	queue->qid = qid;
	/* A full NVMe queue has one empty entry. */
	queue->tags = qid ? ctrl->opts.depth : 1;
	queue->entries = qid ? queue->tags + 1 : NVME_AQ_DEPTH;

	ret = rrnvme_queue_resolve(queue);
	if (!ret)
		ret = rrnvme_queue_create_qp(queue);
	if (!ret)
		ret = rrnvme_queue_create_buffers(queue);
	return ret ?: rrnvme_queue_establish(queue);
}

/* Nothing may post to the queue any more. Afterwards no handler is running. */
void rrnvme_queue_drain(struct rrnvme_queue *queue)
{
	if (READ_ONCE(queue->cm_reached) != RDMA_CM_EVENT_ESTABLISHED)
		return;
	rdma_disconnect(queue->cm_id);
	ib_drain_qp(queue->qp);
}

/* Kills the keys of a drained queue, and only then gives its requests back. */
void rrnvme_queue_cancel(struct rrnvme_queue *queue)
{
	unsigned int tag;
	int ret;

	if (!queue->cmds)
		return;
	while ((ret = rdmareg_pool_fence(queue->pool))) {
		pr_err_ratelimited(
			"queue %u: holding its I/O, whose keys will not die: %pe\n",
			queue->qid, ERR_PTR(ret));
		ssleep(1);
	}
	for (tag = 0; tag < queue->tags; tag++)
		rrnvme_cmd_cancel(&queue->cmds[tag]);
}

void rrnvme_queue_destroy(struct rrnvme_queue *queue)
{
	if (queue->qp)
		rdma_destroy_qp(queue->cm_id);
	if (queue->cq)
		ib_cq_pool_put(queue->cq, queue->cq_entries);
	rdmareg_pool_destroy(queue->pool);
	rrnvme_ring_destroy(&queue->reply_ring, queue->device);
	rrnvme_ring_destroy(&queue->capsule_ring, queue->device);
	kvfree(queue->replies);
	kvfree(queue->cmds);
	if (queue->cm_id)
		rdma_destroy_id(queue->cm_id);
	memset(queue, 0, sizeof(*queue));
}
