// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Hits and misses. rxe gives each registration a new key, so the keys prove that
 * each timed call really was a hit, or really was a miss.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../lib/measure.h"
#include "../../lib/registrar.h"
#include "../../lib/setup.h"
#include "subject.h"

#define PAGE (4 * KIB)
#define ROOMY 16384
#define HITS 10000
#define PASSES 5
#define STRIDE 7919 /* a prime, so that a pass uses every entry */
#define MISSES 51
#define FULL 16

struct use {
	char *addr;
	size_t length;
	uint64_t key;
};

static void hit_all(void *context)
{
	for (struct use *use = context, *end = use + HITS; use < end; use++)
		if (subject_use(use->addr, PAGE) != use->key)
			errx(EXIT_FAILURE, "a cached page was registered anew");
}

void job_hit(size_t entries)
{
	struct use *uses = bench_calloc(HITS, sizeof(*uses));
	double costs[PASSES];
	char *pages;

	subject_open(ROOMY);
	pages = bench_buffer(entries * PAGE);
	for (size_t i = 0; i < HITS; i++) {
		uses[i].addr = pages + i * STRIDE % entries * PAGE;
		uses[i].key = subject_use(uses[i].addr, PAGE);
	}
	for (size_t i = 0; i < PASSES; i++)
		costs[i] = bench_once(hit_all, uses) / HITS;
	printf("%.1f ", bench_median(costs, PASSES));
}

static void miss(void *context)
{
	struct use *use = context;
	uint64_t old = use->key;

	use->key = subject_use(use->addr, use->length);
	if (use->key == old)
		errx(EXIT_FAILURE, "an entry was not evicted");
}

struct bare {
	void *pd;
	struct use *use;
	void **mr; /* unless NULL, this MR is deregistered first */
};

static void register_bare(void *context)
{
	struct bare *bare = context;

	if (*bare->mr)
		bench_verbs.destroy(*bare->mr);
	*bare->mr = bench_verbs.create(bare->pd, bare->use->addr,
				       bare->use->length);
}

/*
 * The cache and bare verbs each cycle through @buffers buffers, and each holds at
 * most @held registrations.
 */
static void compare(size_t length, size_t buffers, size_t held, size_t warm_up)
{
	struct use *uses = bench_calloc(buffers, sizeof(*uses));
	void **mrs = bench_calloc(held, sizeof(*mrs));
	double cached[MISSES], uncached[MISSES];
	struct bare bare = {};

	subject_open(held);
	bare.pd = bench_verbs.open();
	for (size_t i = 0; i < buffers; i++)
		uses[i] = (struct use){ bench_buffer(length), length, 0 };

	for (size_t i = 0; i < warm_up + MISSES; i++) {
		size_t sample = i < warm_up ? 0 : i - warm_up;

		bare.use = &uses[i % buffers];
		bare.mr = &mrs[i % held];
		cached[sample] = bench_once(miss, bare.use);
		uncached[sample] = bench_once(register_bare, &bare);
	}
	printf("%.1f %.1f ", bench_median(cached, MISSES),
	       bench_median(uncached, MISSES));
}

void job_miss(size_t length)
{
	compare(length, MISSES, ROOMY, 0);
}

void job_evict(size_t length)
{
	compare(length, 2 * FULL, FULL, 2 * FULL);
}
