// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reading a received datagram's sender from its completion and its GRH or IP header. */
#include "../base/gid.h"
#include "grh.h"

static enum rdma_network_type
rdmareg_network_type(struct ib_device *device, u32 port, const struct ib_wc *wc,
		     const union rdma_network_hdr *hdr)
{
	if (!rdma_protocol_roce(device, port))
		return RDMA_NETWORK_IB;
	if (wc->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
		return wc->network_hdr_type;
	if (ib_get_rdma_header_version(hdr) == 4)
		return RDMA_NETWORK_IPV4;
	return hdr->ibgrh.next_hdr == IPPROTO_UDP ? RDMA_NETWORK_IPV6 :
						    RDMA_NETWORK_ROCE_V1;
}

void rdmareg_sender_from_wc(struct rdmareg_sender *sender,
			    struct ib_device *device, u32 port,
			    const struct ib_wc *wc, const struct ib_grh *grh)
{
	const union rdma_network_hdr *hdr = (const void *)grh;
	bool roce = rdma_protocol_roce(device, port);
	union ib_gid sgid = {}, dgid = {};
	enum rdma_network_type type;

	*sender = (struct rdmareg_sender){
		.qpn = wc->src_qp,
		.port = port,
		.slid = roce ? 0 : wc->slid,
		.vlan = wc->wc_flags & IB_WC_WITH_VLAN ? wc->vlan_id :
							 RDMAREG_NO_VLAN,
		.service_level = wc->sl,
		.path_bits = roce ? 0 : wc->dlid_path_bits,
	};
	if (!(wc->wc_flags & IB_WC_GRH))
		return;

	memcpy(sender->header, hdr, sizeof(sender->header));
	type = rdmareg_network_type(device, port, wc, hdr);
	ib_get_gids_from_rdma_hdr(hdr, type, &sgid, &dgid);
	memcpy(sender->sgid, &sgid, sizeof(sender->sgid));
	memcpy(sender->dgid, &dgid, sizeof(sender->dgid));

	if (type == RDMA_NETWORK_IPV4 || type == RDMA_NETWORK_IPV6)
		sender->gid_type = RDMAREG_GID_ROCE_V2;
	else if (roce)
		sender->gid_type = RDMAREG_GID_ROCE_V1;

	if (type == RDMA_NETWORK_IPV4) {
		sender->hop_limit = hdr->roce4grh.ttl;
		sender->traffic_class = hdr->roce4grh.tos;
	} else {
		u32 word = be32_to_cpu(grh->version_tclass_flow);

		sender->hop_limit = grh->hop_limit;
		sender->traffic_class = word >> 20;
		sender->flow_label = word & IB_GRH_FLOWLABEL_MASK;
	}
}
