/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_WR_WAIT_H
#define RDMAREG_BASE_WR_WAIT_H

#include <linux/completion.h>
#include <linux/llist.h>
#include <linux/rdmareg.h>

/* One signalled work request that a task waits for. */
struct rdmareg_wr_wait {
	struct llist_node node; /* in lost_waits */
	struct ib_cqe cqe;
	struct completion done;
	enum ib_wc_status status;
	bool queued; /* whether the device has the request; the waiter alone uses it */
};

struct rdmareg_wr_wait *rdmareg_wr_wait_alloc(gfp_t gfp);
/* If the request can still complete, the memory stays until the module is unloaded. */
void rdmareg_wr_wait_free(struct rdmareg_wr_wait *wait);
void rdmareg_wr_waits_exit(void);

/* Call this once the request's QP and CQ are destroyed, and no completion can come. */
static inline void rdmareg_wr_wait_cancel(struct rdmareg_wr_wait *wait)
{
	wait->queued = false;
}

/*
 * Posts @wr and waits for it. If the request takes 10 seconds, or the device is
 * being removed, the QP is put in error. Returns 0 once @wait->status is set, and
 * otherwise the error of a device that would not take or flush the request.
 */
int rdmareg_post_and_wait(struct rdmareg_domain *domain, struct ib_qp *qp,
			  struct ib_send_wr *wr, struct rdmareg_wr_wait *wait);

/* As ib_drain_sq(), but with a time limit. Returns 0 if the queue is empty. */
int rdmareg_drain_sq(struct rdmareg_domain *domain, struct ib_qp *qp);

/*
 * Whether completions on the QP's send CQ go to wr_cqe->done. On a CQ from
 * ib_create_cq() the driver would get our wr_cqe, and take it for its own wr_id.
 */
static inline bool rdmareg_qp_calls_done(const struct ib_qp *qp)
{
	return qp->send_cq->wc;
}

/* Checks a driver's QP, which may be NULL, before we post on it. */
int rdmareg_qp_check(const struct rdmareg_domain *domain,
		     const struct ib_qp *qp, struct rdmareg_error *err);

#endif
