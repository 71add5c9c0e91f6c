// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A key that dies behind the cache's back is never given out again. */
#include <dlfcn.h>

#include "lib/leases.h"
#include "lib/raw.h"
#include "lib/sleeper.h"

enum ending {
	REVOKE_REGION,
	DEADLINE,
	REVOKE_DOMAIN,
	REVOKE_DOMAIN_BY_IOCTL,
	ENDINGS
};

enum kind {
	LOCAL,
	KEPT,
	PREREGISTERED,
	STILL_LEASED,
	KINDS
};

static bool has_expired(struct rdmareg_region *region)
{
	struct rdmareg_region_info info;

	return !rdmareg_region_query(region, &info, sizeof(info)) &&
	       (info.state & RDMAREG_REGION_EXPIRED);
}

static bool end_key(struct cached *c, struct rdmareg_region *region,
		    enum ending ending)
{
	struct call call;

	switch (ending) {
	case REVOKE_REGION:
		return call_succeeded(rdmareg_region_revoke(region));
	case DEADLINE:
		return call_succeeded(rdmareg_region_set_deadline(region, 1)) &&
		       eventually(has_expired(region));
	case REVOKE_DOMAIN:
		return call_succeeded(rdmareg_domain_revoke(c->pair.owner));
	default:
		/* A domain is the first object of its descriptor. */
		call_init(&call, RDMAREG_IOC_REVOKE, 1);
		return call_works(rdmareg_domain_fd(c->pair.owner), &call);
	}
}

FIXTURE(ended) {
	struct cached c;
};

FIXTURE_SETUP(ended)
{
	ASSERT_TRUE(cached_open(&self->c, false, NULL));
}

FIXTURE_TEARDOWN(ended)
{
}

TEST_F(ended, the_next_get_has_a_key_that_works)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);

	for (int i = 0; i < ENDINGS * KINDS; i++) {
		enum ending ending = i / KINDS;
		enum kind kind = i % KINDS;
		unsigned int access = kind == LOCAL ? ACCESS_LOCAL : ACCESS_RW;
		struct rdmareg_lease old, new;

		REOPEN(.flags = kind == KEPT ? KEEP_REMOTE : 0,
		       .max_entries = 8);
		if (kind == PREREGISTERED)
			ASSERT_OK(rdmareg_cache_preregister(self->c.cache, buf,
							    PAGE, access, NULL,
							    NULL));
		EXPECT_MISS(buf + PAGE, PAGE, ACCESS_LOCAL);
		/* Only the second lease of a short remote key is cached. */
		ASSERT_OK(TRY_GET(buf, PAGE, access, &new));
		ASSERT_OK(TRY_GET(buf, PAGE, access, &old));
		PUT(&new);
		ASSERT_TRUE(end_key(&self->c, old.region, ending));
		if (kind != STILL_LEASED)
			PUT(&old);

		GET_MISS(buf, PAGE, access, &new);
		EXPECT_TRUE(lease_reads(&self->c, &new, access, buf, PAGE));
		EXPECT_HIT(buf, PAGE, access);
		PUT(&new);
		if (kind == STILL_LEASED)
			PUT(&old);
		EXPECT_TRUE((ending < REVOKE_DOMAIN ?
				     cache_hits :
				     cache_misses)(&self->c, buf + PAGE, PAGE,
						   ACCESS_LOCAL));
	}
}

TEST_F(ended, one_leases_deadline_is_not_passed_on_to_the_next)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_lease first, second;

	GET_MISS(buf, PAGE, ACCESS_LOCAL, &first);
	ASSERT_OK(rdmareg_region_set_deadline(first.region, 3600000));
	GET_MISS(buf, PAGE, ACCESS_LOCAL, &second);
	EXPECT_NE(first.region, second.region);
	EXPECT_TRUE(lkey_reads(&self->c, &first, buf, PAGE));
}

TEST_F(ended, the_bitmap_cannot_be_written_or_overrun)
{
	int fd = rdmareg_domain_fd(self->c.pair.owner);
	void *map = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);

	ASSERT_NE(MAP_FAILED, map);
	EXPECT_EQ(-1, mprotect(map, PAGE, PROT_READ | PROT_WRITE));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0));
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, PAGE));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, RDMAREG_ENDED_SIZE + 1, PROT_READ,
				   MAP_SHARED, fd, 0));
}

FIXTURE(unplugged) {
	struct cached c;
};

FIXTURE_SETUP(unplugged)
{
	ASSERT_TRUE(cached_open(&self->c, false, NULL));
}

FIXTURE_TEARDOWN_PARENT(unplugged)
{
	EXPECT_TRUE(rig_run("rig-replug"));
}

TEST_F(unplugged, a_lent_key_can_be_put_and_its_arena_serves_no_more)
{
	uint8_t *buf = buffer_new(LENT_LENGTH, 1);
	struct rdmareg_lease held, lease;

	GET_MISS(buf, LENT_LENGTH, ACCESS_RW, &held);
	ASSERT_TRUE(rig_run("rig-unplug"));
	EXPECT_FAILS(TRY_GET(buf, LENT_LENGTH, ACCESS_RW, &lease), ENODEV,
		     DEVICE_REMOVED);
	PUT(&held);
	EXPECT_EQ(0, vm_pin());
}

TEST_F(unplugged, gets_fail_and_the_descriptor_is_readable)
{
	struct rdmareg_cache_attr attr = { sizeof(attr), .flags = NO_THREAD };
	struct rdmareg_cache *caches[] = { self->c.cache,
					   cached_create(&self->c, &attr) };
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_lease lease;

	for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
		ASSERT_OK(rdmareg_cache_get(caches[i], buf, PAGE, 0, &lease));
		ASSERT_OK(rdmareg_cache_put(caches[i], &lease));
		EXPECT_FALSE(polls_readable(rdmareg_cache_fd(caches[i]), 0));
	}
	ASSERT_TRUE(rig_run("rig-unplug"));
	for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
		EXPECT_TRUE(polls_readable(rdmareg_cache_fd(caches[i]), 0));
		EXPECT_FAILS(rdmareg_cache_get(caches[i], buf, PAGE, 0, &lease),
			     ENODEV, DEVICE_REMOVED);
		EXPECT_FAILS(rdmareg_cache_reap(caches[i]), ENODEV,
			     DEVICE_REMOVED);
		EXPECT_OK(rdmareg_cache_destroy(caches[i]));
	}
	EXPECT_NOT_MADE(cached_create(&self->c, NULL), ENODEV, DEVICE_REMOVED);
}

static int stand_in[2];

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	typeof(ibv_create_comp_channel) *real =
		dlsym(RTLD_NEXT, "ibv_create_comp_channel");
	struct ibv_comp_channel *channel = real(context);

	if (channel && stand_in[1])
		dup2(stand_in[1], channel->fd);
	return channel;
}

/*
 * rxe and siw make a removal wait for the process. Other drivers take the context
 * away, and uverbs then makes each completion channel poll with an error. So does
 * the writing end of a pipe, once its reading end is closed.
 */
TEST(a_verbs_cache_drops_its_keys_when_the_context_is_taken_away)
{
	struct rdmareg_cache_attr attr = { .flags = NO_THREAD };
	uint8_t *buf = buffer_new(PAGE, 1);
	struct cached c;
	int fd;

	ASSERT_TRUE(cached_open(&c, true, NULL));
	ASSERT_OK(pipe(stand_in));
	ASSERT_TRUE(cached_reopen(&c, &attr));
	fd = rdmareg_cache_fd(c.cache);
	EXPECT_TRUE(cache_misses(&c, buf, PAGE, 0));
	EXPECT_EQ(0, rdmareg_cache_reap(c.cache));
	EXPECT_FALSE(polls_readable(fd, 0));
	EXPECT_TRUE(cache_hits(&c, buf, PAGE, 0));

	close(stand_in[0]);
	for (int i = 0; i < 2; i++) {
		EXPECT_TRUE(polls_readable(fd, 0));
		EXPECT_FAILS(rdmareg_cache_reap(c.cache), ENODEV,
			     DEVICE_REMOVED);
		EXPECT_EQ(0, cached_stats(&c).entries);
	}
}

TEST_HARNESS_MAIN
