// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Addresses and the private QP on InfiniBand and RoCE v1, which rxe lacks. */
#include <linux/etherdevice.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "../testbed.h"

#define GRH_NEXT_HEADER_BTH 0x1b

/* The link-local GID of the MAC address below. */
static const union ib_gid far_gid = {
	.raw = { 0xfe, 0x80, [8] = 0x00, 0x11, 0x22, 0xff, 0xfe, 0x33, 0x44,
		 0x55 },
};

static const u8 far_mac[ETH_ALEN] = { 0x02, 0x11, 0x22, 0x33, 0x44, 0x55 };

static union ib_gid first_gid(struct testbed *bed)
{
	struct ktest *t = bed->t;
	union ib_gid gid;

	ASSERT_EQ(rdma_query_gid(&bed->adapter->ibdev, 1, 0, &gid), 0);
	return gid;
}

static struct rdmareg_address *address_new(struct testbed *bed,
					   struct rdmareg_address_attr *attr)
{
	struct ktest *t = bed->t;

	return KEEP(address,
		    rdmareg_address_create(bed->domain, attr, WAIT, NULL));
}

static struct rdmareg_address *reply_to(struct testbed *bed, struct ib_wc *wc,
					struct ib_grh *grh)
{
	struct ktest *t = bed->t;

	return KEEP(address, rdmareg_address_from_wc(bed->domain, 1, wc, grh,
						     WAIT, NULL));
}

static u32 gid_type_of(struct rdmareg_address *address)
{
	struct rdmareg_address_info info;

	rdmareg_address_query(address, &info);
	return info.gid_type;
}

/* Sends a datagram, and gives the path that the adapter was told to use. */
static const struct rdma_ah_attr *send_to(struct testbed *bed,
					  struct rdmareg_address *address)
{
	struct ktest *t = bed->t;
	struct rdmareg_dgram *dgram =
		KEEP(dgram, rdmareg_dgram_create(bed->domain, NULL, NULL));
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.address = address,
		.qpn = 9,
		.data = "hello",
		.length = 5,
	};
	struct rdmareg_completion done;

	ASSERT_EQ(rdmareg_dgram_submit(dgram, &op, 1, NULL), 0);
	ASSERT_EQ(rdmareg_dgram_reap(dgram, &done, 1, 1, WAIT, NULL), 1);
	ASSERT_EQ(done.error, 0);
	ktest_undo(t, dgram);
	return &bed->adapter->last_sent;
}

KTEST(the_private_qp_is_connected_to_its_own_lid)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct ib_qp_attr *rtr = &bed->adapter->last_rtr;
	union ib_gid gid = first_gid(bed);

	region_over(t, bed->domain, memory_kmalloc(t, 100), ACCESS_RW);
	ASSERT_EQ(rtr->ah_attr.type, RDMA_AH_ATTR_TYPE_IB);
	ASSERT_EQ(rdma_ah_get_dlid(&rtr->ah_attr), ADAPTER_LID);
	ASSERT_BYTES(&rtr->ah_attr.grh.dgid, &gid, sizeof(gid));
}

KTEST(a_lid_is_enough_on_infiniband)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct rdmareg_address_attr attr = {
		.dlid = 0x1234,
		.service_level = 5,
		.path_bits = 3,
	};
	struct rdmareg_address *address = address_new(bed, &attr);
	const struct rdma_ah_attr *path = send_to(bed, address);

	ASSERT_EQ(path->type, RDMA_AH_ATTR_TYPE_IB);
	ASSERT_EQ(rdma_ah_get_dlid(path), 0x1234);
	ASSERT_EQ(rdma_ah_get_sl(path), 5);
	ASSERT_EQ(rdma_ah_get_path_bits(path), 3);
	ASSERT(!(rdma_ah_get_ah_flags(path) & IB_AH_GRH));

	ASSERT(address_new(bed, &attr) == address);
	attr.dlid++;
	ASSERT_EQ(rdma_ah_get_dlid(send_to(bed, address_new(bed, &attr))),
		  0x1235);
}

KTEST(a_gid_adds_a_grh_on_infiniband)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct rdmareg_address_attr attr = {
		.dlid = 7,
		.hop_limit = 9,
		.traffic_class = 0x20,
		.flow_label = 0x12345,
	};
	const struct rdma_ah_attr *path;
	struct rdmareg_address *address;
	struct rdmareg_error err;

	memcpy(attr.dgid, &far_gid, sizeof(far_gid));
	address = address_new(bed, &attr);
	ASSERT_EQ(gid_type_of(address), RDMAREG_GID_IB);
	path = send_to(bed, address);
	ASSERT(rdma_ah_get_ah_flags(path) & IB_AH_GRH);
	ASSERT_EQ(rdma_ah_get_dlid(path), 7);
	ASSERT_BYTES(&path->grh.dgid, &far_gid, sizeof(far_gid));
	ASSERT_EQ(path->grh.hop_limit, 9);
	ASSERT_EQ(path->grh.traffic_class, 0x20);
	ASSERT_EQ(path->grh.flow_label, 0x12345);

	attr.sgid_index = 1;
	ASSERT_FAILS(rdmareg_address_create(bed->domain, &attr, WAIT, &err),
		     EADDRNOTAVAIL, NO_GID);
}

KTEST(infiniband_needs_a_lid_and_takes_no_ip_address)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct rdmareg_address_attr attr = {};
	struct rdmareg_error err;

	memcpy(attr.dgid, &far_gid, sizeof(far_gid));
	ASSERT_FAILS(rdmareg_address_create(bed->domain, &attr, WAIT, &err),
		     EDESTADDRREQ, NO_DESTINATION);
	attr.dlid = 0x10000;
	ASSERT_FAILS(rdmareg_address_create(bed->domain, &attr, WAIT, &err),
		     EDESTADDRREQ, NO_DESTINATION);
	ASSERT_FAILS(rdmareg_address_resolve(bed->domain, local_ip(t, AF_INET),
					     NULL, WAIT, &err),
		     EOPNOTSUPP, DEVICE_UNABLE);
}

/* A virtual function of mlx5 has such a port. */
KTEST(a_port_that_requires_a_grh_needs_a_gid)
{
	struct rdmareg_address_attr attr = { .dlid = 7 };
	struct adapter_model model = adapter_mlx5_ib;
	struct rdmareg_error err;
	struct testbed *bed;

	model.port_caps |= RDMA_CORE_CAP_IB_GRH_REQUIRED;
	bed = testbed_new(t, &model);
	ASSERT_FAILS(rdmareg_address_create(bed->domain, &attr, WAIT, &err),
		     EDESTADDRREQ, NO_DESTINATION);
	memcpy(attr.dgid, &far_gid, sizeof(far_gid));
	address_new(bed, &attr);
	region_over(t, bed->domain, memory_kmalloc(t, 100), ACCESS_RW);
}

KTEST(a_reply_on_infiniband_goes_to_the_senders_lid)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct ib_wc wc = { .slid = 0x77, .sl = 2, .dlid_path_bits = 1 };
	struct ib_grh grh = {
		.version_tclass_flow = cpu_to_be32(6 << 28 | 0x20 << 20 | 0x99),
		.next_hdr = GRH_NEXT_HEADER_BTH,
		.hop_limit = 3,
		.sgid = far_gid,
		.dgid = first_gid(bed),
	};
	const struct rdma_ah_attr *path = send_to(bed,
						  reply_to(bed, &wc, &grh));

	ASSERT_EQ(rdma_ah_get_dlid(path), 0x77);
	ASSERT_EQ(rdma_ah_get_sl(path), 2);
	ASSERT_EQ(rdma_ah_get_path_bits(path), 1);
	ASSERT(!(rdma_ah_get_ah_flags(path) & IB_AH_GRH));

	wc.wc_flags = IB_WC_GRH;
	path = send_to(bed, reply_to(bed, &wc, &grh));
	ASSERT_EQ(rdma_ah_get_dlid(path), 0x77);
	ASSERT_BYTES(&path->grh.dgid, &far_gid, sizeof(far_gid));
	ASSERT_EQ(path->grh.hop_limit, 255);
	ASSERT_EQ(path->grh.traffic_class, 0x20);
	ASSERT_EQ(path->grh.flow_label, 0x99);
}

KTEST(a_change_in_the_subnet_makes_addresses_stale)
{
	static const enum ib_event_type changes[] = {
		IB_EVENT_LID_CHANGE,	    IB_EVENT_SM_CHANGE,
		IB_EVENT_CLIENT_REREGISTER, IB_EVENT_PORT_ERR,
		IB_EVENT_DEVICE_FATAL,
	};
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct ib_event event = {
		.device = &bed->adapter->ibdev,
		.element.port_num = 1,
	};
	struct rdmareg_address_attr attr = { .dlid = 7 };
	struct rdmareg_address *address;
	int i;

	for (i = 0; i < ARRAY_SIZE(changes); i++) {
		ktest_note(t, "%s", ib_event_msg(changes[i]));
		address = address_new(bed, &attr);
		ASSERT(!rdmareg_address_stale(address));
		event.event = changes[i];
		ib_dispatch_event(&event);
		ASSERT_SOON(rdmareg_address_stale(address));
	}
}

KTEST(a_dgram_on_infiniband_takes_the_ports_present_mtu)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct rdmareg_endpoint_info info;
	enum ib_mtu mtu;

	for (mtu = IB_MTU_256; mtu <= IB_MTU_1024; mtu++) {
		bed->adapter->mtu = mtu;
		rdmareg_dgram_query(KEEP(dgram,
					 rdmareg_dgram_create(bed->domain, NULL,
							      NULL)),
				    &info);
		ASSERT_EQ(info.max_message, ib_mtu_enum_to_int(mtu));
	}
}

/* A port with both versions has its RoCE v1 default GID first. */
KTEST(roce_v1_takes_the_mac_address_from_a_link_local_gid)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_address_attr attr = { .hop_limit = 1 };
	struct rdmareg_address *address;

	memcpy(attr.dgid, &far_gid, sizeof(far_gid));
	address = address_new(bed, &attr);
	ASSERT_EQ(gid_type_of(address), RDMAREG_GID_ROCE_V1);
	ASSERT_BYTES(send_to(bed, address)->roce.dmac, far_mac, ETH_ALEN);
}

/* rxe names the type of the header in each completion, and not all drivers do. */
KTEST(a_reply_on_roce_keeps_the_senders_version)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct ib_wc wc = { .wc_flags = IB_WC_GRH };
	union rdma_network_hdr header = {
		.ibgrh = {
			.version_tclass_flow = cpu_to_be32(6 << 28),
			.next_hdr = GRH_NEXT_HEADER_BTH,
			.sgid = far_gid,
			.dgid = first_gid(bed),
		},
	};
	struct rdmareg_address *address = reply_to(bed, &wc, &header.ibgrh);
	struct iphdr *ip = &header.roce4grh;
	union ib_gid own;

	ASSERT_EQ(gid_type_of(address), RDMAREG_GID_ROCE_V1);
	ASSERT_BYTES(send_to(bed, address)->roce.dmac, far_mac, ETH_ALEN);

	/* These two come from our own addresses, which need no neighbour. */
	own = local_gid(t, &bed->adapter->ibdev, AF_INET6)->gid;
	header.ibgrh.next_hdr = IPPROTO_UDP;
	header.ibgrh.sgid = own;
	header.ibgrh.dgid = own;
	address = reply_to(bed, &wc, &header.ibgrh);
	ASSERT_EQ(gid_type_of(address), RDMAREG_GID_ROCE_V2);
	ASSERT_BYTES(&send_to(bed, address)->grh.dgid, &own, sizeof(own));

	own = local_gid(t, &bed->adapter->ibdev, AF_INET)->gid;
	memset(&header, 0, sizeof(header));
	ip->version = 4;
	ip->ihl = 5;
	memcpy(&ip->saddr, own.raw + 12, sizeof(ip->saddr));
	ip->daddr = ip->saddr;
	address = reply_to(bed, &wc, &header.ibgrh);
	ASSERT_EQ(gid_type_of(address), RDMAREG_GID_ROCE_V2);
	ASSERT_BYTES(&send_to(bed, address)->grh.dgid, &own, sizeof(own));
}

KTEST(an_ip_address_resolves_to_roce_v2_where_there_is_v1_too)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_address *address =
		KEEP(address,
		     rdmareg_address_resolve(bed->domain, local_ip(t, AF_INET),
					     NULL, WAIT, NULL));

	ASSERT_EQ(gid_type_of(address), RDMAREG_GID_ROCE_V2);
}
