// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A driver that moves one buffer over a QP that is connected to itself, rightly or with a planted
 * mistake in its DMA mapping. Write the name of a case to the parameter "run", and read the
 * outcome from it.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/sizes.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>

/* The buffer starts inside a page and ends in another. */
#define BUFFER_OFFSET 1000
#define BUFFER_LENGTH 9000
#define BLOCK_ORDER 2
#define PATTERN 0x5a

enum mistake {
	NONE,
	NO_MAPPING,
	OTHER_DEVICE,
	WRONG_DIRECTION,
	/* Before the MR is invalidated, or the receive has completed. */
	EARLY_UNMAP,
	/* And another buffer is then mapped at the same address. */
	EARLY_UNMAP_REUSED,
	/* The CPU reads the buffer while the device still owns it. */
	NO_SYNC,
};

/* A WRITE or an atomic reaches the sink through an MR, and a SEND by the local DMA lkey. */
static const struct test_case {
	const char *name;
	enum ib_wr_opcode opcode;
	enum mistake source, sink;
	unsigned int mr_page_size;
} cases[] = {
	{ "write", IB_WR_RDMA_WRITE },
	{ "write-large-pages", IB_WR_RDMA_WRITE, .mr_page_size = SZ_2M },
	{ "send", IB_WR_SEND },
	{ "add", IB_WR_ATOMIC_FETCH_AND_ADD },
	{ "no-sync", IB_WR_RDMA_WRITE, .sink = NO_SYNC },
	{ "sink-not-mapped", IB_WR_RDMA_WRITE, .sink = NO_MAPPING },
	{ "source-not-mapped", IB_WR_RDMA_WRITE, .source = NO_MAPPING },
	{ "other-device", IB_WR_RDMA_WRITE, .sink = OTHER_DEVICE },
	{ "sink-unmapped", IB_WR_RDMA_WRITE, .sink = EARLY_UNMAP },
	{ "source-unmapped", IB_WR_RDMA_WRITE, .source = EARLY_UNMAP },
	{ "sink-reused", IB_WR_RDMA_WRITE, .sink = EARLY_UNMAP_REUSED },
	{ "receive-reused", IB_WR_SEND, .sink = EARLY_UNMAP_REUSED },
	{ "sink-read-only", IB_WR_RDMA_WRITE, .sink = WRONG_DIRECTION },
	{ "source-write-only", IB_WR_RDMA_WRITE, .source = WRONG_DIRECTION },
	{ "add-write-only", IB_WR_ATOMIC_FETCH_AND_ADD,
	  .sink = WRONG_DIRECTION },
};

struct buffer {
	u8 *bytes;
	enum mistake mistake;
	enum dma_data_direction dir;
	dma_addr_t addr;
	/* The device for which it is mapped now, or NULL. */
	struct ib_device *mapped;
};

struct stage {
	struct ib_device *device, *other_device;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_mr *mr;
	struct buffer source, sink, bystander;
};

static const char *outcome = "none";

static struct ib_device *device_on(const char *link)
{
	struct net_device *netdev = dev_get_by_name(&init_net, link);
	struct ib_device *device;

	if (!netdev)
		return NULL;
	device = ib_device_get_by_netdev(netdev, RDMA_DRIVER_RXE);
	dev_put(netdev);
	return device;
}

static int connect_to_self(struct ib_qp *qp)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = 1,
		.qp_access_flags = IB_ACCESS_REMOTE_WRITE |
				   IB_ACCESS_REMOTE_ATOMIC,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = 1 },
	};
	union ib_gid gid = { .raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 } };
	const struct ib_gid_attr *entry;
	int ret;

	entry = rdma_find_gid_by_port(qp->device, &gid,
				      IB_GID_TYPE_ROCE_UDP_ENCAP, 1, NULL);
	if (IS_ERR(entry))
		return PTR_ERR(entry);
	rdma_ah_set_grh(&attr.ah_attr, &gid, 0, entry->index, 64, 0);
	ret = rdma_read_gid_l2_fields(entry, NULL, attr.ah_attr.roce.dmac);
	rdma_put_gid_attr(entry);
	if (ret)
		return ret;

	ret = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
				   IB_QP_ACCESS_FLAGS);
	if (ret)
		return ret;
	attr.qp_state = IB_QPS_RTR;
	ret = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
				   IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				   IB_QP_MAX_DEST_RD_ATOMIC |
				   IB_QP_MIN_RNR_TIMER);
	if (ret)
		return ret;
	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr,
			    IB_QP_STATE | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
				    IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
				    IB_QP_MAX_QP_RD_ATOMIC);
}

static int alloc_buffer(struct buffer *buffer)
{
	unsigned long block = __get_free_pages(GFP_KERNEL | __GFP_ZERO,
					       BLOCK_ORDER);

	if (!block)
		return -ENOMEM;
	buffer->bytes = (u8 *)block + BUFFER_OFFSET;
	return 0;
}

static int map(struct stage *stage, struct buffer *buffer)
{
	struct ib_device *device = buffer->mistake == OTHER_DEVICE ?
					   stage->other_device :
					   stage->device;

	if (!device)
		return -ENODEV;
	if (buffer->mistake == NO_MAPPING) {
		buffer->addr = virt_to_phys(buffer->bytes);
		return 0;
	}
	if (buffer->mistake == WRONG_DIRECTION)
		buffer->dir = buffer->dir == DMA_FROM_DEVICE ? DMA_TO_DEVICE :
							       DMA_FROM_DEVICE;
	buffer->addr = ib_dma_map_single(device, buffer->bytes, BUFFER_LENGTH,
					 buffer->dir);
	if (ib_dma_mapping_error(device, buffer->addr))
		return -ENOMEM;
	buffer->mapped = device;
	return 0;
}

static void unmap(struct buffer *buffer)
{
	if (buffer->mapped)
		ib_dma_unmap_single(buffer->mapped, buffer->addr, BUFFER_LENGTH,
				    buffer->dir);
	buffer->mapped = NULL;
}

static void free_buffer(struct buffer *buffer)
{
	unmap(buffer);
	free_pages((unsigned long)buffer->bytes & PAGE_MASK, BLOCK_ORDER);
}

static int unmap_if_early(struct stage *stage, struct buffer *buffer)
{
	int ret;

	if (buffer->mistake == EARLY_UNMAP)
		unmap(buffer);
	if (buffer->mistake != EARLY_UNMAP_REUSED)
		return 0;
	/* Each CPU hands out first the address that it freed last. */
	migrate_disable();
	unmap(buffer);
	ret = map(stage, &stage->bystander);
	migrate_enable();
	return !ret && stage->bystander.addr != buffer->addr ? -EADDRNOTAVAIL :
							       ret;
}

static int set_up(struct stage *stage)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 8 };
	struct ib_qp_init_attr qp_attr = {
		.cap = { .max_send_wr = 2,
			 .max_recv_wr = 1,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	};

	stage->device = device_on("rr0");
	stage->other_device = device_on("rv0");
	if (!stage->device)
		return -ENODEV;
	stage->pd = ib_alloc_pd(stage->device, 0);
	if (IS_ERR(stage->pd))
		return PTR_ERR(stage->pd);
	stage->mr = ib_alloc_mr(stage->pd, IB_MR_TYPE_MEM_REG,
				1 << BLOCK_ORDER);
	if (IS_ERR(stage->mr))
		return PTR_ERR(stage->mr);
	stage->cq = ib_create_cq(stage->device, NULL, NULL, NULL, &cq_attr);
	if (IS_ERR(stage->cq))
		return PTR_ERR(stage->cq);
	qp_attr.send_cq = stage->cq;
	qp_attr.recv_cq = stage->cq;
	stage->qp = ib_create_qp(stage->pd, &qp_attr);
	if (IS_ERR(stage->qp))
		return PTR_ERR(stage->qp);
	if (alloc_buffer(&stage->source) || alloc_buffer(&stage->sink) ||
	    alloc_buffer(&stage->bystander))
		return -ENOMEM;
	memset(stage->source.bytes, PATTERN, BUFFER_LENGTH);
	return connect_to_self(stage->qp);
}

static void tear_down(struct stage *stage)
{
	if (!IS_ERR_OR_NULL(stage->qp))
		ib_destroy_qp(stage->qp);
	if (!IS_ERR_OR_NULL(stage->cq))
		ib_destroy_cq(stage->cq);
	if (!IS_ERR_OR_NULL(stage->mr))
		ib_dereg_mr(stage->mr);
	if (!IS_ERR_OR_NULL(stage->pd))
		ib_dealloc_pd(stage->pd);
	free_buffer(&stage->source);
	free_buffer(&stage->sink);
	free_buffer(&stage->bystander);
	if (stage->device)
		ib_device_put(stage->device);
	if (stage->other_device)
		ib_device_put(stage->other_device);
}

/* Returns -EIO if the work request, or a receive that it consumes, completes in error. */
static int execute(struct stage *stage, const struct ib_send_wr *wr)
{
	int completions = wr->opcode == IB_WR_SEND ? 2 : 1;
	unsigned long deadline = jiffies + 60 * HZ;
	int ret = ib_post_send(stage->qp, wr, NULL);
	struct ib_wc wc;

	while (!ret && completions) {
		if (ib_poll_cq(stage->cq, 1, &wc) == 1) {
			completions--;
			ret = wc.status == IB_WC_SUCCESS ? 0 : -EIO;
		} else if (time_after(jiffies, deadline)) {
			ret = -ETIMEDOUT;
		} else {
			msleep(20);
		}
	}
	return ret;
}

static int post_sink(struct stage *stage)
{
	struct ib_sge sge = { stage->sink.addr, BUFFER_LENGTH,
			      stage->pd->local_dma_lkey };
	struct ib_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };

	return ib_post_recv(stage->qp, &wr, NULL);
}

static int register_sink(struct stage *stage, unsigned int page_size)
{
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = stage->mr,
		.key = stage->mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE |
			  IB_ACCESS_REMOTE_ATOMIC,
	};
	struct scatterlist sg;

	sg_init_one(&sg, stage->sink.bytes, BUFFER_LENGTH);
	sg_dma_address(&sg) = stage->sink.addr;
	sg_dma_len(&sg) = BUFFER_LENGTH;
	if (ib_map_mr_sg(stage->mr, &sg, 1, NULL, page_size) != 1)
		return -EINVAL;
	return execute(stage, &reg.wr);
}

/* An atomic adds the pattern to the sink's first word, and fetches into the source. */
static int transfer(struct stage *stage, enum ib_wr_opcode opcode, u32 length)
{
	struct ib_sge sge = { stage->source.addr, length,
			      stage->pd->local_dma_lkey };
	struct ib_send_wr wr = { .opcode = opcode,
				 .sg_list = &sge,
				 .num_sge = 1 };
	struct ib_rdma_wr write = { wr, stage->mr->iova, stage->mr->rkey };
	struct ib_atomic_wr add = {
		.wr = wr,
		.remote_addr = stage->mr->iova,
		.compare_add = REPEAT_BYTE(PATTERN),
		.rkey = stage->mr->rkey,
	};

	return execute(stage, opcode == IB_WR_ATOMIC_FETCH_AND_ADD ? &add.wr :
								     &write.wr);
}

static int run_case(struct stage *stage, const struct test_case *test)
{
	bool atomic = test->opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
	u32 length = atomic ? sizeof(u64) : BUFFER_LENGTH;
	int ret;

	stage->source.mistake = test->source;
	stage->source.dir = atomic ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
	stage->sink.mistake = test->sink;
	stage->sink.dir = atomic ? DMA_BIDIRECTIONAL : DMA_FROM_DEVICE;
	ret = map(stage, &stage->source) ?: map(stage, &stage->sink);
	if (ret)
		return ret;
	if (test->opcode == IB_WR_SEND)
		ret = post_sink(stage);
	else
		ret = register_sink(stage, test->mr_page_size ?: PAGE_SIZE);
	ret = ret					    ?:
		      unmap_if_early(stage, &stage->source) ?:
		      unmap_if_early(stage, &stage->sink);
	if (ret)
		return ret;

	ret = transfer(stage, test->opcode, length);
	if (ret && ret != -EIO)
		return ret;
	if (test->sink != NO_SYNC)
		unmap(&stage->sink);
	if (memchr_inv(stage->bystander.bytes, 0, BUFFER_LENGTH))
		outcome = "hit another buffer";
	else if (!memchr_inv(stage->sink.bytes, 0, BUFFER_LENGTH))
		outcome = ret ? "refused" : "completed, but nothing arrived";
	else if (!ret && !memchr_inv(stage->sink.bytes, PATTERN, length))
		outcome = "arrived";
	else
		outcome = "damaged";
	return 0;
}

static int set_run(const char *name, const struct kernel_param *param)
{
	struct stage stage = {};
	int i, ret;

	outcome = "none";
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		if (!sysfs_streq(name, cases[i].name))
			continue;
		ret = set_up(&stage) ?: run_case(&stage, &cases[i]);
		tear_down(&stage);
		return ret;
	}
	return -EINVAL;
}

static int get_run(char *text, const struct kernel_param *param)
{
	return sysfs_emit(text, "%s\n", outcome);
}

static const struct kernel_param_ops run_ops = { .set = set_run,
						 .get = get_run };
module_param_cb(run, &run_ops, NULL, 0644);

MODULE_DESCRIPTION("Mistakes in DMA mapping, for the rig to catch");
MODULE_LICENSE("Dual BSD/GPL");
