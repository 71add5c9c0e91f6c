// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A pool's fast path beside a hand-written one, and spans; in the kernel. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../modules/bench/abi.h"
#include "lib/command.h"
#include "lib/report.h"
#include "lib/setup.h"

/* The most that the pool may cost, as a multiple of the hand-written code. */
#define TARGET_REMOTE_INV 1.05
#define TARGET_LOCAL_INV 1.10
/* A hit costs the same however many pages its segment has. */
#define TARGET_LONG_SEGMENT 1.02
#define SAMPLES 41
/* What a binary tree of 10,000 spans would add: 13 levels of 4 instructions. */
#define TREE_INSTRUCTIONS (13 * 4)

static const struct {
	const char *name;
	size_t length;
} sizes[] = {
	{ "4 KiB", 4 * KIB },
	{ "128 KiB", 128 * KIB },
	{ "1 MiB", MIB },
};

static int device = -1;

static double io_cost(struct bench_round round, enum bench_path_id path)
{
	round.path = path;
	if (ioctl(device, BENCH_ROUND, &round))
		err(EXIT_FAILURE, "I/O of %u bytes on path %d", round.length,
		    path);
	return (double)(round.transfer ? round.whole : round.calls) /
	       round.depth;
}

static void compare(struct bench_round round, enum bench_path_id our_path,
		    enum bench_path_id peer_path, double target)
{
	double ours[SAMPLES], peer[SAMPLES];

	for (size_t size = 0; size < ARRAY_SIZE(sizes); size++) {
		round.length = sizes[size].length;
		for (size_t i = 0; i < SAMPLES; i++) {
			ours[i] = io_cost(round, our_path);
			peer[i] = io_cost(round, peer_path);
		}
		bench_row(bench_text("%s, %s", sizes[size].name,
				     round.remote_invalidation ? "remote" :
								 "local"),
			  bench_median(ours, SAMPLES),
			  bench_median(peer, SAMPLES), target);
	}
}

static void compare_both_invalidations(struct bench_round round,
				       enum bench_path_id ours,
				       enum bench_path_id peer, bool has_target)
{
	round.remote_invalidation = true;
	compare(round, ours, peer,
		has_target ? TARGET_REMOTE_INV : BENCH_NO_TARGET);
	round.remote_invalidation = false;
	compare(round, ours, peer,
		has_target ? TARGET_LOCAL_INV : BENCH_NO_TARGET);
}

static double find_cost(unsigned int spans, bool hit)
{
	struct bench_find find = { .spans = spans, .hit = hit };
	double costs[BENCH_MAX_SPANS / BENCH_MAX_DEPTH + 1];

	for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
		if (ioctl(device, BENCH_FIND, &find))
			err(EXIT_FAILURE, "look-up among %u spans", spans);
		costs[i] = (double)find.calls / BENCH_MAX_DEPTH;
	}
	return bench_median(costs, ARRAY_SIZE(costs));
}

static double tree_target(double alone)
{
	return bench_counts_instructions() ? 1 + TREE_INSTRUCTIONS / alone :
					     BENCH_NO_TARGET;
}

static void compare_finds(void)
{
	double hit = find_cost(1, true), miss = find_cost(1, false);

	bench_table("rdmareg_io_find() of 4 KiB", bench_unit(), "10,000 spans",
		    "1 span");
	bench_row("hit", find_cost(BENCH_MAX_SPANS, true), hit,
		  tree_target(hit));
	bench_row("miss", find_cost(BENCH_MAX_SPANS, false), miss,
		  tree_target(miss));
}

static double hit_cost(size_t length, unsigned int segments)
{
	struct bench_hit hit = { .length = length, .segments = segments };
	double costs[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++) {
		if (ioctl(device, BENCH_HIT, &hit))
			err(EXIT_FAILURE, "hit of %zu bytes", length);
		costs[i] = (double)hit.calls / BENCH_MAX_DEPTH;
	}
	return bench_median(costs, SAMPLES);
}

static void compare_hits(void)
{
	double page = hit_cost(4 * KIB, 1);

	bench_table("rdmareg_io_find() in contiguous memory", bench_unit(),
		    "1 MiB", "4 KiB");
	bench_row("1 segment", hit_cost(MIB, 1), page,
		  bench_counts_instructions() ? TARGET_LONG_SEGMENT :
						BENCH_NO_TARGET);
	bench_row("16 segments", hit_cost(MIB, 16), page, BENCH_NO_TARGET);
	bench_row("256 segments", hit_cost(MIB, 256), page, BENCH_NO_TARGET);
}

static void unload(void)
{
	close(device);
	bench_command("rmmod", BENCH_DEVICE);
}

int main(void)
{
	const struct bench_round calls = { .depth = BENCH_MAX_DEPTH };
	const struct bench_round whole = { .depth = 1, .transfer = true };

	bench_command("insmod", bench_module(BENCH_DEVICE),
		      bench_text("device=%s", bench_env("RDMAREG_TEST_DEV")));
	atexit(unload);
	device = open("/dev/" BENCH_DEVICE, O_RDWR | O_CLOEXEC);
	if (device < 0)
		err(EXIT_FAILURE, "/dev/" BENCH_DEVICE);

	bench_table("Map to release, by invalidation: the calls alone",
		    bench_unit(), "pool", "by hand");
	compare_both_invalidations(calls, BENCH_PATH_POOL, BENCH_PATH_BY_HAND,
				   true);
	bench_table("The same with the transfer", bench_unit(), "pool",
		    "by hand");
	compare_both_invalidations(whole, BENCH_PATH_POOL, BENCH_PATH_BY_HAND,
				   true);

	bench_table("Find to release in a span: the calls alone", bench_unit(),
		    "span", "pool");
	compare_both_invalidations(calls, BENCH_PATH_SPAN, BENCH_PATH_POOL,
				   false);
	bench_table("The same with the transfer", bench_unit(), "span", "pool");
	compare_both_invalidations(whole, BENCH_PATH_SPAN, BENCH_PATH_POOL,
				   false);
	compare_hits();
	compare_finds();
	return 0;
}
