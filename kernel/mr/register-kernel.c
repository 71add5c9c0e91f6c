// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Regions of kernel memory. Each form of it becomes a private arena. */
#include <linux/mm.h>
#include <linux/overflow.h>

#include "../base/device.h"
#include "register.h"

static struct rdmareg_region *
rdmareg_kernel_begin(struct rdmareg_domain *domain,
		     const struct rdmareg_region_attr *attr,
		     struct rdmareg_error *err)
{
	u32 flags = rdmareg_device_flags(domain->dev);
	struct rdmareg_region *region;
	int ret;

	region = rdmareg_register_begin(domain, attr,
					flags & ~RDMAREG_DEVICE_ON_DEMAND, err);
	if (IS_ERR(region))
		return region;
	ret = rdmareg_region_own_arena(region, err);
	return ret ? ERR_PTR(rdmareg_region_abort(region, ret, err)) : region;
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

/* @ret is the result of building the region's page list. */
static struct rdmareg_region *
rdmareg_kernel_finish(struct rdmareg_region *region,
		      const struct rdmareg_region_attr *attr, int ret,
		      struct rdmareg_error *err)
{
	struct rdmareg_arena *arena = region->backing.arena;

	/* The length of a scatterlist or a bio_vec array is known only now. */
	if (!ret && !region->length)
		ret = rdmareg_kernel_range(region, attr, arena->list.offset,
					   arena->list.length, err);
	if (!ret) {
		arena->iova = region->iova;
		arena->length = region->length;
		ret = rdmareg_register_fast(region, attr, err);
	}
	return rdmareg_region_finish(region, attr, ret, err);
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
		ret = rdmareg_pagelist_from_buf(&region->backing.arena->list,
						buf, length, err);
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
		ret = rdmareg_pagelist_from_pages(&region->backing.arena->list,
						  pages, offset, length, err);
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
	ret = rdmareg_pagelist_from_sg(&region->backing.arena->list, sgl, nents,
				       err);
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
	ret = rdmareg_pagelist_from_bvec(&region->backing.arena->list, bvec,
					 count, err);
	return rdmareg_kernel_finish(region, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_region_create_bvec);
