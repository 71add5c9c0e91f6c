/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A sample NVMe over Fabrics host: one controller, one namespace, one disk.
 *
 *   main.c     parameters and debugfs
 *   ctrl.c     connecting, recovery and hot removal
 *   admin.c    the commands that bring a controller up
 *   disk.c     block requests
 *   command.c  one command and its key: the fast path
 *   queue.c    one connection: cm_id, QP, pool and buffers
 */
#ifndef RRNVME_HOST_H
#define RRNVME_HOST_H

#include <linux/blk-mq.h>
#include <linux/nvme.h>
#include <linux/rdmareg.h>
#include <rdma/rdma_cm.h>

#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#define RRNVME_DISK_NAME "rrnvme0"
#define RRNVME_NSID 1
#define RRNVME_REASON_MAX 200

/* A command id is a tag, and above it a count of that tag's uses. */
#define RRNVME_TAGS 1024

/* The tag of commands that the driver sends itself, while the disk sends none. */
#define RRNVME_OWN_TAG 0

/* Syncing one reply for DMA must not disturb its neighbours. */
#define RRNVME_REPLY_STRIDE \
	ALIGN(sizeof(struct nvme_completion), dma_get_cache_alignment())

struct rrnvme_options {
	struct sockaddr_storage target;
	const char *nqn;
	unsigned int queues;
	unsigned int depth;
	bool remote_inv;
	/* In jiffies. */
	unsigned long io_timeout;
	unsigned long reconnect_delay;
	unsigned long loss_timeout;
};

struct rrnvme_cmd {
	struct rrnvme_queue *queue;
	struct nvme_command *capsule;
	struct request *rq; /* NULL for the driver's own */
	struct rdmareg_io io;

	struct scatterlist *sgl;
	unsigned int mapped; /* entries of sgl that are mapped for DMA */
	enum dma_data_direction dir;

	bool busy; /* from the post until its pages may go back */
	bool reply_due;
	atomic_t events; /* still to come: the SEND's end, and the reply */
	bool invalidated; /* the reply killed inv_rkey, and the pool has not heard */
	u32 inv_rkey;
	u16 id;
	u16 status;
	union nvme_result result;

	struct ib_send_wr wr;
	struct ib_sge sge;
	struct ib_cqe cqe;
};

struct rrnvme_reply {
	struct rrnvme_queue *queue;
	struct nvme_completion *data;
	struct ib_recv_wr wr;
	struct ib_sge sge;
	struct ib_cqe cqe;
};

/* One buffer, mapped for as long as its queue is connected. */
struct rrnvme_ring {
	void *data;
	u64 dma;
	size_t size;
	enum dma_data_direction dir;
};

struct rrnvme_queue {
	struct rrnvme_ctrl *ctrl;
	struct ib_device *device;
	struct ib_qp *qp;
	struct rdmareg_pool *pool;
	struct rrnvme_cmd *cmds; /* by tag */
	unsigned int tags;
	bool open; /* replies are taken; read in RCU sections */

	u16 qid;
	u16 entries; /* as the target counts them; more than tags */
	struct rrnvme_reply *replies;
	struct rrnvme_ring capsule_ring;
	struct rrnvme_ring reply_ring;
	struct ib_cq *cq;
	unsigned int cq_entries;
	struct rdma_cm_id *cm_id;
	int cm_reached; /* the last good enum rdma_cm_event_type */
};

/* What must not change under a disk. Compared as bytes. */
struct rrnvme_namespace {
	u64 blocks;
	u64 block_shift;
	u8 eui64[NVME_NIDT_EUI64_LEN];
	u8 nguid[NVME_NIDT_NGUID_LEN];
	u8 uuid[NVME_NIDT_UUID_LEN];
};

enum rrnvme_state {
	RRNVME_CONNECTING, /* there is no disk yet */
	RRNVME_LIVE,
	RRNVME_RECONNECTING, /* the disk is quiesced, so I/O waits */
	RRNVME_LOST, /* I/O fails; reconnecting goes on */
};

/* Bits of rrnvme_ctrl.alarms. Each ends any wait for the target. */
enum rrnvme_alarm {
	RRNVME_FAILED,
	RRNVME_UNPLUGGING,
	RRNVME_STOPPING,
};

struct rrnvme_ctrl {
	enum rrnvme_state state;
	/* The first connection lowers queues and depth to the target's limits. */
	struct rrnvme_options opts;
	struct rrnvme_namespace ns;
	unsigned int max_io;
	struct rrnvme_queue *queues; /* the admin queue, then opts.queues more */

	/* Held to connect and to disconnect; the fast path never takes it. */
	struct mutex lock;
	struct rdmareg_client client;
	struct ib_device *device;
	struct rdmareg_domain *domain;
	struct rdmareg_attach_point *attach_point;
	uuid_t host_id;
	u16 cntlid;
	void *buffer; /* the data of the driver's own commands */
	struct scatterlist buffer_sg;
	unsigned int reconnects;
	char logged[RRNVME_REASON_MAX];

	unsigned long alarms;
	wait_queue_head_t wait;
	spinlock_t failure_lock; /* guards RRNVME_FAILED, error and reason */
	int error;
	char reason[RRNVME_REASON_MAX];

	struct workqueue_struct *wq;
	struct work_struct recover_work;
	struct delayed_work reconnect_work;
	struct delayed_work loss_work;

	struct blk_mq_tag_set tag_set;
	struct gendisk *disk;
};

/* Waits for the target: 0, -ECONNABORTED after an alarm, or -ETIMEDOUT. */
#define rrnvme_wait(ctrl, condition)                                  \
	({                                                            \
		struct rrnvme_ctrl *__c = (ctrl);                     \
		long __left;                                          \
		__left = wait_event_timeout(__c->wait,                \
					    READ_ONCE(__c->alarms) || \
						    (condition),      \
					    __c->opts.io_timeout);    \
		rrnvme_wait_result(__c, __left);                      \
	})

static inline int rrnvme_wait_result(struct rrnvme_ctrl *ctrl, long left)
{
	if (READ_ONCE(ctrl->alarms))
		return -ECONNABORTED;
	return left ? 0 : -ETIMEDOUT;
}

/* ctrl.c */
struct rrnvme_ctrl *rrnvme_ctrl_create(const struct rrnvme_options *opts);
void rrnvme_ctrl_destroy(struct rrnvme_ctrl *ctrl);
int rrnvme_ctrl_use_device(struct rrnvme_ctrl *ctrl, struct ib_device *device);
int rrnvme_ctrl_break_qp(struct rrnvme_ctrl *ctrl);
__printf(3, 4) __cold int rrnvme_fail(struct rrnvme_ctrl *ctrl, int error,
				      const char *fmt, ...);
int rrnvme_fail_rdmareg(struct rrnvme_ctrl *ctrl, int error, const char *what,
			const struct rdmareg_error *err);

/* admin.c */
int rrnvme_admin_connect(struct rrnvme_ctrl *ctrl);

/* disk.c */
int rrnvme_disk_create(struct rrnvme_ctrl *ctrl);
void rrnvme_disk_destroy(struct rrnvme_ctrl *ctrl);
void rrnvme_disk_retry(struct rrnvme_ctrl *ctrl, struct request *rq);

/* command.c */
void rrnvme_cmd_init(struct rrnvme_queue *queue, unsigned int tag);
int rrnvme_cmd_map(struct rrnvme_cmd *cmd, struct scatterlist *sgl,
		   unsigned int nents, enum dma_data_direction dir);
void rrnvme_cmd_post(struct rrnvme_cmd *cmd);
void rrnvme_cmd_cancel(struct rrnvme_cmd *cmd);
int rrnvme_reply_init(struct rrnvme_queue *queue, unsigned int index);

/* Gives the command's capsule, zeroed, for the caller to fill in. */
static inline struct nvme_command *rrnvme_cmd_begin(struct rrnvme_cmd *cmd,
						    struct request *rq)
{
	cmd->rq = rq;
	ib_dma_sync_single_for_cpu(cmd->queue->device, cmd->sge.addr,
				   sizeof(*cmd->capsule), DMA_TO_DEVICE);
	memset(cmd->capsule, 0, sizeof(*cmd->capsule));
	return cmd->capsule;
}

/* queue.c */
int rrnvme_queue_connect(struct rrnvme_ctrl *ctrl, u16 qid);
void rrnvme_queue_drain(struct rrnvme_queue *queue);
void rrnvme_queue_cancel(struct rrnvme_queue *queue);
void rrnvme_queue_destroy(struct rrnvme_queue *queue);

#endif
