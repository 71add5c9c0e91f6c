// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Marking AHs stale or unconfirmed on the events of neighbours, ports, GIDs and
 * network namespaces.
 *
 * Neighbour events come in atomic context, and find AHs in a table that is hashed by
 * next hop. rdmareg_neighbours_lock guards that table, and is the innermost lock. The
 * other events may sleep, and walk the list of each device.
 */
#include <linux/hashtable.h>
#include <net/netevent.h>

#include "../base/gid.h"
#include "events.h"
#include "stale.h"

static DEFINE_SPINLOCK(rdmareg_neighbours_lock);
static DEFINE_HASHTABLE(rdmareg_neighbours, 10);

static u32 rdmareg_hop_hash(const struct rdmareg_hop *hop)
{
	return ipv6_addr_hash(&hop->ip) ^ hop->ifindex;
}

void rdmareg_ah_events_add(struct rdmareg_ah_device *ahdev,
			   struct rdmareg_address *address)
{
	const struct rdmareg_ah_path *path = &address->path;

	mutex_lock(&ahdev->lock);
	list_add(&address->device_node, &ahdev->addresses);
	mutex_unlock(&ahdev->lock);
	if (path->hop.ifindex) {
		spin_lock_bh(&rdmareg_neighbours_lock);
		hash_add(rdmareg_neighbours, &address->neighbour_node,
			 rdmareg_hop_hash(&path->hop));
		spin_unlock_bh(&rdmareg_neighbours_lock);
	}

	/* Catch the changes that came while the path was being resolved. */
	if (path->sgid && !rdmareg_gid_in_table(path->sgid))
		rdmareg_ah_set_flag(address, RDMAREG_AH_STALE);
	rdmareg_ah_revalidate(address);
}

void rdmareg_ah_events_remove(struct rdmareg_address *address)
{
	list_del(&address->device_node);
	spin_lock_bh(&rdmareg_neighbours_lock);
	hash_del(&address->neighbour_node);
	spin_unlock_bh(&rdmareg_neighbours_lock);
}

static int rdmareg_ah_netevent(struct notifier_block *block,
			       unsigned long event, void *data)
{
	struct neighbour *neighbour = data;
	struct rdmareg_address *address;
	struct rdmareg_hop now;

	if (event != NETEVENT_NEIGH_UPDATE)
		return NOTIFY_DONE;
	rdmareg_hop_wake_waiters();
	if (!rdmareg_hop_from_neighbour(&now, neighbour))
		return NOTIFY_DONE;

	spin_lock_bh(&rdmareg_neighbours_lock);
	hash_for_each_possible(rdmareg_neighbours, address, neighbour_node,
			       rdmareg_hop_hash(&now))
		if (net_eq(address->routes.net, dev_net(neighbour->dev)) &&
		    rdmareg_hop_same_neighbour(&now, &address->path.hop))
			rdmareg_ah_compare_mac(address, &now);
	spin_unlock_bh(&rdmareg_neighbours_lock);
	return NOTIFY_DONE;
}

/* Calls @fn for each AH of the devices whose index is from @index to @last. */
static void rdmareg_ah_for_each(unsigned long index, unsigned long last,
				void (*fn)(struct rdmareg_address *, void *),
				void *arg)
{
	struct rdmareg_address *address;
	struct rdmareg_ah_device *ahdev;

	for (; (ahdev = rdmareg_ah_device_next(&index, last)); index++) {
		mutex_lock(&ahdev->lock);
		list_for_each_entry(address, &ahdev->addresses, device_node) {
			fn(address, arg);
			cond_resched();
		}
		mutex_unlock(&ahdev->lock);
		rdmareg_ah_device_put(ahdev);
	}
}

static void rdmareg_ah_apply_event(struct rdmareg_address *address, void *arg)
{
	const struct ib_gid_attr *sgid = address->path.sgid;
	const struct ib_event *event = arg;

	if (event->event != IB_EVENT_DEVICE_FATAL &&
	    event->element.port_num != address->path.attr.port)
		return;
	/*
	 * The event does not say which GID changed. On RoCE we can test whether ours
	 * is gone. On InfiniBand, every AH with a source GID turns stale.
	 */
	if (event->event == IB_EVENT_GID_CHANGE &&
	    (!sgid || (address->routes.net && !rdmareg_gid_is_gone(sgid))))
		return;
	rdmareg_ah_set_flag(address, RDMAREG_AH_STALE);
}

static int rdmareg_ah_ib_event(struct notifier_block *block, unsigned long what,
			       void *data)
{
	struct ib_event *event = data;

	if (what != RDMAREG_NOTIFY_IB_EVENT)
		return NOTIFY_DONE;
	switch (event->event) {
	case IB_EVENT_CLIENT_REREGISTER:
	case IB_EVENT_DEVICE_FATAL:
	case IB_EVENT_GID_CHANGE:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_SM_CHANGE:
		rdmareg_ah_for_each(event->device->index, event->device->index,
				    rdmareg_ah_apply_event, event);
		return NOTIFY_OK;
	default:
		return NOTIFY_DONE;
	}
}

static void rdmareg_ah_leave_net(struct rdmareg_address *address, void *net)
{
	if (address->routes.net != net)
		return;
	rdmareg_ah_set_flag(address, RDMAREG_AH_STALE);
	rdmareg_ah_routes_drop(address);
}

static void __net_exit rdmareg_ah_net_pre_exit(struct net *net)
{
	rdmareg_ah_for_each(0, ULONG_MAX, rdmareg_ah_leave_net, net);
}

static struct pernet_operations rdmareg_ah_net_ops = {
	.pre_exit = rdmareg_ah_net_pre_exit,
};

static struct notifier_block rdmareg_ah_netevent_block = {
	.notifier_call = rdmareg_ah_netevent,
};

int rdmareg_ah_events_init(void)
{
	static struct notifier_block block = { rdmareg_ah_ib_event };
	int ret;

	rdmareg_notifier_register(&block);
	ret = register_pernet_subsys(&rdmareg_ah_net_ops);
	if (ret)
		return ret;
	ret = register_netevent_notifier(&rdmareg_ah_netevent_block);
	if (ret)
		unregister_pernet_subsys(&rdmareg_ah_net_ops);
	return ret;
}

void rdmareg_ah_events_exit(void)
{
	unregister_netevent_notifier(&rdmareg_ah_netevent_block);
	unregister_pernet_subsys(&rdmareg_ah_net_ops);
}
