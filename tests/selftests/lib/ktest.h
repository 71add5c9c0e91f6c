/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Runs each case of a test module as a test. The list comes from the loaded
 * module, and tests/modules/ktest.c describes the files used here. This is a
 * header because the state of kselftest_harness.h is static.
 */
#ifndef SELFTESTS_KTEST_H
#define SELFTESTS_KTEST_H

#include <dirent.h>
#include <fcntl.h>

#include "fixtures.h"

#define KTEST_DEBUGFS "/sys/kernel/debug/%s"
#define KTEST_PARAMETERS \
	"device=$RDMAREG_TEST_DEV ip=$RDMAREG_TEST_IP ip6=$RDMAREG_TEST_IP6"
#define KTEST_TIMEOUT_S 90

/* What a case can ask for. It runs in the process of that case's test. */
struct ktest_action {
	const char *name;
	bool (*run)(void);
};

struct ktest_module {
	const char *name;
	const char *parameters; /* beside those that every test module has */
	const struct ktest_action *actions; /* ends with an empty one */
	bool (*after_actions)(void); /* optional; when such a case has ended */
};

static const struct ktest_module *ktest_module;
static pid_t ktest_loader;

static bool ktest_act(const char *name)
{
	for (const struct ktest_action *a = ktest_module->actions; a->name; a++)
		if (!strcmp(name, a->name))
			return a->run();
	return complain("there is no action '%s'", name);
}

static void
ktest_run_case(struct __test_metadata *_metadata,
	       __attribute__((unused)) struct __fixture_variant_metadata
		       *variant)
{
	bool acted = false;
	char line[PATH_MAX];
	ssize_t length;
	int fd;

	snprintf(line, sizeof(line), KTEST_DEBUGFS "/cases/%s",
		 ktest_module->name, _metadata->name);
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
		if (write(fd, ktest_act(line + 3) ? "0" : "1", 1) != 1)
			fatal("cannot answer '%s'", line);
	}
	close(fd);

	if (!strncmp(line, "skip ", 5)) {
		SKIP(, "%.512s", line + 5);
	} else if (strcmp(line, "ok")) {
		complain("%s", line);
		_metadata->exit_code = KSFT_FAIL;
	}
	if (acted && ktest_module->after_actions &&
	    !ktest_module->after_actions())
		_metadata->exit_code = KSFT_FAIL;
}

static void
ktest_check_unrun(struct __test_metadata *_metadata,
		  __attribute__((unused)) struct __fixture_variant_metadata
			  *variant)
{
	char name[256];
	FILE *unrun;

	snprintf(name, sizeof(name), KTEST_DEBUGFS "/unrun",
		 ktest_module->name);
	unrun = fopen(name, "re");
	if (!unrun)
		fatal("cannot open %s", name);
	while (fscanf(unrun, "%255s", name) == 1) {
		complain("%s was never run", name);
		_metadata->exit_code = KSFT_FAIL;
	}
	fclose(unrun);
}

/* What TEST() does, for a name that is known only at run time. */
static void ktest_add_test(const char *name, typeof(ktest_run_case) *fn)
{
	struct __test_metadata *test = calloc(1, sizeof(*test));

	if (!test)
		fatal("cannot add %s", name);
	test->name = name;
	test->fn = fn;
	test->fixture = &_fixture_global;
	test->termsig = -1;
	test->timeout = KTEST_TIMEOUT_S;
	__register_test(test);
}

static int ktest_is_case(const struct dirent *entry)
{
	return entry->d_type == DT_REG;
}

/* Each test's process inherits this handler. */
static void ktest_unload(void)
{
	if (getpid() == ktest_loader &&
	    !rig_run("rmmod %s", ktest_module->name))
		_exit(KSFT_FAIL);
}

static int ktest_main(const struct ktest_module *module, int argc, char **argv)
{
	struct dirent **cases;
	char path[PATH_MAX];
	int count = -1;

	snprintf(path, sizeof(path), KTEST_DEBUGFS "/cases", module->name);
	if (rig_run("insmod \"$RDMAREG_MODULE_DIR/%s.ko\" %s %s", module->name,
		    KTEST_PARAMETERS, module->parameters ?: ""))
		count = scandir(path, &cases, ktest_is_case, alphasort);
	if (count <= 0)
		ksft_exit_fail_msg("%s.ko did not load, or has no case\n",
				   module->name);
	ktest_module = module;
	ktest_loader = getpid();
	atexit(ktest_unload);

	for (int i = 0; i < count; i++)
		ktest_add_test(cases[i]->d_name, ktest_run_case);
	/* Arguments pick some of the tests. */
	if (argc == 1)
		ktest_add_test("every_case_was_run", ktest_check_unrun);
	return test_harness_run(argc, argv);
}

#endif
