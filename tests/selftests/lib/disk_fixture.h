/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_DISK_FIXTURE_H
#define SELFTESTS_DISK_FIXTURE_H

/*
 * All that a test of the disk includes, main() too. The target and the port of
 * nvme-rdma are there as long as the program runs; each test connects for itself.
 */
#include <sys/mount.h>

#include "disk.h"
#include "fixtures.h"
#include "target.h"

#define DISK_TEST_TIMEOUT 600
#define DISK_TEST(fixture, name) \
	TEST_F_TIMEOUT(fixture, name, DISK_TEST_TIMEOUT)

int main(int argc, char **argv)
{
	target_start();
	return test_harness_run(argc, argv);
}

/* RDMAREG_TEST_ROUNDS, which is 100 for a run at full length. */
static inline int disk_rounds(void)
{
	const char *text = getenv("RDMAREG_TEST_ROUNDS");
	int rounds = text ? atoi(text) : 0;

	return rounds > 8 ? rounds : 8;
}

/* For a fixture's setup. Returns what disk_leave() takes. */
static inline long disk_enter(bool remote_invalidation)
{
	disk_load();
	disk_use_remote_invalidation(remote_invalidation);
	target_wipe(4 * MIB);
	return pinned_pages();
}

/* For the teardown, in the parent: removes the disk and checks for leaks. */
static inline bool disk_leave(long pinned)
{
	umount(DISK_MOUNT);
	return disk_disconnect() && pins_return_to(pinned);
}

/* Whether the keys in @seen all died in the way that the test asked for. */
static inline bool disk_invalidated(struct rdmareg_pool_info seen, bool remote)
{
	return (seen.registrations && !seen.quarantined &&
		seen.remote_invalidations ==
			(remote ? seen.registrations : 0) &&
		seen.local_invalidations ==
			(remote ? 0 : seen.registrations)) ||
	       complain("of %llu keys %llu died remotely and %llu locally",
			seen.registrations, seen.remote_invalidations,
			seen.local_invalidations);
}

#endif
