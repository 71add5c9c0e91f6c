// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reading a device's GID tables, which have holes and serve several namespaces. */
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

/*
 * Asks ib_core for the first GID on @link, which may be NULL for any. Returns
 * -ENOENT if there is none, and NULL if that GID fails the rest of @query.
 */
static const struct ib_gid_attr *
rdmareg_gid_find_on(struct ib_device *device, struct net *net,
		    const struct rdmareg_gid_query *query,
		    struct net_device *link)
{
	enum ib_gid_type type = IB_GID_TYPE_IB;
	const struct ib_gid_attr *gid;

	if (query->type == RDMAREG_GID_ROCE_V1)
		type = IB_GID_TYPE_ROCE;
	else if (query->type == RDMAREG_GID_ROCE_V2)
		type = IB_GID_TYPE_ROCE_UDP_ENCAP;
	if (query->port)
		gid = rdma_find_gid_by_port(device, &query->gid, type,
					    query->port, link);
	else
		gid = rdma_find_gid(device, &query->gid, type, link);
	if (IS_ERR(gid))
		return gid;

	if (gid->index <= U8_MAX && rdmareg_gid_visible(gid, net) &&
	    rdmareg_gid_type(gid) == query->type &&
	    (!query->ifindex || rdmareg_gid_ifindex(gid) == query->ifindex) &&
	    (query->vlan < 0 || rdmareg_gid_vlan(gid) == query->vlan))
		return gid;
	rdma_put_gid_attr(gid);
	return NULL;
}

const struct ib_gid_attr *
rdmareg_gid_find(struct ib_device *device, struct net *net,
		 const struct rdmareg_gid_query *query)
{
	const struct ib_gid_attr *gid;
	struct net_device *link;

	gid = rdmareg_gid_find_on(device, net, query, NULL);
	if (!gid) {
		/*
		 * The first match did not fit. Several VLANs or namespaces can
		 * have the same IP address, so try each interface of @net.
		 */
		rcu_read_lock();
		for_each_netdev_rcu(net, link) {
			if (query->ifindex && link->ifindex != query->ifindex)
				continue;
			gid = rdmareg_gid_find_on(device, net, query, link);
			if (!IS_ERR_OR_NULL(gid))
				break;
		}
		rcu_read_unlock();
	}
	return IS_ERR(gid) ? NULL : gid;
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
