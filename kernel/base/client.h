/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_CLIENT_H
#define RDMAREG_BASE_CLIENT_H

#include <linux/completion.h>
#include <linux/notifier.h>
#include <linux/rdmareg.h>
#include <linux/refcount.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "device.h"

/* The module's hold on a device. ib_core cannot finish a removal while it exists. */
struct rdmareg_device_hold {
	struct rdmareg_device dev;
	/* One for each binding or DMA mapping, and one until our removal ends. */
	refcount_t refs;
	struct list_head node; /* in the list of devices, until removal begins */
	struct list_head bindings; /* the newest first */
	struct ib_event_handler events;
	bool leaving; /* the device's removal has begun */
	bool failed; /* a wait timed out during the removal */
};

/* One client's use of one device. Each domain holds its binding. */
struct rdmareg_binding {
	struct rdmareg_client *client;
	struct ib_device *device;
	struct rdmareg_device_hold *hold;
	refcount_t refs;
	/* Sorted by device index. It stays there until the remove callback returns. */
	struct list_head client_node;
	void *data; /* the client's; guarded by bindings_lock */
	struct list_head device_node;
	struct list_head add_node; /* until the client's add callback is called */
	struct task_struct *caller; /* in the client's add or remove callback */
	struct completion add_done;
	bool accepted; /* by the add callback; valid after add_done */
	bool removed; /* the device is being removed, or the client unregistered */
	wait_queue_head_t removal; /* woken when removed is set */
	struct delayed_work overdue_work;
	struct work_struct free_work;
};

/* The events of the notifier chain. A callback may sleep. */
enum rdmareg_notification {
	/* An asynchronous event of a device. The data is its struct ib_event. */
	RDMAREG_NOTIFY_IB_EVENT,
	/* The client's remove callback has returned. The data is the binding. */
	RDMAREG_NOTIFY_REMOVED,
	/* Domains still hold a removed binding, which is the data. This repeats. */
	RDMAREG_NOTIFY_OVERDUE,
	/* All clients have heard of a device's removal. The data is the hold. */
	RDMAREG_NOTIFY_LEAVING,
};

/* Call this only before rdmareg_clients_init(), since the chain has no lock. */
void rdmareg_notifier_register(struct notifier_block *block);

/*
 * Both return a reference or NULL, and skip bindings that were removed.
 * *@cursor starts at 0, and goes through the devices in index order.
 */
struct rdmareg_binding *rdmareg_binding_find(struct rdmareg_client *client,
					     struct ib_device *device);
struct rdmareg_binding *rdmareg_binding_next(struct rdmareg_client *client,
					     u64 *cursor);
void rdmareg_binding_put(struct rdmareg_binding *binding);

/* The caller must have a domain on the device. */
static inline struct rdmareg_device_hold *
rdmareg_device_hold_get(struct rdmareg_device_hold *hold)
{
	refcount_inc(&hold->refs);
	return hold;
}

/* This sleeps. */
void rdmareg_device_hold_put(struct rdmareg_device_hold *hold);

int rdmareg_clients_init(void);
void rdmareg_clients_exit(void);

#endif
