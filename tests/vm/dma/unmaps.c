// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When each page of DMA addresses was last unmapped. The IOMMU's tracepoint names no device,
 * and need not, because no two functions share an address.
 *
 * The table is a cache with one slot for each page of a 1 GiB range, so that an unmap
 * allocates nothing. It can forget an unmap, but never reports one that did not happen.
 */
#include <linux/hash.h>
#include <linux/iommu.h>
#include <linux/vmalloc.h>
#include <trace/events/iommu.h>

#include "unmaps.h"

#define SLOT_BITS 18

/* Each holds the number of the page's range in its upper half, and the time in its lower. */
static u64 *slots;

static u32 range_of(u64 page)
{
	return page >> SLOT_BITS;
}

static u64 *slot_of(u64 page)
{
	/* The hash keeps apart the busy tops of the functions' ranges. */
	return &slots[(page + hash_32(range_of(page), SLOT_BITS)) %
		      BIT(SLOT_BITS)];
}

/* This runs before the kernel frees the addresses for another mapping. */
static void note_unmap(void *clock, unsigned long iova, size_t size,
		       size_t unmapped)
{
	u32 now = atomic_inc_return(clock);
	u64 page;

	for (page = iova >> PAGE_SHIFT; page < (iova + unmapped) >> PAGE_SHIFT;
	     page++)
		WRITE_ONCE(*slot_of(page), (u64)range_of(page) << 32 | now);
}

/* Returns the clock's value after the last unmap of @addr, or 0 if none is known. */
u32 rig_unmaps_last(dma_addr_t addr)
{
	u64 page = addr >> PAGE_SHIFT;
	u64 slot = READ_ONCE(*slot_of(page));

	return upper_32_bits(slot) == page >> SLOT_BITS ? lower_32_bits(slot) :
							  0;
}

/* From now on, each unmap advances @clock. */
int rig_unmaps_init(atomic_t *clock)
{
	int ret;

	slots = vzalloc(sizeof(*slots) << SLOT_BITS);
	if (!slots)
		return -ENOMEM;
	ret = register_trace_unmap(note_unmap, clock);
	if (ret)
		vfree(slots);
	return ret;
}
