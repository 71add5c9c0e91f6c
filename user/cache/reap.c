// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Dropping entries, because they are stale or on request. No get relies on the
 * reaper: it is only what unpins pages that the program has given up.
 */
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cache.h"

#define BATCH 64

static int retire_stale(struct rdmareg_cache *cache, const slot_t *slots,
			int count, struct burial *doomed)
{
	int stale = 0;

	for (int i = 0; i < count; i++) {
		if (!(peek(cache->entries[slots[i]].state) & STATE_LIVE) ||
		    entry_is_fresh(cache, slots[i]))
			continue;
		entry_retire(cache, slots[i], doomed);
		stale++;
	}
	cache->stats.stale += stale;
	return stale;
}

static uint64_t events_of(const struct rdmareg_cache *cache)
{
	return __atomic_load_n(&cache->watches.table->events, __ATOMIC_ACQUIRE);
}

int cache_reap(struct rdmareg_cache *cache)
{
	struct burial doomed = {};
	slot_t slots[BATCH];
	int count, total = 0;
	uint64_t events;

	/* So that nobody goes on while another holds slots that it just took. */
	pthread_mutex_lock(&cache->reap_lock);
	events = events_of(cache);
	do {
		count = watches_take_fired(&cache->watches, slots, BATCH);
		pthread_mutex_lock(&cache->lock);
		total += retire_stale(cache, slots, count, &doomed);
		pthread_mutex_unlock(&cache->lock);
	} while (count == BATCH);
	if (count >= 0)
		cache->events_seen = events;
	pthread_mutex_unlock(&cache->reap_lock);

	bury(cache, &doomed);
	return count < 0 ? count : total;
}

void cache_reap_if_fired(struct rdmareg_cache *cache)
{
	if (events_of(cache) != cache->events_seen)
		cache_reap(cache);
}

static void cache_await_burials(struct rdmareg_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	await_burials(cache);
	pthread_mutex_unlock(&cache->lock);
}

/* The reaper may have claimed a stale entry and not yet unpinned it. */
void cache_reap_and_wait(struct rdmareg_cache *cache)
{
	cache_reap_if_fired(cache);
	cache_await_burials(cache);
}

int rdmareg_cache_reap(struct rdmareg_cache *cache)
{
	int ret = cache_check(cache) ?: cache_reap(cache);

	if (ret < 0)
		return rr_cannot("reap a cache");
	cache_await_burials(cache);
	return ret;
}

static void *reaper(void *arg)
{
	struct rdmareg_cache *cache = arg;
	struct pollfd fds[] = {
		{ .fd = cache->stop_fd, .events = POLLIN },
		{ .fd = cache->watches.fd, .events = POLLIN },
	};

	/* Only a descriptor that was closed behind our back can fail. */
	while (!fds[0].revents && cache_reap(cache) >= 0)
		poll(fds, 2, -1);
	return NULL;
}

int reaper_start(struct rdmareg_cache *cache)
{
	int fd = eventfd(0, EFD_CLOEXEC), ret;
	sigset_t all, old;

	if (fd < 0)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	cache->stop_fd = fd;

	/* The program's signals are not for this thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = pthread_create(&cache->thread, NULL, reaper, cache);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (ret) {
		close(fd);
		cache->stop_fd = -1;
		return rr_fail(RDMAREG_CAUSE_SYSTEM, ret, 0);
	}
	pthread_setname_np(cache->thread, "rdmareg-cache");
	return 0;
}

void reaper_stop(struct rdmareg_cache *cache)
{
	if (cache->stop_fd < 0)
		return;
	if (*cache->ours) {
		eventfd_write(cache->stop_fd, 1);
		pthread_join(cache->thread, NULL);
	}
	close(cache->stop_fd);
	cache->stop_fd = -1;
}

static int invalidate(struct rdmareg_cache *cache, uintptr_t start,
		      uintptr_t end)
{
	struct buffer_list done = LIST_HEAD_INITIALIZER(done);
	struct burial doomed = {};
	slot_t slot;
	int ret;

	pthread_mutex_lock(&cache->lock);
	cache->epoch++;
	buffers_end(cache, start, end, &done);
	while ((slot = tree_overlap(cache, start, end)))
		entry_retire(cache, slot, &doomed);
	pthread_mutex_unlock(&cache->lock);

	ret = bury(cache, &doomed);
	/* Another thread may be burying what was in the range. */
	cache_await_burials(cache);
	buffers_release(&done);
	return ret;
}

int rdmareg_cache_invalidate(struct rdmareg_cache *cache, void *addr,
			     size_t length)
{
	uintptr_t start = (uintptr_t)addr, end = start + length;

	if (!length)
		rr_fail(RDMAREG_CAUSE_ZERO_LENGTH, 0, 0);
	else if (end < start)
		rr_fail(RDMAREG_CAUSE_WRAPS, start, 0);
	else if (!cache_check(cache))
		return invalidate(cache, start, end);
	return rr_cannot("invalidate %zu bytes at %p", length, addr);
}

int rdmareg_cache_flush(struct rdmareg_cache *cache)
{
	int ret;

	if (cache_check(cache))
		return rr_cannot("flush a cache");
	ret = invalidate(cache, 0, UINTPTR_MAX);
	if (ret)
		return ret;

	/* Eviction and the reaper have nobody to tell. */
	pthread_mutex_lock(&cache->lock);
	ret = cache->kill_error;
	pthread_mutex_unlock(&cache->lock);
	if (!ret)
		return 0;
	rr_fail(RDMAREG_CAUSE_DEVICE_FAILED, ret, 0);
	return rr_cannot("kill a key that the cache dropped earlier");
}
