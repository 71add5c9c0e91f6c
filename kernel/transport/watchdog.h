/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_WATCHDOG_H
#define RDMAREG_TRANSPORT_WATCHDOG_H

#include <linux/workqueue.h>

struct rdmareg_endpoint;

/* Counters of a whole port. */
struct rdmareg_port_counts {
	u64 packets; /* received */
	u64 rnr_naks; /* received */
	u64 retries;
};

struct rdmareg_watchdog {
	struct delayed_work work;
	bool enabled; /* fixed before anything is posted */

	/* Under the endpoint's lock. */
	bool progress; /* an operation has finished since the last tick */
	bool expired; /* the next flushed operation reports a lost peer */

	/* The work's own: how things stood when progress was last seen. */
	unsigned long since;
	u32 psn;
	struct rdmareg_port_counts counts;
};

void rdmareg_watchdog_init(struct rdmareg_watchdog *watchdog);
/* Under the endpoint's lock, when operations are about to be posted. */
void rdmareg_watchdog_start(struct rdmareg_endpoint *ep);

#endif
