// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The search of cache->keys, under cache->lock, for a get that no hint served.
 *
 * An entry whose watch has fired may still be good. In a "check" the kernel
 * compares the pages that are mapped now with those that were registered. The
 * entry is kept if they are the same, and is "stale" if they are not.
 */
#include "entry.h"
#include "lookup.h"
#include "retire.h"

/* If watches keep firing, a get stops after this many checks and is a miss. */
#define MAX_CHECKS 3

bool entry_retire_if_stale(struct rdmareg_cache *cache, struct entry *entry,
			   struct to_free_list *to_free)
{
	uint64_t state = load_relaxed(&entry->state), generation = 0;

	if (!entry_key_ended(cache, entry)) {
		pthread_mutex_unlock(&cache->lock);
		generation = watch_check(&cache->watches,
					 entry_index(cache, entry));
		pthread_mutex_lock(&cache->lock);
	}
	/*
	 * A check takes no lease, since a lease would keep the key working past
	 * an invalidation. So the entry may have been retired or reused meanwhile.
	 */
	if (!same_version(load_relaxed(&entry->state), state) ||
	    !entry_is_cached(entry))
		return false;
	if (!generation) {
		cache->stats.stale++;
		entry_retire(cache, entry, to_free);
		return true;
	}
	/* Another thread's later check may have finished first. */
	if (generation > load_relaxed(&entry->generation))
		store_relaxed(&entry->generation, generation);
	return false;
}

struct search {
	struct rdmareg_cache *cache;
	const struct range *want;
	struct entry *to_check; /* matches, but is not fresh */
};

static bool try_entry(struct interval *node, void *arg)
{
	struct entry *entry = entry_of(node);
	struct search *search = arg;

	if (!entry_matches(entry, load_relaxed(&entry->state), search->want))
		return false;
	if (entry_try_lease(search->cache, entry, search->want))
		return true;
	search->to_check = entry;
	return false;
}

struct entry *lease_from_tree(struct rdmareg_cache *cache,
			      const struct range *want)
{
	struct to_free_list to_free = {};
	struct interval *found;
	int checks = 0;

	pthread_mutex_lock(&cache->lock);
	for (;;) {
		struct search search = { cache, want, NULL };

		found = tree_covering(cache->keys, want->start, want->end,
				      try_entry, &search);
		if (found || !search.to_check || checks == MAX_CHECKS)
			break;
		if (!entry_retire_if_stale(cache, search.to_check, &to_free))
			checks++;
	}
	pthread_mutex_unlock(&cache->lock);
	free_entries(cache, &to_free);
	return found ? entry_of(found) : NULL;
}
