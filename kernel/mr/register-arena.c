// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Regions that are cut from an arena which they do not own. */
#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "register.h"

#define RDMAREG_ARENA_REFUSES \
	(RDMAREG_ACCESS_ON_DEMAND | RDMAREG_ACCESS_HUGETLB)

/* @base is the default iova. */
static int rdmareg_cut_range(struct rdmareg_region *region,
			     struct rdmareg_arena *arena, u64 offset,
			     u64 length, u64 base,
			     const struct rdmareg_region_attr *attr,
			     struct rdmareg_error *err)
{
	int ret;

	ret = rdmareg_arena_check(arena, offset, length, attr->access, err) ?:
		      rdmareg_set_range(region, attr, base, length, err);
	if (!ret)
		ret = rdmareg_check_large_size(region, err);
	if (!ret)
		rdmareg_region_set_arena(region, arena, offset);
	return ret;
}

static int rdmareg_cut_revoke(struct rdmareg_member *member,
			      struct rdmareg_error *err)
{
	return rdmareg_region_revoke(container_of(member, struct rdmareg_region,
						  backing.member),
				     err);
}

/* A failure shows when rdmareg_cut_revoke() tries again. */
static void rdmareg_cut_begin_revoke(struct rdmareg_member *member)
{
	struct rdmareg_region *region =
		container_of(member, struct rdmareg_region, backing.member);

	rdmareg_region_lock(region);
	rdmareg_region_revoke_locked(region, RDMAREG_CAUSE_REVOKED, NULL);
	mutex_unlock(&region->lock);
}

static const struct rdmareg_member_ops rdmareg_cut_ops = {
	.begin_revoke = rdmareg_cut_begin_revoke,
	.revoke = rdmareg_cut_revoke,
};

static int rdmareg_cut(struct rdmareg_region *region,
		       struct rdmareg_arena *arena, u64 offset, u64 length,
		       const struct rdmareg_region_attr *attr,
		       struct rdmareg_error *err)
{
	int ret;

	ret = rdmareg_cut_range(region, arena, offset, length,
				arena->iova + offset, attr, err);
	if (ret)
		return ret;
	if (arena->kind & RDMAREG_ARENA_USER) {
		region->kind |= RDMAREG_REGION_USER;
		region->user_addr = arena->addr + offset;
	} else if (!rdmareg_domain_is_user(region->domain)) {
		/* A process would learn from this check where the kernel's memory is. */
		ret = rdmareg_check_kernel_iova(region->iova, err);
	}
	if (!ret && (arena->kind & (RDMAREG_ARENA_USER | RDMAREG_ARENA_DMABUF)))
		ret = rdmareg_check_late_access(region->domain, err);
	if (!ret)
		ret = rdmareg_charge_page_table(region, err);
	if (!ret)
		ret = rdmareg_register_fast(region, attr, err);
	return ret   ?:
		       rdmareg_arena_join(arena, &region->backing.member,
					  &rdmareg_cut_ops, err);
}

struct rdmareg_region *
rdmareg_arena_region(struct rdmareg_arena *arena, struct rdmareg_domain *domain,
		     u64 offset, u64 length,
		     const struct rdmareg_region_attr *attr,
		     struct rdmareg_error *err)
{
	struct rdmareg_region *region;
	unsigned int noio;
	int ret;

	if (attr && (attr->access & RDMAREG_ARENA_REFUSES))
		return ERR_PTR(rdmareg_fail_value(err,
						  RDMAREG_CAUSE_NOT_A_RIGHT,
						  attr->access &
							  RDMAREG_ARENA_REFUSES));
	region = rdmareg_register_begin(domain, attr,
					rdmareg_device_flags(domain->dev), err);
	if (IS_ERR(region))
		return region;

	if (rdmareg_domain_is_user(domain)) {
		ret = rdmareg_cut(region, arena, offset, length, attr, err);
	} else {
		/*
		 * Revoking the arena waits for this key, and a driver may revoke in
		 * order to recover its disk. So reclaim must not write to that disk.
		 */
		noio = memalloc_noio_save();
		ret = rdmareg_cut(region, arena, offset, length, attr, err);
		memalloc_noio_restore(noio);
	}
	return rdmareg_region_finish(region, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_arena_region);

struct rdmareg_region *
rdmareg_register_span_key(struct rdmareg_domain *domain,
			  struct rdmareg_arena *arena, u64 offset, u64 length,
			  const struct rdmareg_region_attr *attr,
			  struct rdmareg_error *err)
{
	u64 base = RDMAREG_KERNEL_IOVA + offset_in_page(arena->iova + offset);
	struct rdmareg_region *region;
	int ret;

	region = rdmareg_register_begin(domain, attr,
					rdmareg_device_flags(domain->dev), err);
	if (IS_ERR(region))
		return region;
	ret = rdmareg_cut_range(region, arena, offset, length, base, attr, err) ?:
		      rdmareg_register_fast(region, attr, err);
	return rdmareg_region_finish(region, attr, ret, err);
}
