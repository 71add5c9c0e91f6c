// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reaping: checking the entries whose watches have fired, and freeing the stale
 * ones. This file owns cache->reaper, whose lock is taken before cache->lock.
 *
 * Gets are correct without reaping, since each get tests its entry. Reaping is
 * what unpins the pages that the program has unmapped.
 */
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "entry.h"
#include "invalidate.h"
#include "lookup.h"
#include "reap.h"
#include "retire.h"

#define BATCH 64

static int retire_stale(struct rdmareg_cache *cache, const uint32_t *indexes,
			int count, struct to_free_list *to_free)
{
	int stale = 0;

	pthread_mutex_lock(&cache->lock);
	for (int i = 0; i < count; i++) {
		struct entry *entry = entry_at(cache, indexes[i]);

		if (entry_is_cached(entry) && !entry_is_fresh(cache, entry))
			stale += entry_retire_if_stale(cache, entry, to_free);
	}
	pthread_mutex_unlock(&cache->lock);
	return stale;
}

/* Returns how many entries were stale, or a negative errno. */
static int reap(struct rdmareg_cache *cache)
{
	struct to_free_list to_free = {};
	uint64_t fire_count, taken = 0;
	uint32_t indexes[BATCH];
	int count, stale = 0;

	/*
	 * The kernel reports each fired watch to one caller only. Without this
	 * lock, a second thread could find none left and return while the first
	 * had yet to retire the entries.
	 */
	pthread_mutex_lock(&cache->reaper.lock);
	/* Read this first, so that a watch that fires from now on is not missed. */
	fire_count = watches_fire_count(&cache->watches);
	/*
	 * A check re-arms its watch, which may fire again, so bound the loop.
	 */
	do {
		count = watches_take_fired(&cache->watches, indexes, BATCH);
		stale += retire_stale(cache, indexes, count, &to_free);
		taken += BATCH;
	} while (count == BATCH && taken <= cache->array.size);
	/*
	 * If no fired watch is left, let cache_reap_if_fired() skip reaping
	 * until another fires. Our to-free list is already in cache->frees, so
	 * a thread that skips and then calls wait_for_frees() waits for it.
	 */
	if (count >= 0 && count < BATCH)
		atomic_store(&cache->reaper.fire_count, fire_count);
	pthread_mutex_unlock(&cache->reaper.lock);

	free_entries(cache, &to_free);
	return count < 0 ? count : stale;
}

void cache_reap_if_fired(struct rdmareg_cache *cache)
{
	if (watches_fire_count(&cache->watches) !=
	    atomic_load(&cache->reaper.fire_count))
		reap(cache);
}

void cache_reap_and_wait(struct rdmareg_cache *cache)
{
	cache_reap_if_fired(cache);
	wait_for_frees(cache);
}

static int handle_events(struct rdmareg_cache *cache)
{
	if (!events_device_removed(&cache->events))
		return reap(cache);
	cache_drop_all(cache);
	return rr_fail(RDMAREG_CAUSE_DEVICE_REMOVED, 0, 0);
}

int rdmareg_cache_reap(struct rdmareg_cache *cache)
{
	int ret = cache_validate(cache) ?: handle_events(cache);

	if (ret < 0)
		return rr_cannot("reap a cache");
	wait_for_frees(cache);
	return ret;
}

static void *reaper_thread(void *arg)
{
	struct rdmareg_cache *cache = arg;
	struct pollfd fds[] = {
		{ .fd = cache->reaper.stop_fd, .events = POLLIN },
		{ .fd = cache->events.epoll_fd, .events = POLLIN },
	};

	/*
	 * handle_events() fails once the device is removed, or if the program
	 * closed one of our descriptors. The thread then exits, because poll()
	 * would return at once every time.
	 */
	while (!fds[0].revents && handle_events(cache) >= 0)
		poll(fds, 2, -1);
	return NULL;
}

int reaper_start(struct rdmareg_cache *cache)
{
	struct reaper *reaper = &cache->reaper;
	sigset_t all, old;
	int ret;

	reaper->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (reaper->stop_fd < 0)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);

	/* The thread inherits this mask, so it takes none of the program's signals. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = pthread_create(&reaper->thread, NULL, reaper_thread, cache);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (ret) {
		close(reaper->stop_fd);
		reaper->stop_fd = -1;
		return rr_fail(RDMAREG_CAUSE_SYSTEM, ret, 0);
	}
	pthread_setname_np(reaper->thread, "rdmareg-cache");
	return 0;
}

void reaper_stop(struct rdmareg_cache *cache)
{
	struct reaper *reaper = &cache->reaper;

	if (reaper->stop_fd < 0)
		return;
	/* A child of fork() shares the eventfd, and would stop its parent's thread. */
	if (*cache->in_owner) {
		eventfd_write(reaper->stop_fd, 1);
		pthread_join(reaper->thread, NULL);
	}
	close(reaper->stop_fd);
	reaper->stop_fd = -1;
}
