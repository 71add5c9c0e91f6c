/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_CACHED_FIXTURE_H
#define SELFTESTS_CACHED_FIXTURE_H

/*
 * The fixture "cache": a cache with default attributes, once over each back
 * end. Every test also checks that its exit leaves nothing pinned.
 */
#include "cached.h"
#include "fixtures.h"

FIXTURE(cache) {
	struct cached c;
	long pinned;
};

FIXTURE_VARIANT(cache) {
	bool verbs;
};

FIXTURE_VARIANT_ADD(cache, domain) {
	.verbs = false
};

FIXTURE_VARIANT_ADD(cache, verbs) {
	.verbs = true
};

FIXTURE_SETUP(cache)
{
	self->pinned = pinned_pages();
	ASSERT_TRUE(cached_open(&self->c, variant->verbs, NULL));
}

FIXTURE_TEARDOWN_PARENT(cache)
{
	EXPECT_TRUE(pins_return_to(self->pinned));
}

/* In a TEST_F(cache): REOPEN(.flags = RDMAREG_CACHE_KEEP_REMOTE) */
#define REOPEN(...)                                                       \
	ASSERT_TRUE(cached_reopen(&self->c, &(struct rdmareg_cache_attr){ \
						    __VA_ARGS__ }))

#endif
