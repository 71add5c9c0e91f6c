// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What all the caches of a process do together: they share RLIMIT_MEMLOCK with
 * each other and with the program, and they all meet a fork().
 *
 * process->lock guards the list, and nothing nests inside it. A thread that works
 * on a cache which it found in the list is a visitor, and destruction waits for it.
 */
#include <sys/mman.h>

#include "cache.h"

/* Other threads can take the room that we make, so the tries are bounded. */
#define SHORTAGE_TRIES 64

/*
 * The kernel zeroes this in a child of fork(), which so starts with a free lock and
 * no caches. Holding the lock across fork() instead could deadlock with the
 * program's own pthread_atfork() handlers.
 */
struct process {
	pthread_mutex_t lock;
	pthread_cond_t visit_ended;

	LIST_HEAD(, rdmareg_cache) caches;
};

static struct process *process;

/* Which caches hold what is short. */
enum holders {
	ALL_CACHES,
	BUDGETED_CACHES,
	DOMAIN_CACHES,
};

struct totals {
	uint64_t bytes; /* at least what eviction could unpin */
	uint64_t burials;
	struct rdmareg_cache *largest; /* of those with an entry to evict */
};

static void end_visit(struct rdmareg_cache *cache)
{
	if (!--cache->visitors && cache->leaving)
		pthread_cond_broadcast(&process->visit_ended);
}

/* Ends the visit to @cache, unless that is NULL, and begins one to the next. */
static struct rdmareg_cache *visit_next(struct rdmareg_cache *cache)
{
	struct rdmareg_cache *next;

	pthread_mutex_lock(&process->lock);
	next = cache ? LIST_NEXT(cache, link) : LIST_FIRST(&process->caches);
	while (next && next->leaving)
		next = LIST_NEXT(next, link);
	if (next)
		next->visitors++;
	if (cache)
		end_visit(cache);
	pthread_mutex_unlock(&process->lock);
	return next;
}

static struct totals add_up_locked(enum holders holders)
{
	struct totals totals = {};
	uint64_t most = 0;

	for (struct rdmareg_cache *cache = LIST_FIRST(&process->caches); cache;
	     cache = LIST_NEXT(cache, link)) {
		uint64_t bytes = peek(cache->heap_bytes);

		if (cache->leaving ||
		    (holders == BUDGETED_CACHES && !cache->shares_memlock) ||
		    (holders == DOMAIN_CACHES && !cache->domain))
			continue;
		totals.bytes += bytes;
		totals.burials += peek(cache->burials);
		if (peek(cache->heap_size) && bytes >= most) {
			totals.largest = cache;
			most = bytes;
		}
	}
	return totals;
}

static struct totals add_up(enum holders holders)
{
	struct totals totals;

	pthread_mutex_lock(&process->lock);
	totals = add_up_locked(holders);
	pthread_mutex_unlock(&process->lock);
	return totals;
}

/*
 * Evicts up to @count entries, each from the cache that then holds most, but
 * stops once no more than @keep bytes are left. Returns how many it evicted.
 */
static uint64_t evict(enum holders holders, uint64_t count, uint64_t keep)
{
	uint64_t evicted = 0;

	pthread_mutex_lock(&process->lock);
	while (evicted < count) {
		struct totals totals = add_up_locked(holders);
		struct rdmareg_cache *cache = totals.largest;
		struct burial doomed = {};

		if (!cache || (keep && totals.bytes <= keep))
			break;
		cache->visitors++;
		pthread_mutex_unlock(&process->lock);

		pthread_mutex_lock(&cache->lock);
		evicted += evict_oldest(cache, &doomed);
		pthread_mutex_unlock(&cache->lock);
		bury(cache, &doomed);

		pthread_mutex_lock(&process->lock);
		end_visit(cache);
	}
	pthread_mutex_unlock(&process->lock);
	return evicted;
}

void process_trim(struct rdmareg_cache *cache)
{
	uint64_t budget = idle_budget(cache);

	if (budget != UINT64_MAX)
		evict(BUDGETED_CACHES, UINT64_MAX, budget ?: 1);
}

bool process_evict_regions(uint64_t count)
{
	return evict(DOMAIN_CACHES, count, 0);
}

/* Whether the call would fail even after @freed bytes had been unpinned. */
static bool is_hopeless(const struct rr_shortage *shortage, uint64_t freed)
{
	const struct rdmareg_error *why = &shortage->details;

	/* What the user holds is within the limit, so the new object is not. */
	if (why->cause == RDMAREG_CAUSE_USER_LIMIT)
		return why->value / 2 > why->limit;
	return why->cause == RDMAREG_CAUSE_MEMLOCK &&
	       (shortage->bytes > why->limit ||
		why->value - MIN(freed, why->value) >
			why->limit - shortage->bytes);
}

bool process_make_room(struct rr_shortage *shortage)
{
	uint32_t cause = shortage->details.cause;
	enum holders holders =
		cause == RDMAREG_CAUSE_USER_LIMIT ||
				cause == RDMAREG_CAUSE_HANDLE_LIMIT ?
			DOMAIN_CACHES :
			ALL_CACHES;
	struct rdmareg_cache *cache = NULL;
	bool first = !shortage->tries++;
	struct totals totals;
	bool freed;

	if (shortage->tries > SHORTAGE_TRIES ||
	    is_hopeless(shortage, UINT64_MAX))
		return false;
	if (first)
		shortage->burials = add_up(holders).burials;
	while ((cache = visit_next(cache)))
		cache_reap_and_wait(cache);
	totals = add_up(holders);
	freed = totals.burials != shortage->burials;
	shortage->burials = totals.burials;

	/* Stale entries may have been enough, but do not count on that twice. */
	if (first && freed)
		return true;
	if (!is_hopeless(shortage, totals.bytes)) {
		uint64_t count = evict(holders, shortage->evicted + 1, 0);

		shortage->evicted += count;
		shortage->burials += count;
		freed |= count != 0;
	}
	/* Another thread may have freed something just before the first look. */
	return freed || first || add_up(holders).burials != totals.burials;
}

/*
 * After ibv_fork_init(), libibverbs keeps a child from inheriting registered
 * pages. The program takes a buffer that it has put to be deregistered.
 */
static void before_fork(void)
{
	struct rdmareg_cache *cache = NULL;
	int saved = errno;

	while ((cache = visit_next(cache)))
		cache_drop_uninherited(cache);
	errno = saved;
}

static int set_up_error;

static void set_up(void)
{
	process = mmap(NULL, sizeof(*process), PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (process == MAP_FAILED ||
	    madvise(process, sizeof(*process), MADV_WIPEONFORK)) {
		set_up_error = errno;
		return;
	}
	set_up_error = pthread_atfork(before_fork, NULL, NULL);
	rr_set_room_maker(process_make_room);
}

/* librdmareg may outlive this library, after dlclose(). */
static __attribute__((destructor)) void tear_down(void)
{
	rr_set_room_maker(NULL);
}

int process_add(struct rdmareg_cache *cache)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
	if (set_up_error)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, set_up_error, 0);
	pthread_mutex_lock(&process->lock);
	LIST_INSERT_HEAD(&process->caches, cache, link);
	pthread_mutex_unlock(&process->lock);
	return 0;
}

void process_remove(struct rdmareg_cache *cache)
{
	if (!*cache->ours)
		return;
	pthread_mutex_lock(&process->lock);
	cache->leaving = true;
	while (cache->visitors)
		pthread_cond_wait(&process->visit_ended, &process->lock);
	LIST_REMOVE(cache, link);
	pthread_mutex_unlock(&process->lock);
}
