// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Buffers whose contents show a misplaced or missing byte. */
#include <string.h>
#include <sys/mman.h>

#include "buffer.h"
#include "check.h"

static uint8_t pattern_byte(size_t offset, unsigned int seed)
{
	uint64_t mixed = (offset + 1) * 0x9e3779b97f4a7c15ULL;

	/* Seeds that differ in their low byte differ at every offset. */
	return ((mixed ^ (mixed >> 29)) * 0xbf58476d1ce4e5b9ULL >> 56) + seed;
}

void pattern_fill(void *buf, size_t length, unsigned int seed)
{
	uint8_t *bytes = buf;

	for (size_t i = 0; i < length; i++)
		bytes[i] = pattern_byte(i, seed);
}

bool pattern_matches(const void *buf, size_t length, unsigned int seed)
{
	const uint8_t *bytes = buf;

	for (size_t i = 0; i < length; i++)
		if (bytes[i] != pattern_byte(i, seed))
			return complain("byte %zu of %zu is %#x, not %#x", i,
					length, bytes[i],
					pattern_byte(i, seed));
	return true;
}

bool bytes_match(const void *seen, const void *expected, size_t length)
{
	const uint8_t *a = seen, *b = expected;
	size_t i = 0;

	if (!memcmp(a, b, length))
		return true;
	while (i < length - 1 && a[i] == b[i])
		i++;
	return complain("byte %zu of %zu is %#x, not %#x", i, length, a[i],
			b[i]);
}

uint8_t *buffer_reserve(size_t length)
{
	void *buf = mmap(NULL, length, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (buf == MAP_FAILED)
		fatal("cannot map %zu bytes", length);
	return buf;
}

uint8_t *buffer_new(size_t length, unsigned int seed)
{
	uint8_t *buf = buffer_reserve(length);

	pattern_fill(buf, length, seed);
	return buf;
}

void buffer_free(void *buf, size_t length)
{
	if (munmap(buf, length))
		fatal("cannot unmap %zu bytes at %p", length, buf);
}
