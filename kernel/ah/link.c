// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A "link" is a network interface (struct net_device). This file tells which links
 * belong to an RDMA device, and which link has a given IP address. Routes play no part
 * here, and nothing sleeps.
 */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "../base/error.h"
#include "../base/gid.h"
#include "link.h"

/* An IPoIB hardware address is a QP number and then the port's GID. */
#define RDMAREG_IPOIB_GID_OFFSET 4

bool rdmareg_gid_serves(const struct ib_gid_attr *gid,
			const struct net_device *link)
{
	const struct net_device *own;

	if (link->type == ARPHRD_INFINIBAND)
		return !memcmp(link->dev_addr + RDMAREG_IPOIB_GID_OFFSET,
			       &gid->gid, sizeof(gid->gid));
	own = rdma_read_gid_attr_ndev_rcu(gid);
	if (!rdma_protocol_iwarp(gid->device, gid->port_num))
		return own == link;

	/* An iWARP GID is the MAC address, and in Linux 6.1 names no interface. */
	if (IS_ERR(own))
		return !memcmp(link->dev_addr, &gid->gid, sizeof(gid->gid));
	/* An iWARP GID also serves its interface's VLANs, which have no GIDs. */
	return own == link ||
	       (is_vlan_dev(link) && own == vlan_dev_real_dev(link));
}

static bool rdmareg_device_serves(struct ib_device *device,
				  const struct net_device *link)
{
	const struct ib_gid_attr *gid;
	bool found = false;
	u64 cursor = 0;

	while (!found &&
	       (gid = rdmareg_gid_next(device, dev_net(link), &cursor))) {
		found = rdmareg_gid_serves(gid, link);
		rdma_put_gid_attr(gid);
	}
	return found;
}

static bool rdmareg_link_has(const struct net_device *link,
			     const struct in6_addr *addr)
{
	struct in_device *in_dev = __in_dev_get_rcu(link);
	const struct in_ifaddr *ifa;

	/* A tentative IPv6 address counts, unless another host has claimed it. */
	if (!ipv6_addr_v4mapped(addr))
		return IS_ENABLED(CONFIG_IPV6) &&
		       ipv6_chk_addr_and_flags(dev_net(link), addr, link, false,
					       1, IFA_F_DADFAILED);
	if (!in_dev)
		return false;
	in_dev_for_each_ifa_rcu(ifa, in_dev)
		if (ifa->ifa_local == addr->s6_addr32[3])
			return true;
	return false;
}

int rdmareg_link_find(struct net *net, struct ib_device *device,
		      const struct rdmareg_ip *ip)
{
	struct net_device *link;
	int found = 0;

	rcu_read_lock();
	for_each_netdev_rcu(net, link) {
		if ((ip->zone && link->ifindex != ip->zone) ||
		    !rdmareg_link_has(link, &ip->addr) ||
		    (device && !rdmareg_device_serves(device, link)))
			continue;
		found = found ? -ENOTUNIQ : link->ifindex;
		if (ip->zone || !rdmareg_ip_needs_zone(&ip->addr))
			break;
	}
	rcu_read_unlock();
	return found;
}

int rdmareg_zone_check(struct net *net, u32 zone, struct rdmareg_error *err)
{
	bool known;

	rcu_read_lock();
	known = !zone || dev_get_by_index_rcu(net, zone);
	rcu_read_unlock();
	return known ? 0 :
		       rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_ZONE, zone);
}
