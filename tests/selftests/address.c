// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles: from attributes, from an IP address and from a datagram. */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <sched.h>

#include "lib/addresses.h"

#define OWN_MAC "\x02\x00\x00\x00\x00\x01"

FIXTURE(address) {
	struct rdmareg_domain *domain;
	struct rdmareg_dgram *from, *to;
	union ip_address ip, spare;
	/* These lead from the device's address to itself. */
	struct rdmareg_address_attr attr;
	struct rdmareg_sender sender;
};

FIXTURE_VARIANT(address) {
	int family;
	/* On the device's link, but not configured; and one with no route. */
	const char *spare, *prefix, *unrouted;
};

FIXTURE_VARIANT_ADD(address, ipv4) {
	AF_INET, "192.0.2.7", "/24", "198.51.100.1"
};

FIXTURE_VARIANT_ADD(address, ipv6) {
	AF_INET6, "2001:db8::7", "/64 nodad", "2001:db8:1::1"
};

/* Checks the IP header as it was received, and the fields parsed from it. */
static bool header_has(const struct rdmareg_sender *sender, int family,
		       int hop_limit, int traffic_class)
{
	int version, hops, class;
	struct ip6_hdr ip6;
	struct iphdr ip4;

	memcpy(&ip6, sender->header, sizeof(ip6));
	memcpy(&ip4, sender->header + 20, sizeof(ip4));
	version = family == AF_INET ? ip4.version : ip6.ip6_vfc >> 4;
	hops = family == AF_INET ? ip4.ttl : ip6.ip6_hlim;
	class = family == AF_INET ? ip4.tos :
				    (ntohl(ip6.ip6_flow) >> 20) & 0xff;

	if (version != (family == AF_INET ? 4 : 6) || hops != hop_limit ||
	    class != traffic_class)
		return complain("the header has version %d, hop limit %d, class %#x",
				version, hops, class);
	if (sender->hop_limit != hop_limit ||
	    sender->traffic_class != traffic_class)
		return complain("the sender has hop limit %d, class %#x",
				sender->hop_limit, sender->traffic_class);
	return true;
}

#define CREATE(attr) rdmareg_address_create(self->domain, attr, TIMEOUT_MS)
#define RESOLVE(ip, attr) \
	rdmareg_address_resolve(self->domain, &(ip).sa, attr, TIMEOUT_MS)
#define ARRIVES(address) arrives(self->from, address, self->to, &self->sender)

FIXTURE_SETUP(address)
{
	self->domain = rdmareg_domain_open(rig_device());
	ASSERT_MADE(self->domain);
	self->from = open_dgram(self->domain);
	self->to = open_dgram(self->domain);
	self->ip = rig_ip(variant->family, 0);
	self->spare = ip_parse(variant->spare, 0);

	ASSERT_TRUE(eventually(gid_index(self->domain, &self->ip) >= 0));
	self->attr.sgid_index = gid_index(self->domain, &self->ip);
	self->attr.hop_limit = 1;
	gid_of(&self->ip, self->attr.dgid);
}

FIXTURE_TEARDOWN(address)
{
}

TEST_F(address, a_query_gives_back_every_attribute)
{
	struct rdmareg_address_info info;

	self->attr.port = 1;
	self->attr.flow_label = 0xabcde;
	self->attr.dlid = 0x1234;
	self->attr.service_level = 5;
	self->attr.hop_limit = 7;
	self->attr.traffic_class = 0x68;
	self->attr.path_bits = 3;
	info = info_of(CREATE(&self->attr));

	EXPECT_TRUE(bytes_match(&info.attr, &self->attr, sizeof(info.attr)));
	EXPECT_TRUE(is_gid_of(info.sgid, &self->ip));
	EXPECT_TRUE(bytes_match(info.dmac, OWN_MAC, sizeof(info.dmac)));
	EXPECT_EQ(0xffff, info.vlan);
	EXPECT_EQ(RDMAREG_GID_ROCE_V2, info.gid_type);
	EXPECT_EQ(1, info.holders);
	EXPECT_EQ(0, info.state);
}

TEST_F(address, hop_limit_and_traffic_class_reach_the_header)
{
	static const uint8_t values[][2] = { { 7, 0x68 },
					     { 255, 0xff },
					     { 1, 0x02 },
					     { 0, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		self->attr.hop_limit = values[i][0];
		self->attr.traffic_class = values[i][1];
		ASSERT_TRUE(ARRIVES(CREATE(&self->attr)));
		EXPECT_TRUE(header_has(&self->sender, variant->family,
				       values[i][0], values[i][1]));
	}
}

TEST_F(address, an_ip_address_alone_takes_the_rest_from_the_route)
{
	struct rdmareg_address *address = RESOLVE(self->ip, NULL);
	struct rdmareg_address_info info = info_of(address);

	EXPECT_EQ(1, info.attr.port);
	EXPECT_EQ(self->attr.sgid_index, info.attr.sgid_index);
	EXPECT_TRUE(is_gid_of(info.attr.dgid, &self->ip));
	EXPECT_TRUE(is_gid_of(info.sgid, &self->ip));
	EXPECT_EQ(RDMAREG_GID_ROCE_V2, info.gid_type);
	ASSERT_TRUE(ARRIVES(address));
	EXPECT_TRUE(header_has(&self->sender, variant->family, ROUTE_HOP_LIMIT,
			       0));
}

TEST_F(address, options_override_the_route)
{
	struct rdmareg_resolve_attr attr = {
		.flow_label = 0x12345,
		.service_level = 3,
		.hop_limit = 9,
		.traffic_class = 0xb8,
	};
	struct rdmareg_address *address = RESOLVE(self->ip, &attr);

	EXPECT_EQ(0x12345, info_of(address).attr.flow_label);
	EXPECT_EQ(3, info_of(address).attr.service_level);
	ASSERT_TRUE(ARRIVES(address));
	EXPECT_TRUE(header_has(&self->sender, variant->family, 9, 0xb8));
}

TEST_F(address, equal_requests_share_one_address)
{
	struct rdmareg_address *first = CREATE(&self->attr),
			       *second = CREATE(&self->attr);

	EXPECT_EQ(info_of(first).id, info_of(second).id);
	EXPECT_EQ(2, info_of(first).holders);
	EXPECT_OK(rdmareg_address_put(first));
	EXPECT_EQ(1, info_of(second).holders);
	EXPECT_TRUE(ARRIVES(second));

	EXPECT_EQ(info_of(RESOLVE(self->ip, NULL)).id,
		  info_of(RESOLVE(self->ip, NULL)).id);
}

TEST_F(address, requests_that_differ_in_one_field_do_not_share)
{
	uint32_t id = info_of(CREATE(&self->attr)).id;
	struct rdmareg_address_attr attrs[] = { self->attr, self->attr,
						self->attr, self->attr };

	attrs[0].flow_label++;
	attrs[1].service_level++;
	attrs[2].hop_limit++;
	attrs[3].traffic_class++;
	for (size_t i = 0; i < ARRAY_SIZE(attrs); i++)
		EXPECT_NE(id, info_of(CREATE(&attrs[i])).id);
}

TEST_F(address, an_address_keeps_its_domain_alive)
{
	struct rdmareg_address *address = CREATE(&self->attr);

	rdmareg_dgram_close(self->from);
	rdmareg_dgram_close(self->to);
	rdmareg_domain_close(self->domain);
	EXPECT_EQ(1, info_of(address).holders);
	EXPECT_OK(rdmareg_address_put(address));
}

TEST_F(address, each_bad_attribute_has_its_own_cause)
{
	union ip_address other =
		rig_ip(variant->family == AF_INET ? AF_INET6 : AF_INET, 0);
	struct rdmareg_address_attr attr = self->attr;

	attr.port = 2;
	EXPECT_NOT_MADE(CREATE(&attr), EINVAL, BAD_PORT);
	attr = self->attr;
	attr.service_level = 16;
	EXPECT_NOT_MADE(CREATE(&attr), EINVAL, BAD_SERVICE_LEVEL);
	attr = self->attr;
	attr.flow_label = 1 << 20;
	EXPECT_NOT_MADE(CREATE(&attr), EINVAL, BAD_FLOW_LABEL);
	attr = self->attr;
	memset(attr.dgid, 0, sizeof(attr.dgid));
	EXPECT_NOT_MADE(CREATE(&attr), EDESTADDRREQ, NO_DESTINATION);
	gid_of(&other, attr.dgid);
	EXPECT_NOT_MADE(CREATE(&attr), EINVAL, MIXED_FAMILIES);
}

TEST_F(address, an_empty_gid_index_is_refused)
{
	/* Some would name the good index if they were cut to 8 or 16 bits. */
	uint32_t good = self->attr.sgid_index;
	uint32_t indexes[] = { 100, good + 0x100, good + 0x10000, UINT32_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(indexes); i++) {
		self->attr.sgid_index = indexes[i];
		EXPECT_NOT_MADE(CREATE(&self->attr), EADDRNOTAVAIL, NO_GID);
	}
}

TEST_F(address, each_bad_request_by_ip_has_its_own_cause)
{
	union ip_address other =
		rig_ip(variant->family == AF_INET ? AF_INET6 : AF_INET, 0);
	union ip_address unrouted = ip_parse(variant->unrouted, 0);
	union ip_address local = { .sa.sa_family = AF_UNIX };
	union ip_address any = { .sa.sa_family = variant->family };
	struct rdmareg_resolve_attr attr = { .service_level = 16 };

	EXPECT_NOT_MADE(RESOLVE(local, NULL), EAFNOSUPPORT, BAD_FAMILY);
	EXPECT_NOT_MADE(RESOLVE(any, NULL), EDESTADDRREQ, NO_DESTINATION);
	EXPECT_NOT_MADE(RESOLVE(unrouted, NULL), ENETUNREACH, NO_ROUTE);
	EXPECT_NOT_MADE(RESOLVE(self->ip, &attr), EINVAL, BAD_SERVICE_LEVEL);
	attr = (struct rdmareg_resolve_attr){ .flow_label = 1 << 20 };
	EXPECT_NOT_MADE(RESOLVE(self->ip, &attr), EINVAL, BAD_FLOW_LABEL);
	attr.flow_label = 0;
	memcpy(&attr.src, &other, sizeof(other));
	EXPECT_NOT_MADE(RESOLVE(self->ip, &attr), EINVAL, MIXED_FAMILIES);
	memcpy(&attr.src, &self->spare, sizeof(self->spare));
	EXPECT_NOT_MADE(RESOLVE(self->ip, &attr), EADDRNOTAVAIL, NO_GID);
}

TEST_F(address, another_network_namespace_cannot_use_the_gids)
{
	ASSERT_TRUE(ARRIVES(CREATE(&self->attr)));
	ASSERT_TRUE(ARRIVES(RESOLVE(self->ip, NULL)));

	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	EXPECT_EQ(-1, gid_index(self->domain, &self->ip));
	EXPECT_NOT_MADE(CREATE(&self->attr), EADDRNOTAVAIL, NO_GID);
	EXPECT_NOT_MADE(rdmareg_address_reply(self->domain, &self->sender,
					      TIMEOUT_MS),
			EADDRNOTAVAIL, NO_GID);
	EXPECT_EQ(NULL, RESOLVE(self->ip, NULL));

	/* Nor does a link with the same name and addresses help. */
	ASSERT_TRUE(rig_run("ip link add %s type dummy && rig-replug",
			    rig_netdev()));
	EXPECT_NOT_MADE(CREATE(&self->attr), EADDRNOTAVAIL, NO_GID);
	EXPECT_EQ(NULL, RESOLVE(self->ip, NULL));
}

TEST_F(address, the_mac_address_is_that_of_the_neighbour)
{
	struct rdmareg_address *address;

	ASSERT_TRUE(rig_run("ip neigh replace %s lladdr 02:00:00:00:00:77 dev %s",
			    variant->spare, rig_netdev()));
	address = RESOLVE(self->spare, NULL);
	EXPECT_TRUE(bytes_match(info_of(address).dmac, "\x02\0\0\0\0\x77", 6));
	gid_of(&self->spare, self->attr.dgid);
	EXPECT_TRUE(bytes_match(info_of(CREATE(&self->attr)).dmac,
				"\x02\0\0\0\0\x77", 6));
	EXPECT_TRUE(rig_run("ip neigh delete %s dev %s", variant->spare,
			    rig_netdev()));
}

static bool add_spare(FIXTURE_DATA(address) * self,
		      const FIXTURE_VARIANT(address) * variant)
{
	return rig_run("ip address add %s%s dev %s", variant->spare,
		       variant->prefix, rig_netdev()) &&
	       eventually(gid_index(self->domain, &self->spare) >= 0);
}

static bool delete_spare(const FIXTURE_VARIANT(address) * variant)
{
	return rig_run("ip address delete %s%s dev %s", variant->spare,
		       variant->prefix, rig_netdev());
}

static struct rdmareg_address *from_spare(FIXTURE_DATA(address) * self)
{
	struct rdmareg_resolve_attr attr = { .hop_limit = 2,
					     .traffic_class = 0x68 };

	memcpy(&attr.src, &self->spare, sizeof(self->spare));
	return RESOLVE(self->ip, &attr);
}

TEST_F(address, a_reply_swaps_the_ends_and_keeps_the_traffic_class)
{
	struct rdmareg_address *reply;

	ASSERT_TRUE(add_spare(self, variant));
	EXPECT_TRUE(ARRIVES(from_spare(self)));
	EXPECT_EQ(qpn_of(self->from), self->sender.qpn);
	EXPECT_TRUE(is_gid_of(self->sender.sgid, &self->spare));
	EXPECT_TRUE(is_gid_of(self->sender.dgid, &self->ip));

	reply = rdmareg_address_reply(self->domain, &self->sender, TIMEOUT_MS);
	EXPECT_TRUE(arrives(self->to, reply, self->from, &self->sender));
	EXPECT_TRUE(is_gid_of(self->sender.sgid, &self->ip));
	EXPECT_TRUE(is_gid_of(self->sender.dgid, &self->spare));
	EXPECT_TRUE(header_has(&self->sender, variant->family, ROUTE_HOP_LIMIT,
			       0x68));

	EXPECT_TRUE(delete_spare(variant));
	EXPECT_TRUE(eventually(gid_index(self->domain, &self->spare) < 0));
}

TEST_F(address, a_send_from_a_deleted_ip_is_stale_and_the_dgram_survives)
{
	uint32_t sink = qpn_of(open_dgram(self->domain));
	struct rdmareg_address *old, *fresh;
	int ret;

	ASSERT_TRUE(add_spare(self, variant));
	old = from_spare(self);
	EXPECT_TRUE(ARRIVES(old));

	/* The GID goes a moment after the IP address. */
	ASSERT_TRUE(delete_spare(variant));
	eventually(ret = rdmareg_dgram_send(self->from, old, sink, QKEY, "x", 1,
					    TIMEOUT_MS));
	EXPECT_FAILS(ret, ESTALE, STALE_ADDRESS);
	EXPECT_EQ(RDMAREG_ADDRESS_STALE, info_of(old).state);
	ASSERT_TRUE(eventually(gid_index(self->domain, &self->spare) < 0));
	EXPECT_NOT_MADE(from_spare(self), EADDRNOTAVAIL, NO_GID);
	EXPECT_TRUE(ARRIVES(CREATE(&self->attr)));

	ASSERT_TRUE(add_spare(self, variant));
	fresh = from_spare(self);
	EXPECT_TRUE(ARRIVES(fresh));
	EXPECT_FAILS(rdmareg_dgram_send(self->from, old, sink, QKEY, "x", 1,
					TIMEOUT_MS),
		     ESTALE, STALE_ADDRESS);

	EXPECT_TRUE(delete_spare(variant));
	EXPECT_TRUE(eventually(info_of(fresh).state == RDMAREG_ADDRESS_STALE));
}

TEST_HARNESS_MAIN
