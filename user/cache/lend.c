// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * By default a remote key covers exactly its lease, and ends at the put. Such a key
 * cannot be cached, but the pin under it can, and that is the expensive part. So
 * the cache keeps a "parent", and lends a key from it for each lease:
 *
 *   over a PD      a memory window, bound to an MR that has no remote right;
 *   over a domain  a region, cut from an arena.
 *
 * Lending only saves time. Whenever it fails, the get registers its buffer, and
 * so succeeds or fails as it would without a cache.
 *
 * This file owns cache->lender.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "entry.h"
#include "lend.h"
#include "lru.h"
#include "populate.h"
#include "retire.h"
#include "windows.h"

/* On rxe, registering fewer bytes than these costs less than lending a key. */
#define MIN_WINDOW_LENGTH (64 * 1024UL)
#define MIN_REGION_LENGTH (128 * 1024UL)
/* mlx5 binds no more. */
#define MAX_WINDOW_BYTES (UINT64_C(1) << 31)

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_FILE_OR_SHARED (UINT64_C(1) << 61)

/* A lent key cannot be zero-based or on-demand, or have windows bound to it. */
#define LENT_ACCESS                                   \
	(ACCESS_REMOTE | RDMAREG_ACCESS_LOCAL_WRITE | \
	 RDMAREG_ACCESS_RELAXED_ORDERING)

static int open_over_pd(struct lender *lender, const struct backend *backend)
{
	if (!device_has_windows(backend->pd))
		return 0;
	lender->windows = windows_new(backend->pd, backend->old_rkeys);
	if (!lender->windows)
		return rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	lender->min_length = MIN_WINDOW_LENGTH;
	lender->max_bytes = MAX_WINDOW_BYTES;
	return 0;
}

static int open_over_domain(struct lender *lender,
			    struct rdmareg_domain *domain)
{
	struct rdmareg_device_info info;
	int ret = rdmareg_domain_query_device(domain, &info, sizeof(info));

	/* An arena's regions are fast-registered. On iWARP that needs a connection. */
	if (ret || (info.flags & RDMAREG_DEVICE_NEEDS_QP))
		return ret;
	lender->min_length = MIN_REGION_LENGTH;
	lender->max_bytes = info.max_fast_length;
	/* Without this flag every region is fast-registered, so lending changes nothing. */
	if (!(info.flags & RDMAREG_DEVICE_USER_MR))
		store_relaxed(&lender->ordering, ORDERING_AS_ASKED);
	return 0;
}

int lender_open(struct rdmareg_cache *cache)
{
	uint64_t limit, pinned;

	if (cache->flags & RDMAREG_CACHE_KEEP_REMOTE)
		return 0;
	/* The first miss consults idle_budget() before it has set any watch. */
	watches_query_memlock(&cache->watches, &limit, &pinned);
	if (cache->backend.pd)
		return open_over_pd(&cache->lender, &cache->backend);
	return open_over_domain(&cache->lender, cache->backend.domain);
}

void lender_close(struct lender *lender)
{
	if (lender->windows)
		windows_free(lender->windows);
}

/*
 * After a failure, gets register for a while, so that a lasting fault does not slow
 * each of them. That also keeps the keys of a window that had to be deallocated
 * early from coming back in a new window, so pause before the deallocation.
 */
static void lender_pause(struct lender *lender)
{
	store_relaxed(&lender->pause, KEY_REST_LEASES);
}

/* A call that returns true uses up one get of the pause. */
static bool lender_is_paused(struct lender *lender)
{
	return load_relaxed(&lender->pause) > 0 &&
	       atomic_fetch_sub_explicit(&lender->pause, 1,
					 memory_order_relaxed) > 0;
}

void lender_shrink(struct rdmareg_cache *cache)
{
	if (!cache->lender.windows)
		return;
	lender_pause(&cache->lender);
	if (!windows_shrink(cache->lender.windows))
		return;
	pthread_mutex_lock(&cache->lock);
	store_relaxed(&cache->frees.freed,
		      load_relaxed(&cache->frees.freed) + 1);
	pthread_mutex_unlock(&cache->lock);
}

static bool can_lend(struct lender *lender, const struct range *want)
{
	if (load_relaxed(&lender->ordering) == ORDERING_RELAXED &&
	    !(want->access & RDMAREG_ACCESS_RELAXED_ORDERING))
		return false;
	return page_bytes(want->start, want->end) <= lender->max_bytes &&
	       !lender_is_paused(lender);
}

static bool rights_can_be_lent(unsigned int access)
{
	/* Leave it to the back end to refuse a remote write without local write. */
	if ((access &
	     (RDMAREG_ACCESS_REMOTE_WRITE | RDMAREG_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & RDMAREG_ACCESS_LOCAL_WRITE))
		return false;
	return !(access & ~LENT_ACCESS);
}

/* Returns 0 if they cannot be read. A cancellation here would leak the miss's entry. */
static uint64_t pagemap_flags(uintptr_t page)
{
	uint64_t flags = 0;
	int fd, state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		if (pread(fd, &flags, sizeof(flags),
			  (off_t)(page / getpagesize() * sizeof(flags))) < 0)
			flags = 0;
		close(fd);
	}
	pthread_setcancelstate(state, NULL);
	return flags;
}

/*
 * An MR that allows windows is pinned for writing, whatever its rights. For a get
 * that only reads, that would fail on read-only memory, which some drivers log, and
 * would dirty the pages of a disk file. So such a get has a parent only if it starts
 * in anonymous memory that is private and writable. Before Linux 5.14 the test for
 * writable memory fails, so such a get never has one.
 */
static bool can_pin_for_writing(const struct range *want)
{
	uintptr_t page = want->start & ~page_offset_mask();
	uint64_t flags = pagemap_flags(page);

	return (flags & PAGEMAP_PRESENT) && !(flags & PAGEMAP_FILE_OR_SHARED) &&
	       !madvise((void *)page, 1, MADV_POPULATE_WRITE);
}

bool lender_prepare(struct rdmareg_cache *cache, const struct range *want)
{
	uint64_t bytes = page_bytes(want->start, want->end);
	struct lender *lender = &cache->lender;

	/* A parent that is too large to stay cached would only add to the cost. */
	if (range_length(want) < lender->min_length ||
	    !rights_can_be_lent(want->access) ||
	    bytes > cache->limits.max_bytes || bytes > idle_budget(cache) ||
	    !can_lend(lender, want))
		return false;
	if (!lender->windows)
		return true;
	if (!(want->access & RDMAREG_ACCESS_LOCAL_WRITE) &&
	    !can_pin_for_writing(want))
		return false;
	if (windows_prepare(lender->windows))
		return true;
	lender_pause(lender);
	return false;
}

static bool lend_window(struct lender *lender, struct ibv_mr *parent,
			const struct range *want, struct rdmareg_lease *lease)
{
	struct ibv_mr *view;

	if (!window_bind(lender->windows, parent, want->access & ACCESS_REMOTE,
			 &view)) {
		lender_pause(lender);
		if (view)
			window_discard(lender->windows, view);
		return false;
	}
	lease->rkey = view->rkey;
	lease->mr = view;
	lease->private_key = (uintptr_t)view;
	return true;
}

/*
 * mlx5 relaxes the ordering of every fast registration, which a get that did not ask
 * for that must not be given. The first such region shows what this device does.
 */
static bool has_asked_ordering(struct lender *lender,
			       struct rdmareg_region *region,
			       unsigned int access)
{
	struct rdmareg_region_info info;
	bool relaxed;

	if ((access & RDMAREG_ACCESS_RELAXED_ORDERING) ||
	    load_relaxed(&lender->ordering) == ORDERING_AS_ASKED)
		return true;
	if (rdmareg_region_query(region, &info, sizeof(info)))
		return false;
	relaxed = info.access & RDMAREG_ACCESS_RELAXED_ORDERING;
	store_relaxed(&lender->ordering,
		      relaxed ? ORDERING_RELAXED : ORDERING_AS_ASKED);
	return !relaxed;
}

static bool lend_region(struct rdmareg_cache *cache, struct entry *parent,
			const struct range *want, struct rdmareg_lease *lease)
{
	uint64_t offset = want->start - load_relaxed(&parent->node.start);
	struct rdmareg_region *region;

	region = rdmareg_arena_region(parent->key.arena, cache->backend.domain,
				      offset, range_length(want), want->access);
	if (!region) {
		lender_pause(&cache->lender);
		return false;
	}
	if (!has_asked_ordering(&cache->lender, region, want->access)) {
		rdmareg_region_put(region);
		return false;
	}
	lease->iova = rdmareg_region_iova(region);
	lease->lkey = rdmareg_region_lkey(region);
	lease->rkey = rdmareg_region_rkey(region);
	lease->mr = NULL;
	lease->region = region;
	lease->private_key = (uintptr_t)region;
	return true;
}

/* The caller's lease keeps the parent from being freed here. */
static void retire_parent(struct rdmareg_cache *cache, struct entry *parent,
			  int error)
{
	struct to_free_list stays_empty = {};

	pthread_mutex_lock(&cache->lock);
	if (error) {
		cache->frees.error = error;
		parent->lent_key_lives = true;
	}
	if (entry_is_cached(parent))
		entry_retire(cache, parent, &stays_empty);
	pthread_mutex_unlock(&cache->lock);
}

bool lend_key(struct rdmareg_cache *cache, struct entry *parent,
	      const struct range *want, struct rdmareg_lease *lease)
{
	struct lender *lender = &cache->lender;

	if (can_lend(lender, want) &&
	    (lender->windows ?
		     lend_window(lender, parent->key.mr, want, lease) :
		     lend_region(cache, parent, want, lease)))
		return true;
	/* The get will pin the same pages again, so let go of these. */
	retire_parent(cache, parent, 0);
	return false;
}

static int end_window(struct lender *lender, struct ibv_mr *view)
{
	int err;

	if (window_unbind(view))
		return 0;
	lender_pause(lender);
	err = window_discard(lender->windows, view);
	if (!err)
		return 0;
	rr_fail(RDMAREG_CAUSE_DEVICE_FAILED, err, 0);
	return rr_cannot("deallocate a memory window with libibverbs");
}

int end_lent_key(struct rdmareg_cache *cache, const struct rdmareg_lease *lease)
{
	void *key = (void *)(uintptr_t)lease->private_key;
	struct entry *parent = lease->private_entry;
	int ret;

	ret = cache->backend.pd ? end_window(&cache->lender, key) :
				  region_revoke_and_put(key);
	/* The key may still work. A flush reports that, as for a failed eviction. */
	if (ret)
		retire_parent(cache, parent, -ret);
	return ret;
}
