/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The contract between the parts of the cache.
 *
 * Entry n of the array has watch slot n, and the array lives as long as the
 * cache. A hit can therefore look at any entry with no lock. It reads the state,
 * then the fields, and takes its lease with a compare-and-swap of the state,
 * which fails if the entry was dropped or reused meanwhile.
 *
 * cache->lock guards all else. It is never held across a system call, so even a
 * hit that must search the tree does not wait for another thread's miss.
 *
 * An entry ends in two steps. It is retired, and no get finds it; whoever then
 * sees it without leases claims it, and buries it outside the lock.
 */
#ifndef RDMAREG_CACHE_CACHE_H
#define RDMAREG_CACHE_CACHE_H

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <rdmareg-cache.h>

#include "../lib/abi.h"
#include "../lib/attr.h"

#pragma GCC visibility push(hidden)

#define ACCESS_REMOTE                                               \
	(RDMAREG_ACCESS_REMOTE_READ | RDMAREG_ACCESS_REMOTE_WRITE | \
	 RDMAREG_ACCESS_REMOTE_ATOMIC)

/* An entry's state. */
#define STATE_LEASES ((UINT64_C(1) << 32) - 1)
#define STATE_LIVE (UINT64_C(1) << 32) /* gets find it */
#define STATE_SETTLE (UINT64_C(1) << 33) /* its last put takes the lock */
#define STATE_EXACT \
	(UINT64_C(1) << 34) /* only for equal ranges, while leased */
#define STATE_INCARNATION (UINT64_C(1) << 35) /* and above: counts its ends */

#define peek(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define poke(field, value) \
	atomic_store_explicit(&(field), value, memory_order_relaxed)

/* Entry 0 is never used, so that 0 can stand for none. */
typedef uint32_t slot_t;

/* A preregistration. It outlives its entries, which may go stale. */
struct buffer {
	LIST_ENTRY(buffer) link; /* in buffers, dormant or ending */
	uintptr_t start;
	uintptr_t end;
	unsigned int access;
	/* Its own, its entries', and once it has ended, each older key's in it. */
	unsigned int refs;
	bool ended;
	bool failed; /* one of those keys could not be killed */
	uint32_t epoch; /* the first in which it had ended */
	void (*release)(void *context);
	void *context;
};

/* Entries that one thread has claimed, and has yet to bury. */
struct burial {
	slot_t first;
	uint64_t ticket;

	TAILQ_ENTRY(burial) link;
};

LIST_HEAD(buffer_list, buffer);
TAILQ_HEAD(burial_list, burial);

struct entry {
	_Atomic uint64_t state;

	/* A hit reads these before it has its lease. */
	_Atomic uintptr_t start;
	_Atomic uintptr_t end;
	_Atomic uint64_t generation;
	_Atomic unsigned int access;

	uint32_t heap_pos; /* 0 while it cannot be evicted */
	uint32_t lkey;
	uint32_t rkey;
	uint32_t epoch; /* in which it was published */
	bool has_key; /* from then until it is buried */
	struct ibv_mr *mr; /* one of these two is NULL, as in a lease */
	struct rdmareg_region *region;
	struct buffer *buffer;

	_Atomic uint64_t used; /* the clock at its last get */
	uint64_t queued; /* what the heap takes that to be */

	union {
		slot_t left;
		slot_t next; /* while it is free or claimed */
	};
	slot_t right;
	uintptr_t subtree_end;
};

/* An rkey whose MR was deregistered, and the iovas at which it used to work. */
struct dead_key {
	uint64_t start;
	uint64_t end; /* 0 if the entry is empty */
	uint32_t rkey;
};

#define DEAD_KEYS 1024

struct watches {
	int fd;
	const struct rdmareg_watch_table *table;
	size_t size;
};

struct rdmareg_cache {
	/* Fixed. Exactly one of pd and domain is set. */
	const bool *ours; /* false in a child of fork() */
	struct entry *entries;
	_Atomic slot_t *hints;
	struct dead_key *dead_keys; /* a ring, whose entries are under the lock */
	bool repeats_keys; /* the PD's driver may give a dead key again */
	unsigned int hint_shift;
	unsigned int page_shift;
	struct watches watches;
	struct ibv_pd *pd;
	struct rdmareg_domain *domain;
	uint32_t flags;
	slot_t slots;
	uint64_t max_entries;
	uint64_t max_bytes;

	_Atomic uint64_t clock; /* counts gets */
	_Atomic uint64_t events_seen;
	_Atomic uint64_t burials; /* written under the lock */

	pthread_mutex_t reap_lock; /* outside the lock; no hit takes it */
	pthread_mutex_t lock;
	pthread_cond_t buried;
	struct burial_list under_way; /* oldest first */
	uint64_t tickets;
	unsigned int deaths; /* counts the entries that dead_keys was given */
	uint32_t epoch; /* counts invalidations */
	int kill_error; /* the errno of a key that could not be killed */
	slot_t root;
	slot_t *heap;
	uint32_t heap_size;
	slot_t free;
	slot_t unused; /* the first that was never taken */
	uint64_t loose; /* entries outside the array, each with one lease */
	uint64_t cached_bytes;
	struct buffer_list buffers;
	struct buffer_list dormant; /* those with no live entry */
	struct buffer_list ending; /* those that wait for their keys to die */
	struct rdmareg_cache_stats stats;

	pthread_t thread;
	int stop_fd; /* negative without a thread */
};

/* What a get asks for, or an entry covers. */
struct request {
	uintptr_t start;
	uintptr_t end;
	unsigned int access;
};

static inline slot_t slot_of(const struct rdmareg_cache *cache,
			     const struct entry *entry)
{
	return (slot_t)(entry - cache->entries);
}

static inline bool in_array(const struct rdmareg_cache *cache,
			    const struct entry *entry)
{
	return (uintptr_t)entry - (uintptr_t)cache->entries <
	       cache->slots * sizeof(*entry);
}

static inline bool entry_is_fresh(const struct rdmareg_cache *cache,
				  slot_t slot)
{
	return __atomic_load_n(&cache->watches.table->words[slot],
			       __ATOMIC_ACQUIRE) ==
	       peek(cache->entries[slot].generation);
}

/* Whether the entry in @slot covers the request with its rights, and is fresh. */
static inline __attribute__((always_inline)) bool
entry_serves(const struct rdmareg_cache *cache, const struct entry *entry,
	     size_t slot, struct request request)
{
	if (request.start < peek(entry->start))
		return false;
	if (request.end > peek(entry->end))
		return false;
	if (request.access != peek(entry->access))
		return false;
	return __atomic_load_n(&cache->watches.table->words[slot],
			       __ATOMIC_ACQUIRE) == peek(entry->generation);
}

/* Takes a lease on the entry in @slot, if that can serve the request. */
static inline __attribute__((always_inline)) bool
entry_lease(struct rdmareg_cache *cache, slot_t slot, struct request request)
{
	struct entry *entry = &cache->entries[slot];
	uint64_t state = atomic_load_explicit(&entry->state,
					      memory_order_acquire);

	do {
		if (!(state & STATE_LIVE) ||
		    !entry_serves(cache, entry, slot, request))
			return false;
		if ((state & STATE_EXACT) &&
		    (request.start != peek(entry->start) ||
		     request.end != peek(entry->end)))
			return false;
	} while (!atomic_compare_exchange_weak(&entry->state, &state,
					       state + 1));
	return true;
}

/* The bytes of the whole pages under a range. */
static inline uint64_t page_bytes(const struct rdmareg_cache *cache,
				  uintptr_t start, uintptr_t end)
{
	unsigned int shift = cache->page_shift;

	return (uint64_t)(((end - 1) >> shift) - (start >> shift) + 1) << shift;
}

/* Sets the cause unless @cache is one that this process made. */
static inline int cache_check(const struct rdmareg_cache *cache)
{
	if (!cache)
		return rr_missing("cache");
	return *cache->ours ? 0 : rr_fail(RDMAREG_CAUSE_OTHER_PROCESS, 0, 0);
}

/* watch.c. These set the cause of a failure, except that the second is quiet. */
int watches_open(struct watches *watches, uint32_t slots);
bool watch_set(const struct watches *watches, slot_t slot, uintptr_t start,
	       uintptr_t end, uint64_t *generation);
int watches_take_fired(const struct watches *watches, slot_t *slots,
		       uint32_t room);
void watches_close(struct watches *watches, bool mapped);

/* backend.c. These leave the cause and the sentence of a failure. */
int key_create(struct rdmareg_cache *cache, struct entry *entry,
	       uintptr_t start, size_t length, unsigned int access);
int key_destroy(struct rdmareg_cache *cache, struct entry *entry);

/* dead-keys.c, without the lock. Note a remote key before its MR goes. */
bool driver_repeats_keys(struct ibv_pd *pd);
void dead_key_note(struct rdmareg_cache *cache, const struct ibv_mr *mr,
		   unsigned int access);
/* As ibv_reg_mr(), but the rkey is not one that just died at these addresses. */
struct ibv_mr *reg_mr_with_new_key(struct rdmareg_cache *cache, void *addr,
				   size_t length, unsigned int access);

/* tree.c and lru.c, under the lock. */
void tree_insert(struct rdmareg_cache *cache, slot_t slot);
void tree_remove(struct rdmareg_cache *cache, slot_t slot);
slot_t tree_lease(struct rdmareg_cache *cache, struct request request);
slot_t tree_overlap(struct rdmareg_cache *cache, uintptr_t start,
		    uintptr_t end);
void lru_add(struct rdmareg_cache *cache, slot_t slot);
void lru_remove(struct rdmareg_cache *cache, slot_t slot);
slot_t lru_oldest(struct rdmareg_cache *cache);

/* entry.c. Under the lock; entries that they claim are added to @doomed. */
slot_t slot_take(struct rdmareg_cache *cache);
void slot_give(struct rdmareg_cache *cache, slot_t slot);
void entry_retire(struct rdmareg_cache *cache, slot_t slot,
		  struct burial *doomed);
bool evict_one(struct rdmareg_cache *cache, struct burial *doomed);
/* Waits for those that others have begun. The caller must have none open. */
void await_burials(struct rdmareg_cache *cache);
/* The same, without the lock. */
void cache_await_burials(struct rdmareg_cache *cache);
/* Without the lock. They return the first failure to kill a key. */
int bury(struct rdmareg_cache *cache, struct burial *doomed);
int entry_settle(struct rdmareg_cache *cache, struct entry *entry,
		 uint64_t state);

/* buffer.c. Under the lock; buffers that lose their last reference go to @done. */
struct buffer *buffer_wake(struct rdmareg_cache *cache, struct request request);
void buffer_rest(struct rdmareg_cache *cache, struct buffer *buffer);
void buffer_put(struct buffer *buffer, struct buffer_list *done);
void buffer_end(struct rdmareg_cache *cache, struct buffer *buffer,
		struct buffer_list *done);
void buffers_end(struct rdmareg_cache *cache, uintptr_t start, uintptr_t end,
		 struct buffer_list *done);
void buffers_lose_key(struct rdmareg_cache *cache, struct entry *entry,
		      bool failed, struct buffer_list *done);
/* Without the lock. */
void buffers_release(struct buffer_list *done);

/* miss.c. Gives an entry with a lease, or NULL and errno. */
struct entry *cache_miss(struct rdmareg_cache *cache, uintptr_t start,
			 size_t length, unsigned int access);

/* reap.c */
void cache_reap_if_fired(struct rdmareg_cache *cache);
void cache_reap_and_wait(struct rdmareg_cache *cache);
int reaper_start(struct rdmareg_cache *cache);
void reaper_stop(struct rdmareg_cache *cache);

#pragma GCC visibility pop

#endif
