/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An endpoint is what a conn (an RC connection) and a dgram (a UD QP) share: a QP,
 * a CQ, a send queue and a receive queue. It is torn down in three steps:
 *
 * 1. It "ends", in any context, and from then on accepts no work. See state.c.
 * 2. A worker or a shutdown "stops" it: the QP is put in error and drained, and
 *    every operation completes. Only then do waits fail. See endpoint.c.
 * 3. The last put destroys the QP and frees the endpoint.
 *
 * Lock order: stop_lock, rdma_cm's handler lock, send.post_lock, lock.
 *
 * send.submit_lock, send.reap_lock and receive.take_lock nest outside send.post_lock.
 * They are held while user memory is touched, so a page fault can keep them held for
 * any time. No step of the teardown takes them.
 */
#ifndef RDMAREG_TRANSPORT_ENDPOINT_TYPES_H
#define RDMAREG_TRANSPORT_ENDPOINT_TYPES_H

#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "../base/domain.h"
#include "buffer.h"

struct rdmareg_backoff;
struct rdmareg_endpoint;
struct rdmareg_receive_entry;
struct rdmareg_watchdog;

#define RDMAREG_OP_BIT(name) BIT(RDMAREG_OP_##name)
#define RDMAREG_OPS_ATOMIC \
	(RDMAREG_OP_BIT(FETCH_ADD) | RDMAREG_OP_BIT(COMPARE_SWAP))

/* An operation's work request, and what the request uses until it completes. */
struct rdmareg_prepared_op {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
		struct ib_ud_wr ud;
	};
	struct ib_sge sge;
	struct rdmareg_region *region; /* only in reads and writes */
	struct rdmareg_address *address; /* only in datagrams */
	struct rdmareg_buffer buffer; /* a message, or an atomic's result */
	bool buffer_with_device; /* it must be synced back to the CPU */
};

struct rdmareg_send_entry {
	struct ib_cqe cqe;
	struct rdmareg_send_entry *next;
	struct rdmareg_prepared_op op;
	struct rdmareg_completion completion;
	bool finished; /* completion is final; cleared when the entry is refilled */
};

static inline bool rdmareg_signalled(const struct ib_send_wr *wr)
{
	return wr->send_flags & IB_SEND_SIGNALED;
}

/*
 * A ring of operations. Four cursors follow each other round the ring, and divide
 * its entries by state:
 *
 *   from to_reap to to_complete   completed, and waiting to be reaped
 *   from to_complete to to_post   posted to the device
 *   from to_post to to_fill       held back until the QP is connected
 *   from to_fill to to_reap       free
 */
struct rdmareg_send_queue {
	struct rdmareg_send_entry *entries;
	unsigned int depth;
	wait_queue_head_t wait;

	struct mutex submit_lock; /* guards this group and the free entries */
	struct rdmareg_send_entry *to_fill;
	bool after_read; /* the last operation was a read or an atomic */

	struct mutex post_lock; /* guards this group */
	struct rdmareg_send_entry *to_post;
	unsigned int held; /* entries that are held back */
	unsigned int held_signalled; /* how many of those are signalled */
	bool open; /* the QP can take work requests */
	bool run_cut; /* a failed post left unsignalled requests last on the QP */

	struct mutex reap_lock; /* guards to_reap and the completed entries */
	struct rdmareg_send_entry *to_reap;

	/* The endpoint's lock guards this group. */
	struct rdmareg_send_entry *to_complete;
	unsigned int pending; /* operations that are submitted and not reaped */
	unsigned int completed; /* how many of those have completed */
	unsigned int posted; /* signalled requests that have not completed */
	unsigned int wake_at; /* the fewest completions that a waiter wants */
};

/* Until the endpoint ends, each entry is either posted or holds a message. */
struct rdmareg_receive_queue {
	struct rdmareg_receive_entry *entries;
	unsigned int depth;
	wait_queue_head_t wait;
	/* Held while the first message is copied out, so that it stays first. */
	struct mutex take_lock;

	/* The endpoint's lock guards this group. */
	struct list_head messages;
	unsigned int posted; /* receives that have not completed */
};

/* What differs between a conn and a dgram. */
struct rdmareg_endpoint_ops {
	enum rdmareg_type type;
	/* Runs under stop_lock, after the last post and before the QP is drained. */
	void (*before_drain)(struct rdmareg_endpoint *ep);
	/*
	 * Destroys the QP, if there is one, and every other source of callbacks.
	 * Returns the error of a driver that refuses to destroy the QP.
	 */
	int (*destroy)(struct rdmareg_endpoint *ep);
};

/* The first member of a conn or dgram, which the endpoint's last put frees. */
struct rdmareg_endpoint {
	const struct rdmareg_endpoint_ops *ops;
	struct rdmareg_domain *domain;
	refcount_t refs;
	struct rdmareg_member member;
	struct rdmareg_charge charge;
	struct ib_cq *cq;

	/* These do not change once the endpoint is a member of its domain. */
	struct ib_qp *qp;
	u32 port;
	u32 max_message;
	unsigned long opcodes; /* RDMAREG_OP_BIT() of each allowed opcode */
	u32 qkey; /* only in a dgram */

	/* These do not change either, and only a conn uses them. */
	struct rdmareg_sockaddr local;
	struct rdmareg_sockaddr peer;
	u32 max_transfer; /* the longest read or write */
	bool iwarp;
	/* NULL on iWARP, which has no RNR timer. */
	struct rdmareg_backoff *backoff;
	struct rdmareg_watchdog *watchdog; /* NULL except on rxe */

	spinlock_t lock; /* guards this group; interrupt-safe */
	enum rdmareg_cause ended; /* why the endpoint ended, or 0 */
	bool stopped; /* writing it needs stop_lock too */
	struct rdmareg_notify notify;

	struct mutex stop_lock; /* held while the QP is set up or stopped */
	struct work_struct stop_work;
	wait_queue_head_t drain_wait; /* woken by completions after the end */

	struct rdmareg_send_queue send;
	struct rdmareg_receive_queue receive;
};

static inline bool rdmareg_endpoint_is_dgram(const struct rdmareg_endpoint *ep)
{
	return ep->ops->type == RDMAREG_TYPE_DGRAM;
}

#endif
