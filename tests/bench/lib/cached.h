/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_CACHED_H
#define BENCH_CACHED_H

#include <stdbool.h>

#include <rdmareg-cache.h>

/*
 * The rights of a struct bench_registrar. libfabric caches no narrower key. Our
 * cache keeps such a key only with RDMAREG_CACHE_KEEP_REMOTE.
 */
#define BENCH_CACHE_REMOTE                                         \
	(RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_READ | \
	 RDMAREG_ACCESS_REMOTE_WRITE)

#define BENCH_MANY_ENTRIES 10000

/* Our cache, over a PD or a domain. These functions exit if they fail. */
struct rdmareg_cache *bench_cache_open(bool verbs, uint32_t flags,
				       uint64_t max_entries);
struct rdmareg_cache_stats bench_cache_stats(struct rdmareg_cache *cache);
__attribute__((noreturn)) void bench_cache_fail(void);

/* A get plus a put. Returns the lkey. */
static inline uint32_t bench_cache_use(struct rdmareg_cache *cache, void *addr,
				       size_t length, unsigned int access)
{
	struct rdmareg_lease lease;
	uint32_t key;

	if (rdmareg_cache_get(cache, addr, length, access, &lease))
		bench_cache_fail();
	key = lease.lkey;
	if (rdmareg_cache_put(cache, &lease))
		bench_cache_fail();
	return key;
}

/* Gets and puts each of @count pages, with BENCH_CACHE_REMOTE. */
void bench_cache_fill(struct rdmareg_cache *cache, char *pages, size_t count);

#endif
