// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device goes and comes back under user programs and an NVMe-oF disk. */
#include <limits.h>
#include <pthread.h>

#include "../selftests/lib/disk_fixture.h"
#include "lib/census.h"
#include "lib/churn.h"
#include "lib/nldev.h"
#include "lib/race.h"
#include "lib/scribe.h"

#define PROGRAMS 2

static atomic_uint verified;
static atomic_bool failed;

/* Runs until the disk goes with its device. */
static void *use_disk(void *unused)
{
	int fd = direct_open(disk.device);

	while (scribe_verifies(fd, verified))
		verified++;
	failed = true;
	close(fd);
	return unused;
}

static bool disk_works(pthread_t *thread, bool remote_invalidation)
{
	unsigned int goal = verified + 2;

	target_listen(true);
	disk_use_remote_invalidation(remote_invalidation);
	failed = false;
	if (disk_connect(SCRIBE_DISK) ||
	    pthread_create(thread, NULL, use_disk, NULL))
		return complain("the disk does not connect");
	return (race_await(verified >= goal || failed) && !failed) ||
	       complain("the disk is stuck, or fails");
}

/*
 * It leaves the target's port closed. nvmet-rdma frees a queue twice if its
 * device goes while a host gives up connecting, so a removal may meet the disk
 * live or being refused, but not half accepted.
 */
static void replug(struct churn **programs)
{
	for (int i = 0; i < PROGRAMS; i++)
		churn_disturb(programs[i], true);
	nldev_link_delete();
	target_listen(false);
	nldev_link_add();
	for (int i = 0; i < PROGRAMS; i++)
		churn_disturb(programs[i], false);
}

FIXTURE(device) {
	struct census before;
};

FIXTURE_SETUP(device)
{
	race_seed(0);
	self->before = census_take();
	/* The target's come from a pool that ib_core keeps. */
	self->before.count[CENSUS_CQ] = LONG_MAX;
	disk_load();
}

FIXTURE_TEARDOWN_PARENT(device)
{
	EXPECT_TRUE(disk_leave(self->before.count[CENSUS_PINS]));
	EXPECT_TRUE(census_returns_to(&self->before));
}

RACE_TEST(device, goes_and_returns_under_load)
{
	enum {
		LIVE,
		RECONNECTING,
		WHOLE,
		CUT
	};
	struct race_outcome met[] = {
		[LIVE] = { .name = "removals met a live disk" },
		[RECONNECTING] = { .name = "removals met it reconnecting" },
		[WHOLE] = { .name = "laps of the programs were whole" },
		[CUT] = { .name = "laps were cut short" },
		{},
	};
	struct churn *programs[PROGRAMS];
	pthread_t thread;

	for (int i = 0; i < PROGRAMS; i++)
		programs[i] = churn_start(i + 1);

	for (unsigned int i = 0; race_goes_on(met, i, race_rounds()); i++) {
		ASSERT_TRUE(disk_works(&thread, i % 2));
		if (!race_below(4))
			target_listen(false);
		ASSERT_TRUE(churn_reach(programs[i % PROGRAMS],
					race_below(CHURN_STEPS)));
		race_jitter(10000);
		met[disk_is_live() ? LIVE : RECONNECTING].count++;
		/* Only the loss of its device may fail the disk's I/O. */
		ASSERT_FALSE(failed);
		replug(programs);
		ASSERT_TRUE(race_await(failed));
		pthread_join(thread, NULL);
		ASSERT_TRUE(race_await(!controller_exists(disk_controller)));
		ASSERT_EQ(0, disk_objects(RDMAREG_TYPE_DOMAIN));

		for (int j = 0; j < PROGRAMS; j++) {
			met[WHOLE].count += atomic_exchange(&programs[j]->laps,
							    0);
			met[CUT].count += atomic_exchange(&programs[j]->cut, 0);
		}
	}

	for (int i = 0; i < PROGRAMS; i++) {
		EXPECT_TRUE(churn_laps(programs[i]));
		EXPECT_TRUE(churn_stop(programs[i]));
	}
	EXPECT_TRUE(race_was_met(met));
	TH_LOG("%u writes to the disk were verified", verified);
}
