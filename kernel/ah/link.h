/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_LINK_H
#define RDMAREG_AH_LINK_H

#include <rdma/ib_verbs.h>

#include "ip.h"

/* Whether the port of @gid carries the traffic of @link. Call this under RCU. */
bool rdmareg_gid_serves(const struct ib_gid_attr *gid,
			const struct net_device *link);

/*
 * Returns the index of the interface that has the IP address @ip. Only the zone of
 * @ip is searched, and only the interfaces of @device unless that is NULL. Returns
 * 0 if there is none, and -ENOTUNIQ if @ip needs a zone and several have it.
 */
int rdmareg_link_find(struct net *net, struct ib_device *device,
		      const struct rdmareg_ip *ip);

/* Refuses a zone that is no interface of @net. */
int rdmareg_zone_check(struct net *net, u32 zone, struct rdmareg_error *err);

#endif
