/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A pool's free MRs, which are reused oldest first so that a key repeats as late as
 * possible. Taking an MR needs list->lock, and adding needs no lock. Any context.
 */
#ifndef RDMAREG_POOL_FREE_LIST_H
#define RDMAREG_POOL_FREE_LIST_H

#include "pool-types.h"

static inline unsigned int
rdmareg_free_list_count(struct rdmareg_free_list *list)
{
	lockdep_assert_held(&list->lock);
	return atomic_read(&list->added) - list->taken;
}

/* Returns NULL if the list is empty. */
static inline struct rdmareg_pool_mr *
rdmareg_free_list_take(struct rdmareg_free_list *list)
{
	struct rdmareg_pool_mr *pmr = NULL;
	struct llist_node *node;
	unsigned long flags;

	spin_lock_irqsave(&list->lock, flags);
	node = list->ready ?:
			     llist_reverse_order(llist_del_all(&list->returned));
	if (node) {
		pmr = llist_entry(node, struct rdmareg_pool_mr, node);
		list->ready = node->next;
		node->next = NULL;
		list->taken++;
		list->low_water = min(list->low_water,
				      rdmareg_free_list_count(list));
	}
	spin_unlock_irqrestore(&list->lock, flags);
	return pmr;
}

/* @pmr must have no valid key. */
static inline void rdmareg_free_list_add(struct rdmareg_free_list *list,
					 struct rdmareg_pool_mr *pmr)
{
	/* Count the MR before it can be taken, so that the count is never negative. */
	atomic_inc(&list->added);
	llist_add(&pmr->node, &list->returned);
	/* llist_add() is a full barrier, which pairs with prepare_to_wait(). */
	if (waitqueue_active(&list->waiters))
		wake_up_all(&list->waiters);
}

#endif
