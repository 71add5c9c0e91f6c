// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which endpoints of one open are ready, for poll and for the ioctl.
 *
 * An endpoint joins the open's list when it notifies, and leaves the list when a
 * scan finds nothing to report. So no scan visits an endpoint that stayed idle.
 * An endpoint changes its state before it notifies, and a scan reads that state
 * under ready_lock, so an event is either seen or puts the endpoint back.
 *
 * ready_lock nests inside the handle table's lock and inside an endpoint's lock.
 */
#include <linux/poll.h>
#include <linux/slab.h>

#include "dev.h"

void rdmareg_readiness_notify(void *context)
{
	struct rdmareg_readiness *readiness = context;
	struct rdmareg_file *file = readiness->file;
	unsigned long flags;

	spin_lock_irqsave(&file->ready_lock, flags);
	if (list_empty(&readiness->node))
		list_add_tail(&readiness->node, &file->ready);
	spin_unlock_irqrestore(&file->ready_lock, flags);
	wake_up_interruptible_poll(&file->poll, EPOLLIN | EPOLLRDNORM);
}

void rdmareg_readiness_remove(struct rdmareg_readiness *readiness)
{
	spin_lock_irq(&readiness->file->ready_lock);
	list_del_init(&readiness->node);
	spin_unlock_irq(&readiness->file->ready_lock);
}

/* With @rotate, those that are reported go last, so that none is starved. */
static u32 scan(struct rdmareg_file *file, struct rdmareg_ioc_event *events,
		u32 max, bool rotate)
{
	struct rdmareg_readiness *readiness, *next;
	LIST_HEAD(reported);
	u32 count = 0;

	xa_lock(&file->handles);
	spin_lock_irq(&file->ready_lock);
	list_for_each_entry_safe(readiness, next, &file->ready, node) {
		if (count == max)
			break;
		events[count] = rdmareg_handle_event(readiness);
		if (!events[count].events) {
			list_del_init(&readiness->node);
			continue;
		}
		count++;
		if (rotate)
			list_move_tail(&readiness->node, &reported);
	}
	list_splice_tail(&reported, &file->ready);
	spin_unlock_irq(&file->ready_lock);
	xa_unlock(&file->handles);
	return count;
}

bool rdmareg_handles_ready(struct rdmareg_file *file)
{
	struct rdmareg_ioc_event event;

	return scan(file, &event, 1, false);
}

int rdmareg_ioctl_ready(struct rdmareg_call *call)
{
	struct rdmareg_ioc_ready *cmd = call->cmd;
	u32 max = min_t(u32, cmd->events.count, RDMAREG_MAX_ENDPOINTS);
	struct rdmareg_ioc_event *events;
	int ret;
	u32 i;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_array_check(&cmd->events, sizeof(*events), &call->err);
	if (ret)
		return ret;
	events = kmalloc_array(max, sizeof(*events), GFP_KERNEL);
	if (!events)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_NO_MEMORY);

	cmd->out_count = scan(call->file, events, max, true);
	for (i = 0; i < cmd->out_count && !ret; i++)
		ret = rdmareg_array_write(&cmd->events, i, &events[i],
					  sizeof(*events), &call->err);
	kfree(events);
	return ret;
}
