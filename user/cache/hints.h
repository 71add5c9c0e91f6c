/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A hint is the index of the entry that last served a similar
 * rdmareg_cache_get(). A get tries its two hints before it takes cache->lock to
 * search the tree. A hint may be out of date, so the get tests the entry.
 */
#ifndef RDMAREG_CACHE_HINTS_H
#define RDMAREG_CACHE_HINTS_H

#include "types.h"

/*
 * Requests share their hints if they have the same access rights and start in
 * the same 4 KiB block, whatever the page size.
 */
#define HINT_BLOCK_SHIFT 12

/* The position of the first hint for @want. The second is at that position ^ 1. */
static inline size_t hint_position(const struct hints *hints,
				   const struct range *want)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t block = want->start >> HINT_BLOCK_SHIFT;

	return (block ^ (uint64_t)want->access << 32) * golden_ratio >>
	       hints->shift;
}

/* Returns the index of an entry, which may be in any state. */
static inline uint32_t hint_at(const struct hints *hints, size_t pos)
{
	return load_relaxed(&hints->table[pos]);
}

#endif
