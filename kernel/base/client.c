// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Clients, and the addition and removal of their devices. A client is a user of
 * this module: a kernel driver, or /dev/rdmareg.
 *
 * One ib_client serves them all, and its remove callback never waits for a domain.
 * A driver may put its domain only later in the removal: on rdma_cm's event, or in
 * an ib_client of its own. Instead we hold the device with ib_device_try_get()
 * until its last domain is gone. ib_core waits for that reference after it has
 * removed every client, so the order of the clients does not matter.
 *
 * bindings_lock guards the lists of clients, devices and bindings. It is never held
 * across a callback, so a slow removal delays nobody else.
 */
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <trace/events/rdmareg.h>

#include "client.h"
#include "pd.h"
#include "workqueues.h"

#define RDMAREG_OVERDUE_INTERVAL (10 * HZ)

static DEFINE_MUTEX(bindings_lock);
static LIST_HEAD(clients);
static LIST_HEAD(devices);
static struct ib_client rdmareg_ib_client;
static bool unloading;

static RAW_NOTIFIER_HEAD(rdmareg_chain);

void rdmareg_notifier_register(struct notifier_block *block)
{
	raw_notifier_chain_register(&rdmareg_chain, block);
}

static void rdmareg_device_event(struct ib_event_handler *handler,
				 struct ib_event *event)
{
	raw_notifier_call_chain(&rdmareg_chain, RDMAREG_NOTIFY_IB_EVENT, event);
}

void rdmareg_device_hold_put(struct rdmareg_device_hold *hold)
{
	if (!refcount_dec_and_test(&hold->refs))
		return;
	ib_unregister_event_handler(&hold->events);
	if (hold->leaving)
		rdmareg_pd_free_orphans(hold->dev.device);
	ib_device_put(hold->dev.device);
	kfree(hold);
}

static void rdmareg_binding_overdue(struct work_struct *work)
{
	struct rdmareg_binding *binding =
		container_of(work, struct rdmareg_binding, overdue_work.work);

	raw_notifier_call_chain(&rdmareg_chain, RDMAREG_NOTIFY_OVERDUE,
				binding);
	queue_delayed_work(rdmareg_wq, &binding->overdue_work,
			   RDMAREG_OVERDUE_INTERVAL);
}

/*
 * This runs in a worker because it may unregister the device's event handler,
 * and the last put may come from inside that handler.
 */
static void rdmareg_binding_free(struct work_struct *work)
{
	struct rdmareg_binding *binding =
		container_of(work, struct rdmareg_binding, free_work);
	struct rdmareg_client *client = binding->client;

	cancel_delayed_work_sync(&binding->overdue_work);
	trace_rdmareg_device_free(binding);
	rdmareg_device_hold_put(binding->hold);
	kfree(binding);
	if (atomic_dec_and_test(&client->nr_bindings))
		wake_up_var(&client->nr_bindings);
}

void rdmareg_binding_put(struct rdmareg_binding *binding)
{
	if (refcount_dec_and_test(&binding->refs))
		queue_work(rdmareg_wq, &binding->free_work);
}

/*
 * Makes a binding and appends it to @added. If there is no memory, the client does
 * not hear of this device.
 */
static void rdmareg_bind(struct rdmareg_client *client,
			 struct rdmareg_device_hold *hold,
			 struct list_head *added)
{
	struct ib_device *device = hold->dev.device;
	struct rdmareg_binding *binding, *next;

	lockdep_assert_held(&bindings_lock);
	/*
	 * A block driver may need bindings_lock to make a domain while it
	 * recovers its disk. Reclaim that wrote to that disk would deadlock.
	 */
	binding = kzalloc(sizeof(*binding), GFP_NOIO);
	if (!binding)
		return;
	binding->client = client;
	binding->device = device;
	binding->hold = hold;
	refcount_inc(&hold->refs);
	atomic_inc(&client->nr_bindings);
	/* One for client->bindings and hold->bindings, and one for @added. */
	refcount_set(&binding->refs, 2);
	init_completion(&binding->add_done);
	init_waitqueue_head(&binding->removal);
	INIT_DELAYED_WORK(&binding->overdue_work, rdmareg_binding_overdue);
	INIT_WORK(&binding->free_work, rdmareg_binding_free);

	list_for_each_entry(next, &client->bindings, client_node)
		if (next->device->index > device->index)
			break;
	list_add_tail(&binding->client_node, &next->client_node);
	list_add(&binding->device_node, &hold->bindings);
	list_add_tail(&binding->add_node, added);
}

/*
 * Marks the binding as removed, so that it gets no new domain and
 * rdmareg_wait() fails in its existing domains. The binding moves to @removed,
 * which takes over the reference that the client's and the device's lists
 * shared.
 */
static void rdmareg_unbind(struct rdmareg_binding *binding,
			   struct list_head *removed)
{
	lockdep_assert_held(&bindings_lock);
	list_move_tail(&binding->device_node, removed);
	WRITE_ONCE(binding->removed, true);
	wake_up_all(&binding->removal);
}

static void rdmareg_call_remove(struct list_head *removed)
{
	struct rdmareg_binding *binding, *next;

	list_for_each_entry_safe(binding, next, removed, device_node) {
		struct rdmareg_client *client = binding->client;

		wait_for_completion(&binding->add_done);
		trace_rdmareg_device_remove(binding);
		WRITE_ONCE(binding->caller, current);
		if (binding->accepted && client->remove)
			client->remove(client, binding->device);
		mutex_lock(&bindings_lock);
		list_del(&binding->client_node);
		mutex_unlock(&bindings_lock);
		raw_notifier_call_chain(&rdmareg_chain, RDMAREG_NOTIFY_REMOVED,
					binding);
		queue_delayed_work(rdmareg_wq, &binding->overdue_work,
				   RDMAREG_OVERDUE_INTERVAL);
		rdmareg_binding_put(binding);
	}
}

static void rdmareg_call_add(struct list_head *added)
{
	struct rdmareg_binding *binding, *next;

	list_for_each_entry_safe(binding, next, added, add_node) {
		struct rdmareg_client *client = binding->client;
		LIST_HEAD(refused);

		trace_rdmareg_device_add(binding);
		WRITE_ONCE(binding->caller, current);
		/* If a removal has begun, calling add would only delay it. */
		binding->accepted = !READ_ONCE(binding->removed) &&
				    (!client->add ||
				     !client->add(client, binding->device));

		mutex_lock(&bindings_lock);
		WRITE_ONCE(binding->caller, NULL);
		if (!binding->accepted)
			binding->data = NULL;
		if (!binding->accepted && !binding->removed)
			rdmareg_unbind(binding, &refused);
		mutex_unlock(&bindings_lock);
		complete_all(&binding->add_done);
		rdmareg_call_remove(&refused);
		rdmareg_binding_put(binding);
	}
}

struct rdmareg_binding *rdmareg_binding_next(struct rdmareg_client *client,
					     u64 *cursor)
{
	struct rdmareg_binding *binding, *found = NULL;

	mutex_lock(&bindings_lock);
	list_for_each_entry(binding, &client->bindings, client_node) {
		if (binding->removed || binding->device->index < *cursor)
			continue;
		*cursor = binding->device->index + 1ULL;
		refcount_inc(&binding->refs);
		found = binding;
		break;
	}
	mutex_unlock(&bindings_lock);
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

static int rdmareg_add_device(struct ib_device *device)
{
	struct rdmareg_client *client;
	struct rdmareg_device_hold *hold;
	LIST_HEAD(added);

	hold = kzalloc(sizeof(*hold), GFP_KERNEL);
	if (!hold)
		return -ENOMEM;
	if (!ib_device_try_get(device)) {
		kfree(hold);
		return -ENODEV;
	}
	rdmareg_device_init(&hold->dev, device);
	refcount_set(&hold->refs, 1);
	INIT_LIST_HEAD(&hold->bindings);
	INIT_IB_EVENT_HANDLER(&hold->events, device, rdmareg_device_event);
	ib_register_event_handler(&hold->events);
	ib_set_client_data(device, &rdmareg_ib_client, hold);

	mutex_lock(&bindings_lock);
	list_add_tail(&hold->node, &devices);
	list_for_each_entry(client, &clients, node)
		rdmareg_bind(client, hold, &added);
	mutex_unlock(&bindings_lock);
	rdmareg_call_add(&added);
	return 0;
}

/*
 * Clients are removed newest first. /dev/rdmareg registered when the module
 * loaded, so no driver has to wait for its processes.
 */
static void rdmareg_remove_device(struct ib_device *device, void *data)
{
	struct rdmareg_binding *binding, *next;
	struct rdmareg_device_hold *hold = data;
	LIST_HEAD(removed);

	mutex_lock(&bindings_lock);
	WRITE_ONCE(hold->leaving, !unloading);
	list_del(&hold->node);
	list_for_each_entry_safe(binding, next, &hold->bindings, device_node)
		rdmareg_unbind(binding, &removed);
	mutex_unlock(&bindings_lock);
	rdmareg_call_remove(&removed);
	raw_notifier_call_chain(&rdmareg_chain, RDMAREG_NOTIFY_LEAVING, hold);
	rdmareg_device_hold_put(hold);
}

static struct ib_client rdmareg_ib_client = {
	.name = KBUILD_MODNAME,
	.add = rdmareg_add_device,
	.remove = rdmareg_remove_device,
};

static bool rdmareg_client_registered(const struct rdmareg_client *client)
{
	struct rdmareg_client *each;

	lockdep_assert_held(&bindings_lock);
	list_for_each_entry(each, &clients, node)
		if (each == client)
			return true;
	return false;
}

int rdmareg_client_register(struct rdmareg_client *client)
{
	struct rdmareg_device_hold *hold;
	LIST_HEAD(added);

	if (!client->name)
		return -EINVAL;

	mutex_lock(&bindings_lock);
	if (rdmareg_client_registered(client)) {
		mutex_unlock(&bindings_lock);
		return -EEXIST;
	}
	INIT_LIST_HEAD(&client->bindings);
	atomic_set(&client->nr_bindings, 0);
	list_add_tail(&client->node, &clients);
	list_for_each_entry(hold, &devices, node)
		rdmareg_bind(client, hold, &added);
	mutex_unlock(&bindings_lock);
	rdmareg_call_add(&added);
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_client_register);

/* Returns why the current task cannot unregister @client, or NULL if it can. */
static const char *rdmareg_client_must_stay(struct rdmareg_client *client)
{
	struct rdmareg_binding *binding;

	if (!rdmareg_client_registered(client))
		return "it is not registered";
	list_for_each_entry(binding, &client->bindings, client_node)
		if (READ_ONCE(binding->caller) == current)
			return "its callback would wait for itself";
	return NULL;
}

void rdmareg_client_unregister(struct rdmareg_client *client)
{
	struct rdmareg_binding *binding;
	LIST_HEAD(removed);
	const char *why;

	mutex_lock(&bindings_lock);
	why = rdmareg_client_must_stay(client);
	if (why) {
		mutex_unlock(&bindings_lock);
		pr_err("rdmareg: %ps cannot unregister a client: %s\n",
		       __builtin_return_address(0), why);
		return;
	}
	list_del(&client->node);
	list_for_each_entry(binding, &client->bindings, client_node)
		if (!binding->removed)
			rdmareg_unbind(binding, &removed);
	mutex_unlock(&bindings_lock);
	rdmareg_call_remove(&removed);
	wait_var_event(&client->nr_bindings,
		       !atomic_read_acquire(&client->nr_bindings));
}
EXPORT_SYMBOL_GPL(rdmareg_client_unregister);

/* Unlike rdmareg_binding_find(), this finds a binding that is being removed. */
static struct rdmareg_binding *
rdmareg_client_binding(struct rdmareg_client *client, struct ib_device *device)
{
	struct rdmareg_binding *binding;

	lockdep_assert_held(&bindings_lock);
	list_for_each_entry(binding, &client->bindings, client_node)
		if (binding->device == device)
			return binding;
	return NULL;
}

int rdmareg_client_set_data(struct rdmareg_client *client,
			    struct ib_device *device, void *data)
{
	struct rdmareg_binding *binding;

	mutex_lock(&bindings_lock);
	binding = rdmareg_client_binding(client, device);
	if (binding)
		binding->data = data;
	mutex_unlock(&bindings_lock);
	return binding ? 0 : -ENODEV;
}
EXPORT_SYMBOL_GPL(rdmareg_client_set_data);

void *rdmareg_client_get_data(struct rdmareg_client *client,
			      struct ib_device *device)
{
	struct rdmareg_binding *binding;
	void *data;

	mutex_lock(&bindings_lock);
	binding = rdmareg_client_binding(client, device);
	data = binding ? binding->data : NULL;
	mutex_unlock(&bindings_lock);
	return data;
}
EXPORT_SYMBOL_GPL(rdmareg_client_get_data);

int rdmareg_clients_init(void)
{
	return ib_register_client(&rdmareg_ib_client);
}

void rdmareg_clients_exit(void)
{
	mutex_lock(&bindings_lock);
	unloading = true;
	mutex_unlock(&bindings_lock);
	ib_unregister_client(&rdmareg_ib_client);
}
