// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the cache keeps pinned: limits, eviction, reaping and preregistration. */
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "lib/leases.h"
#include "lib/sleeper.h"

#define MEMLOCK (64 * KIB)

#define PREREGISTER(addr, length, access, owner)                       \
	rdmareg_cache_preregister(self->c.cache, addr, length, access, \
				  released, owner)

/* Who is told of a preregistration's end. */
struct owner {
	struct cached *c;
	struct key key; /* tried in the callback, if it is set */
	atomic_int releases;
	bool key_was_dead;
};

static void released(void *context)
{
	struct owner *owner = context;

	if (owner->key.length)
		owner->key_was_dead = remote_is_dead(owner->c, owner->key);
	owner->releases++;
}

/* Opens @c anew, since libibverbs' descriptor dies with a change of rights. */
static bool obey_memlock(struct cached *c, size_t bytes)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3,
						   0 };
	struct __user_cap_data_struct none[2] = {};
	bool verbs = c->verbs;

	if (!cached_close(c))
		return false;
	limit_memlock(CACHED_SCRATCH + bytes);
	if (syscall(SYS_capset, &header, none))
		fatal("cannot drop the capabilities");
	return cached_open(c, verbs, NULL);
}

TEST_F(cache, the_least_recently_used_idle_entry_is_evicted)
{
	uint8_t *buf = buffer_new(8 * PAGE, 1);
	static const int order[] = { 2, 0, 3, 1 };
	struct rdmareg_lease lease;
	struct key keys[4];

	REOPEN(.flags = KEEP_REMOTE, .max_entries = 4);
	for (int i = 0; i < 4; i++)
		EXPECT_MISS(buf + i * PAGE, PAGE, ACCESS_READ);
	for (int i = 0; i < 4; i++) {
		GET_HIT(buf + order[i] * PAGE, PAGE, ACCESS_READ, &lease);
		keys[i] = lease_key(&lease, buf + order[i] * PAGE, PAGE);
		PUT(&lease);
	}
	for (int i = 0; i < 4; i++) {
		EXPECT_ALIVE(keys[i]);
		EXPECT_MISS(buf + (4 + i) * PAGE, PAGE, ACCESS_READ);
		EXPECT_DEAD(keys[i]);
		EXPECT_STAT(i + 1, evicted);
		EXPECT_STAT(4, entries);
	}
}

TEST_F(cache, leased_entries_stay_and_a_get_past_the_limit_is_uncached)
{
	uint8_t *buf = buffer_new(3 * PAGE, 1);
	struct rdmareg_lease leases[3];
	struct key keys[3];

	REOPEN(.flags = KEEP_REMOTE, .max_entries = 2);
	for (int i = 0; i < 3; i++) {
		GET_MISS(buf + i * PAGE, PAGE, ACCESS_READ, &leases[i]);
		keys[i] = lease_key(&leases[i], buf + i * PAGE, PAGE);
	}
	EXPECT_STAT(2, entries);
	EXPECT_STAT(1, uncached);
	for (int i = 0; i < 3; i++) {
		EXPECT_ALIVE(keys[i]);
		PUT(&leases[i]);
	}
	EXPECT_DEAD(keys[2]);
	EXPECT_ALIVE(keys[0]);

	/* Once put, they can be evicted again. */
	EXPECT_MISS(buf + 2 * PAGE, PAGE, ACCESS_READ);
	EXPECT_DEAD(keys[0]);
	EXPECT_HIT(buf + PAGE, PAGE, ACCESS_READ);
}

TEST_F(cache, far_more_leases_than_entries_can_be_out)
{
	static struct rdmareg_lease leases[300];
	uint8_t *buf = buffer_new(PAGE, 1);

	REOPEN(.max_entries = 1);
	for (size_t i = 0; i < ARRAY_SIZE(leases); i++)
		ASSERT_OK(TRY_GET(buf + i, 8, ACCESS_READ, &leases[i]));
	for (size_t i = 0; i < ARRAY_SIZE(leases); i++) {
		if (i % 23 == 0)
			EXPECT_ALIVE(lease_key(&leases[i], buf + i, 8));
		ASSERT_EQ(-EBUSY, rdmareg_cache_destroy(self->c.cache));
		PUT(&leases[i]);
	}
	EXPECT_STAT(0, pinned_bytes);
	cached_forget_reads(&self->c);
	EXPECT_EQ(0, cache_pin());
	EXPECT_TRUE(cached_close(&self->c));
}

TEST_F(cache, the_limit_on_bytes_counts_whole_pages)
{
	uint8_t *buf = buffer_new(16 * PAGE, 1);
	struct rdmareg_lease lease;

	REOPEN(.flags = KEEP_REMOTE, .max_bytes = 4 * PAGE);
	EXPECT_MISS(buf + PAGE - 1, 2, ACCESS_READ);
	EXPECT_MISS(buf + 2 * PAGE, 1, ACCESS_READ);
	EXPECT_MISS(buf + 3 * PAGE, 1, ACCESS_READ);
	EXPECT_STAT(0, evicted);
	EXPECT_MISS(buf + 4 * PAGE, 3 * PAGE, ACCESS_READ);
	EXPECT_STAT(2, evicted);
	EXPECT_EQ(4 * PAGE, cache_pin());

	/* What can never fit evicts nothing. */
	GET_MISS(buf + 8 * PAGE, 4 * PAGE + 1, ACCESS_READ, &lease);
	EXPECT_TRUE(rkey_reads(&self->c, &lease, buf + 8 * PAGE, 4 * PAGE + 1));
	EXPECT_STAT(9 * PAGE, pinned_bytes);
	PUT(&lease);
	cached_forget_reads(&self->c);
	EXPECT_EQ(4 * PAGE, cache_pin());
	EXPECT_STAT(1, uncached);
	EXPECT_HIT(buf + 3 * PAGE, 1, ACCESS_READ);
}

TEST_F(cache, idle_entries_are_evicted_when_memlock_runs_out)
{
	uint8_t *buf = buffer_new(100 * PAGE, 1);
	struct rdmareg_lease lease, refused;

	ASSERT_TRUE(obey_memlock(&self->c, MEMLOCK));
	REOPEN(.max_bytes = GIB);
	for (int i = 0; i < 100; i++) {
		GET_MISS(buf + i * PAGE, PAGE, ACCESS_LOCAL, &lease);
		EXPECT_TRUE(lkey_reads(&self->c, &lease, buf + i * PAGE, 64));
		PUT(&lease);
	}
	EXPECT_STAT(100 - MEMLOCK / PAGE, evicted);
	EXPECT_HIT(buf + 99 * PAGE, PAGE, ACCESS_LOCAL);

	/* This needs all the room, and leaves nothing to evict. */
	GET_MISS(buf, MEMLOCK, ACCESS_LOCAL, &lease);
	EXPECT_EQ(-ENOMEM, TRY_GET(buf + MEMLOCK, 1, ACCESS_LOCAL, &refused));
	EXPECT_TRUE(lkey_writes(&self->c, &lease, buf, MEMLOCK));
	PUT(&lease);
	EXPECT_MISS(buf + MEMLOCK, 1, ACCESS_LOCAL);
}

TEST_F(cache, the_counters_say_what_happened)
{
	uint8_t *buf = buffer_new(8 * PAGE, 1);

	EXPECT_STAT(16384, max_entries);
	EXPECT_STAT(GIB, max_bytes);
	REOPEN(.max_entries = 2, .max_bytes = MIB);
	for (int i = 0; i < 4; i++)
		EXPECT_MISS(buf + 2 * i * PAGE, 2 * PAGE, ACCESS_LOCAL);
	for (int i = 0; i < 5; i++)
		EXPECT_HIT(buf + 6 * PAGE + i, 1, ACCESS_LOCAL);
	remap(buf + 4 * PAGE, PAGE, 2);

	EXPECT_STAT(5, hits);
	EXPECT_STAT(4, misses);
	EXPECT_STAT(1, stale);
	EXPECT_STAT(2, evicted);
	EXPECT_STAT(0, uncached);
	EXPECT_STAT(1, entries);
	EXPECT_STAT(2 * PAGE, pinned_bytes);
	EXPECT_STAT(2, max_entries);
	EXPECT_STAT(MIB, max_bytes);
}

TEST_F(cache, with_no_thread_stale_pins_go_at_a_reap_or_a_miss)
{
	uint8_t *buf = buffer_new(100 * PAGE, 1);
	struct rdmareg_lease lease;
	int fd;

	REOPEN(.flags = NO_THREAD);
	fd = rdmareg_cache_fd(self->c.cache);
	for (int i = 0; i < 100; i++)
		EXPECT_MISS(buf + i * PAGE, PAGE, ACCESS_LOCAL);
	EXPECT_FALSE(polls_readable(fd, 0));

	buffer_free(buf, 98 * PAGE);
	EXPECT_TRUE(polls_readable(fd, 0));
	usleep(50000);
	EXPECT_EQ(100 * PAGE, cache_pin());
	EXPECT_EQ(98, rdmareg_cache_reap(self->c.cache));
	EXPECT_EQ(2 * PAGE, cache_pin());
	EXPECT_FALSE(polls_readable(fd, 0));
	EXPECT_EQ(0, rdmareg_cache_reap(self->c.cache));

	remap(buf + 98 * PAGE, 2 * PAGE, 2);
	ASSERT_OK(TRY_GET(buf + 99 * PAGE, PAGE, ACCESS_LOCAL, &lease));
	EXPECT_TRUE(lkey_reads(&self->c, &lease, buf + 99 * PAGE, PAGE));
	EXPECT_EQ(PAGE, cache_pin());
}

TEST_F_TIMEOUT(cache,
	       many_buffers_stay_within_the_defaults_and_no_pin_outlasts_them,
	       200)
{
	/* Only a batch of 20,000 overflows the cache; the rest saves time. */
	size_t batch = variant->verbs ? 20000 : 1000;
	size_t total = batch * (rig_slowdown() > 1 ? 1 : 5);
	struct rdmareg_cache_stats stats;
	struct rdmareg_lease lease;

	for (size_t done = 0; done < total; done += batch) {
		uint8_t *buf = buffer_reserve(batch * PAGE);

		for (size_t i = 0; i < batch; i++) {
			ASSERT_OK(TRY_GET(buf + i * PAGE, PAGE, 0, &lease));
			PUT(&lease);
		}
		stats = cached_stats(&self->c);
		EXPECT_EQ(done + batch, stats.misses);
		EXPECT_LT(0, stats.entries);
		EXPECT_GE(16384, stats.entries);
		EXPECT_EQ(stats.entries * PAGE, cache_pin());
		buffer_free(buf, batch * PAGE);
	}
	EXPECT_TRUE(eventually(!cache_pin()));
}

TEST_F(cache, a_preregistered_buffer_is_never_evicted)
{
	uint8_t *buf = buffer_new(40 * PAGE, 1);
	struct owner owner = {};
	struct rdmareg_lease lease;

	ASSERT_TRUE(obey_memlock(&self->c, MEMLOCK));
	REOPEN(.max_entries = 3);
	ASSERT_OK(PREREGISTER(buf, 2 * PAGE, ACCESS_RW, &owner));
	for (int i = 2; i < 10; i++)
		EXPECT_MISS(buf + i * PAGE, PAGE, ACCESS_LOCAL);
	EXPECT_EQ(-ENOMEM, TRY_GET(buf + 20 * PAGE, MEMLOCK, 0, &lease));

	GET_HIT(buf + PAGE + 5, 100, ACCESS_RW, &lease);
	EXPECT_TRUE(remote_writes(&self->c,
				  lease_key(&lease, buf + PAGE + 5, 100)));
	EXPECT_EQ(0, owner.releases);
	EXPECT_MISS(buf, PAGE, ACCESS_READ);
}

TEST_F(cache, a_preregistered_buffer_serves_local_gets_with_fewer_rights)
{
	static const unsigned int local[] = { 0, ACCESS_LOCAL };
	uint8_t *buf = buffer_new(4 * PAGE, 1);
	struct owner owner = {};
	struct rdmareg_lease lease;

	ASSERT_OK(PREREGISTER(buf, 3 * PAGE, ACCESS_RW, &owner));
	/* The second round finds the buffer with new pages, and wakes it. */
	for (int i = 0; i < 4; i++) {
		if (i == 2) {
			remap(buf, PAGE, 2);
			EXPECT_MISS(buf, 1, 0);
		}
		GET_HIT(buf + PAGE + 7, PAGE, local[i % 2], &lease);
		EXPECT_EQ(0, lease.rkey);
		EXPECT_TRUE(lkey_reads(&self->c, &lease, buf + PAGE + 7, PAGE));
		PUT(&lease);
	}

	GET_MISS(buf + 7, 100, ACCESS_READ, &lease);
	EXPECT_ALIVE(lease_key(&lease, buf + 7, 100));
	EXPECT_TRUE(remote_cannot_write(&self->c,
					lease_key(&lease, buf + 7, 100)));
	PUT(&lease);
	EXPECT_MISS(buf, 100, ACCESS_LOCAL | RDMAREG_ACCESS_MW_BIND);

	/* No get has fewer rights than it asked for, either. */
	ASSERT_OK(PREREGISTER(buf + 3 * PAGE, PAGE, ACCESS_READ, &owner));
	EXPECT_HIT(buf + 3 * PAGE, PAGE, 0);
	EXPECT_MISS(buf + 3 * PAGE, PAGE, ACCESS_LOCAL);
}

TEST_F(cache, a_remote_preregistration_opens_the_whole_buffer_until_it_ends)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	struct rdmareg_lease lease;
	struct key whole;

	ASSERT_OK(rdmareg_cache_preregister(self->c.cache, buf, 2 * PAGE,
					    ACCESS_READ, NULL, NULL));
	GET_HIT(buf, 100, ACCESS_READ, &lease);
	whole = lease_key(&lease, buf, 2 * PAGE);
	PUT(&lease);
	EXPECT_ALIVE(whole);
	ASSERT_OK(rdmareg_cache_invalidate(self->c.cache, buf, 1));
	EXPECT_DEAD(whole);
}

TEST_F(cache, an_idle_key_inside_a_buffer_does_not_put_off_its_release)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	struct owner owner = {};

	EXPECT_MISS(buf + PAGE, PAGE, ACCESS_LOCAL);
	ASSERT_OK(PREREGISTER(buf, 2 * PAGE, ACCESS_LOCAL, &owner));
	ASSERT_OK(rdmareg_cache_invalidate(self->c.cache, buf, 1));
	EXPECT_EQ(1, owner.releases);
}

/* Leaves the kernel's share out, which is the same for each buffer. */
static double user_seconds(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_utime.tv_sec + usage.ru_utime.tv_usec / 1e6;
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

/* Quadratic work would take many times as long as the registrations did. */
TEST_F_TIMEOUT(cache, ending_many_preregistrations_is_not_quadratic, 200)
{
	const int count = variant->verbs ? 5000 : 200;
	uint8_t *buf = buffer_reserve(count * PAGE);
	double making = cpu_seconds(), ending;
	struct owner owner = {};

	for (int i = 0; i < count; i++)
		ASSERT_OK(PREREGISTER(buf + i * PAGE, PAGE, 0, &owner));
	making = cpu_seconds() - making;

	ending = user_seconds();
	for (int i = 0; i < count; i += 2)
		ASSERT_OK(rdmareg_cache_invalidate(self->c.cache,
						   buf + i * PAGE, 1));
	ASSERT_OK(rdmareg_cache_destroy(self->c.cache));
	EXPECT_EQ(count, owner.releases);
	if (variant->verbs)
		EXPECT_TRUE(user_seconds() - ending < making);
}

TEST_F(cache, a_preregistration_survives_a_fork_and_new_pages)
{
	uint8_t *buf = buffer_new(4 * PAGE, 1);
	struct owner owner = {};
	struct rdmareg_lease lease;
	pid_t child;

	ASSERT_OK(PREREGISTER(buf, 4 * PAGE, ACCESS_RW, &owner));
	child = fork_or_die();
	if (!child)
		_exit(rdmareg_cache_destroy(self->c.cache) || owner.releases);
	EXPECT_TRUE(child_succeeded(child));
	pattern_fill(buf, 4 * PAGE, 2);
	ASSERT_OK(TRY_GET(buf, PAGE, ACCESS_RW, &lease));
	EXPECT_TRUE(rkey_reads(&self->c, &lease, buf, PAGE));
	PUT(&lease);
	EXPECT_HIT(buf, 4 * PAGE, ACCESS_RW);

	remap(buf + 3 * PAGE, PAGE, 3);
	EXPECT_MISS(buf, 1, ACCESS_RW);
	GET_HIT(buf, 4 * PAGE, ACCESS_RW, &lease);
	EXPECT_TRUE(rkey_reads(&self->c, &lease, buf, 4 * PAGE));
	PUT(&lease);

	/* With a hole in it, the rest can still be had. */
	buffer_free(buf + PAGE, PAGE);
	GET_MISS(buf, PAGE, ACCESS_RW, &lease);
	EXPECT_TRUE(rkey_reads(&self->c, &lease, buf, PAGE));
	PUT(&lease);
	EXPECT_EQ(0, owner.releases);
	ASSERT_OK(rdmareg_cache_flush(self->c.cache));
	EXPECT_EQ(1, owner.releases);
}

TEST_F(cache, release_is_called_once_and_only_after_the_key_is_dead)
{
	enum {
		INVALIDATE,
		FLUSH,
		DESTROY,
		LAST_PUT,
		STALE_PUT,
		ENDINGS
	};
	uint8_t *buf = buffer_new(2 * PAGE, 1);

	for (int end = 0; end < ENDINGS; end++) {
		struct rdmareg_cache *cache = self->c.cache;
		struct owner owner = { .c = &self->c };
		struct rdmareg_lease lease;

		ASSERT_OK(PREREGISTER(buf, 2 * PAGE, ACCESS_RW, &owner));
		GET_HIT(buf, PAGE, ACCESS_RW, &lease);
		owner.key = lease_key(&lease, buf, PAGE);
		if (end < LAST_PUT)
			PUT(&lease);
		if (end == STALE_PUT) {
			remap(buf + PAGE, PAGE, 2);
			EXPECT_MISS(buf, PAGE, ACCESS_RW);
		}

		if (end == DESTROY) {
			REOPEN(.flags = 0);
		} else {
			EXPECT_OK(end == INVALIDATE ?
					  rdmareg_cache_invalidate(cache,
								   buf + PAGE,
								   1) :
					  rdmareg_cache_flush(cache));
		}
		if (end >= LAST_PUT) {
			EXPECT_ALIVE(owner.key);
			EXPECT_EQ(0, owner.releases);
			PUT(&lease);
		}
		EXPECT_EQ(1, owner.releases);
		EXPECT_TRUE(owner.key_was_dead);
		REOPEN(.flags = 0);
		EXPECT_EQ(1, owner.releases);
	}
}

TEST_F(cache, release_also_waits_for_a_key_that_is_older_than_the_buffer)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct owner owner = { .c = &self->c };
	struct rdmareg_lease lease;

	GET_MISS(buf, 100, ACCESS_RW, &lease);
	owner.key = lease_key(&lease, buf, 100);
	ASSERT_OK(PREREGISTER(buf, PAGE, ACCESS_RW, &owner));
	ASSERT_OK(rdmareg_cache_flush(self->c.cache));
	EXPECT_EQ(0, owner.releases);
	PUT(&lease);
	EXPECT_EQ(1, owner.releases);
	EXPECT_TRUE(owner.key_was_dead);
}

TEST_F(cache, release_also_waits_for_a_lease_with_fewer_rights)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct owner owner = {};
	struct rdmareg_lease lease;

	GET_MISS(buf, 100, ACCESS_LOCAL, &lease);
	ASSERT_OK(PREREGISTER(buf, PAGE, ACCESS_RW, &owner));
	ASSERT_OK(rdmareg_cache_flush(self->c.cache));
	EXPECT_EQ(0, owner.releases);
	PUT(&lease);
	EXPECT_EQ(1, owner.releases);
}

TEST_F(cache, a_preregistration_that_fails_leaves_nothing_and_calls_nothing)
{
	uint8_t *buf = buffer_new(8 * PAGE, 1);
	struct owner kept = {}, refused = {};

	REOPEN(.max_entries = 2, .max_bytes = 4 * PAGE);
	EXPECT_FAILS(PREREGISTER(buf, 4 * PAGE + 1, 0, &refused), ENOSPC,
		     CACHE_FULL);
	ASSERT_OK(PREREGISTER(buf, 2 * PAGE, 0, &kept));
	EXPECT_FAILS(PREREGISTER(buf + 2 * PAGE, 3 * PAGE, 0, &refused), ENOSPC,
		     CACHE_FULL);
	EXPECT_NE(NULL, strstr(rdmareg_last_error(), "limit of 16384"));
	ASSERT_OK(PREREGISTER(buf + 2 * PAGE, PAGE, 0, &kept));
	EXPECT_FAILS(PREREGISTER(buf + 3 * PAGE, PAGE, 0, &refused), ENOSPC,
		     CACHE_FULL);
	EXPECT_NE(NULL, strstr(rdmareg_last_error(), "limit of 2"));
	EXPECT_EQ(-EFAULT, PREREGISTER(QUIET_AREA, PAGE, 0, &refused));
	EXPECT_EQ(-EINVAL, PREREGISTER(buf + 1, 0, 0, &refused));
	EXPECT_EQ(3 * PAGE, cache_pin());

	EXPECT_TRUE(cached_close(&self->c));
	EXPECT_EQ(2, kept.releases);
	EXPECT_EQ(0, refused.releases);
}

TEST_HARNESS_MAIN
