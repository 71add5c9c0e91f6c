// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Describes memory by its contiguous runs, so that huge pages cost little. */
#include <linux/mm.h>
#include <linux/slab.h>

#include "extents.h"

#define RDMAREG_EXTENTS_MIN 4UL

static int rdmareg_extents_grow(struct rdmareg_extents *extents)
{
	unsigned long capacity = max(2 * extents->capacity,
				     RDMAREG_EXTENTS_MIN);
	struct rdmareg_extent *array;

	if (capacity > INT_MAX / sizeof(*array))
		return -ENOMEM;
	array = kvmalloc_array(capacity, sizeof(*array),
			       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!array)
		return -ENOMEM;
	if (extents->array)
		memcpy(array, extents->array, rdmareg_extents_kmem(extents));
	else
		array->start = 0;
	kvfree(extents->array);
	extents->array = array;
	extents->capacity = capacity;
	return 0;
}

int rdmareg_extents_add(struct rdmareg_extents *extents, u64 base, u64 length)
{
	struct rdmareg_extent *last;

	if (extents->count) {
		last = &extents->array[extents->count - 1];
		if (last->base + rdmareg_extent_length(last) == base) {
			last[1].start += length;
			return 0;
		}
	}
	if (extents->count + 2 > extents->capacity &&
	    rdmareg_extents_grow(extents))
		return -ENOMEM;
	last = &extents->array[extents->count++];
	last->base = base;
	last[1].start = last->start + length;
	return 0;
}

int rdmareg_extents_add_part(struct rdmareg_extents *extents,
			     const struct rdmareg_extents *whole, u64 start,
			     u64 length)
{
	const struct rdmareg_extent *extent = rdmareg_extents_find(whole,
								   start);
	u64 end = start + length;

	for (; start < end; start = (++extent)->start) {
		if (rdmareg_extents_add(extents,
					extent->base + start - extent->start,
					min(end, extent[1].start) - start))
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

const struct rdmareg_extent *
rdmareg_extents_find(const struct rdmareg_extents *extents, u64 pos)
{
	unsigned long low = 0, high = extents->count;

	while (high - low > 1) {
		unsigned long middle = low + (high - low) / 2;

		if (extents->array[middle].start <= pos)
			low = middle;
		else
			high = middle;
	}
	return &extents->array[low];
}

void rdmareg_extents_free(struct rdmareg_extents *extents)
{
	kvfree(extents->array);
	*extents = (struct rdmareg_extents){};
}
