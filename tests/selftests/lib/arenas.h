/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_ARENAS_H
#define SELFTESTS_ARENAS_H

#include "buffer.h"
#include "pair.h"

/* These end the test as failed if the call fails. */
struct rdmareg_arena *arena_new(void *addr, size_t length, unsigned int access);
struct rdmareg_region *arena_cut(struct rdmareg_arena *arena,
				 struct rdmareg_domain *domain, uint64_t offset,
				 size_t length, unsigned int access);
struct rdmareg_arena_info arena_info(struct rdmareg_arena *arena);

/* Sums over the arenas that the caller can list. */
struct arena_totals {
	int arenas, regions, revoked;
};

struct arena_totals arena_totals(void);

/* Untouched memory on a 2 MiB boundary, with 2 MiB more on either side. */
uint8_t *memory_reserve(size_t length, bool huge);
/* Faults it in, and ends the test unless it gets transparent huge pages. */
void memory_make_huge(uint8_t *memory, size_t length);

/*
 * The peer reads and writes the key's memory, but no byte on either side of it.
 * Of a long key it tries both ends, and the bytes around each 2 MiB boundary.
 */
bool key_is_exact(struct pair *pair, struct key key);

#endif
