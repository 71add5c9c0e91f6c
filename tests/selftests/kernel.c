// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs each case of tests/modules/ as a test. The list comes from the loaded
 * module, and tests/modules/ktest.c describes the files used here.
 */
#include <dirent.h>
#include <fcntl.h>

#include "lib/fixtures.h"

#define DEBUGFS "/sys/kernel/debug/rdmareg_test"
#define INSMOD "insmod \"$RDMAREG_MODULE_DIR/rdmareg_test.ko\" "
#define PARAMETERS \
	"device=$RDMAREG_TEST_DEV ip=$RDMAREG_TEST_IP ip6=$RDMAREG_TEST_IP6"
#define CASE_TIMEOUT_S 90

/* What a case can ask for. */
static const struct {
	const char *name;
	const char *command;
} actions[] = {
	{ "unplug", "rig-unplug" },
	{ "replug", "rig-replug" },
	{ "link-down", "ip link set \"$RDMAREG_TEST_NETDEV\" down" },
};

static bool act(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcmp(name, actions[i].name))
			return rig_run("%s", actions[i].command);
	return complain("there is no action '%s'", name);
}

/* On Linux 6.12, rxe's QP 1 stays in error once the link has been down. */
static bool renew_device(void)
{
	return rig_run("[ ! -e \"/sys/class/infiniband/$RDMAREG_TEST_DEV\" ] || rig-unplug") &&
	       act("replug");
}

static void
run_case(struct __test_metadata *_metadata,
	 __attribute__((unused)) struct __fixture_variant_metadata *variant)
{
	bool acted = false;
	char line[PATH_MAX];
	ssize_t length;
	int fd;

	snprintf(line, sizeof(line), DEBUGFS "/cases/%s", _metadata->name);
	fd = open(line, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		fatal("cannot open %s", line);
	for (;;) {
		length = read(fd, line, sizeof(line) - 1);
		if (length < 0)
			fatal("cannot read the verdict");
		line[length] = '\0';
		if (strncmp(line, "do ", 3))
			break;
		acted = true;
		if (write(fd, act(line + 3) ? "0" : "1", 1) != 1)
			fatal("cannot answer '%s'", line);
	}
	close(fd);

	if (strcmp(line, "ok")) {
		complain("%s", line);
		_metadata->exit_code = KSFT_FAIL;
	}
	if (acted && !renew_device())
		_metadata->exit_code = KSFT_FAIL;
}

static void
check_unrun(struct __test_metadata *_metadata,
	    __attribute__((unused)) struct __fixture_variant_metadata *variant)
{
	FILE *unrun = fopen(DEBUGFS "/unrun", "re");
	char name[256];

	if (!unrun)
		fatal("cannot open " DEBUGFS "/unrun");
	while (fscanf(unrun, "%255s", name) == 1) {
		complain("%s was never run", name);
		_metadata->exit_code = KSFT_FAIL;
	}
	fclose(unrun);
}

/* What TEST() does, for a name that is known only at run time. */
static void add_test(const char *name, typeof(run_case) *fn)
{
	struct __test_metadata *test = calloc(1, sizeof(*test));

	if (!test)
		fatal("cannot add %s", name);
	test->name = name;
	test->fn = fn;
	test->fixture = &_fixture_global;
	test->termsig = -1;
	test->timeout = CASE_TIMEOUT_S;
	__register_test(test);
}

static int is_case(const struct dirent *entry)
{
	return entry->d_type == DT_REG;
}

static pid_t loader;

/* Each test's process inherits this handler. */
static void unload(void)
{
	if (getpid() == loader && !rig_run("rmmod rdmareg_test"))
		_exit(KSFT_FAIL);
}

int main(int argc, char **argv)
{
	struct dirent **cases;
	int count = -1;

	if (rig_run(INSMOD PARAMETERS))
		count = scandir(DEBUGFS "/cases", &cases, is_case, alphasort);
	if (count <= 0)
		ksft_exit_fail_msg(
			"rdmareg_test.ko did not load, or has no case\n");
	loader = getpid();
	atexit(unload);

	for (int i = 0; i < count; i++)
		add_test(cases[i]->d_name, run_case);
	/* Arguments pick some of the tests. */
	if (argc == 1)
		add_test("every_case_was_run", check_unrun);
	return test_harness_run(argc, argv);
}
