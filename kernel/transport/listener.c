// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A listener: a listening rdma_cm id, and the connection requests that wait to be
 * accepted. listener->lock guards the lists, and id_lock the destruction of ids.
 *
 * Event handlers only move requests between lists. A worker then destroys the ids that
 * are no longer wanted, so a device's removal never waits for the listener's owner.
 */
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>
#include <trace/events/rdmareg.h>

#include "../base/domain.h"
#include "../base/error.h"
#include "listener.h"
#include "rxe-disconnect.h"

#define DEFAULT_BACKLOG 16
#define MAX_BACKLOG 1024

struct rdmareg_listener {
	refcount_t refs;
	struct rdmareg_sockaddr local;
	unsigned int backlog;
	u8 tos;
	wait_queue_head_t wait;

	spinlock_t lock; /* guards this group; interrupt-safe */
	struct list_head waiting; /* requests that can be accepted */
	struct list_head dropped; /* requests whose ids are to be destroyed */
	unsigned int pending; /* the length of waiting */
	bool started; /* creation succeeded, so the tracepoints report it */
	enum rdmareg_cause ended;
	struct rdmareg_notify notify;

	struct mutex id_lock; /* guards id; nests outside rdma_cm's locks */
	struct rdma_cm_id *id;
	struct work_struct cleanup_work;
};

struct listener_entry {
	struct rdmareg_request request;
	struct rdmareg_listener *listener;
	struct list_head node;
	bool waiting; /* it is on the waiting list; under the listener's lock */
	bool cancelled; /* the peer or the device is gone; under the id's handler lock */
};

static void listener_notify(struct rdmareg_listener *listener)
{
	lockdep_assert_held(&listener->lock);

	wake_up_all(&listener->wait);
	if (listener->notify.fn)
		listener->notify.fn(listener->notify.context);
}

static void listener_dequeue(struct listener_entry *entry)
{
	struct rdmareg_listener *listener = entry->listener;

	lockdep_assert_held(&listener->lock);

	list_del(&entry->node);
	entry->waiting = false;
	WRITE_ONCE(listener->pending, listener->pending - 1);
}

static void listener_drop(struct listener_entry *entry)
{
	listener_dequeue(entry);
	list_add_tail(&entry->node, &entry->listener->dropped);
}

static void listener_end(struct rdmareg_listener *listener,
			 enum rdmareg_cause cause)
{
	struct listener_entry *entry, *next;

	spin_lock_irq(&listener->lock);
	if (!listener->ended) {
		WRITE_ONCE(listener->ended, cause);
		if (listener->started)
			trace_rdmareg_listener_end(&listener->local, cause);
		list_for_each_entry_safe(entry, next, &listener->waiting, node)
			listener_drop(entry);
		listener_notify(listener);
	}
	spin_unlock_irq(&listener->lock);
}

/*
 * Destroys the ids of dropped requests, which sends each peer a REJ. If the listener has
 * ended, this destroys the listening id too.
 */
static void listener_destroy_ids(struct rdmareg_listener *listener)
{
	struct listener_entry *entry, *next;
	LIST_HEAD(dropped);
	bool ended;

	mutex_lock(&listener->id_lock);
	spin_lock_irq(&listener->lock);
	list_splice_init(&listener->dropped, &dropped);
	ended = listener->ended;
	spin_unlock_irq(&listener->lock);

	list_for_each_entry_safe(entry, next, &dropped, node) {
		rdmareg_cm_destroy_id(NULL, entry->request.id);
		kfree(entry);
	}
	if (ended && listener->id) {
		rdma_destroy_id(listener->id);
		listener->id = NULL;
	}
	mutex_unlock(&listener->id_lock);
}

static void listener_cleanup_work(struct work_struct *work)
{
	listener_destroy_ids(container_of(work, struct rdmareg_listener,
					  cleanup_work));
}

/* Until a request is accepted, any event means that the peer or the device is gone. */
static int request_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct listener_entry *entry = id->context;
	struct rdmareg_listener *listener = entry->listener;

	entry->cancelled = true;
	spin_lock_irq(&listener->lock);
	if (entry->waiting) {
		listener_drop(entry);
		queue_work(rdmareg_wq, &listener->cleanup_work);
	}
	spin_unlock_irq(&listener->lock);
	return 0;
}

static bool listener_enqueue(struct rdmareg_listener *listener,
			     struct rdma_cm_id *id,
			     const struct rdma_conn_param *param)
{
	struct listener_entry *entry = kzalloc(sizeof(*entry), GFP_KERNEL);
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
		listener_notify(listener);
	}
	spin_unlock_irq(&listener->lock);

	if (!room)
		kfree(entry);
	return room;
}

/*
 * On RoCE the connecting side chooses the path MTU from its own link alone, and
 * rdma_cm accepts any. If it is too large, our link drops every full-sized packet.
 */
static bool request_exceeds_mtu(const struct rdma_cm_id *id)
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
		/* @id is new. If we return an error, rdma_cm sends a REJ and destroys @id. */
		if (request_exceeds_mtu(id)) {
			rdma_reject(id, NULL, 0, IB_CM_REJ_INVALID_MTU);
			return -EMSGSIZE;
		}
		return listener_enqueue(listener, id, &event->param.conn) ?
			       0 :
			       -EBUSY;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		listener_end(listener, RDMAREG_CAUSE_DEVICE_REMOVED);
		queue_work(rdmareg_wq, &listener->cleanup_work);
		return 0;
	default:
		return 0;
	}
}

struct listener_waiter {
	struct rdmareg_listener *listener;
	struct ib_device *device;
	struct listener_entry *entry;
};

/*
 * Returns true if the device has a request or the listener has ended. With @take, it
 * also removes the request from the list and puts it in @waiter.
 */
static bool listener_find(struct listener_waiter *waiter, bool take)
{
	struct rdmareg_listener *listener = waiter->listener;
	struct listener_entry *entry;
	unsigned long flags;
	bool over;

	spin_lock_irqsave(&listener->lock, flags);
	over = listener->ended;
	list_for_each_entry(entry, &listener->waiting, node) {
		if (entry->request.id->device != waiter->device)
			continue;
		if (take) {
			listener_dequeue(entry);
			waiter->entry = entry;
		}
		over = true;
		break;
	}
	spin_unlock_irqrestore(&listener->lock, flags);
	return over;
}

static bool listener_wait_is_over(void *waiter)
{
	return listener_find(waiter, false);
}

/* Frees @entry. If the request was cancelled, it destroys the id and returns false. */
static bool listener_hand_over(struct listener_entry *entry,
			       rdma_cm_event_handler handler, void *context,
			       struct rdmareg_request *request)
{
	struct rdma_cm_id *id = entry->request.id;
	bool valid;

	rdma_lock_handler(id);
	valid = !entry->cancelled;
	if (valid) {
		id->context = context;
		id->event_handler = handler;
		*request = entry->request;
	}
	rdma_unlock_handler(id);
	if (!valid)
		rdmareg_cm_destroy_id(NULL, id);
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
		struct listener_waiter waiter = { listener, domain->device };
		enum rdmareg_cause ended;
		int ret;

		ret = rdmareg_wait(domain, &listener->wait,
				   listener_wait_is_over, &waiter, timeout,
				   err);
		if (ret)
			return ret;
		listener_find(&waiter, true);
		if (waiter.entry &&
		    listener_hand_over(waiter.entry, handler, context, request))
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

	lockdep_assert_held(&listener->id_lock);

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

static int listener_check_args(const struct sockaddr *local,
			       unsigned int backlog, struct rdmareg_error *err)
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
	ret = listener_check_args(local, attr->backlog, err);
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
	mutex_init(&listener->id_lock);
	INIT_WORK(&listener->cleanup_work, listener_cleanup_work);

	mutex_lock(&listener->id_lock);
	ret = listener_start(listener, attr->net ?: &init_net, &ip, err);
	mutex_unlock(&listener->id_lock);
	if (ret) {
		rdmareg_listener_put(listener);
		return ERR_PTR(ret);
	}
	spin_lock_irq(&listener->lock);
	listener->started = true;
	trace_rdmareg_listener_create(&listener->local);
	spin_unlock_irq(&listener->lock);
	return listener;
}
EXPORT_SYMBOL_GPL(rdmareg_listener_create);

void rdmareg_listener_shutdown(struct rdmareg_listener *listener)
{
	listener_end(listener, RDMAREG_CAUSE_ENDED);
	listener_destroy_ids(listener);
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
	cancel_work_sync(&listener->cleanup_work);
	if (listener->started)
		trace_rdmareg_listener_free(&listener->local);
	mutex_destroy(&listener->id_lock);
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
	struct listener_entry *oldest;
	unsigned long flags;

	*info = (struct rdmareg_endpoint_info){
		.local = listener->local,
		.depth = listener->backlog,
	};
	spin_lock_irqsave(&listener->lock, flags);
	info->pending = listener->pending;
	info->ended = listener->ended;
	oldest = list_first_entry_or_null(&listener->waiting,
					  struct listener_entry, node);
	if (oldest) {
		rdmareg_cm_peer(oldest->request.id, &info->peer);
		strscpy(info->device, oldest->request.id->device->name,
			sizeof(info->device));
	}
	spin_unlock_irqrestore(&listener->lock, flags);
}
EXPORT_SYMBOL_GPL(rdmareg_listener_query);
