// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Our cache. RDMAREG_TEST_BACKEND is "verbs" or "domain". RDMAREG_TEST_RIGHTS is
 * "remote", for remote keys with KEEP_REMOTE, or "local", for the default flags.
 */
#include <string.h>

#include "../lib/cached.h"
#include "../lib/setup.h"
#include "lib/subject.h"

static struct rdmareg_cache *cache;
static unsigned int rights;

void subject_open(size_t max_entries)
{
	bool verbs = !strcmp(bench_env("RDMAREG_TEST_BACKEND"), "verbs");
	bool remote = !strcmp(bench_env("RDMAREG_TEST_RIGHTS"), "remote");

	rights = remote ? BENCH_CACHE_REMOTE : RDMAREG_ACCESS_LOCAL_WRITE;
	cache = bench_cache_open(verbs, remote ? RDMAREG_CACHE_KEEP_REMOTE : 0,
				 max_entries);
}

uint64_t subject_use(void *addr, size_t length)
{
	return bench_cache_use(cache, addr, length, rights);
}
