/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_RNR_BACKOFF_H
#define RDMAREG_TRANSPORT_RNR_BACKOFF_H

#include "endpoint-types.h"

/* How long a sender waits at first when it finds our receive queue full. */
#define RDMAREG_FIRST_RNR_TIMER IB_RNR_TIMER_001_28

struct rdmareg_backoff {
	struct rdmareg_endpoint *ep;
	struct delayed_work work;

	/* The endpoint's lock guards this group. */
	unsigned int level;
	bool taken; /* a message was taken since the work was queued */
	bool caught_up; /* the owner emptied the queue since the work ran */
};

void rdmareg_backoff_init(struct rdmareg_backoff *backoff,
			  struct rdmareg_endpoint *ep);
/* Call this after the endpoint has ended. It sleeps. */
void rdmareg_backoff_cancel(struct rdmareg_backoff *backoff);

/* Call this under the endpoint's lock when the last posted receive completes. */
void rdmareg_backoff_full(struct rdmareg_backoff *backoff);
/* Call this under the endpoint's lock when the owner takes a message. */
void rdmareg_backoff_taken(struct rdmareg_backoff *backoff);

#endif
