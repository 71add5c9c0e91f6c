// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Looking up routes, and choosing a source address by them. rdma_resolve_ip() makes
 * similar lookups, but cannot be confined to one RDMA device, and does not return
 * the route. The routing tables are read under RCU.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/route.h>

#include "../base/error.h"
#include "../base/gid.h"
#include "../compat/compat.h"
#include "link.h"
#include "route.h"

static int rdmareg_lookup4(struct rdmareg_route *route, struct net *net,
			   const struct in6_addr *src,
			   const struct in6_addr *dst, int oif)
{
	struct flowi4 fl4 = {
		.flowi4_oif = oif,
		.saddr = src->s6_addr32[3],
		.daddr = dst->s6_addr32[3],
	};
	struct rtable *rt = ip_route_output_key(net, &fl4);

	if (IS_ERR(rt))
		return PTR_ERR(rt);
	*route = (struct rdmareg_route){
		.dst = &rt->dst,
		.local = rt->rt_type == RTN_LOCAL,
		.hop_limit = ip4_dst_hoplimit(&rt->dst),
	};
	if (!route->local)
		route->ifindex = READ_ONCE(rt->dst.dev)->ifindex;
	ipv6_addr_set_v4mapped(fl4.saddr, &route->src);
	if (rt->rt_gw_family == AF_INET6)
		route->next_hop = rt->rt_gw6;
	else
		ipv6_addr_set_v4mapped(rt_nexthop(rt, fl4.daddr),
				       &route->next_hop);
	return 0;
}

static int rdmareg_lookup6(struct rdmareg_route *route, struct net *net,
			   const struct in6_addr *src,
			   const struct in6_addr *dst, int oif)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct flowi6 fl6 = { .flowi6_oif = oif, .saddr = *src, .daddr = *dst };
	int generation = rt_genid_ipv6(net);
	struct dst_entry *entry;
	struct rt6_info *rt;

	entry = rdmareg_ip6_lookup(net, NULL, &fl6, NULL);
	if (IS_ERR(entry))
		return PTR_ERR(entry);
	rt = container_of(entry, struct rt6_info, dst);
	*route = (struct rdmareg_route){
		.dst = entry,
		.cookie = rt6_get_cookie(rt),
		.src = fl6.saddr,
		.next_hop = *rt6_nexthop(rt, dst),
		.local = rt->rt6i_flags & RTF_LOCAL,
		.hop_limit = ip6_dst_hoplimit(entry),
	};
	/* A local route's dst.dev is lo. rt6i_idev is the address's real interface. */
	if (rt->rt6i_idev)
		route->ifindex = rt->rt6i_idev->dev->ifindex;
	/* If the tables changed during the lookup, make dst_check() fail. */
	if (generation != rt_genid_ipv6(net))
		route->cookie = 0;
	return 0;
#else
	return -EAFNOSUPPORT;
#endif
}

/* @src may be in6addr_any for either family, and @oif may be 0. */
static int rdmareg_lookup(struct rdmareg_route *route, struct net *net,
			  const struct in6_addr *src,
			  const struct in6_addr *dst, int oif)
{
	int ret;

	rcu_read_lock();
	ret = ipv6_addr_v4mapped(dst) ?
		      rdmareg_lookup4(route, net, src, dst, oif) :
		      rdmareg_lookup6(route, net, src, dst, oif);
	rcu_read_unlock();
	if (ret == -ENOBUFS || ret == -ENOMEM)
		return -ENOMEM;
	return ret ? -ENETUNREACH : 0;
}

enum rdmareg_cause rdmareg_route_cause(int ret)
{
	switch (ret) {
	case -ENOMEM:
		return RDMAREG_CAUSE_NO_MEMORY;
	case -EXDEV:
		return RDMAREG_CAUSE_OTHER_DEVICE;
	case -ENOTUNIQ:
		return RDMAREG_CAUSE_NEEDS_ZONE;
	default:
		return RDMAREG_CAUSE_NO_ROUTE;
	}
}

/* Takes over the reference to @dst. */
static void rdmareg_dst_set(struct rdmareg_dst *saved, struct dst_entry *dst,
			    u32 cookie)
{
	dst_release(unrcu_pointer(xchg(&saved->entry, RCU_INITIALIZER(dst))));
	WRITE_ONCE(saved->cookie, cookie);
}

void rdmareg_dst_reset(struct rdmareg_dst *saved)
{
	rdmareg_dst_set(saved, NULL, 0);
}

void rdmareg_dst_move(struct rdmareg_dst *to, struct rdmareg_dst *from)
{
	rdmareg_dst_set(to, rcu_replace_pointer(from->entry, NULL, true),
			from->cookie);
}

void rdmareg_route_put(struct rdmareg_route *route, struct rdmareg_dst *saved)
{
	if (saved)
		rdmareg_dst_set(saved, route->dst, route->cookie);
	else
		dst_release(route->dst);
}

int rdmareg_route_from(struct rdmareg_route *route, struct net *net,
		       const struct rdmareg_ip *src, const struct in6_addr *dst)
{
	struct rdmareg_route strict;
	int ret;

	if (!src->zone)
		return -ENETUNREACH;
	ret = rdmareg_lookup(route, net, &src->addr, dst, src->zone);
	if (ret || ipv6_addr_v4mapped(dst) || route->ifindex == src->zone)
		return ret;

	/*
	 * The route leaves by another interface. An IPv6 lookup keeps to the given
	 * interface only if it has no source address, so repeat it without one.
	 */
	ret = rdmareg_lookup(&strict, net, &in6addr_any, dst, src->zone);
	/* Keep a local route: its address may be on another interface of this port. */
	if (ret && route->local)
		return 0;
	rdmareg_route_put(route, NULL);
	if (!ret)
		*route = strict;
	return ret;
}

/* The search for the most specific route by any interface of one device. */
struct rdmareg_search {
	const struct rdmareg_ip *dst;
	struct rdmareg_route best; /* valid if best.dst is set */
	int best_length;
	bool ambiguous; /* several interfaces have a route */
	bool no_memory;
};

/*
 * Returns the prefix length of the IPv4 route to @dst, or a negative errno. Given an
 * interface, ip_route_output_key() never fails, but assumes that @dst is on the link.
 * We accept that assumption only for multicast and for the link's own subnets.
 */
static int rdmareg_prefix4(struct net_device *link, __be32 src, __be32 dst)
{
	struct in_device *in_dev = __in_dev_get_rcu(link);
	struct flowi4 fl4 = {
		.flowi4_iif = LOOPBACK_IFINDEX,
		.flowi4_oif = link->ifindex,
		.saddr = src,
		.daddr = dst,
	};
	const struct in_ifaddr *ifa;
	struct fib_result result;
	int ret;

	ret = fib_lookup(dev_net(link), &fl4, &result, 0);
	if (!ret)
		return result.prefixlen;
	if (ret != -ENETUNREACH || !in_dev)
		return ret;
	in_dev_for_each_ifa_rcu(ifa, in_dev)
		if (inet_ifa_match(dst, ifa))
			return ifa->ifa_prefixlen;
	return ipv4_is_multicast(dst) ? 0 : ret;
}

/*
 * Looks up the route by @link from @src, and keeps it if it is the most specific so
 * far. If @src is the wildcard, the route chooses the source.
 */
static void rdmareg_search_from(struct rdmareg_search *search,
				struct net_device *link,
				const struct in6_addr *src)
{
	const struct in6_addr *dst = &search->dst->addr;
	struct rdmareg_ip from = { .zone = link->ifindex };
	struct rdmareg_route route;
	int ret, length;

	ret = rdmareg_lookup(&route, dev_net(link), src, dst, link->ifindex);
	if (ret) {
		search->no_memory |= ret == -ENOMEM;
		return;
	}
	from.addr = route.src;
	if (ipv6_addr_v4mapped(dst))
		length = rdmareg_prefix4(link, src->s6_addr32[3],
					 dst->s6_addr32[3]);
	else
		length = container_of(route.dst, struct rt6_info, dst)
				 ->rt6i_dst.plen;
	if (length < 0 || (route.ifindex && route.ifindex != link->ifindex) ||
	    !rdmareg_link_find(dev_net(link), NULL, &from)) {
		rdmareg_route_put(&route, NULL);
		return;
	}

	route.ifindex = link->ifindex;
	if (search->best.dst && search->best.ifindex != route.ifindex)
		search->ambiguous = true;
	if (!search->best.dst || length > search->best_length) {
		swap(search->best, route);
		search->best_length = length;
	}
	rdmareg_route_put(&route, NULL);
}

/*
 * Tries @link with no source, and then with each of its IP addresses, because a policy
 * rule can select a routing table by the interface or by the source.
 */
static void rdmareg_search_link(struct rdmareg_search *search,
				struct net_device *link)
{
	struct in_device *in_dev = __in_dev_get_rcu(link);
	struct inet6_dev *in6_dev = __in6_dev_get(link);
	const struct inet6_ifaddr *ifa6;
	const struct in_ifaddr *ifa;
	struct in6_addr src;

	rdmareg_search_from(search, link, &in6addr_any);
	if (!ipv6_addr_v4mapped(&search->dst->addr)) {
		if (!in6_dev)
			return;
		list_for_each_entry_rcu(ifa6, &in6_dev->addr_list, if_list)
			if (!rdmareg_ip_needs_zone(&ifa6->addr) &&
			    !(READ_ONCE(ifa6->flags) & IFA_F_TENTATIVE))
				rdmareg_search_from(search, link, &ifa6->addr);
	} else if (in_dev) {
		in_dev_for_each_ifa_rcu(ifa, in_dev) {
			ipv6_addr_set_v4mapped(ifa->ifa_local, &src);
			rdmareg_search_from(search, link, &src);
		}
	}
}

static void rdmareg_search_device(struct rdmareg_search *search,
				  struct net *net, struct ib_device *device)
{
	struct net_device *link, *last = NULL;
	const struct ib_gid_attr *gid;
	u32 zone = search->dst->zone;
	u64 cursor = 0;

	rcu_read_lock();
	while ((gid = rdmareg_gid_next(device, net, &cursor))) {
		for_each_netdev_rcu(net, link) {
			if (link == last || (zone && link->ifindex != zone) ||
			    !rdmareg_gid_serves(gid, link))
				continue;
			rdmareg_search_link(search, link);
			last = link;
		}
		rdma_put_gid_attr(gid);
	}
	rcu_read_unlock();
}

/*
 * Looks up the route that a socket would take, and fails unless its source is on
 * @device. The caller puts @route, whose ifindex is the source's interface.
 */
static int rdmareg_find_preferred(struct rdmareg_route *route, struct net *net,
				  struct ib_device *device,
				  const struct rdmareg_ip *dst)
{
	struct rdmareg_ip src;
	int ret;

	ret = rdmareg_lookup(route, net, &in6addr_any, &dst->addr, dst->zone);
	if (ret)
		return ret;
	src.addr = route->src;
	src.zone = route->ifindex ?: dst->zone;
	route->ifindex = rdmareg_link_find(net, device, &src);
	/* With no zone, the route to a link-local address is on an arbitrary link. */
	if (route->ifindex > 0 &&
	    (dst->zone || !rdmareg_ip_needs_zone(&dst->addr)))
		return 0;
	rdmareg_route_put(route, NULL);
	return -EXDEV;
}

bool rdmareg_route_prefers(struct net *net, struct ib_device *device,
			   const struct rdmareg_ip *dst)
{
	struct rdmareg_route route;

	if (rdmareg_find_preferred(&route, net, device, dst))
		return false;
	rdmareg_route_put(&route, NULL);
	return true;
}

int rdmareg_route_source(struct rdmareg_ip *src, struct net *net,
			 struct ib_device *device, const struct rdmareg_ip *dst,
			 struct rdmareg_dst *saved)
{
	struct rdmareg_search search = { .dst = dst };
	struct rdmareg_route route;
	int ret;

	ret = rdmareg_find_preferred(&route, net, device, dst);
	/* Do not search for a loopback address: a default route would match it. */
	if (ret && ret != -ENOMEM && !rdmareg_ip_is_loopback(&dst->addr)) {
		rdmareg_search_device(&search, net, device);
		route = search.best;
		if (search.no_memory)
			ret = -ENOMEM;
		else if (search.ambiguous && rdmareg_ip_needs_zone(&dst->addr))
			ret = -ENOTUNIQ;
		else if (route.dst)
			ret = 0;
		if (ret)
			rdmareg_route_put(&route, NULL);
	}
	if (ret)
		return ret;
	src->addr = route.src;
	src->zone = route.ifindex;
	rdmareg_route_put(&route, saved);
	return 0;
}

int rdmareg_source_complete(struct rdmareg_ip *src, struct net *net,
			    struct ib_device *device,
			    const struct rdmareg_ip *dst,
			    struct rdmareg_error *err)
{
	int ret = rdmareg_zone_check(net, dst->zone, err);

	if (ret)
		return ret;
	if (rdmareg_ip_is_any(&src->addr)) {
		ret = rdmareg_route_source(src, net, device, dst, NULL);
	} else if (!src->zone) {
		ret = rdmareg_link_find(net, device, src);
		src->zone = max(ret, 0);
	}
	return ret < 0 ? rdmareg_fail(err, rdmareg_route_cause(ret)) : 0;
}
