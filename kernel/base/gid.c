// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A device's GID tables, which have holes and serve several namespaces. */
#include <linux/if_vlan.h>
#include <linux/netdevice.h>

#include "gid.h"

static bool rdmareg_gid_visible(const struct ib_gid_attr *gid, struct net *net)
{
	struct net_device *ndev;
	bool visible;

	if (!net)
		return true;
	if (!rdma_protocol_roce(gid->device, gid->port_num))
		return rdma_dev_access_netns(gid->device, net);

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	visible = !IS_ERR(ndev) && net_eq(dev_net(ndev), net);
	rcu_read_unlock();
	return visible;
}

const struct ib_gid_attr *rdmareg_gid_get(struct ib_device *device,
					  struct net *net, u32 port, u32 index)
{
	const struct ib_gid_attr *gid;

	/* An address handle has only 8 bits for the index. */
	if (index > U8_MAX)
		return NULL;
	gid = rdma_get_gid_attr(device, port, index);
	if (IS_ERR(gid))
		return NULL;
	if (rdmareg_gid_visible(gid, net))
		return gid;
	rdma_put_gid_attr(gid);
	return NULL;
}

const struct ib_gid_attr *rdmareg_gid_next(struct ib_device *device,
					   struct net *net, u64 *cursor)
{
	const struct ib_gid_attr *gid = NULL;

	while (!gid && *cursor >> 8 < device->phys_port_cnt) {
		u32 port = rdma_start_port(device) + (*cursor >> 8);

		gid = rdmareg_gid_get(device, net, port, *cursor & U8_MAX);
		++*cursor;
	}
	return gid;
}

enum rdmareg_gid_type rdmareg_gid_type(const struct ib_gid_attr *gid)
{
	if (!rdma_protocol_roce(gid->device, gid->port_num))
		return RDMAREG_GID_IB;
	return gid->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP ?
		       RDMAREG_GID_ROCE_V2 :
		       RDMAREG_GID_ROCE_V1;
}

int rdmareg_gid_ifindex(const struct ib_gid_attr *gid)
{
	struct net_device *ndev;
	int ifindex;

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	ifindex = IS_ERR(ndev) ? 0 : ndev->ifindex;
	rcu_read_unlock();
	return ifindex;
}

bool rdmareg_gid_in_table(const struct ib_gid_attr *gid)
{
	const struct ib_gid_attr *now;

	now = rdmareg_gid_get(gid->device, NULL, gid->port_num, gid->index);
	if (now)
		rdma_put_gid_attr(now);
	return now == gid;
}

/* A RoCE GID loses its interface when it leaves the table, and then this read fails. */
bool rdmareg_gid_is_gone(const struct ib_gid_attr *gid)
{
	return rdma_read_gid_l2_fields(gid, NULL, NULL);
}

bool rdmareg_gid_is_up(const struct ib_gid_attr *gid)
{
	struct net_device *ndev;
	bool up;

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	up = !IS_ERR(ndev) && netif_running(ndev);
	rcu_read_unlock();
	return up;
}

u16 rdmareg_gid_vlan(const struct ib_gid_attr *gid)
{
	u16 vlan = RDMAREG_NO_VLAN;

	if (rdma_read_gid_l2_fields(gid, &vlan, NULL))
		return RDMAREG_NO_VLAN;
	return vlan;
}
