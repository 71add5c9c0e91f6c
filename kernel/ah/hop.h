/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_HOP_H
#define RDMAREG_AH_HOP_H

#include <net/neighbour.h>

#include "route.h"

/* ARP and IPv6 neighbour discovery give up within this time. */
#define RDMAREG_NEIGHBOUR_MS 5000

/* The next hop towards a peer: the gateway, or the peer itself if it is on the link. */
struct rdmareg_hop {
	struct in6_addr ip; /* the neighbour; IPv4 is mapped */
	int ifindex; /* the neighbour's interface; 0 if no neighbour is needed */
	u8 mac[ETH_ALEN] __aligned(2); /* on Ethernet only */
	bool has_mac;
	bool routed; /* false if the MAC address follows from the GID alone */
	u8 hop_limit;
};

static inline bool rdmareg_hop_same_neighbour(const struct rdmareg_hop *a,
					      const struct rdmareg_hop *b)
{
	return a->ifindex == b->ifindex && ipv6_addr_equal(&a->ip, &b->ip);
}

/*
 * Reads the next hop from the routing and neighbour tables, and stores the route in
 * @saved. This neither adds to the neighbour table nor waits for a neighbour.
 */
int rdmareg_hop_lookup(struct rdmareg_hop *hop, struct net *net,
		       const struct ib_gid_attr *sgid,
		       const struct in6_addr *dst, struct rdmareg_dst *saved);

/* Finds the next hop from @src, and waits for its hardware address. */
int rdmareg_hop_await(struct rdmareg_hop *hop, struct rdmareg_domain *domain,
		      const struct rdmareg_ip *src, const struct in6_addr *dst,
		      int timeout_ms, struct rdmareg_error *err);
/* Likewise, from a RoCE GID. A negative timeout means RDMAREG_NEIGHBOUR_MS. */
int rdmareg_hop_resolve(struct rdmareg_hop *hop, struct rdmareg_domain *domain,
			const struct ib_gid_attr *sgid,
			const struct in6_addr *dst, int timeout_ms,
			struct rdmareg_error *err);

/* Call this whenever a neighbour changes, so that rdmareg_hop_await() looks again. */
void rdmareg_hop_wake_waiters(void);
/* Describes @neighbour in @hop. Returns false unless it is an IP host on Ethernet. */
bool rdmareg_hop_from_neighbour(struct rdmareg_hop *hop,
				const struct neighbour *neighbour);

#endif
