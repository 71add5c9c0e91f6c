/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "measure.h"

/* For a figure that is shown only for comparison. */
#define BENCH_NO_TARGET 0.0

/* Starts a table with the columns @ours and @peer. */
void bench_table(const char *title, const char *unit, const char *ours,
		 const char *peer);
/* The target is met if @ours is at most @target times @peer. */
void bench_row(const char *label, double ours, double peer, double target);
/* The same for a rate: met if @ours is at least @target times @peer. */
void bench_row_at_least(const char *label, double ours, double peer,
			double target);
/* A row for the medians, and one for the totals. */
void bench_cost_rows(const char *label, const struct bench_cost *ours,
		     const struct bench_cost *peer, double target);

/* tests/runner/guest/bench counts the lines that end in these words. */
const char *bench_verdict(bool met);

#endif
