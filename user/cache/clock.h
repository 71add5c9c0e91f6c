/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The times by which the LRU heap orders its entries. */
#ifndef RDMAREG_CACHE_CLOCK_H
#define RDMAREG_CACHE_CLOCK_H

#include "types.h"

#pragma GCC visibility push(hidden)

/*
 * The calling thread's count of gets. With the initial-exec model, a hit reads it
 * without a call into the dynamic linker, which might allocate.
 */
extern __thread uint32_t lru_ticks __attribute__((tls_model("initial-exec")));

/*
 * The time of a get, which needs no lock. Hits must not write a shared clock, so
 * cache->clock advances only when an entry is cached, and gives the upper half.
 * The thread's own count gives the lower half. Only the gets that different
 * threads make between two such misses can be out of order.
 */
static inline uint64_t lru_now(const struct rdmareg_cache *cache)
{
	return load_relaxed(&cache->clock) + ++lru_ticks;
}

/* Times wrap around. */
static inline bool lru_before(uint64_t a, uint64_t b)
{
	return (int64_t)(a - b) < 0;
}

#pragma GCC visibility pop

#endif
