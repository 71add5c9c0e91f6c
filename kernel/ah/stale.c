// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Deciding whether an AH is stale. There is no lock here: flags are atomic bits, and
 * the saved routes are read under RCU.
 *
 * No event tells of a completed change to the routes. So, like a socket, an AH saves
 * its routes, and dst_check() tells when the routing tables have changed. Most such
 * changes leave the AH's path as it was. The AH is therefore revalidated by new
 * lookups, and turns stale only if their result differs. A caller in atomic context
 * leaves the lookups to a worker.
 */
#include <linux/etherdevice.h>
#include <trace/events/rdmareg.h>

#include "../base/gid.h"
#include "stale.h"

/*
 * If this races with the AH's last put, either the put sees the flag, or the worker
 * finds the AH idle. Either way, the AH is freed.
 */
void rdmareg_ah_set_flag(struct rdmareg_address *address,
			 enum rdmareg_ah_flag flag)
{
	if (test_and_set_bit(flag, &address->flags))
		return;
	if (flag == RDMAREG_AH_STALE)
		trace_rdmareg_address_stale(address);
	queue_work(rdmareg_wq, address->trim_work);
}

void rdmareg_ah_compare_mac(struct rdmareg_address *address,
			    const struct rdmareg_hop *now)
{
	if (!now->has_mac)
		rdmareg_ah_set_flag(address, RDMAREG_AH_UNCONFIRMED);
	else if (!ether_addr_equal(now->mac, address->path.hop.mac))
		rdmareg_ah_set_flag(address, RDMAREG_AH_STALE);
}

/* A RoCE GID leaves the table before ib_core sends the event that sets the flag. */
static bool rdmareg_ah_known_stale(const struct rdmareg_address *address)
{
	return test_bit(RDMAREG_AH_STALE, &address->flags) ||
	       (address->routes.net && rdmareg_gid_is_gone(address->path.sgid));
}

static bool rdmareg_ah_routes_current(const struct rdmareg_address *address)
{
	bool valid;

	rcu_read_lock();
	valid = (!address->path.hop.routed ||
		 rdmareg_dst_current(&address->routes.to_hop)) &&
		(address->request.source != RDMAREG_AH_SOURCE_ROUTE ||
		 rdmareg_dst_current(&address->routes.to_source));
	rcu_read_unlock();
	return valid;
}

static int rdmareg_ah_check_source(struct rdmareg_address *address,
				   struct rdmareg_dst *route)
{
	const struct ib_gid_attr *sgid = address->path.sgid;
	struct rdmareg_ip src, dst = { .zone = address->request.zone };
	int ret;

	if (address->request.source != RDMAREG_AH_SOURCE_ROUTE)
		return 0;
	memcpy(&dst.addr, address->path.attr.dgid, sizeof(dst.addr));
	ret = rdmareg_route_source(&src, address->routes.net, sgid->device,
				   &dst, route);
	if (ret)
		return ret;
	if (memcmp(&src.addr, &sgid->gid, sizeof(src.addr)) ||
	    src.zone != rdmareg_gid_ifindex(sgid))
		return -ESTALE;
	return 0;
}

static int rdmareg_ah_check_hop(struct rdmareg_address *address,
				struct rdmareg_dst *route)
{
	const struct rdmareg_ah_path *path = &address->path;
	struct rdmareg_hop now;
	struct in6_addr dst;
	int ret;

	if (!path->hop.routed)
		return 0;
	memcpy(&dst, path->attr.dgid, sizeof(dst));
	ret = rdmareg_hop_lookup(&now, address->routes.net, path->sgid, &dst,
				 route);
	if (ret)
		return ret;
	if (!rdmareg_hop_same_neighbour(&now, &path->hop) ||
	    (path->default_hop_limit && now.hop_limit != path->hop.hop_limit))
		return -ESTALE;
	rdmareg_ah_compare_mac(address, &now);
	return rdmareg_ah_known_stale(address) ? -ESTALE : 0;
}

int rdmareg_ah_revalidate(struct rdmareg_address *address)
{
	struct rdmareg_ah_routes *routes = &address->routes;
	struct rdmareg_dst to_source = {}, to_hop = {};
	struct net *net = NULL;
	int ret = -ESTALE;

	if (!routes->net)
		return rdmareg_ah_known_stale(address) ? -ESTALE : 0;

	/*
	 * An exiting namespace marks its AHs stale an RCU grace period before it is
	 * freed. So if the AH is not stale, routes->net is safe to touch here.
	 */
	rcu_read_lock();
	if (!rdmareg_ah_known_stale(address))
		net = maybe_get_net(routes->net);
	rcu_read_unlock();

	if (net) {
		ret = rdmareg_ah_check_source(address, &to_source) ?:
			      rdmareg_ah_check_hop(address, &to_hop);
		/*
		 * Save only routes that passed: other tasks skip the check while the
		 * saved routes are valid.
		 */
		if (!ret) {
			rdmareg_dst_move(&routes->to_source, &to_source);
			rdmareg_dst_move(&routes->to_hop, &to_hop);
		}
		rdmareg_dst_reset(&to_source);
		rdmareg_dst_reset(&to_hop);
		put_net(net);
	}
	/* A lack of memory says nothing about the network. The next use tries again. */
	if (!ret || ret == -ENOMEM)
		return ret;
	rdmareg_ah_set_flag(address, RDMAREG_AH_STALE);
	return -ESTALE;
}

int rdmareg_ah_check(struct rdmareg_address *address)
{
	if (!rdmareg_ah_known_stale(address) &&
	    rdmareg_ah_routes_current(address))
		return 0;
	return rdmareg_ah_revalidate(address);
}

bool rdmareg_address_stale(const struct rdmareg_address *address)
{
	/* Revalidating changes only the flags and the saved routes. */
	struct rdmareg_address *ah = (struct rdmareg_address *)address;

	if (!preempt_count() && !irqs_disabled())
		return rdmareg_ah_check(ah) == -ESTALE;

	/* Under a spinlock, as in a listing, the route lookups are left to a worker. */
	if (rdmareg_ah_known_stale(ah))
		return true;
	if (!rdmareg_ah_routes_current(ah))
		queue_work(rdmareg_wq, &ah->routes.revalidate_work);
	return false;
}
EXPORT_SYMBOL_GPL(rdmareg_address_stale);

/*
 * A domain's last put may wait for this work, so the work must not wait for reclaim.
 * Its lookups allocate only atomically.
 */
static void rdmareg_ah_revalidate_work(struct work_struct *work)
{
	rdmareg_ah_check(container_of(work, struct rdmareg_address,
				      routes.revalidate_work));
}

void rdmareg_ah_routes_init(struct rdmareg_address *address)
{
	struct rdmareg_domain *domain = address->domain;

	INIT_WORK(&address->routes.revalidate_work, rdmareg_ah_revalidate_work);
	if (rdma_protocol_roce(domain->device, address->path.attr.port))
		address->routes.net = rdmareg_domain_net(domain);
}

void rdmareg_ah_routes_drop(struct rdmareg_address *address)
{
	rdmareg_dst_reset(&address->routes.to_hop);
	rdmareg_dst_reset(&address->routes.to_source);
}

void rdmareg_ah_routes_destroy(struct rdmareg_address *address)
{
	cancel_work_sync(&address->routes.revalidate_work);
	rdmareg_ah_routes_drop(address);
}
