/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_GID_H
#define RDMAREG_BASE_GID_H

#include <linux/rdmareg.h>
#include <rdma/ib_cache.h>

#define RDMAREG_NO_VLAN 0xffff

/* What rdmareg_gid_find() looks for. */
struct rdmareg_gid_query {
	union ib_gid gid;
	enum rdmareg_gid_type type;
	u32 port; /* or 0 for any */
	int ifindex; /* or 0 for any */
	int vlan; /* or RDMAREG_NO_VLAN, or -1 for any */
};

/*
 * These three return NULL, or a GID that the caller puts with
 * rdma_put_gid_attr(). They see only the GIDs of @net. rdmareg_gid_get() and
 * rdmareg_gid_next() see all GIDs if @net is NULL. *@cursor starts at 0 and
 * passes through all ports.
 */
const struct ib_gid_attr *rdmareg_gid_get(struct ib_device *device,
					  struct net *net, u32 port, u32 index);
const struct ib_gid_attr *rdmareg_gid_next(struct ib_device *device,
					   struct net *net, u64 *cursor);
const struct ib_gid_attr *
rdmareg_gid_find(struct ib_device *device, struct net *net,
		 const struct rdmareg_gid_query *query);

enum rdmareg_gid_type rdmareg_gid_type(const struct ib_gid_attr *gid);
int rdmareg_gid_ifindex(const struct ib_gid_attr *gid);
/* Whether the table still has this entry. */
bool rdmareg_gid_in_table(const struct ib_gid_attr *gid);
/* For RoCE only: whether the GID has left the table. This takes no lock. */
bool rdmareg_gid_is_gone(const struct ib_gid_attr *gid);
/* For RoCE only: whether the GID is still in the table, and its interface is up. */
bool rdmareg_gid_is_up(const struct ib_gid_attr *gid);
u16 rdmareg_gid_vlan(const struct ib_gid_attr *gid);

#endif
