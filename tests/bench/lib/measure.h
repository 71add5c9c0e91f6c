/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdbool.h>

/* One of the things compared. @call exits if anything in it fails. */
struct bench_side {
	void (*call)(void *context);
	void *context;
};

/* The cost of one call, in bench_unit(). */
struct bench_cost {
	double median; /* of single calls, the sides taking turns */
	double total; /* a long run of this side alone, divided by its calls */
};

bool bench_counts_instructions(void);
const char *bench_unit(void);

/* The cost of one call, for work that needs untimed steps around it. */
double bench_once(void (*call)(void *context), void *context);

/* Sorts @values. */
double bench_median(double *values, unsigned int count);

/* Fills in a cost for each of @count sides; a median is of @samples calls. */
void bench_measure(const struct bench_side *sides, struct bench_cost *costs,
		   unsigned int count, unsigned int samples);

#endif
