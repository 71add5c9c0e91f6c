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
			entry_fill_lease(cache, entry, &want, lease);
			return 0;
		}
	}
	return slow_get(cache, addr, length, access, lease);
}

int rdmareg_cache_put(struct rdmareg_cache *cache, struct rdmareg_lease *lease)
{
	struct entry *entry;
	uint64_t state;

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

	entry = lease->private_entry;
	/*
	 * The decrement is a full barrier, so every holder's use of the key
	 * comes before its deregistration, whichever thread does that.
	 */
	state = atomic_fetch_sub(&entry->state, 1) - 1;
	if (!(state & STATE_SLOW_PUT) || (state & STATE_LEASES))
		return 0;
	return finish_last_put(cache, entry, state);
}
