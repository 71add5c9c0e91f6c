// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A queue's pool, and stopping a queue.
 *
 * The driver stops a queue before it cancels any of its requests. Here that also
 * fences the pool, so a cancelled request has no live key. A stopped queue is never
 * started again: a reconnect makes a new QP and a new pool.
 *
 * queue->queue_lock serializes the timeout handler's stop with the teardown's.
 */
#include <linux/delay.h>
#include <linux/sched/mm.h>

/* The pool knows of devices whose MRs hold fewer pages than they claim. */
static void nvme_rdma_limit_mr_pages(struct ib_device *device, u32 *pages)
{
	struct rdmareg_device_info info;
	unsigned int shift;

	rdmareg_device_query(device, &info);
	/* The length counts the device's base pages, which may be smaller than the CPU's. */
	shift = __ffs64(info.page_sizes | PAGE_SIZE);
	*pages = min_t(u64, *pages, info.max_fast_length >> shift);
}

/*
 * @pages includes the extra page for an unaligned buffer, which the pool adds by itself.
 * The NVMe core gives every disk a virt boundary of 4 KiB, so a request has no gap.
 * One key is always enough, and MRs that tolerate gaps would gain nothing.
 */
static int nvme_rdma_create_pool(struct nvme_rdma_queue *queue, int pages)
{
	const struct rdmareg_pool_attr attr = {
		.mrs = queue->queue_size,
		.mr_length = (pages - 1) * NVME_CTRL_PAGE_SIZE,
		.page_size = NVME_CTRL_PAGE_SIZE,
	};
	struct rdmareg_pool *pool;
	struct rdmareg_error err;

	pool = rdmareg_pool_create(queue->device->domain, &attr, &err);
	if (IS_ERR(pool)) {
		nvme_rdma_log_failure(queue->ctrl, "create a pool", &err);
		return PTR_ERR(pool);
	}
	queue->pool = pool;
	/* Pairs with nvme_rdma_poll_if_open(), which needs the CQ. */
	smp_store_release(&queue->phase, NVME_RDMA_OPEN);
	return 0;
}

/*
 * Takes an open queue to @phase. Tasks that still submit or poll are waited for by the
 * fence's grace period. A pool whose domain was revoked is fenced, and has none to come.
 */
static void nvme_rdma_close(struct nvme_rdma_queue *queue,
			    enum nvme_rdma_phase phase)
{
	struct rdmareg_pool_info info;

	/* If the query finds the pool open, a later grace period covers this store. */
	smp_store_mb(queue->phase, phase);
	rdmareg_pool_query(queue->pool, &info);
	if (info.state == RDMAREG_POOL_FENCED)
		synchronize_rcu_expedited();
}

/* The queue is stopped already, unless it failed to connect. */
static void nvme_rdma_destroy_pool(struct nvme_rdma_queue *queue)
{
	if (queue->phase == NVME_RDMA_OPEN)
		nvme_rdma_close(queue, NVME_RDMA_STOPPED);
	rdmareg_pool_destroy(queue->pool);
	queue->pool = NULL;
}

/*
 * Quiescing a disk does not stop the tasks that poll it. The fence's grace period waits
 * for them, so that none ends a request that is being cancelled, or polls a freed CQ.
 */
static int nvme_rdma_poll_if_open(struct nvme_rdma_queue *queue)
{
	int found = 0;

	rcu_read_lock();
	/* Pairs with nvme_rdma_create_pool(). */
	if (smp_load_acquire(&queue->phase) == NVME_RDMA_OPEN)
		found = ib_process_cq_direct(queue->ib_cq, -1);
	rcu_read_unlock();
	return found;
}

static void nvme_rdma_drain(struct nvme_rdma_queue *queue)
{
	lockdep_assert_held(&queue->queue_lock);
	clear_bit(NVME_RDMA_Q_LIVE, &queue->flags);
	if (queue->phase != NVME_RDMA_OPEN)
		return;
	nvme_rdma_close(queue, NVME_RDMA_DRAINED);
	__nvme_rdma_stop_queue(queue);
}

/*
 * blk-mq cannot refuse to cancel a request, so this holds the requests until their keys
 * are revoked. If the device never recovers, its removal ends the wait.
 */
static void nvme_rdma_fence(struct nvme_rdma_ctrl *ctrl,
			    struct rdmareg_pool *const *pools,
			    unsigned int count)
{
	int ret;

	while ((ret = rdmareg_pool_fence_batch(pools, count)) &&
	       ret != -ENODEV) {
		dev_err_ratelimited(
			ctrl->ctrl.device,
			"holding I/O whose keys cannot be revoked: %pe\n",
			ERR_PTR(ret));
		ssleep(1);
	}
}

/*
 * The driver would put a cancelled request's T10-PI MR back with its key live, and the
 * completion that does so cannot sleep. So the MR is destroyed before the cancel.
 */
static bool nvme_rdma_revoke_pi_key(struct request *rq, void *data)
{
	struct nvme_rdma_request *req = blk_mq_rq_to_pdu(rq);
	struct nvme_rdma_queue *queue = data;
	int ret;

	if (req->queue != queue || blk_mq_rq_state(rq) != MQ_RQ_IN_FLIGHT ||
	    !req->mr)
		return true;
	ret = ib_dereg_mr(req->mr);
	if (ret) {
		dev_err_ratelimited(queue->ctrl->ctrl.device,
				    "cannot revoke a T10-PI key: %pe\n",
				    ERR_PTR(ret));
		return true;
	}
	req->mr = NULL;
	req->use_sig_mr = false;
	spin_lock_irq(&queue->qp->mr_lock);
	queue->qp->mrs_used--;
	spin_unlock_irq(&queue->qp->mr_lock);
	return true;
}

static void nvme_rdma_stop_queue(struct nvme_rdma_queue *queue)
{
	unsigned int noio;

	if (!test_bit(NVME_RDMA_Q_ALLOCATED, &queue->flags))
		return;

	mutex_lock(&queue->queue_lock);
	noio = memalloc_noio_save();
	nvme_rdma_drain(queue);
	if (queue->phase == NVME_RDMA_DRAINED) {
		nvme_rdma_fence(queue->ctrl, &queue->pool, 1);
		/*
		 * An answer that was handled during the drain may have posted
		 * a LOCAL_INV behind it, whose completion needs the pool.
		 */
		ib_drain_qp(queue->qp);
		/* The tag set may be gone, but not while a request has an MR. */
		if (READ_ONCE(queue->qp->mrs_used))
			blk_mq_tagset_busy_iter(&queue->ctrl->tag_set,
						nvme_rdma_revoke_pi_key, queue);
		WRITE_ONCE(queue->phase, NVME_RDMA_STOPPED);
	}
	memalloc_noio_restore(noio);
	mutex_unlock(&queue->queue_lock);
}

/*
 * Does the slow part of stopping for all I/O queues at once. Each must still be stopped
 * by itself, and that fences it if there was no memory for the list here.
 */
static void nvme_rdma_fence_io_queues(struct nvme_rdma_ctrl *ctrl)
{
	unsigned int noio = memalloc_noio_save();
	unsigned int qid, count = 0;
	struct rdmareg_pool **pools;

	pools = kcalloc(ctrl->ctrl.queue_count, sizeof(*pools),
			GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
	for (qid = 1; pools && qid < ctrl->ctrl.queue_count; qid++) {
		struct nvme_rdma_queue *queue = &ctrl->queues[qid];

		if (!test_bit(NVME_RDMA_Q_ALLOCATED, &queue->flags))
			continue;
		mutex_lock(&queue->queue_lock);
		nvme_rdma_drain(queue);
		mutex_unlock(&queue->queue_lock);
		pools[count++] = queue->pool;
	}
	nvme_rdma_fence(ctrl, pools, count);
	kfree(pools);
	memalloc_noio_restore(noio);
}

/* This runs in a worker of rdma_cm, which does not inherit the scope below. */
static int nvme_rdma_create_queue_noio(struct nvme_rdma_queue *queue)
{
	unsigned int noio = memalloc_noio_save();
	int ret = nvme_rdma_create_queue_ib(queue);

	memalloc_noio_restore(noio);
	return ret;
}

/* The controller's disks hold their I/O until this returns, and reclaim's too. */
static int nvme_rdma_setup_ctrl_noio(struct nvme_rdma_ctrl *ctrl, bool new)
{
	unsigned int noio = memalloc_noio_save();
	int ret = nvme_rdma_setup_ctrl(ctrl, new);

	memalloc_noio_restore(noio);
	return ret;
}
