// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Get and put. A table of hints leads from a page to the entries that last
 * served it, so most hits take no lock; the tree has the final word.
 */
#include "cache.h"

#define likely(x) __builtin_expect(!!(x), 1)

/* Each page has two hints: this one and its neighbour. */
static inline size_t hint_of(const struct rdmareg_cache *cache, uintptr_t addr,
			     unsigned int access)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);

	return ((addr >> 12) ^ ((uint64_t)access << 32)) * golden_ratio >>
	       cache->hint_shift;
}

static inline __attribute__((always_inline)) int
fill_lease(struct rdmareg_cache *cache, struct entry *entry, uint64_t iova,
	   struct rdmareg_lease *lease)
{
	poke(entry->used,
	     atomic_fetch_add_explicit(&cache->clock, 1, memory_order_relaxed));
	lease->iova = iova;
	lease->lkey = entry->lkey;
	lease->rkey = entry->rkey;
	lease->mr = entry->mr;
	lease->region = entry->region;
	lease->private_cache = cache;
	lease->private_entry = entry;
	return 0;
}

static void remember(struct rdmareg_cache *cache, size_t hint, slot_t slot)
{
	slot_t old = peek(cache->hints[hint]);

	if (old != slot && (peek(cache->entries[old].state) & STATE_LIVE))
		poke(cache->hints[hint ^ 1], old);
	poke(cache->hints[hint], slot);
}

static struct entry *lease_by_hint(struct rdmareg_cache *cache, size_t hint,
				   struct request request)
{
	for (size_t way = 0; way < 2; way++) {
		struct entry *entry =
			&cache->entries[peek(cache->hints[hint ^ way])];

		if (entry_lease(cache, entry, request))
			return entry;
	}
	return NULL;
}

static __attribute__((noinline)) int get_slowly(struct rdmareg_cache *cache,
						uintptr_t addr, size_t length,
						unsigned int access,
						struct rdmareg_lease *lease)
{
	uint64_t iova = access & RDMAREG_ACCESS_ZERO_BASED ? 0 : addr;
	struct request request = { addr, addr + length, access };
	struct entry *entry = NULL;
	size_t hint;

	if (cache_check(cache) || (!lease && rr_missing("lease")))
		return rr_cannot("lease %zu bytes at 0x%" PRIxPTR, length,
				 addr);

	hint = hint_of(cache, addr, access);
	if (request.end > addr)
		entry = lease_by_hint(cache, hint, request);
	if (!entry) {
		if (request.end > addr)
			entry = cache_search(cache, request);
		entry = entry ?: cache_miss(cache, addr, length, access);
		if (!entry) {
			*lease = (struct rdmareg_lease){};
			atomic_fetch_add(&cache->clock, 1);
			return -errno;
		}
		if (in_array(cache, entry))
			remember(cache, hint, slot_of(cache, entry));
	}
	fill_lease(cache, entry, iova, lease);
	/* A preregistered key may have a remote right that was not asked for. */
	if (!(access & ACCESS_REMOTE))
		lease->rkey = 0;
	return 0;
}

int rdmareg_cache_get(struct rdmareg_cache *cache, void *addr, size_t length,
		      unsigned int access, struct rdmareg_lease *lease)
{
	uintptr_t start = (uintptr_t)addr;
	struct request request = { start, start + length, access };
	struct entry *entry;
	uint64_t state;
	size_t slot;

	if (!cache)
		goto slowly;
	if (!lease || request.end <= start || !*cache->ours)
		goto slowly;

	/*
	 * One try, and not at an exact entry, as all zero-based ones are. No entry
	 * has bad rights, so those miss and are refused as usual.
	 */
	slot = peek(cache->hints[hint_of(cache, start, access)]);
	entry = &cache->entries[slot];
	state = atomic_load_explicit(&entry->state, memory_order_acquire);
	if (likely((state & STATE_LIVE) && !(state & STATE_EXACT) &&
		   entry_covers(entry, request) &&
		   access == peek(entry->access) &&
		   watch_is_quiet(cache, entry, slot) &&
		   !key_has_ended(entry) &&
		   atomic_compare_exchange_weak(&entry->state, &state,
						state + 1)))
		return fill_lease(cache, entry, start, lease);
slowly:
	return get_slowly(cache, start, request.end - start, access, lease);
}

static __attribute__((cold)) int refuse_put(struct rdmareg_cache *cache,
					    struct rdmareg_lease *lease)
{
	if (!cache || !lease)
		rr_missing("the cache or the lease");
	else
		rr_fail(RDMAREG_CAUSE_BAD_LEASE, 0, 0);
	return rr_cannot("put a lease");
}

int rdmareg_cache_put(struct rdmareg_cache *cache, struct rdmareg_lease *lease)
{
	struct entry *entry;
	uint64_t state;

	if (!likely(cache && lease && lease->private_cache == cache))
		return refuse_put(cache, lease);
	lease->private_cache = NULL;
	if (!likely(*cache->ours))
		return 0;

	entry = lease->private_entry;
	state = atomic_fetch_sub(&entry->state, 1);
	if (likely(!(state & STATE_SETTLE)) || (state & STATE_LEASES) != 1)
		return 0;
	return entry_settle(cache, entry, state - 1);
}
