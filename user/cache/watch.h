/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A watch is an MMU notifier on a range of addresses. It "fires" when the pages
 * there may change, which changes its "generation", a word in a table that the
 * cache maps read-only.
 *
 * Only the functions that return an int record the cause of a failure.
 */
#ifndef RDMAREG_CACHE_WATCH_H
#define RDMAREG_CACHE_WATCH_H

#include <stdbool.h>
#include <stdint.h>

#include <rdmareg.h>

#pragma GCC visibility push(hidden)

struct watches {
	int fd;
	const struct rdmareg_watch_table *table; /* written by the kernel */
	size_t size;
};

int watches_open(struct watches *watches, uint32_t count, uint32_t flags);
void watches_close(struct watches *watches, bool in_owner);

/* Returns the generation of the new watch, or 0 if it could not be set. */
uint64_t watch_set(const struct watches *watches, uint32_t index,
		   uintptr_t start, uintptr_t end);
void watch_clear(const struct watches *watches, uint32_t index);
/*
 * Has the kernel record the page frames under the watch. Returns true if a child
 * of fork() may not inherit the range.
 */
bool watch_record(const struct watches *watches, uint32_t index, bool write);
/*
 * Has the kernel compare the mapped page frames with the recorded ones. Returns
 * the new generation of the watch if they are the same, and otherwise 0.
 */
uint64_t watch_check(const struct watches *watches, uint32_t index);
/* Takes up to @max watches that have fired, and returns how many. */
int watches_take_fired(const struct watches *watches, uint32_t *indexes,
		       uint32_t max);
/* Gives RLIMIT_MEMLOCK as the kernel applies it, and the bytes pinned now. */
void watches_query_memlock(const struct watches *watches, uint64_t *limit,
			   uint64_t *pinned);

/*
 * The kernel changes a watch's generation before it changes the pages. The load
 * is an acquire so that the caller's later accesses, which rely on the pages
 * being the same, cannot move before it.
 */
static inline uint64_t watch_generation(const struct watches *watches,
					uint32_t index)
{
	return __atomic_load_n(&watches->table->words[index], __ATOMIC_ACQUIRE);
}

/*
 * How many times any watch has fired. The load is an acquire so that a caller
 * that sees a firing counted also sees the generation that it changed.
 */
static inline uint64_t watches_fire_count(const struct watches *watches)
{
	return __atomic_load_n(&watches->table->events, __ATOMIC_ACQUIRE);
}

/* RLIMIT_MEMLOCK when a watch was last set; UINT64_MAX if it did not apply. */
static inline uint64_t watches_last_memlock(const struct watches *watches)
{
	return __atomic_load_n(&watches->table->memlock, __ATOMIC_RELAXED);
}

#pragma GCC visibility pop

#endif
