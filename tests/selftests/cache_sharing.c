// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How a user's caches share the limits with each other and with the program. */
#include <sys/param.h>

#include "lib/leases.h"

#define MEMLOCK (8 * MIB)
#define BUFFER (64 * KIB)
#define KMEM_LIMIT "/sys/module/rdmareg/parameters/max_user_kmem"
#define WATCH_LIMIT "/sys/module/rdmareg_watch/parameters/max_user_kmem"

FIXTURE(user) {
	struct cached c;
	uint8_t *buf;
	FILE *kmem_limit, *watch_limit;
};

FIXTURE_VARIANT(user) {
	bool verbs;
};

FIXTURE_VARIANT_ADD(user, domain) {
	.verbs = false
};

FIXTURE_VARIANT_ADD(user, verbs) {
	.verbs = true
};

FIXTURE_SETUP(user)
{
	self->kmem_limit = fopen(KMEM_LIMIT, "we");
	self->watch_limit = fopen(WATCH_LIMIT, "we");
	ASSERT_TRUE(self->kmem_limit && self->watch_limit);
	/* These keys are larger than one fast registration. */
	rig_force_fast_reg(false);
	become_user(TEST_UID, MEMLOCK);
	ASSERT_TRUE(cached_open(&self->c, variant->verbs, NULL));
	self->buf = buffer_reserve(4 * MEMLOCK);
}

FIXTURE_TEARDOWN_PARENT(user)
{
	rig_restore_fast_reg();
	rig_write(KMEM_LIMIT, "0");
	rig_write(WATCH_LIMIT, "0");
}

static void set_limit(FILE *parameter, size_t bytes)
{
	if (fprintf(parameter, "%zu", bytes) < 0 || fflush(parameter))
		fatal("cannot set a limit");
}

/* Gets and puts @count ranges of @length bytes, each @step after the last. */
static bool use(struct rdmareg_cache *cache, uint8_t *buf, size_t length,
		size_t step, int count)
{
	struct rdmareg_lease lease;

	for (int i = 0; i < count; i++)
		if (!call_succeeded(rdmareg_cache_get(cache, buf + i * step,
						      length, ACCESS_LOCAL,
						      &lease)) ||
		    !call_succeeded(rdmareg_cache_put(cache, &lease)))
			return false;
	return true;
}

TEST_F(user, idle_entries_of_all_caches_leave_half_of_memlock)
{
	struct rdmareg_cache *other = cached_create(&self->c, NULL);
	struct loopback verbs;

	ASSERT_TRUE(use(self->c.cache, self->buf, BUFFER, BUFFER, 200));
	EXPECT_EQ(MEMLOCK / 2, cache_pin());
	ASSERT_TRUE(use(other, self->buf + 2 * MEMLOCK, BUFFER, BUFFER, 100));
	EXPECT_EQ(MEMLOCK / 2, cache_pin());
	EXPECT_HIT(self->buf + 199 * BUFFER, BUFFER, ACCESS_LOCAL);

	loopback_open(&verbs);
	EXPECT_NE(NULL, ibv_reg_mr(verbs.pd, self->buf, 3 * MIB, ACCESS_LOCAL));
}

TEST_F(user, leases_may_take_all_of_memlock_but_not_keep_it)
{
	static struct rdmareg_lease leases[120];

	for (size_t i = 0; i < ARRAY_SIZE(leases); i++)
		ASSERT_OK(TRY_GET(self->buf + i * BUFFER, BUFFER, 0,
				  &leases[i]));
	for (size_t i = 0; i < ARRAY_SIZE(leases); i++)
		PUT(&leases[i]);
	EXPECT_EQ(MEMLOCK / 2, cache_pin());

	ASSERT_TRUE(use(self->c.cache, self->buf + MEMLOCK, 6 * MIB, 0, 1));
	EXPECT_GE(MEMLOCK / 2, cache_pin());
}

TEST_F(user, our_own_calls_evict_from_any_cache_before_they_fail)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());
	struct rdmareg_cache *other = cached_create(&self->c, NULL);
	struct rdmareg_region_attr attrs[2];
	struct rdmareg_region *regions[2];
	uint8_t *big = self->buf + MEMLOCK;

	ASSERT_TRUE(use(self->c.cache, self->buf, MIB, MIB, 4));
	ASSERT_TRUE(use(other, big, 7 * MIB, 0, 1));

	ASSERT_TRUE(use(self->c.cache, self->buf, MIB, MIB, 4));
	regions[0] = rdmareg_region_create(domain, big, 7 * MIB, 0);
	ASSERT_MADE(regions[0]);
	ASSERT_OK(rdmareg_region_put(regions[0]));

	ASSERT_TRUE(use(self->c.cache, self->buf, MIB, MIB, 4));
	for (int i = 0; i < 2; i++)
		attrs[i] = (struct rdmareg_region_attr){
			.size = sizeof(attrs[i]),
			.addr = big + 3 * MIB * i,
			.length = 3 * MIB,
		};
	EXPECT_OK(rdmareg_region_create_batch(domain, attrs, 2, regions));
}

TEST_F(user, what_no_eviction_can_make_fit_evicts_nothing)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());
	struct rdmareg_lease lease, held;

	ASSERT_TRUE(use(self->c.cache, self->buf, BUFFER, BUFFER, 10));
	EXPECT_EQ(-ENOMEM, TRY_GET(self->buf, MEMLOCK + 1, 0, &lease));
	EXPECT_NOT_MADE(rdmareg_region_create(domain, self->buf, MEMLOCK + 1,
					      0),
			ENOMEM, MEMLOCK);
	ASSERT_OK(TRY_GET(self->buf + MEMLOCK, 2 * MIB, ACCESS_READ, &held));
	EXPECT_EQ(-ENOMEM,
		  TRY_GET(self->buf + 2 * MEMLOCK, 7 * MIB, 0, &lease));
	EXPECT_GT(0, TRY_GET(QUIET_AREA, 6 * MIB - BUFFER, 0, &lease));
	EXPECT_STAT(0, evicted);
	EXPECT_HIT(self->buf, BUFFER, ACCESS_LOCAL);
}

static bool fill_with_small_entries(uint8_t *buf)
{
	struct cached c;

	return cached_open(&c, false, NULL) &&
	       use(c.cache, buf, PAGE, PAGE, 50) &&
	       cached_stats(&c).entries == 0;
}

TEST_F(user, idle_regions_of_all_processes_leave_half_of_max_user_kmem)
{
	const size_t limit = 8 * MIB;
	struct rdmareg_domain *domain;
	char path[64];
	int count = 0;
	pid_t child;

	if (variant->verbs)
		SKIP(return,
			   "libibverbs' MRs are not charged to max_user_kmem");
	set_limit(self->kmem_limit, limit);
	ASSERT_TRUE(use(self->c.cache, self->buf, PAGE, PAGE, 1000));
	domain = self->c.pair.owner;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d",
		 rdmareg_domain_fd(domain));
	EXPECT_GE(limit / 2, read_counter(path, "rdmareg-user-charged:"));
	EXPECT_HIT(self->buf + 999 * PAGE, PAGE, ACCESS_LOCAL);

	child = fork_or_die();
	if (!child)
		_exit(!fill_with_small_entries(self->buf));
	EXPECT_TRUE(child_succeeded(child));

	/* The program's own regions can have the cache's half too. */
	while (count < 1500 && rdmareg_region_create(domain, self->buf, 1, 0))
		count++;
	EXPECT_EQ(RDMAREG_CAUSE_USER_LIMIT, rdmareg_last_cause());
	EXPECT_STAT(0, entries);
}

TEST_F(user, watches_have_a_limit_of_their_own)
{
	uint8_t *buf = self->buf;
	struct rdmareg_lease lease;

	set_limit(self->watch_limit, MIB);
	EXPECT_NOT_MADE(cached_create(&self->c, NULL), ENOMEM, USER_LIMIT);

	/* With no room for a record, any event drops the entry. */
	EXPECT_MISS(buf, PAGE, ACCESS_LOCAL);
	EXPECT_HIT(buf, PAGE, ACCESS_LOCAL);
	remap(buf, PAGE, 1);
	GET_MISS(buf, PAGE, ACCESS_LOCAL, &lease);
	EXPECT_TRUE(lkey_reads(&self->c, &lease, buf, PAGE));
}

TEST_F(cache, overlapping_gets_pin_a_small_multiple_of_their_buffer)
{
	const size_t size = MIB, step = size / 256;
	uint8_t *buf = buffer_new(size, 1);
	struct rdmareg_lease lease;
	unsigned int seed = 1;

	for (int pattern = 0; pattern < 4; pattern++) {
		ASSERT_OK(rdmareg_cache_flush(self->c.cache));
		for (size_t i = 0; i < 256; i++) {
			size_t a = rand_r(&seed) % size,
			       b = rand_r(&seed) % size;
			const size_t ranges[][2] = {
				{ 0, (i + 1) * step },
				{ size - (i + 1) * step, size },
				{ i * step * 7 / 8,
				  i * step * 7 / 8 + size / 8 },
				{ MIN(a, b), MAX(a, b) + 1 },
			};
			uint8_t *start = buf + ranges[pattern][0];
			size_t length = buf + ranges[pattern][1] - start;

			ASSERT_OK(TRY_GET(start, length, ACCESS_LOCAL, &lease));
			if (i % 64 == 63)
				EXPECT_TRUE(lkey_reads(&self->c, &lease, start,
						       MIN(length, PAGE)));
			PUT(&lease);
			if (i % 8 == 7)
				ASSERT_GE(3 * size, cache_pin());
		}
	}
}

TEST_HARNESS_MAIN
