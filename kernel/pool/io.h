/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The states of an I/O, and what the calls on an I/O share.
 *
 *   IDLE --map--> MAPPED --post--> POSTING --> POSTED --finish--> FINISHING
 *     |                               |          |                 ^   |
 *     |                               '--finish--|--> ANSWERED ----'   v
 *     '--find--> LEASED                          '--no LOCAL_INV--> INVALIDATED
 *
 * Release leads back to IDLE from every state in which no key can be valid. The
 * driver serializes the calls on one I/O, except for a post and a finish. So those
 * two leave MAPPED and POSTING by cmpxchg(). Whatever uses an ib_mr runs in an RCU
 * read section, which rdmareg_pool_fence() waits for.
 */
#ifndef RDMAREG_POOL_IO_H
#define RDMAREG_POOL_IO_H

#include <linux/rcupdate.h>

#include "free-list.h"
#include "pool-mr.h"

enum rdmareg_io_state {
	RDMAREG_IO_IDLE,
	RDMAREG_IO_LEASED, /* the I/O uses a span's key */
	RDMAREG_IO_MAPPED, /* no REG_MR has been posted */
	RDMAREG_IO_INVALIDATED,
	/* In the states below, a key may be valid until the pool is fenced. */
	RDMAREG_IO_POSTED,
	RDMAREG_IO_IN_DOUBT, /* a verb failed, and the I/O must wait for the fence */
	/* In the states below, we still use the I/O. */
	RDMAREG_IO_POSTING, /* ib_post_send() has not returned */
	RDMAREG_IO_ANSWERED, /* the same, and the post must finish the I/O */
	RDMAREG_IO_FINISHING, /* io->done is still to be called */
};

/*
 * Disabling preemption is the cheapest RCU read section. PREEMPT_RT cannot use it,
 * because there the spinlocks of the RDMA driver sleep.
 */
static inline void rdmareg_pool_read_lock(void)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		rcu_read_lock();
	else
		rcu_read_lock_sched();
}

static inline void rdmareg_pool_read_unlock(void)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		rcu_read_unlock();
	else
		rcu_read_unlock_sched();
}

static inline bool rdmareg_pool_is_open(const struct rdmareg_pool *pool)
{
	return READ_ONCE(pool->phase) == RDMAREG_PHASE_OPEN;
}

static inline bool rdmareg_pool_is_fenced(struct rdmareg_pool *pool)
{
	/* Pairs with the fence's store, which follows its last deregistration. */
	return smp_load_acquire(&pool->phase) == RDMAREG_PHASE_FENCED;
}

/* Gives back the MRs from *@link on, which have no valid key, and ends the list there. */
static inline void rdmareg_pool_return_mrs(struct rdmareg_pool *pool,
					   struct llist_node **link)
{
	struct rdmareg_pool_mr *pmr, *next;

	llist_for_each_entry_safe(pmr, next, *link, node) {
		rdmareg_pool_mr_unmap(pmr);
		rdmareg_free_list_add(&pool->free, pmr);
	}
	*link = NULL;
}

#endif
