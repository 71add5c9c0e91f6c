// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The endpoints of one open that may be ready, for poll() and RDMAREG_IOC_READY.
 *
 * An endpoint joins the list when it has an event, and leaves when a scan finds nothing
 * to report, so idle endpoints cost a scan nothing. An endpoint changes its state before
 * it calls rdmareg_ready_add(), and a scan reads that state under the list's lock. So
 * either the scan sees an event, or the event puts the endpoint back on the list.
 *
 * The list's lock nests inside the handle table's lock and inside an endpoint's lock.
 */
#include <linux/poll.h>

#include "ready-list.h"

void rdmareg_ready_add(void *context)
{
	struct rdmareg_ready_entry *entry = context;
	struct rdmareg_ready_list *list = entry->list;
	unsigned long flags;

	spin_lock_irqsave(&list->lock, flags);
	if (list_empty(&entry->node))
		list_add_tail(&entry->node, &list->entries);
	spin_unlock_irqrestore(&list->lock, flags);
	wake_up_interruptible_poll(&list->wait, EPOLLIN | EPOLLRDNORM);
}

void rdmareg_ready_remove(struct rdmareg_ready_entry *entry)
{
	spin_lock_irq(&entry->list->lock);
	list_del_init(&entry->node);
	spin_unlock_irq(&entry->list->lock);
}

u32 rdmareg_ready_scan(struct rdmareg_ready_list *list,
		       u32 (*query)(struct rdmareg_ready_entry *entry),
		       struct rdmareg_ioc_event *events, u32 max, bool rotate)
{
	struct rdmareg_ready_entry *entry, *next;
	LIST_HEAD(reported);
	u32 count = 0;

	spin_lock_irq(&list->lock);
	list_for_each_entry_safe(entry, next, &list->entries, node) {
		if (count == max)
			break;
		events[count].handle = entry->handle;
		events[count].events = query(entry);
		if (!events[count].events) {
			list_del_init(&entry->node);
			continue;
		}
		count++;
		if (rotate)
			list_move_tail(&entry->node, &reported);
	}
	list_splice_tail(&reported, &list->entries);
	spin_unlock_irq(&list->lock);
	return count;
}
