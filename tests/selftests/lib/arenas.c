// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arenas, memory for them, and a check of the keys that are cut from them. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "arenas.h"
#include "check.h"
#include "process.h"

#define HUGE_SIZE (2 * MIB)
#define PROBE (2 * PAGE)

struct rdmareg_arena *arena_new(void *addr, size_t length, unsigned int access)
{
	struct rdmareg_arena *arena = rdmareg_arena_create(addr, length,
							   access);

	if (!arena)
		fatal("%s", rdmareg_last_error());
	return arena;
}

struct rdmareg_region *arena_cut(struct rdmareg_arena *arena,
				 struct rdmareg_domain *domain, uint64_t offset,
				 size_t length, unsigned int access)
{
	struct rdmareg_region *region;

	region = rdmareg_arena_region(arena, domain, offset, length, access);
	if (!region)
		fatal("%s", rdmareg_last_error());
	return region;
}

struct rdmareg_arena_info arena_info(struct rdmareg_arena *arena)
{
	struct rdmareg_arena_info info;

	if (rdmareg_arena_query(arena, &info, sizeof(info)))
		fatal("%s", rdmareg_last_error());
	return info;
}

struct arena_totals arena_totals(void)
{
	struct arena_totals totals = {};
	struct rdmareg_arena_info *infos;

	totals.arenas = rdmareg_list_arenas(&infos, sizeof(*infos));
	if (totals.arenas < 0)
		fatal("%s", rdmareg_last_error());
	for (int i = 0; i < totals.arenas; i++) {
		totals.regions += infos[i].regions;
		totals.revoked += !!(infos[i].state & RDMAREG_ARENA_REVOKED);
	}
	free(infos);
	return totals;
}

uint8_t *memory_reserve(size_t length, bool huge)
{
	uint8_t *memory = buffer_reserve(length + 3 * HUGE_SIZE);

	if (madvise(memory, length + 3 * HUGE_SIZE, MADV_NOHUGEPAGE))
		fatal("cannot turn huge pages off");
	memory += 2 * HUGE_SIZE - (uintptr_t)memory % HUGE_SIZE;
	if (huge && madvise(memory, length, MADV_HUGEPAGE))
		fatal("cannot turn huge pages on");
	return memory;
}

static size_t huge_bytes(void)
{
	return read_counter("/proc/self/smaps_rollup", "AnonHugePages:") * KIB;
}

void memory_make_huge(uint8_t *memory, size_t length)
{
	size_t before = huge_bytes();

	if (madvise(memory, length, MADV_HUGEPAGE))
		fatal("cannot turn huge pages on");
	for (size_t at = 0; at < length; at += HUGE_SIZE)
		memory[at] = 1;
	if (huge_bytes() - before < length)
		fatal("only %zu of %zu bytes are in huge pages",
		      huge_bytes() - before, length);
}

/* Moves the bytes on both sides of @offset, as far as they are in the key. */
static bool moves_around(struct pair *pair, struct key key, size_t offset)
{
	size_t start = offset - MIN(offset, PROBE);
	static unsigned int seed;

	key = key_slice(key, start, MIN(offset + PROBE, key.length) - start);
	pattern_fill(key.memory, key.length, ++seed);
	return (peer_reads(pair, key) && peer_writes(pair, key)) ||
	       complain("that was at offset %zu of the key", start);
}

bool key_is_exact(struct pair *pair, struct key key)
{
	size_t at = HUGE_SIZE - (uintptr_t)key.memory % HUGE_SIZE;
	bool ok = moves_around(pair, key, 0) &&
		  (key.length <= PROBE || moves_around(pair, key, key.length));

	for (; ok && at < key.length; at += HUGE_SIZE)
		ok = moves_around(pair, key, at);
	return ok && peer_cannot_write(pair, key_slice(key, -1, 1)) &&
	       peer_cannot_write(pair, key_slice(key, key.length - 1, 2));
}
