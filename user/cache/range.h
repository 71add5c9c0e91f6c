/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A range of addresses with access rights: what a get asks for or a key covers. */
#ifndef RDMAREG_CACHE_RANGE_H
#define RDMAREG_CACHE_RANGE_H

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include <rdmareg.h>

#define ACCESS_REMOTE                                               \
	(RDMAREG_ACCESS_REMOTE_READ | RDMAREG_ACCESS_REMOTE_WRITE | \
	 RDMAREG_ACCESS_REMOTE_ATOMIC)

struct range {
	uintptr_t start;
	uintptr_t end; /* exclusive */
	unsigned int access;
};

/* False if the range is empty or wraps around. */
static inline bool range_is_valid(const struct range *range)
{
	return range->end > range->start;
}

static inline size_t range_length(const struct range *range)
{
	return range->end - range->start;
}

/* The address by which a key for the range reaches its first byte. */
static inline uint64_t range_iova(const struct range *range)
{
	return range->access & RDMAREG_ACCESS_ZERO_BASED ? 0 : range->start;
}

static inline uintptr_t page_offset_mask(void)
{
	return getpagesize() - 1;
}

/* The size of the whole pages that hold the bytes from @start to @end. */
static inline uint64_t page_bytes(uintptr_t start, uintptr_t end)
{
	uintptr_t mask = page_offset_mask();

	return (uint64_t)((end - 1) | mask) - (start & ~mask) + 1;
}

#endif
