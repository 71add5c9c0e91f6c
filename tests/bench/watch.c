// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What watches add to munmap() of one resident page. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/cached.h"
#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

#define PAGE (4 * KIB)
#define SAMPLES 101

static void unmap(void *page)
{
	if (munmap(page, PAGE))
		err(EXIT_FAILURE, "munmap");
}

/* The cost of unmapping a page that is in @cache, registered with @pd, or neither. */
static double unmap_cost(struct rdmareg_cache *cache, void *pd)
{
	uint64_t stale = cache ? bench_cache_stats(cache).stale : 0;
	double costs[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++) {
		/* Two neighbours stay mapped, so that no page table is freed. */
		char *block = bench_buffer(3 * PAGE), *page = block + PAGE;
		void *mr = pd ? bench_verbs.create(pd, page, PAGE) : NULL;

		if (mprotect(block, PAGE, PROT_NONE) ||
		    mprotect(page + PAGE, PAGE, PROT_NONE))
			err(EXIT_FAILURE, "mprotect");
		if (cache)
			bench_cache_use(cache, page, PAGE, BENCH_CACHE_REMOTE);
		costs[i] = bench_once(unmap, page);
		if (cache && bench_cache_stats(cache).stale != ++stale)
			errx(EXIT_FAILURE, "the watch did not fire");
		if (mr)
			bench_verbs.destroy(mr);
		unmap(block);
		unmap(page + PAGE);
	}
	return bench_median(costs, SAMPLES);
}

int main(void)
{
	char *pages = bench_buffer(BENCH_MANY_ENTRIES * PAGE);
	struct rdmareg_cache *cache, *threaded;
	double plain, pinned;
	void *pd;

	/* These come first: an mm keeps its notifier state after its last watch. */
	pd = bench_verbs.open();
	plain = unmap_cost(NULL, NULL);
	pinned = unmap_cost(NULL, pd);

	bench_table("munmap of a page: remote rights, with KEEP_REMOTE",
		    bench_unit(), "watches", "none");
	cache = bench_cache_open(true,
				 RDMAREG_CACHE_KEEP_REMOTE |
					 RDMAREG_CACHE_NO_THREAD,
				 0);
	bench_cache_fill(cache, pages, 1);
	bench_row("unwatched, 1 other", unmap_cost(NULL, NULL), plain,
		  BENCH_NO_TARGET);
	bench_row("watched, 1 other", unmap_cost(cache, NULL), pinned,
		  BENCH_NO_TARGET);

	bench_cache_fill(cache, pages, BENCH_MANY_ENTRIES);
	bench_row("unwatched, 10,000 others", unmap_cost(NULL, NULL), plain,
		  BENCH_NO_TARGET);
	bench_row("watched, 10,000 others", unmap_cost(cache, NULL), pinned,
		  BENCH_NO_TARGET);
	if (rdmareg_cache_destroy(cache))
		bench_cache_fail();

	threaded = bench_cache_open(true, RDMAREG_CACHE_KEEP_REMOTE, 0);
	bench_cache_fill(threaded, pages, 1);
	bench_row("watched, with the thread", unmap_cost(threaded, NULL),
		  pinned, BENCH_NO_TARGET);
	if (rdmareg_cache_destroy(threaded))
		bench_cache_fail();
	return 0;
}
