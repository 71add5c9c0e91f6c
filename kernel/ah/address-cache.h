/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_ADDRESS_CACHE_H
#define RDMAREG_AH_ADDRESS_CACHE_H

#include <linux/rbtree.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

/* A domain's addresses, by request. */
struct rdmareg_address_cache {
	spinlock_t lock; /* guards the next three; interrupt-safe */
	struct rb_root tree;
	struct list_head idle; /* the longest idle first */
	unsigned int nr_idle;

	struct list_head node; /* among all caches, from its first address on */
	struct work_struct trim_work;
};

void rdmareg_address_cache_init(struct rdmareg_address_cache *cache);
/* Frees the addresses, which must all be idle. */
void rdmareg_address_cache_destroy(struct rdmareg_address_cache *cache);

#endif
