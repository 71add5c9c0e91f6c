/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_EXTENTS_H
#define RDMAREG_MR_EXTENTS_H

#include <linux/types.h>

/* A run of consecutive addresses. It ends where the next extent starts. */
struct rdmareg_extent {
	u64 base; /* its first address */
	u64 start; /* the total length of the extents before this one */
};

/*
 * A sequence of addresses, as extents that are as long as they can be. The unit is
 * the page frame for physical memory, and the byte for DMA addresses. A zeroed
 * struct is empty.
 */
struct rdmareg_extents {
	/* One more extent follows the last, and has only its start set. */
	struct rdmareg_extent *array;
	unsigned long count;
	unsigned long capacity;
};

/* Appends @length addresses from @base on. Returns 0 or -ENOMEM, and may sleep. */
int rdmareg_extents_add(struct rdmareg_extents *extents, u64 base, u64 length);
/* Appends the part of @whole that starts at position @start. Returns 0 or -ENOMEM. */
int rdmareg_extents_add_part(struct rdmareg_extents *extents,
			     const struct rdmareg_extents *whole, u64 start,
			     u64 length);
/* Returns the extent that has position @pos, which must exist. */
const struct rdmareg_extent *
rdmareg_extents_find(const struct rdmareg_extents *extents, u64 pos);
/* Any context but NMI. It leaves the extents empty. */
void rdmareg_extents_free(struct rdmareg_extents *extents);

static inline u64 rdmareg_extent_length(const struct rdmareg_extent *extent)
{
	return extent[1].start - extent->start;
}

/* The kernel memory that the extents take. */
static inline size_t rdmareg_extents_kmem(const struct rdmareg_extents *extents)
{
	return extents->capacity * sizeof(*extents->array);
}

#define rdmareg_for_each_extent(extent, extents) \
	for (extent = (extents)->array;          \
	     extent < (extents)->array + (extents)->count; extent++)

#endif
