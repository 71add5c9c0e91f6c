// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making, querying and destroying a cache. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cache.h"

#define DEFAULT_ENTRIES 16384
#define DEFAULT_BYTES (UINT64_C(1) << 30)
#define MAX_ENTRIES (1 << 20)
/* For misses under way, and for retired entries that are still leased. */
#define SPARE_SLOTS 256
#define HINTS_PER_ENTRY 4

static size_t hints_size(const struct rdmareg_cache *cache)
{
	return ((UINT64_MAX >> cache->hint_shift) + 1) * sizeof(slot_t);
}

/* The tables are one mapping, whose pages mostly take memory only once used. */
static size_t tables_size(const struct rdmareg_cache *cache)
{
	return ((size_t)1 << cache->page_shift) + hints_size(cache) +
	       DEAD_KEYS * sizeof(struct dead_key) +
	       cache->slots * (sizeof(struct entry) + sizeof(slot_t));
}

static int map_tables(struct rdmareg_cache *cache)
{
	size_t page = (size_t)1 << cache->page_shift, size = tables_size(cache);
	char *base = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		return rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	cache->ours = (bool *)base;
	cache->hints = (void *)(base + page);
	cache->dead_keys = (void *)(base + page + hints_size(cache));
	cache->entries = (void *)(cache->dead_keys + DEAD_KEYS);
	cache->heap = (void *)(cache->entries + cache->slots);

	madvise(base, size, MADV_NOHUGEPAGE);
	/* Hints are scattered, so each early miss would take two page faults. */
	if (cache->max_entries <= DEFAULT_ENTRIES)
		madvise(base + page, hints_size(cache), MADV_POPULATE_WRITE);
	if (madvise(base, page, MADV_WIPEONFORK))
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	*(bool *)base = true;
	return 0;
}

static int set_limits(struct rdmareg_cache *cache,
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
	cache->max_entries = attr.max_entries ?: DEFAULT_ENTRIES;
	cache->max_bytes = attr.max_bytes ?: DEFAULT_BYTES;
	cache->shares_memlock = !attr.max_bytes;
	cache->shares_kmem = !attr.max_entries;
	cache->slots = (slot_t)cache->max_entries + SPARE_SLOTS;
	cache->page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE));
	cache->hint_shift =
		__builtin_clzll(HINTS_PER_ENTRY * cache->max_entries - 1);
	return 0;
}

/* In a child of fork(), the locks and the entries may be in any state. */
static void cache_free(struct rdmareg_cache *cache)
{
	bool mapped = cache->ours && *cache->ours;
	int saved = errno;

	events_close(cache, mapped);
	watches_close(&cache->watches, mapped);
	if (cache->ours)
		munmap((void *)cache->ours, tables_size(cache));
	rdmareg_domain_close(cache->domain);
	free(cache);
	errno = saved;
}

static struct rdmareg_cache *cache_new(struct rdmareg_domain *domain,
				       struct ibv_pd *pd,
				       const struct rdmareg_cache_attr *attr)
{
	struct rdmareg_cache *cache = NULL;

	if (!domain && !pd) {
		rr_missing("the domain or PD");
		goto fail;
	}
	cache = malloc(sizeof(*cache));
	if (!cache) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		goto fail;
	}
	*cache = (struct rdmareg_cache){
		.watches.fd = -1,
		.epoll_fd = -1,
		.pd = pd,
		.repeats_keys = pd && driver_repeats_keys(pd),
		.domain = domain ? rdmareg_domain_get(domain) : NULL,
		.reap_lock = PTHREAD_MUTEX_INITIALIZER,
		/* It is held briefly, and a hit should not sleep on it. */
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.buried = PTHREAD_COND_INITIALIZER,
		.under_way = TAILQ_HEAD_INITIALIZER(cache->under_way),
		.unused = 1,
		.stop_fd = -1,
	};
	if (set_limits(cache, attr) || map_tables(cache) ||
	    watches_open(&cache->watches, cache->slots,
			 pd ? RDMAREG_WATCH_TABLE_VERBS : 0) ||
	    events_open(cache) || process_add(cache))
		goto fail_free;
	if ((cache->flags & RDMAREG_CACHE_NO_THREAD) || !reaper_start(cache))
		return cache;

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
	if (cache_check(cache))
		return rr_cannot("get a cache's descriptor");
	return cache->epoll_fd;
}

int rdmareg_cache_query(struct rdmareg_cache *cache,
			struct rdmareg_cache_stats *stats, size_t size)
{
	uint64_t gets;

	if (cache_check(cache) || (!stats && rr_missing("stats")) ||
	    rr_check_size(size, sizeof(*stats)))
		return rr_cannot("query a cache");

	memset(stats, 0, size);
	cache_reap_and_wait(cache);
	pthread_mutex_lock(&cache->lock);
	*stats = cache->stats;
	gets = cache->clock;
	pthread_mutex_unlock(&cache->lock);

	/* A miss that is under way has not yet counted as a get. */
	stats->hits = gets > stats->misses ? gets - stats->misses : 0;
	stats->max_entries = cache->max_entries;
	stats->max_bytes = cache->max_bytes;
	return 0;
}

static uint64_t count_leased(struct rdmareg_cache *cache)
{
	uint64_t leased;

	pthread_mutex_lock(&cache->lock);
	leased = cache->loose;
	for (slot_t slot = 1; slot < cache->unused; slot++)
		leased += (cache->entries[slot].state & STATE_LEASES) != 0;
	pthread_mutex_unlock(&cache->lock);
	return leased;
}

int rdmareg_cache_destroy(struct rdmareg_cache *cache)
{
	uint64_t leased;
	int ret = 0;

	if (!cache)
		return 0;
	leased = *cache->ours ? count_leased(cache) : 0;
	if (leased) {
		rr_fail(RDMAREG_CAUSE_LEASED, leased, 0);
		return rr_cannot("destroy a cache");
	}

	process_remove(cache);
	reaper_stop(cache);
	if (*cache->ours)
		ret = rdmareg_cache_flush(cache);
	cache_free(cache);
	return ret;
}
