// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Addresses on the veth pair, while the network changes under them. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>

#include "lib/addresses.h"

#define PEER_MAC "02:00:00:00:01:02"
#define OTHER_MAC "02:00:00:00:01:77"
#define NO_VLAN 0xffff

/* Hosts of the subnet. Only the first two exist. */
enum {
	NEAR = 1,
	FAR,
	SPARE,
	EXTRA,
	GATEWAY
};

FIXTURE(network) {
	struct rdmareg_domain *here, *there;
	struct rdmareg_dgram *from, *to;
	union ip_address host[GATEWAY + 1], remote;
	struct rdmareg_sender sender;
};

FIXTURE_VARIANT(network) {
	const char *link, *subnet, *prefix;
	const char *remote; /* in no subnet of ours */
	int vlan;
};

FIXTURE_VARIANT_ADD(network, ipv4) {
	"rv0", "198.51.100.", "/24", "10.0.0.1", NO_VLAN
};

FIXTURE_VARIANT_ADD(network, ipv6) {
	"rv0", "2001:db8:1::", "/64", "2001:db8:9::1", NO_VLAN
};

FIXTURE_VARIANT_ADD(network, ipv4_vlan) {
	"rv0.7", "203.0.113.", "/24", "10.0.0.1", 7
};

FIXTURE_VARIANT_ADD(network, ipv6_vlan) {
	"rv0.7", "2001:db8:7::", "/64", "2001:db8:9::1", 7
};

static pid_t runner;

static void stop_pair(void)
{
	if (getpid() == runner)
		rig_run("rig-veth stop");
}

/* Once for all tests, since it is slow; each undoes its own changes. */
static void __attribute__((constructor)) start_pair(void)
{
	runner = getpid();
	atexit(stop_pair);
	if (!rig_run("set -e; rig-veth start; cd /proc/sys/net; for i in 0 1; do\n"
		     "link=rv$i.7\n"
		     "ip link add link rv$i name $link type vlan id 7\n"
		     "echo 1 >ipv4/conf/$link/accept_local\n"
		     "echo 0 >ipv6/conf/$link/accept_dad\n"
		     "echo 1 >ipv6/conf/$link/keep_addr_on_down\n"
		     "echo 1 >ipv6/conf/rv$i/keep_addr_on_down\n"
		     "ip -batch - <<END\n"
		     "link set $link up\n"
		     "address add 203.0.113.$((i + 1))/24 dev $link\n"
		     "address add 2001:db8:7::$((i + 1))/64 dev $link\n"
		     "END\n"
		     "ip -6 rule add priority 10 to 2001:db8:7::$((2 - i)) oif $link lookup main\n"
		     "done"))
		fatal("cannot set up the veth pair");
}

/* Runs lines of ip(8), with $link, $net, $prefix and $remote from the variant. */
#define IP(lines)                                                \
	rig_run("link=%s net=%s prefix=%s remote=%s\n"           \
		"exec ip -batch - <<END\n" lines "\nEND",        \
		variant->link, variant->subnet, variant->prefix, \
		variant->remote)
#define SET_MAC(host, mac, state) \
	"neighbour replace ${net}" #host " dev $link lladdr " mac " nud " state
/* IPv6 takes no local address for a gateway, so the far end gets an alias. */
#define ADD_ROUTER SET_MAC(6, PEER_MAC, "permanent")
#define ADD_IP(host) "address add ${net}" #host "$prefix dev $link nodad"
#define DELETE_IP(host) "address delete ${net}" #host "$prefix dev $link"

#define GID_INDEX(which) gid_index(self->here, &self->host[which])
#define TO_FAR(which) resolve(self->here, &self->host[which], &self->host[FAR])
#define ARRIVES(address) arrives(self->from, address, self->to, &self->sender)
#define REPLY() rdmareg_address_reply(self->there, &self->sender, TIMEOUT_MS)
#define EXPECT_STALE(address)                                               \
	do {                                                                \
		EXPECT_FAILS(rdmareg_dgram_send(self->from, address, 0xfff, \
						QKEY, "x", 1, TIMEOUT_MS),  \
			     ESTALE, STALE_ADDRESS);                        \
		EXPECT_TRUE(is_stale(address));                             \
	} while (0)

static bool mac_ends_in(struct rdmareg_address *address, uint8_t last)
{
	const uint8_t mac[] = { 2, 0, 0, 0, 1, last };

	return bytes_match(info_of(address).dmac, mac, sizeof(mac));
}

static long packets_sent(const char *link)
{
	char path[64], text[32] = "";
	int fd;

	snprintf(path, sizeof(path), "/sys/class/net/%s/statistics/tx_packets",
		 link);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		fatal("cannot read %s", path);
	close(fd);
	return strtol(text, NULL, 10);
}

FIXTURE_SETUP(network)
{
	for (int i = NEAR; i <= GATEWAY; i++) {
		char text[INET6_ADDRSTRLEN];

		snprintf(text, sizeof(text), "%s%d", variant->subnet, i);
		self->host[i] = ip_parse(text, 0);
	}
	self->remote = ip_parse(variant->remote, 0);
	self->here = rdmareg_domain_open("rxe1");
	ASSERT_MADE(self->here);
	self->there = rdmareg_domain_open("rxe2");
	ASSERT_MADE(self->there);
	self->from = open_dgram(self->here);
	self->to = open_dgram(self->there);
	ASSERT_TRUE(eventually(GID_INDEX(NEAR) >= 0 && GID_INDEX(SPARE) < 0 &&
			       GID_INDEX(EXTRA) < 0 &&
			       gid_index(self->there, &self->host[FAR]) >= 0));
}

FIXTURE_TEARDOWN(network)
{
}

TEST_F(network, a_datagram_crosses_the_wire_and_is_answered)
{
	struct rdmareg_address *address = TO_FAR(NEAR), *reply;
	long before = packets_sent(variant->link);

	EXPECT_TRUE(mac_ends_in(address, 2));
	EXPECT_EQ(variant->vlan, info_of(address).vlan);
	for (int i = 0; i < 10; i++)
		ASSERT_TRUE(ARRIVES(address));
	EXPECT_LE(before + 10, packets_sent(variant->link));
	EXPECT_EQ(variant->vlan, self->sender.vlan);

	reply = REPLY();
	EXPECT_TRUE(mac_ends_in(reply, 1));
	EXPECT_EQ(variant->vlan, info_of(reply).vlan);
	EXPECT_OK(rdmareg_address_put(reply));
	EXPECT_EQ(1, idle_addresses(NULL));
	EXPECT_TRUE(arrives(self->to, REPLY(), self->from, NULL));
	EXPECT_EQ(0, idle_addresses(NULL));
}

/* The veth pair answers at once, and this timeout outlasts the test's own. */
TEST_F(network, a_neighbour_that_answers_at_once_is_not_waited_for)
{
	struct rdmareg_resolve_attr attr = {};

	memcpy(&attr.src, &self->host[NEAR], sizeof(self->host[NEAR]));
	ASSERT_TRUE(IP("neighbour flush dev $link"));
	EXPECT_TRUE(ARRIVES(rdmareg_address_resolve(self->here,
						    &self->host[FAR].sa, &attr,
						    INT_MAX)));
}

TEST_F(network, a_new_mac_address_makes_held_ones_stale_and_drops_idle_ones)
{
	struct rdmareg_address *old = TO_FAR(NEAR), *wrong, *reply;
	struct rdmareg_address_attr attr = info_of(old).attr;

	ASSERT_TRUE(ARRIVES(old));
	reply = REPLY();
	EXPECT_OK(rdmareg_address_put(rdmareg_address_create(self->here, &attr,
							     TIMEOUT_MS)));
	EXPECT_EQ(1, idle_addresses(NULL));

	ASSERT_TRUE(IP(SET_MAC(2, OTHER_MAC, "permanent")));
	EXPECT_STALE(old);
	EXPECT_FALSE(is_stale(reply));
	EXPECT_TRUE(eventually(!idle_addresses(NULL)));
	wrong = TO_FAR(NEAR);
	EXPECT_TRUE(mac_ends_in(wrong, 0x77));
	EXPECT_TRUE(mac_ends_in(old, 2));

	/* The true MAC address is learnt only when a request resolves it again. */
	ASSERT_TRUE(IP("neighbour delete ${net}2 dev $link"));
	EXPECT_TRUE(ARRIVES(TO_FAR(NEAR)));
	EXPECT_TRUE(mac_ends_in(TO_FAR(NEAR), 2));
	EXPECT_STALE(wrong);
	EXPECT_STALE(old);
	EXPECT_OK(rdmareg_address_put(old));
	EXPECT_EQ(0, idle_addresses(NULL));
}

TEST_F(network, changes_that_leave_the_path_as_it_is_make_nothing_stale)
{
	struct rdmareg_address *address = TO_FAR(NEAR);

	ASSERT_TRUE(IP(SET_MAC(2, PEER_MAC, "permanent") "\n" SET_MAC(
		2, PEER_MAC,
		"stale") "\n" SET_MAC(5, OTHER_MAC,
				      "stale") "\n"
					       "route add $remote dev $link\n" ADD_IP(
						       3)));
	ASSERT_TRUE(eventually(GID_INDEX(SPARE) >= 0));
	EXPECT_TRUE(ARRIVES(address));

	ASSERT_TRUE(IP("neighbour delete ${net}2 dev $link\n"
		       "route delete $remote\n" DELETE_IP(3)));
	ASSERT_TRUE(eventually(GID_INDEX(SPARE) < 0));
	EXPECT_FALSE(is_stale(address));
	EXPECT_EQ(info_of(address).id, info_of(TO_FAR(NEAR)).id);
	EXPECT_TRUE(ARRIVES(address));
}

TEST_F(network, an_address_follows_its_route)
{
	union ip_address *near = &self->host[NEAR];
	struct rdmareg_address *first, *second, *third;

	ASSERT_TRUE(IP(ADD_ROUTER));
	ASSERT_TRUE(IP(SET_MAC(
		5, OTHER_MAC,
		"permanent") "\n"
			     "route add $remote via ${net}6 dev $link metric 20"));
	first = resolve(self->here, near, &self->remote);
	EXPECT_TRUE(mac_ends_in(first, 2));

	ASSERT_TRUE(IP("route add $remote via ${net}5 dev $link metric 10"));
	EXPECT_STALE(first);
	second = resolve(self->here, NULL, &self->remote);
	EXPECT_TRUE(mac_ends_in(second, 0x77));

	/* It is the gateway's MAC address that matters. */
	ASSERT_TRUE(IP(SET_MAC(5, "02:00:00:00:01:78", "stale")));
	EXPECT_STALE(second);
	EXPECT_OK(rdmareg_address_put(resolve(self->here, NULL,
					      &self->remote)));

	ASSERT_TRUE(IP("route delete $remote metric 10"));
	third = resolve(self->here, NULL, &self->remote);
	EXPECT_TRUE(mac_ends_in(third, 2));

	ASSERT_TRUE(IP("route delete $remote"));
	EXPECT_STALE(third);
	EXPECT_NOT_MADE(resolve(self->here, NULL, &self->remote), ENETUNREACH,
			NO_ROUTE);
}

static int listed_as_stale(void)
{
	struct listing listing = listing_take();
	int count = 0;

	for (int i = 0; i < listing.count; i++)
		count += listing.entries[i].type == RDMAREG_TYPE_ADDRESS &&
			 listing.entries[i].info.address.state &
				 RDMAREG_ADDRESS_STALE;
	return count;
}

/* A listing cannot look up routes, so it has a worker revalidate each AH. */
TEST_F(network, a_listing_alone_comes_to_show_a_deleted_route)
{
	struct rdmareg_address *unaffected = TO_FAR(NEAR), *held;

	ASSERT_TRUE(IP(ADD_ROUTER "\nroute add $remote via ${net}6 dev $link"));
	held = resolve(self->here, &self->host[NEAR], &self->remote);
	ASSERT_MADE(held);
	EXPECT_OK(rdmareg_address_put(resolve(self->here, NULL,
					      &self->remote)));
	EXPECT_EQ(1, idle_addresses(NULL));

	ASSERT_TRUE(IP("route delete $remote"));
	EXPECT_TRUE(eventually(!idle_addresses(NULL)));
	EXPECT_FALSE(is_stale(unaffected));
	EXPECT_TRUE(eventually(listed_as_stale()));
}

TEST_F(network, a_source_is_found_by_value_and_an_idle_one_frees_its_gid_entry)
{
	struct rdmareg_address *held, *fresh;
	int freed;

	ASSERT_TRUE(IP(SET_MAC(2, PEER_MAC, "permanent") "\n" ADD_IP(3)));
	ASSERT_TRUE(eventually((freed = GID_INDEX(SPARE)) >= 0));
	EXPECT_OK(rdmareg_address_put(TO_FAR(SPARE)));
	ASSERT_EQ(1, idle_addresses(NULL));

	/* Take no listing here: the GID event alone must free the idle AH. */
	ASSERT_TRUE(IP(DELETE_IP(3)));
	ASSERT_TRUE(eventually(GID_INDEX(SPARE) < 0));
	for (int tries = 0; tries < 10; tries++) {
		ASSERT_TRUE(IP(ADD_IP(4)));
		ASSERT_TRUE(eventually(GID_INDEX(EXTRA) >= 0));
		if (GID_INDEX(EXTRA) <= freed)
			break;
		ASSERT_TRUE(IP(DELETE_IP(4)));
		ASSERT_TRUE(eventually(GID_INDEX(EXTRA) < 0));
	}
	EXPECT_GE(freed, GID_INDEX(EXTRA));

	ASSERT_TRUE(IP(ADD_IP(3)));
	ASSERT_TRUE(eventually(GID_INDEX(SPARE) >= 0));
	held = TO_FAR(EXTRA);
	fresh = TO_FAR(SPARE);
	EXPECT_EQ(GID_INDEX(SPARE), info_of(fresh).attr.sgid_index);
	EXPECT_TRUE(ARRIVES(fresh));
	EXPECT_TRUE(is_gid_of(self->sender.sgid, &self->host[SPARE]));

	ASSERT_TRUE(IP(DELETE_IP(4)));
	ASSERT_TRUE(eventually(GID_INDEX(EXTRA) < 0));
	EXPECT_STALE(held);
	EXPECT_TRUE(ARRIVES(fresh));
	EXPECT_TRUE(IP("neighbour delete ${net}2 dev $link\n" DELETE_IP(3)));
}

TEST_F(network, the_routes_source_is_found_past_a_hole_and_followed)
{
	struct rdmareg_address *address;
	struct rdmareg_address_info info;
	int hole;

	ASSERT_TRUE(IP(ADD_ROUTER));
	ASSERT_TRUE(IP(ADD_IP(3) "\n" ADD_IP(4)));
	ASSERT_TRUE(eventually(GID_INDEX(SPARE) >= 0 && GID_INDEX(EXTRA) >= 0));
	hole = GID_INDEX(SPARE);
	ASSERT_TRUE(IP(DELETE_IP(
		3) "\n"
		   "route add $remote via ${net}6 dev $link src ${net}4"));
	ASSERT_TRUE(eventually(GID_INDEX(SPARE) < 0));

	address = resolve(self->here, NULL, &self->remote);
	info = info_of(address);
	EXPECT_LT(hole, info.attr.sgid_index);
	EXPECT_TRUE(is_gid_of(info.sgid, &self->host[EXTRA]));
	EXPECT_EQ(RDMAREG_GID_ROCE_V2, info.gid_type);
	EXPECT_EQ(ROUTE_HOP_LIMIT, info.attr.hop_limit);

	ASSERT_TRUE(IP("route replace $remote via ${net}6 dev $link src ${net}1"));
	EXPECT_STALE(address);
	info = info_of(resolve(self->here, NULL, &self->remote));
	EXPECT_TRUE(is_gid_of(info.sgid, &self->host[NEAR]));
	EXPECT_TRUE(IP("route delete $remote\n" DELETE_IP(4)));
}

TEST_F(network, each_namespace_has_its_own_answer_and_is_not_kept_alive)
{
	int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	struct rdmareg_address *ours = TO_FAR(NEAR), *theirs;
	const int vlan = 100 + variant->vlan % 100 + self->remote.sa.sa_family;
	struct _fixture_variant_network inner = *variant;

	/* A link of the same device, with the same IP address. */
	inner.link = "inner";
	variant = &inner;
	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	ASSERT_TRUE(rig_run(
		"exec nsenter -t %d -n ip link add link rv0 name %s netns %d type vlan id %d",
		runner, variant->link, getpid(), vlan));
	EXPECT_NOT_MADE(TO_FAR(NEAR), EADDRNOTAVAIL, NO_GID);
	ASSERT_TRUE(IP("link set $link up\n" ADD_IP(1) "\n" SET_MAC(2,
								    OTHER_MAC,
								    "permanent")));
	ASSERT_TRUE(eventually(GID_INDEX(NEAR) >= 0));
	theirs = TO_FAR(NEAR);
	EXPECT_EQ(vlan, info_of(theirs).vlan);
	EXPECT_TRUE(mac_ends_in(theirs, 0x77));
	EXPECT_OK(rdmareg_address_put(resolve(self->here, NULL,
					      &self->host[FAR])));
	EXPECT_EQ(1, idle_addresses(NULL));

	ASSERT_EQ(0, setns(home, CLONE_NEWNET));
	EXPECT_EQ(info_of(ours).id, info_of(TO_FAR(NEAR)).id);
	EXPECT_TRUE(eventually(is_stale(theirs) && !idle_addresses(NULL)));
	EXPECT_TRUE(ARRIVES(ours));
}

static bool port_is(const char *state)
{
	char text[32] = "";
	int fd = open("/sys/class/infiniband/rxe1/ports/1/state",
		      O_RDONLY | O_CLOEXEC);

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		fatal("cannot read the port's state");
	close(fd);
	return strstr(text, state);
}

/* Only the carrier goes, so that the GIDs and the routes of this end stay. */
TEST_F(network, a_port_that_goes_down_makes_its_addresses_stale)
{
	struct rdmareg_domain *other = rdmareg_domain_open(rig_device());
	union ip_address ip = rig_ip(AF_INET, 0);
	struct rdmareg_address *old = TO_FAR(NEAR),
			       *elsewhere = resolve(other, NULL, &ip);

	ASSERT_TRUE(ARRIVES(old));
	ASSERT_TRUE(IP("link set rv1 down"));
	EXPECT_TRUE(eventually(is_stale(old)));
	EXPECT_FALSE(is_stale(elsewhere));

	ASSERT_TRUE(IP("link set rv1 up"));
	ASSERT_TRUE(eventually(port_is("ACTIVE") &&
			       gid_index(self->there, &self->host[FAR]) >= 0));
	EXPECT_STALE(old);
	/* rxe may end the QPs of a link that is set down. */
	self->to = open_dgram(self->there);
	EXPECT_TRUE(ARRIVES(TO_FAR(NEAR)));
}

TEST_HARNESS_MAIN
