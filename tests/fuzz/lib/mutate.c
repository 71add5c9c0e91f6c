// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Random numbers, and small changes to good input. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "fuzz.h"

static _Thread_local uint64_t state;

void fuzz_seed(uint64_t seed)
{
	state = seed;
}

/* SplitMix64, for which neighbouring seeds are as good as any. */
uint64_t fuzz_random(void)
{
	uint64_t z = state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

uint64_t fuzz_below(uint64_t limit)
{
	return limit ? fuzz_random() % limit : 0;
}

bool fuzz_one_in(uint64_t count)
{
	return !fuzz_below(count);
}

void fuzz_fill(void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = fuzz_random();

		memcpy((char *)bytes + at, &word, MIN(sizeof(word), size - at));
	}
}

uint64_t fuzz_number(uint64_t value)
{
	static const uint8_t edges[] = { 8, 10, 12, 16, 20, 24, 31, 32, 63 };
	uint64_t nudge = fuzz_below(5) - 2;

	switch (fuzz_below(9)) {
	case 0:
		return nudge;
	case 1:
		return value + nudge;
	case 2:
		return value ^ UINT64_C(1) << fuzz_below(12);
	case 3:
		return value ^ UINT64_C(1) << fuzz_below(64);
	case 4:
		return (UINT64_C(1) << fuzz_pick(edges)) + nudge;
	case 5:
		return nudge - value;
	case 6:
		return INT64_MAX - value + nudge;
	case 7:
		return fuzz_below(16);
	default:
		value = fuzz_random();
		return value >> fuzz_below(64);
	}
}

void fuzz_field(void *field, size_t size)
{
	uint64_t value = 0;
	char *low = (char *)&value;

	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		low += sizeof(value) - size;
	memcpy(low, field, size);
	value = fuzz_number(value);
	memcpy(field, low, size);
}

static uint8_t some_byte(void)
{
	static const char telling[] = " \t\r\n\v\f,|_-:%09afgAFG\x7f\x80\xff";

	return fuzz_one_in(2) ? fuzz_pick(telling) : (uint8_t)fuzz_random();
}

size_t fuzz_bytes(void *bytes, size_t size, size_t room)
{
	size_t at = fuzz_below(size + 1), rest = size - at;
	size_t run = fuzz_one_in(4) ? fuzz_below(rest + 1) : MIN(rest, 1);
	uint8_t *here = (uint8_t *)bytes + at;

	switch (fuzz_below(6)) {
	case 0:
		return at;
	case 1:
		memmove(here, here + run, rest - run);
		return size - run;
	case 2:
		run = MIN(run, room - size);
		memmove(here + run, here, rest);
		return size + run;
	case 3:
		if (size == room)
			return size;
		memmove(here + 1, here, rest);
		*here = some_byte();
		return size + 1;
	case 4:
		if (rest)
			*here ^= 1 << fuzz_below(8);
		return size;
	default:
		if (rest)
			*here = some_byte();
		return size;
	}
}

void *fuzz_copy(const void *bytes, size_t size)
{
	void *copy = malloc(size);

	fuzz_check(copy, "out of memory");
	return memcpy(copy, bytes, size);
}
