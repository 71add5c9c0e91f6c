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
	else if (attr->qp && attr->qp->pd != domain->pd)
		ret = rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DOMAIN);
	else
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
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_TOO_LARGE,
					  npages << PAGE_SHIFT ?: U64_MAX,
					  limit);
	return 0;
}

int rdmareg_check_fast_size(const struct rdmareg_region *region,
			    struct rdmareg_error *err)
{
	u64 limit = rdmareg_device_max_fast(region->domain->dev);

	return rdmareg_check_size(region, limit, err);
}

int rdmareg_register_list(struct rdmareg_region *region,
			  const struct rdmareg_region_attr *attr,
			  struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = region->domain;
	int ret;

	ret = rdmareg_pagelist_map(&region->backing.list, domain->device,
				   region->access, err);
	if (ret)
		return ret;
	region->kind |= RDMAREG_REGION_FAST;
	ret = rdmareg_fastreg_mr(domain, attr->qp, &region->backing.list,
				 region->iova, region->access,
				 &region->backing.mr, err);
	if (ret)
		return ret;
	if (rdmareg_has_quirk(domain, RDMAREG_QUIRK_FAST_MR_IS_RELAXED))
		region->access |= RDMAREG_ACCESS_RELAXED_ORDERING;
	rdmareg_set_keys(region);
	return 0;
}
