/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * resolve.c works out what goes into an address, address.c makes it,
 * address-cache.c shares it, address-idle.c frees it, and address-watch.c finds
 * out when it is stale.
 */
#ifndef RDMAREG_AH_ADDRESS_H
#define RDMAREG_AH_ADDRESS_H

#include "../base/domain.h"
#include "hop.h"

enum rdmareg_request_kind {
	RDMAREG_REQUEST_ATTR, /* from the GID at attr.sgid_index */
	RDMAREG_REQUEST_IP, /* from the route's source address */
	RDMAREG_REQUEST_IP_FROM, /* from sgid */
	RDMAREG_REQUEST_REPLY, /* from sgid, of gid_type, in vlan */
};

/* What a caller asked for. Compared as bytes, so it has no padding. */
struct rdmareg_address_request {
	struct rdmareg_address_attr attr;
	union ib_gid sgid;
	u64 net_cookie;
	u32 zone; /* the only interface to use, or 0 */
	u32 gid_type;
	u32 vlan;
	enum rdmareg_request_kind kind;
};

/* What that came to. */
struct rdmareg_address_key {
	struct rdmareg_address_attr attr;
	const struct ib_gid_attr *sgid; /* NULL without a global route */
	struct rdmareg_hop hop; /* on RoCE */
	bool route_hops; /* attr.hop_limit is the route's */
};

enum rdmareg_address_bit {
	RDMAREG_ADDRESS_IS_STALE, /* never cleared */
	/* Its neighbour is forgotten or silent: fit to hold, not to hand out. */
	RDMAREG_ADDRESS_IN_DOUBT,
};

/* It holds its domain while it has references, and is idle while it has none. */
struct rdmareg_address {
	struct rb_node node; /* empty once another has taken its place */
	u32 hash;
	refcount_t refs;
	unsigned long flags;
	struct list_head idle;
	struct rdmareg_domain *domain;
	struct ib_ah *ah; /* holds key.sgid */
	struct rdmareg_address_request request;
	struct rdmareg_address_key key;
	struct rdmareg_member member;

	/* On RoCE only. @net is not held: its end makes the address stale. */
	struct net *net;
	struct rdmareg_dst to_hop;
	struct rdmareg_dst to_source; /* the route that chose the source */
	struct hlist_node neighbour;
};

/* Makes an address, held and watched. The caller keeps its hold on the GID. */
struct rdmareg_address *
rdmareg_address_alloc(struct rdmareg_domain *domain,
		      const struct rdmareg_address_request *request,
		      const struct rdmareg_address_key *key,
		      struct rdmareg_error *err);
void rdmareg_address_free(struct rdmareg_address *address);
/* NULL if @member is something else. */
struct rdmareg_address *rdmareg_member_address(struct rdmareg_member *member);

/* Holds the cached answer to @request if it is still good; else NULL. */
struct rdmareg_address *
rdmareg_address_lookup(struct rdmareg_domain *domain,
		       const struct rdmareg_address_request *request);
/* Finds or makes the answer. It is stale if the network changed meanwhile. */
struct rdmareg_address *
rdmareg_address_share(struct rdmareg_domain *domain,
		      const struct rdmareg_address_request *request,
		      const struct rdmareg_address_key *key,
		      struct rdmareg_error *err);
/* As rdmareg_address_put(), but sleeps, and leaves nothing to a worker. */
void rdmareg_address_put_sync(struct rdmareg_address *address);
/* Sets a flag, after which the address is not kept idle. Any context. */
void rdmareg_address_mark(struct rdmareg_address *address,
			  enum rdmareg_address_bit bit);
/* Visits each address of @device, or of all if that is NULL. It sleeps. */
void rdmareg_addresses_visit(struct ib_device *device,
			     void (*visit)(struct rdmareg_address *address,
					   void *arg),
			     void *arg);

void rdmareg_address_watch(struct rdmareg_address *address);
void rdmareg_address_unwatch(struct rdmareg_address *address);
/* Compares it with the network as that is now. Interrupts must be on. */
void rdmareg_address_verify(struct rdmareg_address *address);
int rdmareg_address_watch_init(void);
void rdmareg_address_watch_exit(void);

/* Any context. @grh is read only if @wc says that there is one. */
void rdmareg_sender_from_wc(struct rdmareg_sender *sender,
			    struct ib_device *device, u32 port,
			    const struct ib_wc *wc, const struct ib_grh *grh);

#endif
