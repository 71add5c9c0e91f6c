/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_BACKOFF_H
#define RDMAREG_TRANSPORT_BACKOFF_H

#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

/* How long a sender waits at first when it finds our receive queue full. */
#define RDMAREG_FIRST_RNR_TIMER IB_RNR_TIMER_001_28

struct rdmareg_endpoint;

/* The fields are under the endpoint's lock. */
struct rdmareg_backoff {
	struct delayed_work work;
	unsigned int level;
	bool taken; /* a message was taken since the work was queued */
	bool caught_up; /* the owner emptied the queue since the work ran */
};

void rdmareg_backoff_init(struct rdmareg_backoff *backoff);
/* Under the endpoint's lock: the last free slot was filled; a message was taken. */
void rdmareg_backoff_full(struct rdmareg_endpoint *ep);
void rdmareg_backoff_taken(struct rdmareg_endpoint *ep);

#endif
