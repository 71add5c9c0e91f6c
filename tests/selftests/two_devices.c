// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Several devices at once: rxe1 and rxe2 across a veth pair, beside the rig's. */
#include "lib/fixtures.h"
#include "lib/sleeper.h"

#define IP1 "198.51.100.1"
#define IP2 "198.51.100.2"
#define PORT 4242
#define SIZE (5 * PAGE)

/* The owner is on rxe1, and the peer on rxe2. */
FIXTURE(two) {
	struct pair pair;
	uint8_t *memory;
	struct rdmareg_region *region;
	long pinned;
};

FIXTURE_SETUP(two)
{
	self->pinned = pinned_pages();
	self->memory = buffer_new(SIZE, 1);
	ASSERT_TRUE(pair_open_between(&self->pair, "rxe1", IP1, "rxe2", IP2));
	self->region = rdmareg_region_create(self->pair.owner, self->memory,
					     SIZE,
					     ACCESS_RW | ACCESS_ATOMIC |
						     RDMAREG_ACCESS_MW_BIND);
	ASSERT_MADE(self->region);
}

FIXTURE_TEARDOWN_PARENT(two)
{
	EXPECT_TRUE(pins_return_to(self->pinned));
}

static bool is_on(struct rdmareg_conn *conn, const char *device)
{
	struct rdmareg_endpoint_info info;

	return call_succeeded(rdmareg_conn_query(conn, &info, sizeof(info))) &&
	       (!strcmp(info.device, device) ||
		complain("a conn is on %s, not %s", info.device, device));
}

static bool message_passes(struct rdmareg_conn *from, struct rdmareg_conn *to)
{
	char seen[8] = "";

	return call_succeeded(rdmareg_conn_send(from, "across", 7,
						TIMEOUT_MS)) &&
	       call_succeeded(rdmareg_conn_receive(to, seen, sizeof(seen),
						   TIMEOUT_MS)) &&
	       bytes_match(seen, "across", 7);
}

TEST_F(two, bytes_cross_and_a_revoked_window_stops_them)
{
	struct key key = key_of(self->region);
	struct pair *pair = &self->pair;
	struct rdmareg_region *window;

	EXPECT_TRUE(is_on(pair->owner_conn, "rxe1"));
	EXPECT_TRUE(is_on(pair->peer_conn, "rxe2"));
	EXPECT_TRUE(peer_reads(pair, key));
	EXPECT_TRUE(peer_writes(pair, key));
	EXPECT_TRUE(peer_adds(pair, key));
	EXPECT_TRUE(message_passes(pair->owner_conn, pair->peer_conn));

	window = rdmareg_window_create(self->region, 100, PAGE, ACCESS_RW);
	ASSERT_MADE(window);
	key = key_of(window);
	EXPECT_TRUE(peer_writes(pair, key));
	ASSERT_OK(rdmareg_region_revoke(window));
	EXPECT_TRUE(peer_cannot_write(pair, key));
}

TEST_F(two, objects_of_one_device_are_refused_by_the_other)
{
	uint8_t *elsewhere = buffer_new(SIZE, 2);
	struct pair *pair = &self->pair;
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = elsewhere,
		.length = SIZE,
		.access = ACCESS_RW,
		.conn = pair->owner_conn,
	};
	struct rdmareg_endpoint_attr from = { .size = sizeof(from),
					      .src = &pair->peer_at.sa };
	struct key key = key_of(self->region);
	struct rdmareg_region *region;

	EXPECT_NOT_MADE(rdmareg_domain_open(NULL), ENOTUNIQ, SEVERAL_DEVICES);
	EXPECT_FAILS(rdmareg_conn_write(pair->peer_conn, self->region, 0, SIZE,
					key.iova, key.rkey, TIMEOUT_MS),
		     EXDEV, OTHER_DOMAIN);
	EXPECT_NOT_MADE(rdmareg_region_create_attr(pair->peer, &attr), EXDEV,
			OTHER_DOMAIN);
	/* The source address is the other device's. */
	EXPECT_NOT_MADE(rdmareg_conn_connect(pair->owner,
					     &pair->listening_at.sa, &from,
					     TIMEOUT_MS),
			EXDEV, OTHER_DEVICE);

	/* A key that rxe2 gave out reaches nothing through rxe1. */
	region = rdmareg_region_create(pair->peer, elsewhere, SIZE, ACCESS_RW);
	ASSERT_MADE(region);
	EXPECT_TRUE(peer_cannot_write(pair, key_of(region)));
	EXPECT_TRUE(pattern_matches(self->memory, SIZE, 1));
}

struct caller {
	struct sleeper sleeper;
	struct rdmareg_domain *domain;
	const char *from, *to;
	struct rdmareg_conn *conn;
};

static int call(void *arg)
{
	struct caller *caller = arg;
	union ip_address src = ip_parse(caller->from, 0),
			 dst = ip_parse(caller->to, PORT);
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .src = &src.sa };

	caller->conn = rdmareg_conn_connect(caller->domain, &dst.sa, &attr, -1);
	return caller->conn ? 0 : -errno;
}

static unsigned int waiting_at(struct rdmareg_listener *listener)
{
	struct rdmareg_endpoint_info info;

	if (rdmareg_listener_query(listener, &info, sizeof(info)))
		fatal("%s", rdmareg_last_error());
	return info.pending;
}

TEST_F(two, one_listener_serves_both_and_each_request_keeps_to_its_device)
{
	struct rdmareg_domain *one = self->pair.owner, *two = self->pair.peer;
	struct caller callers[] = { { .domain = one, .from = IP1, .to = IP2 },
				    { .domain = two, .from = IP2, .to = IP1 } };
	union ip_address any = ip_parse("0.0.0.0", PORT);
	struct rdmareg_listener *listener;

	listener = rdmareg_listener_open(&any.sa, NULL);
	ASSERT_MADE(listener);
	for (unsigned int i = 0; i < 2; i++) {
		sleeper_start(&callers[i].sleeper, call, &callers[i]);
		ASSERT_TRUE(eventually(waiting_at(listener) == i + 1));
	}

	/* The later request first: rxe1 must pass over the one for rxe2. */
	for (int i = 1; i >= 0; i--) {
		struct rdmareg_conn *conn;

		conn = rdmareg_conn_accept(i ? one : two, listener, NULL, 0);
		ASSERT_MADE(conn);
		ASSERT_EQ(0, sleeper_result(&callers[i].sleeper));
		EXPECT_TRUE(is_on(conn, i ? "rxe1" : "rxe2"));
		EXPECT_TRUE(message_passes(callers[i].conn, conn));
	}
}

/* Last, since rxe1 stays away. */
TEST_F(two, removing_one_leaves_the_others_working)
{
	struct rdmareg_region *region;
	struct rdmareg_region_info info;
	struct pair survivor;

	ASSERT_TRUE(pair_open_between(&survivor, "rxe2", IP2, "rxe2", IP2));
	region = rdmareg_region_create(survivor.owner, self->memory, SIZE,
				       ACCESS_RW);
	ASSERT_MADE(region);
	ASSERT_EQ(2 * SIZE, vm_pin());

	ASSERT_TRUE(rig_run("rdma link delete rxe1"));
	EXPECT_EQ(SIZE, vm_pin());
	EXPECT_FAILS(rdmareg_region_query(self->region, &info, sizeof(info)),
		     ENODEV, DEVICE_REMOVED);
	EXPECT_TRUE(peer_writes(&survivor, key_of(region)));
	ASSERT_TRUE(pair_reconnect(&survivor));
	EXPECT_TRUE(peer_reads(&survivor, key_of(region)));
}

static pid_t runner;

/* Each test's process inherits this handler. */
static void stop_pair(void)
{
	if (getpid() == runner)
		rig_run("rig-veth stop");
}

int main(int argc, char **argv)
{
	runner = getpid();
	atexit(stop_pair);
	if (!rig_run("rig-veth start"))
		ksft_exit_fail_msg("cannot make the veth pair\n");
	return test_harness_run(argc, argv);
}
