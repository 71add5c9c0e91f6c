/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Merging a new key with the entries that it overlaps. Callers hold cache->lock. */
#ifndef RDMAREG_CACHE_OVERLAP_H
#define RDMAREG_CACHE_OVERLAP_H

#include "types.h"

#pragma GCC visibility push(hidden)

/* Returns @range, widened over the entries that hold at least half of it. */
struct range overlap_widen(struct rdmareg_cache *cache,
			   const struct range *range);
/* Retires the entries that a new key for @range makes redundant. */
void overlap_retire(struct rdmareg_cache *cache, const struct range *range,
		    struct to_free_list *to_free);
/* For a new exact parent: retires all but the latest few parents that it overlaps. */
void overlap_thin_parents(struct rdmareg_cache *cache,
			  const struct range *range,
			  struct to_free_list *to_free);
/* For a preregistered key: retires the parents that could take its gets. */
void overlap_retire_parents(struct rdmareg_cache *cache,
			    const struct range *range,
			    struct to_free_list *to_free);

#pragma GCC visibility pop

#endif
