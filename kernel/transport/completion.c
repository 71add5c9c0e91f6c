// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An endpoint's operations, from their completion until they are reaped. ep->lock
 * guards the counts, and reap_lock the entries that are being copied out. send.c says
 * which requests are unsignalled.
 */
#include "../base/error.h"
#include "../mr/region.h"
#include "completion.h"
#include "op.h"
#include "rxe-watchdog.h"
#include "state.h"

static void sq_finish(struct rdmareg_endpoint *ep,
		      struct rdmareg_send_entry *entry,
		      enum ib_wc_status status)
{
	struct rdmareg_completion *completion = &entry->completion;
	struct rdmareg_send_queue *sq = &ep->send;

	lockdep_assert_held(&ep->lock);

	rdmareg_op_release(&entry->op, ep->domain->device);
	if (ep->watchdog)
		status = rdmareg_watchdog_completed(ep->watchdog, status);
	if (status != IB_WC_SUCCESS) {
		completion->status = status;
		completion->cause = rdmareg_status_cause(status);
		if (status == IB_WC_LOC_QP_OP_ERR &&
		    rdmareg_has_quirk(ep->domain,
				      RDMAREG_QUIRK_CLOSE_LOOKS_LIKE_FAILURE))
			completion->cause = RDMAREG_CAUSE_FLUSHED;
		completion->error = rdmareg_fail(NULL, completion->cause);
		rdmareg_endpoint_end_locked(ep, completion->cause);
	} else if (BIT(completion->opcode) & RDMAREG_OPS_ATOMIC) {
		completion->value = *(u64 *)entry->op.buffer.data;
	}

	/* A driver that flushes in software may do so out of order. */
	entry->finished = true;
	while (sq->completed < sq->pending && sq->to_complete->finished) {
		sq->to_complete = sq->to_complete->next;
		WRITE_ONCE(sq->completed, sq->completed + 1);
	}
}

/*
 * Whether a completion shows that the requests before it succeeded. The peer responds
 * in order, but a local failure can be reported ahead of earlier requests.
 */
static bool wc_implies_earlier_success(enum ib_wc_status status)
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

/* Finishes, as successes, the unsignalled operations that come before @until. */
static void sq_finish_unsignalled(struct rdmareg_endpoint *ep,
				  const struct rdmareg_send_entry *until)
{
	struct rdmareg_send_entry *entry = ep->send.to_complete;

	/*
	 * Stop at a signalled request, which must report for itself. Stop too if
	 * to_complete jumps past an entry that has finished already. That entry
	 * failed, so the ones after it may not have succeeded.
	 */
	while (entry != until && !rdmareg_signalled(&entry->op.wr) &&
	       entry == ep->send.to_complete) {
		sq_finish(ep, entry, IB_WC_SUCCESS);
		entry = entry->next;
	}
}

/* In a failed completion, only the status and wr_cqe are valid. */
void rdmareg_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdmareg_send_entry *entry =
		container_of(wc->wr_cqe, struct rdmareg_send_entry, cqe);
	struct rdmareg_endpoint *ep = cq->cq_context;
	struct rdmareg_send_queue *sq = &ep->send;
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	/*
	 * The entry may have finished already. Any device can flush an unsignalled
	 * request whose success was implied, and siw can flush a read twice.
	 */
	if (!ep->stopped && !entry->finished) {
		sq->posted -= rdmareg_signalled(&entry->op.wr);
		if (wc_implies_earlier_success(wc->status))
			sq_finish_unsignalled(ep, entry);
		sq_finish(ep, entry, wc->status);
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
		sq_finish(ep, sq->to_complete, IB_WC_WR_FLUSH_ERR);
}

bool rdmareg_send_holder(struct rdmareg_endpoint *ep, u32 *index,
			 struct rdmareg_holder *holder)
{
	struct rdmareg_send_queue *sq = &ep->send;
	const struct rdmareg_send_entry *entry;
	u32 first = U32_MAX, count = 0, left;

	spin_lock_irq(&ep->lock);
	entry = sq->to_complete;
	for (left = sq->pending - sq->completed; left;
	     left--, entry = entry->next) {
		const struct rdmareg_region *region = entry->op.region;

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

static bool sq_has_completions(struct rdmareg_endpoint *ep, unsigned int count)
{
	struct rdmareg_send_queue *sq = &ep->send;

	lockdep_assert_held(&ep->lock);

	if (sq->completed >= count)
		return true;
	sq->wake_at = min(sq->wake_at, count);
	return false;
}

/* Takes up to @max completions, or none if there are fewer than @min. */
static int sq_consume(struct rdmareg_endpoint *ep,
		      struct rdmareg_completion_sink *sink, unsigned int min,
		      unsigned int max, struct rdmareg_error *err)
{
	struct rdmareg_send_queue *sq = &ep->send;
	struct rdmareg_send_entry *entry = sq->to_reap;
	unsigned int count, i;
	int ret;

	lockdep_assert_held(&sq->reap_lock);

	spin_lock_irq(&ep->lock);
	count = min(sq->completed, max);
	spin_unlock_irq(&ep->lock);
	if (!count || count < min)
		return 0;

	for (i = 0; i < count; i++, entry = entry->next) {
		ret = sink->store(sink, i, &entry->completion, err);
		if (ret)
			return ret;
	}

	sq->to_reap = entry;
	spin_lock_irq(&ep->lock);
	WRITE_ONCE(sq->completed, sq->completed - count);
	/* Pairs with sq_check_room(), so that no entry is refilled while it is read. */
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
	int wait_failed, ret;

	if (min > max || min > sq->depth)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_DEPTH, min,
					  min(max, sq->depth));

	/* Another thread may reap the completions that this thread waited for. */
	do {
		wait_failed = rdmareg_endpoint_wait(ep, &sq->wait,
						    sq_has_completions, min,
						    &timeout, &why);
		if (mutex_lock_killable(&sq->reap_lock))
			return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
		ret = sq_consume(ep, sink, wait_failed ? 0 : min, max, err);
		mutex_unlock(&sq->reap_lock);
	} while (!ret && min && !wait_failed);

	if (ret || !wait_failed)
		return ret;
	return rdmareg_fail_as(err, &why);
}
