// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tables of figures, each beside its peer. */
#include <stdio.h>

#include "report.h"

const char *bench_verdict(bool met)
{
	return met ? "met" : "MISSED";
}

void bench_table(const char *title, const char *unit, const char *ours,
		 const char *peer)
{
	printf("\n%s (%s)\n", title, unit);
	printf("  %-26s %12s %12s %8s  %s\n", "", ours, peer, "ratio",
	       "target");
}

static void print_row(const char *label, double ours, double peer,
		      const char *relation, double target, bool met)
{
	printf("  %-26s %12.0f %12.0f %8.4f  ", label, ours, peer, ours / peer);
	if (target == BENCH_NO_TARGET)
		puts("none");
	else
		printf("%s %.2f %s\n", relation, target, bench_verdict(met));
	fflush(stdout);
}

void bench_row(const char *label, double ours, double peer, double target)
{
	print_row(label, ours, peer, "<=", target, ours <= target * peer);
}

void bench_row_at_least(const char *label, double ours, double peer,
			double target)
{
	print_row(label, ours, peer, ">=", target, ours >= target * peer);
}

void bench_cost_rows(const char *label, const struct bench_cost *ours,
		     const struct bench_cost *peer, double target)
{
	char text[64];

	snprintf(text, sizeof(text), "%s, median", label);
	bench_row(text, ours->median, peer->median, target);
	snprintf(text, sizeof(text), "%s, total", label);
	bench_row(text, ours->total, peer->total, target);
}
