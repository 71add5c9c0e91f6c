// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The QP through which a domain fast-registers must not keep a GID's slot. */
#include "lib/fixtures.h"
#include "lib/resources.h"

/* The link-local GID that ib_core derives from the MAC address below. */
#define NEW_MAC "02:00:00:00:00:77"
#define NEW_DEFAULT_GID "fe80:0000:0000:0000:0000:00ff:fe00:0077"

FIXTURE(private_qp) {
	struct pair pair;
	uint8_t *buf;
};

FIXTURE_SETUP(private_qp)
{
	ASSERT_TRUE(pair_open(&self->pair));
	self->buf = buffer_new(PAGE, 1);
}

FIXTURE_TEARDOWN_PARENT(private_qp)
{
	EXPECT_TRUE(rig_run("rig-unplug --netdev && rig-replug"));
}

static struct rdmareg_region *fast_register(FIXTURE_DATA(private_qp) * self)
{
	return rdmareg_region_create(self->pair.owner, self->buf, PAGE,
				     ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
}

static bool default_gid_follows_a_new_mac(void)
{
	return rig_run("ip link set %s address " NEW_MAC, rig_netdev()) &&
	       eventually(rig_run("grep -qs " NEW_DEFAULT_GID
				  " /sys/class/infiniband/%s/ports/1/gids/0",
				  rig_device()));
}

TEST_F(private_qp, the_default_gid_follows_the_mac_address)
{
	ASSERT_MADE(fast_register(self));
	EXPECT_TRUE(default_gid_follows_a_new_mac());
}

TEST_F(private_qp, it_goes_when_idle_and_returns_when_needed)
{
	long qps = resources_of(rig_device()).qps;
	struct rdmareg_region *first = fast_register(self), *second;

	ASSERT_MADE(first);
	EXPECT_TRUE(eventually(resources_of(rig_device()).qps == qps));
	EXPECT_TRUE(peer_writes(&self->pair, key_of(first)));
	second = fast_register(self);
	ASSERT_MADE(second);
	EXPECT_TRUE(peer_writes(&self->pair, key_of(second)));
}

TEST_F(private_qp, without_an_ip_address_it_holds_the_default_gid_briefly)
{
	long qps;

	pair_close(&self->pair);
	ASSERT_TRUE(rig_run("ip address flush dev %s", rig_netdev()));
	ASSERT_TRUE(eventually(!rig_run(
		"grep -qsv '^0000:0000:0000:0000:0000:0000' /sys/class/infiniband/%s/ports/1/gids/[12]",
		rig_device())));
	self->pair.owner = rdmareg_domain_open(rig_device());
	qps = resources_of(rig_device()).qps;
	ASSERT_MADE(fast_register(self));
	ASSERT_TRUE(eventually(resources_of(rig_device()).qps == qps));
	EXPECT_TRUE(default_gid_follows_a_new_mac());
}

TEST_HARNESS_MAIN
