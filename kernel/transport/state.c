// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Ending an endpoint, and telling its owner and its waiters what has happened.
 * ep->lock guards the state. endpoint-types.h describes the steps of a teardown.
 */
#include <trace/events/rdmareg.h>

#include "../base/error.h"
#include "state.h"

/* How long a wait may run past its timeout while an ended endpoint's receives flush. */
#define RECEIVE_FLUSH_MS 1000

enum rdmareg_cause rdmareg_status_cause(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_WR_FLUSH_ERR:
		return RDMAREG_CAUSE_FLUSHED;
	case IB_WC_REM_ACCESS_ERR:
		return RDMAREG_CAUSE_REMOTE_ACCESS;
	case IB_WC_RETRY_EXC_ERR:
		return RDMAREG_CAUSE_UNREACHABLE;
	default:
		return RDMAREG_CAUSE_TRANSFER_FAILED;
	}
}

enum rdmareg_cause rdmareg_post_cause(const struct rdmareg_endpoint *ep,
				      int ret)
{
	if (ret == -ENOTCONN &&
	    rdmareg_has_quirk(ep->domain,
			      RDMAREG_QUIRK_CLOSE_LOOKS_LIKE_FAILURE))
		return RDMAREG_CAUSE_ENDED;
	return RDMAREG_CAUSE_TRANSFER_FAILED;
}

void rdmareg_endpoint_notify(struct rdmareg_endpoint *ep)
{
	lockdep_assert_held(&ep->lock);

	if (ep->ended)
		wake_up(&ep->drain_wait);
	if (ep->notify.fn)
		ep->notify.fn(ep->notify.context);
}

static void endpoint_set_ended(struct rdmareg_endpoint *ep,
			       enum rdmareg_cause cause)
{
	WRITE_ONCE(ep->ended, cause);
	if (READ_ONCE(ep->member.id))
		trace_rdmareg_endpoint_end(ep, cause);
}

void rdmareg_endpoint_end_locked(struct rdmareg_endpoint *ep,
				 enum rdmareg_cause cause)
{
	lockdep_assert_held(&ep->lock);

	/* A flush shows that the QP has failed, but not why. */
	if (cause == RDMAREG_CAUSE_FLUSHED)
		cause = RDMAREG_CAUSE_ENDED;
	if (ep->ended) {
		if (ep->ended == RDMAREG_CAUSE_ENDED && !ep->stopped &&
		    cause != RDMAREG_CAUSE_ENDED)
			endpoint_set_ended(ep, cause);
		wake_up(&ep->drain_wait);
		return;
	}
	endpoint_set_ended(ep, cause);
	queue_work(rdmareg_wq, &ep->stop_work);
	wake_up_all(&ep->send.wait);
	wake_up_all(&ep->receive.wait);
	rdmareg_endpoint_notify(ep);
}

void rdmareg_endpoint_end(struct rdmareg_endpoint *ep, enum rdmareg_cause cause)
{
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	rdmareg_endpoint_end_locked(ep, cause);
	spin_unlock_irqrestore(&ep->lock, flags);
}

void rdmareg_endpoint_qp_event(struct ib_event *event, void *context)
{
	struct rdmareg_endpoint *ep = context;

	switch (event->event) {
	case IB_EVENT_QP_ACCESS_ERR:
		/* Let the NAK leave first. The flushed receives will end the endpoint. */
		if (rdmareg_has_quirk(ep->domain,
				      RDMAREG_QUIRK_ACCESS_EVENT_BEFORE_NAK))
			break;
		fallthrough;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
		rdmareg_endpoint_end(ep, RDMAREG_CAUSE_ENDED);
		break;
	default:
		break;
	}
}

int rdmareg_endpoint_fail(const struct rdmareg_endpoint *ep,
			  struct rdmareg_error *err)
{
	if (rdmareg_domain_removed(ep->domain))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED);
	return rdmareg_fail(err, RDMAREG_CAUSE_ENDED);
}

struct endpoint_waiter {
	struct rdmareg_endpoint *ep;
	bool (*has)(struct rdmareg_endpoint *ep, unsigned int count);
	unsigned int count;
	bool satisfied;
};

static bool endpoint_wait_is_over(void *arg)
{
	struct endpoint_waiter *waiter = arg;
	struct rdmareg_endpoint *ep = waiter->ep;
	unsigned long flags;
	bool over;

	spin_lock_irqsave(&ep->lock, flags);
	waiter->satisfied = waiter->has(ep, waiter->count);
	over = waiter->satisfied || ep->stopped;
	spin_unlock_irqrestore(&ep->lock, flags);
	return over;
}

int rdmareg_endpoint_wait(struct rdmareg_endpoint *ep, wait_queue_head_t *wq,
			  bool (*has)(struct rdmareg_endpoint *ep,
				      unsigned int count),
			  unsigned int count, struct rdmareg_timeout *timeout,
			  struct rdmareg_error *err)
{
	struct endpoint_waiter waiter = { .ep = ep,
					  .has = has,
					  .count = count };
	struct rdmareg_error why;
	int ret;

	/*
	 * Give up only once the endpoint has stopped. After it has merely ended, the
	 * CQ may still deliver completions and messages.
	 */
	ret = rdmareg_wait(ep->domain, wq, endpoint_wait_is_over, &waiter,
			   timeout, &why);
	/*
	 * With no send outstanding, an endpoint that has ended stops at once. Wait for
	 * that, so that the caller hears of the end and not of a timeout.
	 */
	if (ret == -ETIMEDOUT && READ_ONCE(ep->ended) &&
	    !READ_ONCE(ep->send.posted)) {
		struct rdmareg_timeout flush =
			rdmareg_timeout(RECEIVE_FLUSH_MS);

		ret = rdmareg_wait(ep->domain, wq, endpoint_wait_is_over,
				   &waiter, &flush, NULL);
	}
	if (ret)
		return rdmareg_fail_as(err, &why);
	return waiter.satisfied ? 0 : rdmareg_endpoint_fail(ep, err);
}

u32 rdmareg_endpoint_events(struct rdmareg_endpoint *ep)
{
	/* Pairs with endpoint_stop(), so whoever sees the end sees the last message. */
	u32 events = smp_load_acquire(&ep->stopped) ? RDMAREG_EVENT_ENDED : 0;

	if (READ_ONCE(ep->send.completed))
		events |= RDMAREG_EVENT_COMPLETION;
	if (!list_empty(&ep->receive.messages))
		events |= RDMAREG_EVENT_MESSAGE;
	return events;
}
