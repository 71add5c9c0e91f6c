// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdmareg doctor: chooses the devices, runs the checks and prints the results.
 */
#include <stdarg.h>
#include <stdlib.h>

#include "../../common/node.h"
#include "command.h"
#include "doctor.h"
#include "text.h"

static const struct check {
	const char *name;
	bool (*run)(struct exam *exam);
} checks[] = {
	{ "limits", check_limits },	{ "dma", check_dma },
	{ "watch", check_watch },	{ "gid", check_gids },
	{ "memlock", check_memlock },	{ "ip", check_ip },
	{ "connect", check_connect },	{ "register", check_register },
	{ "write", check_write },	{ "read", check_read },
	{ "revoke", check_revoke },	{ "fast", check_fast },
	{ "datagram", check_datagram }, {},
};

bool print_result(const struct exam *exam, enum verdict verdict,
		  const char *format, ...)
{
	static const char *const words[] = {
		[PASSED] = "ok",
		[SKIPPED] = "skip",
		[FAILED] = "FAIL",
	};
	va_list args;

	printf("  %-4s %-8s ", words[verdict], exam->check);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
	return verdict != FAILED;
}

bool call_failed(const struct exam *exam)
{
	return print_result(exam, FAILED, "%s", rdmareg_last_error());
}

static void close_side(struct side *side)
{
	rdmareg_region_put(side->region);
	rdmareg_conn_close(side->conn);
	rdmareg_domain_close(side->domain);
	free(side->buffer);
}

/*
 * A cache over libibverbs works without /dev/rdmareg, so still check its node.
 */
static int fail_without_device(const char *why)
{
	struct exam exam = { .check = "watch" };

	check_watch(&exam);
	return complain(why);
}

static int examine(const char *device)
{
	struct exam exam = { .owner.domain = rdmareg_domain_open(device) };
	bool ok = true;

	if (!exam.owner.domain)
		return complain(rdmareg_last_error());

	put_escaped(stdout, device);
	puts(":");
	for (const struct check *check = checks; ok && check->run; check++) {
		exam.check = check->name;
		ok = check->run(&exam);
	}
	close_side(&exam.peer);
	close_side(&exam.owner);
	free(exam.gids);

	put_escaped(stdout, device);
	if (ok)
		puts(" works");
	else
		printf(" failed the %s check\n", exam.check);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int examine_all(void)
{
	struct rdmareg_device_info *devices;
	int count = rdmareg_list_devices(&devices, sizeof(*devices));
	int status = EXIT_SUCCESS;

	if (count < 0)
		return fail_without_device(rdmareg_last_error());
	if (!count)
		status = fail_without_device(no_device_advice());
	for (int i = 0; i < count; i++)
		if (examine(devices[i].name))
			status = EXIT_FAILURE;
	free(devices);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { OPTION_HELP, {} };
	static const struct rdmareg_node node =
		RDMAREG_NODE(RDMAREG_DEVICE_PATH, "rdmareg");

	next_option(argc, argv, options);
	limit_arguments(argc, argv, 1);

	/* Show each result at once, in case a later check hangs. */
	setlinebuf(stdout);
	if (rdmareg_node_minor(&node) < 0 && access(node.module_in_sysfs, F_OK))
		check_symbols(&(struct exam){ .check = "symbols" });
	/* A stale node might open successfully, as another driver's device. */
	if (rdmareg_node_is_stale(&node))
		return fail_without_device(rdmareg_node_advice(&node, ENODEV));
	return optind < argc ? examine(argv[optind]) : examine_all();
}

const struct command doctor_command = {
	.name = "doctor",
	.arguments = "[DEVICE]",
	.summary = "check that a device can register memory and move data",
	.help = "Check DEVICE, or every RDMA device. Show its limits, how its DMA is mapped,\n"
		"and its GIDs; connect it to itself; register memory, write and read it through\n"
		"the key and compare; revoke the key and see it refused; do the same with a\n"
		"fast-registered key, as drivers use; and send a datagram. Traffic goes only to\n"
		"the device's own IP address. It also says whether the registration cache can\n"
		"use /dev/rdmareg-watch. It needs no privilege.\n"
		"\nExamples:\n"
		"  rdmareg doctor\n"
		"  rdmareg doctor rxe0\n",
	.run = run,
};
