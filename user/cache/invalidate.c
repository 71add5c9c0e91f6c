// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Dropping many entries at once: at the program's request, before a fork() and
 * after the device's removal. Each call walks the trees under cache->lock, and
 * returns when the idle keys that it dropped are deregistered.
 */
#include "buffer.h"
#include "entry.h"
#include "invalidate.h"
#include "retire.h"

struct walk {
	struct rdmareg_cache *cache;
	struct buffer *ending; /* the buffer whose keys are being walked */
	struct to_free_list to_free;
	struct buffer_list to_release;
};

static bool retire(struct interval *node, void *arg)
{
	struct walk *walk = arg;

	if (entry_is_cached(entry_of(node)))
		entry_retire(walk->cache, entry_of(node), &walk->to_free);
	return false;
}

/*
 * Retires an idle entry whose pages a child of fork() would not inherit. Leased
 * and preregistered entries stay: the program knows that their memory is
 * registered, so it does not expect the child to have it.
 */
static bool retire_if_dontfork(struct interval *node, void *arg)
{
	struct entry *entry = entry_of(node);

	if (entry->dontfork && !entry->buffer &&
	    !(load_relaxed(&entry->state) & STATE_LEASES))
		retire(node, arg);
	return false;
}

static void drop_entries(struct rdmareg_cache *cache, interval_fn *fn)
{
	struct walk walk = { .cache = cache };

	pthread_mutex_lock(&cache->lock);
	tree_overlapping(cache->keys, 0, UINTPTR_MAX, fn, &walk);
	pthread_mutex_unlock(&cache->lock);
	free_entries(cache, &walk.to_free);
	wait_for_frees(cache);
}

void cache_drop_all(struct rdmareg_cache *cache)
{
	drop_entries(cache, retire);
}

void cache_drop_dontfork(struct rdmareg_cache *cache)
{
	if (cache->backend.pd)
		drop_entries(cache, retire_if_dontfork);
}

/* buffers_drop_key() drops the reference that this takes. */
static bool hold_buffer_for_key(struct interval *node, void *arg)
{
	struct entry *entry = entry_of(node);
	struct walk *walk = arg;

	if (!buffer_must_wait_for(walk->ending, entry))
		return false;
	walk->ending->refs++;
	/*
	 * Retire the entry, or its key would delay the release until it is
	 * evicted. An entry of another buffer stays.
	 */
	if (!entry->buffer || entry->buffer == walk->ending)
		retire(node, walk);
	return false;
}

static bool end_buffer(struct interval *node, void *arg)
{
	struct buffer *buffer = buffer_of(node);
	struct range range = buffer_range(buffer);
	struct walk *walk = arg;

	if (buffer->ended)
		return false;
	buffer->ended = true;
	buffer->waits_for_keys = true;
	buffer->end_epoch = ++walk->cache->epoch;
	walk->ending = buffer;
	tree_overlapping(walk->cache->keys, range.start, range.end,
			 hold_buffer_for_key, walk);
	buffer_put(buffer, &walk->to_release);
	return false;
}

static int invalidate(struct rdmareg_cache *cache, uintptr_t start,
		      uintptr_t end)
{
	struct walk walk = { .cache = cache };
	int ret;

	pthread_mutex_lock(&cache->lock);
	cache->epoch++;
	tree_overlapping(cache->buffers, start, end, end_buffer, &walk);
	tree_overlapping(cache->keys, start, end, retire, &walk);
	pthread_mutex_unlock(&cache->lock);

	ret = free_entries(cache, &walk.to_free);
	/* Another thread may still be deregistering a key in the range. */
	wait_for_frees(cache);
	buffers_release(cache, &walk.to_release);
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
	else if (!cache_validate(cache))
		return invalidate(cache, start, end);
	return rr_cannot("invalidate %zu bytes at %p", length, addr);
}

int rdmareg_cache_flush(struct rdmareg_cache *cache)
{
	int ret;

	if (cache_validate(cache))
		return rr_cannot("flush a cache");
	ret = invalidate(cache, 0, UINTPTR_MAX);
	if (ret)
		return ret;

	/*
	 * Eviction and reaping have nobody to tell when a deregistration fails,
	 * so a flush reports that failure.
	 */
	pthread_mutex_lock(&cache->lock);
	ret = cache->frees.error;
	pthread_mutex_unlock(&cache->lock);
	if (!ret)
		return 0;
	rr_fail(RDMAREG_CAUSE_DEVICE_FAILED, ret, 0);
	return rr_cannot("deregister a key that the cache dropped earlier");
}
