/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_DEV_READY_LIST_H
#define RDMAREG_DEV_READY_LIST_H

#include <linux/rdmareg.h>
#include <linux/wait.h>

struct rdmareg_ready_list {
	spinlock_t lock; /* guards entries; taken with interrupts off */
	struct list_head entries;
	wait_queue_head_t wait; /* for poll() */
};

/* One endpoint's place in the list. */
struct rdmareg_ready_entry {
	struct rdmareg_ready_list *list;
	struct list_head node;
	u32 handle;
};

/* The callback of a struct rdmareg_notify, whose context is the entry. */
void rdmareg_ready_add(void *entry);
void rdmareg_ready_remove(struct rdmareg_ready_entry *entry);
/*
 * Fills up to @max events, and returns their number. @query gives an endpoint's present
 * events, under the list's lock. With @rotate, the endpoints that are reported move
 * to the end of the list, so that no endpoint is starved.
 */
u32 rdmareg_ready_scan(struct rdmareg_ready_list *list,
		       u32 (*query)(struct rdmareg_ready_entry *entry),
		       struct rdmareg_ioc_event *events, u32 max, bool rotate);

#endif
