// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A "hop" is the next hop towards a peer: the gateway, or the peer itself if it is on
 * the link. This file finds the hop and its MAC address.
 *
 * We read the neighbour table ourselves, because rdma_resolve_ip() cannot tell a full
 * table from a silent peer, and waits for its whole timeout if the peer answers before
 * the request is queued.
 */
#include <net/addrconf.h>
#include <net/arp.h>
#include <net/ip.h>
#include <net/ndisc.h>
#include <rdma/ib_addr.h>

#include "../base/domain.h"
#include "../base/error.h"
#include "../base/gid.h"
#include "../base/wait.h"
#include "hop.h"

/* Woken when any neighbour changes. */
static DECLARE_WAIT_QUEUE_HEAD(rdmareg_hop_waiters);

static void rdmareg_hop_read_mac(struct rdmareg_hop *hop,
				 const struct neighbour *neighbour)
{
	hop->has_mac = READ_ONCE(neighbour->nud_state) & NUD_VALID &&
		       !READ_ONCE(neighbour->dead);
	if (neighbour->dev->addr_len == ETH_ALEN)
		neigh_ha_snapshot(hop->mac, neighbour, neighbour->dev);
}

void rdmareg_hop_wake_waiters(void)
{
	if (wq_has_sleeper(&rdmareg_hop_waiters))
		wake_up_all(&rdmareg_hop_waiters);
}

bool rdmareg_hop_from_neighbour(struct rdmareg_hop *hop,
				const struct neighbour *neighbour)
{
	const void *ip = neighbour->primary_key;

	if (neighbour->dev->addr_len != ETH_ALEN)
		return false;
	if (neighbour->tbl->family == AF_INET)
		ipv6_addr_set_v4mapped(*(const __be32 *)ip, &hop->ip);
	else if (neighbour->tbl->family == AF_INET6)
		hop->ip = *(const struct in6_addr *)ip;
	else
		return false;
	hop->ifindex = neighbour->dev->ifindex;
	rdmareg_hop_read_mac(hop, neighbour);
	return true;
}

/*
 * IPv6 neighbour discovery sends to a multicast address, which needs a neighbour entry
 * of its own. This creates that entry, and so fails if the table is full.
 */
static int rdmareg_hop_check_room(const struct rdmareg_hop *hop,
				  struct neigh_table *table,
				  struct net_device *link)
{
	struct neighbour *neighbour;
	struct in6_addr group;

	addrconf_addr_solict_mult(&hop->ip, &group);
	neighbour = __neigh_lookup_errno(table, &group, link);
	if (IS_ERR(neighbour))
		return PTR_ERR(neighbour);
	neigh_release(neighbour);
	return 0;
}

/* With @resolve, this creates the entry if need be, and starts ARP or discovery. */
static int rdmareg_hop_read_neighbour(struct rdmareg_hop *hop,
				      struct net_device *link, bool resolve)
{
	bool ipv6 = IS_ENABLED(CONFIG_IPV6) && !ipv6_addr_v4mapped(&hop->ip);
	struct neigh_table *table = ipv6 ? &nd_tbl : &arp_tbl;
	const void *key = &hop->ip.s6_addr32[ipv6 ? 0 : 3];
	struct neighbour *neighbour;
	int ret = 0;

	neighbour = resolve ? __neigh_lookup_errno(table, key, link) :
			      neigh_lookup(table, key, link);
	if (IS_ERR_OR_NULL(neighbour))
		return PTR_ERR_OR_ZERO(neighbour);

	if (resolve)
		neigh_event_send(neighbour, NULL);
	/* Lock, since neigh_update() sets the state before it writes the MAC address. */
	read_lock_bh(&neighbour->lock);
	rdmareg_hop_read_mac(hop, neighbour);
	read_unlock_bh(&neighbour->lock);
	if (resolve && ipv6 && !hop->has_mac)
		ret = rdmareg_hop_check_room(hop, table, link);
	neigh_release(neighbour);
	return ret;
}

static int rdmareg_hop_read(struct rdmareg_hop *hop, struct net *net,
			    const struct rdmareg_ip *src,
			    const struct in6_addr *dst, bool resolve,
			    struct rdmareg_dst *saved)
{
	struct rdmareg_route route;
	struct net_device *link;
	int ret;

	ret = rdmareg_route_from(&route, net, src, dst);
	if (ret)
		return ret;
	*hop = (struct rdmareg_hop){ .routed = true,
				     .hop_limit = route.hop_limit };

	rcu_read_lock();
	link = dev_get_by_index_rcu(net, src->zone);
	if (!link) {
		ret = -ENETUNREACH;
	} else if (route.local) {
		ether_addr_copy(hop->mac, link->dev_addr);
		hop->has_mac = true;
	} else {
		hop->ip = route.next_hop;
		hop->ifindex = link->ifindex;
		ret = rdmareg_hop_read_neighbour(hop, link, resolve);
	}
	rcu_read_unlock();
	rdmareg_route_put(&route, ret ? NULL : saved);
	return ret;
}

static struct rdmareg_ip rdmareg_gid_ip(const struct ib_gid_attr *gid)
{
	struct rdmareg_ip ip = { .zone = rdmareg_gid_ifindex(gid) };

	memcpy(&ip.addr, &gid->gid, sizeof(ip.addr));
	return ip;
}

int rdmareg_hop_lookup(struct rdmareg_hop *hop, struct net *net,
		       const struct ib_gid_attr *sgid,
		       const struct in6_addr *dst, struct rdmareg_dst *saved)
{
	struct rdmareg_ip src = rdmareg_gid_ip(sgid);

	return rdmareg_hop_read(hop, net, &src, dst, false, saved);
}

struct rdmareg_hop_query {
	struct rdmareg_hop *hop;
	struct net *net;
	const struct rdmareg_ip *src;
	const struct in6_addr *dst;
	int ret;
};

/*
 * The wait's condition. It also restarts ARP or discovery if the entry has failed or
 * was flushed.
 */
static bool rdmareg_hop_done(void *arg)
{
	struct rdmareg_hop_query *query = arg;

	query->ret = rdmareg_hop_read(query->hop, query->net, query->src,
				      query->dst, true, NULL);
	return query->ret || query->hop->has_mac;
}

int rdmareg_hop_await(struct rdmareg_hop *hop, struct rdmareg_domain *domain,
		      const struct rdmareg_ip *src, const struct in6_addr *dst,
		      int timeout_ms, struct rdmareg_error *err)
{
	struct rdmareg_timeout timeout = rdmareg_timeout(timeout_ms);
	struct rdmareg_hop_query query = {
		.hop = hop,
		.net = rdmareg_domain_net(domain),
		.src = src,
		.dst = dst,
	};
	int ret;

	ret = rdmareg_wait(domain, &rdmareg_hop_waiters, rdmareg_hop_done,
			   &query, &timeout, err);
	if (ret == -ETIMEDOUT)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_NO_NEIGHBOUR, 0,
					  timeout_ms);
	if (ret || !query.ret)
		return ret;
	if (query.ret == -ENOBUFS)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_NEIGHBOURS_FULL,
					  ipv6_addr_v4mapped(&hop->ip) ? 4 : 6);
	return rdmareg_fail(err, rdmareg_route_cause(query.ret));
}

int rdmareg_hop_resolve(struct rdmareg_hop *hop, struct rdmareg_domain *domain,
			const struct ib_gid_attr *sgid,
			const struct in6_addr *dst, int timeout_ms,
			struct rdmareg_error *err)
{
	struct rdmareg_ip src = rdmareg_gid_ip(sgid);
	struct in6_addr ip6 = *dst;

	*hop = (struct rdmareg_hop){ .has_mac = true, .hop_limit = 1 };

	/* These destinations need no neighbour: the MAC address follows from the GID. */
	if (ipv6_addr_v4mapped(dst) && ipv4_is_multicast(dst->s6_addr32[3])) {
		ip_eth_mc_map(dst->s6_addr32[3], hop->mac);
		return 0;
	}
	if (ipv6_addr_is_multicast(dst)) {
		ipv6_eth_mc_map(dst, hop->mac);
		return 0;
	}
	if (rdmareg_gid_type(sgid) == RDMAREG_GID_ROCE_V1 &&
	    rdma_link_local_addr(&ip6)) {
		rdma_get_ll_mac(&ip6, hop->mac);
		return 0;
	}
	if (timeout_ms < 0)
		timeout_ms = RDMAREG_NEIGHBOUR_MS;
	return rdmareg_hop_await(hop, domain, &src, dst, timeout_ms, err);
}
