/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * struct rdmareg_address, which is a cached address handle (AH).
 *
 * resolve.c turns a request into a path, cache.c finds or keeps the AH for it, and
 * handle.c creates that AH on the device. stale.c and events.c notice when the
 * network no longer matches the path.
 */
#ifndef RDMAREG_AH_ADDRESS_H
#define RDMAREG_AH_ADDRESS_H

#include <linux/rbtree.h>

#include "../base/domain.h"
#include "hop.h"

/* How a request chooses its source GID. */
enum rdmareg_ah_source {
	RDMAREG_AH_SOURCE_INDEX, /* the GID at attr.sgid_index */
	RDMAREG_AH_SOURCE_ROUTE, /* the source address of the route */
	RDMAREG_AH_SOURCE_IP, /* the IP address in sgid */
	RDMAREG_AH_SOURCE_REPLY, /* the GID that matches sgid, gid_type and vlan */
};

/* What the caller asked for. The cache compares it as bytes, so it has no padding. */
struct rdmareg_ah_request {
	struct rdmareg_address_attr attr;
	union ib_gid sgid;
	u64 net_cookie;
	u32 zone; /* the index of the only interface to use, or 0 */
	u32 gid_type;
	u32 vlan;
	enum rdmareg_ah_source source;
};

/* What a request resolved to. The AH is created from this. */
struct rdmareg_ah_path {
	struct rdmareg_address_attr attr;
	const struct ib_gid_attr *sgid; /* NULL if packets have no GRH */
	struct rdmareg_hop hop; /* on RoCE only */
	bool default_hop_limit; /* the request left attr.hop_limit to the route */
};

/* An AH's place in its domain's cache, under that cache's lock. */
struct rdmareg_ah_entry {
	struct rb_node node; /* empty once a fresh AH has replaced this one */
	u32 hash; /* of the request */
	struct list_head idle;
	struct rdmareg_ah_cache *cache;
};

/* The routes that a RoCE AH was last checked against. */
struct rdmareg_ah_routes {
	/* NULL unless on RoCE. We hold no reference: its exit makes the AH stale. */
	struct net *net;
	struct rdmareg_dst to_hop;
	/* The route that chose the source address. */
	struct rdmareg_dst to_source;
	struct work_struct revalidate_work;
};

/* A lookup passes over an AH that has any flag, and the AH is freed once idle. */
enum rdmareg_ah_flag {
	RDMAREG_AH_STALE, /* never cleared */
	/* The neighbour's entry was dropped or has failed. Holders may still send. */
	RDMAREG_AH_UNCONFIRMED,
};

/* An AH with references holds its domain. An AH with none is idle. */
struct rdmareg_address {
	refcount_t refs;
	unsigned long flags; /* bits of enum rdmareg_ah_flag */
	/* The AH cache's work item, which is queued when a flag is set. */
	struct work_struct *trim_work;
	struct rdmareg_domain *domain;
	struct rdmareg_member member;
	struct ib_ah *ah; /* holds path.sgid */
	struct rdmareg_ah_request request;
	struct rdmareg_ah_path path;
	struct rdmareg_ah_entry entry;
	struct rdmareg_ah_routes routes;
	struct list_head device_node; /* in struct rdmareg_ah_device */
	struct hlist_node neighbour_node; /* in the table of events.c */
};

#endif
