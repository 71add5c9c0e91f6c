// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Seeds, counts of rounds, and the proof that a race went both ways. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../../selftests/lib/check.h"
#include "race.h"

#define EXTRA_ROUNDS 200

static _Thread_local unsigned short state[3];

static unsigned int number_from(const char *name, unsigned int otherwise)
{
	const char *text = getenv(name);
	long value;
	char *end;

	if (!text)
		return otherwise;
	errno = 0;
	value = strtol(text, &end, 10);
	if (errno || *end || value < 1 || value >= INT_MAX)
		fatal("%s must be a positive number, not '%s'", name, text);
	return value;
}

static unsigned int seed(void)
{
	return number_from("RDMAREG_TEST_SEED", 1);
}

unsigned int race_rounds(void)
{
	return number_from("RDMAREG_TEST_ROUNDS", 100);
}

void race_seed(unsigned int stream)
{
	state[0] = stream;
	state[1] = seed();
	state[2] = seed() >> 16;
}

unsigned int race_below(unsigned int limit)
{
	return (uint64_t)nrand48(state) * limit >> 31;
}

void race_jitter(unsigned int us)
{
	usleep(race_below(us));
}

static const char *missing(const struct race_outcome *outcome)
{
	while (outcome->name && outcome->count)
		outcome++;
	return outcome->name;
}

bool race_goes_on(const struct race_outcome *outcomes, unsigned int round,
		  unsigned int rounds)
{
	return round < rounds + (missing(outcomes) ? EXTRA_ROUNDS : 0);
}

bool race_was_met(const struct race_outcome *outcomes)
{
	for (const struct race_outcome *each = outcomes; each->name; each++)
		complain("%8lu %s", each->count, each->name);
	return !missing(outcomes) ||
	       complain("with seed %u, never: %s", seed(), missing(outcomes));
}

void *race_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		fatal("cannot map shared memory");
	return memory;
}
