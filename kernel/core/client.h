/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_CLIENT_H
#define RDMAREG_CORE_CLIENT_H

#include <linux/completion.h>
#include <linux/rdmareg.h>
#include <linux/refcount.h>
#include <linux/wait.h>

#include "port.h"

/* A client's hold on one device. Removal waits for its last reference. */
struct rdmareg_binding {
	struct rdmareg_client *client;
	struct ib_device *device;
	struct list_head node; /* in client->bindings until removal begins */
	refcount_t refs;
	struct completion unused;
	bool removed;
	bool device_leaves; /* and not only the client; set before removed */
	bool failed; /* the removal has stopped waiting for the device to answer */
	wait_queue_head_t removal; /* woken when removed is set */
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

#endif
