// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The disk. A request's tag picks its command in the queue of its hardware
 * context, so nothing in a request belongs to a device or to a connection.
 */
#include <linux/module.h>

#include "host.h"

#include "compat.h"

struct rrnvme_request {
	unsigned long deadline; /* for retries; valid with RQF_DONTPREP */
	struct scatterlist sgl[];
};

/* An I/O that starts in the middle of a page ends in one more. */
static unsigned int rrnvme_max_segments(const struct rrnvme_ctrl *ctrl)
{
	return DIV_ROUND_UP(ctrl->max_io, PAGE_SIZE) + 1;
}

static int rrnvme_map_rw(struct rrnvme_ctrl *ctrl, struct rrnvme_cmd *cmd,
			 struct request *rq)
{
	struct rrnvme_request *request = blk_mq_rq_to_pdu(rq);
	struct nvme_rw_command *rw = &cmd->capsule->rw;
	unsigned int shift = ctrl->ns.block_shift;

	rw->opcode = req_op(rq) == REQ_OP_READ ? nvme_cmd_read : nvme_cmd_write;
	rw->slba = cpu_to_le64(blk_rq_pos(rq) >> (shift - SECTOR_SHIFT));
	rw->length = cpu_to_le16((blk_rq_bytes(rq) >> shift) - 1);
	if (rq->cmd_flags & REQ_FUA)
		rw->control = cpu_to_le16(NVME_RW_FUA);
	return rrnvme_cmd_map(cmd, request->sgl,
			      rdmareg_blk_rq_map_sg(rq, request->sgl),
			      rq_dma_dir(rq));
}

static __cold blk_status_t rrnvme_map_failed(struct rrnvme_ctrl *ctrl,
					     int error)
{
	if (error == -ESHUTDOWN)
		rrnvme_fail(ctrl, error, "a pool was fenced");
	else if (error != -EAGAIN && error != -ENOMEM)
		return BLK_STS_IOERR;
	return BLK_STS_RESOURCE;
}

static blk_status_t rrnvme_queue_rq(struct blk_mq_hw_ctx *hctx,
				    const struct blk_mq_queue_data *data)
{
	struct rrnvme_ctrl *ctrl = hctx->queue->queuedata;
	/* Pairs with rrnvme_set_state(). */
	enum rrnvme_state state = smp_load_acquire(&ctrl->state);
	struct request *rq = data->rq;
	struct nvme_command *capsule;
	struct rrnvme_cmd *cmd;
	int ret;

	if (unlikely(state != RRNVME_LIVE))
		return state == RRNVME_LOST ? BLK_STS_IOERR : BLK_STS_RESOURCE;

	cmd = &ctrl->queues[hctx->queue_num + 1].cmds[rq->tag];
	capsule = rrnvme_cmd_begin(cmd, rq);
	capsule->common.nsid = cpu_to_le32(RRNVME_NSID);
	switch (req_op(rq)) {
	case REQ_OP_READ:
	case REQ_OP_WRITE:
		ret = rrnvme_map_rw(ctrl, cmd, rq);
		break;
	case REQ_OP_FLUSH:
		capsule->common.opcode = nvme_cmd_flush;
		ret = rrnvme_cmd_map(cmd, NULL, 0, DMA_NONE);
		break;
	default:
		return BLK_STS_NOTSUPP;
	}
	if (unlikely(ret))
		return rrnvme_map_failed(ctrl, ret);

	blk_mq_start_request(rq);
	rrnvme_cmd_post(cmd);
	return BLK_STS_OK;
}

/*
 * Takes a request that recovery cancelled. One that breaks each new connection
 * gets no more time than it would with no connection at all.
 */
void rrnvme_disk_retry(struct rrnvme_ctrl *ctrl, struct request *rq)
{
	struct rrnvme_request *request = blk_mq_rq_to_pdu(rq);

	if (!(rq->rq_flags & RQF_DONTPREP)) {
		rq->rq_flags |= RQF_DONTPREP;
		request->deadline = jiffies + ctrl->opts.loss_timeout;
	}
	if (time_after(jiffies, request->deadline))
		blk_mq_end_request(rq, BLK_STS_IOERR);
	else
		blk_mq_requeue_request(rq, true);
}

/* The target may still use the key, so only recovery can end the request. */
static enum blk_eh_timer_return rrnvme_timeout(struct request *rq)
{
	rrnvme_fail(rq->q->queuedata, -ETIMEDOUT,
		    "queue %u: a request timed out",
		    rq->mq_hctx->queue_num + 1);
	return BLK_EH_RESET_TIMER;
}

static int rrnvme_init_request(struct blk_mq_tag_set *set, struct request *rq,
			       unsigned int hctx_index, rdmareg_blk_node_t node)
{
	struct rrnvme_request *request = blk_mq_rq_to_pdu(rq);

	sg_init_table(request->sgl, rrnvme_max_segments(set->driver_data));
	return 0;
}

static const struct blk_mq_ops rrnvme_mq_ops = {
	.queue_rq = rrnvme_queue_rq,
	.timeout = rrnvme_timeout,
	.init_request = rrnvme_init_request,
};

static const struct block_device_operations rrnvme_disk_ops = {
	.owner = THIS_MODULE,
};

int rrnvme_disk_create(struct rrnvme_ctrl *ctrl)
{
	struct queue_limits limits = {
		.logical_block_size = BIT(ctrl->ns.block_shift),
		.max_hw_sectors = ctrl->max_io >> SECTOR_SHIFT,
		.max_segments = rrnvme_max_segments(ctrl),
		.dma_alignment = sizeof(u32) - 1,
	};
	struct blk_mq_tag_set *set = &ctrl->tag_set;
	struct rdmareg_pool_limits pool;
	struct gendisk *disk;
	int ret;

	/* With no gaps in a request, one key always covers it. */
	rdmareg_pool_limits(ctrl->queues[1].pool, &pool);
	limits.virt_boundary_mask = pool.boundary_mask;

	set->ops = &rrnvme_mq_ops;
	set->nr_hw_queues = ctrl->opts.queues;
	set->queue_depth = ctrl->opts.depth;
	set->cmd_size = sizeof(struct rrnvme_request) +
			limits.max_segments * sizeof(struct scatterlist);
	set->timeout = ctrl->opts.io_timeout;
	set->numa_node = NUMA_NO_NODE;
	set->flags = BLK_MQ_F_SHOULD_MERGE;
	set->driver_data = ctrl;
	ret = blk_mq_alloc_tag_set(set);
	if (ret)
		goto fail;

	disk = rdmareg_alloc_cached_disk(set, &limits, ctrl);
	if (IS_ERR(disk)) {
		ret = PTR_ERR(disk);
		goto free_set;
	}
	strscpy(disk->disk_name, RRNVME_DISK_NAME, sizeof(disk->disk_name));
	disk->fops = &rrnvme_disk_ops;
	/* A partition scan would wait for I/O while recovery is locked out. */
	disk->flags |= GENHD_FL_NO_PART;
	set_capacity(disk,
		     ctrl->ns.blocks << (ctrl->ns.block_shift - SECTOR_SHIFT));
	ret = add_disk(disk);
	if (ret)
		goto put_disk;
	ctrl->disk = disk;
	return 0;

put_disk:
	put_disk(disk);
free_set:
	blk_mq_free_tag_set(set);
fail:
	return rrnvme_fail(ctrl, ret, "cannot make the disk: %pe",
			   ERR_PTR(ret));
}

void rrnvme_disk_destroy(struct rrnvme_ctrl *ctrl)
{
	del_gendisk(ctrl->disk);
	put_disk(ctrl->disk);
	blk_mq_free_tag_set(&ctrl->tag_set);
}
