/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Makes the harness fail any test after which more is pinned, or more PDs, MRs
 * or QPs exist, than before it.
 */
#ifndef SELFTESTS_GUARD_H
#define SELFTESTS_GUARD_H

#include <kselftest_harness.h>

#include "check.h"
#include "held.h"
#include "rig.h"

/* A busy host's emulation is too slow for the harness's 30 seconds. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

struct guarded {
	struct __test_metadata *test;
	void (*fn)(struct __test_metadata *test,
		   struct __fixture_variant_metadata *variant);
	struct guarded *next;
};

static struct guarded *guarded_tests;

/* The test gets a process of its own, since many rely on their exit to clean up. */
static inline void run_guarded(struct __test_metadata *test,
			       struct __fixture_variant_metadata *variant)
{
	const struct guarded *guarded = guarded_tests;
	struct held start = held_now();
	int status;
	pid_t pid;

	while (guarded->test != test)
		guarded = guarded->next;
	pid = fork();
	if (!pid) {
		guarded->fn(test, variant);
		_exit(test->exit_code);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		fatal("cannot run the test");
	/* The group was shared until now, so that a timeout kills the child. */
	if (setpgid(0, getpgid(getppid())))
		fatal("cannot leave the test's process group");
	kill(-getpid(), SIGKILL);
	rig_publish(false); /* a fixture that holds a domain */
	if (WIFSIGNALED(status))
		raise(WTERMSIG(status));
	test->exit_code = held_returns_to(&start) ? WEXITSTATUS(status) :
						    KSFT_FAIL;
}

static inline void guard_test(struct __test_metadata *test)
{
	struct guarded *guarded = malloc(sizeof(*guarded));

	if (!guarded)
		fatal("cannot guard %s", test->name);
	*guarded = (struct guarded){ test, test->fn, guarded_tests };
	guarded_tests = guarded;
	test->fn = run_guarded;
	test->timeout *= rig_slowdown();
}

static inline int run_all_guarded(int argc, char **argv)
{
	for (struct __fixture_metadata *f = __fixture_list; f; f = f->next)
		for (struct __test_metadata *t = f->tests; t; t = t->next)
			guard_test(t);
	return test_harness_run(argc, argv);
}

#define test_harness_run run_all_guarded

#endif
