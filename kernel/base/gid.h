/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_GID_H
#define RDMAREG_BASE_GID_H

#include <linux/rdmareg.h>
#include <rdma/ib_cache.h>

#define RDMAREG_NO_VLAN 0xffff

/*
 * Both give a GID for rdma_put_gid_attr(), or NULL. They see only GIDs of @net,
 * or all if that is NULL. A cursor starts at 0 and passes through all ports.
 */
const struct ib_gid_attr *rdmareg_gid_get(struct ib_device *device,
					  struct net *net, u32 port, u32 index);
const struct ib_gid_attr *rdmareg_gid_next(struct ib_device *device,
					   struct net *net, u64 *cursor);

enum rdmareg_gid_type rdmareg_gid_type(const struct ib_gid_attr *gid);
int rdmareg_gid_ifindex(const struct ib_gid_attr *gid);
/* Whether the table still has this entry. */
bool rdmareg_gid_in_table(const struct ib_gid_attr *gid);
/* The opposite, for RoCE only. It takes no lock. */
bool rdmareg_gid_is_gone(const struct ib_gid_attr *gid);
/* For RoCE: whether it is still in the table, and its interface is up. */
bool rdmareg_gid_is_up(const struct ib_gid_attr *gid);
u16 rdmareg_gid_vlan(const struct ib_gid_attr *gid);

#endif
