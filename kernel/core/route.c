// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Asking the IP stack for the way to a peer. */
#include <linux/if_arp.h>
#include <net/ipv6.h>

#include "domain.h"
#include "error.h"
#include "gid.h"
#include "route.h"

/* By then, ARP and neighbour discovery have given up. */
#define RDMAREG_NEIGHBOUR_MS 5000
#define RDMAREG_FIRST_TRY_MS 10
/* ib_core answers from one worker, which other drivers' handlers can hold up. */
#define RDMAREG_BACKLOG_MS 10000

struct rdmareg_lookup {
	struct rdmareg_route *route;
	wait_queue_head_t wait;
	int status;
	bool done;
};

static bool rdmareg_is_ip(const struct sockaddr *addr)
{
	return addr->sa_family == AF_INET || addr->sa_family == AF_INET6;
}

int rdmareg_ip_check(const struct sockaddr *dst, const struct sockaddr *src,
		     struct rdmareg_error *err)
{
	if (!dst || dst->sa_family == AF_UNSPEC)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_DESTINATION);
	if (!rdmareg_is_ip(dst))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_FAMILY,
					  dst->sa_family);
	if (src && !rdmareg_is_ip(src))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_FAMILY,
					  src->sa_family);
	if (src && src->sa_family != dst->sa_family)
		return rdmareg_fail(err, RDMAREG_CAUSE_MIXED_FAMILIES);
	return 0;
}

static void rdmareg_lookup_done(int status, struct sockaddr *src,
				struct rdma_dev_addr *link, void *context)
{
	struct rdmareg_lookup *lookup = context;

	memcpy(&lookup->route->src, src, rdma_addr_size(src));
	WRITE_ONCE(lookup->status, status);
	WRITE_ONCE(lookup->done, true);
	wake_up(&lookup->wait);
}

static bool rdmareg_lookup_is_done(void *lookup)
{
	return READ_ONCE(((struct rdmareg_lookup *)lookup)->done);
}

/*
 * @timeout_ms is for the neighbour, and @limit (may be NULL) for the whole call.
 * With -EHOSTUNREACH, all of @route is valid but the next hop's address.
 */
static int rdmareg_lookup(struct rdmareg_route *route,
			  struct rdmareg_domain *domain, struct sockaddr *src,
			  const struct sockaddr *dst, int timeout_ms,
			  struct rdmareg_timeout *limit,
			  struct rdmareg_error *err)
{
	struct rdmareg_timeout backlog =
		rdmareg_timeout(timeout_ms + RDMAREG_BACKLOG_MS);
	struct rdmareg_lookup lookup = { .route = route };
	int ret;

	init_waitqueue_head(&lookup.wait);
	ret = rdma_resolve_ip(src, dst, &route->link, timeout_ms,
			      rdmareg_lookup_done, route->link.sgid_attr,
			      &lookup);
	if (!ret) {
		ret = rdmareg_wait(domain, &lookup.wait, rdmareg_lookup_is_done,
				   &lookup, limit ?: &backlog, err);
		/* Also after success: the callback may still use this stack. */
		rdma_addr_cancel(&route->link);
		if (ret)
			return ret;
		ret = lookup.status;
	}

	switch (ret) {
	case 0:
		return 0;
	case -ENOBUFS:
	case -ENOMEM:
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	case -ETIMEDOUT:
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_NO_NEIGHBOUR, 0,
					  timeout_ms);
	default:
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_ROUTE);
	}
}

/*
 * ib_core misses an answer that comes before it has queued the request, and then
 * sits out the timeout. So ask again and again, each time for twice as long.
 */
static int rdmareg_lookup_patiently(struct rdmareg_route *route,
				    struct rdmareg_domain *domain,
				    struct sockaddr *src,
				    const struct sockaddr *dst, int timeout_ms,
				    struct rdmareg_error *err)
{
	int limit = timeout_ms < 0 ? RDMAREG_NEIGHBOUR_MS : timeout_ms;
	int spent = 0, ret;

	do {
		int slice = min(max(spent, RDMAREG_FIRST_TRY_MS),
				limit - spent);

		ret = rdmareg_lookup(route, domain, src, dst, slice, NULL, err);
		spent += slice;
	} while (ret == -EHOSTUNREACH && spent < limit);

	if (ret == -EHOSTUNREACH && err)
		err->limit = limit;
	return ret;
}

void rdmareg_route_solicit(const struct rdma_addr *from,
			   const struct sockaddr *dst,
			   struct rdmareg_timeout *timeout)
{
	struct rdmareg_route route = {
		.link.net = from->dev_addr.net,
		.link.bound_dev_if = from->dev_addr.bound_dev_if,
	};
	struct sockaddr_storage src = from->src_addr;

	rdmareg_lookup(&route, NULL,
		       src.ss_family ? (struct sockaddr *)&src : NULL, dst, 0,
		       timeout, NULL);
}

int rdmareg_route_find(struct rdmareg_route *route, struct net *net,
		       const struct sockaddr *dst, struct rdmareg_error *err)
{
	const union rdmareg_ip *ip = (const union rdmareg_ip *)dst;
	int ret;

	memset(route, 0, sizeof(*route));
	route->link.net = net;
	if (dst->sa_family == AF_INET6 &&
	    (ipv6_addr_type(&ip->in6.sin6_addr) & IPV6_ADDR_LINKLOCAL))
		route->link.bound_dev_if = ip->in6.sin6_scope_id;

	ret = rdmareg_lookup(route, NULL, NULL, dst, 0, NULL, err);
	return ret == -EHOSTUNREACH ? 0 : ret;
}

bool rdmareg_route_uses(struct rdmareg_route *route, struct ib_device *device)
{
	const struct ib_gid_attr *gid;
	bool found = false;
	union ib_gid own;
	u64 cursor = 0;

	/*
	 * An IPoIB interface's hardware address contains its port's GID. An iWARP
	 * GID is the MAC address, and in Linux 6.1 names no interface.
	 */
	rdma_addr_get_sgid(&route->link, &own);
	while (!found &&
	       (gid = rdmareg_gid_next(device, route->link.net, &cursor))) {
		int ifindex = rdmareg_gid_ifindex(gid);

		if (route->link.dev_type == ARPHRD_INFINIBAND || !ifindex)
			found = !memcmp(&gid->gid, &own, sizeof(own));
		else
			found = ifindex == route->link.bound_dev_if;
		rdma_put_gid_attr(gid);
	}
	return found;
}

int rdmareg_route_next_hop(struct rdmareg_hop *hop,
			   struct rdmareg_domain *domain,
			   const struct ib_gid_attr *sgid,
			   const union ib_gid *dgid, int timeout_ms,
			   struct rdmareg_error *err)
{
	struct in6_addr ip6 = *(const struct in6_addr *)dgid;
	struct net *net = rdmareg_domain_net(domain);
	struct rdmareg_route route = {};
	union rdmareg_ip src, dst;
	u8 *mac = hop->mac;
	int ret;

	*hop = (struct rdmareg_hop){ .has_mac = true, .hop_limit = 1 };

	/* These have no neighbour: the MAC address follows from the GID. */
	if (ipv6_addr_v4mapped(&ip6) && ipv4_is_multicast(ip6.s6_addr32[3])) {
		ip_eth_mc_map(ip6.s6_addr32[3], mac);
		return 0;
	}
	if (ipv6_addr_is_multicast(&ip6)) {
		ipv6_eth_mc_map(&ip6, mac);
		return 0;
	}
	if (rdmareg_gid_type(sgid) == RDMAREG_GID_ROCE_V1 &&
	    rdma_link_local_addr(&ip6)) {
		rdma_get_ll_mac(&ip6, mac);
		return 0;
	}

	ret = rdmareg_route_probe(hop, net, sgid, dgid, NULL);
	if (ret)
		return rdmareg_fail(err, ret == -ENOBUFS || ret == -ENOMEM ?
						 RDMAREG_CAUSE_NO_MEMORY :
						 RDMAREG_CAUSE_NO_ROUTE);
	if (hop->has_mac)
		return 0;

	route.link.net = net;
	route.link.sgid_attr = sgid;
	rdma_gid2ip((struct sockaddr *)&src, &sgid->gid);
	rdma_gid2ip((struct sockaddr *)&dst, dgid);
	ret = rdmareg_lookup_patiently(&route, domain, &src.sa, &dst.sa,
				       timeout_ms, err);
	if (ret)
		return ret;
	memcpy(mac, route.link.dst_dev_addr, ETH_ALEN);
	hop->has_mac = true;
	return 0;
}
