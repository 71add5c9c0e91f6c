// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Our cache beside UCX's and libfabric's, each run by a program in caches/, and
 * our default remote leases beside libibverbs.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/cached.h"
#include "lib/changes.h"
#include "lib/command.h"
#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

#define HIT_TARGET 0.6 /* of UCX's hit */
#define MISS_TARGET 1.5 /* of a bare registration */

#define REMOTE_SETTING "remote rights, ours with KEEP_REMOTE"

enum {
	VERBS,
	DOMAIN,
	UCX,
	LIBFABRIC,
	SUBJECTS
};

static const struct {
	const char *name;
	const char *program;
	const char *backend;
} subjects[SUBJECTS] = {
	[VERBS] = { "ours, verbs", "rdmareg", "verbs" },
	[DOMAIN] = { "ours, domain", "rdmareg", "domain" },
	[UCX] = { "UCX", "ucx", "" },
	[LIBFABRIC] = { "libfabric", "libfabric", "" },
};

/* Runs a subject's job for each of @numbers, and returns all that it printed. */
static char *ask(int subject, const char *rights, const char *job,
		 const char *numbers)
{
	char *path = bench_text("build/tests/bench/caches/%s",
				subjects[subject].program);

	if (setenv("RDMAREG_TEST_BACKEND", subjects[subject].backend, 1) ||
	    setenv("RDMAREG_TEST_RIGHTS", rights, 1))
		err(EXIT_FAILURE, "setenv");
	return bench_text("%s", bench_command(path, job, numbers));
}

static void ask_all(char *answers[SUBJECTS], const char *job,
		    const char *numbers)
{
	for (int i = 0; i < SUBJECTS; i++)
		answers[i] = ask(i, "remote", job, numbers);
}

static const char *next_word(char **answer)
{
	const char *word = strsep(answer, " ");

	if (!word || !*word)
		errx(EXIT_FAILURE, "an answer is cut short");
	return word;
}

static double next_cost(char **answer)
{
	const char *word = next_word(answer);
	double cost = strtod(word, NULL);

	if (cost <= 0)
		errx(EXIT_FAILURE, "'%s' is not a cost", word);
	return cost;
}

static double hit_cost(int subject, const char *rights, size_t entries)
{
	char *answer = ask(subject, rights, "hit", bench_text("%zu", entries));

	return next_cost(&answer);
}

static void hit_table(size_t entries, const char *setting)
{
	bench_table(bench_text("A hit, get plus put, in a cache of %zu: %s",
			       entries, setting),
		    bench_unit(), "cache", "UCX");
}

static void compare_hits(size_t entries)
{
	double ucx = hit_cost(UCX, "remote", entries);

	hit_table(entries, REMOTE_SETTING);
	for (int i = 0; i < SUBJECTS; i++)
		bench_row(subjects[i].name,
			  i == UCX ? ucx : hit_cost(i, "remote", entries), ucx,
			  i < UCX ? HIT_TARGET : BENCH_NO_TARGET);

	/* UCX's cache does not know a key's RDMA rights, so its cost is the same. */
	hit_table(entries, "local rights, ours with default flags");
	for (int i = 0; i < UCX; i++)
		bench_row(subjects[i].name, hit_cost(i, "local", entries), ucx,
			  HIT_TARGET);
}

static void compare_misses(const char *title, const char *job, const char *bare)
{
	static const size_t lengths[] = { 4 * KIB, 64 * KIB, MIB };
	char *answers[SUBJECTS];

	ask_all(answers, job,
		bench_text("%zu,%zu,%zu", lengths[0], lengths[1], lengths[2]));
	bench_table(bench_text("%s: " REMOTE_SETTING, title), bench_unit(),
		    "cache", bare);
	for (size_t n = 0; n < ARRAY_SIZE(lengths); n++) {
		for (int i = 0; i < SUBJECTS; i++) {
			double cost = next_cost(&answers[i]);

			bench_row(bench_text("%zu KiB, %s", lengths[n] / KIB,
					     subjects[i].name),
				  cost, next_cost(&answers[i]),
				  i < UCX ? MISS_TARGET : BENCH_NO_TARGET);
		}
	}
}

static void compare_changes(void)
{
	const char *numbers = "0";
	char *answers[SUBJECTS];

	for (size_t n = 1; n < bench_change_count; n++)
		numbers = bench_text("%s,%zu", numbers, n);
	ask_all(answers, "change", numbers);

	printf("\nThe next get after a change: %s (stale: the old key)\n  %-26s",
	       REMOTE_SETTING, "");
	for (int i = 0; i < SUBJECTS; i++)
		printf(" %12s", subjects[i].name);
	putchar('\n');

	for (size_t n = 0; n < bench_change_count; n++) {
		printf("  %-26s", bench_changes[n].name);
		for (int i = 0; i < SUBJECTS; i++) {
			const char *verdict = next_word(&answers[i]);

			if (i < UCX && strcmp(verdict, "fresh"))
				errx(EXIT_FAILURE, "%s: '%s' after %s",
				     subjects[i].name, verdict,
				     bench_changes[n].name);
			printf(" %12s", verdict);
		}
		putchar('\n');
	}
}

struct remote_use {
	struct rdmareg_cache *cache;
	void *buffer;
	size_t length;
	uint32_t rkey;
};

static void use_remote(void *context)
{
	struct remote_use *use = context;
	struct rdmareg_lease lease;

	if (rdmareg_cache_get(use->cache, use->buffer, use->length,
			      BENCH_CACHE_REMOTE, &lease))
		bench_cache_fail();
	if (lease.rkey == use->rkey)
		errx(EXIT_FAILURE, "a lease has the rkey of the one before");
	use->rkey = lease.rkey;
	if (rdmareg_cache_put(use->cache, &lease))
		bench_cache_fail();
}

/*
 * On Linux 6.12 every second registration costs about 900 instructions more. Sides
 * that took turns call by call would leave all of those to one side.
 */
static void call_twice(void *context)
{
	const struct bench_side *side = context;

	side->call(side->context);
	side->call(side->context);
}

static void compare_remote(bool verbs, size_t length, double target)
{
	void *buffer = bench_buffer(length);
	struct bench_job peer = bench_job_open(&bench_verbs, buffer, length);
	struct remote_use ours = { .buffer = buffer, .length = length };
	struct bench_side once[] = {
		{ use_remote, &ours },
		{ bench_job_cycle, &peer },
	};
	const struct bench_side sides[] = {
		{ call_twice, &once[0] },
		{ call_twice, &once[1] },
	};
	struct bench_cost costs[ARRAY_SIZE(sides)];

	/* What uverbs costs depends on the context's other objects, so share the PD. */
	ours.cache = verbs ? rdmareg_cache_create_verbs(peer.domain, NULL) :
			     bench_cache_open(false, 0, 0);
	if (!ours.cache)
		bench_cache_fail();
	bench_measure(sides, costs, ARRAY_SIZE(sides), length > MIB ? 5 : 101);
	for (size_t i = 0; i < ARRAY_SIZE(costs); i++)
		costs[i] = (struct bench_cost){ costs[i].median / 2,
						costs[i].total / 2 };
	bench_cost_rows(length < MIB ? bench_text("%zu KiB", length / KIB) :
				       bench_text("%zu MiB", length / MIB),
			&costs[0], &costs[1], target);
	if (rdmareg_cache_destroy(ours.cache))
		bench_cache_fail();
	bench_job_close(&peer);
	munmap(buffer, length);
}

static void compare_remote_leases(void)
{
	bench_table("A default remote get plus put of a buffer used before, verbs",
		    bench_unit(), "cache", "reg + dereg");
	compare_remote(true, 4 * KIB, 1.1);
	compare_remote(true, 64 * KIB, BENCH_NO_TARGET);
	compare_remote(true, MIB, 0.25);
	compare_remote(true, 64 * MIB, 0.03);

	bench_table("The same over a domain", bench_unit(), "cache",
		    "reg + dereg");
	compare_remote(false, 4 * KIB, BENCH_NO_TARGET);
	compare_remote(false, 128 * KIB, BENCH_NO_TARGET);
	compare_remote(false, MIB, 0.5);
}

int main(void)
{
	compare_remote_leases();
	compare_hits(1);
	compare_hits(BENCH_MANY_ENTRIES);
	compare_misses("A miss", "miss", "ibv_reg_mr");
	compare_misses("A miss that evicts", "evict", "dereg + reg");
	compare_changes();
	return 0;
}
