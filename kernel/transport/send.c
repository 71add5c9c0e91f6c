// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An endpoint's operations, from submission until they are posted.
 *
 * Of a run of reads and writes in one batch, only the last is signalled. The
 * others are "silent": the device reports one only if it fails, and otherwise a
 * later completion implies its success. Where nothing does, it counts as flushed.
 *
 * On iWARP all are signalled. siw completes a write ahead of an earlier read, and
 * lends the pages of a silent write to TCP, which may send them much later.
 */
#include <linux/slab.h>

#include "../base/error.h"
#include "endpoint.h"

/* The bytes in one run, and so what a completion may have to wait for. */
#define MAX_RUN SZ_1M

/*
 * If a run was cut before @bad, only its last request's flush can tell a drain
 * that the device is done with it. So that one counts as signalled. Should it
 * succeed first, in silence, the drain takes its whole timeout.
 */
static void await_cut_run(struct rdmareg_send_queue *sq,
			  struct rdmareg_send_slot *slot,
			  const struct ib_send_wr *bad)
{
	if (!bad || &slot->work.wr == bad)
		return;
	while (&slot->next->work.wr != bad)
		slot = slot->next;
	/* Finishing an operation lets go of its region. */
	if (!rdmareg_signalled(&slot->work.wr) && slot->work.region) {
		slot->work.wr.send_flags |= IB_SEND_SIGNALED;
		sq->posted++;
	}
}

/*
 * What the driver refuses is left for rdmareg_send_flush(). If it names no
 * request it has taken all: siw fails so when it cannot start a read.
 */
static void post_held(struct rdmareg_endpoint *ep)
{
	struct rdmareg_send_queue *sq = &ep->send;
	struct rdmareg_send_slot *first = sq->to_post, *slot = first;
	const struct ib_send_wr *bad = NULL;
	int ret;

	lockdep_assert_held(&sq->post_lock);

	while (sq->held--) {
		slot->work.wr.next = sq->held ? &slot->next->work.wr : NULL;
		slot = slot->next;
	}
	sq->held = 0;
	sq->held_signals = 0;
	sq->to_post = slot;
	ret = ib_post_send(ep->qp, &first->work.wr, &bad);
	if (likely(!ret))
		return;

	spin_lock_irq(&ep->lock);
	await_cut_run(sq, first, bad);
	for (; bad; bad = bad->next)
		sq->posted -= rdmareg_signalled(bad);
	rdmareg_endpoint_end_locked(ep, rdmareg_post_cause(ret));
	spin_unlock_irq(&ep->lock);
}

/* Takes in @count filled slots, and posts all that may go. */
static bool commit(struct rdmareg_endpoint *ep, unsigned int count,
		   unsigned int signals)
{
	struct rdmareg_send_queue *sq = &ep->send;
	bool alive;

	lockdep_assert_held(&sq->post_lock);

	spin_lock_irq(&ep->lock);
	alive = !ep->ended;
	if (alive) {
		WRITE_ONCE(sq->pending, sq->pending + count);
		sq->held += count;
		sq->held_signals += signals;
		if (sq->open && sq->held) {
			rdmareg_watchdog_start(ep);
			sq->posted += sq->held_signals;
		}
	}
	spin_unlock_irq(&ep->lock);

	if (alive && sq->open && sq->held)
		post_held(ep);
	return alive;
}

void rdmareg_send_open(struct rdmareg_endpoint *ep)
{
	mutex_lock(&ep->send.post_lock);
	ep->send.open = true;
	commit(ep, 0, 0);
	mutex_unlock(&ep->send.post_lock);
}

void rdmareg_send_close(struct rdmareg_endpoint *ep)
{
	mutex_lock(&ep->send.post_lock);
	ep->send.open = false;
	mutex_unlock(&ep->send.post_lock);
}

static int check_room(struct rdmareg_endpoint *ep, unsigned int count,
		      struct rdmareg_error *err)
{
	struct rdmareg_send_queue *sq = &ep->send;
	/* Pairs with consume(): the reaper has done with the free slots. */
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

static int fill(struct rdmareg_endpoint *ep, struct rdmareg_send_slot *slot,
		struct rdmareg_op_source *source, unsigned int index,
		struct rdmareg_error *err)
{
	struct rdmareg_op op;
	sockptr_t data;
	int ret;

	ret = source->fetch(source, ep, index, &op, &data, err);
	if (!ret)
		ret = rdmareg_work_prepare(&slot->work, ep, &op, data, err);
	if (ret) {
		if (err)
			err->index = index;
		return ret;
	}
	slot->work.wr.wr_cqe = &slot->cqe;
	slot->settled = false;
	slot->completion = (struct rdmareg_completion){
		.cookie = op.cookie,
		.opcode = op.opcode,
	};
	return 0;
}

/*
 * Only reads and writes have a region. They wait for no program at the peer, so
 * none holds another's completion back for long. Returns the signals left.
 */
static unsigned int silence_runs(struct rdmareg_send_slot *slot,
				 unsigned int count)
{
	unsigned int signals = count;
	u64 run = 0;

	for (; count > 1; count--, slot = slot->next) {
		const struct rdmareg_work *next = &slot->next->work;

		run += slot->work.sge.length;
		if (slot->work.region && next->region &&
		    run + next->sge.length <= MAX_RUN) {
			slot->work.wr.send_flags &= ~IB_SEND_SIGNALED;
			signals--;
		} else {
			run = 0;
		}
	}
	return signals;
}

/*
 * A device may start a work request while an earlier read or atomic still awaits
 * its response. A write would then send bytes that have not yet arrived, or
 * change those that the peer has yet to read. A fence holds the request back,
 * and with it all later ones. Reads need none, since a peer answers in order.
 */
static void fence_after_reads(struct rdmareg_send_queue *sq, unsigned int count)
{
	struct rdmareg_send_slot *slot;

	lockdep_assert_held(&sq->submit_lock);

	for (slot = sq->to_fill; count--; slot = slot->next) {
		unsigned long op = BIT(slot->completion.opcode);

		if (sq->after_read && op != RDMAREG_OP_BIT(READ))
			slot->work.wr.send_flags |= IB_SEND_FENCE;
		sq->after_read = op &
				 (RDMAREG_OP_BIT(READ) | RDMAREG_OPS_ATOMIC);
	}
}

int rdmareg_submit(struct rdmareg_endpoint *ep,
		   struct rdmareg_op_source *source, unsigned int count,
		   struct rdmareg_error *err)
{
	struct rdmareg_send_queue *sq = &ep->send;
	struct rdmareg_send_slot *slot;
	unsigned int filled;
	int ret;

	if (mutex_lock_killable(&sq->submit_lock))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);

	slot = sq->to_fill;
	ret = check_room(ep, count, err);
	for (filled = 0; !ret && filled < count; filled++, slot = slot->next)
		ret = fill(ep, slot, source, filled, err);

	if (!ret) {
		fence_after_reads(sq, count);
		mutex_lock(&sq->post_lock);
		if (!commit(ep, count,
			    ep->iwarp ? count :
					silence_runs(sq->to_fill, count)))
			ret = rdmareg_endpoint_fail(ep, err);
		mutex_unlock(&sq->post_lock);
	}

	if (!ret)
		sq->to_fill = slot;
	else
		for (slot = sq->to_fill; filled--; slot = slot->next)
			rdmareg_work_release(&slot->work, ep->domain->device);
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

	sq->slots = kvcalloc(depth, sizeof(*sq->slots),
			     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!sq->slots)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	sq->depth = depth;
	sq->to_fill = sq->slots;
	sq->to_post = sq->slots;
	sq->to_complete = sq->slots;
	sq->to_reap = sq->slots;

	for (i = 0; i < depth && !ret; i++) {
		struct rdmareg_send_slot *slot = &sq->slots[i];

		slot->cqe.done = rdmareg_send_done;
		slot->next = &sq->slots[(i + 1) % depth];
		ret = rdmareg_buffer_alloc(&slot->work.buffer,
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
		rdmareg_buffer_free(&sq->slots[i].work.buffer,
				    ep->domain->device);
	kvfree(sq->slots);
	mutex_destroy(&sq->reap_lock);
	mutex_destroy(&sq->post_lock);
	mutex_destroy(&sq->submit_lock);
}
