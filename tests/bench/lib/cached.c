// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* librdmareg-cache, as the benchmarks use it. */
#include <err.h>
#include <stdlib.h>

#include "cached.h"
#include "registrar.h"
#include "setup.h"

void bench_cache_fail(void)
{
	errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

struct rdmareg_cache *bench_cache_open(bool verbs, uint32_t flags,
				       uint64_t max_entries)
{
	const struct rdmareg_cache_attr attr = {
		.size = sizeof(attr),
		.flags = flags,
		.max_entries = max_entries,
	};
	struct rdmareg_cache *cache;

	if (verbs)
		cache = rdmareg_cache_create_verbs(bench_verbs.open(), &attr);
	else
		cache = rdmareg_cache_create(bench_rdmareg.open(), &attr);
	if (!cache)
		bench_cache_fail();
	return cache;
}

struct rdmareg_cache_stats bench_cache_stats(struct rdmareg_cache *cache)
{
	struct rdmareg_cache_stats stats;

	if (rdmareg_cache_query(cache, &stats, sizeof(stats)))
		bench_cache_fail();
	return stats;
}

void bench_cache_fill(struct rdmareg_cache *cache, char *pages, size_t count)
{
	for (size_t i = 0; i < count; i++)
		bench_cache_use(cache, pages + i * 4 * KIB, 4 * KIB,
				BENCH_CACHE_REMOTE);
}
