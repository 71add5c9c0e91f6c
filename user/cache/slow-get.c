// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The full course of a get: validate the arguments, try both hints, search the
 * tree, and only then register a new key.
 *
 * This file also updates cache->hints. That needs no lock: a get tests the entry
 * that a hint names, so a lost update only costs a search of the tree.
 */
#include <inttypes.h>

#include "entry.h"
#include "hints.h"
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

/* Returns an entry with a lease on it, or NULL and errno. */
static struct entry *lease_entry(struct rdmareg_cache *cache,
				 const struct range *want)
{
	size_t pos = hint_position(&cache->hints, want);
	struct entry *entry;

	if (!range_is_valid(want))
		return lease_new_entry(cache, want);

	for (size_t i = 0; i < 2; i++) {
		entry = entry_at(cache, hint_at(&cache->hints, pos ^ i));
		if (entry_try_lease(cache, entry, want))
			return entry;
	}
	entry = lease_from_tree(cache, want) ?: lease_new_entry(cache, want);
	if (entry && !entry_is_overflow(cache, entry))
		set_hint(cache, pos, entry_index(cache, entry));
	return entry;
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

	entry = lease_entry(cache, &want);
	if (!entry) {
		*lease = (struct rdmareg_lease){};
		/*
		 * Hits are reported as gets minus misses, and this was a miss.
		 */
		atomic_fetch_add(&cache->gets, 1);
		return -errno;
	}
	entry_fill_lease(cache, entry, &want, lease);
	return 0;
}
