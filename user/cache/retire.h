/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Taking entries out of the cache, and deregistering their keys. */
#ifndef RDMAREG_CACHE_RETIRE_H
#define RDMAREG_CACHE_RETIRE_H

#include "types.h"

#pragma GCC visibility push(hidden)

/*
 * Callers of these hold cache->lock. They pass a zeroed @to_free, and give it to
 * free_entries() after they have dropped the lock.
 */

/* Hides a cached entry from gets. If it is idle, it goes on @to_free. */
void entry_retire(struct rdmareg_cache *cache, struct entry *entry,
		  struct to_free_list *to_free);
/* For a retired entry whose last lease has been put. */
void entry_queue_free(struct rdmareg_cache *cache, struct entry *entry,
		      struct to_free_list *to_free);
/*
 * Takes the oldest entry out of the LRU heap. If that entry is idle, also
 * retires it and returns true.
 */
bool evict_oldest(struct rdmareg_cache *cache, struct to_free_list *to_free);

/*
 * Callers of these hold no lock, as release callbacks may run. They return the
 * first failure to deregister a key.
 */
int free_entries(struct rdmareg_cache *cache, struct to_free_list *to_free);
int free_overflow_entry(struct rdmareg_cache *cache, struct entry *entry);

/*
 * Waits until the entries that are on other threads' to-free lists now have been
 * freed. The caller's own list must be empty, or it would wait for itself.
 */
void wait_for_frees(struct rdmareg_cache *cache);
void wait_for_frees_locked(struct rdmareg_cache *cache);

#pragma GCC visibility pop

#endif
