// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A conn's RNR ("receiver not ready") timer, which tells the peer how long to wait
 * before it repeats a send that found our receive queue full. ep->lock guards the state.
 *
 * A short timer keeps a stream fast when the queue is full for a moment, but stalled
 * senders then use up the CPUs or the link. So the timer grows while no message is
 * taken, up to librdmacm's default, and is reset when the owner empties the queue.
 */
#include <linux/sched/mm.h>

#include "rnr-backoff.h"

static const struct {
	enum ib_rnr_timeout timer;
	unsigned int stall_ms; /* a stall this long moves to the next level */
} rnr_levels[] = {
	{ RDMAREG_FIRST_RNR_TIMER, 20 },
	{ IB_RNR_TIMER_010_24, 100 },
	{ IB_RNR_TIMER_081_92, 700 },
	{ IB_RNR_TIMER_655_36 },
};

void rdmareg_backoff_full(struct rdmareg_backoff *backoff)
{
	struct rdmareg_endpoint *ep = backoff->ep;
	unsigned int ms = rnr_levels[backoff->level].stall_ms;

	lockdep_assert_held(&ep->lock);

	if (!ms || ep->ended)
		return;
	if (queue_delayed_work(rdmareg_wq, &backoff->work,
			       msecs_to_jiffies(ms)))
		backoff->taken = false;
}

void rdmareg_backoff_taken(struct rdmareg_backoff *backoff)
{
	struct rdmareg_endpoint *ep = backoff->ep;

	lockdep_assert_held(&ep->lock);

	backoff->taken = true;
	if (backoff->level && !ep->ended && list_empty(&ep->receive.messages)) {
		backoff->caught_up = true;
		mod_delayed_work(rdmareg_wq, &backoff->work, 0);
	}
}

/* If the device refuses, the old timer stays in force, which does no harm. */
static void backoff_set_timer(struct rdmareg_endpoint *ep,
			      enum ib_rnr_timeout timer)
{
	struct ib_qp_attr attr = { .min_rnr_timer = timer };
	/* No reclaim I/O under post_lock: reclaim may be waiting for the endpoint to stop. */
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&ep->send.post_lock);
	if (ep->send.open)
		ib_modify_qp(ep->qp, &attr, IB_QP_MIN_RNR_TIMER);
	mutex_unlock(&ep->send.post_lock);
	memalloc_noio_restore(noio);
}

static void backoff_work(struct work_struct *work)
{
	struct rdmareg_backoff *backoff =
		container_of(work, struct rdmareg_backoff, work.work);
	struct rdmareg_endpoint *ep = backoff->ep;
	unsigned int old, level;
	bool full;

	spin_lock_irq(&ep->lock);
	full = !ep->receive.posted;
	old = backoff->level;
	if (backoff->caught_up)
		backoff->level = 0;
	else if (full && !backoff->taken && rnr_levels[old].stall_ms)
		backoff->level++;
	backoff->caught_up = false;
	level = backoff->level;
	if (full)
		rdmareg_backoff_full(backoff);
	spin_unlock_irq(&ep->lock);

	if (level != old)
		backoff_set_timer(ep, rnr_levels[level].timer);
}

void rdmareg_backoff_init(struct rdmareg_backoff *backoff,
			  struct rdmareg_endpoint *ep)
{
	backoff->ep = ep;
	INIT_DELAYED_WORK(&backoff->work, backoff_work);
}

void rdmareg_backoff_cancel(struct rdmareg_backoff *backoff)
{
	cancel_delayed_work_sync(&backoff->work);
}
