// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Clients, as devices come and go. */
#include <linux/delay.h>

#include "../peer.h"

#define MANY_CLIENTS 64

static struct rdmareg_domain *try_domain(struct test_client *client,
					 struct rdmareg_error *err)
{
	return rdmareg_domain_create(&client->client, client->device, NULL,
				     err);
}

static int make_domain(struct test_client *client)
{
	client->context = try_domain(client, NULL);
	return PTR_ERR_OR_ZERO(client->context);
}

static void put_domain(struct test_client *client)
{
	rdmareg_domain_put(client->context);
}

/* Has a domain from add to remove, as a driver would. */
static struct test_client *driver_new(struct ktest *t)
{
	struct test_client *client = client_new(t);

	client->on_add = make_domain;
	client->on_remove = put_domain;
	return client_register(t, client);
}

static void assert_driver_works(struct ktest *t, struct test_client *client)
{
	struct rdmareg_domain *domain = ASSERT_PTR(client->context);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_RW);

	assert_readable(t, remote_of(domain, region), mem);
	ktest_undo(t, region);
}

KTEST(a_present_device_is_added_at_register_and_removed_at_unregister)
{
	struct test_client *client = driver_new(t);

	ASSERT_EQ(client->adds, 1);
	ASSERT_EQ(client->removes, 0);
	assert_driver_works(t, client);
	ktest_undo(t, client);
	ASSERT_EQ(client->removes, 1);

	client_register(t, client);
	ASSERT_EQ(client->adds, 2);
	assert_driver_works(t, client);
}

KTEST(two_clients_each_lose_a_device_and_gain_a_new_one)
{
	struct test_client *a = driver_new(t), *b = driver_new(t);

	ktest_action(t, "unplug");
	ASSERT(a->removes == 1 && b->removes == 1);
	ktest_action(t, "replug");
	ASSERT(a->adds == 2 && b->adds == 2);
	assert_driver_works(t, a);

	ktest_undo(t, a);
	ASSERT(a->removes == 2 && b->removes == 1);
	assert_driver_works(t, b);
}

static int fail_add(struct test_client *client)
{
	return -EIO;
}

KTEST(a_failing_add_closes_the_device_to_that_client_alone)
{
	struct test_client *other = driver_new(t), *client = client_new(t);
	struct rdmareg_error err = {};

	client->on_add = fail_add;
	client_register(t, client);
	ASSERT_EQ(client->adds, 1);
	ASSERT_FAILS(try_domain(client, &err), ENODEV, DEVICE_REMOVED);
	ktest_undo(t, client);
	ASSERT_EQ(client->removes, 0);
	assert_driver_works(t, other);
}

KTEST(a_client_needs_a_name_and_no_callback)
{
	struct test_client *client = client_new(t);

	client->client = (struct rdmareg_client){};
	ASSERT_EQ(rdmareg_client_register(&client->client), -EINVAL);
	client->client.name = "bare";
	client->device = driver_new(t)->device;
	client->context = domain_of(t, client_register(t, client));
	assert_driver_works(t, client);
}

KTEST(there_is_no_limit_on_clients)
{
	struct test_client *client = NULL;
	int i;

	for (i = 0; i < MANY_CLIENTS; i++) {
		client = driver_new(t);
		ASSERT_EQ(client->adds, 1);
	}
	assert_driver_works(t, client);
}

static void sleep_and_try_domain(struct test_client *client)
{
	msleep(50);
	client->context = try_domain(client, NULL);
	if (!IS_ERR(client->context))
		rdmareg_domain_put(client->context);
}

KTEST(removal_refuses_domains_then_calls_remove_then_waits)
{
	struct test_client *client = client_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_domain *domain;
	struct rdmareg_region *region;
	struct rdmareg_error err = {};

	client->on_remove = sleep_and_try_domain;
	domain = domain_of(t, client_register(t, client));
	region = region_over(t, domain, mem, ACCESS_RW);

	ktest_action_start(t, "unplug");
	ASSERT(ktest_wait(&client->removing, KTEST_PATIENCE_MS));
	ASSERT_EQ(PTR_ERR(client->context), -ENODEV);
	ASSERT_FAILS(try_domain(client, &err), ENODEV, DEVICE_REMOVED);

	ASSERT(!ktest_action_ends(t, 3 * KTEST_QUIET_MS));
	ktest_undo(t, domain);
	ASSERT(!ktest_action_ends(t, 3 * KTEST_QUIET_MS));
	ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
	ktest_undo(t, region);
	ktest_action_finish(t);

	ktest_undo(t, client);
	ASSERT_EQ(client->removes, 1);
}

static long unregister_job(void *client)
{
	rdmareg_client_unregister(client);
	return 0;
}

KTEST(unregister_waits_for_a_domain)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_domain *domain = domain_of(t, client);
	struct ktest_job *job;

	ktest_forget(t, client);
	job = ktest_job_start(t, unregister_job, &client->client);
	/* After a failure, the domain must go before the job is waited for. */
	ktest_forget(t, domain);
	keep_domain(t, domain);

	ASSERT(ktest_wait(&client->removing, KTEST_PATIENCE_MS));
	ASSERT(!ktest_job_ends(job, KTEST_QUIET_MS));
	ktest_undo(t, domain);
	ktest_job_result(t, job);
}

struct acceptor {
	struct rdmareg_domain *domain;
	struct rdmareg_listener *listener;
};

static long accept_job(void *arg)
{
	struct acceptor *acceptor = arg;
	struct rdmareg_conn *conn;

	conn = rdmareg_conn_accept(acceptor->domain, acceptor->listener, NULL,
				   2 * KTEST_PATIENCE_MS, NULL);
	rdmareg_domain_put(acceptor->domain);
	return PTR_ERR(conn);
}

/* The thread holds the client's only domain, and puts it when it wakes. */
static struct ktest_job *block_in_accept(struct ktest *t,
					 struct test_client *client)
{
	struct acceptor *acceptor = ktest_alloc(t, sizeof(*acceptor));
	struct ktest_job *job;

	acceptor->listener = listener_new(t, NULL);
	acceptor->domain = domain_of(t, client);
	job = ktest_job_start(t, accept_job, acceptor);
	ktest_forget(t, acceptor->domain);
	ASSERT(!ktest_job_ends(job, KTEST_QUIET_MS));
	return job;
}

KTEST(removal_wakes_a_thread_in_accept)
{
	struct ktest_job *job =
		block_in_accept(t, client_register(t, client_new(t)));

	ktest_action(t, "unplug");
	ASSERT_EQ(ktest_job_result(t, job), -ENODEV);
}

KTEST(unregister_wakes_a_thread_in_accept)
{
	struct test_client *client = client_register(t, client_new(t));
	struct ktest_job *job = block_in_accept(t, client);

	ktest_undo(t, client);
	ASSERT_EQ(ktest_job_result(t, job), -ENODEV);
}

static void *data_of(struct test_client *client)
{
	return rdmareg_client_get_data(&client->client, client->device);
}

static int set_data(struct test_client *client, void *data)
{
	return rdmareg_client_set_data(&client->client, client->device, data);
}

static int keep_self(struct test_client *client)
{
	return data_of(client) ? -EEXIST : set_data(client, client);
}

static void note_data(struct test_client *client)
{
	client->context = data_of(client);
	if (set_data(client, NULL))
		client->context = NULL;
}

KTEST(a_clients_data_lasts_from_add_to_remove)
{
	struct test_client *other = driver_new(t), *client = client_new(t);

	client->on_add = keep_self;
	client->on_remove = note_data;
	client_register(t, client);
	ASSERT(data_of(client) == client);
	ASSERT(!data_of(other));
	ASSERT_EQ(set_data(client, other), 0);

	ktest_action(t, "unplug");
	ASSERT(client->context == other);
	ASSERT(!data_of(client));
	ASSERT_EQ(set_data(client, other), -ENODEV);

	ktest_action(t, "replug");
	ASSERT(data_of(client) == client);
	ktest_undo(t, client);
	ASSERT(client->context == client);
}

static int keep_self_and_fail(struct test_client *client)
{
	if (!keep_self(client))
		client->context = data_of(client);
	return -EIO;
}

KTEST(a_failed_add_leaves_no_data)
{
	struct test_client *client = client_new(t);

	client->on_add = keep_self_and_fail;
	client_register(t, client);
	ASSERT(client->context == client);
	ASSERT(!data_of(client));
	ASSERT_EQ(set_data(client, client), -ENODEV);
}

static int unregister_in_add(struct test_client *client)
{
	rdmareg_client_unregister(&client->client);
	return make_domain(client);
}

static void unregister_in_remove(struct test_client *client)
{
	rdmareg_client_unregister(&client->client);
	put_domain(client);
}

KTEST(a_client_cannot_unregister_from_its_callbacks)
{
	struct test_client *client = client_new(t);

	client->on_add = unregister_in_add;
	client->on_remove = unregister_in_remove;
	client_register(t, client);
	assert_driver_works(t, client);
	ktest_action(t, "unplug");
	ktest_action(t, "replug");
	ASSERT(client->adds == 2 && client->removes == 1);
	assert_driver_works(t, client);
}

KTEST(a_client_is_registered_and_unregistered_only_once)
{
	struct test_client *client = driver_new(t);

	ASSERT_EQ(rdmareg_client_register(&client->client), -EEXIST);
	ASSERT_EQ(client->adds, 1);
	assert_driver_works(t, client);
	ktest_undo(t, client);
	rdmareg_client_unregister(&client->client);
	rdmareg_client_unregister(&client_new(t)->client);
	ASSERT_EQ(client->removes, 1);
}
