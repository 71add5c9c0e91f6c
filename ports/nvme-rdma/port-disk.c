// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An attach point for each disk, with the disk's name.
 *
 * With native multipath, users open a head (nvme0n1) whose I/O goes to hidden paths
 * (nvme0c0n1, nvme0c1n1), each on its own controller and so in its own domain. Each
 * path has an attach point. The first path also publishes the head's name, and when it
 * goes, another path takes that name. I/O through a path to which its buffer is not
 * attached is registered as usual.
 *
 * The NVMe core does not tell a transport about namespaces. But blk-mq tells it about
 * each disk's hardware contexts, so a disk is followed by the first of those.
 *
 * nvme_rdma_disks_lock guards the list, the attach points and changes of ctrl->device.
 * Recovery takes it while queues are frozen, so its holders let reclaim do no I/O.
 */
#include <linux/sched/mm.h>

struct nvme_rdma_disk {
	struct list_head node;
	struct nvme_rdma_ctrl *ctrl;
	struct request_queue *queue;
	struct delayed_work publish_work;
	char name[DISK_NAME_LEN]; /* empty until the core has named the disk */
	char head_name[DISK_NAME_LEN]; /* empty unless the disk is a path */
	struct rdmareg_attach_point *point;
	struct rdmareg_attach_point *head_point;
};

static LIST_HEAD(nvme_rdma_disks);
static DEFINE_MUTEX(nvme_rdma_disks_lock);

static unsigned int nvme_rdma_lock_disks(void)
{
	mutex_lock(&nvme_rdma_disks_lock);
	return memalloc_noio_save();
}

static void nvme_rdma_unlock_disks(unsigned int noio)
{
	memalloc_noio_restore(noio);
	mutex_unlock(&nvme_rdma_disks_lock);
}

/* Returns NULL if there is to be no such attach point. The disk works without one. */
static struct rdmareg_attach_point *
nvme_rdma_publish(struct nvme_rdma_ctrl *ctrl, const char *name)
{
	static const struct rdmareg_span_attr attr = {
		.access = RDMAREG_ACCESS_LOCAL_WRITE |
			  RDMAREG_ACCESS_REMOTE_READ |
			  RDMAREG_ACCESS_REMOTE_WRITE,
	};
	struct rdmareg_attach_point *point;
	struct rdmareg_device_info info;
	struct rdmareg_error err;

	if (!name[0] || !ctrl->device)
		return NULL;
	/* iWARP registers a span on a QP, and none of ours survives a reconnect. */
	rdmareg_device_query(ctrl->device->dev, &info);
	if (info.flags & RDMAREG_DEVICE_NEEDS_QP)
		return NULL;

	point = rdmareg_publish(ctrl->device->domain, name, &attr, &err);
	if (!IS_ERR(point))
		return point;
	/* The disk that has the name will offer it to us when it goes. */
	if (PTR_ERR(point) != -EEXIST && PTR_ERR(point) != -ENODEV)
		nvme_rdma_log_failure(ctrl, "publish an attach point", &err);
	return NULL;
}

/* Returns false if the core has not named the disk yet. */
static bool nvme_rdma_disk_learn_names(struct nvme_rdma_disk *disk)
{
	struct nvme_ns *ns = disk->queue->queuedata;
	unsigned int subsystem, path, instance;

	if (disk->name[0])
		return true;
	if (!test_bit_acquire(NVME_NS_READY, &ns->flags))
		return false;
	strscpy(disk->name, ns->disk->disk_name, sizeof(disk->name));
	/* ns->head would be simpler, but a scan that fails frees it before the disk. */
	if (sscanf(disk->name, "nvme%uc%un%u", &subsystem, &path, &instance) ==
	    3)
		snprintf(disk->head_name, sizeof(disk->head_name), "nvme%un%u",
			 subsystem, instance);
	return true;
}

/*
 * A disk gets its name just after its hardware contexts, and nothing announces that. So
 * this looks again at each tick, for as long as the scan's Identify command takes.
 */
static void nvme_rdma_disk_publish(struct work_struct *work)
{
	struct nvme_rdma_disk *disk = container_of(work, struct nvme_rdma_disk,
						   publish_work.work);
	unsigned int noio = nvme_rdma_lock_disks();

	if (list_empty(&disk->node))
		goto out;
	if (!nvme_rdma_disk_learn_names(disk)) {
		schedule_delayed_work(&disk->publish_work, 1);
		goto out;
	}
	if (!disk->point)
		disk->point = nvme_rdma_publish(disk->ctrl, disk->name);
	if (!disk->head_point)
		disk->head_point = nvme_rdma_publish(disk->ctrl,
						     disk->head_name);
out:
	nvme_rdma_unlock_disks(noio);
}

/* Withdraws *@point, and offers its name to the other disks that want it. */
static void nvme_rdma_withdraw(struct rdmareg_attach_point **point,
			       const char *name)
{
	struct nvme_rdma_disk *disk;

	if (!*point)
		return;
	rdmareg_unpublish(*point);
	*point = NULL;
	list_for_each_entry(disk, &nvme_rdma_disks, node)
		if (!strcmp(disk->name, name) || !strcmp(disk->head_name, name))
			schedule_delayed_work(&disk->publish_work, 0);
}

static void nvme_rdma_disk_withdraw(struct nvme_rdma_disk *disk)
{
	lockdep_assert_held(&nvme_rdma_disks_lock);
	nvme_rdma_withdraw(&disk->point, disk->name);
	nvme_rdma_withdraw(&disk->head_point, disk->head_name);
}

static struct nvme_rdma_disk *nvme_rdma_disk_find(struct request_queue *queue)
{
	struct nvme_rdma_disk *disk;

	lockdep_assert_held(&nvme_rdma_disks_lock);
	list_for_each_entry(disk, &nvme_rdma_disks, node)
		if (disk->queue == queue)
			return disk;
	return NULL;
}

static void nvme_rdma_disk_create(struct nvme_rdma_ctrl *ctrl,
				  struct request_queue *queue)
{
	struct nvme_rdma_disk *disk = kzalloc(sizeof(*disk), GFP_KERNEL);

	if (!disk)
		return;
	disk->ctrl = ctrl;
	disk->queue = queue;
	INIT_DELAYED_WORK(&disk->publish_work, nvme_rdma_disk_publish);
	list_add_tail(&disk->node, &nvme_rdma_disks);
	schedule_delayed_work(&disk->publish_work, 1);
}

static void nvme_rdma_disk_add(struct blk_mq_hw_ctx *hctx, unsigned int index)
{
	struct nvme_rdma_queue *queue = hctx->driver_data;
	struct nvme_ns *ns = hctx->queue->queuedata;
	unsigned int noio;

	/* The request queue for Connect commands has no namespace. */
	if (index || !ns || test_bit(NVME_NS_REMOVING, &ns->flags))
		return;
	noio = nvme_rdma_lock_disks();
	if (!nvme_rdma_disk_find(hctx->queue))
		nvme_rdma_disk_create(queue->ctrl, hctx->queue);
	nvme_rdma_unlock_disks(noio);
}

/* Each reconnect makes the hardware contexts anew, also those of a disk that stays. */
static bool nvme_rdma_disk_stays(struct request_queue *queue)
{
	struct nvme_ns *ns = queue->queuedata;

	return queue->disk && test_bit(GD_ADDED, &queue->disk->state) &&
	       !test_bit(NVME_NS_REMOVING, &ns->flags);
}

/*
 * The disk's queue is frozen, so none of its own requests uses a span. But spans belong
 * to the domain. If another disk of the controller is using a buffer that was attached
 * here, that request fails at the target, and is tried again after a reconnect.
 */
static void nvme_rdma_disk_remove(struct blk_mq_hw_ctx *hctx,
				  unsigned int index)
{
	struct nvme_rdma_disk *disk;
	unsigned int noio;

	if (index || !hctx->queue->queuedata ||
	    nvme_rdma_disk_stays(hctx->queue))
		return;
	noio = nvme_rdma_lock_disks();
	disk = nvme_rdma_disk_find(hctx->queue);
	if (disk) {
		list_del_init(&disk->node);
		nvme_rdma_disk_withdraw(disk);
	}
	nvme_rdma_unlock_disks(noio);

	if (disk)
		cancel_delayed_work_sync(&disk->publish_work);
	kfree(disk);
}

/* Sets ctrl->device, and publishes its disks there. Their attached buffers are lost. */
static void nvme_rdma_move_disks(struct nvme_rdma_ctrl *ctrl,
				 struct nvme_rdma_device *ndev)
{
	unsigned int noio = nvme_rdma_lock_disks();
	struct nvme_rdma_disk *disk;

	ctrl->device = ndev;
	list_for_each_entry(disk, &nvme_rdma_disks, node) {
		if (disk->ctrl != ctrl)
			continue;
		nvme_rdma_disk_withdraw(disk);
		schedule_delayed_work(&disk->publish_work, 0);
	}
	nvme_rdma_unlock_disks(noio);
}
