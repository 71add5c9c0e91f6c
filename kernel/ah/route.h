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
/* Replaces @to with @from, which only the caller can see, and leaves @from empty. */
void rdmareg_dst_move(struct rdmareg_dst *to, struct rdmareg_dst *from);
/* Releases @route, or moves it into @kept if that is not NULL. */
void rdmareg_route_put(struct rdmareg_route *route, struct rdmareg_dst *kept);

/*
 * The look-ups below do not sleep, but need interrupts on. Since a failed one
 * need not fail the call, they return a bare errno, which this turns into a cause.
 */
enum rdmareg_cause rdmareg_route_cause(int ret);

/* Looks up the route from @src, which leaves by the interface of its zone. */
int rdmareg_route_from(struct rdmareg_route *route, struct net *net,
		       const struct rdmareg_ip *src,
		       const struct in6_addr *dst);

/* Whether a socket without a source would reach @dst by @device. */
bool rdmareg_route_prefers(struct net *net, struct ib_device *device,
			   const struct rdmareg_ip *dst);

/*
 * Chooses the address of @device from which to send to @dst, and sets it and its
 * interface in @src. It takes the route that a socket would, or else the most
 * specific one by @device, and leaves that in @kept if @kept is not NULL.
 * Fails with -EXDEV if only other interfaces have a route, and with -ENOTUNIQ if
 * @dst needs a zone.
 */
int rdmareg_route_source(struct rdmareg_ip *src, struct net *net,
			 struct ib_device *device, const struct rdmareg_ip *dst,
			 struct rdmareg_dst *kept);

/*
 * Completes @src, which has the zone of @dst, to an address and its interface:
 * by rdmareg_route_source() if it is the wildcard. An address that @device does
 * not have is left as it is.
 */
int rdmareg_source_complete(struct rdmareg_ip *src, struct net *net,
			    struct ib_device *device,
			    const struct rdmareg_ip *dst,
			    struct rdmareg_error *err);

#endif
