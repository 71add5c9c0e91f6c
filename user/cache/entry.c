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

/* For an entry that is not live and has no lease, so nobody else writes it. */
static void claim(struct rdmareg_cache *cache, slot_t slot,
		  struct burial *doomed)
{
	struct entry *entry = &cache->entries[slot];

	entry->state = (entry->state & -STATE_INCARNATION) + STATE_INCARNATION;
	if (!doomed->first) {
		doomed->ticket = cache->tickets++;
		TAILQ_INSERT_TAIL(&cache->under_way, doomed, link);
	}
	entry->next = doomed->first;
	doomed->first = slot;
}

void entry_retire(struct rdmareg_cache *cache, struct entry *entry,
		  struct burial *doomed)
{
	slot_t slot = slot_of(cache, entry);
	uint64_t state = peek(entry->state);

	while (!atomic_compare_exchange_weak(&entry->state, &state,
					     (state & ~STATE_LIVE) |
						     STATE_SETTLE))
		;
	lru_remove(cache, slot);
	cache->stats.entries--;
	cache->cached_bytes -= entry_bytes(cache, entry);
	buffer_rest(entry->buffer);
	if (!(state & STATE_LEASES))
		claim(cache, slot, doomed);
}

bool evict_oldest(struct rdmareg_cache *cache, struct burial *doomed)
{
	slot_t slot = lru_oldest(cache);
	struct entry *entry = &cache->entries[slot];

	if (!slot)
		return false;
	/* If it is leased, its last put brings it back into the heap. */
	if (atomic_fetch_or(&entry->state, STATE_SETTLE) & STATE_LEASES) {
		lru_remove(cache, slot);
		return false;
	}
	if (entry_is_fresh(cache, entry))
		cache->stats.evicted++;
	else
		cache->stats.stale++;
	entry_retire(cache, entry, doomed);
	return true;
}

void await_burials(struct rdmareg_cache *cache)
{
	uint64_t ticket = cache->tickets;

	while (!TAILQ_EMPTY(&cache->under_way) &&
	       TAILQ_FIRST(&cache->under_way)->ticket < ticket)
		pthread_cond_wait(&cache->buried, &cache->lock);
}

void cache_await_burials(struct rdmareg_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	await_burials(cache);
	pthread_mutex_unlock(&cache->lock);
}

/* Kills an entry's key, and frees the entry. */
static int bury_one(struct rdmareg_cache *cache, struct entry *entry,
		    struct buffer_list *done)
{
	bool loose = !in_array(cache, entry);
	int ret = key_destroy(cache, entry);

	if (!loose)
		watch_set(&cache->watches, slot_of(cache, entry), 0, 0, NULL);

	pthread_mutex_lock(&cache->lock);
	if (ret)
		cache->kill_error = -ret;
	else
		cache->stats.pinned_bytes -= entry_bytes(cache, entry);
	poke(cache->burials, peek(cache->burials) + 1);
	tree_remove(&cache->keys, &entry->node);
	buffers_lose_key(cache, entry, ret, done);
	if (loose)
		cache->loose--;
	else
		slot_give(cache, slot_of(cache, entry));
	pthread_mutex_unlock(&cache->lock);

	if (loose)
		free(entry);
	return ret;
}

int bury(struct rdmareg_cache *cache, struct burial *doomed)
{
	struct buffer_list done = SLIST_HEAD_INITIALIZER(done);
	int first = 0;

	if (!doomed->first)
		return 0;
	for (slot_t slot = doomed->first, next; slot; slot = next) {
		int ret;

		next = cache->entries[slot].next;
		ret = bury_one(cache, &cache->entries[slot], &done);
		first = first ?: ret;
	}

	pthread_mutex_lock(&cache->lock);
	TAILQ_REMOVE(&cache->under_way, doomed, link);
	pthread_cond_broadcast(&cache->buried);
	pthread_mutex_unlock(&cache->lock);

	/* Last, since a callback may call in and wait for burials. */
	buffers_release(cache, &done);
	return first;
}

static int bury_loose(struct rdmareg_cache *cache, struct entry *entry)
{
	struct buffer_list done = SLIST_HEAD_INITIALIZER(done);
	int ret = bury_one(cache, entry, &done);

	buffers_release(cache, &done);
	return ret;
}

/* For the put that left @state. Others may have used or ended the entry since. */
int entry_settle(struct rdmareg_cache *cache, struct entry *entry,
		 uint64_t state)
{
	struct burial doomed = {};
	bool idle = false;
	slot_t slot;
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
			entry_retire(cache, entry, &doomed);
		} else {
			entry->state &= ~STATE_SETTLE;
			lru_add(cache, slot);
			idle = true;
		}
	} else if ((now ^ state) >= STATE_INCARNATION) {
		/* Its key must be dead by the time that the last put returns. */
		await_burials(cache);
	}
	pthread_mutex_unlock(&cache->lock);
	if (idle)
		process_trim(cache);
	return bury(cache, &doomed);
}
