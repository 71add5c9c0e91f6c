// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Idle AHs: which are kept, how many, and that they block nothing else. */
#include <pthread.h>
#include <stdatomic.h>

#include "lib/addresses.h"

#define DEVICE_ADDRESSES 32767
#define DOMAIN_MAX_IDLE 1024
#define CLIENT_MAX_IDLE (DEVICE_ADDRESSES / 8)
#define GATEWAY "192.0.2.254"

FIXTURE(address_cache) {
	struct rdmareg_domain *domain;
	union ip_address ip;
};

FIXTURE_SETUP(address_cache)
{
	ASSERT_TRUE(rig_run("ip route replace 10.0.0.0/8 via " GATEWAY));
	self->domain = rdmareg_domain_open(rig_device());
	ASSERT_MADE(self->domain);
	self->ip = rig_ip(AF_INET, 0);
	ASSERT_TRUE(eventually(gid_index(self->domain, &self->ip) >= 0));
}

FIXTURE_TEARDOWN_PARENT(address_cache)
{
	EXPECT_TRUE(rig_run("ip route flush 10.0.0.0/8"));
}

/* A host behind the gateway; the link is a dummy, so nothing leaves. */
static union ip_address host(unsigned int number)
{
	return (union ip_address){
		.in = { .sin_family = AF_INET,
			.sin_addr.s_addr = htonl((10U << 24) + 1 + number) }
	};
}

static struct rdmareg_address *to_host(struct rdmareg_domain *domain,
				       unsigned int number)
{
	union ip_address dst = host(number);
	static union ip_address src;

	if (!src.sa.sa_family)
		src = rig_ip(AF_INET, 0);
	return resolve(domain, &src, &dst);
}

/* Gets and puts each of @count addresses. */
static bool touch(struct rdmareg_domain *domain, unsigned int first,
		  unsigned int count)
{
	for (unsigned int number = first; number < first + count; number++) {
		struct rdmareg_address *address = to_host(domain, number);

		if (!address || rdmareg_address_put(address))
			return complain("%s", rdmareg_last_error());
	}
	return true;
}

static bool is_idle(unsigned int number)
{
	union ip_address dst = host(number);

	return idle_addresses(&dst);
}

TEST_F(address_cache, the_longest_idle_is_evicted_first)
{
	ASSERT_TRUE(touch(self->domain, 0, DOMAIN_MAX_IDLE));
	ASSERT_TRUE(touch(self->domain, 0, 1));
	EXPECT_EQ(DOMAIN_MAX_IDLE, idle_addresses(NULL));
	EXPECT_TRUE(is_idle(1));

	ASSERT_TRUE(touch(self->domain, DOMAIN_MAX_IDLE, 1));
	EXPECT_TRUE(is_idle(0));
	EXPECT_FALSE(is_idle(1));
	EXPECT_TRUE(is_idle(2));
	rdmareg_domain_close(self->domain);
	EXPECT_EQ(0, idle_addresses(NULL));
}

TEST_F_TIMEOUT(address_cache, more_destinations_than_the_device_has_handles,
	       240)
{
	struct rdmareg_address *mine = resolve(self->domain, NULL, &self->ip),
			       *yours = resolve(self->domain, NULL, &self->ip);
	struct rdmareg_domain *other = rdmareg_domain_open(rig_device());
	struct rdmareg_dgram *dgram = open_dgram(self->domain);
	struct rdmareg_address *last = NULL, *address;
	int held = 1, touched = 40000 / rig_slowdown();

	ASSERT_EQ(info_of(mine).id, info_of(yours).id);
	EXPECT_OK(rdmareg_address_put(mine));
	ASSERT_TRUE(touch(self->domain, 0, touched));
	EXPECT_EQ(DOMAIN_MAX_IDLE, idle_addresses(NULL));

	/* Another domain gets every handle that is not held. */
	while ((address = to_host(other, held))) {
		last = address;
		ASSERT_GE(DEVICE_ADDRESSES, ++held);
	}
	EXPECT_NOT_MADE(address, ENOSPC, DEVICE_FULL);
	EXPECT_EQ(DEVICE_ADDRESSES, held);
	EXPECT_NOT_MADE(to_host(self->domain, touched - 1), ENOSPC,
			DEVICE_FULL);
	EXPECT_TRUE(arrives(dgram, yours, dgram, NULL));
	EXPECT_TRUE(arrives(dgram, resolve(self->domain, NULL, &self->ip),
			    dgram, NULL));

	EXPECT_OK(rdmareg_address_put(last));
	EXPECT_TRUE(touch(self->domain, 0, 2));
}

TEST_F(address_cache, more_domains_do_not_raise_a_users_bound)
{
	struct rdmareg_domain *modest;

	become_user(TEST_UID, 0);
	modest = rdmareg_domain_open(rig_device());
	ASSERT_TRUE(touch(modest, DOMAIN_MAX_IDLE, 1));
	for (int i = 0; i <= CLIENT_MAX_IDLE / DOMAIN_MAX_IDLE; i++)
		ASSERT_TRUE(touch(rdmareg_domain_open(rig_device()), 0,
				  DOMAIN_MAX_IDLE));
	EXPECT_EQ(CLIENT_MAX_IDLE, idle_addresses(NULL));
	EXPECT_TRUE(is_idle(DOMAIN_MAX_IDLE));
}

static void *flip_gateway(void *done)
{
	bool flipped = rig_run(
		"for i in $(seq 100 199); do echo neighbour replace " GATEWAY
		" dev %s lladdr 02:00:00:00:00:${i#1}; done | ip -batch -",
		rig_netdev());

	atomic_store((atomic_bool *)done, true);
	return flipped ? done : NULL;
}

TEST_F(address_cache, no_change_is_missed_while_addresses_are_being_made)
{
	struct rdmareg_address *held[64] = {};
	atomic_bool done = false;
	pthread_t thread;
	void *flipped;

	ASSERT_EQ(0, pthread_create(&thread, NULL, flip_gateway, &done));
	for (unsigned int i = 0; !atomic_load(&done); i++) {
		struct rdmareg_address **address = &held[i % ARRAY_SIZE(held)];

		rdmareg_address_put(*address);
		*address = to_host(self->domain, i);
		if (!*address)
			EXPECT_NOT_MADE(*address, ESTALE, STALE_ADDRESS);
	}
	ASSERT_EQ(0, pthread_join(thread, &flipped));
	ASSERT_NE(NULL, flipped);

	struct listing listing = listing_take();

	for (int i = 0; i < listing.count; i++) {
		const struct rdmareg_entry *entry = &listing.entries[i];

		if (entry->type == RDMAREG_TYPE_ADDRESS &&
		    !entry->info.address.state)
			ASSERT_EQ(0x99, entry->info.address.dmac[5]);
	}
	EXPECT_EQ(0x99, info_of(to_host(self->domain, 0)).dmac[5]);
	EXPECT_TRUE(rig_run("ip neighbour delete " GATEWAY " dev %s",
			    rig_netdev()));
}

TEST_F(address_cache, idle_addresses_delay_neither_removal_nor_unloading)
{
	struct rdmareg_address *held = to_host(self->domain, 100);

	ASSERT_TRUE(touch(self->domain, 0, 100));
	ASSERT_EQ(100, idle_addresses(NULL));
	ASSERT_TRUE(rig_run("rig-unplug"));
	EXPECT_EQ(0, listing_take().count);
	EXPECT_NOT_MADE(to_host(self->domain, 0), ENODEV, DEVICE_REMOVED);
	EXPECT_OK(rdmareg_address_put(held));
	rdmareg_domain_close(self->domain);
	EXPECT_TRUE(rig_run("rmmod rdmareg"));
	EXPECT_TRUE(rig_run("tests/runner/guest/reset"));
}

TEST_HARNESS_MAIN
