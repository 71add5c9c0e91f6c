// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An arena ends while two threads cut regions and windows from it. */
#include <pthread.h>

#include "../selftests/lib/arenas.h"
#include "../selftests/lib/exporter.h"
#include "../selftests/lib/fixtures.h"
#include "lib/census.h"
#include "lib/race.h"

#define PAGES 4
#define MOST_REGIONS 32
/* A refused access costs a new connection, so only one key in so many is tried. */
#define TRY_EVERY 8

enum ending {
	REVOKE_MEMORY,
	REVOKE_DMABUF,
	TAKE_BACK
};

FIXTURE(arena) {
	struct census before;
	struct pair pair;
};

FIXTURE_VARIANT(arena) {
	enum ending ending;
};

FIXTURE_VARIANT_ADD(arena, revoke_memory) {
	REVOKE_MEMORY
};

FIXTURE_VARIANT_ADD(arena, revoke_dmabuf) {
	REVOKE_DMABUF
};

FIXTURE_VARIANT_ADD(arena, take_back) {
	TAKE_BACK
};

FIXTURE_SETUP(arena)
{
	race_seed(0);
	self->before = census_take();
	ASSERT_TRUE(pair_open(&self->pair));
}

FIXTURE_TEARDOWN(arena)
{
	pair_close(&self->pair);
	EXPECT_TRUE(census_returns_to(&self->before));
}

struct cutter {
	pthread_t thread;
	struct rdmareg_arena *arena;
	struct rdmareg_domain *domain;
	struct rdmareg_region *regions[MOST_REGIONS];
	atomic_int count;
	bool refused;
};

/* Every second region is a window on the one before it. */
static void *cut_until_refused(void *arg)
{
	struct cutter *cutter = arg;

	for (int i = 0; i < MOST_REGIONS && !cutter->refused; i++) {
		struct rdmareg_region *region =
			i % 2 ? rdmareg_window_create(cutter->regions[i - 1], 0,
						      PAGE, ACCESS_RW) :
				rdmareg_arena_region(
					cutter->arena, cutter->domain, 0,
					PAGES * PAGE,
					ACCESS_RW | RDMAREG_ACCESS_MW_BIND);

		cutter->refused = !region;
		if (region)
			cutter->regions[cutter->count++] = region;
		else if (rdmareg_last_cause() != RDMAREG_CAUSE_REVOKED)
			fatal("%s", rdmareg_last_error());
	}
	return NULL;
}

static int live_regions(struct cutter *cutter)
{
	struct rdmareg_region_info info;
	int live = 0;

	for (int i = 0; i < cutter->count; i++)
		live += rdmareg_region_query(cutter->regions[i], &info,
					     sizeof(info)) ||
			!(info.state & RDMAREG_REGION_REVOKED);
	return live;
}

RACE_TEST(arena, its_end_leaves_no_key)
{
	struct race_outcome seen[] = {
		{ .name = "times a thread was refused part of the way" },
		{},
	};
	uint8_t *memory = buffer_new(PAGES * PAGE, 1);

	for (unsigned int i = 0; race_goes_on(seen, i, race_rounds()); i++) {
		struct cutter cutters[] = { { .domain = self->pair.owner },
					    { .domain = self->pair.peer } };
		struct rdmareg_arena *arena;
		int dmabuf = -1, wait_for;

		if (variant->ending == REVOKE_MEMORY) {
			arena = arena_new(memory, PAGES * PAGE, ACCESS_RW);
		} else {
			dmabuf = exporter_new(PAGES, 0, 0);
			arena = rdmareg_arena_import(dmabuf, 0, PAGES * PAGE,
						     ACCESS_RW);
			ASSERT_MADE(arena);
		}
		for (int j = 0; j < 2; j++) {
			cutters[j].arena = arena;
			ASSERT_EQ(0, pthread_create(&cutters[j].thread, NULL,
						    cut_until_refused,
						    &cutters[j]));
		}

		/* An exporter can take back only what it has pinned. */
		wait_for = race_below(4) + (variant->ending == TAKE_BACK);
		while (cutters[0].count < wait_for)
			sched_yield();
		if (variant->ending == TAKE_BACK) {
			exporter_take_back(dmabuf);
			ASSERT_TRUE(race_await(strstr(exporter_log(),
						      "detach")));
		} else {
			ASSERT_OK(rdmareg_arena_revoke(arena));
		}
		EXPECT_EQ(0, vm_pin());

		for (int j = 0; j < 2; j++) {
			pthread_join(cutters[j].thread, NULL);
			/* The last region says so only after it has detached. */
			if (variant->ending == TAKE_BACK)
				race_await(!live_regions(&cutters[j]));
			ASSERT_EQ(0, live_regions(&cutters[j]));
			seen[0].count += cutters[j].refused && cutters[j].count;
		}
		EXPECT_EQ(0, arena_info(arena).devices);
		if (i % TRY_EVERY == 0 && cutters[0].count) {
			struct key key =
				key_of(cutters[0].regions[cutters[0].count - 1]);

			key.memory = memory;
			EXPECT_TRUE(peer_cannot_read(&self->pair, key));
		}
		for (int j = 0; j < 2; j++)
			for (int k = 0; k < cutters[j].count; k++)
				EXPECT_OK(rdmareg_region_put(cutters[j].regions
								     [k]));
		EXPECT_OK(rdmareg_arena_put(arena));
		if (dmabuf >= 0)
			close(dmabuf);
	}
	EXPECT_TRUE(race_was_met(seen));
}

TEST_HARNESS_MAIN
