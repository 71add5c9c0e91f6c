/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_DISK_FIXTURE_H
#define SELFTESTS_DISK_FIXTURE_H

/*
 * All that a test of the disk includes, main() too. The target runs as long as
 * the program does; each test loads the disk for itself.
 */
#include <sys/mount.h>

#include "disk.h"
#include "fixtures.h"
#include "target.h"

#define DISK_TEST_TIMEOUT 90
#define DISK_TEST(fixture, name) \
	TEST_F_TIMEOUT(fixture, name, DISK_TEST_TIMEOUT)

int main(int argc, char **argv)
{
	target_start();
	return test_harness_run(argc, argv);
}

/* For a fixture's setup. Returns what disk_leave() takes. */
static inline long disk_enter(void)
{
	target_wipe(4 * MIB);
	return pinned_pages();
}

/* For the teardown, in the parent: removes the disk and checks for leaks. */
static inline bool disk_leave(long pinned)
{
	int ret;

	umount(DISK_MOUNT);
	/* A test's children may take a moment to die. */
	eventually((ret = disk_unload()) != -EWOULDBLOCK);
	if (ret && ret != -ENOENT)
		return complain("cannot unload the disk: %s", strerror(-ret));
	if (disk_objects(RDMAREG_TYPE_DOMAIN))
		return complain("the disk's domain outlived its module");
	return pins_return_to(pinned);
}

#endif
