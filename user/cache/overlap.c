// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeping one page from being pinned many times over. All of this runs under
 * cache->lock.
 *
 * Each key is charged to RLIMIT_MEMLOCK by itself, so gets for the growing prefixes
 * of a buffer, or for a window that slides over it, would cost many times its
 * size. A miss therefore widens its key over the entries that it mostly overlaps,
 * and then retires each entry that the new key covers.
 */
#include <sys/param.h>

#include "entry.h"
#include "lru.h"
#include "overlap.h"
#include "retire.h"

/* A key is at most this many times as long as its get, to bound a miss's cost. */
#define MAX_WIDENING 4

static bool is_replaceable(const struct entry *entry, unsigned int access)
{
	uint64_t state = load_relaxed(&entry->state);

	return (state & STATE_CACHED) && !(state & STATE_EXACT) &&
	       !entry->buffer && load_relaxed(&entry->key.access) == access;
}

struct widening {
	struct rdmareg_cache *cache;
	const struct range *want;
	struct range wide;
};

static bool widen_over(struct interval *node, void *arg)
{
	struct widening *widening = arg;
	struct rdmareg_cache *cache = widening->cache;
	const struct range *want = widening->want;
	struct entry *entry = entry_of(node);
	struct range old = entry_range(entry);
	size_t shared = MIN(old.end, want->end) - MAX(old.start, want->start);
	uintptr_t start = MIN(old.start, widening->wide.start);
	uintptr_t end = MAX(old.end, widening->wide.end);

	if (!is_replaceable(entry, want->access) ||
	    !entry_is_fresh(cache, entry) || shared < range_length(want) / 2)
		return false;
	if ((end - start) / MAX_WIDENING <= range_length(want) &&
	    page_bytes(start, end) <= cache->limits.max_bytes &&
	    page_bytes(start, end) <= idle_budget(cache)) {
		widening->wide.start = start;
		widening->wide.end = end;
	}
	return false;
}

struct range overlap_widen(struct rdmareg_cache *cache,
			   const struct range *range)
{
	struct widening widening = { cache, range, *range };

	tree_overlapping(cache->keys, range->start, range->end, widen_over,
			 &widening);
	return widening.wide;
}

struct replacement {
	struct rdmareg_cache *cache;
	const struct range *range;
	struct to_free_list *to_free;
};

static bool retire_if_covered(struct interval *node, void *arg)
{
	struct replacement *replacement = arg;
	const struct range *range = replacement->range;
	struct entry *entry = entry_of(node);
	struct range old = entry_range(entry);

	if (old.start >= range->start && old.end <= range->end &&
	    is_replaceable(entry, range->access))
		entry_retire(replacement->cache, entry, replacement->to_free);
	return false;
}

void overlap_retire(struct rdmareg_cache *cache, const struct range *range,
		    struct to_free_list *to_free)
{
	struct replacement replacement = { cache, range, to_free };

	tree_overlapping(cache->keys, range->start, range->end,
			 retire_if_covered, &replacement);
}
