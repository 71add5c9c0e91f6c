/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_ROUTE_H
#define RDMAREG_CORE_ROUTE_H

#include <linux/in.h>
#include <linux/in6.h>
#include <linux/rdmareg.h>
#include <rdma/ib_addr.h>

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

/* Refuses a missing @dst, a family but IPv4 and IPv6, and a mix of the two. */
int rdmareg_ip_check(const struct sockaddr *dst, const struct sockaddr *src,
		     struct rdmareg_error *err);

/* Finds the source address and the interface; the next hop need not answer. */
int rdmareg_route_find(struct rdmareg_route *route, struct net *net,
		       const struct sockaddr *dst, struct rdmareg_error *err);
bool rdmareg_route_uses(struct rdmareg_route *route, struct ib_device *device);

/* Finds the next hop's MAC address and the hop limit from a RoCE GID. */
int rdmareg_route_next_hop(struct rdmareg_route *route,
			   struct rdmareg_domain *domain,
			   const struct ib_gid_attr *sgid,
			   const union ib_gid *dgid, int timeout_ms,
			   struct rdmareg_error *err);

#endif
