// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The clock, and what is done with it. */
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "measure.h"
#include "setup.h"

#define WARM_UP_CALLS 8
/* Several RCU grace periods, and several times that. */
#define LEAD_IN_NS 40000000
#define RUN_NS 160000000

bool bench_counts_instructions(void)
{
	const char *clock = bench_env("RDMAREG_TEST_CLOCK");

	if (!strcmp(clock, "instructions"))
		return true;
	if (!strcmp(clock, "time"))
		return false;
	errx(EXIT_FAILURE,
	     "RDMAREG_TEST_CLOCK is '%s', not 'instructions' or 'time'", clock);
}

const char *bench_unit(void)
{
	return bench_counts_instructions() ? "instructions" : "ns";
}

static uint64_t now(void)
{
	struct timespec time;

	if (clock_gettime(CLOCK_MONOTONIC, &time))
		err(EXIT_FAILURE, "clock_gettime");
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void do_nothing(void *context __attribute__((unused)))
{
}

static double time_call(const struct bench_side *side)
{
	uint64_t start = now();

	side->call(side->context);
	return now() - start;
}

static int compare_doubles(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

double bench_median(double *values, unsigned int count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* What reading the clock adds to a sample; it would pull ratios towards 1. */
static double clock_cost(void)
{
	const struct bench_side idle = { .call = do_nothing };
	double values[101];

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		values[i] = time_call(&idle);
	return bench_median(values, ARRAY_SIZE(values));
}

double bench_once(void (*call)(void *context), void *context)
{
	const struct bench_side side = { call, context };
	static double overhead;

	if (!overhead)
		overhead = clock_cost();
	return time_call(&side) - overhead;
}

static double time_run(const struct bench_side *side, uint64_t calls)
{
	uint64_t start = now();

	for (uint64_t i = 0; i < calls; i++)
		side->call(side->context);
	return (double)(now() - start) / calls;
}

/*
 * Waiting for deferred work would count idle time. After the lead-in, the run
 * instead inherits as much of this side's deferred work as it leaves behind.
 */
static double total_cost(const struct bench_side *side, double typical)
{
	if (typical < 1)
		errx(EXIT_FAILURE, "the clock cannot resolve a single call");
	time_run(side, LEAD_IN_NS / typical + 1);
	return time_run(side, RUN_NS / typical + WARM_UP_CALLS);
}

void bench_measure(const struct bench_side *sides, struct bench_cost *costs,
		   unsigned int count, unsigned int samples)
{
	double *values = bench_calloc((size_t)count * samples, sizeof(*values));
	double overhead = clock_cost();

	for (unsigned int side = 0; side < count; side++)
		time_run(&sides[side], WARM_UP_CALLS);

	for (unsigned int i = 0; i < samples; i++)
		for (unsigned int side = 0; side < count; side++)
			values[side * samples + i] = time_call(&sides[side]);

	for (unsigned int side = 0; side < count; side++) {
		double typical = bench_median(&values[side * samples], samples);

		costs[side].median = typical - overhead;
		costs[side].total = total_cost(&sides[side],
					       costs[side].median);
	}
	free(values);
}
