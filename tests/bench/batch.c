// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A batch of 64 registrations must cost no more than 64 single calls. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <rdmareg.h>

#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

#define TARGET 1.0
#define COUNT 64
#define ROUNDS 41

struct batch {
	struct bench_job batched, single;
	struct rdmareg_region_attr attrs[COUNT];
	struct rdmareg_region *regions[COUNT];
	void *singles[COUNT];
};

static void create_batch(void *context)
{
	struct batch *b = context;

	if (rdmareg_region_create_batch(b->batched.domain, b->attrs, COUNT,
					b->regions))
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static void put_batch(void *context)
{
	struct batch *b = context;

	if (rdmareg_region_put_batch(b->regions, COUNT))
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static void create_singly(void *context)
{
	struct batch *b = context;

	for (int i = 0; i < COUNT; i++)
		b->singles[i] = bench_rdmareg.create(b->single.domain,
						     b->attrs[i].addr,
						     b->attrs[i].length);
}

static void put_singly(void *context)
{
	struct batch *b = context;

	bench_job_release(&b->single, b->singles, COUNT);
}

static void compare(const char *title, size_t length)
{
	static void (*const steps[])(void *) = { create_batch, put_batch,
						 create_singly, put_singly };
	double costs[ARRAY_SIZE(steps)][ROUNDS], each[ARRAY_SIZE(steps)];
	char *buffer = bench_buffer(COUNT * length);
	struct batch b = {
		.batched = bench_job_open(&bench_rdmareg, buffer, length),
		.single = bench_job_open(&bench_rdmareg, buffer, length),
	};

	for (int i = 0; i < COUNT; i++)
		b.attrs[i] = (struct rdmareg_region_attr){
			.size = sizeof(b.attrs[i]),
			.addr = buffer + i * length,
			.length = length,
			.access = RDMAREG_ACCESS_LOCAL_WRITE |
				  RDMAREG_ACCESS_REMOTE_READ |
				  RDMAREG_ACCESS_REMOTE_WRITE,
		};
	for (int round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
			costs[i][round] = bench_once(steps[i], &b);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		each[i] = bench_median(costs[i], ROUNDS) / COUNT;

	bench_table(title, bench_unit(), "batch", "single calls");
	bench_row("register", each[0], each[2], TARGET);
	bench_row("release", each[1], each[3], TARGET);
	bench_row("both", each[0] + each[1], each[2] + each[3], TARGET);

	bench_job_close(&b.single);
	bench_job_close(&b.batched);
	munmap(buffer, COUNT * length);
}

int main(void)
{
	bench_force_fast_reg(false);
	compare("Each of a batch of 64, of 4 KiB", 4 * KIB);
	compare("Each of a batch of 64, of 64 KiB", 64 * KIB);
	return 0;
}
