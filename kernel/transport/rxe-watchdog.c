// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Works around RDMAREG_QUIRK_ENDLESS_RETRY, by ending a conn whose peer no longer
 * responds. The work runs under post_lock, and ep->lock guards the flags progress and
 * expired.
 *
 * rxe takes a retry count of 7 as endless. A smaller count is no cure, because rxe
 * also uses up retries while a live peer responds "receiver not ready", and would fail
 * a sender whose peer is merely slow. So a work item checks the oldest operation each
 * second. rxe has counters only for a whole port, so other traffic can delay the end.
 */
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "../base/error.h"
#include "../compat/rdma.h"
#include "rxe-watchdog.h"
#include "state.h"

#define WATCHDOG_INTERVAL HZ
/* The conn ends after this long with no progress, if rxe has been retrying. */
#define SILENCE_SECONDS 22
/* With rdma_cm's ACK timeout, rxe retries more often than this in SILENCE_SECONDS. */
#define MIN_RETRIES 3
/* A read shows no progress until it completes, so it is given time at this rate. */
#define SLOWEST_READ_PER_SECOND SZ_1M
#define PSN_SIGN_BIT 23
/* rxe sends up to this many packets before it waits for an ACK. */
#define UNACKED_PACKETS 128

struct rxe_port_counts {
	u64 packets; /* received */
	u64 rnr_naks; /* received */
	u64 retries;
};

struct rdmareg_watchdog {
	struct rdmareg_endpoint *ep;
	struct delayed_work work;

	/* The endpoint's lock guards this group. */
	bool progress; /* an operation has finished since the last check */
	bool expired; /* the next flushed operation reports a lost peer */

	/* The time and the counts when the work last saw progress. */
	unsigned long since;
	u32 psn;
	struct rxe_port_counts counts;
};

static bool rxe_read_counts(const struct rdmareg_endpoint *ep,
			    struct rxe_port_counts *counts)
{
	struct ib_device *device = ep->domain->device;
	struct rdma_hw_stats *stats;
	int i, count;

	stats = device->ops.alloc_hw_port_stats(device, ep->port);
	if (!stats)
		return false;
	count = device->ops.get_hw_stats(device, stats, ep->port, 0);
	for (i = 0; i < count; i++) {
		const char *name = rdmareg_stat_name(stats, i);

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
	struct rdmareg_watchdog *watchdog = ep->watchdog;
	struct rxe_port_counts counts = {};
	unsigned long seconds = SILENCE_SECONDS;
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	if (!rxe_read_counts(ep, &counts) ||
	    ib_query_qp(ep->qp, &attr, IB_QP_SQ_PSN, &init)) {
		watchdog->since = jiffies;
		return false;
	}

	/* If the PSN has moved by more than rxe's window, the peer has sent an ACK. */
	progress |= sign_extend32(attr.sq_psn - watchdog->psn, PSN_SIGN_BIT) >
		    UNACKED_PACKETS;
	/* An RNR NAK shows that the peer is alive, and only slow to receive. */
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

static void watchdog_check(struct rdmareg_endpoint *ep)
{
	struct rdmareg_watchdog *watchdog = ep->watchdog;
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
	oldest = sq->to_complete->op.wr;
	length = sq->to_complete->op.sge.length;
	progress = watchdog->progress;
	watchdog->progress = false;
	queue_delayed_work(rdmareg_wq, &watchdog->work, WATCHDOG_INTERVAL);
	spin_unlock_irq(&ep->lock);

	/*
	 * In Linux 6.1, rxe's requester decides to wait at IB_SEND_FENCE without a
	 * lock, and can miss the completion that should wake it. An empty post
	 * runs the requester again.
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
		container_of(work, struct rdmareg_watchdog, work.work)->ep;
	/* No reclaim I/O under post_lock: reclaim may be waiting for the endpoint to stop. */
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&ep->send.post_lock);
	watchdog_check(ep);
	mutex_unlock(&ep->send.post_lock);
	memalloc_noio_restore(noio);
}

void rdmareg_watchdog_start(struct rdmareg_watchdog *watchdog)
{
	lockdep_assert_held(&watchdog->ep->lock);

	watchdog->progress = true;
	queue_delayed_work(rdmareg_wq, &watchdog->work, WATCHDOG_INTERVAL);
}

enum ib_wc_status rdmareg_watchdog_completed(struct rdmareg_watchdog *watchdog,
					     enum ib_wc_status status)
{
	lockdep_assert_held(&watchdog->ep->lock);

	watchdog->progress = true;
	if (status == IB_WC_WR_FLUSH_ERR && watchdog->expired)
		status = IB_WC_RETRY_EXC_ERR;
	if (status != IB_WC_SUCCESS)
		watchdog->expired = false;
	return status;
}

int rdmareg_watchdog_create(struct rdmareg_endpoint *ep,
			    struct rdmareg_error *err)
{
	struct rdmareg_watchdog *watchdog;

	watchdog = kzalloc(sizeof(*watchdog), GFP_KERNEL_ACCOUNT);
	if (!watchdog)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	watchdog->ep = ep;
	INIT_DELAYED_WORK(&watchdog->work, watchdog_work);
	ep->watchdog = watchdog;
	return 0;
}

void rdmareg_watchdog_destroy(struct rdmareg_watchdog *watchdog)
{
	cancel_delayed_work_sync(&watchdog->work);
	kfree(watchdog);
}
