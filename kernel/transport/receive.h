/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_RECEIVE_H
#define RDMAREG_TRANSPORT_RECEIVE_H

#include <linux/mutex.h>
#include <linux/rdmareg.h>
#include <linux/sockptr.h>
#include <linux/wait.h>

struct rdmareg_endpoint;
struct rdmareg_receive_slot;

/* Until the endpoint ends, each slot is with the device or holds a message. */
struct rdmareg_receive_queue {
	struct rdmareg_receive_slot *slots;
	unsigned int depth;
	wait_queue_head_t wait;
	struct mutex take_lock; /* keeps the first message in its place */

	/* Under the endpoint's lock. */
	struct list_head messages;
	unsigned int posted; /* completions that the device owes */
};

void rdmareg_receive_init(struct rdmareg_receive_queue *rq);
int rdmareg_receive_alloc(struct rdmareg_endpoint *ep, unsigned int depth,
			  struct rdmareg_error *err);
void rdmareg_receive_free(struct rdmareg_endpoint *ep);

/* Posts every slot, once the QP has left its reset state. */
int rdmareg_receive_start(struct rdmareg_endpoint *ep,
			  struct rdmareg_error *err);

/* As rdmareg_dgram_receive(). On a conn, @sender has only the immediate. */
int rdmareg_receive(struct rdmareg_endpoint *ep, sockptr_t buf, size_t size,
		    struct rdmareg_sender *sender, int timeout_ms,
		    struct rdmareg_error *err);

#endif
