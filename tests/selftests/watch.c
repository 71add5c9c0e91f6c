// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Watches, by their ioctls. The cache's tests try each way to change a page. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "lib/fixtures.h"
#include "lib/raw.h"

#define SLOTS 1000
#define TABLE_SIZE (2 * PAGE)

FIXTURE(watch) {
	int fd;
	const volatile struct rdmareg_watch_table *table;
	uint8_t *buf;
	struct call call;
};

static int make_table(int fd, struct call *call, uint32_t slots)
{
	call_init(call, RDMAREG_IOC_WATCH_TABLE, 0);
	call->watch_table.slots = slots;
	return call_make(fd, call);
}

static int set(int fd, struct call *call, uint32_t slot, void *addr,
	       uint64_t length)
{
	call_init(call, RDMAREG_IOC_WATCH, 0);
	call->watch.slot = slot;
	call->watch.addr = (uintptr_t)addr;
	call->watch.length = length;
	return call_make(fd, call);
}

/* Returns the next slot that fired, or -1. */
static int take(int fd)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_WATCH_EVENTS, 0);
	call_must(fd, &call);
	return call.watch_events.out_count ? (int)call.data.slot : -1;
}

static bool readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1;
}

static int map_error(int fd, size_t length, int prot, int flags, off_t offset)
{
	return mmap(NULL, length, prot, flags, fd, offset) == MAP_FAILED ?
		       errno :
		       0;
}

#define EXPECT_GIVES(ret, errnum, cause) \
	EXPECT_TRUE(call_gave(&self->call, ret, errnum, RDMAREG_CAUSE_##cause))

FIXTURE_SETUP(watch)
{
	self->fd = raw_open_watch();
	self->buf = buffer_new(4 * PAGE, 1);
	ASSERT_EQ(0, make_table(self->fd, &self->call, SLOTS));
	self->table = mmap(NULL, TABLE_SIZE, PROT_READ, MAP_SHARED, self->fd,
			   0);
	ASSERT_NE(MAP_FAILED, self->table);
}

FIXTURE_TEARDOWN(watch)
{
}

TEST_F(watch, fires_once_for_its_own_range_and_is_reported_once)
{
	uint64_t generation;

	ASSERT_EQ(0, set(self->fd, &self->call, SLOTS - 1, self->buf + PAGE + 1,
			 PAGE));
	generation = self->call.watch.out_generation;
	ASSERT_EQ(0, munmap(self->buf, PAGE));
	ASSERT_EQ(0, munmap(self->buf + 3 * PAGE, PAGE));
	EXPECT_EQ(generation, self->table->words[SLOTS - 1]);
	EXPECT_FALSE(readable(self->fd));

	ASSERT_EQ(0, munmap(self->buf + 2 * PAGE, PAGE));
	EXPECT_NE(generation, self->table->words[SLOTS - 1]);
	ASSERT_EQ(0, munmap(self->buf + PAGE, PAGE));
	EXPECT_EQ(1, self->table->events);
	EXPECT_TRUE(readable(self->fd));
	EXPECT_EQ(SLOTS - 1, take(self->fd));
	EXPECT_EQ(-1, take(self->fd));
	EXPECT_FALSE(readable(self->fd));
}

TEST_F(watch, a_slot_that_is_set_again_forgets_its_range_and_its_value)
{
	uint64_t first, second;

	ASSERT_EQ(0, set(self->fd, &self->call, 0, self->buf, PAGE));
	first = self->call.watch.out_generation;
	ASSERT_EQ(0, set(self->fd, &self->call, 0, self->buf + PAGE, PAGE));
	second = self->call.watch.out_generation;
	EXPECT_GT(second, first);
	ASSERT_EQ(0, munmap(self->buf, PAGE));
	EXPECT_EQ(second, self->table->words[0]);

	ASSERT_EQ(0, set(self->fd, &self->call, 0, NULL, 0));
	EXPECT_GT(self->table->words[0], second);
	ASSERT_EQ(0, munmap(self->buf + PAGE, PAGE));
	EXPECT_EQ(0, self->table->events);
}

TEST_F(watch, each_bad_argument_has_its_cause)
{
	struct call *call = &self->call;
	int bare = raw_open_watch();

	EXPECT_GIVES(set(self->fd, call, SLOTS, self->buf, 1), EINVAL,
		     BAD_SLOT);
	EXPECT_GIVES(set(self->fd, call, 0, self->buf, UINT64_MAX), EOVERFLOW,
		     WRAPS);
	if (UINTPTR_MAX > UINT32_MAX)
		EXPECT_GIVES(set(self->fd, call, 0, self->buf + (1ULL << 60),
				 1),
			     EFAULT, NOT_MAPPED);
	EXPECT_GIVES(make_table(self->fd, call, 1), EEXIST, HAS_WATCH_TABLE);
	EXPECT_GIVES(set(bare, call, 0, self->buf, 1), ENXIO, NO_WATCH_TABLE);
	EXPECT_GIVES(make_table(bare, call, 0), EINVAL, ZERO_LENGTH);
	EXPECT_GIVES(make_table(bare, call, RDMAREG_WATCH_MAX_SLOTS + 1),
		     EINVAL, BAD_SLOT);
	EXPECT_EQ(ENXIO, map_error(bare, PAGE, PROT_READ, MAP_SHARED, 0));
	EXPECT_EQ(0, make_table(bare, call, RDMAREG_WATCH_MAX_SLOTS));
}

TEST_F(watch, the_table_cannot_be_written_or_overrun)
{
	int fd = self->fd;

	EXPECT_EQ(EACCES,
		  map_error(fd, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, 0));
	EXPECT_EQ(EINVAL, map_error(fd, PAGE, PROT_READ, MAP_PRIVATE, 0));
	EXPECT_EQ(EINVAL,
		  map_error(fd, TABLE_SIZE + 1, PROT_READ, MAP_SHARED, 0));
	EXPECT_EQ(EINVAL, map_error(fd, PAGE, PROT_READ, MAP_SHARED, PAGE));
	EXPECT_EQ(-1,
		  mprotect((void *)self->table, PAGE, PROT_READ | PROT_WRITE));
	EXPECT_EQ(-1, madvise((void *)self->table, PAGE, MADV_DOFORK));
}

TEST_F(watch, a_child_has_no_table_and_cannot_get_one)
{
	pid_t pid = fork_or_die();

	if (!pid)
		_exit(!msync((void *)self->table, PAGE, MS_ASYNC) ||
		      map_error(self->fd, PAGE, PROT_READ, MAP_SHARED, 0) !=
			      EPERM ||
		      set(self->fd, &self->call, 0, self->buf, 1) != -EPERM);
	EXPECT_TRUE(child_succeeded(pid));
}

TEST_F(watch, the_mapping_keeps_watches_working_after_the_close)
{
	ASSERT_EQ(0, set(self->fd, &self->call, 0, self->buf, PAGE));
	close(self->fd);
	ASSERT_EQ(0, munmap(self->buf, PAGE));
	EXPECT_EQ(1, self->table->events);
}

static uint64_t frames(int fd, unsigned int nr)
{
	struct call call;

	call_init(&call, nr, 0);
	call_must(fd, &call);
	return call.frames.out_generation;
}

#define RECORD() frames(self->fd, RDMAREG_IOC_WATCH_RECORD)
#define CHECK() frames(self->fd, RDMAREG_IOC_WATCH_CHECK)

TEST_F(watch, only_a_record_that_no_event_overtook_lets_a_check_succeed)
{
	uint64_t first, second;

	EXPECT_EQ(0, RECORD());
	EXPECT_EQ(0, CHECK());
	ASSERT_EQ(0, set(self->fd, &self->call, 0, self->buf, PAGE));
	ASSERT_EQ(0, mprotect(self->buf, PAGE, PROT_READ));
	EXPECT_EQ(0, RECORD());
	EXPECT_EQ(0, CHECK());

	ASSERT_EQ(0, set(self->fd, &self->call, 0, self->buf, PAGE));
	first = RECORD();
	EXPECT_EQ(self->call.watch.out_generation, first);
	EXPECT_EQ(first, CHECK());
	ASSERT_EQ(0, mprotect(self->buf, PAGE, PROT_READ | PROT_WRITE));
	second = CHECK();
	EXPECT_GT(second, first);
	EXPECT_EQ(second, self->table->words[0]);

	/* A verdict is final, even if the page comes back. */
	ASSERT_EQ(0, mprotect(self->buf, PAGE, PROT_NONE));
	EXPECT_EQ(0, CHECK());
	ASSERT_EQ(0, mprotect(self->buf, PAGE, PROT_READ));
	EXPECT_EQ(0, CHECK());
}

TEST_F(watch, a_record_faults_nothing_in)
{
	ASSERT_EQ(0, set(self->fd, &self->call, 0, buffer_reserve(PAGE), PAGE));
	call_init(&self->call, RDMAREG_IOC_WATCH_RECORD, 0);
	EXPECT_GIVES(call_make(self->fd, &self->call), EFAULT, NOT_PINNABLE);
}

struct racer {
	FIXTURE_DATA(watch) * self;
	pthread_barrier_t barrier;
	atomic_int late;
};

#define RACES 1000
#define RACING_SLOTS 4

/* Every slot watches the page, so the two threads overtake each other. */
static void race_once(struct racer *racer, uint64_t round)
{
	pthread_barrier_wait(&racer->barrier);
	madvise(racer->self->buf, PAGE, MADV_DONTNEED);
	racer->late += racer->self->table->events != RACING_SLOTS * round;
	pthread_barrier_wait(&racer->barrier);
}

static void *race(void *arg)
{
	for (uint64_t round = 1; round <= RACES; round++)
		race_once(arg, round);
	return NULL;
}

TEST_F(watch, the_count_has_moved_when_either_of_two_changes_returns)
{
	struct racer racer = { .self = self };
	pthread_t thread;

	pthread_barrier_init(&racer.barrier, NULL, 2);
	ASSERT_EQ(0, pthread_create(&thread, NULL, race, &racer));
	for (uint64_t round = 1; round <= RACES; round++) {
		for (int slot = 0; slot < RACING_SLOTS; slot++)
			ASSERT_EQ(0, set(self->fd, &self->call, slot, self->buf,
					 PAGE));
		race_once(&racer, round);
	}
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_EQ(0, racer.late);
}

TEST_HARNESS_MAIN
