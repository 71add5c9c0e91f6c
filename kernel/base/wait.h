/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_WAIT_H
#define RDMAREG_BASE_WAIT_H

#include <linux/jiffies.h>
#include <linux/rdmareg.h>
#include <linux/wait.h>

/* One call's time limit, which may be spent on several waits. */
struct rdmareg_timeout {
	int ms; /* negative for no limit */
	unsigned long expires; /* jiffies */
};

static inline struct rdmareg_timeout rdmareg_timeout(int ms)
{
	struct rdmareg_timeout timeout = { ms, jiffies };

	/* The current tick is partly over, and a wait must not end early. */
	if (ms > 0)
		timeout.expires += msecs_to_jiffies(ms) + 1;
	return timeout;
}

/* Returns the time that is left in jiffies, for schedule_timeout(). */
static inline long rdmareg_timeout_left(const struct rdmareg_timeout *timeout)
{
	if (timeout->ms < 0)
		return MAX_SCHEDULE_TIMEOUT;
	return max_t(long, timeout->expires - jiffies, 0);
}

/* Fails if the time is up or a signal is pending. */
int rdmareg_may_wait(const struct rdmareg_timeout *timeout,
		     struct rdmareg_error *err);

/*
 * Sleeps on @wq until @ready(@arg), which must not sleep. Fails on the timeout,
 * on a signal, and when the device of @domain (may be NULL) is being removed.
 */
int rdmareg_wait(struct rdmareg_domain *domain, wait_queue_head_t *wq,
		 bool (*ready)(void *arg), void *arg,
		 struct rdmareg_timeout *timeout, struct rdmareg_error *err);

#endif
