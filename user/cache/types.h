/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The cache and its entries. Start reading here.
 *
 * An entry holds one key, and has the watch with the same index. Its life is:
 *
 *   free     On the array's free list (entry.c).
 *   cached   A miss has registered its key (register.c). Gets find it and take
 *            leases on it, and puts give them back (lease.c). With no lease
 *            it is "idle".
 *   retired  No get finds it any more, but its leases keep the key working. A
 *            key that could not be cached starts out like this.
 *   to free  Its last lease is gone. The thread that saw this under the lock has
 *            it on a to-free list, and deregisters the key (retire.c).
 *
 * A "parent" is an entry that only pins memory, and gives peers no access. Each of
 * its leases has a remote key of its own, which ends at the put (lend.c).
 *
 * Most hits take no lock, and write to no shared memory but their entry. The array
 * lives as long as the cache, so a hit can read any entry at any time; see
 * entry_try_lease().
 *
 * cache->lock guards each field unless its comment says otherwise. It is never held
 * across a system call, so a hit that must search the tree does not wait for
 * another thread's registration. Only reaper.lock is ever held around it.
 */
#ifndef RDMAREG_CACHE_TYPES_H
#define RDMAREG_CACHE_TYPES_H

#include <pthread.h>
#include <sys/queue.h>

#include <rdmareg-cache.h>

#include "../lib/error.h"
#include "backend.h"
#include "cache-line.h"
#include "events.h"
#include "interval-tree.h"
#include "watch.h"

/* entry->state is one word, so that a compare-and-swap tests all of it at once. */

/* The number of leases. */
#define STATE_LEASES ((UINT64_C(1) << 32) - 1)
/* Gets can find the entry. */
#define STATE_CACHED (UINT64_C(1) << 32)
/* The put of the last lease has work to do under cache->lock. */
#define STATE_SLOW_PUT (UINT64_C(1) << 33)
/*
 * The entry serves only gets of its exact range. Unless it is a parent, its last
 * put retires it.
 */
#define STATE_EXACT (UINT64_C(1) << 34)
/* This bit and those above count how often the entry went on a to-free list. */
#define STATE_VERSION (UINT64_C(1) << 35)

struct entry {
	_Atomic uint64_t state;
	struct interval node; /* in cache->keys */
	/*
	 * The generation of the entry's watch when the key was last known good.
	 */
	_Atomic uint64_t generation;
	struct key key;
	struct buffer *buffer; /* the preregistration that the key is for */
	_Atomic bool preregistered; /* buffer != NULL, for lockless hits */
	bool is_parent; /* constant while the entry is leased */
	bool lent_key_lives; /* a key of this parent could not be ended */
	bool dontfork; /* a child of fork() may not inherit the pages */
	uint32_t epoch; /* cache->epoch when it was inserted */
	uint32_t next; /* on the free list or a to-free list */

	uint32_t lru_pos; /* 0 if it is not in the LRU heap */
	uint64_t lru_time; /* last_used when it was last placed in the heap */
	_Atomic uint64_t last_used; /* lru_now() at its latest get */
	/* The hits on all the keys that this entry has held. It needs no lock. */
	_Atomic uint64_t hits;
};

/* Each entry of the array has a cache line to itself. */
union entry_slot {
	struct entry entry;
	char line[CACHE_LINE];
};

_Static_assert(sizeof(union entry_slot) == CACHE_LINE, "an entry is too large");

/*
 * Entry 0 is never used, so index 0 means none. If the array is full, or the key
 * is not worth a watch, a miss allocates an overflow entry. That has no watch and
 * is never cached.
 */
struct entry_array {
	union entry_slot *slots; /* constant */
	uint32_t size; /* constant */
	uint32_t first_free;
	uint32_t first_unused; /* this entry and all later ones were never taken */
};

/* A hash table from start address and rights to entry indexes; see hints.h. */
struct hints {
	_Atomic uint32_t *table; /* needs no lock, as any index is safe to try */
	unsigned int shift; /* constant */
};

/* A heap of entry indexes, which includes every entry that may be evicted. */
struct lru {
	uint32_t *heap;
	/* process.c reads these two without the lock. */
	_Atomic uint32_t size;
	_Atomic uint64_t memlock_bytes;
};

/* Whether a domain's fast registrations have relaxed ordering forced on them. */
enum ordering {
	ORDERING_UNKNOWN,
	ORDERING_AS_ASKED,
	ORDERING_RELAXED,
};

/* What lend.c knows about the device. It needs no lock. */
struct lender {
	/* These three are constant. */
	struct windows *windows; /* only over a PD whose device has windows */
	size_t min_length; /* a shorter get is cheaper to register */
	uint64_t max_bytes; /* of whole pages in one key; 0 if none can be lent */

	_Atomic enum ordering ordering;
	_Atomic int pause; /* how many more gets must do without a parent */
};

/* The entries that one thread must free once it has dropped the lock. */
struct to_free_list {
	uint32_t first;
	uint64_t ticket; /* orders the lists by age */

	TAILQ_ENTRY(to_free_list) link;
};

/* The to-free lists of all threads, so that a thread can wait for the others. */
struct pending_frees {
	TAILQ_HEAD(, to_free_list) lists; /* oldest first */
	uint64_t next_ticket;
	pthread_cond_t list_done;
	_Atomic uint64_t freed; /* entries freed so far; read without the lock */
	int error; /* the errno of a key that could not be deregistered */
};

/* Constant. */
struct cache_limits {
	uint64_t max_entries;
	uint64_t max_bytes;
	/* max_entries was not given, so make_room_for_user() applies too. */
	bool shares_kmem;
	/* max_bytes was not given, so idle_budget() applies too. */
	bool shares_memlock;
};

struct reaper {
	pthread_mutex_t lock; /* serializes reaping; no hit takes it */
	/* What watches_fire_count() was before the last complete reaping. */
	_Atomic uint64_t fire_count;
	pthread_t thread;
	int stop_fd; /* negative if there is no thread */
};

/* The cache's place in the process's list. process->lock guards it. */
struct process_member {
	LIST_ENTRY(rdmareg_cache) link;
	unsigned int users; /* threads that reached the cache through the list */
	bool closing;
};

struct rdmareg_cache {
	/* These are constant. */
	const bool *in_owner; /* reads as false in a child of fork() */
	uint32_t flags;
	struct cache_limits limits;
	struct backend backend;
	struct watches watches;
	struct events events;

	/* Hits read these, and misses write them. */
	struct hints hints;
	struct entry_array array;
	struct lender lender;
	_Atomic uint64_t clock; /* see lru_now() */

	/* A hit that a hint serves touches nothing from here on. */
	_Alignas(CACHE_LINE) pthread_mutex_t lock;
	/* Every entry from its insertion until it is freed. */
	struct interval *keys;
	struct interval *buffers; /* every struct buffer */
	struct lru lru;
	struct pending_frees frees;
	uint32_t epoch; /* advances at each invalidation */
	uint64_t cached_bytes;
	uint64_t overflow_entries; /* how many are leased */
	struct rdmareg_cache_stats stats; /* without hits and misses */
	_Atomic uint64_t misses; /* needs no lock */

	struct reaper reaper;
	struct process_member member;
};

/* Fails, and records the cause, unless this process created @cache. */
static inline int cache_validate(const struct rdmareg_cache *cache)
{
	if (!cache)
		return rr_missing("cache");
	if (!*cache->in_owner)
		return rr_fail(RDMAREG_CAUSE_OTHER_PROCESS, 0, 0);
	return 0;
}

#endif
