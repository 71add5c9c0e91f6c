// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A controller's domain, and the removal of its device.
 *
 * A target can guess every key of its domain, and an attached buffer's key stays live.
 * So each controller has a struct nvme_rdma_device, and with it a domain, of its own.
 * Each queue holds a reference, and ctrl->device holds one more. That one keeps the
 * domain and its attached buffers while the controller reconnects.
 */
#include <linux/delay.h>

#define NVME_RDMA_REMOVAL_PAUSE_MS 20

static struct nvme_rdma_device *
nvme_rdma_create_device(struct nvme_rdma_ctrl *ctrl, struct ib_device *device)
{
	struct nvme_rdma_device *ndev = kzalloc(sizeof(*ndev), GFP_KERNEL);
	struct rdmareg_error err;

	if (!ndev)
		return NULL;
	kref_init(&ndev->ref);
	ndev->ctrl = ctrl;
	ndev->dev = device;
	/* The command takes one SGE. */
	ndev->num_inline_segments = clamp(device->attrs.max_send_sge - 1, 0,
					  NVME_RDMA_MAX_INLINE_SEGMENTS);

	/* Under the lock, a removal either refuses the domain or finds it listed. */
	mutex_lock(&device_list_mutex);
	ndev->domain = rdmareg_domain_create(&nvme_rdma_client, device, NULL,
					     &err);
	if (!IS_ERR(ndev->domain))
		list_add_tail(&ndev->entry, &device_list);
	mutex_unlock(&device_list_mutex);

	if (IS_ERR(ndev->domain)) {
		nvme_rdma_log_failure(ctrl, "create a domain", &err);
		kfree(ndev);
		return NULL;
	}
	ndev->pd = rdmareg_domain_pd(ndev->domain);
	return ndev;
}

/* Takes over the reference to @ndev, which may be NULL. @ctrl must have no queue. */
static void nvme_rdma_set_device(struct nvme_rdma_ctrl *ctrl,
				 struct nvme_rdma_device *ndev)
{
	struct nvme_rdma_device *old = ctrl->device;

	nvme_rdma_move_disks(ctrl, ndev);
	if (old)
		nvme_rdma_dev_put(old);
}

/* Returns a reference, or NULL. The admin queue decides which device is used. */
static struct nvme_rdma_device *
nvme_rdma_get_device(struct nvme_rdma_queue *queue)
{
	struct ib_device *device = queue->cm_id->device;
	struct nvme_rdma_ctrl *ctrl = queue->ctrl;
	struct nvme_rdma_device *ndev = ctrl->device;

	if (!ndev || ndev->dev != device) {
		if (nvme_rdma_queue_idx(queue)) {
			dev_err(ctrl->ctrl.device,
				"the route of queue %d leads through %s, which is not the admin queue's device\n",
				nvme_rdma_queue_idx(queue),
				dev_name(&device->dev));
			return NULL;
		}
		ndev = nvme_rdma_create_device(ctrl, device);
		if (!ndev)
			return NULL;
		nvme_rdma_set_device(ctrl, ndev);
	}
	return nvme_rdma_dev_get(ndev) ? ndev : NULL;
}

/* Starts to delete the controllers on @device. Returns false once none is left. */
static bool nvme_rdma_delete_users(struct ib_device *device)
{
	struct nvme_rdma_device *ndev;
	bool used = false;

	mutex_lock(&nvme_rdma_ctrl_mutex);
	mutex_lock(&device_list_mutex);
	list_for_each_entry(ndev, &device_list, entry) {
		if (ndev->dev != device)
			continue;
		used = true;
		/* Until it is listed, a controller belongs to the task that creates it. */
		if (!list_empty(&ndev->ctrl->list))
			nvme_delete_ctrl(&ndev->ctrl->ctrl);
	}
	mutex_unlock(&device_list_mutex);
	mutex_unlock(&nvme_rdma_ctrl_mutex);
	return used;
}

/*
 * One pass is not enough. A controller that is being created can be deleted only
 * later, and a deletion through sysfs does not run on the workqueue.
 */
static void nvme_rdma_device_removed(struct rdmareg_client *client,
				     struct ib_device *device)
{
	while (nvme_rdma_delete_users(device)) {
		msleep(NVME_RDMA_REMOVAL_PAUSE_MS);
		flush_workqueue(nvme_delete_wq);
	}
}

static struct rdmareg_client nvme_rdma_client = {
	.name = "nvme-rdma",
	.remove = nvme_rdma_device_removed,
};
