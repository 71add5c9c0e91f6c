// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Registering and deregistering keys, with librdmareg or with libibverbs. struct
 * backend does not change once it is open. Callers hold no lock.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include <infiniband/verbs.h>

#include "../lib/objects.h"
#include "backend.h"
#include "rkey-reuse.h"

int backend_open(struct backend *backend, struct rdmareg_domain *domain,
		 struct ibv_pd *pd)
{
	backend->domain = domain ? rdmareg_domain_get(domain) : NULL;
	backend->pd = pd;
	if (!pd || !driver_reuses_rkeys(pd))
		return 0;
	backend->old_rkeys = rkey_history_new();
	return backend->old_rkeys ? 0 : rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
}

void backend_close(struct backend *backend)
{
	free(backend->old_rkeys);
	rdmareg_domain_close(backend->domain);
}

/*
 * After ibv_fork_init(), ibv_reg_mr() splits the mapping with MADV_DONTFORK, which
 * would fire the new key's watch. libibverbs counts the users of each page, so
 * marking the range here moves the split to before the watch is set. Without
 * ibv_fork_init() the call does nothing.
 */
bool backend_dontfork(const struct backend *backend, const struct range *range)
{
	return backend->pd && range_is_valid(range) &&
	       !(range->access & RDMAREG_ACCESS_ON_DEMAND) &&
	       !ibv_dontfork_range((void *)range->start, range_length(range));
}

void backend_dofork(const struct range *range)
{
	ibv_dofork_range((void *)range->start, range_length(range));
}

/* If this meets a limit, librdmareg itself asks the caches to make room. */
static int register_region(struct rdmareg_domain *domain, struct key *key,
			   const struct range *range)
{
	struct rdmareg_region *region;

	region = rdmareg_region_create(domain, (void *)range->start,
				       range_length(range), range->access);
	if (!region)
		return -errno;
	key->region = region;
	key->lkey = rdmareg_region_lkey(region);
	key->rkey = rdmareg_region_rkey(region);
	store_relaxed(&key->handle, region->handle);
	return 0;
}

static int create_arena(struct key *key, const struct range *range)
{
	/* Ordering is a property of each region. */
	unsigned int access = range->access & ~RDMAREG_ACCESS_RELAXED_ORDERING;

	key->arena = rdmareg_arena_create((void *)range->start,
					  range_length(range), access);
	store_relaxed(&key->handle, 0);
	return key->arena ? 0 : -errno;
}

/*
 * Whether eviction may cure the failure of ibv_reg_mr() with @err. If so, fills
 * in @shortage.
 */
static bool is_shortage(int err, const struct range *range,
			const struct watches *watches,
			struct rr_shortage *shortage)
{
	uint64_t limit, pinned;

	if (!range_is_valid(range) ||
	    (err != ENOMEM && err != ENOSPC && err != EAGAIN && err != EMFILE))
		return false;
	if (!(range->access & RDMAREG_ACCESS_ON_DEMAND))
		shortage->bytes = page_bytes(range->start, range->end);
	/* An unmapped range can give ENOMEM too. msync() fails for such a range. */
	if (msync((void *)(range->start & ~page_offset_mask()), shortage->bytes,
		  MS_ASYNC))
		return false;
	watches_query_memlock(watches, &limit, &pinned);
	shortage->details = (struct rdmareg_error){
		.cause = shortage->bytes > limit - MIN(pinned, limit) ?
				 RDMAREG_CAUSE_MEMLOCK :
				 RDMAREG_CAUSE_DEVICE_FAILED,
		.value = pinned,
		.limit = limit,
	};
	return true;
}

static struct ibv_mr *reg_mr(const struct backend *backend,
			     const struct range *range)
{
	if (backend->old_rkeys && (range->access & ACCESS_REMOTE))
		return reg_mr_with_new_rkey(backend->old_rkeys, backend->pd,
					    range);
	return ibv_reg_mr_iova2(backend->pd, (void *)range->start,
				range_length(range), range_iova(range),
				range->access);
}

static int fail_mr(const struct range *range, int err)
{
	char rights[RDMAREG_ACCESS_TEXT_MAX];

	rr_fail(RDMAREG_CAUSE_DEVICE_FAILED, err, 0);
	rdmareg_access_format(range->access, rights, sizeof(rights));
	return rr_cannot("register %zu bytes at %p for %s with libibverbs",
			 range_length(range), (void *)range->start, rights);
}

int key_register(const struct backend *backend, struct key *key,
		 enum key_role role, const struct range *range,
		 const struct watches *watches, rr_room_maker make_room)
{
	struct rr_shortage shortage = {};
	struct range mr_range = *range;
	struct ibv_mr *mr;

	store_relaxed(&key->access, range->access);
	if (backend->domain)
		return role == KEY_PARENT ?
			       create_arena(key, range) :
			       register_region(backend->domain, key, range);

	if (role == KEY_PARENT)
		mr_range.access = (range->access & ~ACCESS_REMOTE) |
				  RDMAREG_ACCESS_MW_BIND;
	while (!(mr = reg_mr(backend, &mr_range))) {
		int err = errno ?: EIO;

		if (!is_shortage(err, range, watches, &shortage) ||
		    !make_room(&shortage))
			return fail_mr(range, err);
	}
	key->mr = mr;
	key->lkey = mr->lkey;
	key->rkey = mr->rkey;
	return 0;
}

/*
 * A send or RDMA operation holds a reference to its region until the program
 * reaps its completion, so dropping our reference may leave the key working.
 * The cache promises that a remote or preregistered key stops working now, so
 * such a key is revoked first.
 */
int region_revoke_and_put(struct rdmareg_region *region)
{
	int ret = rdmareg_region_revoke(region);

	/* The device was removed, so the key has already stopped working. */
	if (ret == -ENODEV)
		ret = 0;
	return rdmareg_region_put(region) ?: ret;
}

static int deregister_mr(const struct backend *backend, struct key *key,
			 enum key_role role)
{
	unsigned int access = load_relaxed(&key->access);
	int ret;

	if (backend->old_rkeys && (access & ACCESS_REMOTE) &&
	    role != KEY_PARENT)
		rkey_history_add(backend->old_rkeys, key->mr, access);
	ret = ibv_dereg_mr(key->mr);
	if (!ret)
		return 0;
	rr_fail(RDMAREG_CAUSE_DEVICE_FAILED, ret, 0);
	return rr_cannot("deregister an MR with libibverbs");
}

int key_deregister(const struct backend *backend, struct key *key,
		   enum key_role role)
{
	if (backend->pd)
		return deregister_mr(backend, key, role);
	if (role == KEY_PARENT)
		return rdmareg_arena_put(key->arena);
	if (role == KEY_PREREGISTERED ||
	    (load_relaxed(&key->access) & ACCESS_REMOTE))
		return region_revoke_and_put(key->region);
	return rdmareg_region_put(key->region);
}
