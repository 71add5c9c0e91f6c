// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the cases of tests/modules/adapter/. A case adds the imitated adapter,
 * and asks this program for the steps that need /dev/rdmareg.
 */
#include "lib/ktest.h"

#define DEVICE "adapter0"
#define MAX_USER_KMEM "/sys/module/rdmareg/parameters/max_user_kmem"

/* Returning, not exiting, lets the case in the kernel end too. */
#define CHECK(condition) check(condition, __LINE__, #condition)

static bool check(bool holds, int line, const char *text)
{
	return holds || complain("adapter.c:%d: %s is false (%s)", line, text,
				 rdmareg_last_error());
}

static struct rdmareg_domain *domain;
static struct rdmareg_region *held[2];
static struct rdmareg_dgram *dgram;

static bool as_user(bool (*steps)(void), size_t memlock)
{
	pid_t child = fork_or_die();

	if (child)
		return child_succeeded(child);
	become_user(TEST_UID, memlock);
	domain = rdmareg_domain_open(DEVICE);
	_exit(!(call_succeeded(domain ? 0 : -errno) && steps()));
}

static bool register_repeatedly(void)
{
	size_t length = 192 * KIB;
	uint8_t *buf = buffer_new(length, 1);
	uint32_t keys[12];
	bool ok = true;

	for (int i = 0; ok && i < (int)ARRAY_SIZE(keys); i++) {
		struct rdmareg_region *region =
			rdmareg_region_create(domain, buf, length, ACCESS_RW);

		if (!CHECK(region))
			return false;
		ok &= CHECK(vm_pin() == length);
		keys[i] = rdmareg_region_rkey(region);
		for (int age = 1; age <= 4 && age <= i; age++)
			ok &= CHECK(keys[i] != keys[i - age]);
		ok &= CHECK(!rdmareg_region_put(region));
		ok &= CHECK(vm_pin() == 0);
	}
	return ok;
}

static bool register_near_memlock(void)
{
	return as_user(register_repeatedly, 256 * KIB);
}

static struct rdmareg_region *on_demand(size_t length)
{
	return rdmareg_region_create(domain, buffer_reserve(length), length,
				     ACCESS_RW | RDMAREG_ACCESS_ON_DEMAND);
}

static bool exceeds_limit(size_t length)
{
	return constructor_failed_with(on_demand(length), ENOMEM,
				       RDMAREG_CAUSE_USER_LIMIT);
}

/* The limit is 2 MiB, and 256 MiB of pages cost 1 MiB. */
static bool register_on_demand(void)
{
	struct rdmareg_region *region = on_demand(256 * MIB);

	return CHECK(region) && CHECK(exceeds_limit(256 * MIB)) &&
	       CHECK(!rdmareg_region_put(region)) &&
	       CHECK(exceeds_limit(512 * MIB)) && CHECK(on_demand(480 * MIB)) &&
	       CHECK(vm_pin() == 0);
}

static bool exceed_user_kmem(void)
{
	bool passed;

	rig_write(MAX_USER_KMEM, "2097152");
	passed = as_user(register_on_demand, 0);
	rig_write(MAX_USER_KMEM, "0");
	return passed;
}

static struct rdmareg_region *page_region(void)
{
	return rdmareg_region_create(domain, buffer_new(PAGE, 1), PAGE,
				     ACCESS_RW);
}

static bool hold_objects(void)
{
	domain = rdmareg_domain_open(DEVICE);
	if (!CHECK(domain))
		return false;
	held[0] = page_region();
	held[1] = page_region();
	dgram = rdmareg_dgram_open(domain, NULL);
	return CHECK(held[0]) && CHECK(held[1]) && CHECK(dgram);
}

static bool fail_to_revoke(void)
{
	return call_failed_with(rdmareg_region_revoke(held[0]), EBUSY,
				RDMAREG_CAUSE_DEVICE_FAILED);
}

static bool close_after_removal(void)
{
	bool refused = constructor_failed_with(page_region(), ENODEV,
					       RDMAREG_CAUSE_DEVICE_REMOVED);

	rdmareg_dgram_close(dgram);
	rdmareg_region_put(held[0]);
	rdmareg_region_put(held[1]);
	rdmareg_domain_close(domain);
	return refused;
}

static const struct ktest_action actions[] = {
	{ "register-near-memlock", register_near_memlock },
	{ "exceed-user-kmem", exceed_user_kmem },
	{ "hold-objects", hold_objects },
	{ "fail-to-revoke", fail_to_revoke },
	{ "close-after-removal", close_after_removal },
	{},
};

static const struct ktest_module module = {
	.name = "rdmareg_adapter",
	.parameters = "netdev=$RDMAREG_TEST_NETDEV",
	.actions = actions,
};

int main(int argc, char **argv)
{
	if (rig_kernel_before("6.0"))
		ksft_exit_skip("the models are not built for this ib_core\n");
	/* Each model decides for itself who registers user memory. */
	if (rig_fast_reg_run())
		ksft_exit_skip("force_fast_reg overrides the models\n");
	return ktest_main(&module, argc, argv);
}
