// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The two kinds of key: a domain's regions, and libibverbs' MRs. */
#include <infiniband/verbs.h>

#include "cache.h"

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

static int create_mr(struct rdmareg_cache *cache, struct entry *entry,
		     void *addr, size_t length, unsigned int access)
{
	struct ibv_mr *mr = reg_mr_with_new_key(cache, addr, length, access);
	char rights[RDMAREG_ACCESS_TEXT_MAX];

	if (mr) {
		entry->mr = mr;
		entry->lkey = mr->lkey;
		entry->rkey = access & ACCESS_REMOTE ? mr->rkey : 0;
		return 0;
	}
	rr_fail(RDMAREG_CAUSE_DEVICE_FAILED, errno ?: EIO, 0);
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
