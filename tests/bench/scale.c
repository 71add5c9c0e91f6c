// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What register plus deregister costs with many regions open, and with few. */
#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

#define FEW 100
#define MANY 10000
#define LENGTH (4 * KIB)
#define SAMPLES 1001
/* "The same", with room for the level that each xarray on the way gains. */
#define TARGET 1.05

enum {
	OURS,
	PEER,
	SIDES
};

int main(void)
{
	static void *regions[SIDES][MANY];
	void *buffer = bench_buffer(LENGTH);
	struct bench_cost few[SIDES], many[SIDES];
	struct bench_side sides[SIDES];
	struct bench_job jobs[SIDES];

	bench_force_fast_reg(false);
	jobs[OURS] = bench_job_open(&bench_rdmareg, buffer, LENGTH);
	jobs[PEER] = bench_job_open(&bench_verbs, buffer, LENGTH);

	for (int i = 0; i < SIDES; i++) {
		sides[i] = (struct bench_side){ bench_job_cycle, &jobs[i] };
		bench_job_hold(&jobs[i], regions[i], FEW);
	}
	bench_measure(sides, few, SIDES, SAMPLES);

	for (int i = 0; i < SIDES; i++)
		bench_job_hold(&jobs[i], regions[i] + FEW, MANY - FEW);
	bench_measure(sides, many, SIDES, SAMPLES);

	for (int i = 0; i < SIDES; i++) {
		bench_job_release(&jobs[i], regions[i], MANY);
		bench_job_close(&jobs[i]);
	}

	bench_table("Register plus deregister of 4 KiB, by regions open",
		    bench_unit(), "10,000", "100");
	bench_cost_rows("rdmareg", &many[OURS], &few[OURS], TARGET);
	bench_cost_rows("libibverbs", &many[PEER], &few[PEER], BENCH_NO_TARGET);
	return 0;
}
