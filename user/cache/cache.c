// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creating, querying and destroying a cache. types.h describes the cache and its
 * locks.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "../lib/attr.h"
#include "entry.h"
#include "lend.h"
#include "populate.h"
#include "process.h"
#include "reap.h"

#define DEFAULT_ENTRIES 16384
#define DEFAULT_BYTES (UINT64_C(1) << 30)
#define MAX_ENTRIES (1 << 20)
/* For misses in progress, and for retired entries that are still leased. */
#define SPARE_ENTRIES 256
#define HINTS_PER_ENTRY 4

static int read_attr(struct rdmareg_cache *cache,
		     const struct rdmareg_cache_attr *given)
{
	struct rdmareg_cache_attr attr;
	int ret;

	ret = rr_copy_attr(&attr, sizeof(attr), given,
			   RDMAREG_CACHE_KEEP_REMOTE | RDMAREG_CACHE_NO_THREAD);
	if (ret)
		return ret;
	if (attr.max_entries > MAX_ENTRIES)
		return rr_fail(RDMAREG_CAUSE_CACHE_SIZE, attr.max_entries,
			       MAX_ENTRIES);

	cache->flags = attr.flags;
	cache->limits = (struct cache_limits){
		.max_entries = attr.max_entries ?: DEFAULT_ENTRIES,
		.max_bytes = attr.max_bytes ?: DEFAULT_BYTES,
		.shares_kmem = !attr.max_entries,
		.shares_memlock = !attr.max_bytes,
	};
	cache->array.size = (uint32_t)cache->limits.max_entries + SPARE_ENTRIES;
	/* This rounds the number of hints up to a power of two. */
	cache->hints.shift =
		__builtin_clzll(HINTS_PER_ENTRY * cache->limits.max_entries -
				1);
	return 0;
}

/* Rounded up, so that the entries after the hints start on a cache line. */
static size_t hints_size(const struct hints *hints)
{
	size_t count = (UINT64_MAX >> hints->shift) + 1;

	return roundup(count * sizeof(*hints->table), CACHE_LINE);
}

static size_t tables_size(const struct rdmareg_cache *cache)
{
	return getpagesize() + hints_size(&cache->hints) +
	       cache->array.size *
		       (sizeof(union entry_slot) + sizeof(*cache->lru.heap));
}

/*
 * One mapping holds a page for *cache->in_owner, the hints, the entries and the LRU
 * heap. It has no huge pages, so entries take memory only once they are used.
 */
static int map_tables(struct rdmareg_cache *cache)
{
	size_t page = getpagesize(), hints = hints_size(&cache->hints);
	size_t size = tables_size(cache);
	char *base = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		return rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	cache->in_owner = (bool *)base;
	cache->hints.table = (void *)(base + page);
	cache->array.slots = (void *)(base + page + hints);
	cache->lru.heap = (void *)(cache->array.slots + cache->array.size);

	madvise(base, size, MADV_NOHUGEPAGE);
	/*
	 * Fault the hints in now. The hash scatters them, so each early miss
	 * would take one page fault to read its hint and one to write it.
	 */
	if (cache->limits.max_entries <= DEFAULT_ENTRIES)
		madvise(base + page, hints, MADV_POPULATE_WRITE);
	/*
	 * A child of fork() reads this page as zeroes, so *in_owner tells child
	 * from parent without a system call.
	 */
	if (madvise(base, page, MADV_WIPEONFORK))
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	*(bool *)base = true;
	return 0;
}

/*
 * Frees a cache, which may be only partly set up. It touches no lock and no
 * entry, since a child of fork() may have inherited them in any state.
 */
static void cache_free(struct rdmareg_cache *cache)
{
	bool in_owner = cache->in_owner && *cache->in_owner;
	int saved = errno;

	if (in_owner)
		lender_close(&cache->lender);
	events_close(&cache->events, in_owner);
	watches_close(&cache->watches, in_owner);
	if (cache->in_owner)
		munmap((void *)cache->in_owner, tables_size(cache));
	backend_close(&cache->backend);
	free(cache);
	errno = saved;
}

static struct rdmareg_cache *cache_new(struct rdmareg_domain *domain,
				       struct ibv_pd *pd,
				       const struct rdmareg_cache_attr *attr)
{
	struct rdmareg_cache *cache;

	if (!domain && !pd) {
		rr_missing("the domain or PD");
		goto fail;
	}
	cache = aligned_alloc(CACHE_LINE, sizeof(*cache));
	if (!cache) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		goto fail;
	}
	*cache = (struct rdmareg_cache){
		.watches.fd = -1,
		.events.epoll_fd = -1,
		/*
		 * The lock is held briefly, so a thread spins before it sleeps.
		 */
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.array.first_unused = 1,
		.frees.lists = TAILQ_HEAD_INITIALIZER(cache->frees.lists),
		.frees.list_done = PTHREAD_COND_INITIALIZER,
		.reaper.lock = PTHREAD_MUTEX_INITIALIZER,
		.reaper.stop_fd = -1,
	};
	if (backend_open(&cache->backend, domain, pd) ||
	    read_attr(cache, attr) || map_tables(cache) ||
	    watches_open(&cache->watches, cache->array.size,
			 pd ? RDMAREG_WATCH_TABLE_VERBS : 0) ||
	    events_open(&cache->events, cache->watches.fd, domain, pd) ||
	    lender_open(cache) || process_add(cache))
		goto fail_free;
	if (!(cache->flags & RDMAREG_CACHE_NO_THREAD) && reaper_start(cache))
		goto fail_remove;
	return cache;

fail_remove:
	process_remove(cache);
fail_free:
	cache_free(cache);
fail:
	rr_cannot("create a registration cache");
	return NULL;
}

struct rdmareg_cache *
rdmareg_cache_create(struct rdmareg_domain *domain,
		     const struct rdmareg_cache_attr *attr)
{
	return cache_new(domain, NULL, attr);
}

struct rdmareg_cache *
rdmareg_cache_create_verbs(struct ibv_pd *pd,
			   const struct rdmareg_cache_attr *attr)
{
	return cache_new(NULL, pd, attr);
}

int rdmareg_cache_fd(const struct rdmareg_cache *cache)
{
	if (cache_validate(cache))
		return rr_cannot("get a cache's descriptor");
	return cache->events.epoll_fd;
}

int rdmareg_cache_query(struct rdmareg_cache *cache,
			struct rdmareg_cache_stats *stats, size_t size)
{
	uint32_t used;

	if (cache_validate(cache) || (!stats && rr_missing("stats")) ||
	    rr_check_size(size, sizeof(*stats)))
		return rr_cannot("query a cache");

	memset(stats, 0, size);
	cache_reap_and_wait(cache);
	pthread_mutex_lock(&cache->lock);
	*stats = cache->stats;
	used = cache->array.first_unused;
	pthread_mutex_unlock(&cache->lock);

	for (uint32_t i = 1; i < used; i++)
		stats->hits += load_relaxed(&entry_at(cache, i)->hits);
	stats->misses = load_relaxed(&cache->misses);
	stats->max_entries = cache->limits.max_entries;
	stats->max_bytes = cache->limits.max_bytes;
	return 0;
}

static uint64_t count_leased(struct rdmareg_cache *cache)
{
	uint64_t leased;

	pthread_mutex_lock(&cache->lock);
	leased = cache->overflow_entries;
	for (uint32_t i = 1; i < cache->array.first_unused; i++)
		if (atomic_load(&entry_at(cache, i)->state) & STATE_LEASES)
			leased++;
	pthread_mutex_unlock(&cache->lock);
	return leased;
}

int rdmareg_cache_destroy(struct rdmareg_cache *cache)
{
	uint64_t leased;
	int ret = 0;

	if (!cache)
		return 0;
	leased = *cache->in_owner ? count_leased(cache) : 0;
	if (leased) {
		rr_fail(RDMAREG_CAUSE_LEASED, leased, 0);
		return rr_cannot("destroy a cache");
	}

	/* After these two calls, no other thread can be using the cache. */
	process_remove(cache);
	reaper_stop(cache);
	if (*cache->in_owner)
		ret = rdmareg_cache_flush(cache);
	cache_free(cache);
	return ret;
}
