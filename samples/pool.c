// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A pool, as a storage driver uses it on a QP of its own. The driver connects to
 * a peer and runs one I/O at a time on one page. Each command is a struct offer
 * with a new key, through which the peer writes the page or reads it, in turn.
 * The peer answers with an empty message.
 *
 *   insmod rdmareg_pool.ko peer=192.0.2.1
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/rdmareg.h>
#include <rdma/rdma_cm.h>

#include "offer.h"

#define PORT "7471"
#define WAIT_MS 30000

static char *peer;
module_param(peer, charp, 0444);
MODULE_PARM_DESC(peer, "The IP address at which the peer listens (required)");

struct queue {
	struct rdma_cm_id *id;
	struct rdmareg_domain *domain;
	struct rdmareg_pool *pool;
	struct ib_cq *cq;

	/* A driver with more than one I/O has these in each request. */
	struct rdmareg_io io;
	struct page *page;
	struct offer *command;
	bool invalidated;
	u32 inv_rkey;
};

static struct rdmareg_client client = { .name = KBUILD_MODNAME };
static struct sockaddr_storage peer_address;

/* Callbacks report each event here, and the worker waits for them in turn. */
static DECLARE_COMPLETION(progress);
static int failure;

static void report(int error)
{
	if (error)
		cmpxchg(&failure, 0, error);
	complete(&progress);
}

static int wait_for_event(void)
{
	if (!READ_ONCE(failure) &&
	    !wait_for_completion_timeout(&progress, msecs_to_jiffies(WAIT_MS)))
		return -ETIMEDOUT;
	return READ_ONCE(failure);
}

/* A removal of the device ends the worker, as a disconnect does. */
static int on_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	bool good = event->event == RDMA_CM_EVENT_ADDR_RESOLVED ||
		    event->event == RDMA_CM_EVENT_ROUTE_RESOLVED ||
		    event->event == RDMA_CM_EVENT_ESTABLISHED;

	report(good ? 0 : -ENOTCONN);
	return 0;
}

static void on_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct queue *queue = cq->cq_context;

	if (wc->status == IB_WC_SUCCESS && wc->opcode == IB_WC_RECV) {
		queue->invalidated = wc->wc_flags & IB_WC_WITH_INVALIDATE;
		queue->inv_rkey = wc->ex.invalidate_rkey;
	}
	report(wc->status == IB_WC_SUCCESS ? 0 : -EIO);
}

static struct ib_cqe cqe = { .done = on_completion };

static void on_keys_invalid(struct rdmareg_io *io, int error)
{
	report(error);
}

/* Afterwards no key of the pool is live, and no callback is pending. */
static void stop_queue(struct queue *queue)
{
	int ret;

	rdma_disconnect(queue->id);
	ib_drain_qp(queue->id->qp);
	while ((ret = rdmareg_pool_fence(queue->pool)) && ret != -ENODEV)
		msleep(1000);
}

/* Sends the key, waits for the answer, and invalidates the key. */
static int exchange(struct queue *queue, const struct rdmareg_key *key)
{
	struct ib_qp *qp = queue->id->qp;
	struct ib_sge sge = {
		.length = sizeof(*queue->command),
		.lkey = qp->pd->local_dma_lkey,
	};
	struct ib_send_wr send = {
		.wr_cqe = &cqe,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_SIGNALED,
	};
	struct ib_recv_wr recv = { .wr_cqe = &cqe };
	int i, ret;

	queue->command->iova = cpu_to_be64(key->iova);
	queue->command->length = cpu_to_be32(key->length);
	queue->command->rkey = cpu_to_be32(key->rkey);
	sge.addr = ib_dma_map_single(qp->device, queue->command, sge.length,
				     DMA_TO_DEVICE);
	if (ib_dma_mapping_error(qp->device, sge.addr))
		return -EIO;

	ret = ib_post_recv(qp, &recv, NULL);
	if (!ret)
		ret = rdmareg_io_post(&queue->io, qp, &send);
	/* The send's completion and the answer come in either order. */
	for (i = 0; i < 2 && !ret; i++)
		ret = wait_for_event();
	if (!ret)
		ret = rdmareg_io_finish(&queue->io, qp,
					queue->invalidated ? &queue->inv_rkey :
							     NULL);
	if (ret == -EINPROGRESS)
		ret = wait_for_event(); /* for on_keys_invalid() */
	if (ret)
		stop_queue(queue);

	ib_dma_unmap_single(qp->device, sge.addr, sge.length, DMA_TO_DEVICE);
	return ret;
}

static int run_io(struct queue *queue, bool peer_writes)
{
	enum dma_data_direction dir = DMA_TO_DEVICE;
	unsigned int access = RDMAREG_ACCESS_REMOTE_READ;
	struct rdmareg_key key;
	struct scatterlist sg;
	int ret;

	if (peer_writes) {
		dir = DMA_FROM_DEVICE;
		access = RDMAREG_ACCESS_LOCAL_WRITE |
			 RDMAREG_ACCESS_REMOTE_WRITE;
	}
	sg_init_one(&sg, page_address(queue->page), PAGE_SIZE);
	if (!ib_dma_map_sg(queue->id->device, &sg, 1, dir))
		return -EIO;

	ret = rdmareg_io_map(queue->pool, &queue->io, &sg, 1, access, 0, &key,
			     1);
	if (ret > 0) {
		ret = exchange(queue, &key);
		/* By now the key is invalid, fenced, or was never posted. */
		WARN_ON(rdmareg_io_release(&queue->io));
	}
	ib_dma_unmap_sg(queue->id->device, &sg, 1, dir);
	return ret;
}

/* The pool comes before the QP, because its limits size the send queue. */
static int run_queue(struct queue *queue)
{
	struct rdmareg_pool_attr attr = { .mrs = 1, .mr_length = PAGE_SIZE };
	struct ib_qp_init_attr init = {
		.cap = { .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct rdma_conn_param param = {
		.responder_resources = 1,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
	struct rdmareg_pool_limits limits;
	bool peer_writes;
	int ret;

	queue->pool = rdmareg_pool_create(queue->domain, &attr, NULL);
	if (IS_ERR(queue->pool))
		return PTR_ERR(queue->pool);
	rdmareg_pool_limits(queue->pool, &limits);
	/* Each queue has one entry for the driver, and one for the drain. */
	init.cap.max_send_wr = limits.send_slots + 2;
	init.cap.max_recv_wr = 2;

	queue->cq = ib_alloc_cq_any(queue->id->device, queue,
				    init.cap.max_send_wr + init.cap.max_recv_wr,
				    IB_POLL_SOFTIRQ);
	ret = PTR_ERR_OR_ZERO(queue->cq);
	if (ret)
		goto destroy_pool;
	init.send_cq = queue->cq;
	init.recv_cq = queue->cq;
	ret = rdma_create_qp(queue->id, rdmareg_domain_pd(queue->domain),
			     &init);
	if (ret)
		goto free_cq;

	ret = rdma_connect(queue->id, &param) ?: wait_for_event();
	for (peer_writes = true; !ret; peer_writes = !peer_writes)
		ret = run_io(queue, peer_writes);

	stop_queue(queue);
	rdma_destroy_qp(queue->id);
free_cq:
	ib_free_cq(queue->cq);
destroy_pool:
	rdmareg_pool_destroy(queue->pool);
	return ret;
}

static int run_connection(struct queue *queue)
{
	struct sockaddr *dst = (struct sockaddr *)&peer_address;
	int ret;

	queue->id = rdma_create_id(&init_net, on_cm_event, NULL, RDMA_PS_TCP,
				   IB_QPT_RC);
	if (IS_ERR(queue->id))
		return PTR_ERR(queue->id);
	ret = rdma_resolve_addr(queue->id, NULL, dst, WAIT_MS) ?:
								 wait_for_event();
	if (!ret)
		ret = rdma_resolve_route(queue->id, WAIT_MS) ?:
							       wait_for_event();
	if (!ret) {
		queue->domain = rdmareg_domain_create(&client,
						      queue->id->device, NULL,
						      NULL);
		ret = PTR_ERR_OR_ZERO(queue->domain);
	}
	if (!ret) {
		ret = run_queue(queue);
		rdmareg_domain_put(queue->domain);
	}
	rdma_destroy_id(queue->id);
	return ret;
}

static void run(struct work_struct *work)
{
	struct queue queue = {
		.io.done = on_keys_invalid,
		.page = alloc_page(GFP_KERNEL | __GFP_ZERO),
		.command = kzalloc(sizeof(*queue.command), GFP_KERNEL),
	};

	if (queue.page && queue.command) {
		int ret = run_connection(&queue);

		pr_info("ended with %pe; the page begins with %16phN\n",
			ERR_PTR(ret), page_address(queue.page));
	}
	kfree(queue.command);
	if (queue.page)
		__free_page(queue.page);
}

static DECLARE_WORK(worker, run);

static int __init pool_init(void)
{
	int ret;

	if (!peer || !*peer ||
	    inet_pton_with_scope(&init_net, AF_UNSPEC, peer, PORT,
				 &peer_address)) {
		pr_err("give peer=IP\n");
		return -EINVAL;
	}
	ret = rdmareg_client_register(&client);
	if (!ret)
		queue_work(system_long_wq, &worker);
	return ret;
}
module_init(pool_init);

static void __exit pool_exit(void)
{
	report(-ESHUTDOWN);
	flush_work(&worker);
	rdmareg_client_unregister(&client);
}
module_exit(pool_exit);

MODULE_DESCRIPTION("rdmareg sample: takes a key from a pool for each I/O");
MODULE_LICENSE("Dual BSD/GPL");
