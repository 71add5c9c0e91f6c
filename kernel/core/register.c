// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The constructors of regions. ib_core checks none of a kernel caller's
 * arguments, and drivers answer bad ones with wrong bytes, so all is checked
 * here: first the flags, then the range, and only then the memory.
 */
#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/overflow.h>

#include "access.h"
#include "device.h"
#include "register.h"

/* Where kernel memory appears to be. Not 0, so that an unset address fails. */
#define RDMAREG_KERNEL_IOVA BIT_ULL(32)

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
	return ret ? ERR_PTR(ret) : rdmareg_region_alloc(domain, attr, err);
}

int rdmareg_set_range(struct rdmareg_region *region,
		      const struct rdmareg_region_attr *attr, u64 base,
		      u64 length, struct rdmareg_error *err)
{
	bool chosen = attr->flags & RDMAREG_REGION_CREATE_IOVA;
	u64 iova = chosen ? attr->iova : base, end;

	if (!length)
		return rdmareg_fail(err, RDMAREG_CAUSE_ZERO_LENGTH);
	if (attr->access & RDMAREG_ACCESS_ZERO_BASED) {
		if (attr->iova || offset_in_page(base))
			return rdmareg_fail(err, RDMAREG_CAUSE_ZERO_BASED);
		iova = 0;
	}
	if (offset_in_page(iova) != offset_in_page(base))
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_IOVA_OFFSET,
					  offset_in_page(iova),
					  offset_in_page(base));
	if (check_add_overflow(iova, length, &end))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_WRAPS, iova);

	region->iova = iova;
	region->length = length;
	return 0;
}

static int rdmareg_check_size(const struct rdmareg_region *region, u64 limit,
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

static int rdmareg_check_fast_size(const struct rdmareg_region *region,
				   struct rdmareg_error *err)
{
	u64 limit = rdmareg_device_max_fast(region->domain->device);

	return rdmareg_check_size(region, limit, err);
}

static void rdmareg_take_keys(struct rdmareg_region *region)
{
	region->lkey = region->mr->lkey;
	if (region->access & RDMAREG_ACCESS_REMOTE)
		region->rkey = region->mr->rkey;
}

int rdmareg_register_list(struct rdmareg_region *region,
			  const struct rdmareg_region_attr *attr,
			  struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = region->domain;
	int ret;

	ret = rdmareg_pagelist_map(&region->list, domain->device,
				   region->access, err);
	if (ret)
		return ret;
	region->kind |= RDMAREG_REGION_FAST;
	ret = rdmareg_fastreg_mr(domain, attr->qp, &region->list, region->iova,
				 region->access, &region->mr, err);
	if (!ret)
		rdmareg_take_keys(region);
	return ret;
}

static struct rdmareg_region *
rdmareg_kernel_begin(struct rdmareg_domain *domain,
		     const struct rdmareg_region_attr *attr,
		     struct rdmareg_error *err)
{
	u32 flags = rdmareg_device_flags(domain->device);

	return rdmareg_register_begin(domain, attr,
				      flags & ~RDMAREG_DEVICE_ON_DEMAND, err);
}

int rdmareg_check_kernel_iova(u64 iova, struct rdmareg_error *err)
{
	void *addr = (void *)(unsigned long)iova;

	if (iova <= ULONG_MAX &&
	    (is_vmalloc_addr(addr) || virt_addr_valid(addr)))
		return rdmareg_fail(err, RDMAREG_CAUSE_KERNEL_IOVA);
	return 0;
}

static int rdmareg_kernel_range(struct rdmareg_region *region,
				const struct rdmareg_region_attr *attr,
				unsigned long offset, u64 length,
				struct rdmareg_error *err)
{
	u64 base = RDMAREG_KERNEL_IOVA + offset_in_page(offset);
	int ret;

	ret = rdmareg_set_range(region, attr, base, length, err);
	if (!ret)
		ret = rdmareg_check_kernel_iova(region->iova, err);
	return ret ?: rdmareg_check_fast_size(region, err);
}

/* @ret says whether region->list was built. */
static struct rdmareg_region *
rdmareg_kernel_finish(struct rdmareg_region *region,
		      const struct rdmareg_region_attr *attr, int ret,
		      struct rdmareg_error *err)
{
	const struct rdmareg_pagelist *list = &region->list;

	/* The range of a list of pieces is known only now. */
	if (!ret && !region->length)
		ret = rdmareg_kernel_range(region, attr,
					   rdmareg_pagelist_offset(list),
					   list->length, err);
	if (!ret)
		ret = rdmareg_register_list(region, attr, err);
	return rdmareg_region_publish(region, attr, ret, err);
}

struct rdmareg_region *
rdmareg_region_create(struct rdmareg_domain *domain, void *buf, size_t length,
		      const struct rdmareg_region_attr *attr,
		      struct rdmareg_error *err)
{
	struct rdmareg_region *region = rdmareg_kernel_begin(domain, attr, err);
	int ret;

	if (IS_ERR(region))
		return region;
	region->buffer = buf;
	ret = rdmareg_kernel_range(region, attr, (unsigned long)buf, length,
				   err);
	if (!ret)
		ret = rdmareg_pagelist_from_buf(&region->list, buf, length,
						err);
	return rdmareg_kernel_finish(region, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_region_create);

struct rdmareg_region *
rdmareg_region_create_pages(struct rdmareg_domain *domain,
			    struct page *const *pages, unsigned int npages,
			    size_t offset, size_t length,
			    const struct rdmareg_region_attr *attr,
			    struct rdmareg_error *err)
{
	struct rdmareg_region *region = rdmareg_kernel_begin(domain, attr, err);
	u64 room = (u64)npages << PAGE_SHIFT;
	int ret;

	if (IS_ERR(region))
		return region;
	ret = rdmareg_kernel_range(region, attr, offset, length, err);
	if (!ret && size_add(offset, length) > room)
		ret = rdmareg_fail_limit(err, RDMAREG_CAUSE_OUT_OF_BOUNDS,
					 size_add(offset, length), room);
	if (!ret)
		ret = rdmareg_pagelist_from_pages(&region->list, pages, offset,
						  length, err);
	return rdmareg_kernel_finish(region, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_region_create_pages);

struct rdmareg_region *
rdmareg_region_create_sg(struct rdmareg_domain *domain, struct scatterlist *sgl,
			 unsigned int nents,
			 const struct rdmareg_region_attr *attr,
			 struct rdmareg_error *err)
{
	struct rdmareg_region *region = rdmareg_kernel_begin(domain, attr, err);
	int ret;

	if (IS_ERR(region))
		return region;
	ret = rdmareg_pagelist_from_sg(&region->list, sgl, nents, err);
	return rdmareg_kernel_finish(region, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_region_create_sg);

struct rdmareg_region *
rdmareg_region_create_bvec(struct rdmareg_domain *domain,
			   const struct bio_vec *bvec, unsigned int count,
			   const struct rdmareg_region_attr *attr,
			   struct rdmareg_error *err)
{
	struct rdmareg_region *region = rdmareg_kernel_begin(domain, attr, err);
	int ret;

	if (IS_ERR(region))
		return region;
	ret = rdmareg_pagelist_from_bvec(&region->list, bvec, count, err);
	return rdmareg_kernel_finish(region, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_region_create_bvec);

static int rdmareg_register_pinned(struct rdmareg_region *region,
				   const struct rdmareg_region_attr *attr,
				   struct rdmareg_error *err)
{
	int ret;

	ret = rdmareg_check_fast_size(region, err);
	if (ret)
		return ret;
	/* The pages could be another's by then. A user MR has its own pin. */
	if (rdmareg_device_outlasts_keys(region->domain->device) &&
	    !capable(CAP_SYS_ADMIN))
		return rdmareg_fail(err, RDMAREG_CAUSE_LATE_ACCESS);
	ret = rdmareg_pin(&region->pin, region->user_addr, region->length,
			  region->access & RDMAREG_ACCESS_LOCAL_WRITE, err);
	if (ret)
		return ret;
	ret = rdmareg_pagelist_from_pages(&region->list, region->pin.pages,
					  offset_in_page(region->user_addr),
					  region->length, err);
	return ret ?: rdmareg_register_list(region, attr, err);
}

/*
 * Only pinning shows that a page is past the end of its file, and some drivers
 * log each such failure. For a while after one, our own pin goes first.
 */
#define RDMAREG_WARY_TIME (5 * HZ)
static atomic64_t rdmareg_wary_until;

static int rdmareg_trial_pin(const struct rdmareg_region *region,
			     struct rdmareg_error *err)
{
	u64 until = atomic64_read(&rdmareg_wary_until);
	struct rdmareg_pin pin = {};
	int ret;

	if (likely(time_is_before_eq_jiffies64(until)))
		return 0;
	ret = rdmareg_pin(&pin, region->user_addr, region->length,
			  region->access & RDMAREG_ACCESS_LOCAL_WRITE, err);
	rdmareg_unpin(&pin);
	return ret;
}

static int rdmareg_register_umem(struct rdmareg_region *region,
				 struct rdmareg_error *err)
{
	/* Our iova makes it zero-based, and not every driver knows the flag. */
	unsigned int access = region->access & ~RDMAREG_ACCESS_ZERO_BASED;
	struct ib_device *device = region->domain->device;
	struct ib_mr *mr;
	bool unused;

	mr = ib_reg_user_mr(region->domain->pd, region->user_addr,
			    region->length, region->iova,
			    rdmareg_access_to_ib(access));
	if (!IS_ERR(mr)) {
		region->mr = mr;
		rdmareg_take_keys(region);
		return 0;
	}

	if (PTR_ERR(mr) == -EFAULT)
		atomic64_set(&rdmareg_wary_until,
			     get_jiffies_64() + RDMAREG_WARY_TIME);

	/* Another thread may have used up the limit or changed the mapping. */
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
	return rdmareg_fail_create(err, device, PTR_ERR(mr),
				   device->attrs.max_mr);
}

static int rdmareg_register_user(struct rdmareg_region *region,
				 const struct rdmareg_region_attr *attr,
				 size_t length, u32 device_flags,
				 struct rdmareg_error *err)
{
	bool own_pin = !(device_flags & RDMAREG_DEVICE_USER_MR) ||
		       (attr->access & RDMAREG_ACCESS_MW_BIND);
	struct ib_device *device = region->domain->device;
	unsigned long addr = region->user_addr;
	int ret;

	ret = rdmareg_user_range_check(addr, length, err);
	if (!ret)
		ret = rdmareg_set_range(region, attr, addr, length, err);
	if (ret)
		return ret;
	if (attr->access & RDMAREG_ACCESS_ON_DEMAND)
		return rdmareg_register_umem(region, err);
	if (region->iova != addr && !rdmareg_device_user_mr_has_iova(device))
		own_pin = true;

	ret = rdmareg_check_size(region,
				 own_pin ? rdmareg_device_max_fast(device) :
					   rdmareg_device_max_user_mr(device),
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
	ret = rdmareg_trial_pin(region, err);
	return ret ?: rdmareg_register_umem(region, err);
}

struct rdmareg_region *
rdmareg_region_create_user(struct rdmareg_domain *domain, void __user *addr,
			   size_t length,
			   const struct rdmareg_region_attr *attr,
			   struct rdmareg_error *err)
{
	u32 device_flags = rdmareg_device_flags(domain->device);
	struct rdmareg_region *region;
	int ret;

	region = rdmareg_register_begin(domain, attr, device_flags, err);
	if (IS_ERR(region))
		return region;
	region->kind = RDMAREG_REGION_USER;
	region->user_addr = (unsigned long)addr;
	ret = rdmareg_register_user(region, attr, length, device_flags, err);
	return rdmareg_region_publish(region, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_region_create_user);
