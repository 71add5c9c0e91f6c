// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A hit makes no system call, allocates nothing and waits for no miss. It writes
 * nothing that hits on other buffers write.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "lib/leases.h"

#define PAGES 256

static __thread unsigned long allocations;

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *old, size_t size) __asm__("__libc_realloc");

void *malloc(size_t size)
{
	allocations++;
	return glibc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	allocations++;
	return glibc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	allocations++;
	return glibc_realloc(old, size);
}

/* Applies @action to each of this thread's system calls, except its exit. */
static int filter_calls(uint32_t action, unsigned int flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, action),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };
	int ret = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
			  &program);

	if (ret < 0)
		fatal("cannot filter system calls");
	return ret;
}

struct worker {
	struct rdmareg_cache *cache;
	uint8_t *buf;
	unsigned long allocations;
	int failures;
	atomic_int listener;
	atomic_bool done;
};

static int get_and_put(struct rdmareg_cache *cache, void *addr)
{
	struct rdmareg_lease lease;

	return rdmareg_cache_get(cache, addr, 1, ACCESS_LOCAL, &lease) ?:
		       rdmareg_cache_put(cache, &lease);
}

/* The first hit on each page searches the tree, and the second does not. */
static void *hit_with_calls_forbidden(void *arg)
{
	struct worker *worker = arg;

	filter_calls(SECCOMP_RET_KILL_PROCESS, 0);
	allocations = 0;
	for (int i = 0; i < 2 * PAGES; i++)
		worker->failures += !!get_and_put(worker->cache,
						  worker->buf + i / 2 * PAGE);
	worker->allocations = allocations;
	/* Returning would make calls of libc's own. */
	syscall(SYS_exit, 0);
	return NULL;
}

TEST_F(cache, a_hit_makes_no_system_call_and_no_allocation)
{
	struct worker worker = { .buf = buffer_reserve(PAGES * PAGE) };
	pthread_t thread;

	/* The miss shows that the library's allocations are counted. */
	worker.cache = self->c.cache;
	allocations = 0;
	EXPECT_MISS(worker.buf, PAGES * PAGE, ACCESS_LOCAL);
	EXPECT_LT(0, allocations);

	ASSERT_EQ(0, pthread_create(&thread, NULL, hit_with_calls_forbidden,
				    &worker));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_EQ(0, worker.failures);
	EXPECT_EQ(0, worker.allocations);
	EXPECT_STAT(2 * PAGES, hits);
}

TEST_F(cache, hits_on_different_buffers_write_different_cache_lines)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1), *before;
	struct rdmareg_lease leases[2];
	size_t size;

	/* The smallest cache has the smallest table before its entries. */
	REOPEN(.flags = NO_THREAD, .max_entries = 2);
	for (int i = 0; i < 2; i++)
		EXPECT_MISS(buf + i * PAGE, PAGE, ACCESS_LOCAL);
	size = malloc_usable_size(self->c.cache);
	before = memcpy(buffer_reserve(size), self->c.cache, size);
	for (int i = 0; i < 2; i++) {
		ASSERT_OK(TRY_GET(buf + i * PAGE, PAGE, ACCESS_LOCAL,
				  &leases[i]));
		EXPECT_EQ(0, (uintptr_t)leases[i].private_entry % 128);
		PUT(&leases[i]);
	}
	EXPECT_TRUE(bytes_match(self->c.cache, before, size));
	EXPECT_STAT(2, hits);
}

#define RACING_HITS 20000

static void *hit_one_page(void *arg)
{
	struct worker *worker = arg;

	for (int i = 0; i < RACING_HITS; i++)
		worker->failures += !!get_and_put(worker->cache, worker->buf);
	return NULL;
}

TEST_F(cache,
       every_hit_of_every_thread_is_counted_even_after_its_entry_has_gone)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	struct worker workers[3];
	pthread_t threads[3];

	for (int i = 0; i < 2; i++)
		EXPECT_MISS(buf + i * PAGE, PAGE, ACCESS_LOCAL);
	for (int i = 0; i < 3; i++) {
		workers[i] = (struct worker){ .cache = self->c.cache,
					      .buf = buf + i % 2 * PAGE };
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, hit_one_page,
					    &workers[i]));
	}
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
		EXPECT_EQ(0, workers[i].failures);
	}
	ASSERT_OK(rdmareg_cache_flush(self->c.cache));
	EXPECT_MISS(buf, PAGE, ACCESS_LOCAL);
	EXPECT_STAT(3 * RACING_HITS, hits);
	EXPECT_STAT(3, misses);
}

/* A plain miss, one that evicts, and one that reaps. */
static void *miss_step_by_step(void *arg)
{
	struct worker *worker = arg;

	worker->listener = filter_calls(SECCOMP_RET_USER_NOTIF,
					SECCOMP_FILTER_FLAG_NEW_LISTENER);
	worker->failures += !!get_and_put(worker->cache, worker->buf);
	worker->failures += !!get_and_put(worker->cache, worker->buf + PAGE);
	remap(worker->buf + PAGE, PAGE, 2);
	worker->failures += !!get_and_put(worker->cache, worker->buf + PAGE);
	worker->done = true;
	syscall(SYS_exit, 0);
	return NULL;
}

TEST_F(cache, hits_go_on_while_a_miss_is_held_in_each_of_its_system_calls)
{
	struct worker worker = { .buf = buffer_new(2 * PAGE, 1) };
	uint8_t *hot = buffer_new(PAGES * PAGE, 2);
	struct rdmareg_lease held, lease;
	int stops = 0, ioctls = 0;
	pthread_t thread;

	REOPEN(.flags = NO_THREAD, .max_entries = 2);
	worker.cache = self->c.cache;
	GET_MISS(hot, PAGES * PAGE, ACCESS_LOCAL, &held);
	ASSERT_EQ(0, pthread_create(&thread, NULL, miss_step_by_step, &worker));
	ASSERT_TRUE(eventually(worker.listener));

	while (!worker.done) {
		struct pollfd stopped = { worker.listener, POLLIN, 0 };
		struct seccomp_notif_resp go_on = {
			.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE
		};
		uint8_t *page = hot + stops % PAGES * PAGE;
		struct seccomp_notif call = {};

		if (poll(&stopped, 1, 10) != 1 || !(stopped.revents & POLLIN))
			continue;
		ASSERT_EQ(0,
			  ioctl(stopped.fd, SECCOMP_IOCTL_NOTIF_RECV, &call));
		stops++;
		ioctls += call.data.nr == SYS_ioctl;

		ASSERT_OK(get_and_put(worker.cache, page));
		ASSERT_OK(TRY_GET(page, PAGE, ACCESS_LOCAL, &lease));
		EXPECT_EQ(held.lkey, lease.lkey);
		EXPECT_TRUE(lkey_reads(&self->c, &lease, page, 64));
		PUT(&lease);
		go_on.id = call.id;
		ASSERT_EQ(0,
			  ioctl(stopped.fd, SECCOMP_IOCTL_NOTIF_SEND, &go_on));
	}
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_EQ(0, worker.failures);
	EXPECT_LE(6, ioctls);
	EXPECT_STAT(2 * stops, hits);
	EXPECT_STAT(1, evicted);
	EXPECT_STAT(1, stale);
}

TEST_HARNESS_MAIN
