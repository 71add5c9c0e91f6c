// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An endpoint's operations, from their submission until they are posted. submit_lock
 * guards the filling of entries, and post_lock their posting.
 *
 * Consecutive reads and writes in one batch form a "run", of which only the last
 * request is signalled. The device reports an unsignalled request only if it fails.
 * Otherwise a later completion implies its success, and if none does, the request
 * counts as flushed.
 */
#include <linux/sizes.h>
#include <linux/slab.h>

#include "../base/error.h"
#include "completion.h"
#include "op.h"
#include "rxe-watchdog.h"
#include "send.h"
#include "state.h"

/* The most bytes in a run. This bounds how long a completion is delayed. */
#define MAX_RUN_BYTES SZ_1M

/* Whether the last request that the driver took before @bad is unsignalled. */
static bool sq_run_is_cut(const struct rdmareg_send_entry *entry,
			  const struct ib_send_wr *bad)
{
	if (!bad || &entry->op.wr == bad)
		return false;
	while (&entry->next->op.wr != bad)
		entry = entry->next;
	return !rdmareg_signalled(&entry->op.wr);
}

/*
 * Requests that the driver refuses are left for rdmareg_send_flush(). A driver that
 * fails without setting @bad has queued them all, as siw does if it cannot start a read.
 */
static void sq_post_held(struct rdmareg_endpoint *ep)
{
	struct rdmareg_send_queue *sq = &ep->send;
	struct rdmareg_send_entry *first = sq->to_post, *entry = first;
	const struct ib_send_wr *bad = NULL;
	int ret;

	lockdep_assert_held(&sq->post_lock);

	while (sq->held--) {
		entry->op.wr.next = sq->held ? &entry->next->op.wr : NULL;
		entry = entry->next;
	}
	sq->held = 0;
	sq->held_signalled = 0;
	sq->to_post = entry;
	ret = ib_post_send(ep->qp, &first->op.wr, &bad);
	if (!ret)
		return;

	sq->run_cut |= sq_run_is_cut(first, bad);
	spin_lock_irq(&ep->lock);
	for (; bad; bad = bad->next)
		sq->posted -= rdmareg_signalled(bad);
	rdmareg_endpoint_end_locked(ep, rdmareg_post_cause(ep, ret));
	spin_unlock_irq(&ep->lock);
}

/*
 * Adds @count filled entries to the queue, and posts every held entry if the queue is
 * open. Returns false, having done neither, if the endpoint has ended.
 */
static bool sq_commit(struct rdmareg_endpoint *ep, unsigned int count,
		      unsigned int signalled)
{
	struct rdmareg_send_queue *sq = &ep->send;
	bool alive;

	lockdep_assert_held(&sq->post_lock);

	spin_lock_irq(&ep->lock);
	alive = !ep->ended;
	if (alive) {
		WRITE_ONCE(sq->pending, sq->pending + count);
		sq->held += count;
		sq->held_signalled += signalled;
		if (sq->open && sq->held) {
			if (ep->watchdog && !sq->posted)
				rdmareg_watchdog_start(ep->watchdog);
			sq->posted += sq->held_signalled;
		}
	}
	spin_unlock_irq(&ep->lock);

	if (alive && sq->open && sq->held)
		sq_post_held(ep);
	return alive;
}

void rdmareg_send_open(struct rdmareg_endpoint *ep)
{
	mutex_lock(&ep->send.post_lock);
	ep->send.open = true;
	sq_commit(ep, 0, 0);
	mutex_unlock(&ep->send.post_lock);
}

void rdmareg_send_close(struct rdmareg_endpoint *ep)
{
	mutex_lock(&ep->send.post_lock);
	ep->send.open = false;
	mutex_unlock(&ep->send.post_lock);
}

static int sq_check_room(struct rdmareg_endpoint *ep, unsigned int count,
			 struct rdmareg_error *err)
{
	struct rdmareg_send_queue *sq = &ep->send;
	/* Pairs with sq_consume(), which must have finished reading the free entries. */
	unsigned int pending = smp_load_acquire(&sq->pending);

	lockdep_assert_held(&sq->submit_lock);

	if (count > sq->depth)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_DEPTH, count,
					  sq->depth);
	if (READ_ONCE(ep->ended))
		return rdmareg_endpoint_fail(ep, err);
	if (count > sq->depth - pending)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_QUEUE_FULL,
					  pending, sq->depth);
	return 0;
}

static int sq_fill(struct rdmareg_endpoint *ep,
		   struct rdmareg_send_entry *entry,
		   struct rdmareg_op_source *source, unsigned int index,
		   struct rdmareg_error *err)
{
	struct rdmareg_op op;
	sockptr_t data;
	int ret;

	ret = source->fetch(source, ep, index, &op, &data, err);
	if (!ret)
		ret = rdmareg_op_prepare(&entry->op, ep, &op, data, err);
	if (ret) {
		if (err)
			err->index = index;
		return ret;
	}
	entry->op.wr.wr_cqe = &entry->cqe;
	entry->finished = false;
	entry->completion = (struct rdmareg_completion){
		.cookie = op.cookie,
		.opcode = op.opcode,
	};
	return 0;
}

/*
 * Leaves only the last request of each run signalled, and returns how many requests
 * are still signalled. Only reads and writes, which have a region, form runs. They do
 * not wait for the peer's program, so none delays another's completion for long.
 */
static unsigned int sq_unsignal_runs(struct rdmareg_endpoint *ep,
				     unsigned int count)
{
	struct rdmareg_send_entry *entry = ep->send.to_fill;
	unsigned int signalled = count;
	u64 run = 0;

	if (rdmareg_has_quirk(ep->domain, RDMAREG_QUIRK_NEEDS_SIGNALLED_WRS))
		return count;

	for (; count > 1; count--, entry = entry->next) {
		const struct rdmareg_prepared_op *next = &entry->next->op;

		run += entry->op.sge.length;
		if (entry->op.region && next->region &&
		    run + next->sge.length <= MAX_RUN_BYTES) {
			entry->op.wr.send_flags &= ~IB_SEND_SIGNALED;
			signalled--;
		} else {
			run = 0;
		}
	}
	return signalled;
}

/*
 * A device may start a work request while an earlier read or atomic still awaits
 * its response. A write would then send bytes that have not yet arrived, or
 * change those that the peer has yet to read. IB_SEND_FENCE holds the request back,
 * and with it all later ones. A read needs no such flag, since a peer responds in order.
 */
static void sq_order_after_reads(struct rdmareg_send_queue *sq,
				 unsigned int count)
{
	struct rdmareg_send_entry *entry;

	lockdep_assert_held(&sq->submit_lock);

	for (entry = sq->to_fill; count--; entry = entry->next) {
		unsigned long op = BIT(entry->completion.opcode);

		if (sq->after_read && op != RDMAREG_OP_BIT(READ))
			entry->op.wr.send_flags |= IB_SEND_FENCE;
		sq->after_read = op &
				 (RDMAREG_OP_BIT(READ) | RDMAREG_OPS_ATOMIC);
	}
}

int rdmareg_submit(struct rdmareg_endpoint *ep,
		   struct rdmareg_op_source *source, unsigned int count,
		   struct rdmareg_error *err)
{
	struct rdmareg_send_queue *sq = &ep->send;
	struct rdmareg_send_entry *entry;
	unsigned int filled;
	int ret;

	if (mutex_lock_killable(&sq->submit_lock))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);

	entry = sq->to_fill;
	ret = sq_check_room(ep, count, err);
	for (filled = 0; !ret && filled < count; filled++, entry = entry->next)
		ret = sq_fill(ep, entry, source, filled, err);

	if (!ret) {
		sq_order_after_reads(sq, count);
		mutex_lock(&sq->post_lock);
		if (!sq_commit(ep, count, sq_unsignal_runs(ep, count)))
			ret = rdmareg_endpoint_fail(ep, err);
		mutex_unlock(&sq->post_lock);
	}

	if (!ret)
		sq->to_fill = entry;
	else
		for (entry = sq->to_fill; filled--; entry = entry->next)
			rdmareg_op_release(&entry->op, ep->domain->device);
	mutex_unlock(&sq->submit_lock);
	return ret;
}

void rdmareg_send_init(struct rdmareg_send_queue *sq)
{
	init_waitqueue_head(&sq->wait);
	mutex_init(&sq->submit_lock);
	mutex_init(&sq->post_lock);
	mutex_init(&sq->reap_lock);
	sq->wake_at = UINT_MAX;
}

int rdmareg_send_alloc(struct rdmareg_endpoint *ep, unsigned int depth,
		       struct rdmareg_error *err)
{
	u32 size = max_t(u32, ep->max_message, sizeof(u64));
	struct rdmareg_send_queue *sq = &ep->send;
	unsigned int i;
	int ret = 0;

	sq->entries = kvcalloc(depth, sizeof(*sq->entries),
			       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!sq->entries)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	sq->depth = depth;
	sq->to_fill = sq->entries;
	sq->to_post = sq->entries;
	sq->to_complete = sq->entries;
	sq->to_reap = sq->entries;

	for (i = 0; i < depth && !ret; i++) {
		struct rdmareg_send_entry *entry = &sq->entries[i];

		entry->cqe.done = rdmareg_send_done;
		entry->next = &sq->entries[(i + 1) % depth];
		ret = rdmareg_buffer_alloc(&entry->op.buffer,
					   ep->domain->device, size,
					   DMA_BIDIRECTIONAL, err);
	}
	return ret;
}

void rdmareg_send_free(struct rdmareg_endpoint *ep)
{
	struct rdmareg_send_queue *sq = &ep->send;
	unsigned int i;

	for (i = 0; i < sq->depth; i++)
		rdmareg_buffer_free(&sq->entries[i].op.buffer,
				    ep->domain->device);
	kvfree(sq->entries);
	mutex_destroy(&sq->reap_lock);
	mutex_destroy(&sq->post_lock);
	mutex_destroy(&sq->submit_lock);
}
