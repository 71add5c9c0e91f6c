// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Deciding about an entry whose watch has fired. The kernel compares the pages
 * that are mapped now with those that were registered, and the key is kept if
 * they are the same.
 *
 * A check takes no lease, so that it never keeps a key alive. The entry may
 * therefore end meanwhile, and the verdict is used only if it has not.
 */
#include "cache.h"

/* A get gives up on an entry whose watch keeps firing, and registers anew. */
#define CHECKS 3

bool entry_check(struct rdmareg_cache *cache, struct entry *entry,
		 struct burial *doomed)
{
	uint64_t state = peek(entry->state), generation = 0;

	if (!key_has_ended(entry)) {
		pthread_mutex_unlock(&cache->lock);
		generation = watch_check(&cache->watches,
					 slot_of(cache, entry));
		pthread_mutex_lock(&cache->lock);
	}
	if ((peek(entry->state) ^ state) >= STATE_INCARNATION ||
	    !entry_is_live(entry))
		return true;
	if (!generation) {
		cache->stats.stale++;
		entry_retire(cache, entry, doomed);
		return false;
	}
	/* Another thread's later check may have come back first. */
	if (generation > peek(entry->generation))
		poke(entry->generation, generation);
	return true;
}

struct search {
	struct rdmareg_cache *cache;
	struct request request;
	struct entry *suspect; /* it would serve, if a check keeps it */
};

static bool lease_or_suspect(struct node *node, void *arg)
{
	struct entry *entry = entry_of(node);
	struct search *search = arg;

	if (!entry_fits(entry, peek(entry->state), search->request))
		return false;
	if (entry_lease(search->cache, entry, search->request))
		return true;
	search->suspect = entry;
	return false;
}

struct entry *cache_search(struct rdmareg_cache *cache, struct request request)
{
	struct burial doomed = {};
	struct node *found;
	int checks = 0;

	pthread_mutex_lock(&cache->lock);
	for (;;) {
		struct search search = { cache, request, NULL };

		found = tree_covering(cache->keys, request.start, request.end,
				      lease_or_suspect, &search);
		if (found || !search.suspect || checks == CHECKS)
			break;
		checks += entry_check(cache, search.suspect, &doomed);
	}
	pthread_mutex_unlock(&cache->lock);
	bury(cache, &doomed);
	return found ? entry_of(found) : NULL;
}
