// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Dropping entries on request. */
#include "cache.h"

struct sweep {
	struct rdmareg_cache *cache;
	struct burial doomed;
};

static bool retire(struct node *node, void *arg)
{
	struct sweep *sweep = arg;

	if (entry_is_live(entry_of(node)))
		entry_retire(sweep->cache, entry_of(node), &sweep->doomed);
	return false;
}

/* A leased entry stays, as the program's own MR would be there at the fork. */
static bool retire_uninherited(struct node *node, void *arg)
{
	struct entry *entry = entry_of(node);

	return entry->uninherited && !entry->buffer &&
	       !(peek(entry->state) & STATE_LEASES) && retire(node, arg);
}

static void drop(struct rdmareg_cache *cache, tree_visitor *visit)
{
	struct sweep sweep = { .cache = cache };

	pthread_mutex_lock(&cache->lock);
	tree_overlapping(cache->keys, 0, UINTPTR_MAX, visit, &sweep);
	pthread_mutex_unlock(&cache->lock);
	bury(cache, &sweep.doomed);
	cache_await_burials(cache);
}

void cache_drop_all(struct rdmareg_cache *cache)
{
	drop(cache, retire);
}

void cache_drop_uninherited(struct rdmareg_cache *cache)
{
	if (cache->pd)
		drop(cache, retire_uninherited);
}

static int invalidate(struct rdmareg_cache *cache, uintptr_t start,
		      uintptr_t end)
{
	struct buffer_list done = SLIST_HEAD_INITIALIZER(done);
	struct sweep sweep = { .cache = cache };
	int ret;

	pthread_mutex_lock(&cache->lock);
	cache->epoch++;
	buffers_end(cache, start, end, &sweep.doomed, &done);
	tree_overlapping(cache->keys, start, end, retire, &sweep);
	pthread_mutex_unlock(&cache->lock);

	ret = bury(cache, &sweep.doomed);
	/* Another thread may be burying what was in the range. */
	cache_await_burials(cache);
	buffers_release(cache, &done);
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
