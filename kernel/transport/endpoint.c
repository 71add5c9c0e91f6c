// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of an endpoint; endpoint.h has the states and the locks. */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/device.h"
#include "../base/error.h"
#include "endpoint.h"

#define DEFAULT_DEPTH 64
#define DEFAULT_RECEIVE_DEPTH 16
#define DEFAULT_MESSAGE SZ_1K
#define MAX_DEPTH 1024

/* For a borrower of the QP: one registration, and ib_drain_qp() if it fails. */
#define SPARE_SENDS 2
#define SPARE_RECEIVES 1

#define DRAIN_TIMEOUT_MS 30000
#define DRAIN_STEP_MS 100
/* How long any call may wait for a flush that depends on no peer. */
#define FLUSH_WAIT_MS 1000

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

enum rdmareg_cause rdmareg_post_cause(int ret)
{
	/* siw says so while its connection closes. */
	return ret == -ENOTCONN ? RDMAREG_CAUSE_ENDED :
				  RDMAREG_CAUSE_TRANSFER_FAILED;
}

void rdmareg_endpoint_notify(struct rdmareg_endpoint *ep)
{
	lockdep_assert_held(&ep->lock);

	if (unlikely(ep->ended))
		wake_up(&ep->drain_wait);
	if (ep->notify.fn)
		ep->notify.fn(ep->notify.context);
}

static void set_ended(struct rdmareg_endpoint *ep, enum rdmareg_cause cause)
{
	WRITE_ONCE(ep->ended, cause);
	if (READ_ONCE(ep->member.id))
		trace_rdmareg_endpoint_end(ep, cause);
}

void rdmareg_endpoint_end_locked(struct rdmareg_endpoint *ep,
				 enum rdmareg_cause cause)
{
	lockdep_assert_held(&ep->lock);

	/* A flush shows that the QP has failed, and not why. */
	if (cause == RDMAREG_CAUSE_FLUSHED)
		cause = RDMAREG_CAUSE_ENDED;
	if (ep->ended) {
		if (ep->ended == RDMAREG_CAUSE_ENDED && !ep->stopped &&
		    cause != RDMAREG_CAUSE_ENDED)
			set_ended(ep, cause);
		wake_up(&ep->drain_wait);
		return;
	}
	set_ended(ep, cause);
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
	switch (event->event) {
	case IB_EVENT_QP_ACCESS_ERR:
		/* Then the flush of the receives ends it, once the peer knows. */
		if (rdmareg_has_quirk(((struct rdmareg_endpoint *)context)->domain,
				      RDMAREG_QUIRK_ACCESS_EVENT_BEFORE_NAK))
			break;
		fallthrough;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
		rdmareg_endpoint_end(context, RDMAREG_CAUSE_ENDED);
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

static bool wait_idle(struct rdmareg_endpoint *ep, bool receives,
		      unsigned int ms)
{
	long left;

	spin_lock_irq(&ep->lock);
	left = wait_event_lock_irq_timeout(ep->drain_wait,
					   !ep->send.posted &&
						   !(receives &&
						     ep->receive.posted),
					   ep->lock, msecs_to_jiffies(ms));
	spin_unlock_irq(&ep->lock);
	return left;
}

void rdmareg_endpoint_linger(struct rdmareg_endpoint *ep, unsigned int ms)
{
	if (!rdmareg_domain_failed(ep->domain))
		wait_idle(ep, false, ms);
}

/*
 * Every batch ends in a signalled request, so counting those is enough.
 * ib_drain_qp() would post an RDMA WRITE, which a UD QP refuses, and has no time
 * limit.
 */
static void drain(struct rdmareg_endpoint *ep)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	int ret = ib_modify_qp(ep->qp, &attr, IB_QP_STATE);
	struct rdmareg_domain *domain = ep->domain;
	unsigned int waited;

	for (waited = 0; waited < DRAIN_TIMEOUT_MS; waited += DRAIN_STEP_MS) {
		/* A device that has failed must not hold up its own removal. */
		bool hopeless = rdmareg_domain_failed(domain);

		if (wait_idle(ep, true, hopeless && ret ? 0 : DRAIN_STEP_MS))
			return;
		if (hopeless || (ret && rdmareg_domain_removed(domain)))
			break;
	}
	/* The buffers outlive the QP, so a late completion does no harm. */
	rdmareg_domain_set_failed(domain);
	ibdev_warn_ratelimited(domain->device,
			       "rdmareg: QP %u was not flushed (%d)\n",
			       ep->qp->qp_num, ret);
}

static void stop(struct rdmareg_endpoint *ep)
{
	/* A driver's recovery can wait for this, and the verbs allocate. */
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&ep->stop_lock);
	if (!ep->stopped) {
		rdmareg_send_close(ep);
		if (ep->qp) {
			ep->ops->hang_up(ep);
			drain(ep);
		}
		spin_lock_irq(&ep->lock);
		rdmareg_send_flush(ep);
		/* Pairs with rdmareg_endpoint_events(). */
		smp_store_release(&ep->stopped, true);
		wake_up_all(&ep->send.wait);
		wake_up_all(&ep->receive.wait);
		rdmareg_endpoint_notify(ep);
		spin_unlock_irq(&ep->lock);
	}
	mutex_unlock(&ep->stop_lock);
	memalloc_noio_restore(noio);
}

static void stop_work(struct work_struct *work)
{
	stop(container_of(work, struct rdmareg_endpoint, stop_work));
}

void rdmareg_endpoint_shutdown(struct rdmareg_endpoint *ep)
{
	rdmareg_endpoint_end(ep, RDMAREG_CAUSE_ENDED);
	stop(ep);
}

void rdmareg_endpoint_close(struct rdmareg_endpoint *ep)
{
	rdmareg_endpoint_shutdown(ep);
	spin_lock_irq(&ep->lock);
	ep->notify.fn = NULL;
	spin_unlock_irq(&ep->lock);
}

static void free_endpoint(struct rdmareg_endpoint *ep)
{
	unsigned int noio = memalloc_noio_save();
	int ret = ep->ops->destroy_qp(ep);

	if (ret) {
		/* The QP may still use the CQ and the buffers, so they stay. */
		rdmareg_pd_keep_for_qp(ep->domain->pd_owner, ret);
	} else {
		if (ep->cq)
			ib_free_cq(ep->cq);
		rdmareg_receive_free(ep);
		rdmareg_send_free(ep);
		mutex_destroy(&ep->stop_lock);
		kfree(ep);
	}
	memalloc_noio_restore(noio);
}

void rdmareg_endpoint_put(struct rdmareg_endpoint *ep)
{
	struct rdmareg_domain *domain = ep->domain;
	struct rdmareg_charge charge;

	might_sleep();
	if (!refcount_dec_and_test(&ep->refs))
		return;

	rdmareg_endpoint_close(ep);
	cancel_work_sync(&ep->stop_work);
	cancel_delayed_work_sync(&ep->backoff.work);
	cancel_delayed_work_sync(&ep->watchdog.work);
	if (ep->member.id) {
		trace_rdmareg_endpoint_free(ep, ep->ended);
		rdmareg_member_remove(ep->domain, &ep->member);
	}
	charge = ep->charge;
	free_endpoint(ep);
	rdmareg_uncharge(&charge);
	rdmareg_domain_put(domain);
}

void rdmareg_endpoint_destroy(struct rdmareg_endpoint *ep)
{
	rdmareg_endpoint_close(ep);
	rdmareg_endpoint_put(ep);
}

struct waiter {
	struct rdmareg_endpoint *ep;
	bool (*has)(struct rdmareg_endpoint *ep, unsigned int count);
	unsigned int count;
	bool satisfied;
};

static bool wait_is_over(void *arg)
{
	struct waiter *waiter = arg;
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
	struct waiter waiter = { .ep = ep, .has = has, .count = count };
	struct rdmareg_error why;
	int ret;

	/* Between the end and the stop, the CQ may still hold what is wanted. */
	ret = rdmareg_wait(ep->domain, wq, wait_is_over, &waiter, timeout,
			   &why);
	if (ret == -ETIMEDOUT && READ_ONCE(ep->ended) &&
	    !READ_ONCE(ep->send.posted)) {
		struct rdmareg_timeout flush = rdmareg_timeout(FLUSH_WAIT_MS);

		ret = rdmareg_wait(ep->domain, wq, wait_is_over, &waiter,
				   &flush, NULL);
	}
	if (ret)
		return rdmareg_fail_as(err, &why);
	return waiter.satisfied ? 0 : rdmareg_endpoint_fail(ep, err);
}

u32 rdmareg_endpoint_events(struct rdmareg_endpoint *ep)
{
	/* Pairs with stop(): the end is never seen without the last message. */
	u32 events = smp_load_acquire(&ep->stopped) ? RDMAREG_EVENT_ENDED : 0;

	if (READ_ONCE(ep->send.completed))
		events |= RDMAREG_EVENT_COMPLETION;
	if (!list_empty(&ep->receive.messages))
		events |= RDMAREG_EVENT_MESSAGE;
	return events;
}

void rdmareg_endpoint_query(struct rdmareg_endpoint *ep,
			    struct rdmareg_endpoint_info *info)
{
	*info = (struct rdmareg_endpoint_info){
		.local = ep->local,
		.peer = ep->peer,
		.qpn = ep->qp->qp_num,
		.qkey = ep->qkey,
		.port = ep->port,
		.depth = ep->send.depth,
		.max_message = ep->max_message,
		.pending = READ_ONCE(ep->send.pending),
		.ended = READ_ONCE(ep->ended),
	};
	strscpy(info->device, ep->domain->device->name, sizeof(info->device));
}

static void describe(struct rdmareg_member *member, struct rdmareg_entry *entry)
{
	rdmareg_endpoint_query(container_of(member, struct rdmareg_endpoint,
					    member),
			       &entry->info.endpoint);
	if (!(entry->flags & RDMAREG_ENTRY_KEYS))
		entry->info.endpoint.qkey = 0;
}

static bool holder(struct rdmareg_member *member, u32 *index,
		   struct rdmareg_holder *hold)
{
	return rdmareg_send_holder(container_of(member, struct rdmareg_endpoint,
						member),
				   index, hold);
}

int rdmareg_endpoint_publish(struct rdmareg_endpoint *ep,
			     struct rdmareg_error *err)
{
	static const struct rdmareg_member_ops conn = {
		.type = RDMAREG_TYPE_CONN,
		.describe = describe,
		.holder = holder,
	};
	static const struct rdmareg_member_ops dgram = {
		.type = RDMAREG_TYPE_DGRAM,
		.describe = describe,
	};
	int ret;

	ret = rdmareg_member_add(ep->domain, &ep->member,
				 rdmareg_endpoint_is_dgram(ep) ? &dgram : &conn,
				 err);
	if (ret)
		return ret;
	if (rdmareg_endpoint_is_dgram(ep))
		trace_rdmareg_dgram_create(ep);
	else
		trace_rdmareg_conn_create(ep);
	return 0;
}

void rdmareg_endpoint_qp_attr(struct rdmareg_endpoint *ep,
			      struct ib_qp_init_attr *attr)
{
	bool dgram = rdmareg_endpoint_is_dgram(ep);

	*attr = (struct ib_qp_init_attr){
		.event_handler = rdmareg_endpoint_qp_event,
		.qp_context = ep,
		.send_cq = ep->cq,
		.recv_cq = ep->cq,
		.cap.max_send_wr = ep->send.depth + SPARE_SENDS,
		.cap.max_recv_wr = ep->receive.depth + SPARE_RECEIVES,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = dgram ? 2 : 1,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = dgram ? IB_QPT_UD : IB_QPT_RC,
		.port_num = ep->port,
	};
}

/* Fills in the defaults, and refuses what is too large. */
static int choose_sizes(struct rdmareg_queue_attr *sizes,
			const struct ib_device *device, u32 max_message,
			struct rdmareg_error *err)
{
	u32 max_depth = min(MAX_DEPTH, device->attrs.max_qp_wr - SPARE_SENDS);
	u32 deepest = max(sizes->depth, sizes->receive_depth);

	if (memchr_inv(sizes->reserved, 0, sizeof(sizes->reserved)))
		return rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	if (deepest > max_depth)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_DEPTH, deepest,
					  max_depth);
	if (sizes->max_message > max_message)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_MESSAGE_SIZE,
					  sizes->max_message, max_message);

	if (!sizes->depth)
		sizes->depth = min_t(u32, DEFAULT_DEPTH, max_depth);
	if (!sizes->receive_depth)
		sizes->receive_depth = min_t(u32, DEFAULT_RECEIVE_DEPTH,
					     max_depth);
	if (!sizes->max_message)
		sizes->max_message = min_t(u32, DEFAULT_MESSAGE, max_message);
	return 0;
}

static size_t cost(const struct rdmareg_endpoint *ep,
		   const struct rdmareg_queue_attr *sizes)
{
	size_t send = roundup_pow_of_two(sizes->max_message);
	size_t receive = rdmareg_endpoint_is_dgram(ep) ? SZ_4K : send;

	return RDMAREG_COST_QP +
	       sizes->depth * (RDMAREG_COST_QUEUE_ENTRY + send) +
	       sizes->receive_depth * (RDMAREG_COST_QUEUE_ENTRY + receive);
}

static int alloc_queues(struct rdmareg_endpoint *ep,
			const struct rdmareg_queue_attr *sizes,
			struct rdmareg_error *err)
{
	int entries = sizes->depth + SPARE_SENDS + sizes->receive_depth +
		      SPARE_RECEIVES;
	struct ib_cq *cq;
	int ret;

	ret = rdmareg_domain_charge(ep->domain, &ep->charge, cost(ep, sizes),
				    err);
	if (ret)
		return ret;
	ret = rdmareg_send_alloc(ep, sizes->depth, err);
	if (ret)
		return ret;
	ret = rdmareg_receive_alloc(ep, sizes->receive_depth, err);
	if (ret)
		return ret;
	cq = __ib_alloc_cq_any(ep->domain->device, ep, entries, RDMAREG_POLL,
			       rdmareg_domain_label(ep->domain));
	if (IS_ERR(cq))
		return rdmareg_fail_device(err, PTR_ERR(cq));
	ep->cq = cq;
	return 0;
}

void *rdmareg_endpoint_create(size_t size,
			      const struct rdmareg_endpoint_ops *ops,
			      struct rdmareg_domain *domain,
			      const struct rdmareg_endpoint_attr *attr,
			      u32 max_message, struct rdmareg_error *err)
{
	struct rdmareg_queue_attr sizes = attr->queue;
	struct rdmareg_endpoint *ep;
	int ret;

	ret = choose_sizes(&sizes, domain->device, max_message, err);
	if (ret)
		return ERR_PTR(ret);
	if (rdmareg_domain_removed(domain))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED));
	ep = kzalloc(size, GFP_KERNEL_ACCOUNT);
	if (!ep)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));

	ep->ops = ops;
	ep->domain = rdmareg_domain_get(domain);
	refcount_set(&ep->refs, 1);
	ep->max_message = sizes.max_message;
	spin_lock_init(&ep->lock);
	ep->notify = attr->notify;
	mutex_init(&ep->stop_lock);
	INIT_WORK(&ep->stop_work, stop_work);
	init_waitqueue_head(&ep->drain_wait);
	rdmareg_send_init(&ep->send);
	rdmareg_receive_init(&ep->receive);
	rdmareg_backoff_init(&ep->backoff);
	rdmareg_watchdog_init(&ep->watchdog);

	ret = alloc_queues(ep, &sizes, err);
	if (ret) {
		rdmareg_endpoint_put(ep);
		return ERR_PTR(ret);
	}
	return ep;
}
