// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The controller's life: connecting, recovery and hot removal.
 *
 *   CONNECTING --> LIVE <--> RECONNECTING --> LOST
 *                   ^--------------------------'
 *
 * Whoever sees a fault calls rrnvme_fail() and does no more. The state changes
 * under ctrl->lock, except to LOST, which must not wait for a slow attempt to
 * connect; so leaving RECONNECTING starts by cancelling that work.
 *
 * Queues and pools last for one connection. The domain and the attach point
 * last for as long as the target is reached through the same device.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "host.h"

#define rrnvme_for_each_queue(queue, ctrl) \
	for (queue = (ctrl)->queues;       \
	     queue <= (ctrl)->queues + (ctrl)->opts.queues; queue++)

/*
 * Gives up the connection, or the attempt to make one. The first reason is kept,
 * since the rest follow from it. Any context. Returns @error.
 */
int rrnvme_fail(struct rrnvme_ctrl *ctrl, int error, const char *fmt, ...)
{
	unsigned long flags;
	va_list args;

	spin_lock_irqsave(&ctrl->failure_lock, flags);
	if (!test_and_set_bit(RRNVME_FAILED, &ctrl->alarms)) {
		ctrl->error = error;
		va_start(args, fmt);
		vsnprintf(ctrl->reason, sizeof(ctrl->reason), fmt, args);
		va_end(args);
		wake_up(&ctrl->wait);
		queue_work(ctrl->wq, &ctrl->recover_work);
	}
	spin_unlock_irqrestore(&ctrl->failure_lock, flags);
	return error;
}

int rrnvme_fail_rdmareg(struct rrnvme_ctrl *ctrl, int error, const char *what,
			const struct rdmareg_error *err)
{
	char text[RRNVME_REASON_MAX];

	return rrnvme_fail(ctrl, error, "cannot %s: %s", what,
			   rdmareg_error_format(err, text, sizeof(text)));
}

/* Once this is true, the error and reason hold still while ctrl->lock is held. */
static bool rrnvme_failed(struct rrnvme_ctrl *ctrl)
{
	bool failed;

	spin_lock_irq(&ctrl->failure_lock);
	failed = test_bit(RRNVME_FAILED, &ctrl->alarms);
	spin_unlock_irq(&ctrl->failure_lock);
	return failed;
}

static void rrnvme_alarm(struct rrnvme_ctrl *ctrl, enum rrnvme_alarm alarm)
{
	set_bit(alarm, &ctrl->alarms);
	wake_up(&ctrl->wait);
}

static void rrnvme_set_state(struct rrnvme_ctrl *ctrl, enum rrnvme_state state)
{
	/* Pairs with rrnvme_queue_rq(), which uses the queues if it sees LIVE. */
	smp_store_release(&ctrl->state, state);
}

/* Reclaim may be waiting for this disk, so its repair must not start any I/O. */
static unsigned int rrnvme_lock(struct rrnvme_ctrl *ctrl)
{
	mutex_lock(&ctrl->lock);
	return memalloc_noio_save();
}

static void rrnvme_unlock(struct rrnvme_ctrl *ctrl, unsigned int noio)
{
	memalloc_noio_restore(noio);
	mutex_unlock(&ctrl->lock);
}

static void rrnvme_drop_device(struct rrnvme_ctrl *ctrl)
{
	rdmareg_unpublish(ctrl->attach_point);
	ctrl->attach_point = NULL;
	rdmareg_domain_put(ctrl->domain);
	ctrl->domain = NULL;
	WRITE_ONCE(ctrl->device, NULL);
}

/* Sees to it that there is a domain on @device. No queue has a QP yet. */
int rrnvme_ctrl_use_device(struct rrnvme_ctrl *ctrl, struct ib_device *device)
{
	struct rdmareg_span_attr attr = {
		.access = RDMAREG_ACCESS_LOCAL_WRITE |
			  RDMAREG_ACCESS_REMOTE_READ |
			  RDMAREG_ACCESS_REMOTE_WRITE,
	};
	struct rdmareg_attach_point *point;
	struct rdmareg_domain *domain;
	char text[RRNVME_REASON_MAX];
	struct rdmareg_error err;

	lockdep_assert_held(&ctrl->lock);
	if (ctrl->device == device)
		return 0;
	rrnvme_drop_device(ctrl);

	/* First, so that a removal either refuses the domain or sees this. */
	WRITE_ONCE(ctrl->device, device);
	domain = rdmareg_domain_create(&ctrl->client, device, NULL, &err);
	if (IS_ERR(domain)) {
		WRITE_ONCE(ctrl->device, NULL);
		return rrnvme_fail_rdmareg(ctrl, PTR_ERR(domain),
					   "make a domain", &err);
	}
	ctrl->domain = domain;

	point = rdmareg_publish(domain, RRNVME_DISK_NAME, &attr, &err);
	if (IS_ERR(point))
		pr_warn("going on without an attach point: %s\n",
			rdmareg_error_format(&err, text, sizeof(text)));
	else
		ctrl->attach_point = point;
	return 0;
}

/* The disk is sending nothing. */
static void rrnvme_disconnect(struct rrnvme_ctrl *ctrl)
{
	struct rrnvme_queue *queue;

	lockdep_assert_held(&ctrl->lock);
	/* Replies post work too: receives and invalidations. */
	if (ctrl->queues->open) {
		rrnvme_for_each_queue(queue, ctrl)
			WRITE_ONCE(queue->open, false);
		synchronize_rcu_expedited();
	}
	/* Keys work on every QP of the domain, so all stop before any I/O ends. */
	rrnvme_for_each_queue(queue, ctrl) rrnvme_queue_drain(queue);
	rrnvme_for_each_queue(queue, ctrl) rrnvme_queue_cancel(queue);
	rrnvme_for_each_queue(queue, ctrl) rrnvme_queue_destroy(queue);
}

static void rrnvme_suspend(struct rrnvme_ctrl *ctrl)
{
	rrnvme_set_state(ctrl, RRNVME_RECONNECTING);
	blk_mq_quiesce_queue(ctrl->disk->queue);
	rrnvme_disconnect(ctrl);
}

/* Lets I/O through to @state, which is LIVE or LOST. */
static void rrnvme_resume(struct rrnvme_ctrl *ctrl, enum rrnvme_state state)
{
	bool quiesced = ctrl->state == RRNVME_RECONNECTING;

	rrnvme_set_state(ctrl, state);
	if (quiesced)
		blk_mq_unquiesce_queue(ctrl->disk->queue);
}

static void rrnvme_recover(struct rrnvme_ctrl *ctrl)
{
	if (READ_ONCE(ctrl->state) != RRNVME_LIVE || !rrnvme_failed(ctrl))
		return;
	pr_warn("%s; reconnecting\n", ctrl->reason);
	ctrl->logged[0] = '\0';
	rrnvme_suspend(ctrl);
	queue_delayed_work(ctrl->wq, &ctrl->loss_work, ctrl->opts.loss_timeout);
	queue_delayed_work(ctrl->wq, &ctrl->reconnect_work,
			   ctrl->opts.reconnect_delay);
}

static void rrnvme_recover_work(struct work_struct *work)
{
	struct rrnvme_ctrl *ctrl = container_of(work, struct rrnvme_ctrl,
						recover_work);
	unsigned int noio = rrnvme_lock(ctrl);

	rrnvme_recover(ctrl);
	rrnvme_unlock(ctrl, noio);
}

static void rrnvme_reconnect(struct rrnvme_ctrl *ctrl)
{
	spin_lock_irq(&ctrl->failure_lock);
	clear_bit(RRNVME_FAILED, &ctrl->alarms);
	spin_unlock_irq(&ctrl->failure_lock);

	/* A fault after this has queued a recovery, which waits for the lock. */
	if (!rrnvme_admin_connect(ctrl)) {
		cancel_delayed_work_sync(&ctrl->loss_work);
		WRITE_ONCE(ctrl->reconnects, ctrl->reconnects + 1);
		rrnvme_resume(ctrl, RRNVME_LIVE);
		pr_info("reconnected\n");
		return;
	}

	rrnvme_disconnect(ctrl);
	if (strcmp(ctrl->logged, ctrl->reason)) {
		strscpy(ctrl->logged, ctrl->reason, sizeof(ctrl->logged));
		pr_warn("cannot reconnect yet: %s\n", ctrl->reason);
	}
	queue_delayed_work(ctrl->wq, &ctrl->reconnect_work,
			   ctrl->opts.reconnect_delay);
}

static void rrnvme_reconnect_work(struct work_struct *work)
{
	struct rrnvme_ctrl *ctrl = container_of(work, struct rrnvme_ctrl,
						reconnect_work.work);
	unsigned int noio = rrnvme_lock(ctrl);

	if (!test_bit(RRNVME_STOPPING, &ctrl->alarms))
		rrnvme_reconnect(ctrl);
	rrnvme_unlock(ctrl, noio);
}

static void rrnvme_loss_work(struct work_struct *work)
{
	struct rrnvme_ctrl *ctrl = container_of(work, struct rrnvme_ctrl,
						loss_work.work);

	pr_err("no target for %lu s; I/O fails until it returns\n",
	       ctrl->opts.loss_timeout / HZ);
	rrnvme_resume(ctrl, RRNVME_LOST);
}

static void rrnvme_remove_device(struct rdmareg_client *client,
				 struct ib_device *device)
{
	struct rrnvme_ctrl *ctrl = container_of(client, struct rrnvme_ctrl,
						client);
	unsigned int noio;

	if (READ_ONCE(ctrl->device) != device)
		return;
	rrnvme_alarm(ctrl, RRNVME_UNPLUGGING);

	noio = rrnvme_lock(ctrl);
	if (ctrl->device == device) {
		rrnvme_fail(ctrl, -ENODEV, "%s is being removed",
			    dev_name(&device->dev));
		rrnvme_recover(ctrl);
		rrnvme_drop_device(ctrl);
	}
	clear_bit(RRNVME_UNPLUGGING, &ctrl->alarms);
	rrnvme_unlock(ctrl, noio);
}

/* For tests: puts the first I/O queue's QP in error, and tells nobody. */
int rrnvme_ctrl_break_qp(struct rrnvme_ctrl *ctrl)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	unsigned int noio = rrnvme_lock(ctrl);
	int ret = -ENOTCONN;

	if (READ_ONCE(ctrl->state) == RRNVME_LIVE)
		ret = ib_modify_qp(ctrl->queues[1].qp, &attr, IB_QP_STATE);
	rrnvme_unlock(ctrl, noio);
	return ret;
}

static void rrnvme_ctrl_free(struct rrnvme_ctrl *ctrl)
{
	if (ctrl->wq)
		destroy_workqueue(ctrl->wq);
	mutex_destroy(&ctrl->lock);
	kfree(ctrl->buffer);
	kvfree(ctrl->queues);
	kfree(ctrl);
}

static struct rrnvme_ctrl *rrnvme_ctrl_alloc(const struct rrnvme_options *opts)
{
	struct rrnvme_ctrl *ctrl = kzalloc(sizeof(*ctrl), GFP_KERNEL);

	if (!ctrl)
		return NULL;
	ctrl->opts = *opts;
	ctrl->client.name = KBUILD_MODNAME;
	ctrl->client.remove = rrnvme_remove_device;
	uuid_gen(&ctrl->host_id);
	mutex_init(&ctrl->lock);
	spin_lock_init(&ctrl->failure_lock);
	init_waitqueue_head(&ctrl->wait);
	INIT_WORK(&ctrl->recover_work, rrnvme_recover_work);
	INIT_DELAYED_WORK(&ctrl->reconnect_work, rrnvme_reconnect_work);
	INIT_DELAYED_WORK(&ctrl->loss_work, rrnvme_loss_work);

	ctrl->queues = kvcalloc(opts->queues + 1, sizeof(*ctrl->queues),
				GFP_KERNEL);
	ctrl->buffer = kmalloc(NVME_IDENTIFY_DATA_SIZE, GFP_KERNEL);
	ctrl->wq = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND | WQ_MEM_RECLAIM,
				   0);
	if (ctrl->queues && ctrl->buffer && ctrl->wq)
		return ctrl;
	rrnvme_ctrl_free(ctrl);
	return NULL;
}

static int rrnvme_ctrl_start(struct rrnvme_ctrl *ctrl)
{
	int ret;

	mutex_lock(&ctrl->lock);
	ret = rrnvme_admin_connect(ctrl) ?: rrnvme_disk_create(ctrl);
	if (ret) {
		rrnvme_disconnect(ctrl);
		pr_err("cannot connect to %pISpc: %s\n", &ctrl->opts.target,
		       ctrl->reason);
		ret = ctrl->error;
	} else {
		rrnvme_resume(ctrl, RRNVME_LIVE);
		pr_info("%s is at %pISpc through %s, with %u queues of depth %u\n",
			RRNVME_DISK_NAME, &ctrl->opts.target,
			dev_name(&ctrl->device->dev), ctrl->opts.queues,
			ctrl->opts.depth);
	}
	mutex_unlock(&ctrl->lock);
	return ret;
}

struct rrnvme_ctrl *rrnvme_ctrl_create(const struct rrnvme_options *opts)
{
	struct rrnvme_ctrl *ctrl = rrnvme_ctrl_alloc(opts);
	int ret;

	if (!ctrl)
		return ERR_PTR(-ENOMEM);
	ret = rdmareg_client_register(&ctrl->client);
	if (ret) {
		pr_err("cannot register with rdmareg: %pe\n", ERR_PTR(ret));
		goto free;
	}
	ret = rrnvme_ctrl_start(ctrl);
	if (!ret)
		return ctrl;
	rdmareg_client_unregister(&ctrl->client);
free:
	rrnvme_ctrl_free(ctrl);
	return ERR_PTR(ret);
}

void rrnvme_ctrl_destroy(struct rrnvme_ctrl *ctrl)
{
	unsigned int noio;

	rrnvme_alarm(ctrl, RRNVME_STOPPING);
	noio = rrnvme_lock(ctrl);
	cancel_delayed_work_sync(&ctrl->loss_work);
	if (ctrl->state == RRNVME_LIVE)
		rrnvme_suspend(ctrl);
	/* From LOST, with STOPPING set, nothing connects or sets a timer. */
	rrnvme_resume(ctrl, RRNVME_LOST);
	rrnvme_unlock(ctrl, noio);

	cancel_delayed_work_sync(&ctrl->reconnect_work);
	rrnvme_disk_destroy(ctrl);
	rdmareg_client_unregister(&ctrl->client);
	rrnvme_ctrl_free(ctrl);
}
