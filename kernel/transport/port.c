// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A port's message sizes. On an Ethernet link with no known speed, each
 * ib_query_port() takes the RTNL and logs a line, with no rate limit. Any user
 * can make endpoints, so an answer is kept for a while, or until the link's MTU
 * changes. binding->ports_lock guards the answers, and nests outside the RTNL.
 */
#include <linux/netdevice.h>

#include "../base/client.h"
#include "../base/error.h"
#include "../base/gid.h"

#define RDMAREG_PORT_MEMO_LIFE (5 * HZ)

/* The first GID belongs to the port's own interface. 0 if there is none. */
static unsigned int rdmareg_link_mtu(struct ib_device *device, u32 port)
{
	const struct ib_gid_attr *gid = rdmareg_gid_get(device, NULL, port, 0);
	struct net_device *ndev;
	unsigned int mtu;

	if (!gid)
		return 0;
	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	mtu = IS_ERR(ndev) ? 0 : READ_ONCE(ndev->mtu);
	rcu_read_unlock();
	rdma_put_gid_attr(gid);
	return mtu;
}

static int rdmareg_port_refresh(struct rdmareg_port_memo *memo,
				struct ib_device *device, u32 port)
{
	unsigned int link_mtu = rdmareg_link_mtu(device, port);
	bool changed = memo->expires && link_mtu != memo->link_mtu;
	struct ib_port_attr attr;
	int ret;

	if (!rdma_protocol_ib(device, port) && !changed &&
	    time_is_after_jiffies64(memo->expires))
		return 0;
	ret = ib_query_port(device, port, &attr);
	if (ret)
		return ret;
	/* The driver learns of a new MTU after the link, so ask once more. */
	*memo = (struct rdmareg_port_memo){
		.sizes = { attr.active_mtu, attr.max_msg_sz },
		.link_mtu = link_mtu,
		.expires = get_jiffies_64() +
			   (changed ? 0 : RDMAREG_PORT_MEMO_LIFE),
	};
	return 0;
}

int rdmareg_port_sizes(struct rdmareg_binding *binding, u32 port,
		       struct rdmareg_port_sizes *sizes,
		       struct rdmareg_error *err)
{
	struct ib_device *device = binding->device;
	struct rdmareg_port_memo *memo =
		&binding->ports[port - rdma_start_port(device)];
	int ret;

	mutex_lock(&binding->ports_lock);
	ret = rdmareg_port_refresh(memo, device, port);
	*sizes = memo->sizes;
	mutex_unlock(&binding->ports_lock);
	return ret ? rdmareg_fail_device(err, ret) : 0;
}
