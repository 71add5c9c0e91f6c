// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting one work request (WR) and sleeping until it completes. A failed
 * device can complete the request long after we have given up, or never. So
 * every wait has a time limit, and struct rdmareg_wr_wait, which the completion
 * writes to, is on the heap and reference-counted.
 */
#include <linux/slab.h>

#include "domain.h"
#include "error.h"
#include "wr-wait.h"

#define RDMAREG_WR_TIMEOUT (10 * HZ)
#define RDMAREG_FLUSH_TIMEOUT (30 * HZ)
/* The time that even a device which is being removed gets to answer. */
#define RDMAREG_WR_GRACE HZ
/* How often a wait polls a direct CQ, and checks for a removal. */
#define RDMAREG_WR_STEP (HZ / 10)

int rdmareg_qp_check(const struct rdmareg_domain *domain,
		     const struct ib_qp *qp, struct rdmareg_error *err)
{
	if (qp && qp->pd != domain->pd)
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DOMAIN);
	if (qp && !rdmareg_qp_calls_done(qp))
		return rdmareg_fail(err, RDMAREG_CAUSE_RAW_CQ);
	return 0;
}

void rdmareg_wr_wait_put(struct rdmareg_wr_wait *wait)
{
	if (refcount_dec_and_test(&wait->refs))
		kfree(wait);
}

static void rdmareg_wr_end(struct rdmareg_wr_wait *wait,
			   enum ib_wc_status status)
{
	wait->status = status;
	complete_all(&wait->done);
	rdmareg_wr_wait_put(wait);
}

static void rdmareg_wr_done(struct ib_cq *cq, struct ib_wc *wc)
{
	rdmareg_wr_end(container_of(wc->wr_cqe, struct rdmareg_wr_wait, cqe),
		       wc->status);
}

struct rdmareg_wr_wait *rdmareg_wr_wait_alloc(gfp_t gfp)
{
	struct rdmareg_wr_wait *wait = kmalloc(sizeof(*wait), gfp);

	if (wait) {
		wait->cqe.done = rdmareg_wr_done;
		init_completion(&wait->done);
		refcount_set(&wait->refs, 1);
	}
	return wait;
}

void rdmareg_wr_wait_cancel(struct rdmareg_wr_wait *wait)
{
	if (!completion_done(&wait->done))
		rdmareg_wr_end(wait, IB_WC_WR_FLUSH_ERR);
}

/* Sets @queued unless the driver refused the request. */
static int rdmareg_wr_post(struct ib_qp *qp, struct ib_send_wr *wr,
			   struct rdmareg_wr_wait *wait, bool *queued)
{
	const struct ib_send_wr *bad = NULL;
	int ret;

	wr->wr_cqe = &wait->cqe;
	wr->send_flags |= IB_SEND_SIGNALED;
	refcount_inc(&wait->refs);
	ret = ib_post_send(qp, wr, &bad);
	/*
	 * A driver can queue this request and still return an error that is
	 * about an earlier request. It then leaves @bad unset.
	 */
	*queued = !ret || !bad;
	if (!*queued)
		rdmareg_wr_end(wait, IB_WC_GENERAL_ERR);
	return ret;
}

/* Waits for a short time. Returns true if the request has completed. */
static bool rdmareg_wr_wait_step(struct ib_qp *qp, struct rdmareg_wr_wait *wait)
{
	if (qp->send_cq->poll_ctx == IB_POLL_DIRECT)
		ib_process_cq_direct(qp->send_cq, -1);
	return wait_for_completion_timeout(&wait->done, RDMAREG_WR_STEP);
}

/* Returns true on completion, and false after @timeout or once @give_up is true. */
static bool rdmareg_wr_await(struct rdmareg_domain *domain, struct ib_qp *qp,
			     struct rdmareg_wr_wait *wait, long timeout,
			     bool (*give_up)(const struct rdmareg_domain *))
{
	long waited;

	for (waited = 0; waited < timeout; waited += RDMAREG_WR_STEP) {
		if (rdmareg_wr_wait_step(qp, wait))
			return true;
		if (waited >= RDMAREG_WR_GRACE && give_up(domain))
			break;
	}
	return false;
}

static int rdmareg_qp_to_error(struct ib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	return ib_modify_qp(qp, &attr, IB_QP_STATE);
}

static int rdmareg_wr_await_flush(struct rdmareg_domain *domain,
				  struct ib_qp *qp,
				  struct rdmareg_wr_wait *wait, long timeout)
{
	if (rdmareg_wr_await(domain, qp, wait, timeout, rdmareg_domain_failed))
		return 0;
	rdmareg_domain_set_failed(domain);
	return -ETIMEDOUT;
}

int rdmareg_post_and_wait(struct rdmareg_domain *domain, struct ib_qp *qp,
			  struct ib_send_wr *wr, struct rdmareg_wr_wait *wait)
{
	bool queued;
	int ret;

	ret = rdmareg_wr_post(qp, wr, wait, &queued);
	if (!queued)
		return ret;
	if (!ret && rdmareg_wr_await(domain, qp, wait, RDMAREG_WR_TIMEOUT,
				     rdmareg_domain_removed))
		return 0;

	/* A software driver's QP refers to the MR until the request is flushed. */
	ret = rdmareg_qp_to_error(qp);
	if (!rdmareg_wr_await_flush(domain, qp, wait,
				    ret ? RDMAREG_WR_GRACE :
					  RDMAREG_FLUSH_TIMEOUT))
		return 0;
	return ret ?: -ETIMEDOUT;
}

int rdmareg_drain_sq(struct rdmareg_domain *domain, struct ib_qp *qp)
{
	struct ib_rdma_wr marker = { .wr.opcode = IB_WR_RDMA_WRITE };
	unsigned long deadline = jiffies + RDMAREG_WR_TIMEOUT;
	struct rdmareg_wr_wait *wait;
	bool queued;
	int ret;

	ret = rdmareg_qp_to_error(qp);
	if (ret)
		return ret;
	/* Revocation depends on this drain, and must not fail for memory. */
	wait = rdmareg_wr_wait_alloc(GFP_NOIO | __GFP_NOFAIL);
	for (;;) {
		ret = rdmareg_wr_post(qp, &marker.wr, wait, &queued);
		if (queued || ret != -ENOMEM)
			break;
		/* The send queue is full until its first requests have been flushed. */
		if (time_after(jiffies, deadline)) {
			ret = -ETIMEDOUT;
			break;
		}
		reinit_completion(&wait->done);
		rdmareg_wr_wait_step(qp, wait);
	}
	if (queued)
		ret = rdmareg_wr_await_flush(domain, qp, wait,
					     RDMAREG_FLUSH_TIMEOUT);
	rdmareg_wr_wait_put(wait);
	return ret;
}
