// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The full course of a get: validate the arguments, try both hints, search the
 * tree, and only then register a new key. A get counts as a miss if it goes on to
 * register, even after it has found a parent.
 *
 * This file also updates cache->hints. That needs no lock: a get tests the entry
 * that a hint names, so a lost update only costs a search of the tree.
 */
#include <inttypes.h>

#include "entry.h"
#include "hints.h"
#include "last-put.h"
#include "lend.h"
#include "lookup.h"
#include "miss.h"
#include "slow-get.h"

static void set_hint(struct rdmareg_cache *cache, size_t pos, uint32_t index)
{
	struct hints *hints = &cache->hints;
	uint32_t old = hint_at(hints, pos);

	/* The old hint becomes the second, so two entries can share a position. */
	if (old != index && entry_is_cached(entry_at(cache, old)))
		store_relaxed(&hints->table[pos ^ 1], old);
	store_relaxed(&hints->table[pos], index);
}

/* Returns a cached entry with a lease on it, or NULL. */
static struct entry *lease_cached_entry(struct rdmareg_cache *cache,
					const struct range *want)
{
	size_t pos = hint_position(&cache->hints, want);
	struct entry *entry;

	for (size_t i = 0; i < 2; i++) {
		entry = entry_at(cache, hint_at(&cache->hints, pos ^ i));
		if (entry_try_lease(cache, entry, want))
			return entry;
	}
	entry = lease_from_tree(cache, want);
	if (entry)
		set_hint(cache, pos, entry_index(cache, entry));
	return entry;
}

/* If a parent can lend no key, this drops the lease on it and returns false. */
static bool complete_get(struct rdmareg_cache *cache, struct entry *entry,
			 const struct range *want, struct rdmareg_lease *lease)
{
	entry_fill_lease(cache, entry, want, lease);
	if (!entry->is_parent || lend_key(cache, entry, want, lease))
		return true;
	entry_put(cache, entry);
	return false;
}

static int miss(struct rdmareg_cache *cache, const struct range *want,
		bool may_lend, struct rdmareg_lease *lease)
{
	struct entry *entry;

	atomic_fetch_add_explicit(&cache->misses, 1, memory_order_relaxed);
	do {
		entry = lease_new_entry(cache, want, may_lend);
		if (!entry) {
			*lease = (struct rdmareg_lease){};
			return -errno;
		}
		may_lend = false;
	} while (!complete_get(cache, entry, want, lease));

	if (!entry_is_overflow(cache, entry))
		set_hint(cache, hint_position(&cache->hints, want),
			 entry_index(cache, entry));
	return 0;
}

static int hit(struct rdmareg_cache *cache, struct entry *entry,
	       const struct range *want, struct rdmareg_lease *lease)
{
	if (!complete_get(cache, entry, want, lease))
		return miss(cache, want, false, lease);
	entry_count_hit(entry);
	return 0;
}

int get_from_parent(struct rdmareg_cache *cache, void *addr, size_t length,
		    unsigned int access, struct rdmareg_lease *lease,
		    struct entry *parent)
{
	uintptr_t start = (uintptr_t)addr;
	struct range want = { start, start + length, access };

	return hit(cache, parent, &want, lease);
}

int slow_get(struct rdmareg_cache *cache, void *addr, size_t length,
	     unsigned int access, struct rdmareg_lease *lease)
{
	uintptr_t start = (uintptr_t)addr;
	struct range want = { start, start + length, access };
	struct entry *entry;

	if (cache_validate(cache) || (!lease && rr_missing("lease")))
		return rr_cannot("lease %zu bytes at 0x%" PRIxPTR, length,
				 start);

	entry = range_is_valid(&want) ? lease_cached_entry(cache, &want) : NULL;
	return entry ? hit(cache, entry, &want, lease) :
		       miss(cache, &want, true, lease);
}
