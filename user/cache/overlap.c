// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeping one page from being pinned many times over. All of this runs under
 * cache->lock.
 *
 * Each key is charged to RLIMIT_MEMLOCK by itself, so gets for the growing prefixes
 * of a buffer, or for a window that slides over it, would cost many times its
 * size. A miss therefore widens its key over the entries that it mostly overlaps,
 * and then retires each entry that the new key covers.
 *
 * An exact parent cannot be widened. Instead, only a few may hold the same byte.
 */
#include <sys/param.h>

#include "entry.h"
#include "lru.h"
#include "overlap.h"
#include "retire.h"

/* A key is at most this many times as long as its get, to bound a miss's cost. */
#define MAX_WIDENING 4
/* How many exact parents with the same rights may hold one byte. */
#define MAX_PARENTS 4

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

static bool is_cached_parent(const struct entry *entry, unsigned int access)
{
	return entry->is_parent && entry_is_cached(entry) &&
	       load_relaxed(&entry->key.access) == access;
}

struct thinning {
	struct replacement replacement;
	struct entry *kept[MAX_PARENTS - 1]; /* the most recently used first */
};

static bool keep_if_recent(struct interval *node, void *arg)
{
	struct thinning *thinning = arg;
	struct replacement *replacement = &thinning->replacement;
	struct entry *entry = entry_of(node);

	if (!is_cached_parent(entry, replacement->range->access))
		return false;
	/* Sort the entry into kept[]. The one that drops off the end is retired. */
	for (int i = 0; entry && i < MAX_PARENTS - 1; i++) {
		struct entry *kept = thinning->kept[i];

		if (!kept || lru_before(load_relaxed(&kept->last_used),
					load_relaxed(&entry->last_used))) {
			thinning->kept[i] = entry;
			entry = kept;
		}
	}
	if (entry)
		entry_retire(replacement->cache, entry, replacement->to_free);
	return false;
}

void overlap_thin_parents(struct rdmareg_cache *cache,
			  const struct range *range,
			  struct to_free_list *to_free)
{
	struct thinning thinning = { .replacement = { cache, range, to_free } };

	tree_overlapping(cache->keys, range->start, range->end, keep_if_recent,
			 &thinning);
}

static bool retire_if_parent(struct interval *node, void *arg)
{
	struct replacement *replacement = arg;
	struct entry *entry = entry_of(node);

	if (is_cached_parent(entry, replacement->range->access))
		entry_retire(replacement->cache, entry, replacement->to_free);
	return false;
}

void overlap_retire_parents(struct rdmareg_cache *cache,
			    const struct range *range,
			    struct to_free_list *to_free)
{
	struct replacement replacement = { cache, range, to_free };

	tree_overlapping(cache->keys, range->start, range->end,
			 retire_if_parent, &replacement);
}
