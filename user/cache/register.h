/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Making a new entry, for a miss or a preregistration. Callers hold no lock. */
#ifndef RDMAREG_CACHE_REGISTER_H
#define RDMAREG_CACHE_REGISTER_H

#include "types.h"

#pragma GCC visibility push(hidden)

struct registration {
	/* The caller sets these. */
	struct range range;
	bool exact; /* see STATE_EXACT */
	bool parent; /* see entry->is_parent */
	bool unshared; /* no other get should find the key, so it has no watch */
	struct buffer *buffer; /* with a reference, which the entry takes over */

	/* These are results. */
	struct entry *entry;
	bool watched;
	bool no_room; /* not cached, because of a limit or for lack of a watch */
};

/*
 * Registers a key for the entry at @index, which is from entry_index_alloc(), or
 * for an overflow entry if @index is 0. After a failure, the caller either tries
 * another range or calls registration_abort().
 */
int registration_run(struct rdmareg_cache *cache, struct registration *reg,
		     uint32_t index);
void registration_abort(struct rdmareg_cache *cache, uint32_t index);
/*
 * Gives the caller a lease on the new entry, and caches the entry if it can.
 * @epoch is the value that cache->epoch had before registration_run().
 */
void registration_insert(struct rdmareg_cache *cache, struct registration *reg,
			 uint32_t epoch);

#pragma GCC visibility pop

#endif
