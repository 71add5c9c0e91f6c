// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What hits, what a cached key can do, and when it dies. */
#include "lib/leases.h"

/* Registers with no cache, and undoes it; 0 or a negative errno. */
static int register_uncached(struct cached *c, void *addr, size_t length,
			     unsigned int access)
{
	uint64_t iova = access & RDMAREG_ACCESS_ZERO_BASED ? 0 :
							     (uintptr_t)addr;
	struct rdmareg_region *region;
	struct ibv_mr *mr;

	if (c->verbs) {
		mr = ibv_reg_mr_iova2(c->loopback.pd, addr, length, iova,
				      access);
		return mr ? ibv_dereg_mr(mr) : -errno;
	}
	region = rdmareg_region_create(c->pair.owner, addr, length, access);
	return region ? rdmareg_region_put(region) : -errno;
}

TEST_F(cache, an_address_that_is_mapped_again_gives_the_new_bytes)
{
	struct rdmareg_lease lease;
	uint8_t *buf = QUIET_AREA;

	/* No thread and no query reaps, so the get must notice by itself. */
	REOPEN(.flags = KEEP_REMOTE | NO_THREAD);
	remap(buf, PAGE, 'A');
	EXPECT_MISS(buf, PAGE, ACCESS_READ);
	EXPECT_HIT(buf, PAGE, ACCESS_READ);
	buffer_free(buf, PAGE);
	remap(buf, PAGE, 'B');
	ASSERT_OK(TRY_GET(buf, PAGE, ACCESS_READ, &lease));
	EXPECT_TRUE(rkey_reads(&self->c, &lease, buf, PAGE));
	EXPECT_STAT(2, misses);
	PUT(&lease);

	EXPECT_HIT(buf, PAGE, ACCESS_READ);
	ASSERT_EQ(0, madvise(buf, PAGE, MADV_DONTNEED));
	pattern_fill(buf, PAGE, 'C');
	ASSERT_OK(TRY_GET(buf, PAGE, ACCESS_READ, &lease));
	EXPECT_STAT(3, misses);
	PUT(&lease);
	ASSERT_EQ(0, madvise(buf, PAGE, MADV_WILLNEED));
	GET_HIT(buf, PAGE, ACCESS_READ, &lease);
	EXPECT_TRUE(rkey_reads(&self->c, &lease, buf, PAGE));
}

TEST_F(cache, a_lease_outlives_the_unmapping_of_another_page_of_its_entry)
{
	uint8_t *buf = buffer_new(16 * PAGE, 1);
	struct rdmareg_lease lease;
	struct key key;

	REOPEN(.flags = KEEP_REMOTE);
	EXPECT_MISS(buf, 16 * PAGE, ACCESS_RW);
	GET_HIT(buf + PAGE, PAGE, ACCESS_RW, &lease);
	key = lease_key(&lease, buf + PAGE, PAGE);
	buffer_free(buf + 8 * PAGE, PAGE);

	EXPECT_MISS(buf + PAGE, PAGE, ACCESS_RW);
	EXPECT_TRUE(remote_writes(&self->c, key));
	EXPECT_EQ(17 * PAGE, cache_pin());
	PUT(&lease);
	EXPECT_EQ(PAGE, cache_pin());
	EXPECT_TRUE(remote_is_dead(&self->c, key));
	EXPECT_STAT(1, stale);
}

TEST_F(cache, any_part_of_an_entry_hits_with_its_own_iova)
{
	static const size_t parts[][2] = {
		{ 0, 1 },	   { 0, 4 * PAGE },	{ PAGE - 101, 2 },
		{ 777, 2 * PAGE }, { 4 * PAGE - 1, 1 },
	};
	static const unsigned int rights[] = { 0, ACCESS_LOCAL, ACCESS_RW };
	uint8_t *buf = buffer_new(6 * PAGE, 1) + 100;
	struct rdmareg_lease lease;

	REOPEN(.flags = KEEP_REMOTE);
	for (size_t r = 0; r < ARRAY_SIZE(rights); r++) {
		EXPECT_MISS(buf, 4 * PAGE, rights[r]);
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			uint8_t *part = buf + parts[i][0];
			size_t length = parts[i][1];

			GET_HIT(part, length, rights[r], &lease);
			EXPECT_EQ(variant->verbs, !!lease.mr);
			EXPECT_EQ(!variant->verbs, !!lease.region);
			EXPECT_EQ(rights[r] == ACCESS_RW, !!lease.rkey);
			EXPECT_TRUE(lease_reads(&self->c, &lease, rights[r],
						part, length));
			if (rights[r])
				EXPECT_TRUE(lkey_writes(&self->c, &lease, part,
							length));
			PUT(&lease);
		}
		EXPECT_MISS(buf + 4 * PAGE, PAGE, rights[r]);
	}
}

TEST_F(cache, a_key_has_only_its_own_rights_and_bytes_in_either_order)
{
	static const unsigned int rights[] = { ACCESS_WRITE, ACCESS_READ };
	uint8_t *buf = buffer_new(PAGE, 1) + 100;
	struct cached *c = &self->c;

	for (int round = 0; round < 4; round++) {
		struct rdmareg_lease leases[2];
		struct key writer, reader;
		int first = round & 1;

		REOPEN(.flags = round & 2 ? KEEP_REMOTE : 0);
		GET_MISS(buf, 200, rights[first], &leases[first]);
		GET_MISS(buf, 200, rights[!first], &leases[!first]);
		writer = lease_key(&leases[0], buf, 200);
		reader = lease_key(&leases[1], buf, 200);

		EXPECT_TRUE(remote_writes(c, writer));
		EXPECT_TRUE(remote_reads(c, reader));
		EXPECT_TRUE(remote_cannot_write(c, reader));
		EXPECT_TRUE(remote_cannot_read(c, writer));
		EXPECT_TRUE(remote_cannot_write(c, key_slice(writer,
							     first ? -1 : 200,
							     1)));
		EXPECT_TRUE(remote_cannot_read(c,
					       key_slice(reader,
							 first ? 200 : -1, 1)));
		PUT(&leases[0]);
		PUT(&leases[1]);
	}
}

TEST_F(cache, a_strict_get_never_has_the_relaxed_entry)
{
	unsigned int relaxed = ACCESS_RW | RDMAREG_ACCESS_RELAXED_ORDERING;
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_lease lease;
	uint32_t rkey;

	REOPEN(.flags = KEEP_REMOTE);
	EXPECT_MISS(buf, PAGE, relaxed);
	GET_HIT(buf, PAGE, relaxed, &lease);
	rkey = lease.rkey;
	PUT(&lease);
	GET_MISS(buf, PAGE, ACCESS_RW, &lease);
	EXPECT_NE(rkey, lease.rkey);
	EXPECT_ALIVE(lease_key(&lease, buf, PAGE));
}

TEST_F(cache, many_equal_short_gets_share_a_key_that_dies_at_the_last_put)
{
	uint8_t *buf = buffer_new(PAGE, 1) + 8;
	struct rdmareg_lease alone, first, second, part;
	struct key key;

	GET_MISS(buf, 100, ACCESS_RW, &alone);
	GET_MISS(buf, 100, ACCESS_RW, &first);
	GET_HIT(buf, 100, ACCESS_RW, &second);
	EXPECT_EQ(first.rkey, second.rkey);
	EXPECT_EQ(2 * PAGE, cache_pin());
	EXPECT_STAT(0, uncached);
	PUT(&alone);
	EXPECT_DEAD(lease_key(&alone, buf, 100));
	key = lease_key(&first, buf, 100);

	GET_MISS(buf, 99, ACCESS_RW, &part);
	EXPECT_DEAD(lease_key(&part, buf, 100));
	PUT(&part);

	PUT(&first);
	EXPECT_TRUE(remote_writes(&self->c, key));
	PUT(&second);
	EXPECT_EQ(0, cache_pin());
	EXPECT_TRUE(remote_is_dead(&self->c, key));
	EXPECT_MISS(buf, 100, ACCESS_RW);
}

TEST_F(cache, a_zero_based_key_serves_only_its_own_range)
{
	unsigned int access = ACCESS_READ | RDMAREG_ACCESS_ZERO_BASED;
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	struct rdmareg_lease whole, part;

	if (variant->verbs &&
	    register_uncached(&self->c, buf, PAGE, access) == -EOPNOTSUPP)
		SKIP(return, "this kernel's rxe has no zero-based MRs");
	REOPEN(.flags = KEEP_REMOTE);
	GET_MISS(buf, 2 * PAGE, access, &whole);
	GET_MISS(buf + PAGE, PAGE, access, &part);
	EXPECT_EQ(0, whole.iova | part.iova);
	EXPECT_ALIVE(lease_key(&whole, buf, 2 * PAGE));
	EXPECT_ALIVE(lease_key(&part, buf + PAGE, PAGE));
}

TEST_F(cache, invalidate_and_flush_kill_idle_keys_now_and_others_at_the_put)
{
	uint8_t *buf = buffer_new(4 * PAGE, 1);
	struct rdmareg_lease leases[4];
	struct key keys[4];

	REOPEN(.flags = KEEP_REMOTE);
	for (int i = 0; i < 4; i++) {
		GET_MISS(buf + i * PAGE, PAGE, ACCESS_READ, &leases[i]);
		keys[i] = lease_key(&leases[i], buf + i * PAGE, PAGE);
	}
	PUT(&leases[0]);
	PUT(&leases[1]);

	/* From the first byte of entry 1 to the last of entry 2. */
	ASSERT_OK(rdmareg_cache_invalidate(self->c.cache, buf + PAGE,
					   2 * PAGE));
	EXPECT_DEAD(keys[1]);
	EXPECT_ALIVE(keys[2]);
	EXPECT_HIT(buf, PAGE, ACCESS_READ);
	EXPECT_HIT(buf + 3 * PAGE, PAGE, ACCESS_READ);
	EXPECT_MISS(buf + 2 * PAGE, PAGE, ACCESS_READ);
	PUT(&leases[2]);
	EXPECT_DEAD(keys[2]);

	ASSERT_OK(rdmareg_cache_flush(self->c.cache));
	EXPECT_STAT(0, entries);
	EXPECT_DEAD(keys[0]);
	EXPECT_ALIVE(keys[3]);
	PUT(&leases[3]);
	EXPECT_DEAD(keys[3]);
	EXPECT_EQ(0, cache_pin());
}

TEST_F(cache, a_cache_with_a_lease_out_is_not_destroyed)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_lease lease;
	struct key key;

	REOPEN(.flags = KEEP_REMOTE);
	GET_MISS(buf, PAGE, ACCESS_READ, &lease);
	key = lease_key(&lease, buf, PAGE);
	EXPECT_FAILS(rdmareg_cache_destroy(self->c.cache), EBUSY, LEASED);
	EXPECT_HIT(buf, PAGE, ACCESS_READ);
	PUT(&lease);
	EXPECT_ALIVE(key);
	EXPECT_OK(rdmareg_cache_destroy(self->c.cache));
	cached_forget_reads(&self->c);
	EXPECT_EQ(0, cache_pin());
	EXPECT_DEAD(key);
}

TEST_F(cache, what_is_no_lease_of_this_cache_cannot_be_put)
{
	struct rdmareg_cache *other = cached_create(&self->c, NULL);
	struct rdmareg_lease held, spent, blank = {}, failed;
	struct rdmareg_cache *cache = self->c.cache;
	uint8_t *buf = buffer_new(PAGE, 1);

	ASSERT_MADE(other);
	GET_MISS(buf, PAGE, ACCESS_READ, &held);
	ASSERT_OK(TRY_GET(buf, PAGE, ACCESS_READ, &spent));
	PUT(&spent);
	failed = held;
	EXPECT_GT(0, TRY_GET(QUIET_AREA, 1, 0, &failed));

	EXPECT_FAILS(rdmareg_cache_put(cache, &spent), EINVAL, BAD_LEASE);
	EXPECT_FAILS(rdmareg_cache_put(cache, &blank), EINVAL, BAD_LEASE);
	EXPECT_FAILS(rdmareg_cache_put(cache, &failed), EINVAL, BAD_LEASE);
	EXPECT_FAILS(rdmareg_cache_put(other, &held), EINVAL, BAD_LEASE);
	EXPECT_FAILS(rdmareg_cache_put(cache, NULL), EINVAL, MISSING_ARGUMENT);
	EXPECT_FAILS(rdmareg_cache_put(NULL, &held), EINVAL, MISSING_ARGUMENT);
	EXPECT_ALIVE(lease_key(&held, buf, PAGE));
	PUT(&held);
	cached_forget_reads(&self->c);
	EXPECT_EQ(0, cache_pin());
}

TEST_F(cache, bad_attributes_and_ranges_are_refused_with_their_cause)
{
	struct rdmareg_cache_attr flag = { sizeof(flag), .flags = 1 << 9 };
	struct rdmareg_cache_attr big = { sizeof(big), .max_entries = MIB + 1 };
	struct rdmareg_cache *cache = self->c.cache;
	struct rdmareg_cache_stats stats;
	struct rdmareg_lease lease;

	EXPECT_NOT_MADE(cached_create(&self->c, &flag), EOPNOTSUPP,
			UNKNOWN_FLAG);
	EXPECT_NOT_MADE(cached_create(&self->c, &big), EINVAL, CACHE_SIZE);
	EXPECT_NOT_MADE(rdmareg_cache_create(NULL, NULL), EINVAL,
			MISSING_ARGUMENT);
	EXPECT_NOT_MADE(rdmareg_cache_create_verbs(NULL, NULL), EINVAL,
			MISSING_ARGUMENT);
	EXPECT_FAILS(TRY_GET(&lease, 1, 0, NULL), EINVAL, MISSING_ARGUMENT);
	EXPECT_FAILS(rdmareg_cache_get(NULL, &lease, 1, 0, &lease), EINVAL,
		     MISSING_ARGUMENT);
	EXPECT_FAILS(rdmareg_cache_invalidate(cache, &lease, 0), EINVAL,
		     ZERO_LENGTH);
	EXPECT_FAILS(rdmareg_cache_invalidate(cache, &lease, SIZE_MAX),
		     EOVERFLOW, WRAPS);
	EXPECT_FAILS(rdmareg_cache_query(cache, &stats, 8), EINVAL,
		     SHORT_STRUCT);
}

static bool get_is_as_uncached(struct cached *c, void *addr, size_t length,
			       unsigned int access)
{
	int expected = register_uncached(c, addr, length, access);
	int cause = rdmareg_last_cause(), ret;
	struct rdmareg_lease lease;

	ret = rdmareg_cache_get(c->cache, addr, length, access, &lease);
	if (!ret)
		ret = rdmareg_cache_put(c->cache, &lease);
	if (ret == expected &&
	    (!ret || c->verbs || cause == rdmareg_last_cause()))
		return true;
	return complain("%zu bytes at %p for %#x give %d uncached, but %d: %s",
			length, addr, access, expected, ret,
			rdmareg_last_error());
}

TEST_F(cache, a_get_succeeds_or_fails_as_it_would_uncached)
{
	/* Two writable pages, a read-only one, an unreadable one and a hole. */
	static const size_t ranges[][2] = {
		{ 0, PAGE },	     { 100, 200 },	{ 0, 0 },
		{ 100, 0 },	     { 100, SIZE_MAX }, { 100, SIZE_MAX - 50 },
		{ 0, 2 * PAGE + 1 }, { 2 * PAGE, 1 },	{ 3 * PAGE - 1, 2 },
		{ 4 * PAGE, 1 },
	};
	static const unsigned int rights[] = {
		0,
		ACCESS_LOCAL,
		ACCESS_READ,
		ACCESS_RW,
		ACCESS_ATOMIC,
		RDMAREG_ACCESS_REMOTE_WRITE,
		RDMAREG_ACCESS_REMOTE_ATOMIC,
		ACCESS_RW | RDMAREG_ACCESS_MW_BIND,
		ACCESS_RW | RDMAREG_ACCESS_ZERO_BASED,
		ACCESS_RW | RDMAREG_ACCESS_ON_DEMAND,
		ACCESS_RW | RDMAREG_ACCESS_HUGETLB,
		ACCESS_RW | 1 << 15,
	};
	uint8_t *buf = QUIET_AREA;

	REOPEN(.flags = KEEP_REMOTE);
	remap(buf, 4 * PAGE, 1);
	ASSERT_EQ(0, mprotect(buf + 2 * PAGE, PAGE, PROT_READ));
	ASSERT_EQ(0, mprotect(buf + 3 * PAGE, PAGE, PROT_NONE));
	for (size_t r = 0; r < 4; r++)
		EXPECT_MISS(buf, 2 * PAGE, rights[r]);

	for (size_t r = 0; r < ARRAY_SIZE(rights); r++) {
		for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
			EXPECT_TRUE(get_is_as_uncached(&self->c,
						       buf + ranges[i][0],
						       ranges[i][1],
						       rights[r]));
		EXPECT_TRUE(get_is_as_uncached(&self->c, NULL, 1, rights[r]));
		EXPECT_TRUE(get_is_as_uncached(&self->c, (void *)-PAGE,
					       PAGE - 1, rights[r]));
	}

	EXPECT_HIT(buf, PAGE, ACCESS_RW);
	ASSERT_EQ(0, mprotect(buf, PAGE, PROT_READ));
	EXPECT_EQ(-EFAULT, register_uncached(&self->c, buf, PAGE, ACCESS_RW));
	EXPECT_TRUE(get_is_as_uncached(&self->c, buf, PAGE, ACCESS_RW));
	ASSERT_OK(rdmareg_cache_flush(self->c.cache));
	EXPECT_STAT(0, pinned_bytes);
	EXPECT_EQ(0, cache_pin());
}

static bool denied(int ret)
{
	return call_failed_with(ret, EPERM, RDMAREG_CAUSE_OTHER_PROCESS);
}

static bool child_is_kept_out(struct rdmareg_cache *cache, uint8_t *buf,
			      struct rdmareg_lease *inherited)
{
	struct rdmareg_cache_stats stats;
	struct rdmareg_lease lease;

	return denied(rdmareg_cache_get(cache, buf, PAGE, ACCESS_RW, &lease)) &&
	       denied(rdmareg_cache_preregister(cache, buf, 1, 0, NULL,
						NULL)) &&
	       denied(rdmareg_cache_invalidate(cache, buf, PAGE)) &&
	       denied(rdmareg_cache_flush(cache)) &&
	       denied(rdmareg_cache_reap(cache)) &&
	       denied(rdmareg_cache_fd(cache)) &&
	       denied(rdmareg_cache_query(cache, &stats, sizeof(stats))) &&
	       call_succeeded(rdmareg_cache_put(cache, inherited)) &&
	       call_succeeded(rdmareg_cache_destroy(cache));
}

static bool child_makes_its_own(bool verbs, uint8_t *buf)
{
	struct rdmareg_lease lease;
	struct cached c;

	pattern_fill(buf, PAGE, 2);
	return cached_open(&c, verbs, NULL) &&
	       cache_misses(&c, buf, PAGE, ACCESS_LOCAL) &&
	       get_hits(&c, buf, PAGE, ACCESS_LOCAL, &lease) &&
	       lkey_reads(&c, &lease, buf, PAGE);
}

TEST_F(cache, a_child_cannot_use_or_kill_its_parents_keys_but_can_make_its_own)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_lease lease;
	struct key key;
	pid_t child;

	GET_MISS(buf, PAGE, ACCESS_RW, &lease);
	key = lease_key(&lease, buf, PAGE);
	child = fork_or_die();
	if (!child)
		_exit(!child_is_kept_out(self->c.cache, buf, &lease) ||
		      !child_makes_its_own(variant->verbs, buf));
	EXPECT_TRUE(child_succeeded(child));

	EXPECT_TRUE(pattern_matches(buf, PAGE, 1));
	EXPECT_TRUE(remote_writes(&self->c, key));
	PUT(&lease);
	EXPECT_DEAD(key);

	/* The child has not stopped the parent's thread. */
	EXPECT_MISS(buf, PAGE, ACCESS_LOCAL);
	buffer_free(buf, PAGE);
	EXPECT_TRUE(eventually(!cache_pin()));
}

FIXTURE(no_module) {
	struct loopback loopback;
};

FIXTURE_SETUP(no_module)
{
	ASSERT_TRUE(rig_run("rmmod rdmareg_watch"));
	loopback_open(&self->loopback);
}

FIXTURE_TEARDOWN_PARENT(no_module)
{
	EXPECT_TRUE(rig_run("insmod \"$RDMAREG_MODULE_DIR/rdmareg_watch.ko\""));
}

TEST_F(no_module, creation_fails_and_says_to_load_it)
{
	EXPECT_NOT_MADE(rdmareg_cache_create_verbs(self->loopback.pd, NULL),
			ENOENT, NO_MODULE);
	EXPECT_NE(NULL, strstr(rdmareg_last_error(), "modprobe rdmareg_watch"));
}

TEST_HARNESS_MAIN
