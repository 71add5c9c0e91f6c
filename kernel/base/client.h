/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_CLIENT_H
#define RDMAREG_CORE_CLIENT_H

#include <linux/completion.h>
#include <linux/rdmareg.h>
#include <linux/refcount.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "../transport/port.h"

/* An RDMA device. ib_core cannot finish removing it while this exists. */
struct rdmareg_device {
	struct ib_device *device;
	refcount_t refs; /* its bindings', and one until removal begins */
	struct list_head node; /* in the list of devices, for as long */
	struct list_head bindings; /* the newest first */
	bool leaving; /* the removal has begun */
	bool failed; /* the removal has stopped waiting for the device to answer */
};

/* One client's use of one device. Each domain holds its binding. */
struct rdmareg_binding {
	struct rdmareg_client *client;
	struct ib_device *device;
	struct rdmareg_device *dev;
	refcount_t refs;
	struct list_head client_node; /* sorted by device index */
	struct list_head device_node;
	struct list_head add_node; /* until the client's add callback is called */
	struct completion add_done;
	bool accepted; /* by that callback; valid after add_done */
	bool removed; /* the device or the client is leaving */
	wait_queue_head_t removal; /* woken when removed is set */
	struct delayed_work nag_work; /* logs who holds a removal up */
	struct work_struct free_work;
	struct ib_event_handler events;
	atomic_t idle_addresses; /* in all its domains */
	struct mutex ports_lock;
	struct rdmareg_port_memo ports[];
};

/* Both give a reference, or NULL; neither finds a device that is going. */
struct rdmareg_binding *rdmareg_binding_find(struct rdmareg_client *client,
					     struct ib_device *device);
struct rdmareg_binding *rdmareg_binding_next(struct rdmareg_client *client,
					     u64 *cursor);
void rdmareg_binding_put(struct rdmareg_binding *binding);

int rdmareg_clients_init(void);
void rdmareg_clients_exit(void);

#endif
