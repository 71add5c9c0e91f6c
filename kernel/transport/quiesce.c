// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Waiting for packets that are being handed to a QP.
 *
 * rxe queues a packet, and with it its reference to the QP, and only then wakes
 * the QP's task. If that task was running and takes the packet first, the QP can
 * be freed under the CPU that has yet to wake it.
 */
#include <linux/workqueue.h>

#include "../compat/compat.h"
#include "../base/device.h"
#include "quiesce.h"

#define QUIESCE_TRIES 8

static struct workqueue_struct *visit_wq;

int rdmareg_quiesce_init(void)
{
	/* A driver may close a conn from a reclaim workqueue of its own. */
	visit_wq = alloc_workqueue("rdmareg-visit",
				   WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	return visit_wq ? 0 : -ENOMEM;
}

void rdmareg_quiesce_exit(void)
{
	destroy_workqueue(visit_wq);
}

static void visit_work(struct work_struct *work)
{
}

/*
 * rxe does not sleep while it delivers a packet, so on a CPU that has run our work
 * only a preempted task can still be at it. RCU would miss loopback, which is in
 * no read section.
 */
static void visit_each_cpu(void)
{
	struct work_struct work;
	int cpu;

	INIT_WORK_ONSTACK(&work, visit_work);
	for_each_online_cpu(cpu) {
		queue_work_on(cpu, visit_wq, &work);
		flush_work(&work);
	}
	destroy_work_on_stack(&work);
}

/* A failure only leaves the race open. */
static void drop_packets(struct ib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };

	if ((rdmareg_quirks_lookup(qp->device) &
	     RDMAREG_QUIRK_RECEIVES_IN_ERROR))
		ib_modify_qp(qp, &attr, IB_QP_STATE);
}

/* rxe can undo a reset while it is still flushing sends, which soon ends. */
static bool takes_packets(struct ib_qp *qp)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	return (rdmareg_quirks_lookup(qp->device) &
		RDMAREG_QUIRK_RECEIVES_IN_ERROR) &&
	       !ib_query_qp(qp, &attr, IB_QP_STATE, &init) &&
	       attr.qp_state != IB_QPS_RESET;
}

void rdmareg_qp_quiesce(struct ib_qp *qp)
{
	int tries = QUIESCE_TRIES;

	if (!(rdmareg_quirks_lookup(qp->device) &
	      RDMAREG_QUIRK_DELIVERS_AFTER_DESTROY))
		return;
	do {
		drop_packets(qp);
		visit_each_cpu();
	} while (takes_packets(qp) && --tries);
	/* One that was queued during a reset woke nobody, and holds the QP. */
	drop_packets(qp);
}
