// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Addresses, checked on the raw handle and in the headers that arrive. */
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <net/ipv6.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "../peer.h"

struct datagram {
	union rdma_network_hdr header;
	u8 payload[48];
	struct ib_wc wc;
};

static struct rdmareg_address_attr
to_self(struct ktest *t, struct rdmareg_domain *domain, int family)
{
	const struct ib_gid_attr *gid =
		local_gid(t, rdmareg_domain_pd(domain)->device, family);
	struct rdmareg_address_attr attr = {
		.sgid_index = gid->index,
		.flow_label = 0xabcde,
		.service_level = 3,
		.hop_limit = 7,
		.traffic_class = 0x68,
	};

	memcpy(attr.dgid, gid->gid.raw, sizeof(attr.dgid));
	return attr;
}

static struct rdmareg_address_info info_of(struct rdmareg_address *address)
{
	struct rdmareg_address_info info;

	rdmareg_address_query(address, &info);
	return info;
}

/* Sends a pattern through the address to a raw QP, and compares it there. */
static struct datagram *deliver(struct ktest *t, struct rdmareg_domain *domain,
				struct rdmareg_address *address)
{
	struct datagram *got = ktest_alloc(t, sizeof(*got));
	struct memory *sent = memory_kmalloc(t, sizeof(got->payload));
	struct ib_sge *dst = raw_sge(t, domain, got,
				     offsetof(struct datagram, wc));
	struct ib_ud_wr wr = {
		.wr.opcode = IB_WR_SEND,
		.wr.sg_list = raw_sge(t, domain, sent->bytes, sent->size),
		.wr.num_sge = 1,
		.ah = rdmareg_address_ah(address),
		.remote_qkey = PEER_QKEY,
	};
	struct raw_qp *raw = raw_ud_new(t, domain);
	const struct ib_wc *wc;

	wr.remote_qpn = raw->qp->qp_num;
	raw_post_recv(t, raw, dst);
	ASSERT_EQ(raw_send(t, raw, &wr.wr), IB_WC_SUCCESS);
	wc = raw_wait_recv(t, raw);
	ktest_undo(t, dst);
	got->wc = *wc;
	ASSERT_EQ(wc->status, IB_WC_SUCCESS);
	ASSERT_BYTES(got->payload, sent->bytes, sent->size);
	return got;
}

static void assert_header(struct ktest *t, struct datagram *got, int family,
			  u8 hop_limit, u8 traffic_class)
{
	const struct ipv6hdr *ip6 = (void *)&got->header.ibgrh;
	const struct iphdr *ip = &got->header.roce4grh;

	if (family == AF_INET) {
		ASSERT_EQ(ip->ttl, hop_limit);
		ASSERT_EQ(ip->tos, traffic_class);
	} else {
		ASSERT_EQ(ip6->hop_limit, hop_limit);
		ASSERT_EQ(ip6_tclass(ip6_flowinfo(ip6)), traffic_class);
	}
}

static void assert_handle(struct ktest *t, struct rdmareg_address *address,
			  const struct rdmareg_address_attr *want)
{
	struct rdmareg_address_info info = info_of(address);
	struct ib_ah *ah = rdmareg_address_ah(address);
	struct rdma_ah_attr got;
	u8 mac[ETH_ALEN];

	ASSERT_EQ(rdma_query_ah(ah, &got), 0);
	ASSERT(got.ah_flags & IB_AH_GRH);
	ASSERT_EQ(got.port_num, 1);
	ASSERT_BYTES(got.grh.dgid.raw, want->dgid, 16);
	ASSERT_EQ(got.grh.sgid_index, want->sgid_index);
	ASSERT_EQ(got.grh.flow_label, want->flow_label);
	ASSERT_EQ(got.grh.hop_limit, want->hop_limit);
	ASSERT_EQ(got.grh.traffic_class, want->traffic_class);

	/* rxe keeps no service level, and shows no MAC address. */
	ASSERT_EQ(info.attr.service_level, want->service_level);
	ASSERT_EQ(rdma_read_gid_l2_fields(ah->sgid_attr, NULL, mac), 0);
	ASSERT_BYTES(info.dmac, mac, ETH_ALEN);
	ASSERT_BYTES(info.sgid, want->dgid, 16);
	ASSERT_EQ(info.gid_type, RDMAREG_GID_ROCE_V2);
	ASSERT(!rdmareg_address_stale(address));
}

static void assert_from_attributes(struct ktest *t, int family)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_address_attr attr = to_self(t, domain, family);
	struct rdmareg_address *address;

	address = KEEP(address,
		       rdmareg_address_create(domain, &attr, WAIT, NULL));
	assert_handle(t, address, &attr);
	assert_header(t, deliver(t, domain, address), family, 7, 0x68);
}

KTEST(ipv4_attributes_reach_the_handle_and_the_header)
{
	assert_from_attributes(t, AF_INET);
}

KTEST(ipv6_attributes_reach_the_handle_and_the_header)
{
	assert_from_attributes(t, AF_INET6);
}

static void assert_from_ip(struct ktest *t, int family)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_address_attr want = to_self(t, domain, family);
	struct rdmareg_resolve_attr attr = {
		.flow_label = want.flow_label,
		.service_level = want.service_level,
		.hop_limit = want.hop_limit,
		.traffic_class = want.traffic_class,
	};
	struct sockaddr *ip = local_ip(t, family);
	struct rdmareg_address *address;

	address = KEEP(address,
		       rdmareg_address_resolve(domain, ip, NULL, WAIT, NULL));
	assert_header(t, deliver(t, domain, address), family, 64, 0);
	address = KEEP(address,
		       rdmareg_address_resolve(domain, ip, &attr, WAIT, NULL));
	assert_handle(t, address, &want);
	assert_header(t, deliver(t, domain, address), family, 7, 0x68);
}

KTEST(an_ipv4_address_is_enough)
{
	assert_from_ip(t, AF_INET);
}

KTEST(an_ipv6_address_is_enough)
{
	assert_from_ip(t, AF_INET6);
}

static void assert_from_completion(struct ktest *t, int family)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_address_attr attr = to_self(t, domain, family);
	struct rdmareg_address *reply;
	struct datagram *got;

	got = deliver(t, domain,
		      KEEP(address,
			   rdmareg_address_create(domain, &attr, WAIT, NULL)));
	/* rxe sends neither a flow label nor a service level. */
	attr.flow_label = 0;
	attr.service_level = 0;
	if (family == AF_INET6) {
		attr.flow_label = 0x12345;
		got->header.ibgrh.version_tclass_flow |= cpu_to_be32(0x12345);
	}
	attr.hop_limit = 64;
	reply = KEEP(address,
		     rdmareg_address_from_wc(domain, 1, &got->wc,
					     &got->header.ibgrh, WAIT, NULL));
	assert_handle(t, reply, &attr);
	assert_header(t, deliver(t, domain, reply), family, 64, 0x68);
}

KTEST(an_ipv4_completion_gives_the_way_back)
{
	assert_from_completion(t, AF_INET);
}

KTEST(an_ipv6_completion_gives_the_way_back)
{
	assert_from_completion(t, AF_INET6);
}

KTEST(equal_requests_share_one_address)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_address_attr attr = to_self(t, domain, AF_INET);
	struct rdmareg_address *address;

	address = KEEP(address,
		       rdmareg_address_create(domain, &attr, WAIT, NULL));
	ASSERT(KEEP(address, rdmareg_address_create(domain, &attr, WAIT,
						    NULL)) == address);
	ASSERT(KEEP(address, rdmareg_address_get(address)) == address);
	ASSERT_EQ(info_of(address).holders, 3);
	ktest_undo(t, address);
	ktest_undo(t, address);
	ASSERT_EQ(info_of(address).holders, 1);
	deliver(t, domain, address);
}

KTEST(requests_that_differ_in_a_field_or_in_domain_do_not_share)
{
	struct rdmareg_domain *domain = domain_new(t), *other = domain_new(t);
	struct rdmareg_address_attr base = to_self(t, domain, AF_INET);
	struct rdmareg_address_attr attrs[] = { base, base, base, base };
	struct rdmareg_address *first, *address;
	unsigned int i;

	attrs[0].flow_label++;
	attrs[1].service_level++;
	attrs[2].hop_limit = 0;
	attrs[3].traffic_class += 4;
	first = KEEP(address,
		     rdmareg_address_create(domain, &base, WAIT, NULL));
	for (i = 0; i < ARRAY_SIZE(attrs); i++) {
		ktest_note(t, "variant %u", i);
		address = KEEP(address,
			       rdmareg_address_create(domain, &attrs[i], WAIT,
						      NULL));
		ASSERT(address != first);
		assert_handle(t, address, &attrs[i]);
	}
	address = KEEP(address,
		       rdmareg_address_create(other, &base, WAIT, NULL));
	ASSERT(rdmareg_address_ah(address)->pd == rdmareg_domain_pd(other));
}

KTEST(the_last_put_works_with_interrupts_off_and_frees_the_domain)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_domain *domain = domain_of(t, client);
	struct rdmareg_address_attr attr = to_self(t, domain, AF_INET);
	struct rdmareg_address *address;
	unsigned long flags;
	bool still_off;

	address = ASSERT_PTR(rdmareg_address_create(domain, &attr, WAIT, NULL));
	ktest_undo(t, domain);
	local_irq_save(flags);
	rdmareg_address_put(rdmareg_address_get(address));
	rdmareg_address_put(address);
	still_off = irqs_disabled();
	local_irq_restore(flags);
	ASSERT(still_off);
	/* This returns only when the domain has gone. */
	ktest_undo(t, client);
}

KTEST(an_address_put_with_interrupts_off_is_kept_and_holds_nothing_up)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_domain *domain = domain_of(t, client);
	struct rdmareg_address_attr attr = to_self(t, domain, AF_INET6);
	struct ib_pd *pd = rdmareg_domain_pd(domain);
	int before = atomic_read(&pd->usecnt), idle, again;
	struct rdmareg_address *first, *second;
	unsigned long flags;
	bool stale;

	first = ASSERT_PTR(rdmareg_address_create(domain, &attr, WAIT, NULL));
	local_irq_save(flags);
	stale = rdmareg_address_stale(first);
	rdmareg_address_put(first);
	local_irq_restore(flags);
	idle = atomic_read(&pd->usecnt);

	second = ASSERT_PTR(rdmareg_address_create(domain, &attr, WAIT, NULL));
	again = atomic_read(&pd->usecnt);
	rdmareg_address_put(second);
	ASSERT(!stale);
	ASSERT(first == second);
	ASSERT_EQ(idle, before + 1);
	ASSERT_EQ(again, before + 1);
	ktest_undo(t, domain);
	/* This returns only when the domain has gone. */
	ktest_undo(t, client);
}

/* A driver checks before each send, so the first check must see the change. */
KTEST(the_first_check_in_process_context_sees_a_deleted_route)
{
	struct sockaddr_in far = { .sin_family = AF_INET,
				   .sin_addr.s_addr = htonl(0xc6336409) };
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_address_attr attr = to_self(t, domain, AF_INET);
	struct rdmareg_address *address;

	rdma_ip2gid((struct sockaddr *)&far, (union ib_gid *)attr.dgid);
	ktest_action(t, "add-route");
	address = KEEP(address,
		       rdmareg_address_create(domain, &attr, WAIT, NULL));
	ASSERT(!rdmareg_address_stale(address));
	ktest_action(t, "delete-route");
	ASSERT(rdmareg_address_stale(address));
}

KTEST(bad_attributes_are_refused)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_address_attr good = to_self(t, domain, AF_INET), attr;
	struct sockaddr_storage local = { .ss_family = AF_UNIX };
	struct rdmareg_error err = {};

	attr = good;
	attr.port = 2;
	ASSERT_FAILS(rdmareg_address_create(domain, &attr, WAIT, &err), EINVAL,
		     BAD_PORT);
	attr = good;
	attr.flow_label = BIT(20);
	ASSERT_FAILS(rdmareg_address_create(domain, &attr, WAIT, &err), EINVAL,
		     BAD_FLOW_LABEL);
	attr = good;
	attr.service_level = 16;
	ASSERT_FAILS(rdmareg_address_create(domain, &attr, WAIT, &err), EINVAL,
		     BAD_SERVICE_LEVEL);
	attr = good;
	attr.sgid_index = 200;
	ASSERT_FAILS(rdmareg_address_create(domain, &attr, WAIT, &err),
		     EADDRNOTAVAIL, NO_GID);
	attr.sgid_index = to_self(t, domain, AF_INET6).sgid_index;
	ASSERT_FAILS(rdmareg_address_create(domain, &attr, WAIT, &err), EINVAL,
		     MIXED_FAMILIES);
	attr = good;
	memset(attr.dgid, 0, sizeof(attr.dgid));
	ASSERT_FAILS(rdmareg_address_create(domain, &attr, WAIT, &err),
		     EDESTADDRREQ, NO_DESTINATION);
	ASSERT_FAILS(rdmareg_address_resolve(domain, (struct sockaddr *)&local,
					     NULL, WAIT, &err),
		     EAFNOSUPPORT, BAD_FAMILY);
}
