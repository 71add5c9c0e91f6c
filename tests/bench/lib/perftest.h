/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_PERFTEST_H
#define BENCH_PERFTEST_H

#include <stdbool.h>
#include <stddef.h>

/* One way to run a program of perftest, against itself on the test device. */
struct bench_perftest {
	const char *label;
	const char *options; /* parted by spaces */
	bool idle; /* SCHED_IDLE: its polling takes no time from rxe's workers */
};

/* These exit if the program fails, or if it reports another size or count. */

/* The average, in bytes for each second of the guest's clock. */
double bench_perftest_bandwidth(const char *program,
				const struct bench_perftest *how, size_t size,
				unsigned int count);
/* The median, in bench_unit(). */
double bench_perftest_latency(const char *program,
			      const struct bench_perftest *how, size_t size,
			      unsigned int count);

#endif
