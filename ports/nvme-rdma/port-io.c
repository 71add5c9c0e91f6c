// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One request's key, from its map to its release. Nothing here sleeps.
 *
 * A request ends once its SEND has completed, its answer has arrived and its key is
 * revoked. If one of those fails, the request stays in flight, and is cancelled after
 * its queue has been fenced. So no error path here ends a request that was posted.
 *
 * A T10-PI key is req->mr, which the driver registers and invalidates by itself. The
 * pool's I/O is idle then, as it is for a request that needs no key.
 */

static bool remote_inv = true;
module_param(remote_inv, bool, 0644);
MODULE_PARM_DESC(
	remote_inv,
	"Ask the target to invalidate each key with its answer (default: Y)");

static unsigned int nvme_rdma_access(struct nvme_rdma_request *req)
{
	if (rq_data_dir(blk_mq_rq_from_pdu(req)) == WRITE)
		return RDMAREG_ACCESS_REMOTE_READ;
	return RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE;
}

/*
 * The pool is fenced if a timeout has stopped the queue, or if the domain was revoked.
 * The driver takes -EIO for a failure of the path, so the request is tried again.
 */
static int nvme_rdma_pool_error(struct nvme_rdma_queue *queue, int error)
{
	if (error != -ESHUTDOWN)
		return error;
	nvme_rdma_error_recovery(queue->ctrl);
	return -EIO;
}

/* Stands in for ib_dma_map_sg(), which pages inside a span do not need. */
static int nvme_rdma_find_or_map(struct nvme_rdma_request *req,
				 struct ib_device *device,
				 struct scatterlist *sgl, int nents,
				 enum dma_data_direction dir)
{
	struct request *rq = blk_mq_rq_from_pdu(req);

	/* An admin command could still be in flight when its disk's spans are revoked. */
	req->in_span = rq->q->queuedata && !req->use_sig_mr &&
		       !blk_integrity_rq(rq) &&
		       !rdmareg_io_find(req->queue->pool, &req->io, sgl, nents,
					nvme_rdma_access(req), &req->key);
	return req->in_span ? nents : ib_dma_map_sg(device, sgl, nents, dir);
}

static void nvme_rdma_describe_key(const struct rdmareg_key *key,
				   struct nvme_keyed_sgl_desc *desc)
{
	u8 subtype = key->may_invalidate && READ_ONCE(remote_inv) ?
			     NVME_SGL_FMT_INVALIDATE :
			     NVME_SGL_FMT_ADDRESS;

	desc->type = NVME_KEY_SGL_FMT_DATA_DESC << 4 | subtype;
	desc->addr = cpu_to_le64(key->iova);
	put_unaligned_le32(key->rkey, desc->key);
	put_unaligned_le24(key->length, desc->length);
}

static bool nvme_rdma_fits_capsule(struct nvme_rdma_queue *queue,
				   struct nvme_rdma_request *req)
{
	return nvme_rdma_access(req) == RDMAREG_ACCESS_REMOTE_READ &&
	       req->key.length <= nvme_rdma_inline_data_size(queue) &&
	       queue->ctrl->use_inline_data &&
	       queue->device->num_inline_segments;
}

/*
 * A small write still goes in the capsule, which saves the target an RDMA READ. The
 * SEND gathers it through the span's lkey, and completes before the lease ends.
 */
static int nvme_rdma_use_span(struct nvme_rdma_queue *queue,
			      struct nvme_rdma_request *req,
			      struct nvme_command *cmd)
{
	const struct rdmareg_key *key = &req->key;

	if (!nvme_rdma_fits_capsule(queue, req)) {
		nvme_rdma_describe_key(key, &cmd->common.dptr.ksgl);
		return 0;
	}
	req->sge[req->num_sge++] = (struct ib_sge){
		.addr = key->iova,
		.length = key->length,
		.lkey = key->lkey,
	};
	/* The offset is 0, because the driver refuses a controller with another ICDOFF. */
	cmd->common.dptr.sgl = (struct nvme_sgl_desc){
		.type = NVME_SGL_FMT_DATA_DESC << 4 | NVME_SGL_FMT_OFFSET,
		.length = cpu_to_le32(key->length),
	};
	return 0;
}

/* The command ID goes in the iova, so that a stale key misses a later I/O's range. */
static int nvme_rdma_map_sg_fr(struct nvme_rdma_queue *queue,
			       struct nvme_rdma_request *req,
			       struct nvme_command *cmd, int dma_nents)
{
	int ret = rdmareg_io_map(queue->pool, &req->io,
				 req->data_sgl.sg_table.sgl, dma_nents,
				 nvme_rdma_access(req), cmd->common.command_id,
				 &req->key, 1);

	if (unlikely(ret < 0))
		return nvme_rdma_pool_error(queue, ret);
	nvme_rdma_describe_key(&req->key, &cmd->common.dptr.ksgl);
	return 0;
}

/* Stands in for ib_post_send(). After a failure, the request's pages are free to go. */
static int nvme_rdma_post(struct nvme_rdma_queue *queue,
			  struct nvme_rdma_qe *qe, struct ib_send_wr *wr)
{
	struct nvme_rdma_request *req;
	int ret;

	if (unlikely(qe == &queue->ctrl->async_event_sqe))
		return ib_post_send(queue->qp, wr, NULL);

	req = container_of(qe, struct nvme_rdma_request, sqe);
	/* Pairs with nvme_rdma_claim(), which must see the mapped request. */
	smp_store_release(&req->awaits_answer, true);
	ret = rdmareg_io_post(&req->io, queue->qp, wr);
	if (likely(!ret))
		return 0;
	if (xchg(&req->awaits_answer, false) && !rdmareg_io_release(&req->io))
		return nvme_rdma_pool_error(queue, ret);

	/* A key may be live, or an answer is being handled. Recovery ends the request. */
	dev_err(queue->ctrl->ctrl.device, "queue %d: cannot send: %pe\n",
		nvme_rdma_queue_idx(queue), ERR_PTR(ret));
	nvme_rdma_error_recovery(queue->ctrl);
	return 0;
}

static __cold void nvme_rdma_finish_failed(struct nvme_rdma_queue *queue,
					   int error)
{
	struct device *dev = queue->ctrl->ctrl.device;
	int qid = nvme_rdma_queue_idx(queue);

	if (error == -EPROTO)
		dev_err_ratelimited(dev,
				    "queue %d: the target invalidated a wrong key\n",
				    qid);
	else if (READ_ONCE(queue->phase) == NVME_RDMA_OPEN)
		dev_err_ratelimited(dev,
				    "queue %d: cannot invalidate a key: %pe\n",
				    qid, ERR_PTR(error));
	nvme_rdma_error_recovery(queue->ctrl);
}

static const u32 *nvme_rdma_invalidated_key(const struct ib_wc *wc)
{
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		return &wc->ex.invalidate_rkey;
	return NULL;
}

/* @wc is the completion of the request's answer. */
static void nvme_rdma_finish(struct nvme_rdma_queue *queue,
			     struct nvme_rdma_request *req, struct ib_wc *wc)
{
	int ret = rdmareg_io_finish(&req->io, queue->qp,
				    nvme_rdma_invalidated_key(wc));

	if (!ret)
		nvme_rdma_end_request(req);
	else if (unlikely(ret != -EINPROGRESS))
		nvme_rdma_finish_failed(queue, ret);
}

static void nvme_rdma_key_revoked(struct rdmareg_io *io, int error)
{
	struct nvme_rdma_request *req =
		container_of(io, struct nvme_rdma_request, io);

	if (likely(!error))
		nvme_rdma_end_request(req);
	else
		nvme_rdma_finish_failed(req->queue, error);
}

/*
 * Returns false if the answer must be dropped. The driver only counts a request's
 * events. So an early or a second answer would end the request with its key live, or
 * while its SEND still reads its pages.
 */
static bool nvme_rdma_claim(struct nvme_rdma_queue *queue,
			    struct nvme_rdma_request *req, struct ib_wc *wc)
{
	if (likely(xchg(&req->awaits_answer, false)))
		return true;
	dev_err_ratelimited(queue->ctrl->ctrl.device,
			    "queue %d: tag %d awaits no answer\n",
			    nvme_rdma_queue_idx(queue),
			    blk_mq_rq_from_pdu(req)->tag);
	nvme_rdma_report_stray_key(queue, wc);
	nvme_rdma_error_recovery(queue->ctrl);
	return false;
}

/* For an answer that nvme_rdma_finish() does not see. It may have hit a span's key. */
static void nvme_rdma_report_stray_key(struct nvme_rdma_queue *queue,
				       struct ib_wc *wc)
{
	const u32 *rkey = nvme_rdma_invalidated_key(wc);

	if (rkey)
		rdmareg_pool_stray_key(queue->pool, *rkey);
}

/* Stands in for ib_dma_unmap_sg(). An I/O that is still posted has a fenced pool. */
static void nvme_rdma_release_and_unmap(struct nvme_rdma_request *req,
					struct ib_device *device,
					struct scatterlist *sgl, int nents,
					enum dma_data_direction dir)
{
	WARN_ON_ONCE(rdmareg_io_release(&req->io));
	if (!req->in_span)
		ib_dma_unmap_sg(device, sgl, nents, dir);
}
