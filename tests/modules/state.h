/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a case can see of a region. */
#ifndef STATE_H
#define STATE_H

#include <linux/mm.h>
#include <linux/rdmareg.h>

static inline struct rdmareg_region_info info_of(struct rdmareg_region *region)
{
	struct rdmareg_region_info info;

	memset(&info, 0xff, sizeof(info));
	rdmareg_region_query(region, &info);
	return info;
}

static inline s64 pinned_pages(void)
{
	return atomic64_read(&current->mm->pinned_vm);
}

#endif
