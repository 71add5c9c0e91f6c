// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The two kinds of key: a domain's regions, and libibverbs' MRs. */
#include <sys/mman.h>

#include <infiniband/verbs.h>

#include "cache.h"

/*
 * After ibv_fork_init(), ibv_reg_mr() splits the mapping with MADV_DONTFORK, which
 * fires any watch nearby. libibverbs counts its users of each page, so this moves
 * the split ahead of our watch. Without ibv_fork_init() it does nothing.
 */
bool key_prepare(struct rdmareg_cache *cache, struct request range)
{
	return cache->pd && range.end > range.start &&
	       !(range.access & RDMAREG_ACCESS_ON_DEMAND) &&
	       !ibv_dontfork_range((void *)range.start,
				   range.end - range.start);
}

void key_unprepare(struct request range)
{
	ibv_dofork_range((void *)range.start, range.end - range.start);
}

/* librdmareg has the caches make room for a region, as for any other caller. */
static int create_region(struct rdmareg_domain *domain, struct entry *entry,
			 void *addr, size_t length, unsigned int access)
{
	struct rdmareg_region *region;

	region = rdmareg_region_create(domain, addr, length, access);
	if (!region)
		return -errno;
	entry->region = region;
	entry->lkey = rdmareg_region_lkey(region);
	entry->rkey = rdmareg_region_rkey(region);
	return 0;
}

/* Tells whether eviction may cure a failure of ibv_reg_mr(), and describes it. */
static bool is_shortage(struct rdmareg_cache *cache, int err, uintptr_t start,
			struct rr_shortage *shortage)
{
	uint64_t limit, pinned;

	if (err != ENOMEM && err != ENOSPC && err != EAGAIN && err != EMFILE)
		return false;
	/* An unmapped range can give ENOMEM too, and msync() tells. */
	start = start >> cache->page_shift << cache->page_shift;
	if (msync((void *)start, shortage->bytes, MS_ASYNC))
		return false;
	watches_memlock(&cache->watches, &limit, &pinned);
	shortage->details = (struct rdmareg_error){
		.cause = shortage->bytes > limit - MIN(pinned, limit) ?
				 RDMAREG_CAUSE_MEMLOCK :
				 RDMAREG_CAUSE_DEVICE_FAILED,
		.value = pinned,
		.limit = limit,
	};
	return true;
}

static int create_mr(struct rdmareg_cache *cache, struct entry *entry,
		     void *addr, size_t length, unsigned int access)
{
	uintptr_t start = (uintptr_t)addr;
	char rights[RDMAREG_ACCESS_TEXT_MAX];
	struct rr_shortage shortage = {};
	struct ibv_mr *mr;
	int err;

	if (!(access & RDMAREG_ACCESS_ON_DEMAND))
		shortage.bytes = page_bytes(cache, start, start + length);
	do {
		mr = reg_mr_with_new_key(cache, addr, length, access);
		err = errno ?: EIO;
	} while (!mr && start + length > start &&
		 is_shortage(cache, err, start, &shortage) &&
		 process_make_room(&shortage));

	if (mr) {
		entry->mr = mr;
		entry->lkey = mr->lkey;
		entry->rkey = access & ACCESS_REMOTE ? mr->rkey : 0;
		return 0;
	}
	rr_fail(RDMAREG_CAUSE_DEVICE_FAILED, err, 0);
	rdmareg_access_format(access, rights, sizeof(rights));
	return rr_cannot("register %zu bytes at %p for %s with libibverbs",
			 length, addr, rights);
}

int key_create(struct rdmareg_cache *cache, struct entry *entry,
	       uintptr_t start, size_t length, unsigned int access)
{
	void *addr = (void *)start;

	return cache->pd ? create_mr(cache, entry, addr, length, access) :
			   create_region(cache->domain, entry, addr, length,
					 access);
}

static int destroy_region(struct entry *entry)
{
	bool promised = entry->buffer || (peek(entry->access) & ACCESS_REMOTE);
	/* An operation that is not yet reaped would keep the key alive. */
	int ret = promised ? rdmareg_region_revoke(entry->region) : 0;

	/* The key goes with its device. */
	if (ret == -ENODEV)
		ret = 0;
	return rdmareg_region_put(entry->region) ?: ret;
}

static int destroy_mr(struct rdmareg_cache *cache, struct entry *entry)
{
	int ret;

	if (peek(entry->access) & ACCESS_REMOTE)
		dead_key_note(cache, entry->mr, peek(entry->access));
	ret = ibv_dereg_mr(entry->mr);
	if (!ret)
		return 0;
	rr_fail(RDMAREG_CAUSE_DEVICE_FAILED, ret, 0);
	return rr_cannot("deregister an MR with libibverbs");
}

int key_destroy(struct rdmareg_cache *cache, struct entry *entry)
{
	return cache->pd ? destroy_mr(cache, entry) : destroy_region(entry);
}
