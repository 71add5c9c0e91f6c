// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeping one page from being pinned many times over. Each key is charged to
 * RLIMIT_MEMLOCK by itself, so the growing prefixes of a buffer, or a window that
 * slides over it, would cost many times its size.
 *
 * A miss therefore widens its key over the entries that it mostly overlaps, and
 * then retires each entry that the new key covers.
 */
#include "cache.h"

/* Bounds what widening adds to the cost of a miss. */
#define MAX_WIDENING 4

struct merge {
	struct rdmareg_cache *cache;
	struct request asked;
	struct request wide;
	uint64_t max_bytes;
	struct burial *doomed;
};

static bool is_replaceable(struct entry *entry, unsigned int access)
{
	return (peek(entry->state) & (STATE_LIVE | STATE_EXACT)) ==
		       STATE_LIVE &&
	       !entry->buffer && peek(entry->access) == access;
}

static bool widen_over(struct node *node, void *arg)
{
	uintptr_t start = peek(node->start), end = peek(node->end);
	struct entry *entry = entry_of(node);
	struct merge *merge = arg;
	uint64_t length = merge->asked.end - merge->asked.start;
	uint64_t shared = MIN(end, merge->asked.end) -
			  MAX(start, merge->asked.start);

	if (!is_replaceable(entry, merge->asked.access) ||
	    !entry_is_fresh(merge->cache, entry) || shared < length / 2)
		return false;
	start = MIN(start, merge->wide.start);
	end = MAX(end, merge->wide.end);
	if ((end - start) / MAX_WIDENING <= length &&
	    page_bytes(merge->cache, start, end) <= merge->max_bytes) {
		merge->wide.start = start;
		merge->wide.end = end;
	}
	return false;
}

struct request overlap_widen(struct rdmareg_cache *cache, struct request range)
{
	struct merge merge = { cache, range, range,
			       MIN(cache->max_bytes, idle_budget(cache)),
			       NULL };

	tree_overlapping(cache->keys, range.start, range.end, widen_over,
			 &merge);
	return merge.wide;
}

static bool retire_covered(struct node *node, void *arg)
{
	struct merge *merge = arg;

	if (peek(node->start) >= merge->wide.start &&
	    peek(node->end) <= merge->wide.end &&
	    is_replaceable(entry_of(node), merge->wide.access))
		entry_retire(merge->cache, entry_of(node), merge->doomed);
	return false;
}

void overlap_retire(struct rdmareg_cache *cache, struct request range,
		    struct burial *doomed)
{
	struct merge merge = { cache, .wide = range, .doomed = doomed };

	tree_overlapping(cache->keys, range.start, range.end, retire_covered,
			 &merge);
}
