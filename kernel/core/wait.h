/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_WAIT_H
#define RDMAREG_CORE_WAIT_H

#include <linux/jiffies.h>
#include <linux/rdmareg.h>
#include <linux/wait.h>

/* One call's time limit, which may be spent on several waits. */
struct rdmareg_timeout {
	int ms;
	long left; /* jiffies */
};

static inline struct rdmareg_timeout rdmareg_timeout(int ms)
{
	struct rdmareg_timeout timeout = { ms, MAX_SCHEDULE_TIMEOUT };

	/* The current tick is partly over, and a wait must not end early. */
	if (ms >= 0)
		timeout.left = ms ? msecs_to_jiffies(ms) + 1 : 0;
	return timeout;
}

/*
 * Sleeps on @wq until @ready(@arg), which must not sleep. Fails on the timeout,
 * on a signal, and when the device of @domain (may be NULL) is being removed.
 */
int rdmareg_wait(struct rdmareg_domain *domain, wait_queue_head_t *wq,
		 bool (*ready)(void *arg), void *arg,
		 struct rdmareg_timeout *timeout, struct rdmareg_error *err);

#endif
