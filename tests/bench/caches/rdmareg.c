// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Our cache, over the back end that RDMAREG_TEST_BACKEND names. */
#include <string.h>

#include "../lib/cached.h"
#include "../lib/setup.h"
#include "lib/subject.h"

static struct rdmareg_cache *cache;

void subject_open(size_t max_entries)
{
	bool verbs = !strcmp(bench_env("RDMAREG_TEST_BACKEND"), "verbs");

	cache = bench_cache_open(verbs, 0, max_entries);
}

uint64_t subject_use(void *addr, size_t length)
{
	return bench_cache_use(cache, addr, length);
}
