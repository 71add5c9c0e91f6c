// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Noticing that the network has changed under an address.
 *
 * Ports, GIDs and neighbours send events. An address is first put where those
 * find it, and then verified, so that none is lost while it is being resolved.
 * Routes send none: like a socket, an address keeps its routes and checks them
 * before each use. Most changes to the tables leave its way as it was, so it is
 * then verified again, and stale only if the outcome differs.
 *
 * rdmareg_neighbours_lock guards rdmareg_neighbours, and nests inside all else.
 */
#include <linux/etherdevice.h>
#include <linux/hashtable.h>
#include <net/ipv6.h>
#include <net/netevent.h>

#include "address.h"
#include "../base/gid.h"

static DEFINE_SPINLOCK(rdmareg_neighbours_lock);
static DEFINE_HASHTABLE(rdmareg_neighbours, 10);

static bool rdmareg_marked_stale(const struct rdmareg_address *address)
{
	return test_bit(RDMAREG_ADDRESS_IS_STALE, &address->flags);
}

/* A RoCE GID loses its interface as it leaves the table, before the event. */
static bool rdmareg_gid_is_gone(const struct rdmareg_address *address)
{
	return !rcu_access_pointer(address->key.sgid->ndev);
}

static bool rdmareg_source_is_routed(const struct rdmareg_address *address)
{
	return address->request.kind == RDMAREG_REQUEST_IP;
}

static u32 rdmareg_hop_hash(const struct rdmareg_hop *hop)
{
	return ipv6_addr_hash(&hop->ip) ^ hop->ifindex;
}

static bool rdmareg_same_neighbour(const struct rdmareg_hop *a,
				   const struct rdmareg_hop *b)
{
	return a->ifindex == b->ifindex && ipv6_addr_equal(&a->ip, &b->ip);
}

/* @now is the present state of the address's neighbour. */
static void rdmareg_compare_mac(struct rdmareg_address *address,
				const struct rdmareg_hop *now)
{
	if (!now->has_mac)
		rdmareg_address_mark(address, RDMAREG_ADDRESS_IN_DOUBT);
	else if (!ether_addr_equal(now->mac, address->key.hop.mac))
		rdmareg_address_mark(address, RDMAREG_ADDRESS_IS_STALE);
}

/*
 * A look-up that finds no memory says nothing about the network. It renews no
 * kept route, so the address is verified again at its next use.
 */
static bool rdmareg_source_agrees(struct rdmareg_address *address)
{
	const struct ib_gid_attr *sgid = address->key.sgid;
	struct rdmareg_ip src, dst = { .zone = address->request.zone };
	int ret;

	memcpy(&dst.addr, address->key.attr.dgid, sizeof(dst.addr));
	ret = rdmareg_route_source(&src, address->net, sgid->device, &dst,
				   &address->to_source);
	if (ret)
		return ret == -ENOMEM;
	return !memcmp(&src.addr, &sgid->gid, sizeof(src.addr)) &&
	       src.zone == rdmareg_gid_ifindex(sgid);
}

static bool rdmareg_hop_agrees(struct rdmareg_address *address)
{
	const struct rdmareg_address_key *key = &address->key;
	struct rdmareg_hop now;
	struct in6_addr dst;
	int ret;

	memcpy(&dst, key->attr.dgid, sizeof(dst));
	ret = rdmareg_hop_peek(&now, address->net, key->sgid, &dst,
			       &address->to_hop);
	if (ret)
		return ret == -ENOMEM;
	if (!rdmareg_same_neighbour(&now, &key->hop) ||
	    (key->route_hops && now.hop_limit != key->hop.hop_limit))
		return false;
	rdmareg_compare_mac(address, &now);
	return true;
}

static bool rdmareg_routes_agree(struct rdmareg_address *address)
{
	return (!rdmareg_source_is_routed(address) ||
		rdmareg_source_agrees(address)) &&
	       (!address->key.hop.routed || rdmareg_hop_agrees(address));
}

void rdmareg_address_verify(struct rdmareg_address *address)
{
	struct net *net = NULL;

	if (!address->net)
		return;

	/* A namespace outlives the marking of its addresses by a grace period. */
	rcu_read_lock();
	if (!rdmareg_marked_stale(address))
		net = maybe_get_net(address->net);
	rcu_read_unlock();

	if (!net || rdmareg_gid_is_gone(address) ||
	    !rdmareg_routes_agree(address))
		rdmareg_address_mark(address, RDMAREG_ADDRESS_IS_STALE);
	if (net)
		put_net(net);
}

static __always_inline bool
rdmareg_routes_current(const struct rdmareg_address *address)
{
	bool valid;

	rcu_read_lock();
	valid = (!address->key.hop.routed ||
		 rdmareg_dst_current(&address->to_hop)) &&
		(!rdmareg_source_is_routed(address) ||
		 rdmareg_dst_current(&address->to_source));
	rcu_read_unlock();
	return valid;
}

static void rdmareg_recheck(struct rdmareg_address *address, void *unused)
{
	if (address->net && !rdmareg_routes_current(address))
		rdmareg_address_verify(address);
}

static void rdmareg_recheck_all(struct work_struct *work)
{
	rdmareg_addresses_visit(NULL, rdmareg_recheck, NULL);
}

static DECLARE_WORK(rdmareg_recheck_work, rdmareg_recheck_all);

bool rdmareg_address_stale(const struct rdmareg_address *address)
{
	if (rdmareg_marked_stale(address))
		return true;
	if (!address->net)
		return false;
	if (rdmareg_gid_is_gone(address))
		return true;
	if (likely(rdmareg_routes_current(address)))
		return false;

	/* The IP stack cannot be asked from here. The old route harms no QP. */
	if (in_hardirq() || irqs_disabled()) {
		queue_work(rdmareg_wq, &rdmareg_recheck_work);
		return false;
	}
	/* This changes only what is known of the address. */
	rdmareg_address_verify((struct rdmareg_address *)address);
	return rdmareg_marked_stale(address);
}
EXPORT_SYMBOL_GPL(rdmareg_address_stale);

/* An InfiniBand GID has no interface to lose, so the table must be asked. */
static void rdmareg_verify_gid(struct rdmareg_address *address)
{
	const struct ib_gid_attr *gid = address->key.sgid, *now;

	now = rdmareg_gid_get(gid->device, NULL, gid->port_num, gid->index);
	if (now != gid)
		rdmareg_address_mark(address, RDMAREG_ADDRESS_IS_STALE);
	if (now)
		rdma_put_gid_attr(now);
}

void rdmareg_address_watch(struct rdmareg_address *address)
{
	if (address->key.hop.ifindex) {
		spin_lock_bh(&rdmareg_neighbours_lock);
		hash_add(rdmareg_neighbours, &address->neighbour,
			 rdmareg_hop_hash(&address->key.hop));
		spin_unlock_bh(&rdmareg_neighbours_lock);
	}
	if (address->key.sgid)
		rdmareg_verify_gid(address);
	rdmareg_address_verify(address);
}

static void rdmareg_forget_routes(struct rdmareg_address *address)
{
	rdmareg_dst_reset(&address->to_hop);
	rdmareg_dst_reset(&address->to_source);
}

void rdmareg_address_unwatch(struct rdmareg_address *address)
{
	if (address->key.hop.ifindex) {
		spin_lock_bh(&rdmareg_neighbours_lock);
		hash_del(&address->neighbour);
		spin_unlock_bh(&rdmareg_neighbours_lock);
	}
	rdmareg_forget_routes(address);
}

/* Runs in atomic context, for each neighbour of each interface. */
static int rdmareg_netevent(struct notifier_block *block, unsigned long event,
			    void *data)
{
	struct neighbour *neighbour = data;
	struct rdmareg_address *address;
	struct rdmareg_hop now;

	if (event != NETEVENT_NEIGH_UPDATE ||
	    !rdmareg_hop_changed(&now, neighbour))
		return NOTIFY_DONE;

	spin_lock_bh(&rdmareg_neighbours_lock);
	hash_for_each_possible(rdmareg_neighbours, address, neighbour,
			       rdmareg_hop_hash(&now))
		if (net_eq(address->net, dev_net(neighbour->dev)) &&
		    rdmareg_same_neighbour(&now, &address->key.hop))
			rdmareg_compare_mac(address, &now);
	spin_unlock_bh(&rdmareg_neighbours_lock);
	return NOTIFY_DONE;
}

static void rdmareg_apply_event(struct rdmareg_address *address, void *arg)
{
	const struct ib_event *event = arg;

	if (event->event != IB_EVENT_DEVICE_FATAL &&
	    event->element.port_num != address->key.attr.port)
		return;
	/* The event does not say which GID, and only RoCE lets us see. */
	if (event->event == IB_EVENT_GID_CHANGE &&
	    !(address->net ? rdmareg_gid_is_gone(address) :
			     !!address->key.sgid))
		return;
	rdmareg_address_mark(address, RDMAREG_ADDRESS_IS_STALE);
}

static int rdmareg_address_notify(struct notifier_block *block,
				  unsigned long what, void *data)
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
		rdmareg_addresses_visit(event->device, rdmareg_apply_event,
					event);
		return NOTIFY_OK;
	default:
		return NOTIFY_DONE;
	}
}

static void rdmareg_leave_net(struct rdmareg_address *address, void *net)
{
	if (address->net != net)
		return;
	rdmareg_address_mark(address, RDMAREG_ADDRESS_IS_STALE);
	rdmareg_forget_routes(address);
}

static void __net_exit rdmareg_net_pre_exit(struct net *net)
{
	rdmareg_addresses_visit(NULL, rdmareg_leave_net, net);
}

static struct pernet_operations rdmareg_net_ops = {
	.pre_exit = rdmareg_net_pre_exit,
};

static struct notifier_block rdmareg_netevent_block = {
	.notifier_call = rdmareg_netevent,
};

int rdmareg_address_watch_init(void)
{
	static struct notifier_block block = { rdmareg_address_notify };
	int ret;

	rdmareg_notifier_register(&block);
	ret = register_pernet_subsys(&rdmareg_net_ops);
	if (ret)
		return ret;
	ret = register_netevent_notifier(&rdmareg_netevent_block);
	if (ret)
		unregister_pernet_subsys(&rdmareg_net_ops);
	return ret;
}

void rdmareg_address_watch_exit(void)
{
	unregister_netevent_notifier(&rdmareg_netevent_block);
	unregister_pernet_subsys(&rdmareg_net_ops);
}
