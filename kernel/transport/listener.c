// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A listening id, and the requests that wait to be accepted.
 *
 * Event handlers only move things between lists. A worker then destroys the ids
 * that are no longer wanted, so that removing a device waits for no caller.
 */
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>
#include <trace/events/rdmareg.h>

#include "../base/domain.h"
#include "../base/error.h"
#include "goodbye.h"
#include "listener.h"

#define DEFAULT_BACKLOG 16
#define MAX_BACKLOG 1024

struct rdmareg_listener {
	refcount_t refs;
	struct rdmareg_sockaddr local;
	unsigned int backlog;
	u8 tos;
	wait_queue_head_t wait;

	spinlock_t lock; /* guards these six; interrupt-safe */
	struct list_head waiting;
	struct list_head dropped;
	unsigned int pending; /* the length of waiting */
	bool listened; /* its constructor has succeeded */
	enum rdmareg_cause ended;
	struct rdmareg_notify notify;

	struct mutex sweep_lock; /* guards id; outside rdma_cm's locks */
	struct rdma_cm_id *id;
	struct work_struct sweep_work;
};

struct entry {
	struct rdmareg_request request;
	struct rdmareg_listener *listener;
	struct list_head node;
	bool waiting; /* under the listener's lock */
	bool lapsed; /* under the id's handler lock */
};

static void notify(struct rdmareg_listener *listener)
{
	lockdep_assert_held(&listener->lock);

	wake_up_all(&listener->wait);
	if (listener->notify.fn)
		listener->notify.fn(listener->notify.context);
}

static void dequeue(struct entry *entry)
{
	struct rdmareg_listener *listener = entry->listener;

	lockdep_assert_held(&listener->lock);

	list_del(&entry->node);
	entry->waiting = false;
	WRITE_ONCE(listener->pending, listener->pending - 1);
}

static void drop(struct entry *entry)
{
	dequeue(entry);
	list_add_tail(&entry->node, &entry->listener->dropped);
}

static void end(struct rdmareg_listener *listener, enum rdmareg_cause cause)
{
	struct entry *entry, *next;

	spin_lock_irq(&listener->lock);
	if (!listener->ended) {
		WRITE_ONCE(listener->ended, cause);
		if (listener->listened)
			trace_rdmareg_listener_end(&listener->local, cause);
		list_for_each_entry_safe(entry, next, &listener->waiting, node)
			drop(entry);
		notify(listener);
	}
	spin_unlock_irq(&listener->lock);
}

/* Destroying a request's id refuses the peer, if it is still there. */
static void sweep(struct rdmareg_listener *listener)
{
	struct entry *entry, *next;
	LIST_HEAD(dropped);
	bool ended;

	mutex_lock(&listener->sweep_lock);
	spin_lock_irq(&listener->lock);
	list_splice_init(&listener->dropped, &dropped);
	ended = listener->ended;
	spin_unlock_irq(&listener->lock);

	list_for_each_entry_safe(entry, next, &dropped, node) {
		rdmareg_cm_destroy(entry->request.id);
		kfree(entry);
	}
	if (ended && listener->id) {
		rdma_destroy_id(listener->id);
		listener->id = NULL;
	}
	mutex_unlock(&listener->sweep_lock);
}

static void sweep_work(struct work_struct *work)
{
	sweep(container_of(work, struct rdmareg_listener, sweep_work));
}

/* Before it is accepted, any event means that the peer or the device is gone. */
static int request_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct entry *entry = id->context;
	struct rdmareg_listener *listener = entry->listener;

	entry->lapsed = true;
	spin_lock_irq(&listener->lock);
	if (entry->waiting) {
		drop(entry);
		queue_work(rdmareg_wq, &listener->sweep_work);
	}
	spin_unlock_irq(&listener->lock);
	return 0;
}

static bool enqueue(struct rdmareg_listener *listener, struct rdma_cm_id *id,
		    const struct rdma_conn_param *param)
{
	struct entry *entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	bool room;

	if (!entry)
		return false;
	entry->request.id = id;
	entry->request.responder_resources = param->responder_resources;
	entry->request.initiator_depth = param->initiator_depth;
	entry->listener = listener;

	spin_lock_irq(&listener->lock);
	room = !listener->ended && listener->pending < listener->backlog;
	if (room) {
		id->context = entry;
		id->event_handler = request_event;
		entry->waiting = true;
		list_add_tail(&entry->node, &listener->waiting);
		WRITE_ONCE(listener->pending, listener->pending + 1);
		notify(listener);
	}
	spin_unlock_irq(&listener->lock);

	if (!room)
		kfree(entry);
	return room;
}

/*
 * On RoCE the connecting side chooses the path MTU from its own link alone, and
 * rdma_cm accepts any. Our link would then drop every full-sized packet.
 */
static bool exceeds_mtu(const struct rdma_cm_id *id)
{
	const struct net_device *netdev;
	bool exceeds;

	if (!rdma_protocol_roce(id->device, id->port_num))
		return false;
	rcu_read_lock();
	netdev = rdma_read_gid_attr_ndev_rcu(id->route.addr.dev_addr.sgid_attr);
	exceeds = !IS_ERR(netdev) &&
		  id->route.path_rec->mtu >
			  iboe_get_mtu(READ_ONCE(netdev->mtu));
	rcu_read_unlock();
	return exceeds;
}

static int listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdmareg_listener *listener = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		/* @id is new. On an error, rdma_cm refuses and destroys it. */
		if (exceeds_mtu(id)) {
			rdma_reject(id, NULL, 0, IB_CM_REJ_INVALID_MTU);
			return -EMSGSIZE;
		}
		return enqueue(listener, id, &event->param.conn) ? 0 : -EBUSY;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		end(listener, RDMAREG_CAUSE_DEVICE_REMOVED);
		queue_work(rdmareg_wq, &listener->sweep_work);
		return 0;
	default:
		return 0;
	}
}

struct taker {
	struct rdmareg_listener *listener;
	struct ib_device *device;
	struct entry *entry;
};

/* Tells whether there is a request on the device, or never will be. */
static bool look(struct taker *taker, bool take)
{
	struct rdmareg_listener *listener = taker->listener;
	struct entry *entry;
	unsigned long flags;
	bool over;

	spin_lock_irqsave(&listener->lock, flags);
	over = listener->ended;
	list_for_each_entry(entry, &listener->waiting, node) {
		if (entry->request.id->device != taker->device)
			continue;
		if (take) {
			dequeue(entry);
			taker->entry = entry;
		}
		over = true;
		break;
	}
	spin_unlock_irqrestore(&listener->lock, flags);
	return over;
}

static bool listener_wait_is_over(void *taker)
{
	return look(taker, false);
}

/* Frees @entry. Returns false, with the id destroyed, if the request lapsed. */
static bool hand_over(struct entry *entry, rdma_cm_event_handler handler,
		      void *context, struct rdmareg_request *request)
{
	struct rdma_cm_id *id = entry->request.id;
	bool valid;

	rdma_lock_handler(id);
	valid = !entry->lapsed;
	if (valid) {
		id->context = context;
		id->event_handler = handler;
		*request = entry->request;
	}
	rdma_unlock_handler(id);
	if (!valid)
		rdmareg_cm_destroy(id);
	kfree(entry);
	return valid;
}

int rdmareg_listener_take(struct rdmareg_listener *listener,
			  struct rdmareg_domain *domain,
			  rdma_cm_event_handler handler, void *context,
			  struct rdmareg_request *request,
			  struct rdmareg_timeout *timeout,
			  struct rdmareg_error *err)
{
	for (;;) {
		struct taker taker = { listener, domain->device };
		enum rdmareg_cause ended;
		int ret;

		ret = rdmareg_wait(domain, &listener->wait,
				   listener_wait_is_over, &taker, timeout, err);
		if (ret)
			return ret;
		look(&taker, true);
		if (taker.entry &&
		    hand_over(taker.entry, handler, context, request))
			return 0;
		ended = READ_ONCE(listener->ended);
		if (ended)
			return rdmareg_fail(err, ended);
	}
}

static int listener_start(struct rdmareg_listener *listener, struct net *net,
			  const struct rdmareg_ip *local,
			  struct rdmareg_error *err)
{
	struct rdma_cm_id *id;
	int ret;

	lockdep_assert_held(&listener->sweep_lock);

	id = rdma_create_id(net, listener_event, listener, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id))
		return rdmareg_fail_device(err, PTR_ERR(id));
	listener->id = id;
	/* An iWARP connection inherits this from the listening socket. */
	if (listener->tos)
		rdma_set_service_type(id, listener->tos);
	ret = rdmareg_cm_bind(id, local, err);
	if (ret)
		return ret;
	rdmareg_cm_local(id, &listener->local);

	ret = rdma_listen(id, listener->backlog);
	if (READ_ONCE(listener->ended))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
	/* iWARP shares its ports with TCP. */
	if (ret == -EADDRINUSE)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_PORT_IN_USE,
					  ntohs(local->port));
	return ret ? rdmareg_fail_device(err, ret) : 0;
}

static int check(const struct sockaddr *local, unsigned int backlog,
		 struct rdmareg_error *err)
{
	if (!local)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	if (backlog > MAX_BACKLOG)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_BACKLOG,
					  backlog, MAX_BACKLOG);
	return 0;
}

struct rdmareg_listener *
rdmareg_listener_create(const struct sockaddr *local,
			const struct rdmareg_listener_attr *attr,
			struct rdmareg_error *err)
{
	static const struct rdmareg_listener_attr defaults;
	struct rdmareg_listener *listener;
	struct rdmareg_ip ip;
	int ret;

	attr = attr ?: &defaults;
	ret = check(local, attr->backlog, err);
	if (!ret)
		ret = rdmareg_ip_read(&ip, local, err);
	if (ret)
		return ERR_PTR(ret);
	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));

	refcount_set(&listener->refs, 1);
	listener->backlog = attr->backlog ?: DEFAULT_BACKLOG;
	listener->tos = attr->tos;
	init_waitqueue_head(&listener->wait);
	spin_lock_init(&listener->lock);
	INIT_LIST_HEAD(&listener->waiting);
	INIT_LIST_HEAD(&listener->dropped);
	listener->notify = attr->notify;
	mutex_init(&listener->sweep_lock);
	INIT_WORK(&listener->sweep_work, sweep_work);

	mutex_lock(&listener->sweep_lock);
	ret = listener_start(listener, attr->net ?: &init_net, &ip, err);
	mutex_unlock(&listener->sweep_lock);
	if (ret) {
		rdmareg_listener_put(listener);
		return ERR_PTR(ret);
	}
	spin_lock_irq(&listener->lock);
	listener->listened = true;
	trace_rdmareg_listener_create(&listener->local);
	spin_unlock_irq(&listener->lock);
	return listener;
}
EXPORT_SYMBOL_GPL(rdmareg_listener_create);

void rdmareg_listener_shutdown(struct rdmareg_listener *listener)
{
	end(listener, RDMAREG_CAUSE_ENDED);
	sweep(listener);
}
EXPORT_SYMBOL_GPL(rdmareg_listener_shutdown);

void rdmareg_listener_destroy(struct rdmareg_listener *listener)
{
	if (!listener)
		return;
	rdmareg_listener_shutdown(listener);
	rdmareg_listener_put(listener);
}
EXPORT_SYMBOL_GPL(rdmareg_listener_destroy);

void rdmareg_listener_get(struct rdmareg_listener *listener)
{
	refcount_inc(&listener->refs);
}

void rdmareg_listener_put(struct rdmareg_listener *listener)
{
	might_sleep();
	if (!refcount_dec_and_test(&listener->refs))
		return;
	rdmareg_listener_shutdown(listener);
	cancel_work_sync(&listener->sweep_work);
	if (listener->listened)
		trace_rdmareg_listener_free(&listener->local);
	mutex_destroy(&listener->sweep_lock);
	kfree(listener);
}

u8 rdmareg_listener_tos(const struct rdmareg_listener *listener)
{
	return listener->tos;
}

u32 rdmareg_listener_events(const struct rdmareg_listener *listener)
{
	return (READ_ONCE(listener->pending) ? RDMAREG_EVENT_REQUEST : 0) |
	       (READ_ONCE(listener->ended) ? RDMAREG_EVENT_ENDED : 0);
}

bool rdmareg_listener_removed(const struct rdmareg_listener *listener)
{
	return READ_ONCE(listener->ended) == RDMAREG_CAUSE_DEVICE_REMOVED;
}

void rdmareg_listener_query(struct rdmareg_listener *listener,
			    struct rdmareg_endpoint_info *info)
{
	struct entry *oldest;
	unsigned long flags;

	*info = (struct rdmareg_endpoint_info){
		.local = listener->local,
		.depth = listener->backlog,
	};
	spin_lock_irqsave(&listener->lock, flags);
	info->pending = listener->pending;
	info->ended = listener->ended;
	oldest = list_first_entry_or_null(&listener->waiting, struct entry,
					  node);
	if (oldest) {
		rdmareg_cm_peer(oldest->request.id, &info->peer);
		strscpy(info->device, oldest->request.id->device->name,
			sizeof(info->device));
	}
	spin_unlock_irqrestore(&listener->lock, flags);
}
EXPORT_SYMBOL_GPL(rdmareg_listener_query);
