// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A lease is a caller's hold on an entry's key, from rdmareg_cache_get() to
 * rdmareg_cache_put(). This file has their common cases, which take no lock: a
 * get whose first hint (hints.h) names a usable entry, and a put that only
 * decrements the count of leases.
 */
#include "entry.h"
#include "hints.h"
#include "last-put.h"
#include "slow-get.h"

int rdmareg_cache_get(struct rdmareg_cache *cache, void *addr, size_t length,
		      unsigned int access, struct rdmareg_lease *lease)
{
	uintptr_t start = (uintptr_t)addr;
	struct range want = { start, start + length, access };

	if (cache && lease && *cache->in_owner && range_is_valid(&want)) {
		size_t pos = hint_position(&cache->hints, &want);
		struct entry *entry = entry_at(cache,
					       hint_at(&cache->hints, pos));

		if (entry_try_lease(cache, entry, &want)) {
			if (entry->is_parent)
				return get_from_parent(cache, addr, length,
						       access, lease, entry);
			entry_fill_lease(cache, entry, &want, lease);
			entry_count_hit(entry);
			return 0;
		}
	}
	return slow_get(cache, addr, length, access, lease);
}

int rdmareg_cache_put(struct rdmareg_cache *cache, struct rdmareg_lease *lease)
{
	if (!cache || !lease) {
		rr_missing("the cache or the lease");
		return rr_cannot("put a lease");
	}
	if (lease->private_cache != cache) {
		rr_fail(RDMAREG_CAUSE_BAD_LEASE, 0, 0);
		return rr_cannot("put a lease");
	}
	lease->private_cache = NULL;
	/* A child of fork() leaves its parent's keys alone. */
	if (!*cache->in_owner)
		return 0;

	if (lease->private_key)
		return put_lent_key(cache, lease);
	return entry_put(cache, lease->private_entry);
}
