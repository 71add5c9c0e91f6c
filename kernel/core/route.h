/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_ROUTE_H
#define RDMAREG_CORE_ROUTE_H

#include <linux/in.h>
#include <linux/in6.h>
#include <linux/rdmareg.h>
#include <net/dst.h>
#include <rdma/rdma_cm.h>

#include "wait.h"

union rdmareg_ip {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* What the IP stack says of a destination. */
struct rdmareg_route {
	union rdmareg_ip src;
	struct rdma_dev_addr link;
};

/* The first step of the way from a RoCE GID. */
struct rdmareg_hop {
	struct in6_addr ip; /* the neighbour; IPv4 is mapped */
	int ifindex; /* its interface; 0 if the way needs no neighbour */
	u8 mac[ETH_ALEN] __aligned(2);
	bool has_mac;
	bool routed; /* false if the MAC address follows from the GID alone */
	u8 hop_limit;
};

/*
 * A route that is kept to tell when the tables change. It needs no lock: a
 * cookie that is read with the wrong entry only costs another look-up.
 */
struct rdmareg_dst {
	struct dst_entry __rcu *entry;
	u32 cookie;
};

/* In an RCU read section, in any context. */
static __always_inline bool rdmareg_dst_current(const struct rdmareg_dst *kept)
{
	struct dst_entry *dst = rcu_dereference(kept->entry);

	return dst && dst_check(dst, READ_ONCE(kept->cookie));
}

void rdmareg_dst_reset(struct rdmareg_dst *kept);

/* Refuses a missing @dst, a family but IPv4 and IPv6, and a mix of the two. */
int rdmareg_ip_check(const struct sockaddr *dst, const struct sockaddr *src,
		     struct rdmareg_error *err);

/* Finds the source address and the interface; the next hop need not answer. */
int rdmareg_route_find(struct rdmareg_route *route, struct net *net,
		       const struct sockaddr *dst, struct rdmareg_error *err);
bool rdmareg_route_uses(struct rdmareg_route *route, struct ib_device *device);

/*
 * These three do not sleep, but need interrupts on. The first two leave a route
 * in @kept: whether the tables choose @sgid as the source for @dgid, and what
 * they know of the next hop. The third is false for a neighbour that is not an
 * IP host on Ethernet.
 */
bool rdmareg_route_picks(struct net *net, const struct ib_gid_attr *sgid,
			 const union ib_gid *dgid, int scope,
			 struct rdmareg_dst *kept);
int rdmareg_route_probe(struct rdmareg_hop *hop, struct net *net,
			const struct ib_gid_attr *sgid,
			const union ib_gid *dgid, struct rdmareg_dst *kept);
bool rdmareg_hop_from_neighbour(struct rdmareg_hop *hop,
				const struct neighbour *neighbour);

/* Finds the next hop from a RoCE GID, and waits for its MAC address. */
int rdmareg_route_next_hop(struct rdmareg_hop *hop,
			   struct rdmareg_domain *domain,
			   const struct ib_gid_attr *sgid,
			   const union ib_gid *dgid, int timeout_ms,
			   struct rdmareg_error *err);

/*
 * Has the next hop's MAC address asked for, and does not wait. Do so before
 * rdma_resolve_addr(), which sits out its timeout if the answer is too quick.
 */
void rdmareg_route_solicit(const struct rdma_addr *from,
			   const struct sockaddr *dst,
			   struct rdmareg_timeout *timeout);

#endif
