// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the cases of tests/modules/suites/. */
#include "lib/ktest.h"

static bool unplug_device(void)
{
	return rig_run("rig-unplug");
}

static bool replug_device(void)
{
	return rig_run("rig-replug");
}

static bool link_down(void)
{
	return rig_run("ip link set \"$RDMAREG_TEST_NETDEV\" down");
}

/* On Linux 6.12, rxe's QP 1 stays in error once the link has been down. */
static bool renew_device(void)
{
	return rig_run("[ ! -e \"/sys/class/infiniband/$RDMAREG_TEST_DEV\" ] || rig-unplug") &&
	       replug_device();
}

static bool attach_to_slow(void)
{
	static char buffer[64];
	struct rdmareg_driver *driver = rdmareg_driver_open("slow");
	struct rdmareg_span *span = rdmareg_span_attach(driver, buffer,
							sizeof(buffer));
	bool attached = span && !rdmareg_span_detach(span);

	rdmareg_driver_close(driver);
	return attached;
}

static bool add_route(void)
{
	return rig_run("ip route add 198.51.100.0/24 via 192.0.2.254");
}

static bool delete_route(void)
{
	return rig_run("ip route delete 198.51.100.0/24");
}

static const struct ktest_action actions[] = {
	{ "add-route", add_route },
	{ "delete-route", delete_route },
	{ "unplug", unplug_device },
	{ "replug", replug_device },
	{ "link-down", link_down },
	{ "attach-to-slow", attach_to_slow },
	{},
};

static const struct ktest_module module = {
	.name = "rdmareg_test",
	.actions = actions,
	.after_actions = renew_device,
};

int main(int argc, char **argv)
{
	return ktest_main(&module, argc, argv);
}
