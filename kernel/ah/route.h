/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_ROUTE_H
#define RDMAREG_AH_ROUTE_H

#include <net/dst.h>
#include <rdma/ib_verbs.h>

#include "ip.h"

/* What the routing tables say about a destination. IPv4 addresses are mapped. */
struct rdmareg_route {
	struct dst_entry *dst; /* held */
	u32 cookie; /* for dst_check() */
	struct in6_addr src;
	struct in6_addr next_hop; /* the gateway, or the destination itself */
	int ifindex; /* the interface; 0 for an IPv4 route that is local */
	bool local; /* the destination is this host */
	u8 hop_limit;
};

/*
 * A route that is saved to tell when the routing tables change. It needs no lock:
 * reading a cookie together with the wrong entry only costs another lookup.
 */
struct rdmareg_dst {
	struct dst_entry __rcu *entry;
	u32 cookie;
};

/* Whether the route is still valid. This looks nothing up. Any context, under RCU. */
static inline bool rdmareg_dst_current(const struct rdmareg_dst *saved)
{
	struct dst_entry *dst = rcu_dereference(saved->entry);

	return dst && dst_check(dst, READ_ONCE(saved->cookie));
}

void rdmareg_dst_reset(struct rdmareg_dst *saved);
/* Replaces @to with @from, which only the caller can see, and leaves @from empty. */
void rdmareg_dst_move(struct rdmareg_dst *to, struct rdmareg_dst *from);
/* Releases @route, or moves it into @saved if that is not NULL. */
void rdmareg_route_put(struct rdmareg_route *route, struct rdmareg_dst *saved);

/*
 * A failed lookup does not always fail its caller, so the lookups below return a bare
 * errno and trace nothing. This turns that errno into a cause.
 */
enum rdmareg_cause rdmareg_route_cause(int ret);

/* Looks up the route from @src that leaves by the interface in @src's zone. */
int rdmareg_route_from(struct rdmareg_route *route, struct net *net,
		       const struct rdmareg_ip *src,
		       const struct in6_addr *dst);

/* Whether a socket without a source would reach @dst by @device. */
bool rdmareg_route_prefers(struct net *net, struct ib_device *device,
			   const struct rdmareg_ip *dst);

/*
 * Chooses the IP address of @device from which to send to @dst, and stores it and its
 * interface in @src. The route is the one that a socket would take, or else the most
 * specific one by @device. It is stored in @saved unless that is NULL. Fails with
 * -EXDEV if only other devices have a route, and with -ENOTUNIQ if @dst needs a zone.
 */
int rdmareg_route_source(struct rdmareg_ip *src, struct net *net,
			 struct ib_device *device, const struct rdmareg_ip *dst,
			 struct rdmareg_dst *saved);

/*
 * Fills in what @src lacks: its IP address if that is the wildcard, and its interface.
 * @src must have the zone of @dst. If @device does not have the IP address in @src,
 * this succeeds and changes nothing.
 */
int rdmareg_source_complete(struct rdmareg_ip *src, struct net *net,
			    struct ib_device *device,
			    const struct rdmareg_ip *dst,
			    struct rdmareg_error *err);

#endif
