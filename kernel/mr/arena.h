/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_ARENA_H
#define RDMAREG_MR_ARENA_H

#include <linux/completion.h>
#include <linux/xarray.h>

#include "../base/domain.h"
#include "dma-buf.h"
#include "dma-pages.h"
#include "pin.h"

/*
 * The default iova of memory that has no user address, which hides its real address
 * from the peer. It is not 0, so that a peer who forgot the address gets an error.
 */
#define RDMAREG_KERNEL_IOVA BIT_ULL(32)

/* An arena's DMA mapping for one device. */
struct rdmareg_arena_map {
	struct list_head node; /* in arena->maps, while new keys may use it */
	refcount_t refs; /* one for that list, and one for each key */
	struct rdmareg_device_hold *hold;
	struct rdmareg_extents
		runs; /* the DMA address of each byte of the arena */
	struct rdmareg_dma_pages pages;
	struct rdmareg_dma_buf buf;
	bool ready; /* the memory is at those addresses */
	bool lost; /* a key that uses it could not be revoked */
	size_t kmem;
	struct rdmareg_charge charge;
};

/* Who made an arena that is listed. */
struct rdmareg_arena_owner {
	struct pid *pid; /* NULL for a driver */
	kuid_t uid;
	char name[RDMAREG_NAME_MAX];
	struct rdmareg_account *account;
};

struct rdmareg_arena {
	refcount_t refs;

	/* These do not change once the first key is cut. */
	u32 id; /* 0 in a private arena, which belongs to one region or span */
	u32 kind; /* RDMAREG_ARENA_USER, _DMABUF and _DRIVER */
	unsigned int access;
	u64 addr; /* in the process, or in the dma-buf */
	u64 iova; /* the default for the first byte */
	u64 length;
	struct rdmareg_arena_owner owner;
	struct rdmareg_charge charge;
	void (*release)(void *context);
	void *context;

	/* The memory. It is given back when users drops to 0. */
	struct rdmareg_pagelist list;
	struct rdmareg_pin pin;
	struct dma_buf *dmabuf;
	refcount_t users; /* one for each key, and one until the arena ends */
	atomic_t ended; /* no new key may be cut */
	bool lost; /* a key could not be revoked, so the memory stays pinned */
	bool unpinned;
	struct completion unused;

	struct mutex map_lock; /* serializes the making of maps */
	spinlock_t lock; /* guards maps */
	struct list_head maps;

	struct xarray members; /* the regions and spans of a listed arena */
	struct work_struct revoke_work;

	/* For listings. */
	atomic_t nr_regions;
	atomic_t nr_maps;
	atomic_long_t maps_kmem;
};

/* Returns an empty, private arena with one reference, or an ERR_PTR(). */
struct rdmareg_arena *rdmareg_arena_alloc(unsigned int access,
					  struct rdmareg_error *err);
/*
 * Gives a filled arena its number and its owner, which is @client or, if that is
 * NULL, the current process. It can then be listed, revoked and used on any device.
 */
int rdmareg_arena_publish(struct rdmareg_arena *arena,
			  const struct rdmareg_client *client,
			  struct rdmareg_error *err);
/* Refuses new keys. The memory is given back as soon as no key uses it. */
void rdmareg_arena_end(struct rdmareg_arena *arena);

/* Keeps the memory, unless the arena has ended. */
int rdmareg_arena_use(struct rdmareg_arena *arena, struct rdmareg_error *err);
void rdmareg_arena_unuse(struct rdmareg_arena *arena);

/*
 * Uses the arena for one key in @domain. Returns its mapping for that device, which
 * is made if there is none, or an ERR_PTR().
 */
struct rdmareg_arena_map *rdmareg_arena_map_get(struct rdmareg_arena *arena,
						struct rdmareg_domain *domain,
						struct rdmareg_error *err);
/* Ends that use, once the key is revoked. This allocates nothing. */
void rdmareg_arena_map_put(struct rdmareg_arena *arena,
			   struct rdmareg_arena_map *map);
/* Ends that use although the key may be live. @map is NULL for a user MR. */
void rdmareg_arena_abandon(struct rdmareg_arena *arena,
			   struct rdmareg_arena_map *map);

/*
 * Has rdmareg_arena_revoke() call ops->revoke, until rdmareg_arena_leave(). It fails
 * if the arena has ended, and does nothing for a private arena. The caller must leave
 * even after a failure.
 */
int rdmareg_arena_join(struct rdmareg_arena *arena,
		       struct rdmareg_member *member,
		       const struct rdmareg_member_ops *ops,
		       struct rdmareg_error *err);
void rdmareg_arena_leave(struct rdmareg_arena *arena,
			 struct rdmareg_member *member);

/* Refuses a part that is not inside the arena, or rights that the arena lacks. */
int rdmareg_arena_check(const struct rdmareg_arena *arena, u64 offset,
			u64 length, unsigned int access,
			struct rdmareg_error *err);

/* As rdmareg_listing_next(), for arenas. */
bool rdmareg_arena_next(u64 *cursor, bool all, struct rdmareg_arena_info *info);

void rdmareg_arenas_init(void);

/* Refuses a range that is not inside @size bytes. */
static inline int rdmareg_bounds_check(u64 offset, u64 length, u64 size,
				       struct rdmareg_error *err)
{
	if (offset <= size && length <= size - offset)
		return 0;
	return rdmareg_fail_limit(err, RDMAREG_CAUSE_OUT_OF_BOUNDS,
				  offset + min(length, U64_MAX - offset), size);
}

#endif
