// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A hit with local rights, timed on the host's own cores beside UCX's rcache. An
 * instruction count cannot show what atomics and shared cache lines cost.
 *
 * Other programs may be using the host. So the cases take turns in short rounds, and
 * a round counts only if each of its threads had a CPU for all of it.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "../caches/lib/subject.h"
#include "../lib/cached.h"
#include "../lib/report.h"
#include "../lib/setup.h"

#define PAGE (4 * KIB)
#define BUFFERS 16 /* for each thread */
#define PASSES 500 /* over the buffers, in one round */
#define ROUNDS 301
#define MIN_ROUNDS 21
#define LIMIT_NS 30e9
#define MIN_SHARE 0.95 /* of a round's time, for which a thread must have run */

/* One thread's buffers in one cache. */
struct work {
	struct rdmareg_cache *cache; /* NULL for UCX's */
	char *buffers[BUFFERS];
	uint64_t keys[BUFFERS];
};

struct bench_case {
	const struct work *timed;
	const struct work *beside; /* what the second thread does, or NULL */
	double ns[ROUNDS]; /* for 1,000 hits */
	unsigned int rounds;
};

static struct {
	sem_t start;
	sem_t stopped;
	clockid_t clock;
	const struct work *work;
	atomic_bool running;
	atomic_bool stop;
} second __attribute__((aligned(128)));

static uint64_t use(const struct work *work, int i)
{
	if (!work->cache)
		return subject_use(work->buffers[i], PAGE);
	return bench_cache_use(work->cache, work->buffers[i], PAGE,
			       RDMAREG_ACCESS_LOCAL_WRITE);
}

static void hit_all(const struct work *work)
{
	for (int i = 0; i < BUFFERS; i++)
		if (use(work, i) != work->keys[i])
			errx(EXIT_FAILURE, "a cached page was registered anew");
}

/* The two threads' buffers and entries alternate, which is the worst case. */
static void fill(struct work works[2], struct rdmareg_cache *cache)
{
	char *pages = bench_buffer(2 * BUFFERS * PAGE);

	for (int i = 0; i < 2 * BUFFERS; i++) {
		struct work *work = &works[i % 2];

		work->cache = cache;
		work->buffers[i / 2] = pages + i * PAGE;
		work->keys[i / 2] = use(work, i / 2);
	}
}

static double read_ns(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time))
		err(EXIT_FAILURE, "clock_gettime");
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static void *second_thread(void *arg)
{
	while (!sem_wait(&second.start)) {
		const struct work *work = second.work;

		hit_all(work);
		second.running = true;
		while (!second.stop)
			hit_all(work);
		sem_post(&second.stopped);
	}
	return arg;
}

/* Binds @thread to the first of @cpus, and takes that CPU out of the set. */
static void bind_to_next(pthread_t thread, cpu_set_t *cpus)
{
	cpu_set_t one;
	int cpu = 0;

	while (!CPU_ISSET(cpu, cpus))
		cpu++;
	CPU_CLR(cpu, cpus);
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (pthread_setaffinity_np(thread, sizeof(one), &one))
		errx(EXIT_FAILURE, "cannot bind a thread to CPU %d", cpu);
}

static bool start_second_thread(void)
{
	pthread_t thread;
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) < 2)
		return false;
	if (sem_init(&second.start, 0, 0) || sem_init(&second.stopped, 0, 0) ||
	    pthread_create(&thread, NULL, second_thread, NULL) ||
	    pthread_getcpuclockid(thread, &second.clock))
		errx(EXIT_FAILURE, "cannot start a thread");
	bind_to_next(pthread_self(), &cpus);
	bind_to_next(thread, &cpus);
	return true;
}

static void run_round(struct bench_case *c)
{
	double wall, own, other = 0;

	if (c->beside) {
		second.work = c->beside;
		second.running = false;
		second.stop = false;
		sem_post(&second.start);
		while (!second.running)
			;
	}
	hit_all(c->timed);
	wall = -read_ns(CLOCK_MONOTONIC);
	if (c->beside)
		other -= read_ns(second.clock);
	own = -read_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < PASSES; i++)
		hit_all(c->timed);
	own += read_ns(CLOCK_THREAD_CPUTIME_ID);
	if (c->beside)
		other += read_ns(second.clock);
	wall += read_ns(CLOCK_MONOTONIC);
	if (c->beside) {
		second.stop = true;
		sem_wait(&second.stopped);
	}

	if (c->rounds < ROUNDS && own >= MIN_SHARE * wall &&
	    (!c->beside || other >= MIN_SHARE * wall))
		c->ns[c->rounds++] = own * 1000 / (PASSES * BUFFERS);
}

/* No case gets ahead of the others, so that all meet the same conditions. */
static void run_cases(struct bench_case *cases, size_t count)
{
	double deadline = read_ns(CLOCK_MONOTONIC) + LIMIT_NS;
	unsigned int fewest = 0;

	while (fewest < ROUNDS && read_ns(CLOCK_MONOTONIC) < deadline) {
		unsigned int behind = fewest;

		fewest = ROUNDS;
		for (struct bench_case *c = cases; c < cases + count; c++) {
			if (c->rounds == behind)
				run_round(c);
			fewest = MIN(fewest, c->rounds);
		}
	}
}

static void report(const char *label, struct bench_case *ours,
		   struct bench_case *peer, double target)
{
	if (ours->rounds < MIN_ROUNDS || peer->rounds < MIN_ROUNDS)
		printf("  %-26s not measured, as too few CPUs were free\n",
		       label);
	else
		bench_row(label, bench_median(ours->ns, ours->rounds),
			  bench_median(peer->ns, peer->rounds), target);
}

int main(void)
{
	enum {
		OURS,
		UCX,
		OURS_BESIDE,
		OURS_APART,
		UCX_BESIDE,
		CASES
	};
	static struct work ours[2], apart[2], ucx[2];
	static struct bench_case cases[CASES] = {
		[OURS] = { .timed = &ours[0] },
		[UCX] = { .timed = &ucx[0] },
		[OURS_BESIDE] = { .timed = &ours[0], .beside = &ours[1] },
		/* Nothing is shared, so this shows what a busy second CPU costs by itself. */
		[OURS_APART] = { .timed = &ours[0], .beside = &apart[1] },
		[UCX_BESIDE] = { .timed = &ucx[0], .beside = &ucx[1] },
	};

	if (setenv("RDMAREG_TEST_DEV", "stand-in", 1))
		err(EXIT_FAILURE, "setenv");
	fill(ours, bench_cache_open(true, RDMAREG_CACHE_NO_THREAD, 0));
	fill(apart, bench_cache_open(true, RDMAREG_CACHE_NO_THREAD, 0));
	subject_open(2 * BUFFERS);
	fill(ucx, NULL);
	if (start_second_thread())
		run_cases(cases, CASES);
	else
		run_cases(cases, OURS_BESIDE);

	bench_table("A hit with local rights, get plus put", "ns for 1,000",
		    "rdmareg", "UCX");
	report("one thread", &cases[OURS], &cases[UCX], 0.5);
	bench_table("While a second thread hits other buffers", "ns for 1,000",
		    "two threads", "one");
	report("rdmareg", &cases[OURS_BESIDE], &cases[OURS], 1.25);
	report("rdmareg, in another cache", &cases[OURS_APART], &cases[OURS],
	       BENCH_NO_TARGET);
	report("UCX", &cases[UCX_BESIDE], &cases[UCX], BENCH_NO_TARGET);
	printf("  Each figure is the median of about %u undisturbed rounds.\n",
	       cases[OURS].rounds);
	return 0;
}
