// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Register plus deregister, beside ibv_reg_mr() plus ibv_dereg_mr(). */
#include <sys/mman.h>

#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

#define TARGET 1.0

static void compare(const char *label, size_t length, unsigned int samples,
		    double target)
{
	void *buffer = bench_buffer(length);
	struct bench_job ours = bench_job_open(&bench_rdmareg, buffer, length);
	struct bench_job peer = bench_job_open(&bench_verbs, buffer, length);
	const struct bench_side sides[] = {
		{ bench_job_cycle, &ours },
		{ bench_job_cycle, &peer },
	};
	struct bench_cost costs[ARRAY_SIZE(sides)];

	bench_measure(sides, costs, ARRAY_SIZE(sides), samples);
	bench_cost_rows(label, &costs[0], &costs[1], target);

	bench_job_close(&peer);
	bench_job_close(&ours);
	munmap(buffer, length);
}

int main(void)
{
	bench_force_fast_reg(false);
	bench_table("Register plus deregister", bench_unit(), "rdmareg",
		    "libibverbs");
	compare("4 KiB", 4 * KIB, 1001, TARGET);
	compare("1 MiB", MIB, 301, TARGET);
	compare("64 MiB", 64 * MIB, 31, TARGET);

	/* rxe fast-registers 2 MiB at most. */
	bench_force_fast_reg(true);
	bench_table("The same with force_fast_reg", bench_unit(), "rdmareg",
		    "libibverbs");
	compare("4 KiB", 4 * KIB, 1001, BENCH_NO_TARGET);
	compare("1 MiB", MIB, 301, BENCH_NO_TARGET);
	return 0;
}
