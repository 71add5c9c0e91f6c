/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Reading an entry and taking a lease on it, none of which needs the lock. */
#ifndef RDMAREG_CACHE_ENTRY_H
#define RDMAREG_CACHE_ENTRY_H

#include <stddef.h>

#include "clock.h"
#include "types.h"

#pragma GCC visibility push(hidden)

/* These two need cache->lock. The first returns 0 if the array is full. */
uint32_t entry_index_alloc(struct entry_array *array);
void entry_index_free(struct entry_array *array, uint32_t index);

static inline struct entry *entry_at(const struct rdmareg_cache *cache,
				     uint32_t index)
{
	return &cache->array.slots[index].entry;
}

static inline uint32_t entry_index(const struct rdmareg_cache *cache,
				   const struct entry *entry)
{
	return (uint32_t)((const union entry_slot *)entry - cache->array.slots);
}

static inline bool entry_is_overflow(const struct rdmareg_cache *cache,
				     const struct entry *entry)
{
	return (uintptr_t)entry - (uintptr_t)cache->array.slots >=
	       cache->array.size * sizeof(*cache->array.slots);
}

static inline struct entry *entry_of(struct interval *node)
{
	return (struct entry *)((char *)node - offsetof(struct entry, node));
}

static inline struct range entry_range(const struct entry *entry)
{
	return (struct range){ load_relaxed(&entry->node.start),
			       load_relaxed(&entry->node.end),
			       load_relaxed(&entry->key.access) };
}

static inline uint64_t entry_bytes(const struct entry *entry)
{
	return page_bytes(load_relaxed(&entry->node.start),
			  load_relaxed(&entry->node.end));
}

/* What the entry counts against RLIMIT_MEMLOCK. */
static inline uint64_t entry_memlock_bytes(const struct entry *entry)
{
	if (load_relaxed(&entry->key.access) & RDMAREG_ACCESS_ON_DEMAND)
		return 0;
	return entry_bytes(entry);
}

static inline bool entry_is_cached(const struct entry *entry)
{
	return load_relaxed(&entry->state) & STATE_CACHED;
}

/* Whether two states of an entry belong to the same key. */
static inline bool same_version(uint64_t a, uint64_t b)
{
	return a / STATE_VERSION == b / STATE_VERSION;
}

/*
 * A key has "ended" if it was revoked, was given a deadline or lost its device.
 * This is always false for a libibverbs MR or an arena, whose handle is 0.
 */
static inline bool entry_key_ended(const struct rdmareg_cache *cache,
				   const struct entry *entry)
{
	uint32_t handle = load_relaxed(&entry->key.handle);

	return handle && events_region_ended(&cache->events, handle);
}

/* An entry is "fresh" while its watch has not fired and its key has not ended. */
static inline bool entry_is_fresh(const struct rdmareg_cache *cache,
				  const struct entry *entry)
{
	uint64_t now = watch_generation(&cache->watches,
					entry_index(cache, entry));

	return now == load_relaxed(&entry->generation) &&
	       !entry_key_ended(cache, entry);
}

/*
 * Whether a preregistered key with the rights @have can serve a get for @want. The
 * key may have more rights only if the get gives peers no access, not even
 * through a memory window.
 */
static inline bool preregistered_rights_serve(unsigned int have,
					      unsigned int want)
{
	const unsigned int peers = ACCESS_REMOTE | RDMAREG_ACCESS_MW_BIND;

	if (want & peers)
		return have == want;
	return (have & ~peers) == (want | (have & RDMAREG_ACCESS_LOCAL_WRITE));
}

/* Whether an entry in @state can serve a get for @want, if the entry is fresh. */
static inline bool entry_matches(const struct entry *entry, uint64_t state,
				 const struct range *want)
{
	struct range have = entry_range(entry);

	if (!(state & STATE_CACHED) || want->start < have.start ||
	    want->end > have.end)
		return false;
	if ((state & STATE_EXACT) &&
	    (want->start != have.start || want->end != have.end))
		return false;
	if (have.access == want->access)
		return true;
	return load_relaxed(&entry->preregistered) &&
	       preregistered_rights_serve(have.access, want->access);
}

/*
 * Takes a lease on the entry if it can serve a get for @want.
 *
 * Another thread may be retiring the entry, or reusing it for another key. The
 * acquire load pairs with the release store in registration_insert(), so the
 * fields that are read next are at least as new as the state. If they belong to
 * a newer key, STATE_VERSION has advanced and the compare-and-swap fails.
 *
 * A successful compare-and-swap is a release, so those reads cannot move after
 * it. A failed one reloads the state as an acquire, so the next iteration reads
 * the fields with the same guarantee as the first.
 */
static inline bool entry_try_lease(struct rdmareg_cache *cache,
				   struct entry *entry,
				   const struct range *want)
{
	uint64_t state = atomic_load_explicit(&entry->state,
					      memory_order_acquire);

	do {
		if (!entry_matches(entry, state, want) ||
		    !entry_is_fresh(cache, entry))
			return false;
	} while (!atomic_compare_exchange_weak(&entry->state, &state,
					       state + 1));
	return true;
}

/*
 * Completes a get for @want, once the caller has its lease on the entry. For a
 * parent, lend_key() must follow.
 */
static inline void entry_fill_lease(struct rdmareg_cache *cache,
				    struct entry *entry,
				    const struct range *want,
				    struct rdmareg_lease *lease)
{
	bool is_region = load_relaxed(&entry->key.handle);

	store_relaxed(&entry->last_used, lru_now(cache));
	lease->iova = range_iova(want);
	lease->lkey = entry->key.lkey;
	/* A preregistered key may have a remote right that was not asked for. */
	lease->rkey = want->access & ACCESS_REMOTE ? entry->key.rkey : 0;
	lease->mr = is_region ? NULL : entry->key.mr;
	lease->region = is_region ? entry->key.region : NULL;
	lease->private_cache = cache;
	lease->private_entry = entry;
	lease->private_key = 0;
}

/* The caller has a lease on the entry. */
static inline void entry_count_hit(struct entry *entry)
{
	atomic_fetch_add_explicit(&entry->hits, 1, memory_order_relaxed);
}

#pragma GCC visibility pop

#endif
