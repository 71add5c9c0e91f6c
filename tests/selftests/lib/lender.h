/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_LENDER_H
#define SELFTESTS_LENDER_H

/*
 * The fixture "lender": a pair, and memory to lend. Every test also checks that
 * its exit leaves nothing pinned.
 */
#include "fixtures.h"

#define SIZE (4 * PAGE)
#define HOUR_MS 3600000
#define ACCESS_BIND (RDMAREG_ACCESS_MW_BIND | RDMAREG_ACCESS_LOCAL_WRITE)
#define ENDED (RDMAREG_REGION_REVOKED | RDMAREG_REGION_EXPIRED)

FIXTURE(lender) {
	struct pair pair;
	uint8_t *memory;
	long pinned;
};

FIXTURE_SETUP(lender)
{
	self->pinned = pinned_pages();
	self->memory = buffer_new(SIZE, 1);
	ASSERT_TRUE(pair_open(&self->pair));
}

FIXTURE_TEARDOWN_PARENT(lender)
{
	EXPECT_TRUE(pins_return_to(self->pinned));
}

static inline struct rdmareg_region *must_be_made(struct rdmareg_region *region,
						  int line)
{
	if (!region)
		fatal("line %d: %s", line, rdmareg_last_error());
	return region;
}

#define MADE(call) must_be_made(call, __LINE__)
/* Registers all the memory; reads as part of a TEST_F(lender). */
#define LEND(access)                                                     \
	MADE(rdmareg_region_create(self->pair.owner, self->memory, SIZE, \
				   access))
#define WINDOW(...) MADE(rdmareg_window_create(__VA_ARGS__))

static inline struct rdmareg_region_info info_of(struct rdmareg_region *region)
{
	struct rdmareg_region_info info;

	if (rdmareg_region_query(region, &info, sizeof(info)))
		fatal("%s", rdmareg_last_error());
	return info;
}

/* The REVOKED and EXPIRED bits of the region's state. */
static inline uint32_t ending_of(struct rdmareg_region *region)
{
	return info_of(region).state & ENDED;
}

static inline bool expires(struct rdmareg_region *region)
{
	return eventually(ending_of(region) == ENDED);
}

static inline bool expire_now(struct rdmareg_region *region)
{
	return call_succeeded(rdmareg_region_set_deadline(region, 1)) &&
	       expires(region);
}

#endif
