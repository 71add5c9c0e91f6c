/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_REGISTER_H
#define RDMAREG_MR_REGISTER_H

#include "../base/access.h"
#include "region.h"

/* Checks @attr, for a device with @device_flags, and allocates the region. */
struct rdmareg_region *
rdmareg_register_begin(struct rdmareg_domain *domain,
		       const struct rdmareg_region_attr *attr, u32 device_flags,
		       struct rdmareg_error *err);
/* Sets the length and the iova, which is @base unless @attr says otherwise. */
int rdmareg_set_range(struct rdmareg_region *region,
		      const struct rdmareg_region_attr *attr, u64 base,
		      u64 length, struct rdmareg_error *err);
/* Refuses a range whose pages have more than @limit bytes. */
int rdmareg_check_size(const struct rdmareg_region *region, u64 limit,
		       struct rdmareg_error *err);
int rdmareg_check_fast_size(const struct rdmareg_region *region,
			    struct rdmareg_error *err);
/* Refuses a range that one fast registration cannot cover, even with large pages. */
int rdmareg_check_large_size(const struct rdmareg_region *region,
			     struct rdmareg_error *err);
/* Refuses an iova that would show a peer a kernel address. */
int rdmareg_check_kernel_iova(u64 iova, struct rdmareg_error *err);
/*
 * Refuses to fast-register a process's pages if the driver may access them
 * after deregistration, unless the caller has CAP_SYS_ADMIN.
 */
int rdmareg_check_late_access(const struct rdmareg_domain *domain,
			      struct rdmareg_error *err);
/* Fast-registers the region's part of its arena. */
int rdmareg_register_fast(struct rdmareg_region *region,
			  const struct rdmareg_region_attr *attr,
			  struct rdmareg_error *err);
/*
 * Charges for the page table of a fast registration that pins nothing itself, and so
 * is not bounded by RLIMIT_MEMLOCK.
 */
int rdmareg_charge_page_table(struct rdmareg_region *region,
			      struct rdmareg_error *err);
/*
 * Makes one key of a span. The default iova is that of kernel memory, and the span
 * answers for the region when the arena is revoked.
 */
struct rdmareg_region *
rdmareg_register_span_key(struct rdmareg_domain *domain,
			  struct rdmareg_arena *arena, u64 offset, u64 length,
			  const struct rdmareg_region_attr *attr,
			  struct rdmareg_error *err);

static inline void rdmareg_set_keys(struct rdmareg_region *region)
{
	region->lkey = region->backing.mr->lkey;
	if (region->access & RDMAREG_ACCESS_REMOTE)
		region->rkey = region->backing.mr->rkey;
}

#endif
