// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The order of eviction. A hit only stamps its entry, so this heap is ordered by
 * older stamps, and an entry's place is corrected when it comes to the top. The
 * result is the same as moving it to the back of a list at each get.
 */
#include "cache.h"

static uint64_t key_at(const struct rdmareg_cache *cache, uint32_t pos)
{
	return cache->entries[cache->heap[pos]].queued;
}

static void place(struct rdmareg_cache *cache, uint32_t pos, slot_t slot)
{
	cache->heap[pos] = slot;
	cache->entries[slot].heap_pos = pos;
}

/* Puts @slot where it belongs, starting from the hole at @pos. The top is 1. */
static void sift(struct rdmareg_cache *cache, uint32_t pos, slot_t slot)
{
	uint64_t key = cache->entries[slot].queued;
	uint32_t size = peek(cache->heap_size), child;

	for (; pos > 1 && key_at(cache, pos / 2) > key; pos /= 2)
		place(cache, pos, cache->heap[pos / 2]);
	for (; (child = 2 * pos) <= size; pos = child) {
		if (child < size &&
		    key_at(cache, child + 1) < key_at(cache, child))
			child++;
		if (key_at(cache, child) >= key)
			break;
		place(cache, pos, cache->heap[child]);
	}
	place(cache, pos, slot);
}

void lru_add(struct rdmareg_cache *cache, slot_t slot)
{
	cache->entries[slot].queued = peek(cache->entries[slot].used);
	poke(cache->heap_size, peek(cache->heap_size) + 1);
	poke(cache->heap_bytes,
	     peek(cache->heap_bytes) +
		     entry_locked_bytes(cache, &cache->entries[slot]));
	sift(cache, peek(cache->heap_size), slot);
}

void lru_remove(struct rdmareg_cache *cache, slot_t slot)
{
	uint32_t pos = cache->entries[slot].heap_pos;
	slot_t last;

	if (!pos)
		return;
	last = cache->heap[peek(cache->heap_size)];
	poke(cache->heap_size, peek(cache->heap_size) - 1);
	poke(cache->heap_bytes,
	     peek(cache->heap_bytes) -
		     entry_locked_bytes(cache, &cache->entries[slot]));
	if (last != slot)
		sift(cache, pos, last);
	cache->entries[slot].heap_pos = 0;
}

slot_t lru_oldest(struct rdmareg_cache *cache)
{
	/* Bounded, because other threads' hits go on stamping. */
	for (uint32_t tries = cache->heap_size; tries; tries--) {
		struct entry *top = &cache->entries[cache->heap[1]];
		uint64_t used = peek(top->used);

		if (used <= top->queued)
			break;
		top->queued = used;
		sift(cache, 1, cache->heap[1]);
	}
	return cache->heap_size ? cache->heap[1] : 0;
}
