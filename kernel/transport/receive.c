// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An endpoint's receive queue: posting buffers, and keeping each message until the
 * owner takes it. ep->lock guards the list of messages, and take_lock the copying out.
 */
#include <linux/slab.h>

#include "../ah/grh.h"
#include "../base/error.h"
#include "receive.h"
#include "rnr-backoff.h"
#include "state.h"

struct rdmareg_receive_entry {
	struct ib_cqe cqe;
	struct list_head node;
	struct rdmareg_buffer header; /* a dgram's GRH */
	struct rdmareg_buffer payload;
	u32 length;
	struct rdmareg_sender sender;
};

/* Any context. Does nothing once the endpoint has ended. */
static int rq_post(struct rdmareg_endpoint *ep,
		   struct rdmareg_receive_entry *entry)
{
	const struct rdmareg_buffer *parts[] = { &entry->header,
						 &entry->payload };
	struct ib_sge sge[ARRAY_SIZE(parts)];
	struct ib_recv_wr wr = { .wr_cqe = &entry->cqe, .sg_list = sge };
	unsigned long flags;
	unsigned int i;
	bool alive;
	int ret;

	spin_lock_irqsave(&ep->lock, flags);
	alive = !ep->ended;
	if (alive)
		ep->receive.posted++;
	spin_unlock_irqrestore(&ep->lock, flags);
	if (!alive)
		return 0;

	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		if (!parts[i]->data)
			continue;
		rdmareg_buffer_to_device(parts[i], ep->domain->device);
		sge[wr.num_sge++] = rdmareg_buffer_sge(parts[i], ep->domain->pd,
						       parts[i]->size);
	}
	ret = ib_post_recv(ep->qp, &wr, NULL);
	if (ret) {
		spin_lock_irqsave(&ep->lock, flags);
		ep->receive.posted--;
		rdmareg_endpoint_end_locked(ep, rdmareg_post_cause(ep, ret));
		spin_unlock_irqrestore(&ep->lock, flags);
	}
	return ret;
}

/* Fills the entry from @wc. Returns false for a datagram that is too long to keep. */
static bool rq_parse_wc(struct rdmareg_endpoint *ep,
			struct rdmareg_receive_entry *entry,
			const struct ib_wc *wc)
{
	struct rdmareg_immediate *immediate = &entry->sender.immediate;
	struct ib_device *device = ep->domain->device;

	rdmareg_buffer_to_cpu(&entry->payload, device);
	if (entry->header.data) {
		rdmareg_buffer_to_cpu(&entry->header, device);
		rdmareg_sender_from_wc(&entry->sender, device, ep->port, wc,
				       entry->header.data);
	}
	entry->length = wc->byte_len - entry->header.size;

	*immediate = (struct rdmareg_immediate){};
	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM) {
		/* The bytes went to a region, and the entry's buffer is unused. */
		immediate->opcode = RDMAREG_OP_WRITE;
		immediate->written = entry->length;
		entry->length = 0;
	} else if (wc->wc_flags & IB_WC_WITH_IMM) {
		immediate->opcode = RDMAREG_OP_SEND;
	}
	if (immediate->opcode)
		immediate->value = be32_to_cpu(wc->ex.imm_data);
	return entry->length <= ep->max_message;
}

static void rq_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdmareg_receive_entry *entry =
		container_of(wc->wr_cqe, struct rdmareg_receive_entry, cqe);
	struct rdmareg_endpoint *ep = cq->cq_context;
	struct rdmareg_receive_queue *rq = &ep->receive;
	unsigned long flags;
	bool keep;

	spin_lock_irqsave(&ep->lock, flags);
	/* If the driver refused to destroy the QP, the domain may be gone by now. */
	if (ep->stopped) {
		spin_unlock_irqrestore(&ep->lock, flags);
		return;
	}
	keep = wc->status == IB_WC_SUCCESS && rq_parse_wc(ep, entry, wc);
	rq->posted--;
	if (wc->status != IB_WC_SUCCESS) {
		rdmareg_endpoint_end_locked(ep,
					    rdmareg_status_cause(wc->status));
	} else if (keep) {
		list_add_tail(&entry->node, &rq->messages);
		if (ep->backoff && !rq->posted)
			rdmareg_backoff_full(ep->backoff);
		wake_up_all(&rq->wait);
		rdmareg_endpoint_notify(ep);
	} else if (ep->ended) {
		wake_up(&ep->drain_wait);
	}
	/*
	 * A send-with-invalidate has invalidated one of our rkeys, and the region that
	 * owns the key is not told. We never ask a peer for this, so any such message
	 * ends the conn. The message itself is still delivered.
	 */
	if (keep && (wc->wc_flags & IB_WC_WITH_INVALIDATE))
		rdmareg_endpoint_end_locked(ep, RDMAREG_CAUSE_ENDED);
	spin_unlock_irqrestore(&ep->lock, flags);

	if (!keep)
		rq_post(ep, entry);
}

int rdmareg_receive_start(struct rdmareg_endpoint *ep,
			  struct rdmareg_error *err)
{
	unsigned int i;
	int ret;

	for (i = 0; i < ep->receive.depth; i++) {
		ret = rq_post(ep, &ep->receive.entries[i]);
		if (ret)
			return rdmareg_fail_device(err, ret);
	}
	return 0;
}

static bool rq_has_message(struct rdmareg_endpoint *ep, unsigned int unused)
{
	lockdep_assert_held(&ep->lock);

	return !list_empty(&ep->receive.messages);
}

/* Returns -EAGAIN, with no cause, if there is no message. */
static int rq_take(struct rdmareg_endpoint *ep, sockptr_t buf, size_t size,
		   struct rdmareg_sender *sender, struct rdmareg_error *err)
{
	struct rdmareg_receive_queue *rq = &ep->receive;
	struct rdmareg_receive_entry *entry;
	u32 length;

	lockdep_assert_held(&rq->take_lock);

	spin_lock_irq(&ep->lock);
	entry = list_first_entry_or_null(&rq->messages,
					 struct rdmareg_receive_entry, node);
	spin_unlock_irq(&ep->lock);
	if (!entry)
		return -EAGAIN;

	/*
	 * If the message has immediate data and the caller has no place for it, a conn
	 * fails the call and keeps the message. A dgram drops the immediate data
	 * instead, or any sender could block its queue.
	 */
	if (entry->sender.immediate.opcode && !sender &&
	    !rdmareg_endpoint_is_dgram(ep))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_HAS_IMMEDIATE,
					  entry->sender.immediate.value);
	length = entry->length;
	if (length > size)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BUFFER_SIZE,
					  length, size);
	if (length && copy_to_sockptr(buf, entry->payload.data, length))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_POINTER,
					  (unsigned long)buf.user);
	if (sender)
		*sender = entry->sender;

	spin_lock_irq(&ep->lock);
	list_del(&entry->node);
	if (ep->backoff)
		rdmareg_backoff_taken(ep->backoff);
	spin_unlock_irq(&ep->lock);
	rq_post(ep, entry);
	return length;
}

int rdmareg_receive(struct rdmareg_endpoint *ep, sockptr_t buf, size_t size,
		    struct rdmareg_sender *sender, int timeout_ms,
		    struct rdmareg_error *err)
{
	struct rdmareg_timeout timeout = rdmareg_timeout(timeout_ms);
	struct rdmareg_receive_queue *rq = &ep->receive;
	int ret;

	if (size && sockptr_is_null(buf))
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);

	/* Another thread may take the message that this thread waited for. */
	do {
		ret = rdmareg_endpoint_wait(ep, &rq->wait, rq_has_message, 1,
					    &timeout, err);
		if (ret)
			return ret;
		if (mutex_lock_killable(&rq->take_lock))
			return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
		ret = rq_take(ep, buf, size, sender, err);
		mutex_unlock(&rq->take_lock);
	} while (ret == -EAGAIN);
	return ret;
}

void rdmareg_receive_init(struct rdmareg_receive_queue *rq)
{
	init_waitqueue_head(&rq->wait);
	mutex_init(&rq->take_lock);
	INIT_LIST_HEAD(&rq->messages);
}

static int rq_alloc_entry(struct rdmareg_endpoint *ep,
			  struct rdmareg_receive_entry *entry,
			  struct rdmareg_error *err)
{
	struct ib_device *device = ep->domain->device;
	int ret;

	entry->cqe.done = rq_done;
	if (!rdmareg_endpoint_is_dgram(ep))
		return rdmareg_buffer_alloc(&entry->payload, device,
					    ep->max_message, DMA_FROM_DEVICE,
					    err);

	ret = rdmareg_buffer_alloc(&entry->header, device,
				   sizeof(struct ib_grh), DMA_FROM_DEVICE, err);
	if (ret)
		return ret;
	/* Allow for the largest MTU: any sender could fail the QP by overflowing a buffer. */
	return rdmareg_buffer_alloc(&entry->payload, device,
				    ib_mtu_enum_to_int(IB_MTU_4096),
				    DMA_FROM_DEVICE, err);
}

int rdmareg_receive_alloc(struct rdmareg_endpoint *ep, unsigned int depth,
			  struct rdmareg_error *err)
{
	struct rdmareg_receive_queue *rq = &ep->receive;
	unsigned int i;
	int ret = 0;

	rq->entries = kvcalloc(depth, sizeof(*rq->entries),
			       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!rq->entries)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	rq->depth = depth;
	for (i = 0; i < depth && !ret; i++)
		ret = rq_alloc_entry(ep, &rq->entries[i], err);
	return ret;
}

void rdmareg_receive_free(struct rdmareg_endpoint *ep)
{
	struct rdmareg_receive_queue *rq = &ep->receive;
	unsigned int i;

	for (i = 0; i < rq->depth; i++) {
		rdmareg_buffer_free(&rq->entries[i].header, ep->domain->device);
		rdmareg_buffer_free(&rq->entries[i].payload,
				    ep->domain->device);
	}
	kvfree(rq->entries);
	mutex_destroy(&rq->take_lock);
}
