// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When each page of DMA addresses was last unmapped, by a clock that counts the unmaps. One
 * table serves all functions, because no two share an address.
 *
 * The table is a cache with one entry for each page of a 1 GiB range, so that an unmap
 * allocates nothing. It can forget an unmap, but never reports one that did not happen.
 */
#include <linux/atomic.h>
#include <linux/hash.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "unmaps.h"

#define SLOT_BITS 18

/* An entry has the number of the page's range in its upper half, and the time in its lower. */
static u64 *slots;
/* The clock starts at 1, because 0 means that no unmap is known. */
static atomic_t unmap_clock = ATOMIC_INIT(1);

static u32 range_of(u64 page)
{
	return page >> SLOT_BITS;
}

static u64 *slot_of(u64 page)
{
	/* Each function uses the top of its range most. The hash keeps those from colliding. */
	return &slots[(page + hash_32(range_of(page), SLOT_BITS)) %
		      BIT(SLOT_BITS)];
}

/* Call this before the kernel frees the addresses for another mapping. */
void rig_unmaps_note(dma_addr_t addr, size_t size)
{
	u32 now = atomic_inc_return(&unmap_clock);
	u64 page;

	for (page = addr >> PAGE_SHIFT; page < (addr + size) >> PAGE_SHIFT;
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

u32 rig_unmaps_clock(void)
{
	return atomic_read(&unmap_clock);
}

int rig_unmaps_init(void)
{
	slots = vzalloc(sizeof(*slots) << SLOT_BITS);
	return slots ? 0 : -ENOMEM;
}
