// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Objects are charged to the rdma cgroup of the process that makes them. */
#include <sys/stat.h>

#include "lib/paths.h"

#define ROOT "/sys/fs/cgroup"
#define GROUP ROOT "/rdmareg-selftest"

static void limit_objects(long count)
{
	char text[128];

	snprintf(text, sizeof(text), "%s hca_object=%ld", rig_device(), count);
	rig_write(GROUP "/rdma.max", text);
}

static long charged_objects(void)
{
	FILE *file = fopen(GROUP "/rdma.current", "re");
	char line[256];
	long total = 0;

	if (!file)
		fatal("cannot read rdma.current");
	while (fgets(line, sizeof(line), file))
		total += strtol(strrchr(line, '=') + 1, NULL, 10);
	fclose(file);
	return total;
}

static void enter_group(void)
{
	if (mkdir(GROUP, 0755) && errno != EEXIST)
		fatal("cannot make " GROUP);
	limit_objects(1000);
	rig_write(GROUP "/cgroup.procs", "0");
}

/*
 * The group stays: removing one that has had a limit leaves Linux a dangling
 * pointer, which it follows when the device is removed.
 */
static bool group_ends_uncharged(void)
{
	return eventually(!charged_objects());
}

TEST_F(path, the_region_past_the_limit_is_refused)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *first, *second;

	enter_group();
	first = REGISTER(buf, PAGE, ACCESS_RW);
	limit_objects(charged_objects() + 1);
	second = REGISTER(buf, PAGE, ACCESS_RW);
	EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE, ACCESS_RW), EAGAIN,
			CGROUP_LIMIT);
	EXPECT_EQ(2 * PAGE, vm_pin());

	EXPECT_OK(rdmareg_region_put(first));
	first = REGISTER(buf, PAGE, ACCESS_RW);

	EXPECT_OK(rdmareg_region_put(first));
	EXPECT_OK(rdmareg_region_put(second));
	pair_close(&self->pair);
	EXPECT_TRUE(group_ends_uncharged());
}

TEST_F(path, no_kind_of_object_escapes_a_full_cgroup)
{
	union ip_address ip = rig_ip(AF_INET, 0);
	struct pair *pair = &self->pair;

	enter_group();
	limit_objects(0);
	EXPECT_NOT_MADE(rdmareg_domain_open(rig_device()), EAGAIN,
			CGROUP_LIMIT);
	EXPECT_NOT_MADE(TRY_REGISTER(buffer_new(PAGE, 1), PAGE, 0), EAGAIN,
			CGROUP_LIMIT);
	EXPECT_NOT_MADE(rdmareg_address_resolve(pair->owner, &ip.sa, NULL,
						TIMEOUT_MS),
			EAGAIN, CGROUP_LIMIT);
	EXPECT_NOT_MADE(rdmareg_dgram_open(pair->owner, NULL), EAGAIN,
			CGROUP_LIMIT);
	EXPECT_NOT_MADE(rdmareg_conn_connect(pair->peer, &pair->listening_at.sa,
					     NULL, TIMEOUT_MS),
			EAGAIN, CGROUP_LIMIT);
	EXPECT_TRUE(group_ends_uncharged());
}

TEST_F(path, a_charge_returns_to_the_cgroup_that_paid_it)
{
	struct rdmareg_region *region;

	enter_group();
	region = REGISTER(buffer_new(PAGE, 1), PAGE, ACCESS_RW);
	rig_write(ROOT "/cgroup.procs", "0");
	EXPECT_LT(0, charged_objects());
	EXPECT_OK(rdmareg_region_put(region));
	pair_close(&self->pair);
	EXPECT_TRUE(group_ends_uncharged());
}

TEST_HARNESS_MAIN
