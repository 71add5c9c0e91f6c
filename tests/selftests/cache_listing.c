// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "rdmareg ls" shows a verbs cache, and only to those who may see it. */
#include <sched.h>

#include "lib/cached.h"
#include "lib/fixtures.h"

FIXTURE(listed) {
	struct cached c;
};

FIXTURE_SETUP(listed)
{
}

FIXTURE_TEARDOWN_PARENT(listed)
{
	EXPECT_TRUE(rig_run(
		"[ -d /sys/module/rdmareg ] || insmod \"$RDMAREG_MODULE_DIR/rdmareg.ko\""));
}

static bool pin_five_pages(struct cached *c)
{
	uint8_t *buf = buffer_new(8 * PAGE, 1);

	return cached_open(c, true, NULL) &&
	       cache_misses(c, buf + 1, PAGE, 0) &&
	       cache_misses(c, buf + 4 * PAGE, 3 * PAGE, 0);
}

static bool ls_shows_five_pages(void)
{
	const char *rest =
		"owner: \"cache_listing\", uid: 0, keys: 2, bytes: 20480";

	return rig_run("rdmareg ls --json | jq -e '.caches == [{pid: %d, %s}]' >/dev/null",
		       getpid(), rest) &&
	       rig_run("rdmareg ls | grep -q '^cache .*pid=%d .*bytes=20480'",
		       getpid());
}

TEST_F(listed, with_both_modules_and_with_the_watch_module_alone)
{
	struct cached over_domain;

	ASSERT_TRUE(pin_five_pages(&self->c));
	ASSERT_TRUE(cached_open(&over_domain, false, NULL));
	EXPECT_TRUE(ls_shows_five_pages());
	ASSERT_TRUE(cached_close(&over_domain));
	ASSERT_TRUE(eventually(rig_run("rmmod rdmareg")));
	EXPECT_TRUE(ls_shows_five_pages());
}

/* Whether a child that runs as @uid sees that many tables. */
static bool child_sees(uid_t uid, bool own_pid_namespace, int expected)
{
	struct rdmareg_watch_info *tables;
	pid_t child = fork_or_die();

	if (child)
		return child_succeeded(child);
	if (own_pid_namespace) {
		if (unshare(CLONE_NEWPID))
			fatal("cannot make a PID namespace");
		_exit(!child_sees(uid, false, expected));
	}
	if (uid)
		become_user(uid, MIB);
	_exit(rdmareg_list_watch_tables(&tables, sizeof(*tables)) != expected);
}

TEST_F(listed, only_for_its_user_in_a_namespace_that_has_its_process)
{
	int ready[2], done[2];
	pid_t owner;
	char byte;

	ASSERT_EQ(0, pipe(ready) || pipe(done));
	owner = fork_or_die();
	if (!owner) {
		become_user(TEST_UID, MIB);
		_exit(!pin_five_pages(&self->c) ||
		      write(ready[1], "", 1) != 1 || close(done[1]) ||
		      read(done[0], &byte, 1));
	}
	close(ready[1]);
	ASSERT_EQ(1, read(ready[0], &byte, 1));
	EXPECT_TRUE(child_sees(TEST_UID, false, 1));
	EXPECT_TRUE(child_sees(TEST_UID + 1, false, 0));
	EXPECT_TRUE(child_sees(TEST_UID, true, 0));
	EXPECT_TRUE(child_sees(0, true, 1));
	close(done[1]);
	EXPECT_TRUE(child_succeeded(owner));
}

TEST_HARNESS_MAIN
