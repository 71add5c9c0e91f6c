// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device goes and comes back under user programs and the sample's disk. */
#include <limits.h>
#include <pthread.h>

#include "../selftests/lib/disk_fixture.h"
#include "lib/census.h"
#include "lib/churn.h"
#include "lib/nldev.h"
#include "lib/race.h"
#include "lib/scribe.h"

#define PROGRAMS 2
#define NVMET "/sys/kernel/config/nvmet"
#define PORT_LINK NVMET "/ports/1/subsystems/" TARGET_NQN

static atomic_uint verified;
static atomic_bool stop;

/* The disk holds I/O while it has no device, so none of this may fail. */
static void *use_disk(void *unused)
{
	for (; !stop; verified++)
		if (!scribe_verifies(verified))
			_exit(EXIT_FAILURE);
	return unused;
}

static void open_port(void)
{
	if (symlink(NVMET "/subsystems/" TARGET_NQN, PORT_LINK) &&
	    errno != EEXIST)
		fatal("cannot open the target's port");
}

static bool disk_works(void)
{
	/* The write that is under way may be from before. */
	unsigned int goal = verified + 2;

	open_port();
	return race_await(verified >= goal) || complain("the disk is stuck");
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
	if (unlink(PORT_LINK) && errno != ENOENT)
		fatal("cannot close the target's port");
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
	ASSERT_EQ(0, disk_load(SCRIBE_DISK));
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
	ASSERT_EQ(0, pthread_create(&thread, NULL, use_disk, NULL));

	for (unsigned int i = 0; race_goes_on(met, i, race_rounds()); i++) {
		if (race_below(4))
			ASSERT_TRUE(disk_works());
		ASSERT_TRUE(churn_reach(programs[i % PROGRAMS],
					race_below(CHURN_STEPS)));
		race_jitter(10000);
		met[disk_is_live() ? LIVE : RECONNECTING].count++;
		replug(programs);

		for (int j = 0; j < PROGRAMS; j++) {
			met[WHOLE].count += atomic_exchange(&programs[j]->laps,
							    0);
			met[CUT].count += atomic_exchange(&programs[j]->cut, 0);
		}
	}

	ASSERT_TRUE(disk_works());
	stop = true;
	pthread_join(thread, NULL);
	for (int i = 0; i < PROGRAMS; i++) {
		EXPECT_TRUE(churn_laps(programs[i]));
		EXPECT_TRUE(churn_stop(programs[i]));
	}
	EXPECT_TRUE(disk_is_idle());
	EXPECT_TRUE(race_was_met(met));
	TH_LOG("%u writes to the disk were verified", verified);
}
