// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Clients, and the coming and going of their devices.
 *
 * Each client is an ib_client of its own. ib_core removes clients in the
 * reverse order of registration, so a consumer gives a device up before the
 * rdma_cm that it uses does; a shared ib_client could not promise that.
 *
 * client->lock guards client->bindings, which is sorted by device index.
 */
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "address.h"
#include "attach.h"
#include "client.h"
#include "listing.h"

#define RDMAREG_REMOVAL_PATIENCE (10 * HZ)

/* A device is held by @client only while it is in this list. */
static struct rdmareg_binding *rdmareg_bind(struct rdmareg_client *client,
					    struct ib_device *device)
{
	struct rdmareg_binding *binding, *next;

	binding = kzalloc(struct_size(binding, ports, device->phys_port_cnt),
			  GFP_KERNEL);
	if (!binding)
		return NULL;
	binding->client = client;
	binding->device = device;
	refcount_set(&binding->refs, 1);
	init_completion(&binding->unused);
	init_waitqueue_head(&binding->removal);
	mutex_init(&binding->ports_lock);
	INIT_IB_EVENT_HANDLER(&binding->events, device, rdmareg_address_event);
	ib_register_event_handler(&binding->events);

	mutex_lock(&client->lock);
	list_for_each_entry(next, &client->bindings, node)
		if (next->device->index > device->index)
			break;
	list_add_tail(&binding->node, &next->node);
	mutex_unlock(&client->lock);
	trace_rdmareg_device_add(binding);
	return binding;
}

/* Refuses new domains, and ends the waits of those that there are. */
static void rdmareg_binding_close(struct rdmareg_binding *binding)
{
	trace_rdmareg_device_remove(binding);
	mutex_lock(&binding->client->lock);
	list_del(&binding->node);
	mutex_unlock(&binding->client->lock);

	WRITE_ONCE(binding->removed, true);
	wake_up_all(&binding->removal);
}

static void rdmareg_binding_free(struct rdmareg_binding *binding)
{
	rdmareg_attach_points_close(binding);
	rdmareg_binding_put(binding);
	while (!wait_for_completion_timeout(&binding->unused,
					    RDMAREG_REMOVAL_PATIENCE))
		rdmareg_listing_log(binding);
	ib_unregister_event_handler(&binding->events);
	trace_rdmareg_device_free(binding);
	kfree(binding);
}

void rdmareg_binding_put(struct rdmareg_binding *binding)
{
	if (refcount_dec_and_test(&binding->refs))
		complete(&binding->unused);
}

struct rdmareg_binding *rdmareg_binding_next(struct rdmareg_client *client,
					     u64 *cursor)
{
	struct rdmareg_binding *binding, *found = NULL;

	mutex_lock(&client->lock);
	list_for_each_entry(binding, &client->bindings, node) {
		if (binding->device->index < *cursor)
			continue;
		*cursor = binding->device->index + 1ULL;
		refcount_inc(&binding->refs);
		found = binding;
		break;
	}
	mutex_unlock(&client->lock);
	return found;
}

struct rdmareg_binding *rdmareg_binding_find(struct rdmareg_client *client,
					     struct ib_device *device)
{
	struct rdmareg_binding *binding;
	u64 cursor = 0;

	/* @device may be gone, so it is only compared. */
	while ((binding = rdmareg_binding_next(client, &cursor))) {
		if (binding->device == device)
			break;
		rdmareg_binding_put(binding);
	}
	return binding;
}

static int rdmareg_add_device(struct rdmareg_client *client,
			      struct ib_device *device)
{
	struct rdmareg_binding *binding = rdmareg_bind(client, device);
	int ret;

	if (!binding)
		return -ENOMEM;

	ret = client->add ? client->add(client, device) : 0;
	if (ret) {
		rdmareg_binding_close(binding);
		rdmareg_binding_free(binding);
		return ret;
	}
	ib_set_client_data(device, &client->ib_client, binding);
	return 0;
}

#define RDMAREG_SLOTS 32

/* The slots of the clients that are unregistering. */
static DECLARE_BITMAP(leaving, RDMAREG_SLOTS);

static void rdmareg_remove_device(struct ib_device *device, void *data)
{
	struct rdmareg_binding *binding = data;
	struct rdmareg_client *client = binding->client;

	WRITE_ONCE(binding->device_leaves, !test_bit(client->slot, leaving));
	rdmareg_binding_close(binding);
	if (client->remove)
		client->remove(client, device);
	rdmareg_binding_free(binding);
}

/*
 * ib_client.add is not told which client it is called for, so each client
 * borrows a slot with an add function of its own.
 */
static struct rdmareg_client *slots[RDMAREG_SLOTS];

#define DEFINE_ADD(n)                                        \
	static int add_##n(struct ib_device *device)         \
	{                                                    \
		return rdmareg_add_device(slots[n], device); \
	}

/* clang-format off */
DEFINE_ADD(0) DEFINE_ADD(1) DEFINE_ADD(2) DEFINE_ADD(3)
DEFINE_ADD(4) DEFINE_ADD(5) DEFINE_ADD(6) DEFINE_ADD(7)
DEFINE_ADD(8) DEFINE_ADD(9) DEFINE_ADD(10) DEFINE_ADD(11)
DEFINE_ADD(12) DEFINE_ADD(13) DEFINE_ADD(14) DEFINE_ADD(15)
DEFINE_ADD(16) DEFINE_ADD(17) DEFINE_ADD(18) DEFINE_ADD(19)
DEFINE_ADD(20) DEFINE_ADD(21) DEFINE_ADD(22) DEFINE_ADD(23)
DEFINE_ADD(24) DEFINE_ADD(25) DEFINE_ADD(26) DEFINE_ADD(27)
DEFINE_ADD(28) DEFINE_ADD(29) DEFINE_ADD(30) DEFINE_ADD(31)

static int (*const slot_add[])(struct ib_device *) = {
	add_0, add_1, add_2, add_3, add_4, add_5, add_6, add_7,
	add_8, add_9, add_10, add_11, add_12, add_13, add_14, add_15,
	add_16, add_17, add_18, add_19, add_20, add_21, add_22, add_23,
	add_24, add_25, add_26, add_27, add_28, add_29, add_30, add_31,
};

/* clang-format on */
static_assert(ARRAY_SIZE(slot_add) == RDMAREG_SLOTS);

int rdmareg_client_register(struct rdmareg_client *client)
{
	int slot, ret;

	if (!client->name)
		return -EINVAL;

	for (slot = 0; cmpxchg(&slots[slot], NULL, client);)
		if (++slot == RDMAREG_SLOTS)
			return -EUSERS;

	client->slot = slot;
	mutex_init(&client->lock);
	INIT_LIST_HEAD(&client->bindings);
	client->ib_client = (struct ib_client){
		.name = client->name,
		.add = slot_add[slot],
		.remove = rdmareg_remove_device,
	};
	ret = ib_register_client(&client->ib_client);
	if (ret)
		WRITE_ONCE(slots[slot], NULL);
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_client_register);

void rdmareg_client_unregister(struct rdmareg_client *client)
{
	set_bit(client->slot, leaving);
	ib_unregister_client(&client->ib_client);
	clear_bit(client->slot, leaving);
	WARN_ON(!list_empty(&client->bindings));
	WRITE_ONCE(slots[client->slot], NULL);
}
EXPORT_SYMBOL_GPL(rdmareg_client_unregister);
