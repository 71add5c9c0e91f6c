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
#include <stddef.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <rdmareg-cache.h>

#include "../lib/abi.h"
#include "../lib/attr.h"
#include "tree.h"

/* libibverbs exports these, but declares them only for its providers. */
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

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

/* Entry 0 is never used, so that 0 can stand for none. */
typedef uint32_t slot_t;

/* A preregistration. It outlives its entries, which may go stale. */
struct buffer {
	struct node node; /* first, so that a node is its buffer */

	SLIST_ENTRY(buffer) link; /* once it has no reference */
	unsigned int access;
	/* Its own, its entries', and once it has ended, each older key's in it. */
	unsigned int refs;
	bool dormant; /* it has no live entry, and no get is making one */
	bool ended;
	bool counts_keys; /* it has ended, and those older keys hold it */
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

SLIST_HEAD(buffer_list, buffer);
TAILQ_HEAD(burial_list, burial);

struct entry {
	_Atomic uint64_t state;

	/* A hit reads these before it has its lease. */
	struct node node;
	_Atomic uint64_t generation;
	_Atomic uintptr_t ended; /* the address of the byte with the key's bit */
	_Atomic unsigned int access;
	_Atomic uint8_t ended_mask;
	_Atomic bool preregistered;

	bool uninherited; /* a child of fork() would lack its pages */
	union {
		uint32_t heap_pos; /* 0 while it cannot be evicted */
		slot_t next; /* while it is free or claimed */
	};
	uint32_t lkey;
	uint32_t rkey;
	uint32_t epoch; /* in which it was published */
	struct ibv_mr *mr; /* one of these two is NULL, as in a lease */
	struct rdmareg_region *region;
	struct buffer *buffer;

	_Atomic uint64_t used; /* the clock at its last get */
	uint64_t queued; /* what the heap takes that to be */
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
	const struct rdmareg_ended_map *ended; /* of the domain, if any */
	struct ibv_comp_channel
		*channel; /* tells of the removal of a PD's device */
	int epoll_fd;
	struct ibv_pd *pd;
	struct rdmareg_domain *domain;
	uint32_t flags;
	slot_t slots;
	uint64_t max_entries;
	uint64_t max_bytes;
	bool shares_memlock; /* max_bytes was left to us */
	bool shares_kmem; /* so was max_entries */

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
	struct node *keys; /* all entries, from publication until burial */
	struct node *buffers;
	slot_t *heap; /* has every idle entry that may be evicted */
	/* These two are also read without the lock. */
	_Atomic uint32_t heap_size;
	_Atomic uint64_t heap_bytes;
	slot_t free;
	slot_t unused; /* the first that was never taken */
	uint64_t loose; /* entries outside the array, each with one lease */
	uint64_t cached_bytes;
	struct rdmareg_cache_stats stats;

	pthread_t thread;
	int stop_fd; /* negative without a thread */

	/* Under the lock of process.c. */
	LIST_ENTRY(rdmareg_cache) link;
	unsigned int visitors;
	bool leaving;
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

static inline struct entry *entry_of(struct node *node)
{
	return (struct entry *)((char *)node - offsetof(struct entry, node));
}

static inline bool entry_is_live(struct entry *entry)
{
	return peek(entry->state) & STATE_LIVE;
}

/* Whether the watch in @slot has not fired since the entry's last check. */
static inline bool watch_is_quiet(const struct rdmareg_cache *cache,
				  struct entry *entry, size_t slot)
{
	return __atomic_load_n(&cache->watches.table->words[slot],
			       __ATOMIC_ACQUIRE) == peek(entry->generation);
}

/* Whether the key was revoked, was given a deadline or lost its device. */
static inline bool key_has_ended(struct entry *entry)
{
	return __atomic_load_n((const uint8_t *)peek(entry->ended),
			       __ATOMIC_RELAXED) &
	       peek(entry->ended_mask);
}

static inline bool entry_is_fresh(const struct rdmareg_cache *cache,
				  struct entry *entry)
{
	return watch_is_quiet(cache, entry, slot_of(cache, entry)) &&
	       !key_has_ended(entry);
}

static inline bool entry_covers(struct entry *entry, struct request request)
{
	return request.start >= peek(entry->node.start) &&
	       request.end <= peek(entry->node.end);
}

/*
 * Whether a preregistered key with the flags @have serves a get for @want. Only
 * a get that gives no peer any access, even by a window, may have more rights.
 */
static inline bool buffer_rights_serve(unsigned int have, unsigned int want)
{
	const unsigned int peers = ACCESS_REMOTE | RDMAREG_ACCESS_MW_BIND;

	if (want & peers)
		return have == want;
	return (have & ~peers) == (want | (have & RDMAREG_ACCESS_LOCAL_WRITE));
}

/* Whether an entry in @state can serve the request, if it is fresh. */
static inline bool entry_fits(struct entry *entry, uint64_t state,
			      struct request request)
{
	if (!(state & STATE_LIVE) || !entry_covers(entry, request))
		return false;
	if ((state & STATE_EXACT) &&
	    (request.start != peek(entry->node.start) ||
	     request.end != peek(entry->node.end)))
		return false;
	return peek(entry->preregistered) ?
		       buffer_rights_serve(peek(entry->access),
					   request.access) :
		       peek(entry->access) == request.access;
}

/* Takes a lease on the entry, if that can serve the request. */
static inline bool entry_lease(struct rdmareg_cache *cache, struct entry *entry,
			       struct request request)
{
	uint64_t state = atomic_load_explicit(&entry->state,
					      memory_order_acquire);

	do {
		if (!entry_fits(entry, state, request) ||
		    !entry_is_fresh(cache, entry))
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

static inline uint64_t entry_bytes(const struct rdmareg_cache *cache,
				   struct entry *entry)
{
	return page_bytes(cache, peek(entry->node.start),
			  peek(entry->node.end));
}

/* What the entry takes of RLIMIT_MEMLOCK. */
static inline uint64_t entry_locked_bytes(const struct rdmareg_cache *cache,
					  struct entry *entry)
{
	return peek(entry->access) & RDMAREG_ACCESS_ON_DEMAND ?
		       0 :
		       entry_bytes(cache, entry);
}

/* What the process's idle entries may pin together; UINT64_MAX for no limit. */
static inline uint64_t idle_budget(const struct rdmareg_cache *cache)
{
	uint64_t memlock = __atomic_load_n(&cache->watches.table->memlock,
					   __ATOMIC_RELAXED);

	return cache->shares_memlock && memlock != UINT64_MAX ? memlock / 2 :
								UINT64_MAX;
}

/* Sets the cause unless @cache is one that this process made. */
static inline int cache_check(const struct rdmareg_cache *cache)
{
	if (!cache)
		return rr_missing("cache");
	return *cache->ours ? 0 : rr_fail(RDMAREG_CAUSE_OTHER_PROCESS, 0, 0);
}

/* watch.c. Only the functions that return an int set the cause of a failure. */
int watches_open(struct watches *watches, uint32_t slots, uint32_t flags);
bool watch_set(const struct watches *watches, slot_t slot, uintptr_t start,
	       uintptr_t end, uint64_t *generation);
/* Returns true if a child of fork() may lack the range. */
bool watch_record(const struct watches *watches, slot_t slot, bool write);
/* Gives the watch's new generation, or 0 if the pages may have changed. */
uint64_t watch_check(const struct watches *watches, slot_t slot);
/* Gives RLIMIT_MEMLOCK as the kernel applies it, and what is pinned now. */
void watches_memlock(const struct watches *watches, uint64_t *limit,
		     uint64_t *pinned);
int watches_take_fired(const struct watches *watches, slot_t *slots,
		       uint32_t room);
void watches_close(struct watches *watches, bool mapped);

/* events.c */
int events_open(struct rdmareg_cache *cache);
void events_close(struct rdmareg_cache *cache, bool mapped);
bool events_device_removed(struct rdmareg_cache *cache);
/* Makes key_has_ended() work for a new key. */
void events_track_key(struct rdmareg_cache *cache, struct entry *entry);
/* Whether the newest region took the user past half of max_user_kmem. */
bool events_user_is_crowded(const struct rdmareg_cache *cache);

/* backend.c. These leave the cause and the sentence of a failure. */
int key_create(struct rdmareg_cache *cache, struct entry *entry,
	       uintptr_t start, size_t length, unsigned int access);
int key_destroy(struct rdmareg_cache *cache, struct entry *entry);
/* If the first returns true, call the second once the key is made or refused. */
bool key_prepare(struct rdmareg_cache *cache, struct request range);
void key_unprepare(struct request range);

/* dead-keys.c, without the lock. Note a remote key before its MR goes. */
bool driver_repeats_keys(struct ibv_pd *pd);
void dead_key_note(struct rdmareg_cache *cache, const struct ibv_mr *mr,
		   unsigned int access);
/* As ibv_reg_mr(), but the rkey is not one that just died at these addresses. */
struct ibv_mr *reg_mr_with_new_key(struct rdmareg_cache *cache, void *addr,
				   size_t length, unsigned int access);

/* lru.c, under the lock. */
void lru_add(struct rdmareg_cache *cache, slot_t slot);
void lru_remove(struct rdmareg_cache *cache, slot_t slot);
slot_t lru_oldest(struct rdmareg_cache *cache);

/* entry.c. Under the lock; entries that they claim are added to @doomed. */
slot_t slot_take(struct rdmareg_cache *cache);
void slot_give(struct rdmareg_cache *cache, slot_t slot);
void entry_retire(struct rdmareg_cache *cache, struct entry *entry,
		  struct burial *doomed);
/* Takes the oldest entry off the heap. Returns true if it was idle, and so evicted. */
bool evict_oldest(struct rdmareg_cache *cache, struct burial *doomed);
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
void buffer_rest(struct buffer *buffer);
void buffer_put(struct buffer *buffer, struct buffer_list *done);
void buffer_cancel(struct buffer *buffer, struct buffer_list *done);
void buffers_end(struct rdmareg_cache *cache, uintptr_t start, uintptr_t end,
		 struct burial *doomed, struct buffer_list *done);
void buffers_lose_key(struct rdmareg_cache *cache, struct entry *entry,
		      bool failed, struct buffer_list *done);
/* Without the lock. */
void buffers_release(struct rdmareg_cache *cache, struct buffer_list *done);

/* overlap.c, under the lock. */
struct request overlap_widen(struct rdmareg_cache *cache, struct request range);
void overlap_retire(struct rdmareg_cache *cache, struct request range,
		    struct burial *doomed);

/*
 * check.c. Keeps or retires a live entry that is not fresh, and returns false if
 * it retired it. It is called under the lock, but drops that for the system call.
 */
bool entry_check(struct rdmareg_cache *cache, struct entry *entry,
		 struct burial *doomed);
/* Without the lock. Leases any entry that serves, after a check if need be. */
struct entry *cache_search(struct rdmareg_cache *cache, struct request request);

/* invalidate.c. Both leave preregistrations in force. */
void cache_drop_all(struct rdmareg_cache *cache);
void cache_drop_uninherited(struct rdmareg_cache *cache);

/* process.c. The caller holds no lock and has no burial open. */
int process_add(struct rdmareg_cache *cache);
void process_remove(struct rdmareg_cache *cache);
/* Evicts until the process is within idle_budget(). */
void process_trim(struct rdmareg_cache *cache);
/* Evicts up to @count entries of domains. Returns false if there was none. */
bool process_evict_regions(uint64_t count);
bool process_make_room(struct rr_shortage *shortage);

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
