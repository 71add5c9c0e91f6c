// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Works around RDMAREG_QUIRK_DELIVERS_AFTER_DESTROY. This file has no lock. It owns
 * one workqueue, which exists only once an endpoint has been made on rxe.
 *
 * rxe queues a packet, and with it the packet's reference to the QP, and only then
 * wakes the QP's task. If that task was already running and takes the packet first,
 * the QP can be freed under the CPU that has yet to wake the task.
 */
#include <linux/workqueue.h>

#include "../base/domain.h"
#include "../base/error.h"
#include "../compat/compat.h"
#include "rxe-destroy-qp.h"

#define RXE_RESET_TRIES 8

static struct workqueue_struct *rxe_wq;

int rdmareg_rxe_workqueue_create(struct rdmareg_error *err)
{
	struct workqueue_struct *wq;

	/* Pairs with the cmpxchg() below. */
	if (smp_load_acquire(&rxe_wq))
		return 0;
	/*
	 * A kernel caller may close a conn from a WQ_MEM_RECLAIM workqueue of its own.
	 */
	wq = alloc_workqueue("rdmareg-rxe",
			     WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!wq)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	if (cmpxchg(&rxe_wq, NULL, wq))
		destroy_workqueue(wq);
	return 0;
}

void rdmareg_rxe_workqueue_destroy(void)
{
	if (rxe_wq)
		destroy_workqueue(rxe_wq);
}

static void rxe_empty_work(struct work_struct *work)
{
}

/*
 * rxe does not sleep while it delivers a packet. So once a CPU has run a work item,
 * every delivery that began there earlier is over, unless it was preempted. An RCU
 * grace period would miss loopback packets, which are in no read-side section.
 */
static void rxe_wait_for_deliveries(void)
{
	struct work_struct work;
	int cpu;

	INIT_WORK_ONSTACK(&work, rxe_empty_work);
	for_each_online_cpu(cpu) {
		queue_work_on(cpu, rxe_wq, &work);
		flush_work(&work);
	}
	destroy_work_on_stack(&work);
}

/* Errors are ignored, since they only leave the race open. */
static void rxe_reset_qp(struct ib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };

	ib_modify_qp(qp, &attr, IB_QP_STATE);
}

/* While rxe is still flushing sends, it can put a reset QP back in error. */
static bool rxe_reset_was_undone(struct ib_qp *qp)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	return !ib_query_qp(qp, &attr, IB_QP_STATE, &init) &&
	       attr.qp_state != IB_QPS_RESET;
}

void rdmareg_rxe_stop_delivery(const struct rdmareg_domain *domain,
			       struct ib_qp *qp)
{
	int tries = RXE_RESET_TRIES;

	if (!rdmareg_has_quirk(domain, RDMAREG_QUIRK_RECEIVES_IN_ERROR)) {
		rxe_wait_for_deliveries();
		return;
	}
	do {
		rxe_reset_qp(qp);
		rxe_wait_for_deliveries();
	} while (rxe_reset_was_undone(qp) && --tries);
	/*
	 * A packet that was queued during a reset woke no task, and still holds a
	 * reference to the QP. One more reset frees that packet.
	 */
	rxe_reset_qp(qp);
}
