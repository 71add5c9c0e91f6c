// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creating, stopping and freeing an endpoint. ep->stop_lock keeps a stop from running
 * while the QP is set up, or beside another stop. endpoint-types.h has the lock order.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/device.h"
#include "../base/error.h"
#include "../base/wr-wait.h"
#include "endpoint.h"
#include "rxe-destroy-qp.h"

#define DEFAULT_DEPTH 64
#define DEFAULT_RECEIVE_DEPTH 16
#define DEFAULT_MESSAGE SZ_1K
#define MAX_DEPTH 1024

/*
 * A kernel caller may borrow a conn's QP with rdmareg_conn_qp(). Leave room for one
 * fast registration, and for ib_drain_qp() if that registration fails.
 */
#define SPARE_SENDS 2
#define SPARE_RECEIVES 1

#define DRAIN_TIMEOUT_MS 30000
#define DRAIN_STEP_MS 100

/* Returns whether all sends, and with @receives all receives, completed in time. */
static bool endpoint_wait_idle(struct rdmareg_endpoint *ep, bool receives,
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
		endpoint_wait_idle(ep, false, ms);
}

/*
 * Puts the QP in error and waits for the flush. Every batch ends in a signalled
 * request, so it is enough to wait for the signalled ones. ib_drain_qp() does not
 * serve: it has no time limit, and posts an RDMA WRITE, which a UD QP refuses.
 */
static void endpoint_drain(struct rdmareg_endpoint *ep)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	int ret = ib_modify_qp(ep->qp, &attr, IB_QP_STATE);
	struct rdmareg_domain *domain = ep->domain;
	unsigned int waited;

	/*
	 * A run that the driver took only in part has no signalled request. If it has
	 * succeeded, it is not flushed either. So send a marker after it.
	 */
	if (!ret && ep->send.run_cut)
		ret = rdmareg_drain_sq(domain, ep->qp);

	for (waited = 0; waited < DRAIN_TIMEOUT_MS; waited += DRAIN_STEP_MS) {
		/* A device that has failed must not hold up its own removal. */
		bool device_failed = rdmareg_domain_failed(domain);

		if (endpoint_wait_idle(ep, true,
				       device_failed && ret ? 0 :
							      DRAIN_STEP_MS))
			return;
		if (device_failed || (ret && rdmareg_domain_removed(domain)))
			break;
	}
	/* The buffers outlive the QP, so a late completion does no harm. */
	rdmareg_domain_set_failed(domain);
	ibdev_warn_ratelimited(domain->device,
			       "rdmareg: QP %u was not flushed (%d)\n",
			       ep->qp->qp_num, ret);
}

static void endpoint_stop(struct rdmareg_endpoint *ep)
{
	/*
	 * The verbs below allocate memory. They must not start reclaim I/O, because
	 * the recovery of the disk that would serve that I/O may be waiting for this
	 * stop.
	 */
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&ep->stop_lock);
	if (!ep->stopped) {
		rdmareg_send_close(ep);
		if (ep->qp) {
			ep->ops->before_drain(ep);
			endpoint_drain(ep);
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

static void endpoint_stop_work(struct work_struct *work)
{
	endpoint_stop(container_of(work, struct rdmareg_endpoint, stop_work));
}

void rdmareg_endpoint_shutdown(struct rdmareg_endpoint *ep)
{
	rdmareg_endpoint_end(ep, RDMAREG_CAUSE_ENDED);
	endpoint_stop(ep);
}

void rdmareg_endpoint_close(struct rdmareg_endpoint *ep)
{
	rdmareg_endpoint_shutdown(ep);
	spin_lock_irq(&ep->lock);
	ep->notify.fn = NULL;
	spin_unlock_irq(&ep->lock);
}

int rdmareg_endpoint_destroy_qp(struct rdmareg_endpoint *ep)
{
	if (!ep->qp)
		return 0;
	if (rdmareg_has_quirk(ep->domain, RDMAREG_QUIRK_DELIVERS_AFTER_DESTROY))
		rdmareg_rxe_stop_delivery(ep->domain, ep->qp);
	return ib_destroy_qp(ep->qp);
}

static void endpoint_free(struct rdmareg_endpoint *ep)
{
	unsigned int noio = memalloc_noio_save();
	int ret = ep->ops->destroy(ep);

	if (ret) {
		/* The QP may still use the CQ and the buffers, so leak them. */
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
	if (ep->member.id) {
		trace_rdmareg_endpoint_free(ep, ep->ended);
		rdmareg_member_remove(ep->domain, &ep->member);
	}
	charge = ep->charge;
	endpoint_free(ep);
	rdmareg_uncharge(&charge);
	rdmareg_domain_put(domain);
}

void rdmareg_endpoint_destroy(struct rdmareg_endpoint *ep)
{
	rdmareg_endpoint_close(ep);
	rdmareg_endpoint_put(ep);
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

static void endpoint_describe(struct rdmareg_member *member,
			      struct rdmareg_entry *entry)
{
	rdmareg_endpoint_query(container_of(member, struct rdmareg_endpoint,
					    member),
			       &entry->info.endpoint);
	if (!(entry->flags & RDMAREG_ENTRY_KEYS))
		entry->info.endpoint.qkey = 0;
}

static bool endpoint_holder(struct rdmareg_member *member, u32 *index,
			    struct rdmareg_holder *holder)
{
	return rdmareg_send_holder(container_of(member, struct rdmareg_endpoint,
						member),
				   index, holder);
}

int rdmareg_endpoint_add(struct rdmareg_endpoint *ep, struct rdmareg_error *err)
{
	static const struct rdmareg_member_ops conn = {
		.type = RDMAREG_TYPE_CONN,
		.describe = endpoint_describe,
		.holder = endpoint_holder,
	};
	static const struct rdmareg_member_ops dgram = {
		.type = RDMAREG_TYPE_DGRAM,
		.describe = endpoint_describe,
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

int rdmareg_endpoint_create_qp(struct rdmareg_endpoint *ep,
			       void (*handler)(struct ib_event *event,
					       void *context),
			       struct rdmareg_error *err)
{
	bool dgram = rdmareg_endpoint_is_dgram(ep);
	struct ib_qp_init_attr attr = {
		.event_handler = handler,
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
	struct ib_qp *qp;

	lockdep_assert_held(&ep->stop_lock);

	/*
	 * ib_create_qp() names the QP after this module. The domain's label would not
	 * do, since a statistics counter copies the pointer to the name and can
	 * outlive the QP.
	 */
	qp = ib_create_qp(ep->domain->pd, &attr);
	if (IS_ERR(qp))
		return rdmareg_fail_device(err, PTR_ERR(qp));
	ep->qp = qp;
	return 0;
}

/* Fills in the defaults, and refuses what is too large. */
static int endpoint_choose_sizes(struct rdmareg_queue_attr *sizes,
				 const struct ib_device *device,
				 u32 max_message, struct rdmareg_error *err)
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

/* The kernel memory to charge for. A dgram receives into buffers of 4 KiB. */
static size_t endpoint_cost(const struct rdmareg_endpoint *ep,
			    const struct rdmareg_queue_attr *sizes)
{
	size_t send = roundup_pow_of_two(sizes->max_message);
	size_t receive = rdmareg_endpoint_is_dgram(ep) ? SZ_4K : send;

	return RDMAREG_COST_QP +
	       sizes->depth * (RDMAREG_COST_QUEUE_ENTRY + send) +
	       sizes->receive_depth * (RDMAREG_COST_QUEUE_ENTRY + receive);
}

static int endpoint_alloc_resources(struct rdmareg_endpoint *ep,
				    const struct rdmareg_queue_attr *sizes,
				    struct rdmareg_error *err)
{
	int entries = sizes->depth + SPARE_SENDS + sizes->receive_depth +
		      SPARE_RECEIVES;
	struct ib_cq *cq;
	int ret;

	ret = rdmareg_domain_charge(ep->domain, &ep->charge,
				    endpoint_cost(ep, sizes), err);
	if (ret)
		return ret;
	if (rdmareg_has_quirk(ep->domain,
			      RDMAREG_QUIRK_DELIVERS_AFTER_DESTROY)) {
		ret = rdmareg_rxe_workqueue_create(err);
		if (ret)
			return ret;
	}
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

	ret = endpoint_choose_sizes(&sizes, domain->device, max_message, err);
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
	INIT_WORK(&ep->stop_work, endpoint_stop_work);
	init_waitqueue_head(&ep->drain_wait);
	rdmareg_send_init(&ep->send);
	rdmareg_receive_init(&ep->receive);

	ret = endpoint_alloc_resources(ep, &sizes, err);
	if (ret) {
		rdmareg_endpoint_put(ep);
		return ERR_PTR(ret);
	}
	return ep;
}
