// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How entries end: retiring, claiming and burying. */
#include <stdlib.h>

#include "cache.h"

slot_t slot_take(struct rdmareg_cache *cache)
{
	slot_t slot = cache->free;

	if (slot)
		cache->free = cache->entries[slot].next;
	else if (cache->unused < cache->slots)
		slot = cache->unused++;
	return slot;
}

void slot_give(struct rdmareg_cache *cache, slot_t slot)
{
	cache->entries[slot].next = cache->free;
	cache->free = slot;
}

static uint64_t entry_bytes(struct rdmareg_cache *cache, struct entry *entry)
{
	return page_bytes(cache, peek(entry->start), peek(entry->end));
}

/* For an entry that is not live and has no lease, so nobody else writes it. */
static void claim(struct rdmareg_cache *cache, slot_t slot, slot_t *doomed)
{
	struct entry *entry = &cache->entries[slot];

	entry->state = (entry->state & -STATE_INCARNATION) + STATE_INCARNATION;
	entry->next = *doomed;
	*doomed = slot;
	cache->claimed++;
}

void entry_retire(struct rdmareg_cache *cache, slot_t slot, slot_t *doomed)
{
	struct entry *entry = &cache->entries[slot];
	struct buffer *buffer = entry->buffer;
	uint64_t state = peek(entry->state);

	while (!atomic_compare_exchange_weak(&entry->state, &state,
					     (state & ~STATE_LIVE) |
						     STATE_SETTLE))
		;
	tree_remove(cache, slot);
	lru_remove(cache, slot);
	cache->stats.entries--;
	cache->cached_bytes -= entry_bytes(cache, entry);
	if (buffer && !buffer->ended) {
		LIST_REMOVE(buffer, link);
		LIST_INSERT_HEAD(&cache->dormant, buffer, link);
	}
	if (!(state & STATE_LEASES))
		claim(cache, slot, doomed);
}

bool evict_one(struct rdmareg_cache *cache, slot_t *doomed)
{
	slot_t slot;

	while ((slot = lru_oldest(cache))) {
		/* If it is leased, its last put brings it back into the heap. */
		if (atomic_fetch_or(&cache->entries[slot].state, STATE_SETTLE) &
		    STATE_LEASES) {
			lru_remove(cache, slot);
			continue;
		}
		if (entry_is_fresh(cache, slot))
			cache->stats.evicted++;
		else
			cache->stats.stale++;
		entry_retire(cache, slot, doomed);
		return true;
	}
	return false;
}

void await_burials(struct rdmareg_cache *cache)
{
	while (cache->claimed)
		pthread_cond_wait(&cache->buried, &cache->lock);
}

void buffer_put_unlock(struct rdmareg_cache *cache, struct buffer *buffer)
{
	bool last = buffer && !--buffer->refs;

	pthread_mutex_unlock(&cache->lock);
	if (!last)
		return;
	if (buffer->release)
		buffer->release(buffer->context);
	free(buffer);
}

static void count_burial(struct rdmareg_cache *cache, struct entry *entry)
{
	cache->stats.pinned_bytes -= entry_bytes(cache, entry);
	poke(cache->burials, peek(cache->burials) + 1);
}

int bury(struct rdmareg_cache *cache, slot_t doomed)
{
	unsigned int count = 0;
	int first = 0;

	/* All keys first, since a callback may wait for other burials. */
	for (slot_t slot = doomed; slot; slot = cache->entries[slot].next) {
		struct entry *entry = &cache->entries[slot];
		int ret = key_destroy(cache, entry);

		watch_set(&cache->watches, slot, 0, 0, NULL);
		pthread_mutex_lock(&cache->lock);
		if (ret && entry->buffer)
			entry->buffer->release = NULL;
		count_burial(cache, entry);
		pthread_mutex_unlock(&cache->lock);
		first = first ?: ret;
		count++;
	}

	while (doomed) {
		struct entry *entry = &cache->entries[doomed];
		slot_t slot = doomed;

		doomed = entry->next;
		pthread_mutex_lock(&cache->lock);
		cache->claimed -= count;
		count = 0;
		if (!cache->claimed)
			pthread_cond_broadcast(&cache->buried);
		slot_give(cache, slot);
		buffer_put_unlock(cache, entry->buffer);
	}
	return first;
}

static int bury_loose(struct rdmareg_cache *cache, struct entry *entry)
{
	int ret = key_destroy(cache, entry);

	pthread_mutex_lock(&cache->lock);
	count_burial(cache, entry);
	cache->loose--;
	if (ret && entry->buffer)
		entry->buffer->release = NULL;
	buffer_put_unlock(cache, entry->buffer);
	free(entry);
	return ret;
}

/* For the put that left @state. Others may have used or ended the entry since. */
int entry_settle(struct rdmareg_cache *cache, struct entry *entry,
		 uint64_t state)
{
	slot_t doomed = 0, slot;
	uint64_t now;

	if (!in_array(cache, entry))
		return bury_loose(cache, entry);

	slot = slot_of(cache, entry);
	pthread_mutex_lock(&cache->lock);
	now = entry->state;
	if ((now ^ state) < STATE_INCARNATION &&
	    (now & (STATE_SETTLE | STATE_LEASES)) == STATE_SETTLE) {
		if (!(now & STATE_LIVE)) {
			claim(cache, slot, &doomed);
		} else if (now & STATE_EXACT) {
			entry_retire(cache, slot, &doomed);
		} else {
			entry->state &= ~STATE_SETTLE;
			lru_add(cache, slot);
		}
	} else if ((now ^ state) >= STATE_INCARNATION) {
		/* Its key must be dead by the time that the last put returns. */
		await_burials(cache);
	}
	pthread_mutex_unlock(&cache->lock);
	return bury(cache, doomed);
}
