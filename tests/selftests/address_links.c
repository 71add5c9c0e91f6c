// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * How domains, addresses, conns and listeners choose among several links. The
 * two ends of the veth pair are two NICs in one subnet, and the main routing
 * table prefers rv0. The rig's own link and rv0 both have fe80::1.
 */
#include <net/if.h>

#include "lib/addresses.h"
#include "lib/sleeper.h"

#define PEER_MAC "02:00:00:00:01:77"

/* Reads "ADDRESS" or "ADDRESS%INTERFACE". */
static union ip_address at(const char *text)
{
	char copy[64], *zone;
	union ip_address ip;

	snprintf(copy, sizeof(copy), "%s", text);
	zone = strchr(copy, '%');
	if (zone)
		*zone++ = '\0';
	ip = ip_parse(copy, 0);
	if (zone)
		ip.in6.sin6_scope_id = if_nametoindex(zone) ?:
					       strtoul(zone, NULL, 10);
	return ip;
}

static union ip_address on_rig(const char *text)
{
	union ip_address ip = at(text);

	ip.in6.sin6_scope_id = if_nametoindex(rig_netdev());
	return ip;
}

static struct rdmareg_domain *open_by(union ip_address ip, const char *device)
{
	struct rdmareg_domain_attr attr = { .size = sizeof(attr),
					    .device = device,
					    .ip = &ip.sa };

	return rdmareg_domain_open_attr(&attr);
}

static bool opens(union ip_address ip, const char *device)
{
	struct rdmareg_domain *domain = open_by(ip, NULL);
	struct rdmareg_device_info info;

	if (!domain || rdmareg_domain_query_device(domain, &info, sizeof(info)))
		return complain("%s", rdmareg_last_error());
	rdmareg_domain_close(domain);
	return !strcmp(info.name, device) ||
	       complain("it opened %s, not %s", info.name, device);
}

/* In these, a NULL @src is left to the route. */
static struct rdmareg_address *find(struct rdmareg_domain *domain,
				    const char *src, const char *dst)
{
	union ip_address from = at(src ?: dst), to = at(dst);

	return resolve(domain, src ? &from : NULL, &to);
}

static struct rdmareg_conn *dial(struct rdmareg_domain *domain, const char *src,
				 const char *dst, in_port_t port)
{
	union ip_address from = at(src ?: dst), to = at(dst);
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .src = src ? &from.sa : NULL };

	to.in.sin_port = port;
	return rdmareg_conn_connect(domain, &to.sa, &attr, TIMEOUT_MS);
}

static struct rdmareg_listener *listen_on(const char *text)
{
	union ip_address ip = at(text);

	return rdmareg_listener_open(&ip.sa, NULL);
}

static bool is_from(struct rdmareg_address *address, const char *src)
{
	union ip_address ip = at(src);

	return call_succeeded(address ? 0 : -errno) &&
	       is_gid_of(info_of(address).sgid, &ip);
}

/* Compares all but the port. */
static bool is_at(const struct rdmareg_sockaddr *reported, const char *text)
{
	union ip_address seen, expected = at(text);

	memcpy(&seen, reported, sizeof(seen));
	seen.in.sin_port = 0;
	return bytes_match(&seen, &expected, sizeof(seen));
}

FIXTURE(links) {
	struct rdmareg_domain *one, *two;
	struct rdmareg_listener *listener;
	struct rdmareg_conn *accepted;
	struct rdmareg_endpoint_info listening, active, passive;
};

typedef FIXTURE_DATA(links) links_t;

FIXTURE_SETUP(links)
{
	union ip_address last = at("fe80::2");

	self->one = rdmareg_domain_open("rxe1");
	ASSERT_MADE(self->one);
	self->two = rdmareg_domain_open("rxe2");
	ASSERT_MADE(self->two);
	ASSERT_TRUE(eventually(gid_index(self->two, &last) >= 0));
}

/* Each test undoes its own changes, since running ip(8) is slow. */
FIXTURE_TEARDOWN(links)
{
}

static int accept_one(void *arg)
{
	links_t *self = arg;

	self->accepted = rdmareg_conn_accept(self->one, self->listener, NULL,
					     TIMEOUT_MS);
	return self->accepted ? 0 : -errno;
}

/* Connects from rxe2 to a listener on rxe1, and sends a message. */
static bool connects(FIXTURE_DATA(links) * self, const char *local,
		     const char *src, const char *dst)
{
	const size_t size = sizeof(self->active);
	struct rdmareg_conn *conn;
	struct sleeper acceptor;
	union ip_address bound;
	char seen[8] = "";
	bool passed;

	self->listener = listen_on(local);
	if (!self->listener ||
	    rdmareg_listener_query(self->listener, &self->listening, size))
		return complain("%s", rdmareg_last_error());
	memcpy(&bound, &self->listening.local, sizeof(bound));
	sleeper_start(&acceptor, accept_one, self);
	conn = dial(self->two, src, dst, bound.in.sin_port);
	if (!call_succeeded(conn ? 0 : -errno))
		rdmareg_listener_shutdown(self->listener);
	passed = !sleeper_result(&acceptor) && conn &&
		 call_succeeded(rdmareg_conn_send(conn, "across", 7,
						  TIMEOUT_MS)) &&
		 call_succeeded(rdmareg_conn_receive(self->accepted, seen,
						     sizeof(seen),
						     TIMEOUT_MS)) &&
		 bytes_match(seen, "across", 7) &&
		 !rdmareg_conn_query(conn, &self->active, size) &&
		 !rdmareg_conn_query(self->accepted, &self->passive, size);
	rdmareg_conn_close(conn);
	rdmareg_conn_close(self->accepted);
	rdmareg_listener_close(self->listener);
	return passed;
}

TEST_F(links, without_a_source_the_second_nic_takes_its_own_route)
{
	struct rdmareg_dgram *from = open_dgram(self->two);
	struct rdmareg_dgram *to = open_dgram(self->one);

	EXPECT_TRUE(arrives(from, find(self->two, NULL, "198.51.100.1"), to,
			    NULL));
	EXPECT_TRUE(arrives(from, find(self->two, NULL, "2001:db8:1::1"), to,
			    NULL));
	EXPECT_TRUE(connects(self, "198.51.100.1", NULL, "198.51.100.1"));
	EXPECT_TRUE(is_at(&self->passive.peer, "198.51.100.2"));
	EXPECT_TRUE(connects(self, "2001:db8:1::1", NULL, "2001:db8:1::1"));
	EXPECT_TRUE(is_at(&self->passive.peer, "2001:db8:1::2"));
}

TEST_F(links, a_policy_route_by_source_or_interface_is_found_and_followed)
{
	static const struct {
		const char *family, *rule, *own, *gateway, *remote;
	} cases[] = {
		{ "-4", "from 198.51.100.2", "198.51.100.2", "198.51.100.9",
		  "203.0.113.1" },
		{ "-4", "oif rv1", "198.51.100.2", "198.51.100.9",
		  "203.0.113.2" },
		{ "-6", "from 2001:db8:1::2", "2001:db8:1::2", "2001:db8:1::9",
		  "2001:db8:9::1" },
		{ "-6", "oif rv1", "2001:db8:1::2", "2001:db8:1::9",
		  "2001:db8:9::2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *remote = cases[i].remote;
		struct rdmareg_address *address;

		ASSERT_TRUE(rig_run("exec ip %s -batch - <<END\n"
				    "rule flush priority 30\n"
				    "rule add priority 30 %s lookup 30\n"
				    "route add %s via %s dev rv1 table 30\nEND",
				    cases[i].family, cases[i].rule, remote,
				    cases[i].gateway));
		address = find(self->two, NULL, remote);
		ASSERT_TRUE(is_from(address, cases[i].own));
		EXPECT_EQ(0x77, info_of(address).dmac[5]);
		EXPECT_TRUE(opens(at(remote), "rxe2"));
		EXPECT_NOT_MADE(find(self->one, NULL, remote), ENETUNREACH,
				NO_ROUTE);

		/* A route by another device in the main table changes nothing. */
		ASSERT_TRUE(rig_run("exec ip route add %s dev rv0", remote));
		EXPECT_FALSE(is_stale(address));
		EXPECT_TRUE(opens(at(remote), "rxe1"));
		EXPECT_NE(NULL, open_by(at(remote), "rxe2"));

		ASSERT_TRUE(rig_run("exec ip route delete %s table 30",
				    remote));
		EXPECT_TRUE(is_stale(address));
		EXPECT_NOT_MADE(find(self->two, NULL, remote), EXDEV,
				OTHER_DEVICE);
	}
}

TEST_F(links, the_next_hop_is_on_the_link_of_the_source)
{
	/* This route wins an IPv6 look-up that has a source, whatever its link. */
	ASSERT_TRUE(rig_run("ip -6 rule add priority 30 lookup 30 && ip -batch - <<END\n"
			    "route add 2001:db8:1::9 dev rv0 table 30\nEND"));
	EXPECT_EQ(0x77,
		  info_of(find(self->two, "2001:db8:1::2", "2001:db8:1::9"))
			  .dmac[5]);
	EXPECT_TRUE(rig_run("exec ip route delete 2001:db8:1::9 table 30"));
}

TEST_F(links, a_local_address_names_its_device_whatever_the_routes)
{
	ASSERT_TRUE(rig_run("exec ip -batch - <<END\n"
			    "route delete local 198.51.100.2 table local\n"
			    "route delete local 2001:db8:1::2 table local\nEND"));
	EXPECT_TRUE(opens(at("198.51.100.2"), "rxe2"));
	EXPECT_TRUE(opens(at("::ffff:198.51.100.2"), "rxe2"));
	EXPECT_TRUE(opens(at("2001:db8:1::2"), "rxe2"));
	EXPECT_NOT_MADE(open_by(at("198.51.100.2"), "rxe1"), ENODEV,
			UNKNOWN_DEVICE);
	EXPECT_TRUE(rig_run(
		"exec ip -batch - <<END\n"
		"route add local 198.51.100.2 dev rv1 table local\n"
		"route add local 2001:db8:1::2 dev rv1 table local\nEND"));
}

TEST_F(links, every_call_reads_a_mapped_address_as_ipv4)
{
	const char *one = "::ffff:198.51.100.1", *two = "::ffff:198.51.100.2";

	EXPECT_TRUE(opens(at(one), "rxe1"));
	EXPECT_TRUE(opens(at("::ffff:198.51.100.9"), "rxe1"));
	EXPECT_TRUE(opens(at("::ffff:198.51.100.9%rv1"), "rxe2"));
	EXPECT_TRUE(is_from(find(self->two, two, "198.51.100.1"), two));
	EXPECT_TRUE(connects(self, one, "198.51.100.2", one));
	EXPECT_TRUE(is_at(&self->listening.local, "198.51.100.1"));
	EXPECT_TRUE(connects(self, "::ffff:0.0.0.0", two, "198.51.100.1"));

	EXPECT_NOT_MADE(dial(self->two, "2001:db8:1::2", one, 1), EINVAL,
			MIXED_FAMILIES);
	EXPECT_NOT_MADE(dial(self->two, NULL, "::ffff:127.0.0.1", 1), EXDEV,
			OTHER_DEVICE);
	EXPECT_NOT_MADE(listen_on("::ffff:127.0.0.1"), EADDRNOTAVAIL, NO_GID);
}

TEST_F(links, a_wildcard_is_any_source_and_no_destination)
{
	static const char *const nobody[] = { "0.0.0.0",
					      "::", "::ffff:0.0.0.0" };

	EXPECT_TRUE(is_from(find(self->two, "0.0.0.0", "198.51.100.9"),
			    "198.51.100.2"));
	EXPECT_TRUE(connects(self, "::", "::", "::ffff:198.51.100.1"));
	for (size_t i = 0; i < ARRAY_SIZE(nobody); i++) {
		EXPECT_NOT_MADE(open_by(at(nobody[i]), NULL), EDESTADDRREQ,
				NO_DESTINATION);
		EXPECT_NOT_MADE(find(self->two, NULL, nobody[i]), EDESTADDRREQ,
				NO_DESTINATION);
		EXPECT_NOT_MADE(dial(self->two, NULL, nobody[i], 1),
				EDESTADDRREQ, NO_DESTINATION);
	}
}

TEST_F(links, a_zone_chooses_the_device)
{
	EXPECT_TRUE(opens(at("fe80::1%rv0"), "rxe1"));
	EXPECT_TRUE(opens(on_rig("fe80::1"), rig_device()));
	EXPECT_TRUE(opens(at("fe80::1%rv1"), "rxe2"));
	EXPECT_TRUE(opens(at("fe80::2"), "rxe2"));
	EXPECT_TRUE(opens(at("2001:db8:1::9%rv1"), "rxe2"));
	EXPECT_NOT_MADE(open_by(at("fe80::1"), NULL), EINVAL, NEEDS_ZONE);
	EXPECT_NOT_MADE(open_by(at("fe80::9"), NULL), EINVAL, NEEDS_ZONE);
	EXPECT_NE(NULL, open_by(at("fe80::9"), "rxe2"));
}

TEST_F(links, a_zone_on_either_end_is_enough_and_is_reported)
{
	static const char *const ends[][3] = {
		{ "fe80::1%rv0", NULL, "fe80::1%rv1" },
		{ "fe80::1%rv0", "fe80::2", "fe80::1%rv1" },
		{ "::", "fe80::2%rv1", "fe80::1" },
		{ "::", "fe80::2", "fe80::1" },
	};
	struct rdmareg_dgram *from = open_dgram(self->two);
	struct rdmareg_dgram *to = open_dgram(self->one);

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		EXPECT_TRUE(arrives(from,
				    find(self->two, ends[i][1], ends[i][2]), to,
				    NULL));
		ASSERT_TRUE(connects(self, ends[i][0], ends[i][1], ends[i][2]));
		EXPECT_TRUE(is_at(&self->listening.local, ends[i][0]));
		EXPECT_TRUE(is_at(&self->active.local, "fe80::2%rv1"));
		EXPECT_TRUE(is_at(&self->active.peer, "fe80::1%rv1"));
		EXPECT_TRUE(is_at(&self->passive.local, "fe80::1%rv0"));
		EXPECT_TRUE(is_at(&self->passive.peer, "fe80::2%rv0"));
	}

	self->listener = listen_on("fe80::2");
	ASSERT_MADE(self->listener);
	ASSERT_OK(rdmareg_listener_query(self->listener, &self->listening,
					 sizeof(self->listening)));
	EXPECT_TRUE(is_at(&self->listening.local, "fe80::2%rv1"));
}

TEST_F(links, a_zone_chooses_among_the_links_of_one_device)
{
	union ip_address last = at("fe80::3");

	EXPECT_TRUE(is_from(find(self->two, NULL, "fe80::1"), "fe80::2"));
	ASSERT_TRUE(rig_run("exec ip -batch - <<END\n"
			    "link add link rv1 name rv1.9 up type vlan id 9\n"
			    "address add fe80::2/64 dev rv1.9 nodad\n"
			    "address add fe80::3/64 dev rv1.9 nodad\n"
			    "neighbour add fe80::1 dev rv1.9 lladdr " PEER_MAC
			    "\nEND"));
	ASSERT_TRUE(eventually(gid_index(self->two, &last) >= 0));

	EXPECT_EQ(9, info_of(find(self->two, "fe80::2", "fe80::1%rv1.9")).vlan);
	EXPECT_EQ(9, info_of(find(self->two, "fe80::2%rv1.9", "fe80::1")).vlan);
	EXPECT_EQ(9, info_of(find(self->two, "::%rv1.9", "fe80::1")).vlan);
	EXPECT_NE(9, info_of(find(self->two, "fe80::2", "fe80::1%rv1")).vlan);
	EXPECT_NOT_MADE(find(self->two, "fe80::2", "fe80::1"), EINVAL,
			NEEDS_ZONE);
	EXPECT_NOT_MADE(find(self->two, NULL, "fe80::1"), EINVAL, NEEDS_ZONE);
	EXPECT_NOT_MADE(dial(self->two, NULL, "fe80::1", 1), EINVAL,
			NEEDS_ZONE);
	EXPECT_TRUE(rig_run("exec ip link delete rv1.9"));
}

TEST_F(links, a_zone_that_cannot_be_honoured_is_refused)
{
	static const struct {
		const char *src, *dst;
		int errnum, cause;
	} cases[] = {
		{ "fe80::2%rv1", "fe80::1%rv0", EINVAL,
		  RDMAREG_CAUSE_MIXED_ZONES },
		{ "fe80::2", "fe80::9%rv0", EADDRNOTAVAIL,
		  RDMAREG_CAUSE_NO_GID },
		{ "2001:db8:1::2", "fe80::9%rv0", EADDRNOTAVAIL,
		  RDMAREG_CAUSE_NO_GID },
		{ NULL, "fe80::9%rv0", EXDEV, RDMAREG_CAUSE_OTHER_DEVICE },
		{ NULL, "2001:db8:1::9%rv0", EXDEV,
		  RDMAREG_CAUSE_OTHER_DEVICE },
		{ NULL, "fe80::9%9999", EINVAL, RDMAREG_CAUSE_BAD_ZONE },
		{ "fe80::2%-1", "fe80::9", EINVAL, RDMAREG_CAUSE_BAD_ZONE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_TRUE(constructor_failed_with(find(self->two,
							 cases[i].src,
							 cases[i].dst),
						    cases[i].errnum,
						    cases[i].cause));
		EXPECT_TRUE(constructor_failed_with(dial(self->two,
							 cases[i].src,
							 cases[i].dst, 1),
						    cases[i].errnum,
						    cases[i].cause));
	}
	EXPECT_NOT_MADE(open_by(at("fe80::1%9999"), NULL), EINVAL, BAD_ZONE);
	EXPECT_NE(NULL, strstr(rdmareg_last_error(), "for fe80::1%9999:"));
	EXPECT_NOT_MADE(listen_on("fe80::1"), EINVAL, NEEDS_ZONE);
	EXPECT_NOT_MADE(listen_on("::%rv0"), EINVAL, BAD_ZONE);
	EXPECT_NOT_MADE(listen_on("2001:db8:1::1%rv1"), EADDRNOTAVAIL, NO_GID);
	EXPECT_NOT_MADE(listen_on("fe80::1%rv1"), EADDRNOTAVAIL, NO_GID);
	EXPECT_NE(NULL, strstr(rdmareg_last_error(), "on fe80::1%rv1:"));
}

FIXTURE(full_table) {
};

FIXTURE_VARIANT(full_table) {
	const char *family, *name, *known, *unknown, *unrelated;
	const char *forget; /* what becomes of the known neighbour's entry */
};

FIXTURE_VARIANT_ADD(full_table, ipv4) {
	"ipv4", "IPv4", "198.51.100.20", "198.51.100.21", "203.0.113.20",
		"delete"
};

FIXTURE_VARIANT_ADD(full_table, ipv6) {
	"ipv6", "IPv6", "2001:db8:1::20", "2001:db8:1::21", "2001:db8:1::22",
		"delete"
};

/* One entry can be reclaimed, but IPv6 neighbour discovery needs two. */
FIXTURE_VARIANT_ADD(full_table, ipv6_nearly) {
	"ipv6", "IPv6", "2001:db8:1::30", "2001:db8:1::31", "2001:db8:1::32",
		"change nud noarp"
};

static void limit_table(const char *family, const char *entries)
{
	char path[64];

	snprintf(path, sizeof(path),
		 "/proc/sys/net/%s/neigh/default/gc_thresh3", family);
	rig_write(path, entries);
}

FIXTURE_SETUP(full_table)
{
}

FIXTURE_TEARDOWN_PARENT(full_table)
{
	limit_table(variant->family, "1024");
}

TEST_F(full_table, the_error_names_the_table_and_held_addresses_stay_good)
{
	struct rdmareg_domain *domain = rdmareg_domain_open("rxe1");
	struct rdmareg_address *held;
	char words[32];

	ASSERT_MADE(domain);
	ASSERT_TRUE(rig_run("exec ip neighbour add %s dev rv0 lladdr " PEER_MAC,
			    variant->known));
	held = find(domain, NULL, variant->known);
	ASSERT_MADE(held);

	/* The kernel forgets the neighbour, and has no room to learn any. */
	limit_table(variant->family, "0");
	ASSERT_TRUE(rig_run("exec ip -batch - <<END\n"
			    "neighbour flush nud noarp\n"
			    "neighbour flush all\n"
			    "neighbour %s %s dev rv0\nEND",
			    variant->forget, variant->known));
	snprintf(words, sizeof(words), "%s neighbour table", variant->name);
	EXPECT_NOT_MADE(find(domain, NULL, variant->unknown), ENOBUFS,
			NEIGHBOURS_FULL);
	EXPECT_NE(NULL, strstr(rdmareg_last_error(), words));
	EXPECT_NOT_MADE(dial(domain, NULL, variant->unknown, 1), ENOBUFS,
			NEIGHBOURS_FULL);
	EXPECT_TRUE(opens(at(variant->unknown), "rxe1"));

	ASSERT_TRUE(rig_run("exec ip route add %s dev rv0",
			    variant->unrelated));
	EXPECT_FALSE(is_stale(held));

	limit_table(variant->family, "1024");
	ASSERT_TRUE(rig_run("exec ip neighbour add %s dev rv0 lladdr " PEER_MAC,
			    variant->known));
	EXPECT_EQ(info_of(held).id,
		  info_of(find(domain, NULL, variant->known)).id);
}

static pid_t runner;

/* Each test's process inherits this handler. */
static void stop_pair(void)
{
	if (getpid() == runner)
		rig_run("rig-veth stop; ip -6 rule flush priority 30; ip -batch - <<END\n"
			"rule flush priority 30\n"
			"address delete fe80::1/64 dev %s\nEND",
			rig_netdev());
}

int main(int argc, char **argv)
{
	runner = getpid();
	atexit(stop_pair);
	if (!rig_run("rig-veth start && ip -batch - <<END\n"
		     "address flush dev rv1 scope link\n"
		     "address add fe80::1/64 dev %s nodad\n"
		     "address add fe80::1/64 dev rv0 nodad\n"
		     "address add fe80::2/64 dev rv1 nodad\n"
		     "neighbour add 198.51.100.9 dev rv1 lladdr " PEER_MAC "\n"
		     "neighbour add 2001:db8:1::9 dev rv1 lladdr " PEER_MAC
		     "\nEND",
		     rig_netdev()))
		ksft_exit_fail_msg("cannot make the veth pair\n");
	return test_harness_run(argc, argv);
}
