// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Against tests/interop/peer.c, which knows only libibverbs and librdmacm. */
#include <inttypes.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "lib/fixtures.h"
#include "lib/peer.h"

/* Transfers cross pages and packets, and start and end in the middle of both. */
#define SIZE (4 * PAGE)
#define OUR_OFFSET 1001
#define ITS_OFFSET 77
#define LENGTH (2 * PAGE + 333)
#define WORD_OFFSET (PAGE + 24)
#define OPERAND UINT64_C(0x0123456789abcdef)
#define MESSAGE 1000

#define OUR_QKEY 0x1234
#define ITS_QKEY 0x5678
#define HEADER 40

static uint64_t *word_in(uint8_t *memory)
{
	return (uint64_t *)(memory + WORD_OFFSET);
}

FIXTURE(conn) {
	struct rdmareg_domain *domain;
	struct rdmareg_region *region;
	struct rdmareg_conn *conn;
	struct peer peer;
	struct key our, its;
	/* What each side's memory should hold. */
	uint8_t *ours, *theirs;
};

FIXTURE_VARIANT(conn) {
	bool peer_accepts;
	bool fast;
	int family;
};

FIXTURE_VARIANT_ADD(conn, peer_connects) {
	.family = AF_INET,
};

FIXTURE_VARIANT_ADD(conn, peer_accepts) {
	.peer_accepts = true, .family = AF_INET,
};

FIXTURE_VARIANT_ADD(conn, peer_connects_ipv6_fast_reg) {
	.fast = true, .family = AF_INET6,
};

FIXTURE_VARIANT_ADD(conn, peer_accepts_ipv6_fast_reg) {
	.peer_accepts = true, .fast = true, .family = AF_INET6,
};

static bool accept_peer(FIXTURE_DATA(conn) * self, int family)
{
	union ip_address ip = rig_ip(family, 0);
	struct rdmareg_listener *listener = rdmareg_listener_open(&ip.sa, NULL);
	struct rdmareg_endpoint_info info;
	bool ok;

	if (!call_succeeded(listener ? 0 : -errno) ||
	    !call_succeeded(rdmareg_listener_query(listener, &info,
						   sizeof(info))))
		return false;
	memcpy(&ip, &info.local, sizeof(ip));
	peer_tell(&self->peer, "connect %u",
		  ntohs(family == AF_INET ? ip.in.sin_port : ip.in6.sin6_port));
	self->conn = rdmareg_conn_accept(self->domain, listener, NULL,
					 TIMEOUT_MS);
	ok = call_succeeded(self->conn ? 0 : -errno) &&
	     peer_answers(&self->peer, "ok");
	rdmareg_listener_close(listener);
	return ok;
}

/* Starts a peer whose memory holds what it should, and connects. */
static bool meet_peer(FIXTURE_DATA(conn) * self,
		      const FIXTURE_VARIANT(conn) * variant)
{
	struct peer *peer = &self->peer;

	peer_start(peer, variant->family);
	if (!peer_does(peer, "store 0 %s", peer_hex(self->theirs, SIZE)) ||
	    !peer_does(peer, "key"))
		return false;
	self->its.iova = answered_number(peer);
	self->its.rkey = answered_number(peer);
	if (!variant->peer_accepts)
		return accept_peer(self, variant->family);
	self->conn = peer_connect(peer, self->domain, variant->family);
	return self->conn;
}

static bool both_memories_are_right(FIXTURE_DATA(conn) * self)
{
	return bytes_match(self->our.memory, self->ours, SIZE) &&
	       peer_holds(&self->peer, self->theirs, SIZE);
}

FIXTURE_SETUP(conn)
{
	struct rdmareg_region_info info;

	rig_force_fast_reg(variant->fast);
	self->ours = buffer_new(SIZE, 1);
	self->theirs = buffer_new(SIZE, 2);
	self->domain = rdmareg_domain_open(rig_device());
	ASSERT_MADE(self->domain);
	self->region = rdmareg_region_create(self->domain, buffer_new(SIZE, 1),
					     SIZE, ACCESS_RW | ACCESS_ATOMIC);
	ASSERT_MADE(self->region);
	ASSERT_OK(rdmareg_region_query(self->region, &info, sizeof(info)));
	ASSERT_EQ(variant->fast, !!(info.state & RDMAREG_REGION_FAST));
	self->our = key_of(self->region);
	ASSERT_TRUE(meet_peer(self, variant));
}

FIXTURE_TEARDOWN(conn)
{
	rdmareg_conn_close(self->conn);
	EXPECT_TRUE(peer_stop(&self->peer));
	EXPECT_OK(rdmareg_region_put(self->region));
	rdmareg_domain_close(self->domain);
	rig_restore_fast_reg();
}

/* Tells the peer to use our key. */
static void tell_to_use_key(FIXTURE_DATA(conn) * self, const char *command,
			    size_t offset, uint64_t first, uint64_t second)
{
	peer_tell(&self->peer, "%s %" PRIu64 " %u %" PRIu64 " %" PRIu64,
		  command, self->our.iova + offset, self->our.rkey, first,
		  second);
}

static void tell_to_read(FIXTURE_DATA(conn) * self)
{
	tell_to_use_key(self, "read", OUR_OFFSET, ITS_OFFSET, LENGTH);
}

static void tell_to_write(FIXTURE_DATA(conn) * self)
{
	tell_to_use_key(self, "write", OUR_OFFSET, ITS_OFFSET, LENGTH);
}

static void tell_to_add(FIXTURE_DATA(conn) * self)
{
	peer_tell(&self->peer, "fetch-add %" PRIu64 " %u %" PRIu64,
		  self->our.iova + WORD_OFFSET, self->our.rkey, OPERAND);
}

static void tell_to_swap(FIXTURE_DATA(conn) * self)
{
	tell_to_use_key(self, "compare-swap", WORD_OFFSET, *word_in(self->ours),
			OPERAND);
}

static bool peer_fetched(struct peer *peer, uint64_t expected)
{
	uint64_t old;

	if (!peer_answers(peer, "ok"))
		return false;
	old = answered_number(peer);
	return old == expected ||
	       complain("the peer fetched %#" PRIx64 ", not %#" PRIx64, old,
			expected);
}

TEST_F(conn, peer_reads_our_region)
{
	tell_to_read(self);
	ASSERT_TRUE(peer_answers(&self->peer, "ok"));
	memcpy(self->theirs + ITS_OFFSET, self->ours + OUR_OFFSET, LENGTH);
	EXPECT_TRUE(both_memories_are_right(self));
}

TEST_F(conn, peer_writes_our_region)
{
	tell_to_write(self);
	ASSERT_TRUE(peer_answers(&self->peer, "ok"));
	memcpy(self->ours + OUR_OFFSET, self->theirs + ITS_OFFSET, LENGTH);
	EXPECT_TRUE(both_memories_are_right(self));
}

TEST_F(conn, peer_adds_to_our_word)
{
	tell_to_add(self);
	ASSERT_TRUE(peer_fetched(&self->peer, *word_in(self->ours)));
	*word_in(self->ours) += OPERAND;
	EXPECT_TRUE(both_memories_are_right(self));
}

TEST_F(conn, peer_swaps_our_word_only_if_it_matches)
{
	uint64_t word = *word_in(self->ours);

	tell_to_use_key(self, "compare-swap", WORD_OFFSET, word + 1, OPERAND);
	ASSERT_TRUE(peer_fetched(&self->peer, word));
	EXPECT_TRUE(both_memories_are_right(self));

	tell_to_swap(self);
	ASSERT_TRUE(peer_fetched(&self->peer, word));
	*word_in(self->ours) = OPERAND;
	EXPECT_TRUE(both_memories_are_right(self));
}

TEST_F(conn, we_read_its_memory)
{
	ASSERT_OK(rdmareg_conn_read(self->conn, self->region, OUR_OFFSET,
				    LENGTH, self->its.iova + ITS_OFFSET,
				    self->its.rkey, TIMEOUT_MS));
	memcpy(self->ours + OUR_OFFSET, self->theirs + ITS_OFFSET, LENGTH);
	EXPECT_TRUE(both_memories_are_right(self));
}

TEST_F(conn, we_write_its_memory)
{
	ASSERT_OK(rdmareg_conn_write(self->conn, self->region, OUR_OFFSET,
				     LENGTH, self->its.iova + ITS_OFFSET,
				     self->its.rkey, TIMEOUT_MS));
	memcpy(self->theirs + ITS_OFFSET, self->ours + OUR_OFFSET, LENGTH);
	EXPECT_TRUE(both_memories_are_right(self));
}

TEST_F(conn, we_add_to_its_word)
{
	uint64_t old;

	ASSERT_OK(rdmareg_conn_fetch_add(self->conn,
					 self->its.iova + WORD_OFFSET,
					 self->its.rkey, OPERAND, &old,
					 TIMEOUT_MS));
	EXPECT_EQ(*word_in(self->theirs), old);
	*word_in(self->theirs) += OPERAND;
	EXPECT_TRUE(both_memories_are_right(self));
}

TEST_F(conn, we_swap_its_word_only_if_it_matches)
{
	uint64_t iova = self->its.iova + WORD_OFFSET;
	uint64_t word = *word_in(self->theirs), old;

	ASSERT_OK(rdmareg_conn_compare_swap(self->conn, iova, self->its.rkey,
					    word + 1, OPERAND, &old,
					    TIMEOUT_MS));
	EXPECT_EQ(word, old);
	EXPECT_TRUE(both_memories_are_right(self));

	old = 0;
	ASSERT_OK(rdmareg_conn_compare_swap(self->conn, iova, self->its.rkey,
					    word, OPERAND, &old, TIMEOUT_MS));
	EXPECT_EQ(word, old);
	*word_in(self->theirs) = OPERAND;
	EXPECT_TRUE(both_memories_are_right(self));
}

/* More messages than either side has receives posted. */
TEST_F(conn, messages_arrive_whole_in_both_directions)
{
	uint8_t buf[MESSAGE];

	for (int length = 1; length <= MESSAGE; length += 37) {
		const uint8_t *question = self->theirs + length;
		const uint8_t *reply = self->ours + length;

		ASSERT_TRUE(peer_does(&self->peer, "send %s",
				      peer_hex(question, length)));
		ASSERT_EQ(length,
			  rdmareg_conn_receive(self->conn, buf, sizeof(buf),
					       TIMEOUT_MS));
		ASSERT_TRUE(bytes_match(buf, question, length));

		ASSERT_OK(rdmareg_conn_send(self->conn, reply, length,
					    TIMEOUT_MS));
		ASSERT_TRUE(peer_does(&self->peer, "receive"));
		ASSERT_TRUE(answer_matches(&self->peer, reply, length));
	}
}

static bool key_works(FIXTURE_DATA(conn) * self)
{
	tell_to_add(self);
	if (!peer_fetched(&self->peer, *word_in(self->ours)))
		return false;
	*word_in(self->ours) += OPERAND;
	return both_memories_are_right(self);
}

/* A refusal ends the connection, so each further access takes a new peer. */
static bool every_access_is_refused(FIXTURE_DATA(conn) * self,
				    const FIXTURE_VARIANT(conn) * variant)
{
	static void (*const accesses[])(FIXTURE_DATA(conn) *) = {
		tell_to_write,
		tell_to_read,
		tell_to_add,
		tell_to_swap,
	};

	for (size_t i = 0; i < ARRAY_SIZE(accesses); i++) {
		if (i) {
			rdmareg_conn_close(self->conn);
			self->conn = NULL;
			if (!peer_stop(&self->peer))
				fatal("the peer failed");
			if (!meet_peer(self, variant))
				return false;
		}
		accesses[i](self);
		if (!peer_answers(&self->peer, REFUSED) ||
		    !both_memories_are_right(self))
			return false;
	}
	return true;
}

TEST_F_TIMEOUT(conn, peer_is_refused_after_revoke, 90)
{
	ASSERT_TRUE(key_works(self));
	ASSERT_OK(rdmareg_region_revoke(self->region));
	EXPECT_TRUE(every_access_is_refused(self, variant));
}

TEST_F_TIMEOUT(conn, peer_is_refused_after_the_last_put, 90)
{
	struct rdmareg_region *last = rdmareg_region_get(self->region);

	ASSERT_OK(rdmareg_region_put(self->region));
	ASSERT_TRUE(key_works(self));
	self->region = NULL;
	ASSERT_OK(rdmareg_region_put(last));
	EXPECT_TRUE(every_access_is_refused(self, variant));
}

TEST_F(conn, immediate_data_is_delivered_and_never_dropped_in_silence)
{
	struct rdmareg_immediate got;
	char buf[4];

	ASSERT_TRUE(peer_does(&self->peer, "immediate 0x01020304"));
	ASSERT_TRUE(peer_does(&self->peer, "send 6162"));
	EXPECT_FAILS(rdmareg_conn_receive(self->conn, buf, 4, TIMEOUT_MS),
		     ENOMSG, HAS_IMMEDIATE);
	ASSERT_EQ(2,
		  rdmareg_conn_receive_immediate(self->conn, buf, 4, &got, 0));
	EXPECT_TRUE(bytes_match(buf, "ab", 2));
	EXPECT_EQ(RDMAREG_OP_SEND, (int)got.opcode);
	EXPECT_EQ(0x01020304U, got.value);

	/* It is longer than any message, and 0 is a value like any other. */
	ASSERT_TRUE(peer_does(&self->peer, "immediate 0"));
	ASSERT_TRUE(peer_does(&self->peer, "write %" PRIu64 " %u 0 %zu",
			      self->our.iova, self->our.rkey, LENGTH));
	EXPECT_FAILS(rdmareg_conn_receive(self->conn, buf, 4, TIMEOUT_MS),
		     ENOMSG, HAS_IMMEDIATE);
	ASSERT_EQ(0,
		  rdmareg_conn_receive_immediate(self->conn, NULL, 0, &got, 0));
	EXPECT_EQ(RDMAREG_OP_WRITE, (int)got.opcode);
	EXPECT_EQ(0U, got.value);
	EXPECT_EQ(LENGTH, got.written);
	memcpy(self->ours, self->theirs, LENGTH);
	EXPECT_TRUE(both_memories_are_right(self));

	/* Enough to use each slot again. */
	for (int i = 0; i < 16; i++) {
		ASSERT_TRUE(peer_does(&self->peer, "send 63"));
		ASSERT_EQ(1,
			  rdmareg_conn_receive(self->conn, buf, 4, TIMEOUT_MS));
	}
}

FIXTURE(dgram) {
	struct rdmareg_domain *domain;
	struct rdmareg_address *address;
	struct rdmareg_dgram *dgram;
	struct peer peer;
	uint32_t our_qpn, its_qpn;
};

FIXTURE_VARIANT(dgram) {
	int family;
};

FIXTURE_VARIANT_ADD(dgram, ipv4) {
	.family = AF_INET,
};

FIXTURE_VARIANT_ADD(dgram, ipv6) {
	.family = AF_INET6,
};

FIXTURE_SETUP(dgram)
{
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .qkey = OUR_QKEY };
	struct rdmareg_endpoint_info info;

	self->domain = rdmareg_domain_open(rig_device());
	ASSERT_MADE(self->domain);
	self->dgram = rdmareg_dgram_open(self->domain, &attr);
	ASSERT_MADE(self->dgram);
	ASSERT_OK(rdmareg_dgram_query(self->dgram, &info, sizeof(info)));
	self->our_qpn = info.qpn;

	peer_start(&self->peer, variant->family);
	ASSERT_TRUE(peer_does(&self->peer, "dgram %u", ITS_QKEY));
	self->its_qpn = answered_number(&self->peer);
}

FIXTURE_TEARDOWN(dgram)
{
	EXPECT_TRUE(peer_stop(&self->peer));
	EXPECT_OK(rdmareg_address_put(self->address));
	rdmareg_dgram_close(self->dgram);
	rdmareg_domain_close(self->domain);
}

static bool header_has(const uint8_t header[HEADER], int family, int hop_limit,
		       int traffic_class)
{
	struct ip6_hdr ip6;
	struct iphdr ip;
	int hops, class;

	memcpy(&ip6, header, sizeof(ip6));
	memcpy(&ip, header + HEADER - sizeof(ip), sizeof(ip));
	hops = family == AF_INET ? ip.ttl : ip6.ip6_hlim;
	class = family == AF_INET ? ip.tos : ntohl(ip6.ip6_flow) >> 20 & 0xff;
	return (hops == hop_limit && class == traffic_class) ||
	       complain("hop limit %d and traffic class %#x, not %d and %#x",
			hops, class, hop_limit, traffic_class);
}

/* Sends through our address, and checks all that the peer receives. */
static bool peer_receives(FIXTURE_DATA(dgram) * self, int family, int hop_limit,
			  int traffic_class)
{
	uint8_t payload[MESSAGE], header[HEADER];

	pattern_fill(payload, sizeof(payload), 3);
	if (!call_succeeded(rdmareg_dgram_send(self->dgram, self->address,
					       self->its_qpn, ITS_QKEY, payload,
					       sizeof(payload), TIMEOUT_MS)) ||
	    !peer_does(&self->peer, "receive-from"))
		return false;
	if (answered_number(&self->peer) != self->our_qpn)
		return complain("the datagram is not from our QP");
	answered_bytes(&self->peer, header, sizeof(header));
	return header_has(header, family, hop_limit, traffic_class) &&
	       answer_matches(&self->peer, payload, sizeof(payload));
}

static struct rdmareg_gid_info own_gid(struct rdmareg_domain *domain,
				       int family)
{
	uint8_t gid[16] = { [10] = 0xff, [11] = 0xff };
	union ip_address ip = rig_ip(family, 0);
	struct rdmareg_gid_info *gids, found;
	int count = rdmareg_list_gids(domain, &gids, sizeof(*gids));

	if (family == AF_INET)
		memcpy(gid + 12, &ip.in.sin_addr, 4);
	else
		memcpy(gid, &ip.in6.sin6_addr, 16);
	for (int i = 0; i < count; i++) {
		found = gids[i];
		if (!memcmp(found.gid, gid, sizeof(gid))) {
			free(gids);
			return found;
		}
	}
	fatal("the device has no GID for its address");
}

static int route_hop_limit(int family)
{
	union ip_address ip = rig_ip(family, 1);
	int fd = socket(family, SOCK_DGRAM, 0), hops;
	socklen_t size = sizeof(hops);

	if (fd < 0 || connect(fd, &ip.sa, sizeof(ip)) ||
	    getsockopt(fd, family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6,
		       family == AF_INET ? IP_TTL : IPV6_UNICAST_HOPS, &hops,
		       &size))
		fatal("cannot get the route's hop limit");
	close(fd);
	return hops;
}

TEST_F(dgram, peer_sees_the_attributes_of_a_created_address)
{
	struct rdmareg_gid_info gid = own_gid(self->domain, variant->family);
	struct rdmareg_address_attr attr = {
		.sgid_index = gid.index,
		.hop_limit = 7,
		.traffic_class = 0x68,
	};

	memcpy(attr.dgid, gid.gid, sizeof(attr.dgid));
	self->address = rdmareg_address_create(self->domain, &attr, TIMEOUT_MS);
	ASSERT_MADE(self->address);
	EXPECT_TRUE(peer_receives(self, variant->family, 7, 0x68));
}

TEST_F(dgram, peer_sees_the_attributes_of_a_resolved_address)
{
	struct rdmareg_resolve_attr attr = { .hop_limit = 201,
					     .traffic_class = 0xb8 };
	union ip_address ip = rig_ip(variant->family, 0);

	self->address = rdmareg_address_resolve(self->domain, &ip.sa, &attr,
						TIMEOUT_MS);
	ASSERT_MADE(self->address);
	EXPECT_TRUE(peer_receives(self, variant->family, 201, 0xb8));
}

#define PORT_TOS "/sys/kernel/config/rdma_cm/%s/ports/1/default_roce_tos"

TEST_F(dgram, a_resolved_address_has_the_default_class_of_its_port)
{
	union ip_address ip = rig_ip(variant->family, 0);
	const char *device = rig_device();

	ASSERT_TRUE(rig_run(
		"mkdir -p /sys/kernel/config/rdma_cm/%s && echo 104 >" PORT_TOS,
		device, device));
	self->address = rdmareg_address_resolve(self->domain, &ip.sa, NULL,
						TIMEOUT_MS);
	ASSERT_TRUE(rig_run("echo 0 >" PORT_TOS
			    " && rmdir /sys/kernel/config/rdma_cm/%s",
			    device, device));
	ASSERT_MADE(self->address);
	EXPECT_TRUE(peer_receives(self, variant->family,
				  route_hop_limit(variant->family), 104));
}

TEST_F(dgram, immediate_data_comes_with_the_sender)
{
	struct rdmareg_sender sender;
	char byte;

	ASSERT_TRUE(peer_does(&self->peer, "immediate 0x01020304"));
	for (int i = 0; i < 2; i++) {
		ASSERT_TRUE(peer_does(&self->peer, "send-to %u %u 0 61",
				      self->our_qpn, OUR_QKEY));
		ASSERT_EQ(1, rdmareg_dgram_receive(self->dgram, &byte, 1,
						   &sender, TIMEOUT_MS));
		EXPECT_EQ(i ? 0 : RDMAREG_OP_SEND,
			  (int)sender.immediate.opcode);
		EXPECT_EQ(i ? 0 : 0x01020304U, sender.immediate.value);
		if (!i)
			self->address = rdmareg_address_reply(self->domain,
							      &sender,
							      TIMEOUT_MS);
	}
	ASSERT_MADE(self->address);
}

TEST_F(dgram, we_answer_its_datagram_in_its_traffic_class)
{
	struct rdmareg_gid_info gid = own_gid(self->domain, variant->family);
	uint8_t payload[MESSAGE], buf[MESSAGE + 1];
	int hops = route_hop_limit(variant->family);
	struct rdmareg_sender sender;

	pattern_fill(payload, sizeof(payload), 4);
	ASSERT_TRUE(peer_does(&self->peer, "send-to %u %u 0x48 %s",
			      self->our_qpn, OUR_QKEY,
			      peer_hex(payload, sizeof(payload))));
	ASSERT_EQ(MESSAGE, rdmareg_dgram_receive(self->dgram, buf, sizeof(buf),
						 &sender, TIMEOUT_MS));
	EXPECT_TRUE(bytes_match(buf, payload, sizeof(payload)));
	EXPECT_TRUE(bytes_match(sender.sgid, gid.gid, sizeof(gid.gid)));
	EXPECT_TRUE(header_has(sender.header, variant->family, hops, 0x48));
	EXPECT_EQ(self->its_qpn, sender.qpn);
	EXPECT_EQ(hops, sender.hop_limit);
	EXPECT_EQ(0x48, sender.traffic_class);

	self->address = rdmareg_address_reply(self->domain, &sender,
					      TIMEOUT_MS);
	ASSERT_MADE(self->address);
	EXPECT_TRUE(peer_receives(self, variant->family, hops, 0x48));
}

TEST_HARNESS_MAIN
