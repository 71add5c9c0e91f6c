// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A "port" here is a physical port of an RDMA device. This file reads its MTU and its
 * longest transfer, and has no lock.
 *
 * rxe and siw can log a line at each ib_query_port() (RDMAREG_QUIRK_QUERY_PORT_LOGS).
 * Any user can make endpoints, so a query for each endpoint could flood the log.
 */
#include <linux/netdevice.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "../base/domain.h"
#include "../base/error.h"
#include "port.h"

#define RDMAREG_SHORT_HEADERS_SAVE 16

/* The first GID belongs to the port's own netdev. Returns 0 if there is none. */
static unsigned int port_netdev_mtu(struct ib_device *device, u32 port)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(device, port, 0);
	struct net_device *ndev;
	unsigned int mtu;

	if (IS_ERR(gid))
		return 0;
	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	mtu = IS_ERR(ndev) ? 0 : READ_ONCE(ndev->mtu);
	rcu_read_unlock();
	rdma_put_gid_attr(gid);
	return mtu;
}

int rdmareg_port_mtu(struct rdmareg_domain *domain, u32 port,
		     struct rdmareg_error *err)
{
	unsigned int netdev_mtu = 0;
	struct ib_port_attr attr;
	int ret;

	if (rdmareg_has_quirk(domain, RDMAREG_QUIRK_QUERY_PORT_LOGS))
		netdev_mtu = port_netdev_mtu(domain->device, port);
	if (netdev_mtu) {
		if (rdmareg_has_quirk(domain, RDMAREG_QUIRK_SHORT_HEADERS))
			netdev_mtu += RDMAREG_SHORT_HEADERS_SAVE;
		attr.active_mtu = iboe_get_mtu(netdev_mtu);
	} else {
		ret = ib_query_port(domain->device, port, &attr);
		if (ret)
			return rdmareg_fail_device(err, ret);
	}
	return ib_mtu_enum_to_int(clamp(attr.active_mtu, IB_MTU_256,
					IB_MTU_4096));
}

int rdmareg_port_max_transfer(struct rdmareg_domain *domain, u32 port,
			      u32 *bytes, struct rdmareg_error *err)
{
	/*
	 * In the drivers that log each query, max_msg_sz is a constant, so it is read
	 * once and kept here by driver ID. Only IDs below 64 can have a quirk.
	 */
	static u32 by_driver[BITS_PER_TYPE(u64)];
	struct ib_port_attr attr;
	u32 *known = NULL;
	int ret;

	if (rdmareg_has_quirk(domain, RDMAREG_QUIRK_QUERY_PORT_LOGS)) {
		known = &by_driver[domain->device->ops.driver_id];
		*bytes = READ_ONCE(*known);
		if (*bytes)
			return 0;
	}
	ret = ib_query_port(domain->device, port, &attr);
	if (ret)
		return rdmareg_fail_device(err, ret);
	*bytes = attr.max_msg_sz;
	if (known)
		WRITE_ONCE(*known, *bytes);
	return 0;
}
