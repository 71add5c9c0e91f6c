// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Retiring, evicting and freeing entries. This file owns cache->frees, which
 * cache->lock guards.
 *
 * Deregistering a key is a system call, so it cannot be done under the lock. A
 * thread therefore collects entries on a to-free list of its own under the
 * lock, and frees them afterwards. Each such list is linked into cache->frees
 * meanwhile, so that a call which promises that keys are gone can wait for
 * other threads.
 */
#include <stdlib.h>

#include "buffer.h"
#include "entry.h"
#include "lru.h"
#include "retire.h"

void entry_queue_free(struct rdmareg_cache *cache, struct entry *entry,
		      struct to_free_list *to_free)
{
	uint64_t version = atomic_load(&entry->state) / STATE_VERSION;

	/*
	 * The entry is not cached and has no lease, so no other thread writes
	 * its state. The new version makes a hit that read an earlier state
	 * fail, even if the entry is cached again by then.
	 */
	atomic_store(&entry->state, (version + 1) * STATE_VERSION);
	if (!to_free->first) {
		to_free->ticket = cache->frees.next_ticket++;
		TAILQ_INSERT_TAIL(&cache->frees.lists, to_free, link);
	}
	entry->next = to_free->first;
	to_free->first = entry_index(cache, entry);
}

void entry_retire(struct rdmareg_cache *cache, struct entry *entry,
		  struct to_free_list *to_free)
{
	uint64_t state = load_relaxed(&entry->state), retired;

	/*
	 * Gets and puts do not take the lock, so both flags change in one step
	 * that also reads the leases. Either there is no lease and no get can
	 * take one, or the last put will see STATE_SLOW_PUT and free the entry.
	 * The successful swap is also an acquire, so the key is deregistered
	 * only after earlier holders have finished with it.
	 */
	do
		retired = (state & ~STATE_CACHED) | STATE_SLOW_PUT;
	while (!atomic_compare_exchange_weak(&entry->state, &state, retired));

	lru_remove(cache, entry);
	cache->stats.entries--;
	cache->cached_bytes -= entry_bytes(entry);
	if (entry->buffer)
		entry->buffer->needs_entry = true;
	if (!(state & STATE_LEASES))
		entry_queue_free(cache, entry, to_free);
}

bool evict_oldest(struct rdmareg_cache *cache, struct to_free_list *to_free)
{
	struct entry *entry = lru_oldest(cache);

	if (!entry)
		return false;
	/*
	 * Setting the flag and reading the leases are one step. So if the entry
	 * is leased, its last put sees the flag and returns it to the heap.
	 */
	if (atomic_fetch_or(&entry->state, STATE_SLOW_PUT) & STATE_LEASES) {
		lru_remove(cache, entry);
		return false;
	}
	if (entry_is_fresh(cache, entry))
		cache->stats.evicted++;
	else
		cache->stats.stale++;
	entry_retire(cache, entry, to_free);
	return true;
}

static int free_entry(struct rdmareg_cache *cache, struct entry *entry,
		      struct buffer_list *to_release)
{
	struct pending_frees *frees = &cache->frees;
	bool overflow = entry_is_overflow(cache, entry);
	int ret = key_deregister(&cache->backend, &entry->key,
				 key_role(entry->is_parent, entry->buffer));

	if (!overflow)
		watch_clear(&cache->watches, entry_index(cache, entry));

	pthread_mutex_lock(&cache->lock);
	if (ret)
		frees->error = -ret;
	else
		cache->stats.pinned_bytes -= entry_bytes(entry);
	store_relaxed(&frees->freed, load_relaxed(&frees->freed) + 1);
	tree_remove(&cache->keys, &entry->node);
	buffers_drop_key(cache, entry, ret || entry->lent_key_lives,
			 to_release);
	if (overflow)
		cache->overflow_entries--;
	else
		entry_index_free(&cache->array, entry_index(cache, entry));
	pthread_mutex_unlock(&cache->lock);

	if (overflow)
		free(entry);
	return ret;
}

int free_entries(struct rdmareg_cache *cache, struct to_free_list *to_free)
{
	struct buffer_list to_release = SLIST_HEAD_INITIALIZER(to_release);
	int first_error = 0;

	if (!to_free->first)
		return 0;
	for (uint32_t index = to_free->first, next; index; index = next) {
		struct entry *entry = entry_at(cache, index);
		int ret;

		next = entry->next;
		ret = free_entry(cache, entry, &to_release);
		first_error = first_error ?: ret;
	}

	pthread_mutex_lock(&cache->lock);
	TAILQ_REMOVE(&cache->frees.lists, to_free, link);
	pthread_cond_broadcast(&cache->frees.list_done);
	pthread_mutex_unlock(&cache->lock);

	/*
	 * Release the buffers only now that our list is unlinked. A release
	 * callback may call into the cache, which may wait for that list.
	 */
	buffers_release(cache, &to_release);
	return first_error;
}

int free_overflow_entry(struct rdmareg_cache *cache, struct entry *entry)
{
	struct buffer_list to_release = SLIST_HEAD_INITIALIZER(to_release);
	int ret = free_entry(cache, entry, &to_release);

	buffers_release(cache, &to_release);
	return ret;
}

void wait_for_frees_locked(struct rdmareg_cache *cache)
{
	struct pending_frees *frees = &cache->frees;
	uint64_t ticket = frees->next_ticket;

	while (!TAILQ_EMPTY(&frees->lists) &&
	       TAILQ_FIRST(&frees->lists)->ticket < ticket)
		pthread_cond_wait(&frees->list_done, &cache->lock);
}

void wait_for_frees(struct rdmareg_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	wait_for_frees_locked(cache);
	pthread_mutex_unlock(&cache->lock);
}
