// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One command, from its key to its reply. Nothing here sleeps or allocates.
 *
 * A posted command ends in one of two ways. Either its SEND completes, its reply
 * arrives and then its key dies; or something goes wrong, and it is left as it is
 * for recovery to cancel after the fence. So no error path here touches a request.
 */
#include "host.h"

#include "compat.h"

#define RRNVME_STATUS_CODE GENMASK(10, 0)
#define RRNVME_STATUS_TYPE GENMASK(10, 8)
#define RRNVME_STATUS_TYPE_PATH 0x300

static void rrnvme_cmd_unmap(struct rrnvme_cmd *cmd)
{
	if (cmd->mapped)
		ib_dma_unmap_sg(cmd->queue->device, cmd->sgl, cmd->mapped,
				cmd->dir);
	cmd->mapped = 0;
}

static int rrnvme_cmd_register(struct rrnvme_cmd *cmd, struct scatterlist *sgl,
			       unsigned int nents, enum dma_data_direction dir,
			       struct rdmareg_key *key)
{
	struct rrnvme_queue *queue = cmd->queue;
	unsigned int access = RDMAREG_ACCESS_REMOTE_READ;
	int ret;

	if (dir == DMA_FROM_DEVICE)
		access = RDMAREG_ACCESS_LOCAL_WRITE |
			 RDMAREG_ACCESS_REMOTE_WRITE;

	ret = rdmareg_io_find(queue->pool, &cmd->io, sgl, nents, access, key);
	if (ret != -ENOENT)
		return ret;

	ret = ib_dma_map_sg(queue->device, sgl, nents, dir);
	if (unlikely(!ret))
		return -ENOMEM;
	cmd->sgl = sgl;
	cmd->mapped = nents;
	cmd->dir = dir;

	ret = rdmareg_io_map(queue->pool, &cmd->io, sgl, ret, access, cmd->id,
			     key, 1);
	if (likely(ret > 0))
		return 0;
	rrnvme_cmd_unmap(cmd);
	return ret;
}

/* Completes the capsule with an id and a key for @sgl, which may be empty. */
int rrnvme_cmd_map(struct rrnvme_cmd *cmd, struct scatterlist *sgl,
		   unsigned int nents, enum dma_data_direction dir)
{
	struct nvme_common_command *common = &cmd->capsule->common;
	struct nvme_keyed_sgl_desc *desc = &common->dptr.ksgl;
	struct rdmareg_key key;
	int ret;

	WRITE_ONCE(cmd->id, cmd->id + RRNVME_TAGS);
	common->command_id = cmd->id;
	/* Targets want a keyed descriptor even where there is no data. */
	common->flags = NVME_CMD_SGL_METABUF;
	desc->type = NVME_KEY_SGL_FMT_DATA_DESC << 4;
	if (!nents)
		return 0;

	ret = rrnvme_cmd_register(cmd, sgl, nents, dir, &key);
	if (unlikely(ret))
		return ret;
	desc->addr = cpu_to_le64(key.iova);
	put_unaligned_le24(key.length, desc->length);
	put_unaligned_le32(key.rkey, desc->key);
	if (key.may_invalidate && cmd->queue->ctrl->opts.remote_inv)
		desc->type |= NVME_SGL_FMT_INVALIDATE;
	return 0;
}

void rrnvme_cmd_post(struct rrnvme_cmd *cmd)
{
	struct rrnvme_queue *queue = cmd->queue;
	int ret;

	ib_dma_sync_single_for_device(queue->device, cmd->sge.addr,
				      sizeof(*cmd->capsule), DMA_TO_DEVICE);
	cmd->busy = true;
	atomic_set(&cmd->events, 2);
	/* Pairs with rrnvme_cmd_claim(): a target may answer what was not sent. */
	smp_store_release(&cmd->reply_due, true);

	ret = rdmareg_io_post(&cmd->io, queue->qp, &cmd->wr);
	if (unlikely(ret))
		rrnvme_fail(queue->ctrl, ret, "queue %u: cannot send: %pe",
			    queue->qid, ERR_PTR(ret));
}

static void rrnvme_cmd_end(struct rrnvme_cmd *cmd)
{
	struct rrnvme_ctrl *ctrl = cmd->queue->ctrl;
	struct request *rq = cmd->rq;

	if (WARN_ON_ONCE(rdmareg_io_release(&cmd->io)))
		return;
	rrnvme_cmd_unmap(cmd);
	/* Pairs with the wait for one of the driver's own commands. */
	smp_store_release(&cmd->busy, false);

	if (unlikely(!rq)) {
		wake_up(&ctrl->wait);
	} else if (likely(!cmd->status)) {
		blk_mq_end_request(rq, BLK_STS_OK);
	} else {
		pr_err_ratelimited("queue %u: opcode %#x failed with status %#x\n",
				   cmd->queue->qid, cmd->capsule->common.opcode,
				   cmd->status);
		blk_mq_end_request(rq, BLK_STS_IOERR);
	}
}

/* Not on the reply alone: a target could answer ahead of the registration. */
static void rrnvme_cmd_event(struct rrnvme_cmd *cmd)
{
	struct rrnvme_queue *queue = cmd->queue;
	const u32 *inv_rkey;
	int ret;

	if (!atomic_dec_and_test(&cmd->events))
		return;
	inv_rkey = cmd->invalidated ? &cmd->inv_rkey : NULL;
	cmd->invalidated = false;

	ret = rdmareg_io_finish(&cmd->io, queue->qp, inv_rkey);
	if (!ret)
		rrnvme_cmd_end(cmd);
	else if (unlikely(ret == -EPROTO))
		rrnvme_fail(queue->ctrl, ret,
			    "queue %u: the reply to command %#x invalidated a wrong key",
			    queue->qid, cmd->id);
	else if (unlikely(ret != -EINPROGRESS))
		rrnvme_fail(queue->ctrl, ret,
			    "queue %u: cannot invalidate a key: %pe",
			    queue->qid, ERR_PTR(ret));
}

/* Takes back a command that did not end. Its queue is drained and fenced. */
void rrnvme_cmd_cancel(struct rrnvme_cmd *cmd)
{
	if (!cmd->busy || WARN_ON_ONCE(rdmareg_io_release(&cmd->io)))
		return;
	if (cmd->invalidated)
		rdmareg_pool_stray_key(cmd->queue->pool, cmd->inv_rkey);
	cmd->invalidated = false;
	rrnvme_cmd_unmap(cmd);
	cmd->busy = false;
	if (cmd->rq)
		rrnvme_disk_retry(cmd->queue->ctrl, cmd->rq);
}

static __cold void rrnvme_wc_failed(struct rrnvme_queue *queue,
				    const char *what, struct ib_wc *wc)
{
	rrnvme_fail(queue->ctrl, -EIO, "queue %u: %s failed: %s", queue->qid,
		    what, ib_wc_status_msg(wc->status));
}

/* Runs in softirq, as rrnvme_reply_received() does. */
static void rrnvme_cmd_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rrnvme_cmd *cmd = container_of(wc->wr_cqe, struct rrnvme_cmd,
					      cqe);

	if (unlikely(wc->status != IB_WC_SUCCESS))
		rrnvme_wc_failed(cmd->queue, "a send", wc);
	else if (likely(READ_ONCE(cmd->queue->open)))
		rrnvme_cmd_event(cmd);
}

static void rrnvme_cmd_key_dead(struct rdmareg_io *io, int error)
{
	struct rrnvme_cmd *cmd = container_of(io, struct rrnvme_cmd, io);

	if (likely(!error))
		rrnvme_cmd_end(cmd);
	else
		rrnvme_fail(cmd->queue->ctrl, error,
			    "queue %u: an invalidation failed",
			    cmd->queue->qid);
}

void rrnvme_cmd_init(struct rrnvme_queue *queue, unsigned int tag)
{
	struct rrnvme_cmd *cmd = &queue->cmds[tag];
	size_t offset = tag * sizeof(*cmd->capsule);

	cmd->queue = queue;
	cmd->id = tag;
	cmd->capsule = queue->capsule_ring.data + offset;
	cmd->io.done = rrnvme_cmd_key_dead;
	cmd->cqe.done = rrnvme_cmd_sent;
	cmd->sge.addr = queue->capsule_ring.dma + offset;
	cmd->sge.length = sizeof(*cmd->capsule);
	cmd->sge.lkey = queue->qp->pd->local_dma_lkey;
	cmd->wr.wr_cqe = &cmd->cqe;
	cmd->wr.sg_list = &cmd->sge;
	cmd->wr.num_sge = 1;
	cmd->wr.opcode = IB_WR_SEND;
	cmd->wr.send_flags = IB_SEND_SIGNALED;
}

/* Finds the command that awaits this reply. A queue's replies come in turn. */
static struct rrnvme_cmd *rrnvme_cmd_claim(struct rrnvme_queue *queue, u16 id)
{
	unsigned int tag = id % RRNVME_TAGS;
	struct rrnvme_cmd *cmd;

	if (unlikely(tag >= queue->tags))
		return NULL;
	cmd = &queue->cmds[tag];
	/* Pairs with rrnvme_cmd_post(). */
	if (unlikely(!smp_load_acquire(&cmd->reply_due) ||
		     READ_ONCE(cmd->id) != id))
		return NULL;
	cmd->reply_due = false;
	return cmd;
}

/* Returns false if the answer was dropped. */
static bool rrnvme_cmd_answered(struct rrnvme_queue *queue,
				const struct nvme_completion *answer,
				const u32 *inv_rkey)
{
	struct rrnvme_cmd *cmd = rrnvme_cmd_claim(queue, answer->command_id);

	if (unlikely(!cmd)) {
		rrnvme_fail(queue->ctrl, -EPROTO,
			    "queue %u: no command %#x awaits a reply",
			    queue->qid, answer->command_id);
		return false;
	}
	cmd->result = answer->result;
	cmd->status = le16_to_cpu(answer->status) >> 1 & RRNVME_STATUS_CODE;
	if (unlikely((cmd->status & RRNVME_STATUS_TYPE) ==
		     RRNVME_STATUS_TYPE_PATH)) {
		rrnvme_fail(queue->ctrl, -EIO, "queue %u: path error %#x",
			    queue->qid, cmd->status);
		return false;
	}

	if (inv_rkey) {
		cmd->invalidated = true;
		cmd->inv_rkey = *inv_rkey;
	}
	rrnvme_cmd_event(cmd);
	return true;
}

static int rrnvme_reply_post(struct rrnvme_reply *reply)
{
	struct rrnvme_queue *queue = reply->queue;
	int ret;

	ib_dma_sync_single_for_device(queue->device, reply->sge.addr,
				      sizeof(*reply->data), DMA_FROM_DEVICE);
	ret = ib_post_recv(queue->qp, &reply->wr, NULL);
	if (unlikely(ret))
		rrnvme_fail(queue->ctrl, ret, "queue %u: cannot receive: %pe",
			    queue->qid, ERR_PTR(ret));
	return ret;
}

/* Returns false if the reply was dropped. */
static bool rrnvme_reply_take(struct rrnvme_reply *reply, u32 length,
			      const u32 *inv_rkey)
{
	struct rrnvme_queue *queue = reply->queue;
	struct nvme_completion answer;

	/* What is posted behind a drain would complete after it is freed. */
	if (unlikely(!READ_ONCE(queue->open)))
		return false;
	if (unlikely(length != sizeof(answer))) {
		rrnvme_fail(queue->ctrl, -EPROTO,
			    "queue %u: a reply has %u bytes, not %zu",
			    queue->qid, length, sizeof(answer));
		return false;
	}

	ib_dma_sync_single_for_cpu(queue->device, reply->sge.addr,
				   sizeof(answer), DMA_FROM_DEVICE);
	answer = *reply->data;
	/* First, so that the next user of the tag finds a receive waiting. */
	if (unlikely(rrnvme_reply_post(reply)))
		return false;
	return rrnvme_cmd_answered(queue, &answer, inv_rkey);
}

/* Runs in softirq, and so in the RCU section that queue->open needs. */
static void rrnvme_reply_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rrnvme_reply *reply = container_of(wc->wr_cqe,
						  struct rrnvme_reply, cqe);
	struct rrnvme_queue *queue = reply->queue;
	const u32 *inv_rkey = NULL;

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		if (READ_ONCE(queue->open))
			rrnvme_wc_failed(queue, "a receive", wc);
		return;
	}
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		inv_rkey = &wc->ex.invalidate_rkey;
	if (unlikely(!rrnvme_reply_take(reply, wc->byte_len, inv_rkey)) &&
	    inv_rkey)
		rdmareg_pool_stray_key(queue->pool, *inv_rkey);
}

/* Sets a receive up and posts it. */
int rrnvme_reply_init(struct rrnvme_queue *queue, unsigned int index)
{
	struct rrnvme_reply *reply = &queue->replies[index];
	size_t offset = index * RRNVME_REPLY_STRIDE;

	reply->queue = queue;
	reply->data = queue->reply_ring.data + offset;
	reply->cqe.done = rrnvme_reply_received;
	reply->sge.addr = queue->reply_ring.dma + offset;
	reply->sge.length = sizeof(*reply->data);
	reply->sge.lkey = queue->qp->pd->local_dma_lkey;
	reply->wr.wr_cqe = &reply->cqe;
	reply->wr.sg_list = &reply->sge;
	reply->wr.num_sge = 1;
	return rrnvme_reply_post(reply);
}
