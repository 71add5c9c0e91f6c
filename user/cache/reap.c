// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checking the entries whose watches have fired, and dropping the stale ones. No
 * get relies on the reaper: it is only what unpins pages that the program has
 * given up.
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
		struct entry *entry = &cache->entries[slots[i]];

		if (entry_is_live(entry) && !entry_is_fresh(cache, entry))
			stale += !entry_check(cache, entry, doomed);
	}
	return stale;
}

static uint64_t events_of(const struct rdmareg_cache *cache)
{
	return __atomic_load_n(&cache->watches.table->events, __ATOMIC_ACQUIRE);
}

static int cache_reap(struct rdmareg_cache *cache)
{
	struct burial doomed = {};
	slot_t slots[BATCH];
	int count, total = 0;
	uint64_t events, taken = 0;

	/* So that nobody goes on while another holds slots that it just took. */
	pthread_mutex_lock(&cache->reap_lock);
	events = events_of(cache);
	do {
		count = watches_take_fired(&cache->watches, slots, BATCH);
		pthread_mutex_lock(&cache->lock);
		total += retire_stale(cache, slots, count, &doomed);
		pthread_mutex_unlock(&cache->lock);
		/* Watches that are armed again can keep firing. */
		taken += BATCH;
	} while (count == BATCH && taken <= cache->slots);
	if (count >= 0 && count < BATCH)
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

/* The reaper may have claimed a stale entry and not yet unpinned it. */
void cache_reap_and_wait(struct rdmareg_cache *cache)
{
	cache_reap_if_fired(cache);
	cache_await_burials(cache);
}

static int handle_events(struct rdmareg_cache *cache)
{
	if (!events_device_removed(cache))
		return cache_reap(cache);
	cache_drop_all(cache);
	return rr_fail(RDMAREG_CAUSE_DEVICE_REMOVED, 0, 0);
}

int rdmareg_cache_reap(struct rdmareg_cache *cache)
{
	int ret = cache_check(cache) ?: handle_events(cache);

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
		{ .fd = cache->epoll_fd, .events = POLLIN },
	};

	/* It fails after a removal, or if a descriptor was closed behind our back. */
	while (!fds[0].revents && handle_events(cache) >= 0)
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
