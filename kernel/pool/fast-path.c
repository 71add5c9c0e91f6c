// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The calls that a driver makes for each I/O. Nothing here sleeps or allocates.
 *
 *   IDLE --map--> MAPPED --post--> POSTED --finish--> FINISHING --> INVALIDATED
 *     '--find--> LEASED              '--finish, no LOCAL_INV needed------^
 *
 * Release leads back to IDLE from every state in which no key can be valid. The
 * driver serializes the calls on one I/O. Whatever uses an ib_mr runs in an RCU read
 * section, which rdmareg_pool_fence() waits for.
 */
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "fast-path.h"
#include "free-list.h"
#include "span-index.h"
#include "span.h"

enum rdmareg_io_state {
	RDMAREG_IO_IDLE,
	RDMAREG_IO_LEASED, /* the I/O uses a span's key */
	RDMAREG_IO_MAPPED, /* no REG_MR has been posted */
	RDMAREG_IO_INVALIDATED,
	/* In the states below, a key may be valid. */
	RDMAREG_IO_POSTED,
	RDMAREG_IO_FINISHING, /* io->done is still to be called */
	RDMAREG_IO_IN_DOUBT, /* a verb failed, and the I/O must wait for the fence */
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

static bool rdmareg_pool_is_open(const struct rdmareg_pool *pool)
{
	return READ_ONCE(pool->phase) == RDMAREG_PHASE_OPEN;
}

static bool rdmareg_pool_is_fenced(struct rdmareg_pool *pool)
{
	/* Pairs with the fence's store, which follows its last deregistration. */
	return smp_load_acquire(&pool->phase) == RDMAREG_PHASE_FENCED;
}

void rdmareg_pool_free(struct rdmareg_pool *pool)
{
	struct rdmareg_pool_mr *pmr, *next;

	list_for_each_entry_safe(pmr, next, &pool->mrs, pool_node)
		kfree(pmr);
	kfree(pool);
}

int rdmareg_io_find(struct rdmareg_pool *pool, struct rdmareg_io *io,
		    struct scatterlist *sgl, unsigned int nents,
		    unsigned int access, struct rdmareg_key *key)
{
	if (io->state != RDMAREG_IO_IDLE)
		return -EBUSY;
	if (!rdmareg_pool_is_open(pool))
		return -ESHUTDOWN;
	if (rdmareg_span_index_empty(pool->spans))
		return -ENOENT;

	io->span = rdmareg_span_lease(pool->spans, sgl, nents, access, key);
	if (!io->span)
		return -ENOENT;
	atomic_long_inc(&pool->span_hits);
	refcount_inc(&pool->refs);
	io->pool = pool;
	io->state = RDMAREG_IO_LEASED;
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_io_find);

/* Gives an MR that was just mapped its next key, and describes it in @key. */
static void rdmareg_pool_mr_set_key(struct rdmareg_pool_mr *pmr,
				    unsigned int access, u32 iova_tag,
				    struct rdmareg_key *key)
{
	bool remote = access & RDMAREG_ACCESS_REMOTE;
	struct ib_mr *mr = pmr->reg.mr;

	mr->iova = (u64)iova_tag << 32 | offset_in_page(mr->iova);
	/*
	 * Each map advances the key, even if it is never posted, so the key can
	 * wrap to the last one that the device was given. Skip that key: rxe
	 * would let a peer invalidate it before the REG_MR.
	 */
	do
		ib_update_fast_reg_key(mr, mr->rkey + pmr->key_stride);
	while (mr->rkey == pmr->posted_key);
	pmr->reg.key = mr->rkey;
	pmr->reg.access = access;

	key->iova = mr->iova;
	key->length = mr->length;
	key->lkey = mr->lkey;
	key->rkey = remote ? mr->rkey : 0;
	key->may_invalidate = remote;
}

static inline void rdmareg_io_return_mrs(struct rdmareg_io *io)
{
	struct rdmareg_pool_mr *pmr, *next;

	llist_for_each_entry_safe(pmr, next, io->mrs, node)
		rdmareg_free_list_add(&io->pool->free, pmr);
	io->mrs = NULL;
}

/* Returns the number of keys. After a failure, io->mrs has the MRs that were taken. */
static int rdmareg_io_map_sg(struct rdmareg_io *io, struct scatterlist *sg,
			     int nents, unsigned int access, u32 iova_tag,
			     struct rdmareg_key *keys, unsigned int max_keys)
{
	struct rdmareg_pool *pool = io->pool;
	struct llist_node **link = &io->mrs;
	unsigned int count = 0, offset = 0;

	for (;;) {
		struct rdmareg_pool_mr *pmr =
			rdmareg_free_list_take(&pool->free);
		int mapped;

		if (!pmr)
			return -EAGAIN;
		*link = &pmr->node;
		link = &pmr->node.next;

		mapped = ib_map_mr_sg(pmr->reg.mr, sg,
				      min(nents, pool->config.max_map_nents),
				      &offset, pool->config.page_size);
		if (mapped < 0)
			return mapped;
		if (!pmr->reg.mr->length)
			return -EINVAL;
		rdmareg_pool_mr_set_key(pmr, access, iova_tag, &keys[count++]);
		if (mapped >= nents)
			return count;

		if (count == min(max_keys, pool->config.max_keys))
			return -EMSGSIZE;
		for (nents -= mapped; mapped; mapped--)
			sg = sg_next(sg);
	}
}

static int rdmareg_io_map_check(const struct rdmareg_pool *pool,
				const struct rdmareg_io *io, int dma_nents,
				unsigned int access, unsigned int max_keys)
{
	if (io->state != RDMAREG_IO_IDLE)
		return -EBUSY;
	if (dma_nents <= 0 || !io->done)
		return -EINVAL;
	/*
	 * config.rights is the quick test. Only a failure takes the full check,
	 * which finds the cause.
	 */
	if (access > RDMAREG_ACCESS_RIGHTS ||
	    !(pool->config.rights & BIT(access)))
		return rdmareg_rights_check(access, pool->domain->dev, NULL);
	return max_keys ? 0 : -EMSGSIZE;
}

int rdmareg_io_map(struct rdmareg_pool *pool, struct rdmareg_io *io,
		   struct scatterlist *sgl, int dma_nents, unsigned int access,
		   u32 iova_tag, struct rdmareg_key *keys,
		   unsigned int max_keys)
{
	int ret;

	ret = rdmareg_io_map_check(pool, io, dma_nents, access, max_keys);
	if (ret) {
		trace_rdmareg_pool_fail(pool, "map", ret);
		return ret;
	}

	io->pool = pool;
	rdmareg_pool_read_lock();
	if (rdmareg_pool_is_open(pool))
		ret = rdmareg_io_map_sg(io, sgl, dma_nents, access, iova_tag,
					keys, max_keys);
	else
		ret = -ESHUTDOWN;
	rdmareg_pool_read_unlock();
	if (ret < 0) {
		rdmareg_io_return_mrs(io);
		return ret;
	}
	refcount_inc(&pool->refs);
	io->state = RDMAREG_IO_MAPPED;
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_io_map);

/* Posts a REG_MR for each of the I/O's MRs, followed by @wr. */
static int rdmareg_io_register(struct rdmareg_io *io, struct ib_qp *qp,
			       const struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad_wr = NULL;
	struct rdmareg_pool_mr *pmr;
	int ret;

	llist_for_each_entry(pmr, io->mrs, node) {
		WRITE_ONCE(pmr->qp, qp);
		pmr->qp_num = qp->qp_num;
		pmr->registrations++;
		pmr->reg.wr.next = (struct ib_send_wr *)wr;
		wr = &pmr->reg.wr;
	}

	/* The peer's answer can end the I/O before ib_post_send() returns. */
	io->state = RDMAREG_IO_POSTED;
	ret = ib_post_send(qp, wr, &bad_wr);
	if (!ret)
		return 0;

	trace_rdmareg_pool_fail(io->pool, "post", ret);
	if (bad_wr != wr) {
		io->state = RDMAREG_IO_IN_DOUBT;
		return ret;
	}
	/* The first request was refused, so nothing was posted. */
	llist_for_each_entry(pmr, io->mrs, node) {
		WRITE_ONCE(pmr->qp, NULL);
		pmr->registrations--;
	}
	io->state = RDMAREG_IO_MAPPED;
	return ret;
}

int rdmareg_io_post(struct rdmareg_io *io, struct ib_qp *qp,
		    const struct ib_send_wr *wr)
{
	enum rdmareg_io_state state = io->state;
	int ret;

	if (state == RDMAREG_IO_IDLE)
		return ib_post_send(qp, wr, NULL);
	if (qp->pd != io->pool->pd)
		return -EXDEV;
	if (state != RDMAREG_IO_MAPPED && state != RDMAREG_IO_LEASED)
		return -EBUSY;

	rdmareg_pool_read_lock();
	if (!rdmareg_pool_is_open(io->pool))
		ret = -ESHUTDOWN;
	else if (state == RDMAREG_IO_MAPPED)
		ret = rdmareg_io_register(io, qp, wr);
	else
		ret = ib_post_send(qp, wr, NULL);
	rdmareg_pool_read_unlock();
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_io_post);

/*
 * Logs a failed REG_MR or LOCAL_INV. Their completions come to us, so the
 * driver sees only that its own requests are flushed.
 */
static void rdmareg_report_wc(struct ib_cq *cq, const struct ib_wc *wc,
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
	rdmareg_report_wc(cq, wc, "REG_MR");
}

static void rdmareg_inv_failed(struct ib_cq *cq, struct ib_wc *wc)
{
	rdmareg_report_wc(cq, wc, "LOCAL_INV");
}

/* For unsignalled requests, which have a completion only if they fail. */
static struct ib_cqe rdmareg_reg_cqe = { .done = rdmareg_reg_failed };
static struct ib_cqe rdmareg_inv_cqe = { .done = rdmareg_inv_failed };

void rdmareg_io_complete(struct rdmareg_io *io, int error)
{
	typeof(io->done) done = io->done;

	/* Pairs with rdmareg_io_release(), which may run on another CPU. */
	smp_store_release(&io->state, error == -EIO ? RDMAREG_IO_IN_DOUBT :
						      RDMAREG_IO_INVALIDATED);
	done(io, error);
}

/* Completes an I/O's last LOCAL_INV, which is flushed if an earlier one failed. */
static void rdmareg_inv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdmareg_pool_mr *pmr = container_of(wc->wr_cqe, typeof(*pmr),
						   inv_cqe);
	struct rdmareg_io *io;

	rdmareg_pool_read_lock();
	io = xchg(&pmr->finishing, NULL);
	if (wc->status != IB_WC_SUCCESS) {
		rdmareg_inv_failed(cq, wc);
		if (io) {
			struct rdmareg_quarantine *quarantine =
				&io->pool->quarantine;

			llist_add(&io->node, &quarantine->ios);
			queue_work(rdmareg_io_wq, &quarantine->work);
		}
	} else if (io) {
		llist_for_each_entry(pmr, io->mrs, node) {
			if (pmr->qp)
				pmr->local_invalidations++;
			WRITE_ONCE(pmr->qp, NULL);
		}
		rdmareg_io_complete(io, 0);
	}
	rdmareg_pool_read_unlock();
}

void rdmareg_pool_mr_init_wrs(struct rdmareg_pool_mr *pmr)
{
	pmr->reg.wr.opcode = IB_WR_REG_MR;
	pmr->reg.wr.wr_cqe = &rdmareg_reg_cqe;
	pmr->inv.opcode = IB_WR_LOCAL_INV;
	pmr->inv_cqe.done = rdmareg_inv_done;
}

/* Posts a LOCAL_INV for each key that is still valid, and signals only the last. */
static int rdmareg_io_invalidate(struct rdmareg_io *io, struct ib_qp *qp)
{
	struct rdmareg_pool_mr *pmr, *last = NULL;
	struct ib_send_wr *chain = NULL;
	int ret;

	/* The chain is built backwards, from its last request. */
	llist_for_each_entry(pmr, io->mrs, node) {
		pmr->posted_key = pmr->reg.key;
		if (!pmr->qp)
			continue;
		pmr->inv.next = chain;
		pmr->inv.ex.invalidate_rkey = pmr->reg.key;
		pmr->inv.wr_cqe = chain ? &rdmareg_inv_cqe : &pmr->inv_cqe;
		pmr->inv.send_flags = chain ? 0 : IB_SEND_SIGNALED;
		chain = &pmr->inv;
		last = last ?: pmr;
	}
	if (!chain) {
		io->state = RDMAREG_IO_INVALIDATED;
		return 0;
	}

	io->state = RDMAREG_IO_FINISHING;
	WRITE_ONCE(last->finishing, io);
	ret = ib_post_send(qp, chain, NULL);
	/*
	 * siw can fail the post and still flush the requests. If that
	 * completion has already taken the I/O from last->finishing, io->done
	 * will be called.
	 */
	if (!ret || cmpxchg(&last->finishing, io, NULL) != io)
		return -EINPROGRESS;
	trace_rdmareg_pool_fail(io->pool, "invalidate", ret);
	io->state = RDMAREG_IO_IN_DOUBT;
	return ret;
}

void rdmareg_pool_stray_key(struct rdmareg_pool *pool, u32 rkey)
{
	rdmareg_span_retire_key(pool->pd, rkey);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_stray_key);

/* Records that the peer invalidated @rkey, which must be one of the I/O's keys. */
static int rdmareg_io_record_remote_inv(struct rdmareg_io *io, u32 rkey)
{
	struct rdmareg_pool_mr *pmr;

	llist_for_each_entry(pmr, io->mrs, node) {
		if (pmr->reg.key != rkey)
			continue;
		if (io->pool->config.trust_remote_inv) {
			WRITE_ONCE(pmr->qp, NULL);
			pmr->remote_invalidations++;
		}
		return 0;
	}
	rdmareg_pool_stray_key(io->pool, rkey);
	trace_rdmareg_pool_fail(io->pool, "finish", -EPROTO);
	return -EPROTO;
}

int rdmareg_io_finish(struct rdmareg_io *io, struct ib_qp *qp,
		      const u32 *inv_rkey)
{
	enum rdmareg_io_state state = READ_ONCE(io->state);
	struct rdmareg_pool *pool = io->pool;
	int ret = 0;

	if (state != RDMAREG_IO_POSTED) {
		/*
		 * The peer may have invalidated a span's key. The span outlives
		 * this connection, so keep later I/Os from using it.
		 */
		if (inv_rkey)
			rdmareg_span_retire_key(qp->pd, *inv_rkey);
		if (state == RDMAREG_IO_FINISHING)
			return -EBUSY;
		if (state == RDMAREG_IO_IN_DOUBT)
			return rdmareg_pool_is_fenced(pool) ? 0 : -EIO;
		return inv_rkey ? -EPROTO : 0;
	}

	rdmareg_pool_read_lock();
	if (!rdmareg_pool_is_open(pool)) {
		if (inv_rkey)
			rdmareg_pool_stray_key(pool, *inv_rkey);
		ret = rdmareg_pool_is_fenced(pool) ? 0 : -ESHUTDOWN;
	} else if (qp !=
		   llist_entry(io->mrs, struct rdmareg_pool_mr, node)->qp) {
		ret = -EXDEV;
	} else {
		if (inv_rkey)
			ret = rdmareg_io_record_remote_inv(io, *inv_rkey);
		if (!ret)
			ret = rdmareg_io_invalidate(io, qp);
	}
	rdmareg_pool_read_unlock();
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_io_finish);

int rdmareg_io_release(struct rdmareg_io *io)
{
	/* Pairs with rdmareg_io_complete(). */
	enum rdmareg_io_state state = smp_load_acquire(&io->state);
	struct rdmareg_pool *pool = io->pool;

	if (state == RDMAREG_IO_IDLE)
		return 0;
	if (state >= RDMAREG_IO_POSTED &&
	    (state == RDMAREG_IO_FINISHING || !rdmareg_pool_is_fenced(pool)))
		return -EBUSY;

	if (state == RDMAREG_IO_LEASED)
		rdmareg_span_put_async(io->span);
	else
		rdmareg_io_return_mrs(io);
	io->state = RDMAREG_IO_IDLE;
	rdmareg_pool_put(pool);
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_io_release);
