/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef STRESS_RACE_H
#define STRESS_RACE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include "../../selftests/lib/sleeper.h"

/* For the harness, in seconds. The runner's own limit comes first. */
#define RACE_TIMEOUT 3600
#define RACE_TEST(fixture, name) TEST_F_TIMEOUT(fixture, name, RACE_TIMEOUT)

/* For what must happen while other threads load an emulated debug kernel. */
#define RACE_PATIENCE_MS 60000

/* RDMAREG_TEST_ROUNDS, or 100. Every count in a race is a multiple of it. */
unsigned int race_rounds(void);

/* Gives the calling thread its own sequence from RDMAREG_TEST_SEED, or 1. */
void race_seed(unsigned int stream);
unsigned int race_below(unsigned int limit);
/* Sleeps for less than @us. */
void race_jitter(unsigned int us);

/* One way for a race to end. A list of them ends with a NULL name. */
struct race_outcome {
	const char *name;
	atomic_ulong count;
};

/* True for @rounds rounds, and then for a while if an outcome is missing. */
bool race_goes_on(const struct race_outcome *outcomes, unsigned int round,
		  unsigned int rounds);
/* Prints the counts; false if one is zero. */
bool race_was_met(const struct race_outcome *outcomes);

/* Zeroed memory that children share. */
void *race_shared(size_t size);

#define race_await(condition)                                           \
	({                                                              \
		long until = monotonic_ms() + RACE_PATIENCE_MS;         \
		bool came;                                              \
		while (!(came = (condition)) && monotonic_ms() < until) \
			usleep(5000);                                   \
		came;                                                   \
	})

#endif
