// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Conns across the veth pair: their class, their MTU, stalls and lost packets. */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>

#include "lib/caller.h"
#include "lib/fixtures.h"

#define OWNER_IP "198.51.100.1"
#define PEER_IP "198.51.100.2"
#define SIZE (64 * KIB)
#define ROCE_PORT 4791
#define STALLED 8

FIXTURE(wire) {
	struct pair pair;
};

FIXTURE_SETUP(wire)
{
	ASSERT_TRUE(rig_run("rig-veth start"));
}

FIXTURE_TEARDOWN_PARENT(wire)
{
	EXPECT_TRUE(rig_run("rig-veth stop"));
}

static bool open_across(struct pair *pair)
{
	return pair_open_between(pair, "rxe1", OWNER_IP, "rxe2", PEER_IP);
}

static bool moves_bytes(struct pair *pair)
{
	struct rdmareg_region *region =
		rdmareg_region_create(pair->owner, buffer_new(SIZE, 1), SIZE,
				      ACCESS_RW);
	bool moved = region && peer_writes(pair, key_of(region)) &&
		     peer_reads(pair, key_of(region));

	rdmareg_region_put(region);
	return moved;
}

TEST_F(wire, bytes_move_between_links_of_different_mtus)
{
	for (int big = 0; big < 2; big++) {
		ASSERT_TRUE(rig_run(
			"ip link set rv%d mtu 9000 && ip link set rv%d mtu 1500",
			big, !big));
		ASSERT_TRUE(open_across(&self->pair));
		EXPECT_TRUE(moves_bytes(&self->pair));
		pair_close(&self->pair);
	}
}

/* Checks the ToS of the packets that each end sends while bytes move. */
static bool sends_with(struct pair *pair, int owner_tos, int peer_tos)
{
	struct sockaddr_ll link = { .sll_family = AF_PACKET,
				    .sll_protocol = htons(ETH_P_ALL),
				    .sll_ifindex = if_nametoindex("rv0") };
	int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	int seen[2] = {}, wrong = 0;
	struct {
		struct iphdr ip;
		uint16_t udp[4];
		uint8_t opcode;
	} packet;

	if (fd < 0 || bind(fd, (struct sockaddr *)&link, sizeof(link)))
		fatal("cannot watch the link");
	if (!moves_bytes(pair))
		return false;
	while (recv(fd, &packet, sizeof(packet), 0) > 0) {
		bool from_peer = packet.ip.saddr == inet_addr(PEER_IP);

		/* Opcodes from 0x20 on are of other transports, as the CM's are. */
		if (packet.ip.version != 4 || packet.opcode >= 0x20 ||
		    packet.udp[1] != htons(ROCE_PORT))
			continue;
		seen[from_peer]++;
		wrong += packet.ip.tos != (from_peer ? peer_tos : owner_tos);
	}
	close(fd);
	return (seen[0] && seen[1] && !wrong) ||
	       complain("%d of %d + %d packets have another ToS", wrong,
			seen[0], seen[1]);
}

static int peer_tos;

static int connect_with_tos(void *arg)
{
	struct pair *pair = arg;
	struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.queue.tos = peer_tos,
		.src = &pair->peer_at.sa,
	};

	pair->peer_conn = rdmareg_conn_connect(pair->peer,
					       &pair->listening_at.sa, &attr,
					       TIMEOUT_MS);
	return pair->peer_conn ? 0 : -errno;
}

TEST_F(wire, each_end_sends_with_the_tos_that_was_chosen)
{
	static const struct {
		uint8_t connect, listen, accept, owner_sends;
	} cases[] = {
		{ 104, 0, 0, 104 },
		{ 0, 104, 0, 104 },
		{ 32, 64, 104, 104 },
	};
	struct pair *pair = &self->pair;
	int probe = socket(AF_PACKET, SOCK_DGRAM, 0);

	if (probe < 0 && errno == EAFNOSUPPORT)
		SKIP(return, "this kernel has no packet sockets");
	close(probe);
	ASSERT_TRUE(open_across(pair));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rdmareg_listener_attr listen = { .size = sizeof(listen),
							.tos = cases[i].listen };
		struct rdmareg_endpoint_attr accept = {
			.size = sizeof(accept),
			.queue.tos = cases[i].accept,
		};
		struct sleeper caller;

		rdmareg_conn_close(pair->peer_conn);
		rdmareg_conn_close(pair->owner_conn);
		rdmareg_listener_close(pair->listener);
		pair->listening_at = ip_parse(OWNER_IP, 7000 + i);
		pair->listener = rdmareg_listener_open(&pair->listening_at.sa,
						       &listen);
		ASSERT_MADE(pair->listener);
		peer_tos = cases[i].connect;
		sleeper_start(&caller, connect_with_tos, pair);
		pair->owner_conn = rdmareg_conn_accept(pair->owner,
						       pair->listener, &accept,
						       TIMEOUT_MS);
		ASSERT_MADE(pair->owner_conn);
		ASSERT_EQ(0, sleeper_result(&caller));
		EXPECT_TRUE(sends_with(pair, cases[i].owner_sends, peer_tos));
	}
	pair_close(pair);
}

TEST_F(wire, a_refusal_gives_its_reason_in_words)
{
	ASSERT_TRUE(open_across(&self->pair));
	rdmareg_conn_close(self->pair.peer_conn);
	ASSERT_OK(rdmareg_listener_shutdown(self->pair.listener));
	EXPECT_FAILS(connect_with_tos(&self->pair), ECONNREFUSED, REFUSED);
	EXPECT_TRUE(strstr(rdmareg_last_error(), ": nothing listens on that"));
	pair_close(&self->pair);
}

static long rnr_naks_in(int ms)
{
	long count[2];

	for (int i = 0; i < 2; i++) {
		FILE *file = fopen(
			"/sys/class/infiniband/rxe2/ports/1/hw_counters/rcvd_rnr_err",
			"re");

		if (!file || fscanf(file, "%ld", &count[i]) != 1)
			fatal("cannot read the counter");
		fclose(file);
		if (!i)
			usleep(ms * 1000);
	}
	return count[1] - count[0];
}

static const struct rdmareg_endpoint_attr one_message = {
	.size = sizeof(one_message),
	.queue.receive_depth = 1,
};

/* Leaves one message at the owner, and one send that waits for room. */
static bool stall(struct pair *pair)
{
	struct rdmareg_op op = { .opcode = RDMAREG_OP_SEND };

	return call_succeeded(rdmareg_conn_send(pair->peer_conn, NULL, 0,
						TIMEOUT_MS)) &&
	       call_succeeded(rdmareg_conn_submit(pair->peer_conn, &op, 1));
}

static bool resumes(struct pair *pair)
{
	struct rdmareg_completion done;

	return !rdmareg_conn_receive(pair->owner_conn, NULL, 0, TIMEOUT_MS) &&
	       !rdmareg_conn_receive(pair->owner_conn, NULL, 0, TIMEOUT_MS) &&
	       rdmareg_conn_reap(pair->peer_conn, &done, 1, 1, TIMEOUT_MS) ==
		       1 &&
	       !done.error;
}

TEST_F(wire, stalled_senders_retry_as_seldom_as_with_librdmacm)
{
	struct pair pairs[STALLED];
	int tries = 10 * rig_slowdown();

	for (int i = 0; i < STALLED; i++) {
		ASSERT_TRUE(open_across(&pairs[i]));
		pairs[i].attr = &one_message;
		ASSERT_TRUE(pair_reconnect(&pairs[i]) && stall(&pairs[i]));
	}
	/* With a timer of 655 ms, each tries at most once in this time. */
	while (tries && rnr_naks_in(500) > STALLED)
		tries--;
	EXPECT_GT(tries, 0);
	for (int i = 0; i < STALLED; i++) {
		EXPECT_TRUE(resumes(&pairs[i]));
		pair_close(&pairs[i]);
	}
}

/* One test, because each case takes over 20 seconds. */
TEST_F_TIMEOUT(wire, a_silent_peer_is_given_up_and_a_slow_one_is_not, 120)
{
	struct rdmareg_op ops[] = {
		{ .opcode = RDMAREG_OP_WRITE, .length = SIZE },
		{ .opcode = RDMAREG_OP_READ, .length = SIZE },
		{ .opcode = RDMAREG_OP_FETCH_ADD },
		{ .opcode = RDMAREG_OP_SEND },
		{ .opcode = RDMAREG_OP_WRITE, .length = 8 },
	};
	const size_t last = ARRAY_SIZE(ops) - 1;
	struct pair lost[ARRAY_SIZE(ops)], *slow = &self->pair;
	struct rdmareg_completion done;

	ASSERT_TRUE(pair_open_with(slow, AF_INET, &one_message) && stall(slow));
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		ASSERT_TRUE(open_across(&lost[i]));
	ASSERT_TRUE(rig_run("rig-veth loss 100"));
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		if (ops[i].length)
			ops[i].region =
				rdmareg_region_create(lost[i].peer,
						      buffer_new(SIZE, 1), SIZE,
						      ACCESS_RW);
		ASSERT_OK(rdmareg_conn_submit(lost[i].peer_conn, &ops[i], 1));
	}

	/* New submissions must not count as a sign that the peer is alive. */
	while (!rdmareg_conn_submit(lost[last].peer_conn, &ops[last], 1))
		sleep(1);
	EXPECT_EQ(ENOTCONN, errno);

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		ASSERT_EQ(1, rdmareg_conn_reap(lost[i].peer_conn, &done, 1, 1,
					       40000));
		EXPECT_EQ(-EHOSTUNREACH, done.error);
		rdmareg_region_put(ops[i].region);
	}
	EXPECT_TRUE(resumes(slow));
	ASSERT_TRUE(rig_run("rig-veth loss 0"));
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		pair_close(&lost[i]);
	pair_close(slow);
}

TEST_HARNESS_MAIN
