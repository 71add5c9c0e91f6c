// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Our cache beside UCX's and libfabric's, each run by a program in caches/. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/cached.h"
#include "lib/changes.h"
#include "lib/command.h"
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

int main(void)
{
	compare_hits(1);
	compare_hits(BENCH_MANY_ENTRIES);
	compare_misses("A miss", "miss", "ibv_reg_mr");
	compare_misses("A miss that evicts", "evict", "dereg + reg");
	compare_changes();
	return 0;
}
