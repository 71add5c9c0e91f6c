// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The fast path of a pool. Nothing here sleeps or allocates.
 *
 *   IDLE --map--> MAPPED --post--> POSTED --finish--> FINISHING --> DEAD
 *     '--find--> LEASED              '--finish, all killed by the peer--^
 *
 * Release leads back to IDLE from every state in which no key can be live.
 */
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "pool.h"
#include "span.h"

/*
 * A section that the fence waits for. Disabling preemption is the cheapest, but
 * on PREEMPT_RT the spinlocks that drivers take inside it sleep.
 */
static __always_inline void rdmareg_enter(void)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		rcu_read_lock();
	else
		rcu_read_lock_sched();
}

static __always_inline void rdmareg_leave(void)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		rcu_read_unlock();
	else
		rcu_read_unlock_sched();
}

static __always_inline bool rdmareg_pool_open(const struct rdmareg_pool *pool)
{
	return likely(READ_ONCE(pool->phase) == RDMAREG_PHASE_OPEN);
}

static bool rdmareg_pool_fenced(struct rdmareg_pool *pool)
{
	/* Pairs with the fence's store, which follows its last deregistration. */
	return smp_load_acquire(&pool->phase) == RDMAREG_PHASE_FENCED;
}

/* The driver sees only that its own requests are flushed, and not why. */
static void rdmareg_report_failure(struct ib_cq *cq, const struct ib_wc *wc,
				   const char *request)
{
	if (wc->status == IB_WC_SUCCESS || wc->status == IB_WC_WR_FLUSH_ERR)
		return;
	trace_rdmareg_request_fail(cq->device, request, wc);
	ibdev_err_ratelimited(cq->device,
			      "rdmareg: %s failed: %s (%d), vendor error %#x\n",
			      request, ib_wc_status_msg(wc->status), wc->status,
			      wc->vendor_err);
}

static void rdmareg_reg_failed(struct ib_cq *cq, struct ib_wc *wc)
{
	rdmareg_report_failure(cq, wc, "REG_MR");
}

static void rdmareg_inv_failed(struct ib_cq *cq, struct ib_wc *wc)
{
	rdmareg_report_failure(cq, wc, "LOCAL_INV");
}

struct ib_cqe rdmareg_reg_cqe = { .done = rdmareg_reg_failed };
struct ib_cqe rdmareg_inv_cqe = { .done = rdmareg_inv_failed };

int rdmareg_io_find(struct rdmareg_pool *pool, struct rdmareg_io *io,
		    struct scatterlist *sgl, unsigned int nents,
		    unsigned int access, struct rdmareg_key *key)
{
	if (unlikely(io->state != RDMAREG_IO_IDLE))
		return -EBUSY;
	if (!rdmareg_pool_open(pool))
		return -ESHUTDOWN;
	if (rdmareg_span_index_empty(pool->spans))
		return -ENOENT;

	io->span = rdmareg_span_lease(pool->spans, sgl, nents, access, key);
	if (!io->span)
		return -ENOENT;
	atomic_long_inc(&pool->span_hits);
	atomic_inc(&pool->holds);
	io->pool = pool;
	io->state = RDMAREG_IO_LEASED;
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_io_find);

static __always_inline struct rdmareg_slot *
rdmareg_pool_take(struct rdmareg_pool *pool)
{
	struct llist_node *node;
	unsigned long flags;
	unsigned int free;

	spin_lock_irqsave(&pool->lock, flags);
	node = pool->ready;
	if (unlikely(!node))
		node = llist_reverse_order(llist_del_all(&pool->returned));
	if (likely(node)) {
		pool->ready = node->next;
		node->next = NULL;
		free = atomic_read(&pool->given) - ++pool->taken;
		if (unlikely(free < pool->low_water))
			pool->low_water = free;
	}
	spin_unlock_irqrestore(&pool->lock, flags);
	return rdmareg_slot_of(node);
}

static noinline void rdmareg_io_give_chain(struct rdmareg_io *io)
{
	struct rdmareg_slot *last = io->slots;
	unsigned int count = 1;

	for (; last->node.next; count++)
		last = rdmareg_next_slot(last);
	rdmareg_pool_give(io->pool, io->slots, last, count);
}

/* Gives a freshly mapped MR its next key, and describes it. */
static __always_inline void rdmareg_slot_arm(struct rdmareg_slot *slot,
					     unsigned int access, u32 iova_tag,
					     struct rdmareg_key *key)
{
	bool remote = access & RDMAREG_ACCESS_REMOTE;
	struct ib_mr *mr = slot->reg.mr;
	u64 iova = (u64)iova_tag << 32 | offset_in_page(mr->iova);
	u32 rkey;

	mr->iova = iova;
	ib_update_fast_reg_key(mr, mr->rkey + slot->stride);
	/*
	 * Maps that are never posted can go round to the device's last key. rxe
	 * would let a peer invalidate that one ahead of its registration.
	 */
	if (unlikely(mr->rkey == slot->posted_key))
		ib_update_fast_reg_key(mr, mr->rkey + slot->stride);
	rkey = mr->rkey;
	slot->reg.key = rkey;
	slot->reg.access = access;

	key->iova = iova;
	key->lkey = mr->lkey;
	key->rkey = remote ? rkey : 0;
	key->may_invalidate = remote;
	key->length = mr->length;
}

/* siw refuses a list that is longer than the MR, where others stop short. */
static int rdmareg_slot_map_part(struct rdmareg_slot *slot,
				 struct scatterlist *sg, int nents)
{
	struct ib_mr *mr = slot->reg.mr;
	unsigned int page_size = slot->pool->page_size;
	int room = slot->pool->mr_pages;
	int ret = ib_map_mr_sg(mr, sg, nents, &slot->sg_offset, page_size);

	if (ret != -ENOMEM || nents <= room)
		return ret;
	return ib_map_mr_sg(mr, sg, room, &slot->sg_offset, page_size);
}

/* Goes on from io->slots, which took only @mapped entries of the list. */
static noinline int rdmareg_io_map_more(struct rdmareg_io *io,
					struct scatterlist *sg, int nents,
					int mapped, struct rdmareg_key *keys,
					unsigned int max_keys)
{
	struct rdmareg_slot *slot = io->slots, *next;
	unsigned int access = slot->reg.access, count = 1;
	u32 iova_tag = upper_32_bits(keys->iova);

	if (mapped == -ENOMEM) {
		mapped = rdmareg_slot_map_part(slot, sg, nents);
		rdmareg_slot_arm(slot, access, iova_tag, keys);
	}
	max_keys = min(max_keys, io->pool->max_keys);
	while (mapped >= 0 && slot->reg.mr->length) {
		if (mapped >= nents)
			return count;
		if (count == max_keys)
			return -EMSGSIZE;
		for (nents -= mapped; mapped; mapped--)
			sg = sg_next(sg);

		next = rdmareg_pool_take(io->pool);
		if (!next)
			return -EAGAIN;
		next->sg_offset = slot->sg_offset;
		slot->node.next = &next->node;
		slot = next;
		mapped = rdmareg_slot_map_part(slot, sg, nents);
		rdmareg_slot_arm(slot, access, iova_tag, &keys[count++]);
	}
	return mapped < 0 ? mapped : -EINVAL;
}

/* Not noinline: GCC then spills registers on its caller's fast path. */
static __cold int rdmareg_io_map_refuse(struct rdmareg_pool *pool,
					struct rdmareg_io *io, int dma_nents,
					unsigned int access)
{
	int ret;

	if (io->state != RDMAREG_IO_IDLE)
		ret = -EBUSY;
	else if (dma_nents <= 0 || !io->done)
		ret = -EINVAL;
	else
		ret = rdmareg_rights_check(access, pool->domain->dev, NULL);
	ret = ret ?: -EMSGSIZE;
	trace_rdmareg_pool_fail(pool, "map", ret);
	return ret;
}

int rdmareg_io_map(struct rdmareg_pool *pool, struct rdmareg_io *io,
		   struct scatterlist *sgl, int dma_nents, unsigned int access,
		   u32 iova_tag, struct rdmareg_key *keys,
		   unsigned int max_keys)
{
	struct rdmareg_slot *slot;
	int mapped, ret;

	if (unlikely(io->state != RDMAREG_IO_IDLE || dma_nents <= 0 ||
		     !io->done || !max_keys || access > RDMAREG_ACCESS_RIGHTS ||
		     !(pool->rights & BIT(access))))
		return rdmareg_io_map_refuse(pool, io, dma_nents, access);

	rdmareg_enter();
	ret = -ESHUTDOWN;
	if (!rdmareg_pool_open(pool))
		goto out;
	ret = -EAGAIN;
	slot = rdmareg_pool_take(pool);
	if (unlikely(!slot))
		goto out;

	io->pool = pool;
	io->slots = slot;
	slot->sg_offset = 0;
	mapped = ib_map_mr_sg(slot->reg.mr, sgl, dma_nents, &slot->sg_offset,
			      pool->page_size);
	rdmareg_slot_arm(slot, access, iova_tag, keys);
	ret = 1;
	if (unlikely(mapped != dma_nents || !keys->length)) {
		ret = rdmareg_io_map_more(io, sgl, dma_nents, mapped, keys,
					  max_keys);
		if (ret < 0) {
			rdmareg_io_give_chain(io);
			goto out;
		}
	}
	io->state = RDMAREG_IO_MAPPED;
out:
	rdmareg_leave();
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_io_map);

static __always_inline int rdmareg_slot_post(struct rdmareg_slot *slot,
					     struct ib_qp *qp,
					     const struct ib_send_wr *chain)
{
	const struct ib_send_wr **bad_wr = &slot->bad_wr;

	/* Or ib_post_send() keeps its stand-in on the stack, and a canary. */
	if (!bad_wr)
		__builtin_unreachable();
	return ib_post_send(qp, chain, bad_wr);
}

static __cold noinline int rdmareg_io_post_failed(struct rdmareg_io *io,
						  int error)
{
	const struct ib_send_wr *bad = io->slots->bad_wr;
	struct rdmareg_slot *slot;

	trace_rdmareg_pool_fail(io->pool, "post", error);
	io->slots->bad_wr = NULL;
	if (bad != &io->slots->reg.wr) {
		io->state = RDMAREG_IO_IN_DOUBT;
		return error;
	}
	rdmareg_for_each_slot(slot, io) {
		WRITE_ONCE(slot->qp, NULL);
		slot->registrations--;
	}
	io->state = RDMAREG_IO_MAPPED;
	return error;
}

static noinline int rdmareg_io_post_plain(struct rdmareg_io *io,
					  struct ib_qp *qp,
					  const struct ib_send_wr *wr)
{
	int ret;

	if (io->state == RDMAREG_IO_IDLE)
		return ib_post_send(qp, wr, NULL);
	if (qp->pd != io->pool->pd)
		return -EXDEV;
	if (io->state != RDMAREG_IO_LEASED)
		return -EBUSY;

	rdmareg_enter();
	ret = rdmareg_pool_open(io->pool) ? ib_post_send(qp, wr, NULL) :
					    -ESHUTDOWN;
	rdmareg_leave();
	return ret;
}

int rdmareg_io_post(struct rdmareg_io *io, struct ib_qp *qp,
		    const struct ib_send_wr *wr)
{
	struct rdmareg_slot *first = io->slots, *slot = first, *next;
	struct rdmareg_pool *pool = io->pool;
	int ret = -ESHUTDOWN;

	if (io->state != RDMAREG_IO_MAPPED || unlikely(qp->pd != pool->pd))
		return rdmareg_io_post_plain(io, qp, wr);

	rdmareg_enter();
	if (!rdmareg_pool_open(pool))
		goto out;
	for (;; slot = next) {
		WRITE_ONCE(slot->qp, qp);
		slot->qp_num = qp->qp_num;
		slot->registrations++;
		next = rdmareg_next_slot(slot);
		if (likely(!next))
			break;
		slot->reg.wr.next = &next->reg.wr;
	}
	slot->reg.wr.next = (struct ib_send_wr *)wr;

	/* The answer can come, and end the I/O, before the post returns. */
	io->state = RDMAREG_IO_POSTED;
	ret = rdmareg_slot_post(first, qp, &first->reg.wr);
	if (unlikely(ret))
		ret = rdmareg_io_post_failed(io, ret);
out:
	rdmareg_leave();
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_io_post);

void rdmareg_io_complete(struct rdmareg_io *io, int error)
{
	typeof(io->done) done = io->done;

	/* Pairs with rdmareg_io_release(), which may run on another CPU. */
	smp_store_release(&io->state, error == -EIO ? RDMAREG_IO_IN_DOUBT :
						      RDMAREG_IO_DEAD);
	done(io, error);
}

static __cold noinline void rdmareg_io_flushed(struct rdmareg_io *io)
{
	struct rdmareg_pool *pool = io->pool;

	llist_add(&io->node, &pool->flushed);
	queue_work(rdmareg_io_wq, &pool->quarantine_work);
}

/* Only a chain's last LOCAL_INV ends here, and it fails if any other did. */
void rdmareg_inv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdmareg_slot *slot = container_of(wc->wr_cqe,
						 struct rdmareg_slot, inv_cqe);
	struct rdmareg_io *io;

	rdmareg_enter();
	io = xchg(&slot->finishing, NULL);
	if (likely(io && wc->status == IB_WC_SUCCESS)) {
		/* The slots before this one had no live key. */
		do {
			if (likely(slot->qp))
				slot->local_invalidations++;
			WRITE_ONCE(slot->qp, NULL);
			slot = rdmareg_next_slot(slot);
		} while (unlikely(slot));
		rdmareg_io_complete(io, 0);
	} else {
		rdmareg_inv_failed(cq, wc);
		if (io)
			rdmareg_io_flushed(io);
	}
	rdmareg_leave();
}

static __always_inline struct ib_send_wr *
rdmareg_slot_inv(struct rdmareg_slot *slot, struct ib_send_wr *next)
{
	slot->posted_key = slot->reg.key;
	slot->inv.next = next;
	slot->inv.ex.invalidate_rkey = slot->reg.key;
	slot->inv.wr_cqe = next ? &rdmareg_inv_cqe : &slot->inv_cqe;
	slot->inv.send_flags = next ? 0 : IB_SEND_SIGNALED;
	return &slot->inv;
}

static __cold noinline int rdmareg_io_inv_failed(struct rdmareg_io *io,
						 struct rdmareg_slot *last,
						 int error)
{
	last->bad_wr = NULL;
	/* siw can queue the requests all the same, and flush them at once. */
	if (cmpxchg(&last->finishing, io, NULL) != io)
		return -EINPROGRESS;
	trace_rdmareg_pool_fail(io->pool, "invalidate", error);
	io->state = RDMAREG_IO_IN_DOUBT;
	return error;
}

/* @chain ends with the LOCAL_INV of @last. */
static __always_inline int rdmareg_io_post_inv(struct rdmareg_io *io,
					       struct ib_qp *qp,
					       struct ib_send_wr *chain,
					       struct rdmareg_slot *last)
{
	int ret;

	io->state = RDMAREG_IO_FINISHING;
	WRITE_ONCE(last->finishing, io);
	ret = rdmareg_slot_post(last, qp, chain);
	return likely(!ret) ? -EINPROGRESS :
			      rdmareg_io_inv_failed(io, last, ret);
}

/* Posts a LOCAL_INV for each key that is still live. */
static int rdmareg_io_invalidate(struct rdmareg_io *io, struct ib_qp *qp)
{
	struct rdmareg_slot *slot, *last = NULL;
	struct ib_send_wr *chain = NULL;

	/* Built from its end, so that the first slot is the one to signal. */
	rdmareg_for_each_slot(slot, io) {
		if (!slot->qp)
			continue;
		chain = rdmareg_slot_inv(slot, chain);
		last = last ?: slot;
	}
	if (last)
		return rdmareg_io_post_inv(io, qp, chain, last);
	io->state = RDMAREG_IO_DEAD;
	return 0;
}

void rdmareg_pool_stray_key(struct rdmareg_pool *pool, u32 rkey)
{
	rdmareg_span_retire_key(pool->pd, rkey);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_stray_key);

static __always_inline void rdmareg_slot_killed(struct rdmareg_slot *slot)
{
	WRITE_ONCE(slot->qp, NULL);
	slot->posted_key = slot->reg.key;
	slot->remote_invalidations++;
}

static noinline int rdmareg_io_finish_posted(struct rdmareg_io *io,
					     struct ib_qp *qp,
					     const u32 *inv_rkey)
{
	struct rdmareg_slot *slot = io->slots;
	int ret;

	rdmareg_enter();
	if (!rdmareg_pool_open(io->pool)) {
		if (inv_rkey)
			rdmareg_pool_stray_key(io->pool, *inv_rkey);
		ret = rdmareg_pool_fenced(io->pool) ? 0 : -ESHUTDOWN;
		goto out;
	}
	ret = -EXDEV;
	if (unlikely(qp != slot->qp))
		goto out;

	if (inv_rkey) {
		while (slot && slot->reg.key != *inv_rkey)
			slot = rdmareg_next_slot(slot);
		if (!slot) {
			rdmareg_span_retire_key(qp->pd, *inv_rkey);
			ret = -EPROTO;
			trace_rdmareg_pool_fail(io->pool, "finish", ret);
			goto out;
		}
		if (slot->peer_can_kill)
			rdmareg_slot_killed(slot);
	}
	ret = rdmareg_io_invalidate(io, qp);
out:
	rdmareg_leave();
	return ret;
}

/* What rdmareg_io_finish_posted() comes to for one key that is still live. */
static noinline int rdmareg_io_finish_one(struct rdmareg_io *io,
					  struct ib_qp *qp,
					  struct rdmareg_slot *slot)
{
	int ret;

	rdmareg_enter();
	if (rdmareg_pool_open(io->pool) && likely(qp == slot->qp))
		ret = rdmareg_io_post_inv(io, qp, rdmareg_slot_inv(slot, NULL),
					  slot);
	else
		ret = rdmareg_io_finish_posted(io, qp, NULL);
	rdmareg_leave();
	return ret;
}

static noinline int rdmareg_io_finish_other(struct rdmareg_io *io,
					    struct ib_qp *qp,
					    const u32 *inv_rkey)
{
	/* Spans outlive connections, so a dead key must never go unnoticed. */
	if (unlikely(inv_rkey))
		rdmareg_span_retire_key(qp->pd, *inv_rkey);
	if (io->state == RDMAREG_IO_FINISHING)
		return -EBUSY;
	if (io->state == RDMAREG_IO_IN_DOUBT)
		return rdmareg_pool_fenced(io->pool) ? 0 : -EIO;
	return inv_rkey ? -EPROTO : 0;
}

int rdmareg_io_finish(struct rdmareg_io *io, struct ib_qp *qp,
		      const u32 *inv_rkey)
{
	struct rdmareg_slot *slot = io->slots;

	if (READ_ONCE(io->state) != RDMAREG_IO_POSTED)
		return rdmareg_io_finish_other(io, qp, inv_rkey);
	if (unlikely(slot->node.next))
		return rdmareg_io_finish_posted(io, qp, inv_rkey);
	if (!inv_rkey)
		return rdmareg_io_finish_one(io, qp, slot);
	/* The usual case touches no MR, so the fence need not wait for it. */
	if (likely(*inv_rkey == slot->reg.key && qp == slot->qp &&
		   slot->peer_can_kill)) {
		rdmareg_slot_killed(slot);
		io->state = RDMAREG_IO_DEAD;
		return 0;
	}
	return rdmareg_io_finish_posted(io, qp, inv_rkey);
}
EXPORT_SYMBOL_GPL(rdmareg_io_finish);

static noinline int rdmareg_io_release_other(struct rdmareg_io *io,
					     enum rdmareg_io_state state)
{
	if (state > RDMAREG_IO_DEAD &&
	    (state == RDMAREG_IO_FINISHING || !rdmareg_pool_fenced(io->pool)))
		return -EBUSY;

	io->state = RDMAREG_IO_IDLE;
	if (state == RDMAREG_IO_IDLE)
		return 0;
	if (state == RDMAREG_IO_LEASED) {
		rdmareg_span_put_async(io->span);
		rdmareg_pool_unhold(io->pool, 1);
	} else if (io->slots) {
		rdmareg_io_give_chain(io);
	} else {
		/* A quarantined I/O has lost its slots, and holds the pool instead. */
		rdmareg_pool_unhold(io->pool, 1);
	}
	return 0;
}

int rdmareg_io_release(struct rdmareg_io *io)
{
	/* Pairs with rdmareg_io_complete(). */
	enum rdmareg_io_state state = smp_load_acquire(&io->state);

	if (unlikely(state != RDMAREG_IO_DEAD || !io->slots ||
		     io->slots->node.next))
		return rdmareg_io_release_other(io, state);

	io->state = RDMAREG_IO_IDLE;
	rdmareg_pool_give(io->pool, io->slots, io->slots, 1);
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_io_release);
