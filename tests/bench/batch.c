// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A batch of 64 registrations, beside 64 calls of ibv_reg_mr(). */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <rdmareg.h>

#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

#define TARGET 0.7
#define COUNT 64
#define ROUNDS 41

struct batch {
	struct bench_job ours, peer;
	struct rdmareg_region_attr attrs[COUNT];
	struct rdmareg_region *regions[COUNT];
	void *mrs[COUNT];
};

static void create_ours(void *context)
{
	struct batch *b = context;

	if (rdmareg_region_create_batch(b->ours.domain, b->attrs, COUNT,
					b->regions))
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static void put_ours(void *context)
{
	struct batch *b = context;

	if (rdmareg_region_put_batch(b->regions, COUNT))
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static void create_peer(void *context)
{
	struct batch *b = context;

	for (int i = 0; i < COUNT; i++)
		b->mrs[i] = bench_verbs.create(b->peer.domain, b->attrs[i].addr,
					       b->attrs[i].length);
}

static void put_peer(void *context)
{
	struct batch *b = context;

	bench_job_release(&b->peer, b->mrs, COUNT);
}

static void compare(const char *title, size_t length, double target)
{
	static void (*const steps[])(void *) = { create_ours, put_ours,
						 create_peer, put_peer };
	double costs[ARRAY_SIZE(steps)][ROUNDS], each[ARRAY_SIZE(steps)];
	char *buffer = bench_buffer(COUNT * length);
	struct batch b = {
		.ours = bench_job_open(&bench_rdmareg, buffer, length),
		.peer = bench_job_open(&bench_verbs, buffer, length),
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

	bench_table(title, bench_unit(), "rdmareg", "libibverbs");
	bench_row("register", each[0], each[2], target);
	bench_row("release", each[1], each[3], BENCH_NO_TARGET);
	bench_row("both", each[0] + each[1], each[2] + each[3],
		  BENCH_NO_TARGET);

	bench_job_close(&b.peer);
	bench_job_close(&b.ours);
	munmap(buffer, COUNT * length);
}

int main(void)
{
	bench_force_fast_reg(false);
	compare("Each of a batch of 64, of 4 KiB", 4 * KIB, TARGET);
	compare("Each of a batch of 64, of 64 KiB", 64 * KIB, TARGET);
	return 0;
}
