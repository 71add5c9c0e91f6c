/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_SEND_H
#define RDMAREG_TRANSPORT_SEND_H

#include <linux/mutex.h>
#include <linux/wait.h>

#include "op.h"

struct rdmareg_send_slot {
	struct ib_cqe cqe;
	struct rdmareg_send_slot *next;
	struct rdmareg_work work;
	struct rdmareg_completion completion;
	bool finished; /* but not yet counted as completed */
	bool settled; /* finished at some time since it was filled */
};

static inline bool rdmareg_signalled(const struct ib_send_wr *wr)
{
	return wr->send_flags & IB_SEND_SIGNALED;
}

/*
 * A ring of operations. Four cursors follow each other round it, and the slots
 * from each to the next are in one state:
 *
 *   to_reap -> completed -> to_complete -> with the device -> to_post ->
 *   held back -> to_fill -> free -> to_reap
 */
struct rdmareg_send_queue {
	struct rdmareg_send_slot *slots;
	unsigned int depth;
	wait_queue_head_t wait;

	struct mutex submit_lock; /* guards these two and the free slots */
	struct rdmareg_send_slot *to_fill;
	bool after_read; /* the last operation was a read or an atomic */

	struct mutex post_lock; /* guards these four */
	struct rdmareg_send_slot *to_post;
	unsigned int held;
	unsigned int held_signals; /* those of them that are signalled */
	bool open;

	struct mutex reap_lock; /* guards to_reap and the completed slots */
	struct rdmareg_send_slot *to_reap;

	/* Under the endpoint's lock. */
	struct rdmareg_send_slot *to_complete;
	unsigned int pending; /* submitted and not reaped */
	unsigned int completed; /* of those */
	unsigned int posted; /* signalled ones that the device owes */
	unsigned int wake_at; /* the fewest that a waiter wants */
};

/* Where a batch of operations comes from. */
struct rdmareg_op_source {
	/*
	 * Gives an operation that passed rdmareg_op_check(), with a reference to
	 * its region and its address, and its message as @data.
	 */
	int (*fetch)(struct rdmareg_op_source *source,
		     const struct rdmareg_endpoint *ep, unsigned int index,
		     struct rdmareg_op *op, sockptr_t *data,
		     struct rdmareg_error *err);
};

/* Where a batch of completions goes. After a failure, none is consumed. */
struct rdmareg_completion_sink {
	int (*store)(struct rdmareg_completion_sink *sink, unsigned int index,
		     const struct rdmareg_completion *completion,
		     struct rdmareg_error *err);
};

void rdmareg_send_init(struct rdmareg_send_queue *sq);
int rdmareg_send_alloc(struct rdmareg_endpoint *ep, unsigned int depth,
		       struct rdmareg_error *err);
void rdmareg_send_free(struct rdmareg_endpoint *ep);

/* Operations are held back until this says that the QP can carry them. */
void rdmareg_send_open(struct rdmareg_endpoint *ep);
/* Once the endpoint has ended: when this returns, nothing more is posted. */
void rdmareg_send_close(struct rdmareg_endpoint *ep);
void rdmareg_send_done(struct ib_cq *cq, struct ib_wc *wc);
/* Completes what the device never will. Under the endpoint's lock. */
void rdmareg_send_flush(struct rdmareg_endpoint *ep);

/* Counts the operations under way on the first region from *@index on. */
bool rdmareg_send_holder(struct rdmareg_endpoint *ep, u32 *index,
			 struct rdmareg_holder *holder);

/* As rdmareg_conn_submit() and rdmareg_conn_reap(). */
int rdmareg_submit(struct rdmareg_endpoint *ep,
		   struct rdmareg_op_source *source, unsigned int count,
		   struct rdmareg_error *err);
int rdmareg_reap(struct rdmareg_endpoint *ep,
		 struct rdmareg_completion_sink *sink, unsigned int min,
		 unsigned int max, int timeout_ms, struct rdmareg_error *err);

#endif
