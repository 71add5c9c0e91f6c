/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A get that no cached entry can serve. */
#ifndef RDMAREG_CACHE_MISS_H
#define RDMAREG_CACHE_MISS_H

#include "types.h"

#pragma GCC visibility push(hidden)

/*
 * Returns a new entry with a lease on it, or NULL and errno. The entry is a parent
 * only if @may_lend is set. Hold no lock.
 */
struct entry *lease_new_entry(struct rdmareg_cache *cache,
			      const struct range *want, bool may_lend);

#pragma GCC visibility pop

#endif
