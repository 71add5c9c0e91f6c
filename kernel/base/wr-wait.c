// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting one work request (WR) and sleeping until it completes. A failed
 * device can complete the request long after we have given up, or never. So
 * every wait has a time limit, and struct rdmareg_wr_wait, which the completion
 * writes to, is on the heap and can outlive the waiter.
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

/*
 * The waits whose requests had not completed when their waiters gave up. Neither the
 * end of the QP nor that of the PD makes it safe to free one: the caller's CQ can
 * outlive both, and still deliver the completion.
 */
static LLIST_HEAD(lost_waits);

int rdmareg_qp_check(const struct rdmareg_domain *domain,
		     const struct ib_qp *qp, struct rdmareg_error *err)
{
	if (qp && qp->pd != domain->pd)
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DOMAIN);
	if (qp && !rdmareg_qp_calls_done(qp))
		return rdmareg_fail(err, RDMAREG_CAUSE_RAW_CQ);
	return 0;
}

static void rdmareg_wr_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdmareg_wr_wait *wait =
		container_of(wc->wr_cqe, struct rdmareg_wr_wait, cqe);

	wait->status = wc->status;
	complete_all(&wait->done);
}

struct rdmareg_wr_wait *rdmareg_wr_wait_alloc(gfp_t gfp)
{
	struct rdmareg_wr_wait *wait = kzalloc(sizeof(*wait), gfp);

	if (wait) {
		wait->cqe.done = rdmareg_wr_done;
		init_completion(&wait->done);
	}
	return wait;
}

void rdmareg_wr_wait_free(struct rdmareg_wr_wait *wait)
{
	/* completion_done() also waits until complete_all() has left the struct. */
	if (wait->queued && !completion_done(&wait->done))
		llist_add(&wait->node, &lost_waits);
	else
		kfree(wait);
}

void rdmareg_wr_waits_exit(void)
{
	struct rdmareg_wr_wait *wait, *next;

	llist_for_each_entry_safe(wait, next, llist_del_all(&lost_waits), node)
		kfree(wait);
}

/* Sets @wait->queued unless the driver refused the request. */
static int rdmareg_wr_post(struct ib_qp *qp, struct ib_send_wr *wr,
			   struct rdmareg_wr_wait *wait)
{
	const struct ib_send_wr *bad = NULL;
	int ret;

	wr->wr_cqe = &wait->cqe;
	wr->send_flags |= IB_SEND_SIGNALED;
	ret = ib_post_send(qp, wr, &bad);
	/*
	 * A driver can queue this request and still return an error that is
	 * about an earlier request. It then leaves @bad unset.
	 */
	wait->queued = !ret || !bad;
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
	int ret;

	ret = rdmareg_wr_post(qp, wr, wait);
	if (!wait->queued)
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
	int ret;

	ret = rdmareg_qp_to_error(qp);
	if (ret)
		return ret;
	/* Revocation depends on this drain, and must not fail for memory. */
	wait = rdmareg_wr_wait_alloc(GFP_NOIO | __GFP_NOFAIL);
	for (;;) {
		ret = rdmareg_wr_post(qp, &marker.wr, wait);
		if (wait->queued || ret != -ENOMEM)
			break;
		/* The send queue is full until its first requests have been flushed. */
		if (time_after(jiffies, deadline)) {
			ret = -ETIMEDOUT;
			break;
		}
		rdmareg_wr_wait_step(qp, wait);
	}
	if (wait->queued)
		ret = rdmareg_wr_await_flush(domain, qp, wait,
					     RDMAREG_FLUSH_TIMEOUT);
	rdmareg_wr_wait_free(wait);
	return ret;
}
