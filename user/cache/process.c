// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The list of a process's caches. They share RLIMIT_MEMLOCK and other limits with
 * each other and with the program, so a call that meets a limit evicts from all
 * of them. A fork() concerns all of them too.
 *
 * process->lock guards the list and each cache->member. No other lock is taken
 * under it. To work on a cache from the list, a thread counts itself in
 * member.users and drops the lock.
 */
#include <sys/mman.h>
#include <sys/param.h>

#include "invalidate.h"
#include "lend.h"
#include "lru.h"
#include "process.h"
#include "reap.h"
#include "retire.h"

/* Other threads can use up what an eviction frees, so retries are bounded. */
#define MAX_SHORTAGE_TRIES 64

/*
 * This lies in a MADV_WIPEONFORK page, so a child of fork() starts with the lock
 * free and no caches. The usual way, holding the lock across fork(), could deadlock
 * with the program's own pthread_atfork() handlers.
 */
struct process {
	pthread_mutex_t lock;
	pthread_cond_t cache_unused;

	LIST_HEAD(, rdmareg_cache) caches;
};

static struct process *process;
static int init_error;

/* The caches whose entries count against a limit. */
enum scope {
	ALL_CACHES,
	MEMLOCK_SHARING_CACHES,
	DOMAIN_CACHES,
};

struct totals {
	uint64_t bytes; /* an upper bound on what eviction could unpin */
	uint64_t freed; /* the entries freed so far */
	struct rdmareg_cache *largest; /* pins the most in its LRU heap */
};

static void stop_using_locked(struct rdmareg_cache *cache)
{
	if (!--cache->member.users && cache->member.closing)
		pthread_cond_broadcast(&process->cache_unused);
}

/* Calls @fn for each cache, with no lock held. */
static void call_on_all_caches(void (*fn)(struct rdmareg_cache *cache))
{
	struct rdmareg_cache *cache;

	pthread_mutex_lock(&process->lock);
	for (cache = LIST_FIRST(&process->caches); cache;
	     cache = LIST_NEXT(cache, member.link)) {
		if (cache->member.closing)
			continue;
		cache->member.users++;
		pthread_mutex_unlock(&process->lock);
		fn(cache);
		pthread_mutex_lock(&process->lock);
		/* The cache stays in the list until we drop the lock again. */
		stop_using_locked(cache);
	}
	pthread_mutex_unlock(&process->lock);
}

static bool in_scope(const struct rdmareg_cache *cache, enum scope scope)
{
	if (scope == MEMLOCK_SHARING_CACHES)
		return cache->limits.shares_memlock;
	return scope == ALL_CACHES || cache->backend.domain;
}

static struct totals add_up_locked(enum scope scope)
{
	struct rdmareg_cache *cache;
	struct totals totals = {};
	uint64_t most = 0;

	for (cache = LIST_FIRST(&process->caches); cache;
	     cache = LIST_NEXT(cache, member.link)) {
		uint64_t bytes = load_relaxed(&cache->lru.memlock_bytes);

		if (cache->member.closing || !in_scope(cache, scope))
			continue;
		totals.bytes += bytes;
		totals.freed += load_relaxed(&cache->frees.freed);
		if (load_relaxed(&cache->lru.size) && bytes >= most) {
			totals.largest = cache;
			most = bytes;
		}
	}
	return totals;
}

static struct totals add_up(enum scope scope)
{
	struct totals totals;

	pthread_mutex_lock(&process->lock);
	totals = add_up_locked(scope);
	pthread_mutex_unlock(&process->lock);
	return totals;
}

/*
 * Evicts up to @count entries, each from the cache that then pins the most, and
 * returns how many. Unless @keep is 0, it stops once at most @keep bytes are left.
 */
static uint64_t evict(enum scope scope, uint64_t count, uint64_t keep)
{
	uint64_t evicted = 0;

	pthread_mutex_lock(&process->lock);
	while (evicted < count) {
		struct totals totals = add_up_locked(scope);
		struct rdmareg_cache *cache = totals.largest;
		struct to_free_list to_free = {};

		if (!cache || (keep && totals.bytes <= keep))
			break;
		cache->member.users++;
		pthread_mutex_unlock(&process->lock);

		pthread_mutex_lock(&cache->lock);
		evicted += evict_oldest(cache, &to_free);
		pthread_mutex_unlock(&cache->lock);
		free_entries(cache, &to_free);

		pthread_mutex_lock(&process->lock);
		stop_using_locked(cache);
	}
	pthread_mutex_unlock(&process->lock);
	return evicted;
}

void process_trim(struct rdmareg_cache *cache)
{
	uint64_t budget = idle_budget(cache);

	/*
	 * To evict(), 0 means everything. Pass 1 instead, so that it stops when
	 * only on-demand entries are left, which pin nothing.
	 */
	if (budget != UINT64_MAX)
		evict(MEMLOCK_SHARING_CACHES, UINT64_MAX, budget ?: 1);
}

bool process_evict_regions(uint64_t count)
{
	return evict(DOMAIN_CACHES, count, 0);
}

/* Whether the call that met the limit would still fail with @bytes unpinned. */
static bool would_still_fail(const struct rr_shortage *shortage, uint64_t bytes)
{
	const struct rdmareg_error *why = &shortage->details;

	/*
	 * why->value is the user's kernel memory plus that of the new object.
	 * The former is within the limit, so if the sum is over twice the
	 * limit, the new object alone exceeds it.
	 */
	if (why->cause == RDMAREG_CAUSE_USER_LIMIT)
		return why->value / 2 > why->limit;
	if (why->cause != RDMAREG_CAUSE_MEMLOCK)
		return false;
	/* For RLIMIT_MEMLOCK, why->value is what the process has pinned. */
	return shortage->bytes > why->limit ||
	       why->value - MIN(bytes, why->value) >
		       why->limit - shortage->bytes;
}

/* Only regions count against the module's own limits. */
static enum scope scope_of(uint32_t cause)
{
	if (cause == RDMAREG_CAUSE_USER_LIMIT ||
	    cause == RDMAREG_CAUSE_HANDLE_LIMIT)
		return DOMAIN_CACHES;
	return ALL_CACHES;
}

/* Afterwards totals.bytes counts only what eviction can really unpin. */
static void discount_leased(struct rdmareg_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	lru_remove_leased(cache);
	pthread_mutex_unlock(&cache->lock);
}

bool process_make_room(struct rr_shortage *shortage)
{
	enum scope scope = scope_of(shortage->details.cause);
	bool first = !shortage->tries++;
	struct totals totals;
	bool progress;

	if (shortage->tries > MAX_SHORTAGE_TRIES ||
	    would_still_fail(shortage, UINT64_MAX))
		return false;
	if (first)
		shortage->freed = add_up(scope).freed;
	call_on_all_caches(cache_reap_and_wait);
	if (first && shortage->details.cause == RDMAREG_CAUSE_MEMLOCK)
		call_on_all_caches(discount_leased);
	totals = add_up(scope);
	progress = totals.freed != shortage->freed;
	shortage->freed = totals.freed;

	/* On the first try, retry without evicting if reaping freed entries. */
	if (first && progress)
		return true;
	if (!would_still_fail(shortage, totals.bytes)) {
		/* Each try evicts twice as many entries as the one before. */
		uint64_t count = evict(scope, shortage->evicted + 1, 0);

		shortage->evicted += count;
		shortage->freed += count;
		progress |= count != 0;
		/* Windows and QPs count against a device's and a cgroup's limits too. */
		if (!count && scope == ALL_CACHES &&
		    shortage->details.cause != RDMAREG_CAUSE_MEMLOCK)
			call_on_all_caches(lender_shrink);
	}
	/*
	 * Retry if any thread has freed an entry since the last try. On the
	 * first try, always retry: another thread may have freed one after the
	 * caller's attempt failed but before shortage->freed was first set.
	 */
	return progress || first || add_up(scope).freed != totals.freed;
}

/*
 * After ibv_fork_init(), a child does not inherit registered pages. A program that
 * has put its lease regards the buffer as deregistered, and expects the child to
 * have it. So such idle entries must go before the fork.
 */
static void before_fork(void)
{
	int saved = errno;

	call_on_all_caches(cache_drop_dontfork);
	errno = saved;
}

static void process_init(void)
{
	process = mmap(NULL, sizeof(*process), PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (process == MAP_FAILED ||
	    madvise(process, sizeof(*process), MADV_WIPEONFORK)) {
		init_error = errno;
		return;
	}
	init_error = pthread_atfork(before_fork, NULL, NULL);
	rr_set_room_maker(process_make_room);
}

/* After dlclose() of this library, librdmareg must not call into it. */
static __attribute__((destructor)) void process_exit(void)
{
	rr_set_room_maker(NULL);
}

int process_add(struct rdmareg_cache *cache)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, process_init);
	if (init_error)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, init_error, 0);
	pthread_mutex_lock(&process->lock);
	LIST_INSERT_HEAD(&process->caches, cache, member.link);
	pthread_mutex_unlock(&process->lock);
	return 0;
}

void process_remove(struct rdmareg_cache *cache)
{
	/* A parent's cache is not in the list of a child of fork(). */
	if (!*cache->in_owner)
		return;
	pthread_mutex_lock(&process->lock);
	cache->member.closing = true;
	while (cache->member.users)
		pthread_cond_wait(&process->cache_unused, &process->lock);
	LIST_REMOVE(cache, member.link);
	pthread_mutex_unlock(&process->lock);
}
