/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_LINK_H
#define RDMAREG_AH_LINK_H

#include <rdma/ib_verbs.h>

#include "ip.h"

/* Whether the port of @gid carries the traffic of @link. Under RCU. */
bool rdmareg_gid_serves(const struct ib_gid_attr *gid,
			const struct net_device *link);

/*
 * Returns the index of the interface that has the address @ip, within its zone
 * and among those of @device, which may be NULL for all. Returns 0 if there is
 * none, and -ENOTUNIQ if several have an address that needs a zone.
 */
int rdmareg_link_find(struct net *net, struct ib_device *device,
		      const struct rdmareg_ip *ip);

/* Refuses a zone that is no interface of @net. */
int rdmareg_zone_check(struct net *net, u32 zone, struct rdmareg_error *err);

#endif
