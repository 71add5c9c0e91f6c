// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Drivers that let go of a device somewhere other than in our remove callback. */
#include <linux/delay.h>
#include <rdma/rdma_cm.h>

#include "../peer.h"

struct late_driver {
	struct test_client *client;
	struct rdmareg_domain *domain; /* NULL once it is put */
	struct rdmareg_region *region;
	struct rdma_cm_id *id;
	struct ib_client ib_client;
};

static void let_go(void *arg)
{
	struct late_driver *driver = arg;

	rdmareg_region_put(xchg(&driver->region, NULL));
	rdmareg_domain_put(xchg(&driver->domain, NULL));
}

/* The driver's client has no remove callback. */
static void take_device(struct ktest *t, struct late_driver *driver)
{
	struct memory *mem = memory_kmalloc(t, 256);

	driver->client = client_new(t);
	driver->client->client.remove = NULL;
	driver->domain = domain_of(t, client_register(t, driver->client));
	driver->region = region_over(t, driver->domain, mem, ACCESS_RW);
	assert_readable(t, remote_of(driver->domain, driver->region), mem);
	ktest_forget(t, driver->region);
	ktest_forget(t, driver->domain);
	ktest_defer(t, let_go, driver);
}

static int cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct late_driver *driver = id->context;

	if (event->event != RDMA_CM_EVENT_DEVICE_REMOVAL)
		return 0;
	let_go(driver);
	/* This has rdma_cm destroy the id. */
	return !!xchg(&driver->id, NULL);
}

static void destroy_id(void *arg)
{
	struct rdma_cm_id *id = xchg((struct rdma_cm_id **)arg, NULL);

	if (id)
		rdma_destroy_id(id);
}

KTEST(a_driver_may_let_go_on_the_event_of_rdma_cm)
{
	struct late_driver *driver = ktest_alloc(t, sizeof(*driver));

	take_device(t, driver);
	driver->id = ASSERT_PTR(rdma_create_id(&init_net, cm_event, driver,
					       RDMA_PS_TCP, IB_QPT_RC));
	ktest_defer(t, destroy_id, &driver->id);
	ASSERT_EQ(rdma_bind_addr(driver->id, local_ip(t, AF_INET)), 0);
	ktest_action(t, "unplug");
	ASSERT(!driver->domain);
}

static struct late_driver *own_client_driver;

static void own_remove(struct ib_device *device, void *unused)
{
	if (device == own_client_driver->client->device)
		let_go(own_client_driver);
}

static void unregister_own(void *ib_client)
{
	ib_unregister_client(ib_client);
}

static void assert_own_client_lets_go(struct ktest *t, bool registers_first)
{
	struct late_driver *driver = ktest_alloc(t, sizeof(*driver));

	own_client_driver = driver;
	driver->ib_client.name = "late";
	driver->ib_client.remove = own_remove;
	if (!registers_first)
		take_device(t, driver);
	ASSERT_EQ(ib_register_client(&driver->ib_client), 0);
	if (registers_first)
		take_device(t, driver);
	ktest_defer(t, unregister_own, &driver->ib_client);
	ktest_action(t, "unplug");
	ASSERT(!driver->domain);
}

KTEST(a_driver_may_let_go_in_an_ib_client_that_registered_first)
{
	assert_own_client_lets_go(t, true);
}

KTEST(a_driver_may_let_go_in_an_ib_client_that_registered_last)
{
	assert_own_client_lets_go(t, false);
}

static void wait_for_go(struct test_client *client)
{
	complete(&client->removing);
	wait_for_completion(client->context);
}

static void give_go(void *go)
{
	complete_all(go);
}

KTEST(a_slow_remove_callback_delays_no_other_client)
{
	struct completion *go = ktest_alloc(t, sizeof(*go));
	struct test_client *slow = client_new(t), *other;

	init_completion(go);
	slow->context = go;
	slow->on_remove = wait_for_go;
	client_register(t, slow);
	ktest_defer(t, give_go, go);
	ktest_action_start(t, "unplug");
	ASSERT(ktest_wait(&slow->removing, KTEST_PATIENCE_MS));

	other = client_register(t, client_new(t));
	ktest_undo(t, other);
	ASSERT_EQ(other->adds, 0);
	ASSERT(!ktest_action_ends(t, 0));
	give_go(go);
	ktest_action_finish(t);
}
