// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An arena's region, made and put, beside ibv_reg_mr() plus ibv_dereg_mr(); and
 * the kernel memory that rdmareg holds for an arena.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdmareg.h>

#include "lib/kmem.h"
#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

#define ACCESS                                                     \
	(RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_READ | \
	 RDMAREG_ACCESS_REMOTE_WRITE)
#define NR_HUGEPAGES "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
#define HUGE_PAGE (2 * MIB)
#define HUGE_PAGES 512
#define HUGE_LENGTH (HUGE_PAGES * HUGE_PAGE)
#define SMALL_LENGTH (64 * MIB)

#define COST_TARGET 0.5
#define MEMORY_TARGET (64 * KIB)

struct cut {
	struct rdmareg_arena *arena;
	struct rdmareg_domain *domain;
	size_t length;
};

static void check(bool ok)
{
	if (!ok)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

/*
 * A new guest hands out pages that adjoin, which would make a few long extents. So
 * both buffers take their pages out of order, which is the worst case for an arena.
 */
static size_t scatter(size_t index, size_t count)
{
	return index * 5 % count;
}

static char *scattered_small_pages(void)
{
	size_t page = getpagesize(), count = SMALL_LENGTH / page;
	char *buffer = mmap(NULL, SMALL_LENGTH, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (buffer == MAP_FAILED ||
	    madvise(buffer, SMALL_LENGTH, MADV_NOHUGEPAGE))
		err(EXIT_FAILURE, "cannot map %zu small pages", count);
	for (size_t i = 0; i < count; i++)
		buffer[scatter(i, count) * page] = 1;
	return buffer;
}

static char *scattered_huge_pages(void)
{
	int fd = memfd_create("arena", MFD_CLOEXEC | MFD_HUGETLB);
	char *buffer = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, HUGE_LENGTH))
		buffer = mmap(NULL, HUGE_LENGTH, PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_POPULATE, fd, 0);
	if (buffer == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map %d huge pages", HUGE_PAGES);
	for (size_t i = 0; i < HUGE_PAGES; i++)
		if (mmap(buffer + i * HUGE_PAGE, HUGE_PAGE,
			 PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd,
			 scatter(i, HUGE_PAGES) * HUGE_PAGE) == MAP_FAILED)
			err(EXIT_FAILURE, "cannot move a huge page");
	close(fd);
	return buffer;
}

static void cut_and_put(void *context)
{
	const struct cut *cut = context;
	struct rdmareg_region *region =
		rdmareg_arena_region(cut->arena, cut->domain, 0, cut->length,
				     ACCESS);

	check(region && !rdmareg_region_put(region));
}

static void compare(const char *label, void *buffer, size_t length,
		    unsigned int samples, double target)
{
	struct bench_job peer = bench_job_open(&bench_verbs, buffer, length);
	struct cut ours = {
		.arena = rdmareg_arena_create(buffer, SMALL_LENGTH, ACCESS),
		.domain = bench_rdmareg.open(),
		.length = length,
	};
	const struct bench_side sides[] = {
		{ cut_and_put, &ours },
		{ bench_job_cycle, &peer },
	};
	struct bench_cost costs[ARRAY_SIZE(sides)];

	check(ours.arena);
	bench_measure(sides, costs, ARRAY_SIZE(sides), samples);
	bench_cost_rows(label, &costs[0], &costs[1], target);

	bench_rdmareg.close(ours.domain);
	check(!rdmareg_arena_put(ours.arena));
	bench_job_close(&peer);
}

/* vmalloc() takes its pages in bulk, which passes no tracepoint. */
static size_t our_vmalloc_bytes(void)
{
	FILE *areas = fopen("/proc/vmallocinfo", "re");
	size_t pages = 0;
	char line[512];

	if (!areas)
		err(EXIT_FAILURE, "cannot open /proc/vmallocinfo");
	while (fgets(line, sizeof(line), areas)) {
		const char *count = strstr(line, " pages=");

		if (count && strstr(line, "[rdmareg]"))
			pages += strtoul(count + strlen(" pages="), NULL, 10);
	}
	fclose(areas);
	return pages * getpagesize();
}

/* With a @domain, the arena also has one region there, and so is mapped. */
static void weigh(const char *label, void *buffer, size_t length,
		  struct rdmareg_domain *domain, size_t target)
{
	size_t bytes[BENCH_OWNERS], own, before = our_vmalloc_bytes();
	struct rdmareg_region *region = NULL;
	struct rdmareg_arena *arena;

	bench_kmem_start();
	arena = rdmareg_arena_create(buffer, length, ACCESS);
	check(arena);
	if (domain) {
		region = rdmareg_arena_region(arena, domain, 0, MIB, ACCESS);
		check(region);
	}
	bench_kmem_stop(bytes);
	if (!bytes[BENCH_OWNER_RDMAREG])
		errx(EXIT_FAILURE, "the trace does not show the arena");
	own = bytes[BENCH_OWNER_RDMAREG] + our_vmalloc_bytes() - before;
	check(!rdmareg_region_put(region) && !rdmareg_arena_put(arena));

	printf("  %-34s %9zu  ", label, own);
	if (target)
		printf("< %zu %s\n", target, bench_verdict(own < target));
	else
		puts("none");
	fflush(stdout);
}

static void weigh_all(void *small, void *huge)
{
	struct rdmareg_domain *domain = bench_rdmareg.open();

	puts("\nKernel memory of an arena (bytes)");
	printf("  %-34s %9s  %s\n", "", "own", "target");
	weigh("1 GiB, huge pages", huge, HUGE_LENGTH, NULL, MEMORY_TARGET);
	weigh("1 GiB, huge pages, one region", huge, HUGE_LENGTH, domain,
	      MEMORY_TARGET);
	weigh("64 MiB, small pages", small, SMALL_LENGTH, NULL, 0);
	weigh("64 MiB, small pages, one region", small, SMALL_LENGTH, domain,
	      0);
	bench_rdmareg.close(domain);
}

static void free_huge_pages(void)
{
	/* Pages that are still mapped are freed when the process ends. */
	bench_write_file(NR_HUGEPAGES, "0");
}

int main(void)
{
	void *small = scattered_small_pages(), *huge;
	char count[16];

	snprintf(count, sizeof(count), "%d", HUGE_PAGES);
	bench_write_file(NR_HUGEPAGES, count);
	atexit(free_huge_pages);
	huge = scattered_huge_pages();

	bench_table("An arena's region, made and put", bench_unit(), "rdmareg",
		    "libibverbs");
	compare("4 KiB, small pages", small, 4 * KIB, 1001, BENCH_NO_TARGET);
	compare("1 MiB, small pages", small, MIB, 301, COST_TARGET);
	compare("4 KiB, huge pages", huge, 4 * KIB, 1001, BENCH_NO_TARGET);
	compare("1 MiB, huge pages", huge, MIB, 301, COST_TARGET);

	if (bench_counts_instructions())
		weigh_all(small, huge);
	return 0;
}
