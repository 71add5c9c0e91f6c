// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The commands that bring a controller up, one at a time under ctrl->lock.
 *
 * The first connection fits the disk to the target. Each later one must find
 * the same namespace, behind a controller that can serve that disk.
 */
#include <linux/delay.h>
#include <linux/sizes.h>

#include "host.h"

#define RRNVME_CC \
	(NVME_CC_ENABLE | NVME_CC_CSS_NVM | NVME_CC_IOSQES | NVME_CC_IOCQES)
#define RRNVME_READY_POLL_MS 20
#define RRNVME_PROPERTY_8_BYTES 1

static struct nvme_command *rrnvme_begin(struct rrnvme_queue *queue)
{
	return rrnvme_cmd_begin(&queue->cmds[RRNVME_OWN_TAG], NULL);
}

/*
 * Runs the command that was begun, with @length bytes of ctrl->buffer. If the
 * wait is cut short, the buffer stays the command's until that is cancelled.
 */
static int rrnvme_run(struct rrnvme_queue *queue, const char *name,
		      unsigned int length, enum dma_data_direction dir,
		      union nvme_result *result)
{
	struct rrnvme_cmd *cmd = &queue->cmds[RRNVME_OWN_TAG];
	struct rrnvme_ctrl *ctrl = queue->ctrl;
	int ret;

	sg_init_one(&ctrl->buffer_sg, ctrl->buffer, length);
	ret = rrnvme_cmd_map(cmd, &ctrl->buffer_sg, !!length, dir);
	if (!ret) {
		rrnvme_cmd_post(cmd);
		/* Pairs with rrnvme_cmd_end(). */
		ret = rrnvme_wait(ctrl, !smp_load_acquire(&cmd->busy));
	}
	if (ret)
		return rrnvme_fail(ctrl, ret, "queue %u: %s failed: %pe",
				   queue->qid, name, ERR_PTR(ret));
	if (cmd->status)
		return rrnvme_fail(
			ctrl, -EREMOTEIO,
			"queue %u: the target refused %s with status %#x%s",
			queue->qid, name, cmd->status,
			cmd->status == NVME_SC_CONNECT_INVALID_PARAM ?
				" (is the NQN right?)" :
				"");
	if (result)
		*result = cmd->result;
	return 0;
}

static int rrnvme_connect_queue(struct rrnvme_ctrl *ctrl, u16 qid)
{
	struct rrnvme_queue *queue = &ctrl->queues[qid];
	struct nvmf_connect_data *data = ctrl->buffer;
	struct nvmf_connect_command *connect;
	union nvme_result result;
	int ret;

	ret = rrnvme_queue_connect(ctrl, qid);
	if (ret)
		return ret;

	memset(data, 0, sizeof(*data));
	data->hostid = ctrl->host_id;
	data->cntlid = cpu_to_le16(qid ? ctrl->cntlid : NVME_CNTLID_DYNAMIC);
	strscpy(data->subsysnqn, ctrl->opts.nqn, sizeof(data->subsysnqn));
	snprintf(data->hostnqn, sizeof(data->hostnqn),
		 "nqn.2014-08.org.nvmexpress:uuid:%pUb", &ctrl->host_id);

	/* The keep-alive timeout stays 0, which turns it off. */
	connect = &rrnvme_begin(queue)->connect;
	connect->opcode = nvme_fabrics_command;
	connect->fctype = nvme_fabrics_type_connect;
	connect->qid = cpu_to_le16(qid);
	connect->sqsize = cpu_to_le16(queue->entries - 1);
	ret = rrnvme_run(queue, "Connect", sizeof(*data), DMA_TO_DEVICE,
			 &result);
	if (!ret && !qid)
		ctrl->cntlid = le16_to_cpu(result.u16);
	return ret;
}

static int rrnvme_get_property(struct rrnvme_ctrl *ctrl, u32 offset,
			       union nvme_result *value)
{
	struct nvmf_property_get_command *get =
		&rrnvme_begin(ctrl->queues)->prop_get;

	get->opcode = nvme_fabrics_command;
	get->fctype = nvme_fabrics_type_property_get;
	get->attrib = offset == NVME_REG_CAP ? RRNVME_PROPERTY_8_BYTES : 0;
	get->offset = cpu_to_le32(offset);
	return rrnvme_run(ctrl->queues, "Property Get", 0, DMA_NONE, value);
}

static int rrnvme_enable(struct rrnvme_ctrl *ctrl)
{
	struct nvmf_property_set_command *set =
		&rrnvme_begin(ctrl->queues)->prop_set;
	unsigned long deadline = jiffies + ctrl->opts.io_timeout;
	union nvme_result value;
	u32 status;
	int ret;

	set->opcode = nvme_fabrics_command;
	set->fctype = nvme_fabrics_type_property_set;
	set->offset = cpu_to_le32(NVME_REG_CC);
	set->value = cpu_to_le64(RRNVME_CC);
	ret = rrnvme_run(ctrl->queues, "Property Set", 0, DMA_NONE, NULL);
	if (ret)
		return ret;

	while (!(ret = rrnvme_get_property(ctrl, NVME_REG_CSTS, &value))) {
		status = le32_to_cpu(value.u32);
		if (status & NVME_CSTS_CFS || time_after(jiffies, deadline))
			return rrnvme_fail(
				ctrl, -EIO,
				"the controller did not start: status %#x",
				status);
		if (status & NVME_CSTS_RDY)
			break;
		msleep(RRNVME_READY_POLL_MS);
	}
	return ret;
}

/* Leaves the answer in ctrl->buffer. */
static int rrnvme_identify(struct rrnvme_ctrl *ctrl, u8 cns, u32 nsid)
{
	struct nvme_identify *identify = &rrnvme_begin(ctrl->queues)->identify;

	memset(ctrl->buffer, 0, NVME_IDENTIFY_DATA_SIZE);
	identify->opcode = nvme_admin_identify;
	identify->cns = cns;
	identify->nsid = cpu_to_le32(nsid);
	return rrnvme_run(ctrl->queues, "Identify", NVME_IDENTIFY_DATA_SIZE,
			  DMA_FROM_DEVICE, NULL);
}

/* Lowers @value to the target's @limit, unless a disk depends on it. */
static int rrnvme_fit(struct rrnvme_ctrl *ctrl, const char *name,
		      unsigned int *value, u64 limit)
{
	if (*value <= limit)
		return 0;
	if (ctrl->disk || !limit)
		return rrnvme_fail(
			ctrl, -ERANGE,
			"the target limits %s to %llu, and the disk needs %u",
			name, limit, *value);
	*value = limit;
	return 0;
}

static int rrnvme_fit_transfers(struct rrnvme_ctrl *ctrl, u64 cap)
{
	const struct nvme_id_ctrl *id = ctrl->buffer;
	struct rdmareg_pool_limits limits;
	unsigned int shift;
	int ret;

	if (!ctrl->max_io) {
		rdmareg_pool_limits(ctrl->queues->pool, &limits);
		ctrl->max_io = min_t(unsigned int, limits.max_length, SZ_1M);
	}
	ret = rrnvme_identify(ctrl, NVME_ID_CNS_CTRL, 0);
	if (ret || !id->mdts)
		return ret;
	shift = ilog2(SZ_4K) + NVME_CAP_MPSMIN(cap) + id->mdts;
	return rrnvme_fit(ctrl, "the bytes of a command", &ctrl->max_io,
			  BIT_ULL(min(shift, 32U)));
}

static int rrnvme_fit_queues(struct rrnvme_ctrl *ctrl)
{
	struct nvme_features *set = &rrnvme_begin(ctrl->queues)->features;
	u32 count = ctrl->opts.queues - 1;
	union nvme_result result;
	int ret;

	/* Submission and completion queues: two counts that start from 0. */
	set->opcode = nvme_admin_set_features;
	set->fid = cpu_to_le32(NVME_FEAT_NUM_QUEUES);
	set->dword11 = cpu_to_le32(count << 16 | count);
	ret = rrnvme_run(ctrl->queues, "Set Features", 0, DMA_NONE, &result);
	if (ret)
		return ret;
	count = le32_to_cpu(result.u32);
	return rrnvme_fit(ctrl, "queues", &ctrl->opts.queues,
			  min(lower_16_bits(count), upper_16_bits(count)) + 1);
}

static int rrnvme_read_format(struct rrnvme_ctrl *ctrl,
			      struct rrnvme_namespace *ns)
{
	const struct nvme_id_ns *id = ctrl->buffer;
	const struct nvme_lbaf *format;
	int ret;

	ret = rrnvme_identify(ctrl, NVME_ID_CNS_NS, RRNVME_NSID);
	if (ret)
		return ret;
	/* We never announce support for more than 16 formats. */
	format = &id->lbaf[id->flbas & NVME_NS_FLBAS_LBA_MASK];
	ns->blocks = le64_to_cpu(id->nsze);
	ns->block_shift = format->ds;
	memcpy(ns->eui64, id->eui64, sizeof(ns->eui64));
	memcpy(ns->nguid, id->nguid, sizeof(ns->nguid));

	if (!ns->blocks)
		return rrnvme_fail(ctrl, -ENXIO, "there is no namespace %u",
				   RRNVME_NSID);
	if (format->ms || format->ds < SECTOR_SHIFT ||
	    format->ds > PAGE_SHIFT || BIT(format->ds) > ctrl->max_io ||
	    ns->blocks > S64_MAX >> format->ds)
		return rrnvme_fail(
			ctrl, -EOPNOTSUPP,
			"cannot use %llu blocks of 2^%u bytes with %u of metadata",
			ns->blocks, format->ds, le16_to_cpu(format->ms));
	return 0;
}

static int rrnvme_read_uuid(struct rrnvme_ctrl *ctrl,
			    struct rrnvme_namespace *ns)
{
	const struct nvme_ns_id_desc *desc;
	size_t at = 0;
	int ret;

	ret = rrnvme_identify(ctrl, NVME_ID_CNS_NS_DESC_LIST, RRNVME_NSID);
	if (ret)
		return ret;
	while (at + sizeof(*desc) + sizeof(ns->uuid) <=
	       NVME_IDENTIFY_DATA_SIZE) {
		desc = ctrl->buffer + at;
		if (!desc->nidl)
			break;
		if (desc->nidt == NVME_NIDT_UUID &&
		    desc->nidl == sizeof(ns->uuid))
			memcpy(ns->uuid, desc + 1, sizeof(ns->uuid));
		at += sizeof(*desc) + desc->nidl;
	}
	return 0;
}

static int rrnvme_check_namespace(struct rrnvme_ctrl *ctrl)
{
	struct rrnvme_namespace ns = {};
	int ret;

	ret = rrnvme_read_format(ctrl, &ns) ?: rrnvme_read_uuid(ctrl, &ns);
	if (ret)
		return ret;
	if (!ctrl->disk)
		ctrl->ns = ns;
	if (ns.blocks != ctrl->ns.blocks ||
	    ns.block_shift != ctrl->ns.block_shift)
		return rrnvme_fail(
			ctrl, -ESTALE,
			"the namespace changed: %llu blocks of %lu bytes, not %llu of %lu",
			ns.blocks, BIT(ns.block_shift), ctrl->ns.blocks,
			BIT(ctrl->ns.block_shift));
	if (memcmp(&ns, &ctrl->ns, sizeof(ns)))
		return rrnvme_fail(
			ctrl, -ESTALE,
			"the namespace changed: it has another identifier");
	return 0;
}

/* Connects every queue. After a failure, the caller disconnects them. */
int rrnvme_admin_connect(struct rrnvme_ctrl *ctrl)
{
	union nvme_result value;
	unsigned int qid;
	u64 cap;
	int ret;

	ret = rrnvme_connect_queue(ctrl, 0);
	if (!ret)
		ret = rrnvme_get_property(ctrl, NVME_REG_CAP, &value);
	if (ret)
		return ret;
	cap = le64_to_cpu(value.u64);

	ret = rrnvme_fit(ctrl, "depth", &ctrl->opts.depth, NVME_CAP_MQES(cap));
	if (!ret)
		ret = rrnvme_enable(ctrl);
	if (!ret)
		ret = rrnvme_fit_transfers(ctrl, cap);
	if (!ret)
		ret = rrnvme_check_namespace(ctrl);
	if (!ret)
		ret = rrnvme_fit_queues(ctrl);
	for (qid = 1; !ret && qid <= ctrl->opts.queues; qid++)
		ret = rrnvme_connect_queue(ctrl, qid);
	return ret;
}
