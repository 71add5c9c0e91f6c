// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel memory that one open region holds, by who allocated it. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/kmem.h"
#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

/* Whole xarray nodes, of 64 entries each. */
#define REGIONS 128
#define TARGET KIB

/* Fills in the bytes per region, and returns their sum. */
static double measure(const struct bench_registrar *registrar, void *buffer,
		      size_t length, double shares[BENCH_OWNERS])
{
	struct bench_job job = bench_job_open(registrar, buffer, length);
	size_t bytes[BENCH_OWNERS];
	void *regions[REGIONS], *first;
	double sum = 0;

	/* The first region also pays for what a domain makes on first use. */
	bench_job_hold(&job, &first, 1);
	bench_kmem_start();
	bench_job_hold(&job, regions, REGIONS);
	bench_kmem_stop(bytes);
	bench_job_release(&job, regions, REGIONS);
	bench_job_release(&job, &first, 1);
	bench_job_close(&job);

	if (!bytes[BENCH_OWNER_RXE] ||
	    (registrar == &bench_rdmareg && !bytes[BENCH_OWNER_RDMAREG]))
		errx(EXIT_FAILURE, "the trace does not show the regions");
	for (int owner = 0; owner < BENCH_OWNERS; owner++) {
		shares[owner] = (double)bytes[owner] / REGIONS;
		sum += shares[owner];
	}
	return sum;
}

static void print_row(const char *size, const char *path,
		      const double shares[BENCH_OWNERS], double sum,
		      double peer)
{
	double own = shares[BENCH_OWNER_RDMAREG];

	printf("  %s, %-14s %7.0f %7.0f %7.0f %7.0f %7.3f  ", size, path, own,
	       shares[BENCH_OWNER_IB_CORE], shares[BENCH_OWNER_RXE], sum,
	       sum / peer);
	if (own)
		printf("< %zu %s\n", TARGET, bench_verdict(own < TARGET));
	else
		puts("none");
	fflush(stdout);
}

static void compare(const char *size, size_t length)
{
	void *buffer = bench_buffer(length);
	double shares[BENCH_OWNERS], peer, sum;

	peer = measure(&bench_verbs, buffer, length, shares);
	print_row(size, "libibverbs", shares, peer, peer);

	bench_force_fast_reg(false);
	sum = measure(&bench_rdmareg, buffer, length, shares);
	print_row(size, "rdmareg", shares, sum, peer);

	bench_force_fast_reg(true);
	sum = measure(&bench_rdmareg, buffer, length, shares);
	print_row(size, "force_fast_reg", shares, sum, peer);

	munmap(buffer, length);
}

int main(void)
{
	if (!bench_counts_instructions()) {
		puts("\nKernel memory is shown in the boot that counts instructions.");
		return 0;
	}
	puts("\nKernel memory per open region (bytes)");
	printf("  %-21s %7s %7s %7s %7s %7s  %s\n", "", "own", "ib_core", "rxe",
	       "all", "ratio", "target for own");
	compare("4 KiB", 4 * KIB);
	compare("1 MiB", MIB);
	return 0;
}
