// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The cache's memory for each entry, and a hit's system calls and allocations. */
#include <err.h>
#include <linux/perf_event.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cached.h"
#include "lib/report.h"
#include "lib/setup.h"

#define ENTRIES BENCH_MANY_ENTRIES
#define TARGET_BYTES 256

struct counts {
	uint64_t syscalls;
	uint64_t allocations;
};

static _Atomic uint64_t allocations;

/* These stand in for glibc's, in every library of this program. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

void *malloc(size_t size)
{
	allocations++;
	return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	allocations++;
	return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	allocations++;
	return __libc_realloc(old, size);
}

/* The number after @label, at the start of a line. */
static uint64_t read_number(const char *path, const char *label)
{
	FILE *file = fopen(path, "re");
	char line[256];

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	do {
		if (!fgets(line, sizeof(line), file))
			errx(EXIT_FAILURE, "%s has no '%s'", path, label);
	} while (strncmp(line, label, strlen(label)));
	fclose(file);
	return strtoull(line + strlen(label), NULL, 10);
}

/* All but program text; the watch table is counted apart. */
static uint64_t anonymous_bytes(void)
{
	return read_number("/proc/self/smaps_rollup", "Anonymous:") * KIB;
}

static int open_syscall_counter(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
	};
	int fd;

	attr.config =
		read_number("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id",
			    "");
	fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	if (fd < 0)
		err(EXIT_FAILURE, "perf_event_open");
	return fd;
}

static struct counts count_pass(int counter, struct rdmareg_cache *cache,
				char *pages)
{
	uint64_t before, after, allocated = allocations;

	if (read(counter, &before, sizeof(before)) != sizeof(before))
		err(EXIT_FAILURE, "cannot read the counter");
	bench_cache_fill(cache, pages, ENTRIES);
	if (read(counter, &after, sizeof(after)) != sizeof(after))
		err(EXIT_FAILURE, "cannot read the counter");
	/* The second read counts itself. */
	return (struct counts){ after - before - 1, allocations - allocated };
}

static void print_row(const char *label, double value, const char *target,
		      bool met)
{
	printf("  %-34s %10.0f  %s %s\n", label, value, target,
	       bench_verdict(met));
}

static void measure(bool verbs)
{
	char *pages = bench_buffer(ENTRIES * 4 * KIB);
	int counter = open_syscall_counter();
	uint64_t start = anonymous_bytes();
	struct rdmareg_cache *cache =
		bench_cache_open(verbs, RDMAREG_CACHE_KEEP_REMOTE, 0);
	struct counts misses = count_pass(counter, cache, pages);
	struct counts hits = count_pass(counter, cache, pages);
	struct rdmareg_cache_stats stats = bench_cache_stats(cache);
	uint64_t table = stats.max_entries * sizeof(uint64_t);
	double bytes = (double)(anonymous_bytes() - start + table) / ENTRIES;

	if (stats.entries != ENTRIES || stats.hits != ENTRIES)
		errx(EXIT_FAILURE, "not every page was cached");
	if (misses.syscalls < ENTRIES || misses.allocations < ENTRIES)
		errx(EXIT_FAILURE, "the counters did not see the misses");

	printf("\nA cache of %d entries, %s back end\n", ENTRIES,
	       verbs ? "verbs" : "domain");
	printf("  the misses made %ju system calls and %ju allocations\n",
	       (uintmax_t)misses.syscalls, (uintmax_t)misses.allocations);
	print_row("system calls, in a hit on each", hits.syscalls, "= 0",
		  !hits.syscalls);
	print_row("allocations, in a hit on each", hits.allocations, "= 0",
		  !hits.allocations);
	print_row("bytes for each entry", bytes, "< 256", bytes < TARGET_BYTES);
}

int main(void)
{
	/* A process for each, or the second would reuse the first one's heap. */
	for (int verbs = 1; verbs >= 0; verbs--) {
		pid_t pid = fork();
		int status;

		if (!pid) {
			measure(verbs);
			return 0;
		}
		if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
			errx(EXIT_FAILURE, "cannot measure the cache");
	}
	return 0;
}
