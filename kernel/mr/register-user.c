// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Regions of a process's memory. Where ib_reg_user_mr() works, the driver pins the
 * pages and makes a user MR. Elsewhere we pin the pages in a private arena and
 * fast-register them. Windows need such an arena, so a parent that is too large for one
 * fast registration has both.
 */
#include <linux/capability.h>
#include <linux/mm.h>

#include "../base/access.h"
#include "../base/device.h"
#include "arena-create.h"
#include "register.h"

int rdmareg_check_late_access(const struct rdmareg_domain *domain,
			      struct rdmareg_error *err)
{
	/*
	 * With this quirk, a transfer can continue after ib_dereg_mr(). It
	 * could reach pages that we have unpinned, and that another user owns
	 * by then. A user MR is safe, because the driver holds its pin.
	 */
	if (rdmareg_has_quirk(domain, RDMAREG_QUIRK_ACCESS_AFTER_DEREG) &&
	    !capable(CAP_SYS_ADMIN))
		return rdmareg_fail(err, RDMAREG_CAUSE_LATE_ACCESS);
	return 0;
}

static int rdmareg_region_pin(struct rdmareg_region *region,
			      struct rdmareg_error *err)
{
	int ret;

	ret = rdmareg_check_late_access(region->domain, err) ?:
		      rdmareg_region_own_arena(region, err);
	if (ret)
		return ret;
	ret = rdmareg_arena_pin(region->backing.arena, region->user_addr,
				region->length, false, err);
	region->backing.arena->iova = region->iova;
	return ret;
}

static int rdmareg_register_pinned(struct rdmareg_region *region,
				   const struct rdmareg_region_attr *attr,
				   struct rdmareg_error *err)
{
	int ret;

	ret = rdmareg_check_large_size(region, err) ?:
		      rdmareg_region_pin(region, err);
	return ret ?: rdmareg_register_fast(region, attr, err);
}

static int rdmareg_register_umem(struct rdmareg_region *region,
				 struct rdmareg_error *err)
{
	/*
	 * An iova of 0 makes the MR zero-based, and not every driver knows the flag.
	 * MW_BIND would force a pin for writing, and our windows do not need it.
	 */
	unsigned int access = region->access & ~(RDMAREG_ACCESS_ZERO_BASED |
						 RDMAREG_ACCESS_MW_BIND);
	struct rdmareg_domain *domain = region->domain;
	struct ib_mr *mr;
	bool unused;

	mr = rdmareg_dead_keys_reg_user_mr(region->domain, region->user_addr,
					   region->length, region->iova,
					   rdmareg_access_to_ib(access));
	if (!IS_ERR(mr)) {
		region->backing.mr = mr;
		rdmareg_set_keys(region);
		return 0;
	}

	if (PTR_ERR(mr) == -EINTR)
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);

	/*
	 * Look for a precise cause. Since the first check, another thread may
	 * have used up RLIMIT_MEMLOCK or unmapped the range.
	 */
	if (!(access & RDMAREG_ACCESS_ON_DEMAND)) {
		int ret = rdmareg_pin_check(region->user_addr, region->length,
					    access & RDMAREG_ACCESS_LOCAL_WRITE,
					    &unused, err);

		if (ret)
			return ret;
	}
	if (PTR_ERR(mr) == -EFAULT || PTR_ERR(mr) == -EOPNOTSUPP)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_NOT_PINNABLE,
					  region->user_addr);
	return rdmareg_fail_create(err, domain->dev, PTR_ERR(mr),
				   domain->device->attrs.max_mr);
}

/*
 * Gives a large parent a user MR for its own key, and an arena for its windows.
 *
 * Both pin the same pages, so only the user MR is charged while it exists. Our pin
 * comes first. It breaks copy-on-write, and from then on the kernel neither moves nor
 * shares those pages. The process itself can still replace one before the driver pins
 * it, and then the parent and its windows would reach different memory. So the pages
 * are compared afterwards. Until then, such a process can have twice as many pages
 * pinned as it is charged for.
 */
static int rdmareg_register_large_parent(struct rdmareg_region *region,
					 struct rdmareg_error *err)
{
	struct rdmareg_arena *arena;
	int ret;

	ret = rdmareg_region_pin(region, err);
	if (ret)
		return ret;
	arena = region->backing.arena;
	rdmareg_pin_set_charged(&arena->pin, false);
	ret = rdmareg_register_umem(region, err);
	return ret   ?:
		       rdmareg_pin_compare(&arena->pin, &arena->list,
					   region->user_addr, err);
}

/*
 * An on-demand MR pins nothing, so RLIMIT_MEMLOCK does not bound the page
 * tables that ib_core allocates for it. Charge them to the user's account.
 */
static int rdmareg_register_on_demand(struct rdmareg_region *region,
				      struct rdmareg_error *err)
{
	u64 npages = rdmareg_page_count(region->user_addr, region->length);
	int ret;

	ret = rdmareg_charge_memory(&region->charge,
				    region->domain->process.account,
				    npages * RDMAREG_COST_ON_DEMAND_PAGE, err);
	return ret ?: rdmareg_register_umem(region, err);
}

static int rdmareg_register_user(struct rdmareg_region *region,
				 const struct rdmareg_region_attr *attr,
				 size_t length, u32 device_flags,
				 struct rdmareg_error *err)
{
	bool own_pin = !(device_flags & RDMAREG_DEVICE_USER_MR);
	bool parent = attr->access & RDMAREG_ACCESS_MW_BIND;
	struct rdmareg_domain *domain = region->domain;
	unsigned long addr = region->user_addr;
	int ret;

	ret = rdmareg_user_range_check(addr, length, err);
	if (!ret)
		ret = rdmareg_set_range(region, attr, addr, length, err);
	if (ret)
		return ret;
	if (attr->access & RDMAREG_ACCESS_ON_DEMAND)
		return rdmareg_register_on_demand(region, err);
	if (region->iova != addr &&
	    rdmareg_has_quirk(domain, RDMAREG_QUIRK_USER_MR_IGNORES_IOVA))
		own_pin = true;
	/* A parent is pinned only once if one fast registration is sure to cover it. */
	if (parent) {
		u64 max_fast = rdmareg_device_max_fast(domain->dev);

		if (!max_fast)
			return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);
		if (rdmareg_page_count(addr, length) <= max_fast >> PAGE_SHIFT)
			own_pin = true;
	}

	if (own_pin)
		ret = rdmareg_check_large_size(region, err);
	else
		ret = rdmareg_check_size(region,
					 rdmareg_device_max_user_mr(domain->dev),
					 err);
	if (ret)
		return ret;
	ret = rdmareg_pin_check(addr, length,
				attr->access & RDMAREG_ACCESS_LOCAL_WRITE,
				&own_pin, err);
	if (ret)
		return ret;
	if (own_pin)
		return rdmareg_register_pinned(region, attr, err);
	if (parent)
		return rdmareg_register_large_parent(region, err);
	return rdmareg_register_umem(region, err);
}

struct rdmareg_region *
rdmareg_region_create_user(struct rdmareg_domain *domain, void __user *addr,
			   size_t length,
			   const struct rdmareg_region_attr *attr,
			   struct rdmareg_error *err)
{
	u32 device_flags = rdmareg_device_flags(domain->dev);
	struct rdmareg_region *region;
	int ret;

	region = rdmareg_register_begin(domain, attr, device_flags, err);
	if (IS_ERR(region))
		return region;
	region->kind = RDMAREG_REGION_USER;
	region->user_addr = (unsigned long)addr;
	ret = rdmareg_register_user(region, attr, length, device_flags, err);
	return rdmareg_region_finish(region, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_region_create_user);
