// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Submits operations and reaps their completions. ep->lock guards ep->pending,
 * ep->nr_pending, ep->nr_reapers and ep->blocking.
 *
 * Each submitted operation has a struct rr_pending, which holds a reference to
 * its region. The module gets that struct's address as the cookie. So when
 * several threads reap, each drops the regions of exactly the operations that
 * it returns.
 *
 * A blocking operation, such as rdmareg_conn_read(), must reap its own
 * completion. It starts only when no operation is pending and no thread is
 * reaping, so the next completion is its own. It holds the serial lock
 * (serial.c) until then, which keeps out later reapers and blocking operations.
 *
 * A child of fork() may inherit either lock in the held state, and would wait
 * forever. So a thread that finds a lock held first calls check_usable(). Its
 * query ioctl fails in a child, because the module accepts ioctls only from the
 * process that opened the descriptor.
 */
#include <stdlib.h>

#include "endpoint.h"

#define MAX_DEPTH 1024
#define OPS_ON_STACK 16

struct rr_pending {
	LIST_ENTRY(rr_pending) link;
	uint64_t cookie;
	struct rdmareg_region *region;
};

static struct rr_pending *pending_of(uint64_t cookie)
{
	return (struct rr_pending *)(uintptr_t)cookie;
}

void rr_queue_init(struct rr_endpoint *ep)
{
	TAILQ_INIT(&ep->waiters);
	pthread_mutex_init(&ep->lock, NULL);
	LIST_INIT(&ep->pending);
}

void rr_queue_destroy(struct rr_endpoint *ep)
{
	struct rr_pending *pending, *next;

	/*
	 * Only a child of fork() finds the lock held. The list may then be half
	 * updated, so leak it.
	 */
	if (pthread_mutex_trylock(&ep->lock))
		return;
	pthread_mutex_unlock(&ep->lock);

	for (pending = LIST_FIRST(&ep->pending); pending; pending = next) {
		next = LIST_NEXT(pending, link);
		rr_region_drop(pending->region);
		free(pending);
	}
	pthread_mutex_destroy(&ep->lock);
}

/* Fails in a child of fork(), and after the device was removed. */
static int check_usable(struct rr_endpoint *ep)
{
	struct rdmareg_endpoint_info info;

	return rr_query(ep->domain->fd, RDMAREG_IOC_QUERY_ENDPOINT, ep->handle,
			&info, sizeof(info));
}

static int lock_queue(struct rr_endpoint *ep)
{
	int ret;

	if (!pthread_mutex_trylock(&ep->lock))
		return 0;
	ret = check_usable(ep);
	if (!ret)
		pthread_mutex_lock(&ep->lock);
	return ret;
}

/* Called with ep->lock held. */
static int lock_serial(struct rr_endpoint *ep, int *timeout_ms, bool restart)
{
	int ret = ep->serial_locked ? check_usable(ep) : 0;

	return ret ?: rr_serial_lock(ep, timeout_ms, restart);
}

static int submit(struct rr_endpoint *ep, const struct rdmareg_ioc_op *ops,
		  unsigned int count)
{
	struct rdmareg_ioc_submit cmd = {
		.hdr.handle = ep->handle,
		.ops = { (uintptr_t)ops, count, sizeof(*ops) },
	};

	return rr_ioctl(ep->domain->fd, RDMAREG_IOC_SUBMIT, &cmd.hdr,
			sizeof(cmd));
}

static int reap(struct rr_endpoint *ep, struct rdmareg_completion *completions,
		unsigned int min, unsigned int max, int timeout_ms,
		uint32_t flags)
{
	struct rdmareg_ioc_reap cmd = {
		.hdr.flags = flags,
		.hdr.handle = ep->handle,
		.completions = { (uintptr_t)completions, max,
				 sizeof(*completions) },
		.min = min,
		.timeout_ms = timeout_ms,
	};

	return rr_ioctl(ep->domain->fd, RDMAREG_IOC_REAP, &cmd.hdr, sizeof(cmd)) ?:
		       (int)cmd.out_count;
}

static int prepare(struct rr_endpoint *ep, const struct rdmareg_op *op,
		   struct rdmareg_ioc_op *out)
{
	struct rr_pending *pending;
	int ret = rr_op_convert(ep, op, out);

	if (ret)
		return ret;
	pending = malloc(sizeof(*pending));
	if (!pending)
		return rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	pending->cookie = op->cookie;
	pending->region = op->region;
	out->cookie = (uintptr_t)pending;
	return 0;
}

/*
 * ep->lock keeps a reaper from freeing an operation before it is on the list.
 */
static int submit_and_list(struct rr_endpoint *ep,
			   const struct rdmareg_ioc_op *ops, unsigned int count)
{
	int ret = lock_queue(ep);

	if (ret)
		return ret;
	ret = submit(ep, ops, count);
	for (unsigned int i = 0; !ret && i < count; i++) {
		struct rr_pending *pending = pending_of(ops[i].cookie);

		if (pending->region)
			rr_ref(&pending->region->refs);
		LIST_INSERT_HEAD(&ep->pending, pending, link);
		ep->nr_pending++;
	}
	pthread_mutex_unlock(&ep->lock);
	return ret;
}

int rr_queue_submit(struct rr_endpoint *ep, const struct rdmareg_op *ops,
		    unsigned int count)
{
	struct rdmareg_ioc_op few[OPS_ON_STACK], *converted = few;
	unsigned int ready;
	int ret;

	if (!ep)
		return rr_missing_endpoint();
	if (!ops && count)
		return rr_missing("ops");
	if (count > MAX_DEPTH)
		return rr_fail(RDMAREG_CAUSE_BAD_DEPTH, count, MAX_DEPTH);
	if (count > OPS_ON_STACK) {
		converted = malloc(count * sizeof(*converted));
		if (!converted)
			return rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	}

	for (ready = 0; ready < count; ready++) {
		ret = prepare(ep, &ops[ready], &converted[ready]);
		if (ret) {
			rr_fail_index(ready);
			goto out;
		}
	}
	ret = submit_and_list(ep, count ? converted : NULL, count);
out:
	while (ret && ready--)
		free(pending_of(converted[ready].cookie));
	if (converted != few)
		free(converted);
	return ret;
}

/*
 * If a blocking operation is running, waits for it to end. With a NULL
 * @timeout_ms, returns 1 instead of waiting.
 */
static int begin_reap(struct rr_endpoint *ep, int *timeout_ms)
{
	int ret = lock_queue(ep);

	if (ret)
		return ret;
	if (ep->blocking && !timeout_ms) {
		ret = check_usable(ep) ?: 1;
	} else if (ep->blocking) {
		ret = lock_serial(ep, timeout_ms, false);
		if (!ret)
			rr_serial_unlock(ep);
	}
	if (!ret)
		ep->nr_reapers++;
	pthread_mutex_unlock(&ep->lock);
	return ret;
}

/*
 * A completion with a zero cookie belongs to a blocking operation that gave up
 * waiting for it. Such an operation has no struct rr_pending.
 */
static void end_reap(struct rr_endpoint *ep,
		     struct rdmareg_completion *completions, int count)
{
	pthread_mutex_lock(&ep->lock);
	ep->nr_reapers--;
	for (int i = 0; i < count; i++) {
		struct rr_pending *pending = pending_of(completions[i].cookie);

		if (!pending)
			continue;
		LIST_REMOVE(pending, link);
		ep->nr_pending--;
	}
	pthread_mutex_unlock(&ep->lock);

	/* A region's release callback may use the endpoint, so hold no lock. */
	for (int i = 0; i < count; i++) {
		struct rr_pending *pending = pending_of(completions[i].cookie);

		if (!pending)
			continue;
		completions[i].cookie = pending->cookie;
		rr_region_drop(pending->region);
		free(pending);
	}
}

int rr_queue_reap(struct rr_endpoint *ep,
		  struct rdmareg_completion *completions, unsigned int min,
		  unsigned int max, int timeout_ms)
{
	int ret;

	if (!ep)
		return rr_missing_endpoint();
	if (!completions && max)
		return rr_missing("completions");

	/* With @min 0 the call must not block, even for the serial lock. */
	ret = begin_reap(ep, min ? &timeout_ms : NULL);
	if (ret)
		return ret < 0 ? ret : 0;
	ret = reap(ep, completions, min, max, timeout_ms, 0);
	end_reap(ep, completions, max ? ret : 0);
	return ret;
}

static int begin_blocking(struct rr_endpoint *ep,
			  const struct rdmareg_ioc_op *op, int *timeout_ms)
{
	int ret = lock_queue(ep);

	if (ret)
		return ret;
	ret = lock_serial(ep, timeout_ms, true);
	if (ret)
		goto unlock;
	if (ep->nr_pending)
		ret = check_usable(ep) ?:
			      rr_fail(RDMAREG_CAUSE_QUEUE_BUSY, ep->nr_pending,
				      0);
	else if (ep->nr_reapers)
		ret = check_usable(ep) ?:
					 rr_fail_because(RDMAREG_CAUSE_QUEUE_BUSY,
							 "another thread is reaping");
	else
		ret = submit(ep, op, 1);
	ep->blocking = !ret;
	if (ret)
		rr_serial_unlock(ep);
unlock:
	pthread_mutex_unlock(&ep->lock);
	return ret;
}

/*
 * Shuts the endpoint down after a failed wait, without changing the last error.
 */
static void shut_down_quietly(struct rr_endpoint *ep)
{
	struct rdmareg_error ignored;

	rr_try_handle(ep->domain->fd, RDMAREG_IOC_SHUTDOWN, ep->handle,
		      &ignored);
}

static int completion_result(const struct rdmareg_completion *done)
{
	struct rdmareg_error details = {
		.cause = done->cause,
		.value = done->cause == RDMAREG_CAUSE_DEVICE_FAILED ?
				 (uint32_t)-done->error :
				 done->status,
	};

	return done->error ? rr_fail_details(&details, -done->error) : 0;
}

static int finish_blocking(struct rr_endpoint *ep, uint64_t *value,
			   int timeout_ms)
{
	struct rdmareg_completion done = {};
	int ret = reap(ep, &done, 1, 1, timeout_ms, RDMAREG_REAP_RESTART);

	if (ret < 0) {
		struct rdmareg_error details = *rdmareg_last_details();

		shut_down_quietly(ep);
		reap(ep, &done, 0, 1, 0, 0);
		rr_fail_details(&details, -ret);
	} else {
		ret = completion_result(&done);
	}
	if (!ret && value)
		*value = done.value;

	pthread_mutex_lock(&ep->lock);
	ep->blocking = false;
	rr_serial_unlock(ep);
	pthread_mutex_unlock(&ep->lock);
	return ret;
}

int rr_queue_run(struct rr_endpoint *ep, const struct rdmareg_op *op,
		 uint64_t *value, int timeout_ms)
{
	struct rdmareg_ioc_op converted;
	int ret, left_ms = timeout_ms;

	if (!ep)
		return rr_missing_endpoint();
	if (!timeout_ms)
		return rr_fail(RDMAREG_CAUSE_ZERO_TIMEOUT, 0, 0);
	ret = rr_op_convert(ep, op, &converted);
	if (ret)
		return ret;

	ret = begin_blocking(ep, &converted, &left_ms) ?:
		      finish_blocking(ep, value, left_ms);
	if (ret && rdmareg_last_cause() == RDMAREG_CAUSE_TIMEOUT)
		rr_fail(RDMAREG_CAUSE_TIMEOUT, 0, timeout_ms);
	return ret;
}
