// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The stages of an RPC, which port.h draws. A reply is decoded, and a task gives its
 * pages back, only after rdmareg_io_release() has succeeded.
 *
 * The RPC layer pins an rpc_rqst while it is sent and while its reply is handled,
 * and frees only one that is not pinned. So an abort overlaps neither of those.
 * rx_unmap_rwsem keeps it apart from a disconnection.
 */
#include <linux/sched/mm.h>
#include <linux/sunrpc/svc_rdma.h>
#include <linux/wait_bit.h>

#include "xprt_rdma.h"
#include <trace/events/rpcrdma.h>

static void rpcrdma_keys_enter(struct rpcrdma_keys *keys,
			       enum rpcrdma_stage stage)
{
	/* Hands the I/O to its next user. Pairs with rpcrdma_keys_stage(). */
	smp_store_release(&keys->stage, stage);
}

static void rpcrdma_keys_enter_and_wake(struct rpcrdma_keys *keys,
					enum rpcrdma_stage stage)
{
	rpcrdma_keys_enter(keys, stage);
	/* wake_up_var() must not look for a waiter before the stage is stored. */
	smp_mb();
	wake_up_var(&keys->stage);
}

/* Unmaps the RPC's pages and gives back its MRs. Returns false if a key may be live. */
bool rpcrdma_keys_release(struct rpcrdma_keys *keys)
{
	if (rdmareg_io_release(&keys->io))
		return false;
	keys->count = 0;
	return true;
}

/* Ends stage REPLIED or ABORTED. The QP's CQs never call this from a softirq. */
static void rpcrdma_keys_ended(struct rdmareg_io *io, int error)
{
	struct rpcrdma_req *req = container_of(io, typeof(*req), rl_keys.io);
	struct rpcrdma_xprt *r_xprt = rpcx_to_rdmax(req->rl_slot.rq_xprt);
	struct rpcrdma_keys *keys = &req->rl_keys;
	struct rpcrdma_rep *rep = req->rl_reply;
	enum rpcrdma_stage next = RPCRDMA_STUCK;

	if (error) {
		trace_xprtrdma_post_linv_err(req, error);
		rpcrdma_force_disconnect(r_xprt->rx_ep);
	}
	if (rpcrdma_keys_release(keys)) {
		next = RPCRDMA_IDLE;
		/* Pairs with the barrier in rpcrdma_chunk_starved(). */
		smp_mb();
		xprt_write_space(&r_xprt->rx_xprt);
	}

	if (keys->stage == RPCRDMA_ABORTED) {
		rpcrdma_keys_enter_and_wake(keys, next);
		return;
	}
	rpcrdma_keys_enter(keys, next);
	if (next == RPCRDMA_IDLE) {
		/* The reply is good even if the keys died by deregistration. */
		rpcrdma_complete_rqst(rep);
	} else {
		/* The RPC is sent again on the next connection. */
		rpcrdma_unpin_rqst(rep);
		rpcrdma_rep_put(&r_xprt->rx_buf, rep);
	}
}

void rpcrdma_keys_init(struct rpcrdma_keys *keys)
{
	keys->io = (struct rdmareg_io){ .done = rpcrdma_keys_ended };
	keys->count = 0;
}

/* Makes an RPC idle after its pool was destroyed, even if its MRs were abandoned. */
void rpcrdma_keys_reset(struct rpcrdma_keys *keys)
{
	if (!rpcrdma_keys_release(keys))
		rpcrdma_keys_init(keys);
	rpcrdma_keys_enter_and_wake(keys, RPCRDMA_IDLE);
}

/* After a failure the driver disconnects, which ends whatever was posted. */
int rpcrdma_keys_post(struct rpcrdma_keys *keys, struct ib_qp *qp,
		      const struct ib_send_wr *wr)
{
	rpcrdma_keys_enter(keys, RPCRDMA_SENT);
	return rdmareg_io_post(&keys->io, qp, wr);
}

/**
 * rpcrdma_keys_accept_reply() - decide whether a reply may end its RPC
 * @rep: the reply
 * @rqst: the pinned RPC that has its XID
 *
 * A faulty server can answer twice, or answer a call that is still being
 * marshalled. Such a reply must not touch an I/O that another thread is using.
 *
 * Context: The receive handler.
 * Return: true if rpcrdma_keys_finish() must follow. Otherwise @rep has been
 * dropped and @rqst unpinned.
 */
bool rpcrdma_keys_accept_reply(struct rpcrdma_rep *rep, struct rpc_rqst *rqst)
{
	struct rpcrdma_keys *keys = &rpcr_to_rdmar(rqst)->rl_keys;
	struct rpcrdma_xprt *r_xprt = rep->rr_rxprt;

	if (rpcrdma_keys_stage(keys) == RPCRDMA_SENT) {
		rpcrdma_keys_enter(keys, RPCRDMA_REPLIED);
		return true;
	}

	trace_xprtrdma_reply_rqst_err(rep);
	r_xprt->rx_stats.bad_reply_count++;
	rpcrdma_rep_put(&r_xprt->rx_buf, rep);
	spin_lock(&r_xprt->rx_xprt.queue_lock);
	xprt_unpin_rqst(rqst);
	spin_unlock(&r_xprt->rx_xprt.queue_lock);
	return false;
}

/* Invalidates all keys but @inv_rkey. rpcrdma_keys_ended() follows, now or later. */
static void rpcrdma_keys_invalidate(struct rpcrdma_xprt *r_xprt,
				    struct rpcrdma_keys *keys,
				    const u32 *inv_rkey)
{
	struct rpcrdma_ep *ep = r_xprt->rx_ep;
	unsigned int count = keys->count;
	int ret;

	ret = rdmareg_io_finish(&keys->io, ep->re_id->qp, inv_rkey);
	if (ret == -EPROTO) {
		/* The server ended the pad's key or another RPC's, which is still needed. */
		rpcrdma_force_disconnect(ep);
		inv_rkey = NULL;
		ret = rdmareg_io_finish(&keys->io, ep->re_id->qp, NULL);
	}
	if (ret == -EINPROGRESS)
		r_xprt->rx_stats.local_inv_needed += count - !!inv_rkey;
	else
		rpcrdma_keys_ended(&keys->io, ret);
}

/* Completes the RPC with req->rl_reply, as soon as its keys are dead. */
void rpcrdma_keys_finish(struct rpcrdma_xprt *r_xprt, struct rpcrdma_req *req)
{
	struct rpcrdma_rep *rep = req->rl_reply;
	bool remote = rep->rr_wc_flags & IB_WC_WITH_INVALIDATE;

	rpcrdma_keys_invalidate(r_xprt, &req->rl_keys,
				remote ? &rep->rr_inv_rkey : NULL);
}

/*
 * Fences the pool without waiting for the transport's worker, which under memory
 * pressure may be queued behind the caller.
 */
static void rpcrdma_keys_revoke(struct rpcrdma_xprt *r_xprt,
				struct rpcrdma_keys *keys)
{
	unsigned int noio = memalloc_noio_save();

	down_read(&r_xprt->rx_unmap_rwsem);
	if (rpcrdma_keys_stage(keys) == RPCRDMA_STUCK &&
	    !rdmareg_domain_revoke(r_xprt->rx_ep->re_domain, NULL) &&
	    rpcrdma_keys_release(keys))
		rpcrdma_keys_enter(keys, RPCRDMA_IDLE);
	up_read(&r_xprt->rx_unmap_rwsem);
	memalloc_noio_restore(noio);
}

/**
 * rpcrdma_keys_abort() - end the keys of an RPC whose task gives up
 * @r_xprt: the transport
 * @req: the RPC, which is neither pinned nor queued
 *
 * The server takes no part in this, so it may be frozen. If it uses a key later,
 * the connection ends.
 *
 * Context: Process context. It sleeps until the keys are dead.
 */
void rpcrdma_keys_abort(struct rpcrdma_xprt *r_xprt, struct rpcrdma_req *req)
{
	struct rpcrdma_keys *keys = &req->rl_keys;

	down_read(&r_xprt->rx_unmap_rwsem);
	if (rpcrdma_keys_stage(keys) == RPCRDMA_SENT) {
		if (keys->count)
			trace_xprtrdma_mrs_zap(req->rl_slot.rq_task);
		rpcrdma_keys_enter(keys, RPCRDMA_ABORTED);
		rpcrdma_keys_invalidate(r_xprt, keys, NULL);
	}
	/* It may take a disconnection to flush the LOCAL_INV, so let one in. */
	up_read(&r_xprt->rx_unmap_rwsem);
	wait_var_event(&keys->stage,
		       rpcrdma_keys_stage(keys) != RPCRDMA_ABORTED);

	if (rpcrdma_keys_stage(keys) == RPCRDMA_STUCK)
		rpcrdma_keys_revoke(r_xprt, keys);
	/* If the device refused that too, the disconnection is under way. */
	wait_var_event(&keys->stage, rpcrdma_keys_stage(keys) == RPCRDMA_IDLE);
}

static void rpcrdma_keys_release_call(struct rpc_rqst *rqst)
{
	struct rpcrdma_req *req = rpcr_to_rdmar(rqst);

	if (rpcrdma_keys_stage(&req->rl_keys) != RPCRDMA_IDLE)
		rpcrdma_keys_abort(rpcx_to_rdmax(rqst->rq_xprt), req);
	rqst->rq_release_snd_buf = req->rl_keys.release_call;
	rqst->rq_release_snd_buf(rqst);
}

/*
 * With sec=krb5p the call lies in pages of ciphertext. When an RPC times out and is
 * encoded again, those are freed through rq_release_snd_buf, and the transport is not
 * told. So end the keys from that callback. The RPC is dequeued and unpinned by then.
 */
void rpcrdma_keys_guard_call(struct rpcrdma_req *req)
{
	struct rpc_rqst *rqst = &req->rl_slot;

	if (!rqst->rq_release_snd_buf ||
	    rqst->rq_release_snd_buf == rpcrdma_keys_release_call)
		return;
	req->rl_keys.release_call = rqst->rq_release_snd_buf;
	rqst->rq_release_snd_buf = rpcrdma_keys_release_call;
}
