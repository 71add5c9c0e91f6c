/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The contract between a pool's slow path (pool.c) and its fast path (io.c).
 *
 * A slot is one MR. It is free, or belongs to one I/O, whose caller orders all
 * access to it, or waits for a new MR. Only the fence reaches into slots that it
 * does not own: it changes pool->phase, waits for every fast-path section that
 * may have seen the old phase, and then has the MRs to itself.
 */
#ifndef RDMAREG_POOL_POOL_H
#define RDMAREG_POOL_POOL_H

#include <linux/llist.h>
#include <linux/rcupdate.h>
#include <linux/workqueue.h>

#include "../base/domain.h"

enum rdmareg_io_state {
	RDMAREG_IO_IDLE,
	RDMAREG_IO_LEASED, /* it uses a span's key */
	RDMAREG_IO_MAPPED, /* its keys were never posted */
	RDMAREG_IO_DEAD,
	/* From here on, a key may be live. */
	RDMAREG_IO_POSTED,
	RDMAREG_IO_FINISHING, /* a callback is owed */
	RDMAREG_IO_IN_DOUBT, /* only the fence helps */
};

enum rdmareg_pool_phase {
	RDMAREG_PHASE_OPEN,
	RDMAREG_PHASE_FENCING,
	RDMAREG_PHASE_FENCED, /* every key is dead */
};

struct rdmareg_slot {
	struct llist_node node; /* in its I/O's chain, or in a list of the pool */
	struct ib_reg_wr reg; /* reg.mr is NULL while the slot has no MR */
	struct ib_qp *qp; /* where its key was posted, until that is dead */
	u32 qp_num; /* to find out whether the driver has destroyed that QP */
	u32 posted_key; /* the last key that the device knows for the MR */
	u8 stride; /* odd, so that a key returns only after all 255 others */
	bool peer_can_kill; /* else even a key that it invalidated may be live */

	/* The verbs' outputs. On the stack, they would cost each call a canary. */
	unsigned int sg_offset;
	const struct ib_send_wr *bad_wr; /* NULL between posts */

	/* Written by the slot's owner alone, so they cost no atomic. */
	unsigned long registrations;
	unsigned long remote_invalidations;
	unsigned long local_invalidations;

	struct ib_send_wr inv;
	struct ib_cqe inv_cqe;
	/* Whoever takes this, the completion or the fence, owes the callback. */
	struct rdmareg_io *finishing;
	struct rdmareg_pool *pool;
	struct list_head all;
};

struct rdmareg_pool {
	/* Slots go to returned, and are taken from ready, oldest first. */
	spinlock_t lock; /* guards ready, taken and low_water; interrupt-safe */
	struct llist_node *ready;
	unsigned int taken;
	unsigned int low_water;
	struct llist_head returned;
	atomic_t given; /* free slots are given less taken */
	atomic_long_t span_hits;
	/*
	 * The owner's, and one for each I/O that has a lease or was quarantined. Once
	 * the pool is destroyed, also one for each slot that an I/O still has.
	 */
	atomic_t holds;

	enum rdmareg_pool_phase phase;
	unsigned int max_keys;
	unsigned int page_size; /* of its MRs */
	u16 rights; /* bit n: n is a valid set of rights */
	struct ib_pd *pd;
	struct rdmareg_span_index *spans;

	struct rdmareg_member member;
	struct rdmareg_domain *domain;
	unsigned int mr_pages;

	struct mutex slow_lock; /* guards making and destroying MRs, and below */
	struct list_head slots; /* only grows; read under RCU */
	unsigned int size;
	unsigned long quarantined;

	struct llist_head flushed; /* I/Os whose invalidation failed */
	struct work_struct quarantine_work;
	struct llist_head empty; /* slots that wait for a new MR */
	struct delayed_work refill_work;
};

#define rdmareg_for_each_slot(slot, io) \
	for (slot = (io)->slots; slot; slot = rdmareg_next_slot(slot))

static inline struct rdmareg_slot *rdmareg_slot_of(struct llist_node *node)
{
	static_assert(!offsetof(struct rdmareg_slot, node));
	return (struct rdmareg_slot *)node;
}

static inline struct rdmareg_slot *rdmareg_next_slot(struct rdmareg_slot *slot)
{
	return rdmareg_slot_of(slot->node.next);
}

/* The head of pool->returned once the pool is destroyed. */
#define RDMAREG_POOL_CLOSED ((struct llist_node *)-1L)

/* Drops @count holds. The last frees what a destroyed pool has left. Any context. */
void rdmareg_pool_unhold(struct rdmareg_pool *pool, unsigned int count);

/* Frees a chain of @count slots whose keys are dead. Any context. */
static inline void rdmareg_pool_give(struct rdmareg_pool *pool,
				     struct rdmareg_slot *first,
				     struct rdmareg_slot *last,
				     unsigned int count)
{
	struct llist_node *head = READ_ONCE(pool->returned.first);

	/* Counted first, so that the number of free slots is never negative. */
	atomic_add(count, &pool->given);
	/* As llist_add_batch(), whose call costs more than its work. */
	do {
		if (unlikely(head == RDMAREG_POOL_CLOSED)) {
			rdmareg_pool_unhold(pool, count);
			return;
		}
		last->node.next = head;
	} while (!try_cmpxchg(&pool->returned.first, &head, &first->node));
}

/* For unsignalled REG_MR and LOCAL_INV requests, which complete only to fail. */
extern struct ib_cqe rdmareg_reg_cqe, rdmareg_inv_cqe;

void rdmareg_inv_done(struct ib_cq *cq, struct ib_wc *wc);

/* Ends RDMAREG_IO_FINISHING. The I/O is the driver's again from here on. */
void rdmareg_io_complete(struct rdmareg_io *io, int error);

#endif
