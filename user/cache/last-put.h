/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Dropping a lease on an entry. The last has work to do if STATE_SLOW_PUT is set. */
#ifndef RDMAREG_CACHE_LAST_PUT_H
#define RDMAREG_CACHE_LAST_PUT_H

#include "types.h"

#pragma GCC visibility push(hidden)

/* @state is the state that the put left behind. Hold no lock. */
int finish_last_put(struct rdmareg_cache *cache, struct entry *entry,
		    uint64_t state);

int put_lent_key(struct rdmareg_cache *cache,
		 const struct rdmareg_lease *lease);

static inline int entry_put(struct rdmareg_cache *cache, struct entry *entry)
{
	/*
	 * The decrement is a full barrier, so every holder's use of the key
	 * comes before its deregistration, whichever thread does that.
	 */
	uint64_t state = atomic_fetch_sub(&entry->state, 1) - 1;

	if (!(state & STATE_SLOW_PUT) || (state & STATE_LEASES))
		return 0;
	return finish_last_put(cache, entry, state);
}

#pragma GCC visibility pop

#endif
