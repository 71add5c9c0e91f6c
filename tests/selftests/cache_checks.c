// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the check after a fired watch keeps, what it drops, and what it leaves alone. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "lib/leases.h"
#include "lib/site.h"

#define HUGE_POOL "/proc/sys/vm/nr_hugepages"

static uint8_t *map_file(void *at, int fd, size_t length, int flags)
{
	uint8_t *buf = mmap(at, length, READ_WRITE,
			    flags | (at ? MAP_FIXED : 0), fd, 0);

	if (buf == MAP_FAILED)
		fatal("cannot map a file");
	return buf;
}

static int new_file(size_t length, unsigned int flags)
{
	int fd = memfd_create("checks", flags);

	if (fd < 0 || ftruncate(fd, length))
		fatal("cannot make a file");
	return fd;
}

static bool fork_and_exec(void)
{
	pid_t child = fork_or_die();

	if (!child)
		_exit(execlp("true", "true", NULL));
	return child_succeeded(child);
}

/* Fires the watches on a range, and at no time takes a right away. */
static void disturb(void *buf, size_t length)
{
	if (mprotect(buf, length, READ_WRITE | PROT_EXEC) ||
	    mprotect(buf, length, READ_WRITE))
		fatal("cannot change a protection");
}

static size_t resident(void *buf, size_t length)
{
	unsigned char pages[HUGE_PAGE / PAGE];
	size_t count = 0;

	if (mincore(buf, length, pages))
		fatal("mincore() failed");
	for (size_t i = 0; i < length / PAGE; i++)
		count += pages[i] & 1;
	return count;
}

TEST_F(cache, a_preregistered_key_that_a_peer_has_lives_through_fork_and_exec)
{
	uint8_t *thp = buffer_reserve(2 * HUGE_PAGE);
	struct rdmareg_lease lease;
	uint8_t *kinds[5];

	rig_write(HUGE_POOL, "4");
	thp += -(uintptr_t)thp % HUGE_PAGE;
	ASSERT_EQ(0, madvise(thp, HUGE_PAGE, MADV_HUGEPAGE));
	kinds[0] = buffer_reserve(HUGE_PAGE);
	kinds[1] = thp;
	kinds[2] = map_file(NULL, new_file(HUGE_PAGE, 0), HUGE_PAGE,
			    MAP_SHARED);
	kinds[3] = map_file(NULL, new_file(HUGE_PAGE, MFD_HUGETLB), HUGE_PAGE,
			    MAP_SHARED);
	kinds[4] = map_file(NULL, new_file(HUGE_PAGE, MFD_HUGETLB), HUGE_PAGE,
			    MAP_PRIVATE);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		uint8_t *buf = kinds[i], *last = buf + HUGE_PAGE - PAGE;
		bool shared = i == 2 || i == 3;
		struct key key;

		if (!shared && rig_copies_pinned_pages())
			continue;
		ASSERT_OK(rdmareg_cache_preregister(self->c.cache, buf,
						    HUGE_PAGE, ACCESS_RW, NULL,
						    NULL));
		GET_HIT(last, PAGE, ACCESS_RW, &lease);
		key = lease_key(&lease, last, PAGE);
		PUT(&lease);

		ASSERT_TRUE(fork_and_exec());
		disturb(buf, HUGE_PAGE);
		/* MADV_DONTNEED came to hugetlb late. */
		if (shared && (i != 3 || !rig_kernel_before("5.18")))
			ASSERT_EQ(0, madvise(buf, HUGE_PAGE, MADV_DONTNEED));
		EXPECT_STAT(0, stale);
		pattern_fill(last, PAGE, i);
		EXPECT_ALIVE(key);
		EXPECT_TRUE(remote_writes(&self->c, key));
		GET_HIT(last, PAGE, ACCESS_RW, &lease);
		EXPECT_EQ(key.rkey, lease.rkey);
		PUT(&lease);
	}
	/* The pool shrinks as soon as these pages are free. */
	rig_write(HUGE_POOL, "0");
}

TEST_F(cache, a_key_that_was_kept_still_ends_at_the_next_real_change)
{
	uint8_t *buf = QUIET_AREA;
	struct rdmareg_lease lease;

	if (rig_copies_pinned_pages())
		SKIP(return, "on this kernel, mprotect() is a real change");
	remap(buf, 100 * PAGE, 1);
	EXPECT_MISS(buf, 100 * PAGE, ACCESS_LOCAL);
	for (int i = 0; i < 3; i++) {
		disturb(buf, 100 * PAGE);
		EXPECT_HIT(buf, 100 * PAGE, ACCESS_LOCAL);
	}
	remap(buf + 99 * PAGE, PAGE, 2);
	EXPECT_TRUE(eventually(!cache_pin()));
	GET_MISS(buf + 99 * PAGE, PAGE, ACCESS_LOCAL, &lease);
	EXPECT_TRUE(lkey_reads(&self->c, &lease, buf + 99 * PAGE, PAGE));
}

TEST_F(cache, a_check_fills_no_hole)
{
	int fd = new_file(4 * PAGE, 0), other = new_file(4 * PAGE, 0);
	uint8_t *shared = map_file(NULL, fd, 4 * PAGE, MAP_SHARED);
	uint8_t *copied = map_file(NULL, other, 4 * PAGE, MAP_PRIVATE);
	const int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
	uint8_t *anon = buffer_reserve(4 * PAGE);

	/* The thread checks while the hole is still being made. */
	for (int i = 0; i < 30; i++) {
		EXPECT_MISS(anon, 4 * PAGE, ACCESS_LOCAL);
		EXPECT_MISS(shared, 4 * PAGE, ACCESS_LOCAL);
		EXPECT_MISS(copied, 4 * PAGE, ACCESS_LOCAL);
		ASSERT_EQ(0, madvise(anon, 4 * PAGE, MADV_DONTNEED));
		ASSERT_EQ(0, fallocate(fd, punch, 0, 4 * PAGE));
		ASSERT_EQ(0, fallocate(other, punch, 0, 4 * PAGE));
		ASSERT_EQ(0, madvise(copied, 4 * PAGE, MADV_DONTNEED));
		EXPECT_STAT(0, entries);
		ASSERT_EQ(0, resident(anon, 4 * PAGE));
		ASSERT_EQ(0, resident(shared, 4 * PAGE));
		ASSERT_EQ(0, resident(copied, 4 * PAGE));
	}
}

TEST_F(cache, the_same_frame_is_not_enough_once_its_mapping_is_private)
{
	int fd = new_file(PAGE, 0);
	uint8_t *buf = map_file(QUIET_AREA, fd, PAGE, MAP_SHARED);
	uint8_t *file = map_file(NULL, fd, PAGE, MAP_SHARED);
	struct rdmareg_lease lease;

	REOPEN(.flags = NO_THREAD);
	pattern_fill(buf, PAGE, 1);
	EXPECT_MISS(buf, PAGE, 0);
	EXPECT_MISS(buf, PAGE, ACCESS_LOCAL);
	map_file(buf, fd, PAGE, MAP_PRIVATE);
	ASSERT_TRUE(pattern_matches(buf, PAGE, 1));
	EXPECT_EQ(2, rdmareg_cache_reap(self->c.cache));

	/* The check has not copied the page, so it still follows the file. */
	pattern_fill(file, PAGE, 2);
	EXPECT_TRUE(pattern_matches(buf, PAGE, 2));
	GET_MISS(buf, PAGE, ACCESS_LOCAL, &lease);
	EXPECT_TRUE(lkey_writes(&self->c, &lease, buf, PAGE));
	EXPECT_TRUE(pattern_matches(file, PAGE, 2));
}

TEST_F(cache, only_the_keys_whose_right_the_mapping_has_lost_are_dropped)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	struct rdmareg_lease lease;

	EXPECT_MISS(buf, 2 * PAGE, 0);
	EXPECT_MISS(buf, 2 * PAGE, ACCESS_LOCAL);
	ASSERT_EQ(0, mprotect(buf + PAGE, PAGE, PROT_READ));
	EXPECT_EQ(-EFAULT, TRY_GET(buf, 2 * PAGE, ACCESS_LOCAL, &lease));
	EXPECT_HIT(buf, 2 * PAGE, 0);
	ASSERT_EQ(0, mprotect(buf + PAGE, PAGE, PROT_NONE));
	EXPECT_STAT(0, pinned_bytes);
}

struct storm {
	uint8_t *buf;
	atomic_bool stop;
};

static void *keep_disturbing(void *arg)
{
	struct storm *storm = arg;

	while (!storm->stop)
		disturb(storm->buf, 64 * PAGE);
	return NULL;
}

/* Freed frames come straight back, and checks of the long range are under way. */
TEST_F(cache, no_change_is_missed_among_checks)
{
	struct storm storm = { .buf = buffer_new(64 * PAGE, 1) };
	struct rdmareg_lease lease;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, keep_disturbing, &storm));
	for (int i = 0; i < 100; i++) {
		uint8_t *page = storm.buf + i % 2 * PAGE;

		ASSERT_OK(TRY_GET(storm.buf, 64 * PAGE, ACCESS_LOCAL, &lease));
		PUT(&lease);
		ASSERT_EQ(0, madvise(page, PAGE, MADV_DONTNEED));
		pattern_fill(page, 64, i + 2);
		ASSERT_OK(TRY_GET(page, 64, ACCESS_LOCAL, &lease));
		ASSERT_TRUE(lkey_reads(&self->c, &lease, page, 64));
		PUT(&lease);
	}
	storm.stop = true;
	ASSERT_EQ(0, pthread_join(thread, NULL));
}

/* libibverbs takes this call only before its first registration. */
TEST(with_ibv_fork_init_a_buffer_hits_and_a_child_inherits_it)
{
	uint8_t *buf = buffer_new(MIB, 1) + 64 * KIB;
	struct rdmareg_lease lease;
	struct cached c;
	pid_t child;

	ASSERT_EQ(0, ibv_fork_init());
	ASSERT_TRUE(cached_open(&c, true, NULL));
	pattern_fill(buf, 64 * KIB, 2);
	for (int i = 0; i < 200; i++) {
		ASSERT_OK(rdmareg_cache_get(c.cache, buf, 64 * KIB,
					    ACCESS_LOCAL, &lease));
		ASSERT_OK(rdmareg_cache_put(c.cache, &lease));
	}
	EXPECT_EQ(199, cached_stats(&c).hits);

	child = fork_or_die();
	if (!child)
		_exit(!pattern_matches(buf, 64 * KIB, 2));
	EXPECT_TRUE(child_succeeded(child));
	ASSERT_OK(rdmareg_cache_get(c.cache, buf, 64 * KIB, ACCESS_LOCAL,
				    &lease));
	EXPECT_TRUE(lkey_writes(&c, &lease, buf, 64 * KIB));
}

static struct rdmareg_cache *parents_cache;
static int destroyed = -1;

static void destroy_parents_cache(void)
{
	alarm(10 * rig_slowdown());
	destroyed = rdmareg_cache_destroy(parents_cache);
}

/* The handler is older than the library's, and so runs first in the child. */
TEST(a_programs_fork_handler_can_destroy_the_parents_cache)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct cached c;
	pid_t child;

	ASSERT_EQ(0, pthread_atfork(NULL, NULL, destroy_parents_cache));
	ASSERT_TRUE(cached_open(&c, true, NULL));
	parents_cache = c.cache;
	EXPECT_TRUE(cache_misses(&c, buf, PAGE, 0));
	child = fork_or_die();
	if (!child)
		_exit(destroyed != 0);
	EXPECT_TRUE(child_succeeded(child));
	EXPECT_TRUE(cache_hits(&c, buf, PAGE, 0));
}

TEST_HARNESS_MAIN
