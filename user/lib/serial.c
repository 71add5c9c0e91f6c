// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An endpoint's serial lock, which serializes its blocking operations. It is a
 * FIFO lock with a timeout, and ep->lock guards its state.
 *
 * Each waiter sleeps on its own timerfd, which fires at the waiter's deadline
 * or when the lock is handed to it. read() on a timerfd honours SA_RESTART,
 * which a timed wait on a semaphore or any other futex does not.
 */
#include <poll.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "endpoint.h"

#define NSEC_PER_MSEC 1000000LL
#define NSEC_PER_SEC 1000000000LL

struct rr_waiter {
	TAILQ_ENTRY(rr_waiter) link;
	int timer;
	bool has_lock;
};

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static void fire_at(int timer, int64_t ns)
{
	struct itimerspec when = {
		.it_value = { ns / NSEC_PER_SEC, ns % NSEC_PER_SEC },
	};

	timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

/* Returns false if a signal handler ended the wait. */
static bool sleep_on(int timer, bool restart)
{
	struct pollfd fired = { .fd = timer, .events = POLLIN };
	uint64_t count;

	if (restart)
		return read(timer, &count, sizeof(count)) > 0;
	return poll(&fired, 1, -1) > 0;
}

int rr_serial_lock(struct rr_endpoint *ep, int *timeout_ms, bool restart)
{
	struct rr_waiter waiter = {};
	int64_t deadline, left;
	bool fired;

	if (!ep->serial_locked) {
		ep->serial_locked = true;
		return 0;
	}

	waiter.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (waiter.timer < 0)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	deadline = now_ns() + *timeout_ms * NSEC_PER_MSEC;
	if (*timeout_ms >= 0)
		fire_at(waiter.timer, deadline);

	TAILQ_INSERT_TAIL(&ep->waiters, &waiter, link);
	pthread_mutex_unlock(&ep->lock);
	fired = sleep_on(waiter.timer, restart);
	pthread_mutex_lock(&ep->lock);
	TAILQ_REMOVE(&ep->waiters, &waiter, link);
	close(waiter.timer);

	if (!fired) {
		if (waiter.has_lock)
			rr_serial_unlock(ep);
		return rr_fail(RDMAREG_CAUSE_INTERRUPTED, 0, 0);
	}
	if (!waiter.has_lock)
		return rr_fail(RDMAREG_CAUSE_TIMEOUT, 0, *timeout_ms);
	if (*timeout_ms > 0) {
		left = (deadline - now_ns()) / NSEC_PER_MSEC;
		*timeout_ms = left > 0 ? (int)left + 1 : 1;
	}
	return 0;
}

void rr_serial_unlock(struct rr_endpoint *ep)
{
	struct rr_waiter *next = TAILQ_FIRST(&ep->waiters);

	ep->serial_locked = next;
	if (next) {
		next->has_lock = true;
		fire_at(next->timer, 1);
	}
}
