// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The steps that all constructors of regions share. ib_core does not check a kernel
 * caller's arguments, and drivers answer bad arguments with wrong bytes. So we check
 * everything first: the flags, then the range, and only then the memory.
 */
#include <linux/mm.h>
#include <linux/overflow.h>

#include "../base/access.h"
#include "../base/device.h"
#include "../base/dma.h"
#include "../base/wr-wait.h"
#include "fastreg.h"
#include "register.h"

struct rdmareg_region *
rdmareg_register_begin(struct rdmareg_domain *domain,
		       const struct rdmareg_region_attr *attr, u32 device_flags,
		       struct rdmareg_error *err)
{
	int ret;

	might_sleep();
	if (!attr)
		ret = rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	else if (attr->flags & ~RDMAREG_REGION_CREATE_IOVA)
		ret = rdmareg_fail_value(err, RDMAREG_CAUSE_UNKNOWN_FLAG,
					 attr->flags &
						 ~RDMAREG_REGION_CREATE_IOVA);
	else if (attr->iova && !(attr->flags & RDMAREG_REGION_CREATE_IOVA))
		ret = rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	else
		ret = rdmareg_qp_check(domain, attr->qp, err);
	if (!ret)
		ret = rdmareg_access_check(attr->access, device_flags, err);
	/*
	 * Refuse user MRs too: ib_umem_get() would silently map them through a
	 * bounce buffer.
	 */
	if (!ret && rdmareg_dma_needs_sync(domain->device))
		ret = rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_SYNC);
	return ret ? ERR_PTR(ret) : rdmareg_region_alloc(domain, attr, err);
}

/*
 * The iova and the buffer must have the same offset in a page of this size,
 * because the device takes a byte's offset in its page from the iova.
 */
static u64 rdmareg_iova_alignment(unsigned int access)
{
#ifdef CONFIG_HUGETLB_PAGE
	if (access & RDMAREG_ACCESS_HUGETLB)
		return HPAGE_SIZE;
#endif
	return PAGE_SIZE;
}

int rdmareg_set_range(struct rdmareg_region *region,
		      const struct rdmareg_region_attr *attr, u64 base,
		      u64 length, struct rdmareg_error *err)
{
	bool chosen = attr->flags & RDMAREG_REGION_CREATE_IOVA;
	u64 iova = chosen ? attr->iova : base, end;
	u64 mask = rdmareg_iova_alignment(attr->access) - 1;

	if (!length)
		return rdmareg_fail(err, RDMAREG_CAUSE_ZERO_LENGTH);
	if (attr->access & RDMAREG_ACCESS_ZERO_BASED) {
		if (attr->iova || (base & mask))
			return rdmareg_fail(err, RDMAREG_CAUSE_ZERO_BASED);
		iova = 0;
	}
	if ((iova ^ base) & mask)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_IOVA_OFFSET,
					  iova & mask, base & mask);
	if (check_add_overflow(iova, length, &end))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_WRAPS, iova);

	region->iova = iova;
	region->length = length;
	return 0;
}

int rdmareg_check_size(const struct rdmareg_region *region, u64 limit,
		       struct rdmareg_error *err)
{
	u64 npages = rdmareg_page_count(region->iova, region->length);

	if (!limit)
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);
	if (npages > limit >> PAGE_SHIFT)
		return rdmareg_fail_too_large(region->iova, region->length,
					      limit, err);
	return 0;
}

int rdmareg_check_fast_size(const struct rdmareg_region *region,
			    struct rdmareg_error *err)
{
	u64 limit = rdmareg_device_max_fast(region->domain->dev);

	return rdmareg_check_size(region, limit, err);
}

int rdmareg_check_large_size(const struct rdmareg_region *region,
			     struct rdmareg_error *err)
{
	const struct rdmareg_device *dev = region->domain->dev;

	if (rdmareg_page_count(region->iova, region->length) <=
	    rdmareg_device_max_large(dev) >> PAGE_SHIFT)
		return 0;
	/* Report the limit that holds for all memory. */
	return rdmareg_check_fast_size(region, err);
}

int rdmareg_charge_page_table(struct rdmareg_region *region,
			      struct rdmareg_error *err)
{
	u64 npages = rdmareg_page_count(region->iova, region->length);

	return rdmareg_charge_memory(&region->charge,
				     region->domain->process.account,
				     npages * RDMAREG_COST_WINDOW_PAGE, err);
}

int rdmareg_register_fast(struct rdmareg_region *region,
			  const struct rdmareg_region_attr *attr,
			  struct rdmareg_error *err)
{
	struct rdmareg_layout layout = { region->iova, region->length };
	struct rdmareg_backing *backing = &region->backing;
	struct rdmareg_domain *domain = region->domain;
	struct rdmareg_arena_map *map;
	int ret;

	map = rdmareg_arena_map_get(backing->arena, domain, err);
	if (IS_ERR(map))
		return PTR_ERR(map);
	backing->map = map;
	ret = rdmareg_layout_init(&layout, domain->dev, &map->runs,
				  backing->offset, err);
	if (ret)
		return ret;
	region->kind |= RDMAREG_REGION_FAST;
	region->page_size = layout.page_size;
	ret = rdmareg_fastreg_mr(domain, attr->qp, &layout, region->access,
				 &backing->mr, err);
	rdmareg_layout_free(&layout);
	if (ret)
		return ret;
	if (rdmareg_has_quirk(domain, RDMAREG_QUIRK_FAST_MR_IS_RELAXED))
		region->access |= RDMAREG_ACCESS_RELAXED_ORDERING;
	rdmareg_set_keys(region);
	return 0;
}
