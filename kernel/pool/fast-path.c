// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting, finishing and releasing an I/O. Nothing here sleeps or allocates. io.h
 * has the states through which these calls take the I/O.
 */
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "../base/wr-wait.h"
#include "fast-path.h"
#include "io.h"
#include "span-index.h"
#include "span.h"

void rdmareg_pool_free(struct rdmareg_pool *pool)
{
	struct rdmareg_pool_mr *pmr, *next;

	list_for_each_entry_safe(pmr, next, &pool->mrs, pool_node)
		rdmareg_pool_mr_free(pmr);
	kfree(pool);
}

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
	struct rdmareg_io *io = NULL;

	rdmareg_pool_read_lock();
	/* Once a fence has begun, the fence completes the I/O. */
	if (rdmareg_pool_is_open(pmr->pool))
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

/*
 * Posts a LOCAL_INV for each key that is still valid, and signals only the last.
 * Unless the result is -EINPROGRESS, the caller must give the I/O its next state.
 */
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
	if (!chain)
		return 0;

	WRITE_ONCE(io->state, RDMAREG_IO_FINISHING);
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
	return ret;
}

void rdmareg_pool_stray_key(struct rdmareg_pool *pool, u32 rkey)
{
	rdmareg_span_retire_key(pool->pd, rkey);
}
EXPORT_SYMBOL_GPL(rdmareg_pool_stray_key);

/* Sets io->invalidated to the MR of *@inv_rkey, if the peer may invalidate that. */
static inline int rdmareg_io_note_answer(struct rdmareg_io *io,
					 const u32 *inv_rkey)
{
	struct rdmareg_pool_mr *pmr;

	io->invalidated = NULL;
	if (!inv_rkey)
		return 0;
	llist_for_each_entry(pmr, io->mrs, node) {
		if (pmr->reg.key == *inv_rkey &&
		    (pmr->reg.access & RDMAREG_ACCESS_REMOTE)) {
			io->invalidated = pmr;
			return 0;
		}
	}
	rdmareg_pool_stray_key(io->pool, *inv_rkey);
	trace_rdmareg_pool_fail(io->pool, "finish", -EPROTO);
	return -EPROTO;
}

/* Invalidates the keys of an answered I/O, but for io->invalidated. */
static inline int rdmareg_io_end_keys(struct rdmareg_io *io, struct ib_qp *qp)
{
	struct rdmareg_pool_mr *pmr = io->invalidated;

	if (pmr && io->pool->config.trust_remote_inv) {
		WRITE_ONCE(pmr->qp, NULL);
		pmr->remote_invalidations++;
	}
	return rdmareg_io_invalidate(io, qp);
}

/*
 * Finishes an I/O that was answered during its post, whose result was @ret. A worker
 * calls io->done, because the poster may hold a lock that io->done takes.
 */
static void rdmareg_io_finish_late(struct rdmareg_io *io, struct ib_qp *qp,
				   int ret)
{
	struct rdmareg_quarantine *quarantine = &io->pool->quarantine;

	if (!ret) {
		ret = rdmareg_io_end_keys(io, qp);
		if (ret == -EINPROGRESS)
			return;
	}
	io->error = ret ? -EIO : 0;
	llist_add(&io->node, &quarantine->answered);
	queue_work(rdmareg_io_wq, &quarantine->work);
}

/* Returns the state of an I/O after a failed post, in which @none were posted. */
static enum rdmareg_io_state rdmareg_io_post_failed(struct rdmareg_io *io,
						    bool none, int ret)
{
	struct rdmareg_pool_mr *pmr;

	trace_rdmareg_pool_fail(io->pool, "post", ret);
	if (!none)
		return RDMAREG_IO_IN_DOUBT;
	llist_for_each_entry(pmr, io->mrs, node) {
		WRITE_ONCE(pmr->qp, NULL);
		pmr->registrations--;
	}
	return RDMAREG_IO_MAPPED;
}

/* Posts a REG_MR for each of the I/O's MRs, followed by @wr. */
static int rdmareg_io_register(struct rdmareg_io *io, struct ib_qp *qp,
			       const struct ib_send_wr *wr)
{
	enum rdmareg_io_state next = RDMAREG_IO_POSTED;
	const struct ib_send_wr *bad_wr = NULL;
	struct rdmareg_pool_mr *pmr;
	int ret;

	if (cmpxchg(&io->state, RDMAREG_IO_MAPPED, RDMAREG_IO_POSTING) !=
	    RDMAREG_IO_MAPPED)
		return -EBUSY;
	llist_for_each_entry(pmr, io->mrs, node) {
		WRITE_ONCE(pmr->qp, qp);
		pmr->qp_num = qp->qp_num;
		pmr->registrations++;
		pmr->reg.wr.next = (struct ib_send_wr *)wr;
		wr = &pmr->reg.wr;
	}

	ret = ib_post_send(qp, wr, &bad_wr);
	if (ret)
		next = rdmareg_io_post_failed(io, bad_wr == wr, ret);
	/* After this exchange, the peer's answer can end the I/O at any moment. */
	if (cmpxchg(&io->state, RDMAREG_IO_POSTING, next) == RDMAREG_IO_POSTING)
		return ret;
	rdmareg_io_finish_late(io, qp, ret);
	return 0;
}

int rdmareg_io_post(struct rdmareg_io *io, struct ib_qp *qp,
		    const struct ib_send_wr *wr)
{
	enum rdmareg_io_state state = READ_ONCE(io->state);
	struct rdmareg_pool *pool = io->pool;
	int ret = 0;

	if (state == RDMAREG_IO_IDLE)
		return wr ? ib_post_send(qp, wr, NULL) : 0;
	if (qp->pd != pool->pd)
		return -EXDEV;
	if (state != RDMAREG_IO_MAPPED && state != RDMAREG_IO_LEASED)
		return -EBUSY;
	if (!rdmareg_qp_calls_done(qp))
		return -EINVAL;

	rdmareg_pool_read_lock();
	if (!rdmareg_pool_is_open(pool))
		ret = -ESHUTDOWN;
	else if (state == RDMAREG_IO_MAPPED)
		ret = rdmareg_io_register(io, qp, wr);
	else if (wr)
		ret = ib_post_send(qp, wr, NULL);
	rdmareg_pool_read_unlock();
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_io_post);

static int rdmareg_io_finish_posted(struct rdmareg_io *io, struct ib_qp *qp,
				    const u32 *inv_rkey)
{
	struct rdmareg_pool *pool = io->pool;
	int ret;

	if (!rdmareg_pool_is_open(pool)) {
		if (inv_rkey)
			rdmareg_pool_stray_key(pool, *inv_rkey);
		return rdmareg_pool_is_fenced(pool) ? 0 : -ESHUTDOWN;
	}
	if (qp != llist_entry(io->mrs, struct rdmareg_pool_mr, node)->qp)
		return -EXDEV;
	ret = rdmareg_io_note_answer(io, inv_rkey);
	if (ret)
		return ret;

	ret = rdmareg_io_end_keys(io, qp);
	if (ret != -EINPROGRESS)
		WRITE_ONCE(io->state,
			   ret ? RDMAREG_IO_IN_DOUBT : RDMAREG_IO_INVALIDATED);
	return ret;
}

/* Leaves an answer to the post that is running. Returns -EAGAIN if that has ended. */
static int rdmareg_io_finish_early(struct rdmareg_io *io, struct ib_qp *qp,
				   const u32 *inv_rkey)
{
	struct rdmareg_pool_mr *pmr = llist_entry(io->mrs, typeof(*pmr), node);
	/* This is NULL only while nothing is posted. */
	struct ib_qp *posted = READ_ONCE(pmr->qp);

	if (posted && posted != qp)
		return -EXDEV;
	if (rdmareg_io_note_answer(io, inv_rkey))
		return -EPROTO;
	if (cmpxchg(&io->state, RDMAREG_IO_POSTING, RDMAREG_IO_ANSWERED) !=
	    RDMAREG_IO_POSTING)
		return -EAGAIN;
	return -EINPROGRESS;
}

/* Finishes an I/O in any @state but POSTED. Returns -EAGAIN if a post changed it. */
static int rdmareg_io_finish_other(struct rdmareg_io *io,
				   enum rdmareg_io_state state,
				   struct ib_qp *qp, const u32 *inv_rkey)
{
	if (state == RDMAREG_IO_POSTING)
		return rdmareg_io_finish_early(io, qp, inv_rkey);

	/*
	 * The peer may have invalidated a span's key. The span outlives this
	 * connection, so keep later I/Os from using it.
	 */
	if (inv_rkey)
		rdmareg_span_retire_key(qp->pd, *inv_rkey);
	if (state > RDMAREG_IO_POSTING)
		return -EBUSY;
	if (state == RDMAREG_IO_IN_DOUBT)
		return rdmareg_pool_is_fenced(io->pool) ? 0 : -EIO;
	if (inv_rkey)
		return -EPROTO;
	/* The caller is told that no key is live, so none may become live. */
	if (state == RDMAREG_IO_MAPPED &&
	    cmpxchg(&io->state, state, RDMAREG_IO_INVALIDATED) != state)
		return -EAGAIN;
	return 0;
}

int rdmareg_io_finish(struct rdmareg_io *io, struct ib_qp *qp,
		      const u32 *inv_rkey)
{
	enum rdmareg_io_state state;
	int ret;

	/* Pairs with the exchange at the end of rdmareg_io_register(). */
	while ((state = smp_load_acquire(&io->state)) != RDMAREG_IO_POSTED) {
		ret = rdmareg_io_finish_other(io, state, qp, inv_rkey);
		if (ret != -EAGAIN)
			return ret;
	}
	rdmareg_pool_read_lock();
	ret = rdmareg_io_finish_posted(io, qp, inv_rkey);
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
	    (state >= RDMAREG_IO_POSTING || !rdmareg_pool_is_fenced(pool)))
		return -EBUSY;

	if (state == RDMAREG_IO_LEASED)
		rdmareg_span_end_lease(io->span);
	else
		rdmareg_pool_return_mrs(pool, &io->mrs);
	io->state = RDMAREG_IO_IDLE;
	rdmareg_pool_put(pool);
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_io_release);
