/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the fuzzers share: the seed, the loop, TAP, and mutations. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#endif

struct fuzz_test {
	const char *name;
	unsigned long steps; /* without RDMAREG_TEST_SECONDS */
	/* Tries one input, and returns whether it was accepted. */
	bool (*step)(void);
	void (*finish)(void); /* may be NULL */
};

/* Runs the tests in turn, each for its share of the time. For main() to return. */
int fuzz_run(const struct fuzz_test *tests, size_t count);

/* Reports the seed, the step and the input, and exits. From any thread. */
__attribute__((format(printf, 1, 2), noreturn)) void
fuzz_fail(const char *format, ...);
#define fuzz_check(condition, ...) \
	((condition) ? (void)0 : fuzz_fail(__VA_ARGS__))
/* The bytes for a failure of this step to show. They are not copied. */
void fuzz_input(const void *bytes, size_t size);

/* Each thread has its own generator. fuzz_run() seeds its own for each step. */
void fuzz_seed(uint64_t seed);
uint64_t fuzz_random(void);
uint64_t fuzz_below(uint64_t limit);
bool fuzz_one_in(uint64_t count);
void fuzz_fill(void *bytes, size_t size);
#define fuzz_pick(array) ((array)[fuzz_below(ARRAY_SIZE(array))])

/* A number close to @value, or close to where some type or limit ends. */
uint64_t fuzz_number(uint64_t value);
/* Applies fuzz_number() to a field of @size bytes, in the host's order. */
void fuzz_field(void *field, size_t size);
/* Changes, inserts, removes or repeats bytes. Returns the new size. */
size_t fuzz_bytes(void *bytes, size_t size, size_t room);
/* On the heap with nothing to spare, so that ASan sees any overrun. */
void *fuzz_copy(const void *bytes, size_t size);

#endif
