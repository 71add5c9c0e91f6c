// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The LRU heap, under cache->lock. Its top is at position 1.
 *
 * A hit takes no lock, so it cannot move its entry to the end of a list. It only
 * sets entry->last_used. The heap is ordered by an older copy of that time,
 * entry->lru_time, which is brought up to date when the entry reaches the top.
 * Entries are still evicted in the order of entry->last_used.
 */
#include "entry.h"
#include "lru.h"

static struct entry *heap_entry(const struct rdmareg_cache *cache, uint32_t pos)
{
	return entry_at(cache, cache->lru.heap[pos]);
}

static uint64_t time_at(const struct rdmareg_cache *cache, uint32_t pos)
{
	return heap_entry(cache, pos)->lru_time;
}

static void place(struct rdmareg_cache *cache, uint32_t pos,
		  struct entry *entry)
{
	cache->lru.heap[pos] = entry_index(cache, entry);
	entry->lru_pos = pos;
}

/* Moves the hole at @pos up or down until @entry fits it, and puts @entry there. */
static void sift(struct rdmareg_cache *cache, uint32_t pos, struct entry *entry)
{
	uint32_t size = load_relaxed(&cache->lru.size), child;
	uint64_t time = entry->lru_time;

	for (; pos > 1 && lru_before(time, time_at(cache, pos / 2)); pos /= 2)
		place(cache, pos, heap_entry(cache, pos / 2));
	for (; (child = 2 * pos) <= size; pos = child) {
		if (child < size && lru_before(time_at(cache, child + 1),
					       time_at(cache, child)))
			child++;
		if (!lru_before(time_at(cache, child), time))
			break;
		place(cache, pos, heap_entry(cache, child));
	}
	place(cache, pos, entry);
}

void lru_add(struct rdmareg_cache *cache, struct entry *entry)
{
	struct lru *lru = &cache->lru;
	uint32_t size = load_relaxed(&lru->size) + 1;
	uint64_t bytes = load_relaxed(&lru->memlock_bytes);

	store_relaxed(&lru->size, size);
	store_relaxed(&lru->memlock_bytes, bytes + entry_memlock_bytes(entry));
	entry->lru_time = load_relaxed(&entry->last_used);
	sift(cache, size, entry);
}

void lru_add_new(struct rdmareg_cache *cache, struct entry *entry)
{
	store_relaxed(&cache->clock,
		      load_relaxed(&cache->clock) + (UINT64_C(1) << 32));
	store_relaxed(&entry->last_used, lru_now(cache));
	lru_add(cache, entry);
}

void lru_remove(struct rdmareg_cache *cache, struct entry *entry)
{
	struct lru *lru = &cache->lru;
	uint32_t size = load_relaxed(&lru->size);
	uint64_t bytes = load_relaxed(&lru->memlock_bytes);

	if (!entry->lru_pos)
		return;
	store_relaxed(&lru->size, size - 1);
	store_relaxed(&lru->memlock_bytes, bytes - entry_memlock_bytes(entry));
	if (entry->lru_pos != size)
		sift(cache, entry->lru_pos, heap_entry(cache, size));
	entry->lru_pos = 0;
}

/* Returns false, and changes nothing, if the entry is idle. */
static bool flag_if_leased(struct entry *entry)
{
	uint64_t state = load_relaxed(&entry->state);

	while (state & STATE_LEASES)
		if (atomic_compare_exchange_weak(&entry->state, &state,
						 state | STATE_SLOW_PUT))
			return true;
	return false;
}

void lru_remove_leased(struct rdmareg_cache *cache)
{
	for (uint32_t pos = load_relaxed(&cache->lru.size); pos; pos--)
		/* A removal may move an entry that was not yet seen to this position. */
		while (pos <= load_relaxed(&cache->lru.size) &&
		       flag_if_leased(heap_entry(cache, pos)))
			lru_remove(cache, heap_entry(cache, pos));
}

struct entry *lru_oldest(struct rdmareg_cache *cache)
{
	uint32_t size = load_relaxed(&cache->lru.size);

	/* The loop is bounded because other threads' hits keep changing the times. */
	for (uint32_t i = 0; i < size; i++) {
		struct entry *top = heap_entry(cache, 1);
		uint64_t last_used = load_relaxed(&top->last_used);

		if (last_used == top->lru_time)
			break;
		top->lru_time = last_used;
		sift(cache, 1, top);
	}
	return size ? heap_entry(cache, 1) : NULL;
}
