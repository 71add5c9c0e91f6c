/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The order in which idle entries are evicted. Callers hold cache->lock. */
#ifndef RDMAREG_CACHE_LRU_H
#define RDMAREG_CACHE_LRU_H

#include "types.h"

#pragma GCC visibility push(hidden)

/* Advances the clock, and adds a new entry as the most recently used. */
void lru_add_new(struct rdmareg_cache *cache, struct entry *entry);
void lru_add(struct rdmareg_cache *cache, struct entry *entry);
/* Does nothing if the entry is not in the heap. */
void lru_remove(struct rdmareg_cache *cache, struct entry *entry);
/* Takes each leased entry out of the heap, until its last put. */
void lru_remove_leased(struct rdmareg_cache *cache);
/* The least recently used entry, which may be leased. NULL if there is none. */
struct entry *lru_oldest(struct rdmareg_cache *cache);

/*
 * The bytes that the idle entries of all the process's caches may pin together, or
 * UINT64_MAX if @cache is under no such limit. This needs no lock.
 */
static inline uint64_t idle_budget(const struct rdmareg_cache *cache)
{
	uint64_t memlock = watches_last_memlock(&cache->watches);

	if (!cache->limits.shares_memlock || memlock == UINT64_MAX)
		return UINT64_MAX;
	return memlock / 2;
}

#pragma GCC visibility pop

#endif
