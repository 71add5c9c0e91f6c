// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Making an entry. It belongs to the calling thread alone until it is inserted,
 * under cache->lock.
 *
 * The order matters: set the watch, register, have the kernel record the page
 * frames, and then see that the watch has not fired. Only then is the record
 * known to be of the pages that the driver pinned.
 *
 * The driver's pin itself fires the watch if it breaks copy-on-write. The pages are
 * then in place, and a second try succeeds. That is cheaper than faulting the
 * pages in before every registration.
 */
#include <stdlib.h>

#include "buffer.h"
#include "entry.h"
#include "lru.h"
#include "overlap.h"
#include "process.h"
#include "register.h"
#include "retire.h"

#define MAX_TRIES 3

/* Whether the entry will be idle after its put, and so can be evicted. */
static bool is_evictable(const struct registration *reg)
{
	return reg->parent || (!reg->exact && !reg->buffer);
}

/*
 * Has the kernel record the entry's page frames. Returns true if a child of
 * fork() may not inherit the pages.
 */
static bool record_frames(struct rdmareg_cache *cache,
			  const struct registration *reg)
{
	unsigned int access = reg->range.access;
	/* ib_umem_get() also pins for writing if a window may be bound. */
	bool write = (access &
		      (RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_MW_BIND)) ||
		     (reg->parent && cache->backend.pd);

	/*
	 * The record lets a cached key survive a firing of its watch. An exact
	 * key goes at its last put and an on-demand key pins no pages, so
	 * neither is worth the system call.
	 */
	if (!reg->watched || (reg->exact && !reg->parent) ||
	    (access & RDMAREG_ACCESS_ON_DEMAND))
		return false;
	return watch_record(&cache->watches, entry_index(cache, reg->entry),
			    write);
}

static int watch_and_register(struct rdmareg_cache *cache,
			      struct registration *reg, uint32_t index)
{
	enum key_role role = key_role(reg->parent, reg->buffer);
	struct entry *entry = reg->entry;

	for (int tries = 1;; tries++) {
		uint64_t generation = 0;
		int ret;

		if (index)
			generation = watch_set(&cache->watches, index,
					       reg->range.start,
					       reg->range.end);
		reg->watched = generation != 0;
		store_relaxed(&entry->generation, generation);
		ret = key_register(&cache->backend, &entry->key, role,
				   &reg->range, &cache->watches,
				   process_make_room);
		if (ret)
			return ret;
		entry->dontfork = record_frames(cache, reg);
		if (!reg->watched || tries == MAX_TRIES ||
		    entry_is_fresh(cache, entry))
			return 0;

		ret = key_deregister(&cache->backend, &entry->key, role);
		if (ret && reg->buffer) {
			pthread_mutex_lock(&cache->lock);
			reg->buffer->dereg_failed = true;
			pthread_mutex_unlock(&cache->lock);
		}
		if (ret)
			return ret;
	}
}

/* Each short remote get makes one, and glibc's calloc() skips the thread's cache. */
static struct entry *overflow_entry_new(void)
{
	static const struct entry blank;
	struct entry *entry = malloc(sizeof(*entry));

	if (entry)
		*entry = blank;
	return entry;
}

int registration_run(struct rdmareg_cache *cache, struct registration *reg,
		     uint32_t index)
{
	bool marked;
	int ret;

	reg->entry = index ? entry_at(cache, index) : overflow_entry_new();
	if (!reg->entry) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		rr_cannot("lease a key");
		return -ENOMEM;
	}
	marked = index && backend_dontfork(&cache->backend, &reg->range);
	ret = watch_and_register(cache, reg, index);
	if (marked)
		backend_dofork(&reg->range);
	if (ret && !index)
		free(reg->entry);
	return ret;
}

void registration_abort(struct rdmareg_cache *cache, uint32_t index)
{
	if (!index)
		return;
	watch_clear(&cache->watches, index);
	pthread_mutex_lock(&cache->lock);
	entry_index_free(&cache->array, index);
	pthread_mutex_unlock(&cache->lock);
}

/*
 * The module's max_user_kmem limit covers all of a user's processes, which
 * cannot evict each other's entries. So once the user is past half of it, a
 * process evicts up to two of its own regions for each one that it caches.
 * Returns false if it had none to evict, and the new entry is then not cached.
 */
static bool make_room_for_user(struct rdmareg_cache *cache,
			       const struct registration *reg)
{
	if (!is_evictable(reg) || !cache->limits.shares_kmem ||
	    !events_user_kmem_is_low(&cache->events))
		return true;
	return process_evict_regions(2);
}

/* Evicts until an entry of @bytes fits, if it can. The caller holds the lock. */
static bool make_room_in_cache(struct rdmareg_cache *cache,
			       const struct registration *reg, uint64_t bytes,
			       struct to_free_list *to_free)
{
	const struct cache_limits *limits = &cache->limits;

	if (bytes > limits->max_bytes)
		return false;
	if (is_evictable(reg)) {
		if (bytes > idle_budget(cache) &&
		    !(reg->range.access & RDMAREG_ACCESS_ON_DEMAND))
			return false;
		if (reg->exact)
			overlap_thin_parents(cache, &reg->range, to_free);
		else
			overlap_retire(cache, &reg->range, to_free);
	} else if (reg->buffer) {
		overlap_retire_parents(cache, &reg->range, to_free);
	}
	while (cache->stats.entries >= limits->max_entries ||
	       cache->cached_bytes > limits->max_bytes - bytes) {
		if (!load_relaxed(&cache->lru.size))
			return false;
		evict_oldest(cache, to_free);
	}
	return true;
}

void registration_insert(struct rdmareg_cache *cache, struct registration *reg,
			 uint32_t epoch)
{
	uint64_t bytes = page_bytes(reg->range.start, reg->range.end);
	struct entry *entry = reg->entry;
	uint64_t state = load_relaxed(&entry->state) + 1;
	struct to_free_list to_free = {};
	bool valid, cached;

	reg->no_room = !reg->watched || !make_room_for_user(cache, reg);
	store_relaxed(&entry->node.start, reg->range.start);
	store_relaxed(&entry->node.end, reg->range.end);
	store_relaxed(&entry->preregistered, !!reg->buffer);
	entry->buffer = reg->buffer;
	entry->is_parent = reg->parent;
	entry->lent_key_lives = false;

	pthread_mutex_lock(&cache->lock);
	cache->stats.pinned_bytes += bytes;
	entry->epoch = cache->epoch;
	tree_insert(&cache->keys, &entry->node);
	/*
	 * An invalidation since @epoch may have been meant for this key. The
	 * watch is tested under the lock because reaping skips entries that are
	 * not cached: if it fires after this test, reaping finds the entry cached.
	 */
	valid = reg->watched && epoch == cache->epoch &&
		entry_is_fresh(cache, entry);
	if (valid && !reg->no_room)
		reg->no_room = !make_room_in_cache(cache, reg, bytes, &to_free);
	cached = valid && !reg->no_room;

	if (cached) {
		state |= STATE_CACHED;
		cache->stats.entries++;
		cache->cached_bytes += bytes;
		if (is_evictable(reg))
			lru_add_new(cache, entry);
	} else {
		state |= STATE_SLOW_PUT;
		cache->stats.uncached += !reg->unshared;
		cache->overflow_entries += entry_is_overflow(cache, entry);
		if (reg->buffer)
			reg->buffer->needs_entry = true;
	}
	if (reg->exact)
		state |= STATE_EXACT | (reg->parent ? 0 : STATE_SLOW_PUT);
	/*
	 * This pairs with the acquire in entry_try_lease(): a hit that sees the
	 * new state also sees the range, the key and the generation.
	 */
	atomic_store_explicit(&entry->state, state, memory_order_release);
	pthread_mutex_unlock(&cache->lock);

	free_entries(cache, &to_free);
	if (cached && is_evictable(reg))
		process_trim(cache);
}
