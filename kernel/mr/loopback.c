// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connecting an RC QP to itself, so that it can post requests that send no packet. */
#include <linux/random.h>
#include <rdma/ib_addr.h>

#include "../base/gid.h"
#include "loopback.h"

/*
 * No packet ever carries the QP's GID, so it may be of any namespace. A RoCE
 * port's link-local default GID is the last resort. It has a fixed index in the
 * GID table, and if the MAC address changes while our QP holds the old entry,
 * ib_core cannot add the new default GID.
 */
const struct ib_gid_attr *rdmareg_loopback_gid(struct ib_device *device)
{
	const struct ib_gid_attr *first, *gid;
	u64 cursor = 0;

	first = rdmareg_gid_next(device, NULL, &cursor);
	if (!first || !rdma_protocol_roce(device, first->port_num))
		return first;
	while ((gid = rdmareg_gid_next(device, NULL, &cursor))) {
		if (!rdma_link_local_addr((struct in6_addr *)gid->gid.raw)) {
			rdma_put_gid_attr(first);
			return gid;
		}
		rdma_put_gid_attr(gid);
	}
	return first;
}

static int rdmareg_path_to_self(const struct ib_gid_attr *gid,
				struct rdma_ah_attr *path)
{
	struct ib_port_attr port;
	int ret;

	path->type = rdma_ah_find_type(gid->device, gid->port_num);
	rdma_ah_set_port_num(path, gid->port_num);
	rdma_ah_set_grh(path, NULL, 0, gid->index, 1, 0);
	rdma_ah_set_dgid_raw(path, (void *)gid->gid.raw);
	path->grh.sgid_attr = gid;
	if (path->type == RDMA_AH_ATTR_TYPE_ROCE)
		return rdma_read_gid_l2_fields(gid, NULL, path->roce.dmac);

	ret = ib_query_port(gid->device, gid->port_num, &port);
	if (!ret)
		rdma_ah_set_dlid(path, port.lid);
	return ret;
}

int rdmareg_loopback_connect(struct ib_qp *qp, const struct ib_gid_attr *gid)
{
	struct ib_qp_attr attr = {
		.port_num = gid->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
		/*
		 * bnxt_re gives every QP remote rights. A random PSN keeps
		 * other hosts from sending requests to this QP.
		 */
		.rq_psn = get_random_u32() & GENMASK(23, 0),
	};
	int ret;

	ret = rdmareg_path_to_self(gid, &attr.ah_attr);
	if (ret)
		return ret;

	attr.qp_state = IB_QPS_INIT;
	ret = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
				   IB_QP_ACCESS_FLAGS);
	if (ret)
		return ret;

	attr.qp_state = IB_QPS_RTR;
	ret = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
				   IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				   IB_QP_MAX_DEST_RD_ATOMIC |
				   IB_QP_MIN_RNR_TIMER);
	if (ret)
		return ret;

	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr,
			    IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
				    IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
				    IB_QP_MAX_QP_RD_ATOMIC);
}
