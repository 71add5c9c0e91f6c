// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Ending a conn whose peer no longer answers, on a device that never gives up.
 *
 * rxe takes a retry count of 7 as endless. A smaller count is no cure, because
 * rxe also spends retries while a live peer is answering "receiver not ready",
 * and would fail a sender whose peer is merely slow. So we watch the oldest
 * operation ourselves. rxe has no counters for one QP, so we use the port's,
 * and other traffic can make us wait longer.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "endpoint.h"

#define TICK HZ
#define SILENCE_SECONDS 22
/* Fewer than fit in that time with rdma_cm's ACK timeout. */
#define MIN_RETRIES 3
/* A read shows no progress until it ends, so it is given time at this rate. */
#define SLOWEST_READ_PER_SECOND SZ_1M
#define PSN_SIGN_BIT 23
/* rxe sends this many packets ahead of the peer's answers. */
#define UNANSWERED_PACKETS 128

static bool read_counts(const struct rdmareg_endpoint *ep,
			struct rdmareg_port_counts *counts)
{
	struct ib_device *device = ep->domain->device;
	struct rdma_hw_stats *stats;
	int i, count;

	stats = device->ops.alloc_hw_port_stats(device, ep->port);
	if (!stats)
		return false;
	count = device->ops.get_hw_stats(device, stats, ep->port, 0);
	for (i = 0; i < count; i++) {
		const char *name = stats->descs[i].name;

		if (!strcmp(name, "rcvd_pkts"))
			counts->packets = stats->value[i];
		else if (!strcmp(name, "rcvd_rnr_err"))
			counts->rnr_naks = stats->value[i];
		else if (!strcmp(name, "completer_retry_err"))
			counts->retries = stats->value[i];
	}
	rdma_free_hw_stats_struct(stats);
	return count > 0;
}

/* @oldest is a copy of the oldest request that has not completed. */
static bool peer_is_lost(struct rdmareg_endpoint *ep, bool progress,
			 const struct ib_send_wr *oldest, u32 length)
{
	struct rdmareg_watchdog *watchdog = &ep->watchdog;
	struct rdmareg_port_counts counts = {};
	unsigned long seconds = SILENCE_SECONDS;
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	if (!read_counts(ep, &counts) ||
	    ib_query_qp(ep->qp, &attr, IB_QP_SQ_PSN, &init)) {
		watchdog->since = jiffies;
		return false;
	}

	/* A long write gets past the window only as its packets are answered. */
	progress |= sign_extend32(attr.sq_psn - watchdog->psn, PSN_SIGN_BIT) >
		    UNANSWERED_PACKETS;
	progress |= oldest->opcode == IB_WR_SEND &&
		    counts.rnr_naks != watchdog->counts.rnr_naks;
	if (progress) {
		watchdog->since = jiffies;
		watchdog->psn = attr.sq_psn;
		watchdog->counts = counts;
		return false;
	}

	if (oldest->opcode == IB_WR_RDMA_READ &&
	    counts.packets != watchdog->counts.packets)
		seconds += length / SLOWEST_READ_PER_SECOND;
	return time_after(jiffies, watchdog->since + seconds * HZ) &&
	       counts.retries - watchdog->counts.retries >= MIN_RETRIES;
}

static void tick(struct rdmareg_endpoint *ep)
{
	struct rdmareg_watchdog *watchdog = &ep->watchdog;
	struct rdmareg_send_queue *sq = &ep->send;
	struct ib_send_wr oldest;
	bool progress;
	u32 length;

	lockdep_assert_held(&sq->post_lock);

	spin_lock_irq(&ep->lock);
	if (ep->ended || !sq->posted) {
		spin_unlock_irq(&ep->lock);
		return;
	}
	oldest = sq->to_complete->work.wr;
	length = sq->to_complete->work.sge.length;
	progress = watchdog->progress;
	watchdog->progress = false;
	queue_delayed_work(rdmareg_wq, &watchdog->work, TICK);
	spin_unlock_irq(&ep->lock);

	/*
	 * In Linux 6.1, rxe's requester decides to wait at a fence without a lock,
	 * and can miss the completion that should wake it. An empty post runs the
	 * requester again.
	 */
	if (!progress)
		ib_post_send(ep->qp, NULL, NULL);

	if (!peer_is_lost(ep, progress, &oldest, length))
		return;
	spin_lock_irq(&ep->lock);
	if (!watchdog->progress && !ep->ended) {
		watchdog->expired = true;
		rdmareg_endpoint_end_locked(ep, RDMAREG_CAUSE_UNREACHABLE);
	}
	spin_unlock_irq(&ep->lock);
}

static void watchdog_work(struct work_struct *work)
{
	struct rdmareg_endpoint *ep =
		container_of(work, struct rdmareg_endpoint, watchdog.work.work);
	/* Stopping the endpoint, perhaps for reclaim, needs post_lock. */
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&ep->send.post_lock);
	tick(ep);
	mutex_unlock(&ep->send.post_lock);
	memalloc_noio_restore(noio);
}

void rdmareg_watchdog_start(struct rdmareg_endpoint *ep)
{
	lockdep_assert_held(&ep->lock);

	if (!ep->watchdog.enabled || ep->send.posted)
		return;
	ep->watchdog.progress = true;
	queue_delayed_work(rdmareg_wq, &ep->watchdog.work, TICK);
}

void rdmareg_watchdog_init(struct rdmareg_watchdog *watchdog)
{
	INIT_DELAYED_WORK(&watchdog->work, watchdog_work);
}
