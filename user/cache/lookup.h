/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Finding an entry in the tree, and checking entries that are not fresh. */
#ifndef RDMAREG_CACHE_LOOKUP_H
#define RDMAREG_CACHE_LOOKUP_H

#include "types.h"

#pragma GCC visibility push(hidden)

/*
 * Decides whether a cached entry that is not fresh is stale, and if so retires it
 * and returns true. The caller holds cache->lock, which this drops for a time.
 */
bool entry_retire_if_stale(struct rdmareg_cache *cache, struct entry *entry,
			   struct to_free_list *to_free);
/* Returns an entry for @want with a lease on it, or NULL. Hold no lock. */
struct entry *lease_from_tree(struct rdmareg_cache *cache,
			      const struct range *want);

#pragma GCC visibility pop

#endif
