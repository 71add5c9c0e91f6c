// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * With default flags a long remote get hits, and its key still has exactly the bytes,
 * the rights and the lifetime of its lease.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mount.h>

#include "lib/leases.h"
#include "lib/site.h"

#define LENGTH LENT_LENGTH

/* How many times the kernel has pinned a page since it booted. */
static long pins_taken(void)
{
	long count = -1;
	char line[128];
	FILE *file;

	rig_write("/proc/sys/vm/stat_refresh", "1");
	file = fopen("/proc/vmstat", "re");
	while (file && fgets(line, sizeof(line), file))
		if (sscanf(line, "nr_foll_pin_acquired %ld", &count) == 1)
			break;
	if (count < 0)
		fatal("cannot read the count of pins");
	fclose(file);
	return count;
}

static struct key long_key(const struct rdmareg_lease *lease, void *addr)
{
	return lease_key(lease, addr, LENGTH);
}

TEST_F(cache, a_hit_pins_nothing_and_reaches_exactly_its_bytes_until_the_put)
{
	uint8_t *buf = buffer_new(LENGTH + PAGE, 1) + 100;
	struct cached *c = &self->c;
	struct rdmareg_lease lease;
	struct key key;
	long pins;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	EXPECT_MISS(buf, LENGTH, ACCESS_RW);
	pins = pins_taken();
	GET_HIT(buf, LENGTH, ACCESS_RW, &lease);
	EXPECT_EQ(pins, pins_taken());
	EXPECT_EQ(lease.rkey, variant->verbs ?
				      lease.mr->rkey :
				      rdmareg_region_rkey(lease.region));
	EXPECT_EQ(NULL, variant->verbs ? (void *)lease.region : lease.mr);

	key = long_key(&lease, buf);
	EXPECT_TRUE(remote_writes(c, key));
	EXPECT_TRUE(remote_reads(c, key_tail(key)));
	EXPECT_TRUE(lkey_writes(c, &lease, buf, 64));
	EXPECT_TRUE(remote_is_dead(c, key_slice(key, -1, 1)));
	EXPECT_TRUE(remote_is_dead(c, key_slice(key, LENGTH, 1)));
	PUT(&lease);
	EXPECT_TRUE(remote_is_dead(c, key_head(key)));
	EXPECT_EQ(LENGTH + PAGE, cache_pin());
	EXPECT_STAT(LENGTH + PAGE, pinned_bytes);

	/* The next lease does not revive the key. */
	GET_HIT(buf, LENGTH, ACCESS_RW, &lease);
	EXPECT_TRUE(remote_is_dead(c, key_head(key)));
	if (variant->verbs) {
		/* Nor is the rkey of the parent MR of any use. */
		key.rkey = lease.lkey;
		EXPECT_TRUE(remote_is_dead(c, key_head(key)));
	}
	PUT(&lease);
	EXPECT_TRUE(cached_close(c));
}

TEST_F(cache, a_hit_has_exactly_its_rights)
{
	uint8_t *buf = buffer_new(LENGTH, 1);
	struct rdmareg_lease reader, writer;
	struct cached *c = &self->c;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	EXPECT_MISS(buf, LENGTH, ACCESS_RW);
	EXPECT_MISS(buf, LENGTH, ACCESS_READ);
	EXPECT_MISS(buf, LENGTH, ACCESS_WRITE);
	GET_HIT(buf, LENGTH, ACCESS_READ, &reader);
	GET_HIT(buf, LENGTH, ACCESS_WRITE, &writer);
	EXPECT_TRUE(remote_reads(c, key_tail(long_key(&reader, buf))));
	EXPECT_TRUE(remote_cannot_write(c, key_tail(long_key(&reader, buf))));
	EXPECT_TRUE(remote_writes(c, key_tail(long_key(&writer, buf))));
	EXPECT_TRUE(remote_cannot_read(c, key_tail(long_key(&writer, buf))));
	EXPECT_EQ(-EINVAL,
		  TRY_GET(buf, LENGTH, RDMAREG_ACCESS_REMOTE_WRITE, &reader));
}

TEST_F(cache, a_part_of_a_buffer_reaches_only_that_part)
{
	uint8_t *buf = buffer_new(2 * LENGTH, 1), *part = buf + PAGE + 7;
	struct rdmareg_lease lease;
	struct key key;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	EXPECT_MISS(buf, 2 * LENGTH, ACCESS_RW);
	ASSERT_TRUE((variant->verbs ? get_misses : get_hits)(&self->c, part,
							     LENGTH, ACCESS_RW,
							     &lease));
	key = long_key(&lease, part);
	EXPECT_TRUE(remote_writes(&self->c, key_head(key)));
	EXPECT_TRUE(remote_writes(&self->c, key_tail(key)));
	EXPECT_TRUE(remote_cannot_write(&self->c, key_slice(key, -1, 1)));
	EXPECT_TRUE(remote_cannot_write(&self->c, key_slice(key, LENGTH, 1)));
	PUT(&lease);
}

TEST_F(cache, two_leases_of_a_buffer_share_its_pin_but_not_their_keys)
{
	uint8_t *buf = buffer_new(LENGTH, 1);
	struct rdmareg_lease first, second;
	struct key keys[2];

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	GET_MISS(buf, LENGTH, ACCESS_RW, &first);
	GET_HIT(buf, LENGTH, ACCESS_RW, &second);
	EXPECT_EQ(LENGTH, cache_pin());
	keys[0] = key_head(long_key(&first, buf));
	keys[1] = key_head(long_key(&second, buf));
	EXPECT_ALIVE(keys[0]);
	PUT(&first);
	EXPECT_TRUE(remote_is_dead(&self->c, keys[0]));
	EXPECT_TRUE(remote_writes(&self->c, keys[1]));
	EXPECT_FAILS(rdmareg_cache_destroy(self->c.cache), EBUSY, LEASED);
	PUT(&second);
	EXPECT_TRUE(remote_is_dead(&self->c, keys[1]));
}

TEST_F(cache, a_lent_key_outlives_its_entry_and_keeps_the_old_pages)
{
	uint8_t *buf = buffer_new(LENGTH, 1), old[64];
	struct rdmareg_lease invalidated, stale, fresh;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	memcpy(old, buf, sizeof(old));
	GET_MISS(buf, LENGTH, ACCESS_RW, &invalidated);
	ASSERT_OK(rdmareg_cache_invalidate(self->c.cache, buf, 1));
	GET_MISS(buf, LENGTH, ACCESS_RW, &stale);
	remap(buf, PAGE, 2);
	GET_MISS(buf, LENGTH, ACCESS_RW, &fresh);
	EXPECT_TRUE(rkey_reads(&self->c, &invalidated, old, sizeof(old)));
	EXPECT_TRUE(rkey_reads(&self->c, &stale, old, sizeof(old)));
	EXPECT_TRUE(rkey_reads(&self->c, &fresh, buf, sizeof(old)));
	PUT(&invalidated);
	PUT(&stale);
	PUT(&fresh);
	EXPECT_STAT(1, stale);
	EXPECT_EQ(LENGTH, cache_pin());
	ASSERT_OK(rdmareg_cache_flush(self->c.cache));
	EXPECT_EQ(0, cache_pin());
}

TEST_F(cache, idle_parents_are_evicted_and_one_that_cannot_stay_is_not_made)
{
	uint8_t *buf = buffer_new(3 * LENGTH, 1);
	struct rdmareg_lease held;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	REOPEN(.max_bytes = 2 * LENGTH);
	GET_MISS(buf, LENGTH, ACCESS_RW, &held);
	EXPECT_MISS(buf + LENGTH, LENGTH, ACCESS_RW);
	EXPECT_MISS(buf + 2 * LENGTH, LENGTH, ACCESS_RW);
	EXPECT_STAT(1, evicted);
	EXPECT_ALIVE(key_head(long_key(&held, buf)));
	PUT(&held);
	EXPECT_HIT(buf, LENGTH, ACCESS_RW);
	EXPECT_MISS(buf, 3 * LENGTH, ACCESS_RW);
	EXPECT_STAT(1, uncached);
	EXPECT_EQ(2 * LENGTH, cache_pin());
}

TEST_F(cache, overlapping_gets_pin_a_small_multiple_of_their_buffer)
{
	uint8_t *buf = buffer_new(LENGTH + 12 * PAGE, 1);

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	for (size_t i = 0; i < 12; i++) {
		struct rdmareg_lease lease;

		ASSERT_OK(TRY_GET(buf + i * PAGE, LENGTH, ACCESS_RW, &lease));
		PUT(&lease);
	}
	EXPECT_GE(4 * LENGTH, cache_pin());
	for (size_t i = 8; i < 12; i++)
		EXPECT_HIT(buf + i * PAGE, LENGTH, ACCESS_RW);
}

TEST_F(cache, a_preregistration_takes_over_from_a_parent)
{
	uint8_t *buf = buffer_new(2 * LENGTH, 1);
	struct rdmareg_lease lease;

	EXPECT_MISS(buf, LENGTH, ACCESS_RW);
	ASSERT_OK(rdmareg_cache_preregister(self->c.cache, buf, 2 * LENGTH,
					    ACCESS_RW, NULL, NULL));
	GET_HIT(buf, LENGTH, ACCESS_RW, &lease);
	PUT(&lease);
	EXPECT_ALIVE(key_head(long_key(&lease, buf)));
}

TEST_F(cache, a_child_cannot_end_a_lent_key_and_the_parent_still_hits)
{
	uint8_t *buf = buffer_new(LENGTH, 1);
	struct rdmareg_lease lease;
	struct key key;
	pid_t child;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	GET_MISS(buf, LENGTH, ACCESS_RW, &lease);
	key = key_head(long_key(&lease, buf));
	child = fork_or_die();
	if (!child)
		_exit(rdmareg_cache_put(self->c.cache, &lease) ||
		      rdmareg_cache_destroy(self->c.cache));
	EXPECT_TRUE(child_succeeded(child));
	EXPECT_TRUE(remote_writes(&self->c, key));
	PUT(&lease);
	EXPECT_DEAD(key);
	GET_HIT(buf, LENGTH, ACCESS_RW, &lease);
	EXPECT_TRUE(remote_writes(&self->c, key_head(long_key(&lease, buf))));
	PUT(&lease);
}

#define THREADS 3
#define ROUNDS 8

struct lessee {
	struct cached *c;
	uint8_t *buf;
	struct rdmareg_lease last; /* left for another thread to put */
	bool ok;
};

static void *lease_in_a_loop(void *arg)
{
	struct lessee *l = arg;

	for (int i = 0; i < ROUNDS; i++) {
		struct key key;

		if (!call_succeeded(rdmareg_cache_get(l->c->cache, l->buf,
						      LENGTH, ACCESS_RW,
						      &l->last)))
			return NULL;
		key = key_head(long_key(&l->last, l->buf));
		if (!remote_writes(l->c, key))
			return NULL;
		if (i < ROUNDS - 1 &&
		    (!call_succeeded(rdmareg_cache_put(l->c->cache, &l->last)) ||
		     (i == ROUNDS / 2 && !remote_cannot_write(l->c, key))))
			return NULL;
	}
	l->ok = true;
	return NULL;
}

TEST_F(cache, threads_lend_at_once_and_any_thread_may_put)
{
	uint8_t *buf = buffer_new(2 * LENGTH, 1);
	struct lessee lessees[THREADS];
	pthread_t threads[THREADS];

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	for (int i = 0; i < 2; i++)
		EXPECT_MISS(buf + i * LENGTH, LENGTH, ACCESS_RW);
	for (int i = 0; i < THREADS; i++) {
		lessees[i] = (struct lessee){ .c = &self->c,
					      .buf = buf + i % 2 * LENGTH };
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, lease_in_a_loop,
					    &lessees[i]));
	}
	for (int i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	for (struct lessee *l = lessees; l < lessees + THREADS; l++) {
		ASSERT_TRUE(l->ok);
		PUT(&l->last);
		EXPECT_DEAD(key_head(long_key(&l->last, l->buf)));
	}
	EXPECT_STAT(THREADS * ROUNDS, hits);
	EXPECT_TRUE(cached_close(&self->c));
}

TEST_F(cache, a_key_that_cannot_be_lent_is_registered)
{
	uint8_t *buf = buffer_new(3 * MIB, 1);
	struct cached *c = &self->c;

	EXPECT_TRUE(is_registered(c, buf, 4 * PAGE, ACCESS_RW));
	EXPECT_TRUE(is_registered(c, buf, LENGTH,
				  ACCESS_RW | RDMAREG_ACCESS_MW_BIND));
	/* Not every kernel's rxe has zero-based MRs. */
	if (variant->verbs)
		return;
	EXPECT_TRUE(is_registered(c, buf, LENGTH,
				  ACCESS_RW | RDMAREG_ACCESS_ZERO_BASED));
	/* rxe fast-registers 2 MiB at most. */
	if (!rig_fast_reg_run())
		EXPECT_TRUE(is_registered(c, buf, 3 * MIB, ACCESS_RW));
}

FIXTURE(disk) {
	struct cached c;
};

FIXTURE_SETUP(disk)
{
	ASSERT_TRUE(rig_run("rig-scratch-fs " SITE_DISK " 16M"));
	ASSERT_TRUE(cached_open(&self->c, true, NULL));
}

FIXTURE_TEARDOWN_PARENT(disk)
{
	EXPECT_TRUE(eventually(!umount(SITE_DISK)));
}

TEST_F(disk, a_file_that_is_only_read_is_not_pinned_for_a_window)
{
	int fd = open(SITE_DISK, O_TMPFILE | O_RDWR, 0600);
	uint8_t *map;

	ASSERT_EQ((ssize_t)LENGTH, write(fd, buffer_new(LENGTH, 1), LENGTH));
	map = mmap(NULL, LENGTH, READ_WRITE, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, map);
	ASSERT_TRUE(pattern_matches(map, LENGTH, 1));
	EXPECT_TRUE(is_registered(&self->c, map, LENGTH, ACCESS_READ));
	buffer_free(map, LENGTH);
	close(fd);
}

static bool device_relaxes;

int rdmareg_region_query(struct rdmareg_region *region,
			 struct rdmareg_region_info *info, size_t size)
{
	typeof(rdmareg_region_query) *real = dlsym(RTLD_NEXT,
						   "rdmareg_region_query");
	int ret = real(region, info, size);

	if (!ret && device_relaxes)
		info->access |= RDMAREG_ACCESS_RELAXED_ORDERING;
	return ret;
}

TEST(a_device_that_relaxes_fast_registrations_lends_only_to_relaxed_gets)
{
	const unsigned int relaxed = ACCESS_RW |
				     RDMAREG_ACCESS_RELAXED_ORDERING;
	uint8_t *buf = buffer_new(LENGTH, 1);
	struct cached c;

	if (rig_fast_reg_run())
		SKIP(return, "every region is fast-registered");
	device_relaxes = true;
	ASSERT_TRUE(cached_open(&c, false, NULL));
	for (int i = 0; i < 2; i++)
		EXPECT_TRUE(is_registered(&c, buf, LENGTH, ACCESS_RW));
	EXPECT_TRUE(cache_misses(&c, buf, LENGTH, relaxed));
	EXPECT_TRUE(cache_hits(&c, buf, LENGTH, relaxed));
}

TEST(a_revoked_lease_or_domain_leaves_the_arena_to_the_next_get)
{
	uint8_t *buf = buffer_new(LENGTH, 1);
	struct rdmareg_lease leases[3];
	struct cached c;

	ASSERT_TRUE(cached_open(&c, false, NULL));
	ASSERT_TRUE(get_misses(&c, buf, LENGTH, ACCESS_RW, &leases[0]));
	ASSERT_TRUE(get_hits(&c, buf, LENGTH, ACCESS_RW, &leases[1]));
	ASSERT_OK(rdmareg_region_revoke(leases[0].region));
	EXPECT_TRUE(remote_cannot_read(&c,
				       key_head(long_key(&leases[0], buf))));
	EXPECT_TRUE(rkey_reads(&c, &leases[1], buf, 64));
	ASSERT_OK(rdmareg_domain_revoke(c.pair.owner));
	EXPECT_TRUE(remote_cannot_read(&c,
				       key_head(long_key(&leases[1], buf))));
	ASSERT_TRUE(get_hits(&c, buf, LENGTH, ACCESS_RW, &leases[2]));
	EXPECT_TRUE(rkey_reads(&c, &leases[2], buf, 64));
	for (int i = 0; i < 3; i++)
		EXPECT_OK(rdmareg_cache_put(c.cache, &leases[i]));
}

TEST_HARNESS_MAIN
