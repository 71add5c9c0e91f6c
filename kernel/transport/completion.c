// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An endpoint's operations, from their completion until they are reaped. send.c
 * tells which of them complete in silence.
 */
#include "../mr/region.h"
#include "endpoint.h"

static void finish(struct rdmareg_endpoint *ep, struct rdmareg_send_slot *slot,
		   enum ib_wc_status status)
{
	struct rdmareg_completion *completion = &slot->completion;
	struct rdmareg_send_queue *sq = &ep->send;

	lockdep_assert_held(&ep->lock);

	rdmareg_work_release(&slot->work, ep->domain->device);
	ep->watchdog.progress = true;
	if (unlikely(status != IB_WC_SUCCESS)) {
		if (status == IB_WC_WR_FLUSH_ERR && ep->watchdog.expired)
			status = IB_WC_RETRY_EXC_ERR;
		ep->watchdog.expired = false;
		completion->status = status;
		completion->cause = rdmareg_status_cause(status);
		/* That is what siw says when the peer hangs up during a write. */
		if (ep->iwarp && status == IB_WC_LOC_QP_OP_ERR)
			completion->cause = RDMAREG_CAUSE_FLUSHED;
		completion->error = rdmareg_fail(NULL, completion->cause);
		rdmareg_endpoint_end_locked(ep, completion->cause);
	} else if (BIT(completion->opcode) & RDMAREG_OPS_ATOMIC) {
		completion->value = *(u64 *)slot->work.buffer.data;
	}

	/* A driver that flushes in software may do so out of order. */
	slot->finished = true;
	slot->settled = true;
	while (sq->to_complete->finished) {
		sq->to_complete->finished = false;
		sq->to_complete = sq->to_complete->next;
		WRITE_ONCE(sq->completed, sq->completed + 1);
	}
}

/* What comes from the wire comes in order. A local failure may not. */
static bool implies_earlier(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_SUCCESS:
	case IB_WC_REM_ACCESS_ERR:
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
	case IB_WC_RETRY_EXC_ERR:
		return true;
	default:
		return false;
	}
}

static void finish_silent(struct rdmareg_endpoint *ep,
			  const struct rdmareg_send_slot *until)
{
	struct rdmareg_send_slot *slot = ep->send.to_complete;

	/* One that is signalled, or has failed, leaves the rest in doubt. */
	while (slot != until && !rdmareg_signalled(&slot->work.wr) &&
	       slot == ep->send.to_complete) {
		finish(ep, slot, IB_WC_SUCCESS);
		slot = slot->next;
	}
}

/* Of a failed completion, only the status and wr_cqe mean anything. */
void rdmareg_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdmareg_send_slot *slot =
		container_of(wc->wr_cqe, struct rdmareg_send_slot, cqe);
	struct rdmareg_endpoint *ep = cq->cq_context;
	struct rdmareg_send_queue *sq = &ep->send;
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	/* A success that was implied may be flushed, and siw flushes reads twice. */
	if (likely(!ep->stopped && !slot->settled)) {
		sq->posted -= rdmareg_signalled(&slot->work.wr);
		if (implies_earlier(wc->status))
			finish_silent(ep, slot);
		finish(ep, slot, wc->status);
		if (sq->completed >= sq->wake_at) {
			sq->wake_at = UINT_MAX;
			wake_up_all(&sq->wait);
		}
		rdmareg_endpoint_notify(ep);
	}
	spin_unlock_irqrestore(&ep->lock, flags);
}

void rdmareg_send_flush(struct rdmareg_endpoint *ep)
{
	struct rdmareg_send_queue *sq = &ep->send;

	lockdep_assert_held(&ep->lock);

	while (sq->completed < sq->pending)
		finish(ep, sq->to_complete, IB_WC_WR_FLUSH_ERR);
}

bool rdmareg_send_holder(struct rdmareg_endpoint *ep, u32 *index,
			 struct rdmareg_holder *holder)
{
	struct rdmareg_send_queue *sq = &ep->send;
	const struct rdmareg_send_slot *slot;
	u32 first = U32_MAX, count = 0, left;

	spin_lock_irq(&ep->lock);
	slot = sq->to_complete;
	for (left = sq->pending - sq->completed; left;
	     left--, slot = slot->next) {
		const struct rdmareg_region *region = slot->work.region;

		if (!region || region->member.id < *index ||
		    region->member.id > first)
			continue;
		count = region->member.id == first ? count + 1 : 1;
		first = region->member.id;
	}
	spin_unlock_irq(&ep->lock);

	*holder = (struct rdmareg_holder){
		.region = first,
		.type = RDMAREG_HOLDER_OPERATIONS,
		.id = ep->member.id,
		.count = count,
	};
	*index = first;
	return count;
}

static bool has_completions(struct rdmareg_endpoint *ep, unsigned int count)
{
	struct rdmareg_send_queue *sq = &ep->send;

	lockdep_assert_held(&ep->lock);

	if (sq->completed >= count)
		return true;
	sq->wake_at = min(sq->wake_at, count);
	return false;
}

/* Takes up to @max completions, or none if there are fewer than @min. */
static int consume(struct rdmareg_endpoint *ep,
		   struct rdmareg_completion_sink *sink, unsigned int min,
		   unsigned int max, struct rdmareg_error *err)
{
	struct rdmareg_send_queue *sq = &ep->send;
	struct rdmareg_send_slot *slot = sq->to_reap;
	unsigned int count, i;
	int ret;

	lockdep_assert_held(&sq->reap_lock);

	spin_lock_irq(&ep->lock);
	count = min(sq->completed, max);
	spin_unlock_irq(&ep->lock);
	if (!count || count < min)
		return 0;

	for (i = 0; i < count; i++, slot = slot->next) {
		ret = sink->store(sink, i, &slot->completion, err);
		if (ret)
			return ret;
	}

	sq->to_reap = slot;
	spin_lock_irq(&ep->lock);
	WRITE_ONCE(sq->completed, sq->completed - count);
	/* Pairs with check_room(). */
	smp_store_release(&sq->pending, sq->pending - count);
	spin_unlock_irq(&ep->lock);
	return count;
}

int rdmareg_reap(struct rdmareg_endpoint *ep,
		 struct rdmareg_completion_sink *sink, unsigned int min,
		 unsigned int max, int timeout_ms, struct rdmareg_error *err)
{
	struct rdmareg_timeout timeout = rdmareg_timeout(timeout_ms);
	struct rdmareg_send_queue *sq = &ep->send;
	struct rdmareg_error why;
	int cut_short, ret;

	if (min > max || min > sq->depth)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_DEPTH, min,
					  min(max, sq->depth));

	/* Another thread may take what this one waited for. */
	do {
		cut_short = rdmareg_endpoint_wait(ep, &sq->wait,
						  has_completions, min,
						  &timeout, &why);
		if (mutex_lock_killable(&sq->reap_lock))
			return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
		ret = consume(ep, sink, cut_short ? 0 : min, max, err);
		mutex_unlock(&sq->reap_lock);
	} while (!ret && min && !cut_short);

	if (ret || !cut_short)
		return ret;
	return rdmareg_fail_as(err, &why);
}
