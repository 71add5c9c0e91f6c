// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the put of an entry's last lease does under cache->lock, if the entry has
 * STATE_SLOW_PUT: free the entry, or return it to the LRU heap. The put of a lent key
 * is here too, since it must end the key first.
 */
#include "entry.h"
#include "last-put.h"
#include "lend.h"
#include "lru.h"
#include "process.h"
#include "retire.h"

int finish_last_put(struct rdmareg_cache *cache, struct entry *entry,
		    uint64_t state)
{
	struct to_free_list to_free = {};
	bool back_in_lru = false;
	uint64_t now;

	if (entry_is_overflow(cache, entry))
		return free_overflow_entry(cache, entry);

	/*
	 * Since the put, other threads may have leased the entry again, done
	 * this work themselves, or freed and reused the entry.
	 */
	pthread_mutex_lock(&cache->lock);
	now = atomic_load(&entry->state);
	if (!same_version(now, state)) {
		/*
		 * Another thread took the entry to free it. Wait, because the
		 * key must be deregistered when the put returns.
		 */
		wait_for_frees_locked(cache);
	} else if ((now & STATE_SLOW_PUT) && !(now & STATE_LEASES)) {
		if (!(now & STATE_CACHED)) {
			entry_queue_free(cache, entry, &to_free);
		} else if ((now & STATE_EXACT) && !entry->is_parent) {
			entry_retire(cache, entry, &to_free);
		} else {
			/*
			 * evict_oldest() took the entry off the heap while it
			 * was leased. A hit may be changing the state now, so
			 * clear the flag atomically.
			 */
			atomic_fetch_and(&entry->state, ~STATE_SLOW_PUT);
			lru_add(cache, entry);
			back_in_lru = true;
		}
	}
	pthread_mutex_unlock(&cache->lock);
	if (back_in_lru)
		process_trim(cache);
	return free_entries(cache, &to_free);
}

int put_lent_key(struct rdmareg_cache *cache, const struct rdmareg_lease *lease)
{
	int ret = end_lent_key(cache, lease);

	return entry_put(cache, lease->private_entry) ?: ret;
}
