// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Everything that iWARP can do, and the refusals of what it cannot. siw0 takes
 * rxe0's place on the rig's link for as long as this program runs.
 */
#include <rdmareg-cache.h>

#include "../selftests/lib/caller.h"
#include "../selftests/lib/disk.h"
#include "../selftests/lib/fixtures.h"
#include "../selftests/lib/sleeper.h"
#include "../selftests/lib/target.h"

#define DEVICE "siw0"
#define PLUG "rdma link add " DEVICE " type siw netdev $RDMAREG_TEST_NETDEV"
#define SHOW_AND_FAIL "echo \"$said\" | sed 's/^/# /'; false"
#define SIZE (40 * PAGE)
#define ACCESS_BIND (RDMAREG_ACCESS_MW_BIND | RDMAREG_ACCESS_LOCAL_WRITE)

FIXTURE(siw) {
	struct pair pair;
	uint8_t *memory;
	long pinned;
};

typedef FIXTURE_DATA(siw) siw_t;

FIXTURE_SETUP(siw)
{
	self->pinned = pinned_pages();
	self->memory = buffer_new(SIZE, 1);
	ASSERT_TRUE(pair_open(&self->pair));
}

FIXTURE_TEARDOWN_PARENT(siw)
{
	rig_restore_fast_reg();
	EXPECT_TRUE(pins_return_to(self->pinned));
}

#define ATTR(type, ...)                                       \
	(&(struct rdmareg_##type##_attr){                     \
		.size = sizeof(struct rdmareg_##type##_attr), \
		__VA_ARGS__ })
/* Registers at the owner, through its conn if that is needed. */
#define TRY_LEND(...)                                                          \
	rdmareg_region_create_attr(self->pair.owner,                           \
				   ATTR(region, .conn = self->pair.owner_conn, \
					__VA_ARGS__))
#define LEND(...) made(TRY_LEND(__VA_ARGS__), __LINE__)
#define LEND_ALL(rights) \
	LEND(.addr = self->memory, .length = SIZE, .access = (rights))

static struct rdmareg_region *made(struct rdmareg_region *region, int line)
{
	if (!region)
		fatal("line %d: %s", line, rdmareg_last_error());
	return region;
}

static struct rdmareg_region *peer_buffer(siw_t *self, size_t length,
					  unsigned int access)
{
	return made(rdmareg_region_create(self->pair.peer,
					  buffer_new(length, 2), length,
					  access),
		    __LINE__);
}

static uint32_t state_of(struct rdmareg_region *region)
{
	struct rdmareg_region_info info;

	if (rdmareg_region_query(region, &info, sizeof(info)))
		fatal("%s", rdmareg_last_error());
	return info.state;
}

static uint32_t ending_of(struct rdmareg_conn *conn)
{
	struct rdmareg_endpoint_info info;

	if (rdmareg_conn_query(conn, &info, sizeof(info)))
		fatal("%s", rdmareg_last_error());
	return info.ended;
}

static bool works(siw_t *self, struct key key)
{
	return peer_reads(&self->pair, key) && peer_writes(&self->pair, key);
}

static bool message_passes(struct rdmareg_conn *from, struct rdmareg_conn *to,
			   size_t length)
{
	uint8_t sent[KIB], seen[KIB];
	int ret;

	pattern_fill(sent, length, length);
	if (!call_succeeded(rdmareg_conn_send(from, sent, length, TIMEOUT_MS)))
		return false;
	ret = rdmareg_conn_receive(to, seen, sizeof(seen), TIMEOUT_MS);
	return call_succeeded(ret) &&
	       (ret == (int)length || complain("%d bytes arrived", ret)) &&
	       bytes_match(seen, sent, length);
}

TEST_F(siw, what_it_lacks_is_refused_by_name)
{
	struct rdmareg_address_attr where = { .dgid[0] = 1 };
	struct key key = key_of(LEND_ALL(ACCESS_RW));
	struct rdmareg_domain *owner = self->pair.owner;
	union ip_address ip = rig_ip(AF_INET, 0);
	struct rdmareg_region *parent, *sink;
	struct rdmareg_device_info device;

	ASSERT_OK(rdmareg_domain_query_device(owner, &device, sizeof(device)));
	EXPECT_EQ(RDMAREG_TRANSPORT_IWARP, device.transport);
	EXPECT_EQ(RDMAREG_DEVICE_USER_MR | RDMAREG_DEVICE_NEEDS_QP,
		  device.flags);
	EXPECT_EQ(MIB, device.max_fast_length);

	EXPECT_NOT_MADE(rdmareg_address_create(owner, &where, TIMEOUT_MS),
			EOPNOTSUPP, DEVICE_UNABLE);
	EXPECT_NOT_MADE(rdmareg_address_resolve(owner, &ip.sa, NULL,
						TIMEOUT_MS),
			EOPNOTSUPP, DEVICE_UNABLE);
	EXPECT_NOT_MADE(rdmareg_dgram_open(owner, NULL), EOPNOTSUPP,
			DEVICE_UNABLE);
	EXPECT_NOT_MADE(TRY_LEND(.addr = self->memory, .length = SIZE,
				 .access = ACCESS_ATOMIC),
			EOPNOTSUPP, NO_ATOMICS);
	EXPECT_FAILS(rdmareg_conn_fetch_add(self->pair.peer_conn, key.iova,
					    key.rkey, 1, NULL, TIMEOUT_MS),
		     EOPNOTSUPP, NO_ATOMICS);

	EXPECT_NOT_MADE(rdmareg_region_create(owner, self->memory, SIZE,
					      ACCESS_BIND),
			EOPNOTSUPP, NEEDS_QP);
	EXPECT_NOT_MADE(rdmareg_region_create(owner, self->memory, SIZE,
					      RDMAREG_ACCESS_ZERO_BASED),
			EOPNOTSUPP, NEEDS_QP);
	parent = LEND_ALL(ACCESS_BIND);
	EXPECT_NOT_MADE(rdmareg_window_create(parent, 0, PAGE, ACCESS_READ),
			EOPNOTSUPP, NEEDS_QP);
	EXPECT_NOT_MADE(TRY_LEND(.addr = buffer_reserve(MIB + PAGE),
				 .length = MIB + PAGE,
				 .access = RDMAREG_ACCESS_ZERO_BASED),
			EMSGSIZE, TOO_LARGE);

	sink = peer_buffer(self, PAGE, RDMAREG_ACCESS_LOCAL_WRITE);
	EXPECT_FAILS(rdmareg_conn_read(self->pair.peer_conn, sink, 0, PAGE,
				       key.iova, key.rkey, TIMEOUT_MS),
		     EINVAL, NEEDS_REMOTE_WRITE);
	/* None of that has cost the connection. */
	EXPECT_TRUE(works(self, key));
}

TEST_F(siw, an_ordinary_user_gets_user_mrs_and_no_fast_registration)
{
	become_user(TEST_UID, MIB);
	ASSERT_TRUE(pair_reconnect(&self->pair));
	EXPECT_NOT_MADE(TRY_LEND(.addr = self->memory, .length = SIZE,
				 .access = ACCESS_BIND),
			EPERM, LATE_ACCESS);
	EXPECT_EQ(0, vm_pin());
	EXPECT_TRUE(works(self, key_of(LEND_ALL(ACCESS_RW))));
}

TEST_F(siw, messages_pass_both_ways_until_one_end_hangs_up)
{
	static const size_t lengths[] = { 1, 0, 33, KIB };
	struct pair *pair = &self->pair;
	struct pair six;
	char byte;

	/* More than the queue holds, so that every slot is used again. */
	for (int i = 0; i < 20; i++) {
		size_t length = lengths[i % ARRAY_SIZE(lengths)];

		ASSERT_TRUE(message_passes(pair->peer_conn, pair->owner_conn,
					   length));
		ASSERT_TRUE(message_passes(pair->owner_conn, pair->peer_conn,
					   length));
	}
	ASSERT_OK(rdmareg_conn_send(pair->peer_conn, "x", 1, TIMEOUT_MS));
	ASSERT_OK(rdmareg_conn_shutdown(pair->peer_conn));
	EXPECT_EQ(1, rdmareg_conn_receive(pair->owner_conn, &byte, 1, -1));
	EXPECT_FAILS(rdmareg_conn_receive(pair->owner_conn, &byte, 1, -1),
		     ENOTCONN, ENDED);

	ASSERT_TRUE(pair_open_with(&six, AF_INET6, NULL));
	EXPECT_TRUE(message_passes(six.peer_conn, six.owner_conn, 100));
}

TEST_F(siw, a_message_that_finds_the_queue_full_ends_the_conn)
{
	struct rdmareg_conn *to;
	char byte;

	self->pair.attr = ATTR(endpoint, .queue.receive_depth = 2);
	ASSERT_TRUE(pair_reconnect(&self->pair));
	to = self->pair.owner_conn;
	for (byte = 0; byte < 3; byte++)
		ASSERT_OK(rdmareg_conn_send(self->pair.peer_conn, &byte, 1,
					    TIMEOUT_MS));
	ASSERT_TRUE(eventually(ending_of(to) &&
			       ending_of(self->pair.peer_conn)));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(1, rdmareg_conn_receive(to, &byte, 1, TIMEOUT_MS));
		EXPECT_EQ(i, byte);
	}
	EXPECT_FAILS(rdmareg_conn_receive(to, &byte, 1, TIMEOUT_MS), ENOTCONN,
		     ENDED);
}

TEST_F(siw, a_connection_that_nobody_accepts_is_refused)
{
	struct pair *pair = &self->pair;
	struct caller caller;

	caller_start(&caller, pair->peer, pair->listening_at);
	ASSERT_TRUE(eventually(listener_info(pair->listener).pending));
	rdmareg_listener_close(pair->listener);
	EXPECT_WAKES_WITH(&caller.sleeper, ECONNREFUSED, REFUSED);
	EXPECT_NOT_MADE(rdmareg_conn_connect(pair->peer, &caller.dst.sa, NULL,
					     -1),
			ECONNREFUSED, REFUSED);
}

TEST_F(siw, a_region_has_its_bounds_and_rights_by_either_path)
{
	struct pair *pair = &self->pair;

	for (int fast = 0; fast < 2; fast++) {
		struct rdmareg_region *region;
		struct key key;

		rig_force_fast_reg(fast);
		region = LEND(.addr = self->memory + 77, .length = SIZE - PAGE,
			      .access = ACCESS_RW);
		key = key_of(region);
		EXPECT_EQ(fast, !!(state_of(region) & RDMAREG_REGION_FAST));
		EXPECT_EQ(SIZE, vm_pin());
		EXPECT_TRUE(works(self, key));
		EXPECT_TRUE(works(self, key_slice(key, PAGE - 80, 7)));
		EXPECT_TRUE(key_is_dead(pair, key_slice(key, key.length, 1)));
		EXPECT_TRUE(peer_cannot_write(pair, key_slice(key, -1, 1)));
		/* The key has outlived the conn that it was made through. */
		EXPECT_TRUE(works(self, key));
		ASSERT_OK(rdmareg_region_revoke(region));
		EXPECT_EQ(0, vm_pin());
		EXPECT_TRUE(key_is_dead(pair, key));

		region = LEND_ALL(ACCESS_READ);
		EXPECT_TRUE(peer_reads(pair, key_of(region)));
		EXPECT_TRUE(peer_cannot_write(pair, key_of(region)));
		ASSERT_OK(rdmareg_region_put(region));
		region = LEND_ALL(ACCESS_WRITE);
		EXPECT_TRUE(peer_writes(pair, key_of(region)));
		EXPECT_TRUE(peer_cannot_read(pair, key_of(region)));
		ASSERT_OK(rdmareg_region_put(region));
	}
}

TEST_F(siw, a_chosen_iova_is_honoured)
{
	struct key key;

	key = key_of(LEND(.addr = self->memory + 5, .length = 3 * PAGE,
			  .access = ACCESS_RW, .iova = GIB + 5,
			  .flags = RDMAREG_REGION_CREATE_IOVA));
	EXPECT_EQ(GIB + 5, key.iova);
	EXPECT_TRUE(works(self, key));
	key = key_of(LEND_ALL(ACCESS_RW | RDMAREG_ACCESS_ZERO_BASED));
	EXPECT_EQ(0, key.iova);
	EXPECT_TRUE(works(self, key));
}

TEST_F(siw, empty_transfers_succeed)
{
	struct rdmareg_region *local = peer_buffer(self, PAGE, 0);
	struct key key = key_of(LEND_ALL(ACCESS_RW));

	EXPECT_OK(rdmareg_conn_read(self->pair.peer_conn, local, 0, 0, key.iova,
				    key.rkey, TIMEOUT_MS));
	EXPECT_OK(rdmareg_conn_write(self->pair.peer_conn, local, 0, 0,
				     key.iova, key.rkey, TIMEOUT_MS));
	EXPECT_TRUE(pattern_matches(self->memory, SIZE, 1));
}

/* A short write behind a long read completes first on siw. */
TEST_F(siw, a_completion_in_a_batch_means_that_its_buffer_is_done_with)
{
	const size_t length = MIB - PAGE;
	struct key far = key_of(LEND(.addr = buffer_new(MIB, 3), .length = MIB,
				     .access = ACCESS_RW));
	struct rdmareg_region *local = peer_buffer(self, MIB, ACCESS_WRITE);
	struct rdmareg_op op = { .region = local, .rkey = far.rkey }, ops[2];
	struct rdmareg_conn *conn = self->pair.peer_conn;
	uint8_t *buf = rdmareg_region_addr(local);
	struct rdmareg_completion done[2];

	ops[0] = op;
	ops[0].opcode = RDMAREG_OP_READ;
	ops[0].length = length;
	ops[0].remote_addr = far.iova;
	ops[1] = op;
	ops[1].opcode = RDMAREG_OP_WRITE;
	ops[1].length = 1;
	ops[1].offset = length;
	ops[1].remote_addr = far.iova + length;
	ASSERT_OK(rdmareg_conn_submit(conn, ops, 2));
	ASSERT_EQ(2, rdmareg_conn_reap(conn, done, 2, 2, TIMEOUT_MS));
	EXPECT_TRUE(bytes_match(buf + length - PAGE, far.memory + length - PAGE,
				PAGE));
	EXPECT_TRUE(!done[0].error && !done[1].error);
	EXPECT_TRUE(bytes_match(buf, far.memory, length));

	pattern_fill(buf, length, 4);
	ops[0].opcode = RDMAREG_OP_WRITE;
	ASSERT_OK(rdmareg_conn_submit(conn, ops, 2));
	ASSERT_EQ(2, rdmareg_conn_reap(conn, done, 2, 2, TIMEOUT_MS));
	memset(buf, 0, length);
	ASSERT_OK(rdmareg_conn_read(conn, local, 0, 0, far.iova, far.rkey,
				    TIMEOUT_MS));
	EXPECT_TRUE(pattern_matches(far.memory, length, 4));
}

TEST_F(siw, a_window_works_through_its_token_until_its_deadline)
{
	struct rdmareg_region *parent = LEND_ALL(ACCESS_BIND), *windows[2];
	char text[RDMAREG_TOKEN_TEXT_MAX];
	struct rdmareg_token token;

	for (int i = 0; i < 2; i++) {
		windows[i] = rdmareg_window_create_attr(
			parent, ATTR(window, .offset = 100 + i * PAGE,
				     .length = 2 * PAGE, .access = ACCESS_RW,
				     .conn = self->pair.owner_conn));
		ASSERT_MADE(windows[i]);
	}
	ASSERT_OK(rdmareg_region_token(windows[0], &token));
	ASSERT_OK(rdmareg_token_format(&token, text, sizeof(text)));
	ASSERT_OK(rdmareg_token_parse(text, &token));
	ASSERT_OK(rdmareg_token_slice(&token, 10, PAGE, &token));
	EXPECT_TRUE(works(self, (struct key){ self->memory + 110, token.length,
					      token.iova, token.rkey }));

	ASSERT_OK(rdmareg_region_set_deadline(windows[0], 1));
	ASSERT_TRUE(eventually(state_of(windows[0]) & RDMAREG_REGION_EXPIRED));
	EXPECT_TRUE(key_is_dead(&self->pair, key_of(windows[0])));
	EXPECT_TRUE(works(self, key_of(windows[1])));
	ASSERT_OK(rdmareg_domain_revoke(self->pair.owner));
	EXPECT_TRUE(key_is_dead(&self->pair, key_of(windows[1])));
	EXPECT_EQ(0, vm_pin());
}

TEST_F(siw, the_cache_hits_and_is_never_stale)
{
	struct rdmareg_cache_attr attr = { sizeof(attr),
					   .flags = RDMAREG_CACHE_KEEP_REMOTE };
	struct rdmareg_cache *cache;
	struct rdmareg_lease lease;
	uint32_t rkeys[3];

	cache = rdmareg_cache_create(self->pair.owner, &attr);
	ASSERT_MADE(cache);
	for (int i = 0; i < 3; i++) {
		/* The same address, with other pages. */
		if (i == 2) {
			ASSERT_EQ(0,
				  madvise(self->memory, SIZE, MADV_DONTNEED));
			pattern_fill(self->memory, SIZE, 5);
		}
		ASSERT_OK(rdmareg_cache_get(cache, self->memory, SIZE,
					    ACCESS_RW, &lease));
		rkeys[i] = lease.rkey;
		EXPECT_TRUE(works(self,
				  (struct key){ self->memory, SIZE, lease.iova,
						lease.rkey }));
		ASSERT_OK(rdmareg_cache_put(cache, &lease));
	}
	EXPECT_EQ(rkeys[0], rkeys[1]);
	EXPECT_NE(rkeys[0], rkeys[2]);
	ASSERT_OK(rdmareg_cache_destroy(cache));
	EXPECT_EQ(0, vm_pin());
}

static int receive_for_ever(void *conn)
{
	char byte;

	return rdmareg_conn_receive(conn, &byte, 1, -1);
}

TEST_F(siw, removal_waits_for_no_process_and_unpins)
{
	struct rdmareg_region *region = LEND_ALL(ACCESS_RW);
	struct rdmareg_region_info info;
	struct sleeper receiver;

	EXPECT_TRUE(works(self, key_of(LEND_ALL(ACCESS_BIND | ACCESS_RW))));
	sleeper_start(&receiver, receive_for_ever, self->pair.owner_conn);
	ASSERT_TRUE(rig_run("rig-unplug && " PLUG));
	EXPECT_WAKES_WITH(&receiver, ENODEV, DEVICE_REMOVED);
	EXPECT_EQ(0, vm_pin());
	EXPECT_FAILS(rdmareg_region_query(region, &info, sizeof(info)), ENODEV,
		     DEVICE_REMOVED);

	pair_close(&self->pair);
	ASSERT_TRUE(pair_open(&self->pair));
	EXPECT_TRUE(works(self, key_of(LEND_ALL(ACCESS_RW))));
}

TEST_F(siw, doctor_passes_and_cp_copies_by_either_path)
{
	for (int fast = 0; fast < 2; fast++) {
		rig_force_fast_reg(fast);
		EXPECT_TRUE(rig_run(
			"said=$(rdmareg doctor) && exit\n" SHOW_AND_FAIL));
		EXPECT_TRUE(rig_run(
			"set -e; cd $(mktemp -d); mkfifo url\n"
			"head -c 3000001 /dev/urandom >original; touch served\n"
			"rdmareg serve served --listen $RDMAREG_TEST_IP:0 --writable >url 2>log &\n"
			"trap \"kill $!; wait; rm -r $PWD\" EXIT; read -r line <url\n"
			"rdmareg cp original \"${line##* }\"; cmp original served\n"
			"rdmareg cp \"${line##* }\" copy; cmp original copy"));
	}
}

/* The cases of tests/modules/suites/connected.c. */
TEST_F(siw, a_driver_has_regions_pools_and_spans)
{
	EXPECT_TRUE(rig_run(
		"set -- -t connected.a_region_works_until_it_is_revoked\n"
		"set -- \"$@\" -t connected.a_pool_serves_short_and_long_lists\n"
		"set -- \"$@\" -t connected.a_span_is_found_until_it_is_removed\n"
		"set -- \"$@\" -t connected.a_key_that_the_peer_invalidated_too_early_is_killed\n"
		"set -- \"$@\" -t connected.on_siw_a_span_of_user_memory_needs_an_admin\n"
		"said=$(build/tests/selftests/kernel \"$@\")\n"
		"[ $(echo \"$said\" | grep -c '^ok') = 5 ] && exit\n" SHOW_AND_FAIL));
}

FIXTURE(nvme) {
	long pinned;
};

FIXTURE_SETUP(nvme)
{
	self->pinned = pinned_pages();
	ASSERT_TRUE(rig_run("rig-nvmet start"));
	disk_load();
}

FIXTURE_TEARDOWN_PARENT(nvme)
{
	disk_unload();
	/* Stopping the target makes the device anew, as an rxe. */
	EXPECT_TRUE(rig_run("rig-nvmet stop && rig-unplug && " PLUG));
	EXPECT_TRUE(pins_return_to(self->pinned));
}

static bool round_trips(unsigned int seed)
{
	static const size_t lengths[] = { SECTOR, PAGE, 70 * KIB, 2 * MIB };
	uint8_t *buf = buffer_reserve(2 * MIB + PAGE) + SECTOR;
	int fd = direct_open(disk.device);
	bool ok = true;

	for (size_t i = 0; ok && i < ARRAY_SIZE(lengths); i++, seed++) {
		pattern_fill(buf, lengths[i], seed);
		ok = direct_write(fd, buf, lengths[i], PAGE) &&
		     device_holds(TARGET_RAM, lengths[i], PAGE, seed) &&
		     device_holds(disk.device, lengths[i], PAGE, seed);
	}
	close(fd);
	return ok && disk_is_idle();
}

TEST_F(nvme, the_port_kills_every_key_and_connects_after_a_removal)
{
	/* A much shallower queue leaves the target no room for a 1 MiB read. */
	const char *options = "nr_io_queues=1,queue_size=32";
	struct rdmareg_pool_info seen;

	for (int remote = 0; remote < 2; remote++) {
		disk_use_remote_invalidation(remote);
		ASSERT_EQ(0, disk_connect(options));
		EXPECT_TRUE(round_trips(10 + 10 * remote));
		seen = disk_counters();
		EXPECT_GT(seen.registrations, 6);
		EXPECT_EQ(seen.registrations, seen.local_invalidations);
		EXPECT_EQ(0, seen.remote_invalidations);
		if (!remote)
			ASSERT_TRUE(disk_disconnect());
	}

	ASSERT_TRUE(rig_run("rig-unplug && " PLUG " && rig-nvmet up"));
	ASSERT_TRUE(eventually(!controller_exists(disk_controller)));
	ASSERT_EQ(0, disk_connect(options));
	EXPECT_TRUE(round_trips(30));
}

static pid_t runner;

/* Each test's process inherits this handler. */
static void remove_siw(void)
{
	if (getpid() == runner)
		rig_run("rig-unplug && RDMAREG_TEST_DEV=rxe0 rig-replug");
}

int main(int argc, char **argv)
{
	if (!rig_run("modprobe siw"))
		ksft_exit_skip("this kernel has no siw\n");
	/* rdma_cm would give the link's addresses to the first of two devices. */
	if (!rig_run("rig-unplug && " PLUG))
		ksft_exit_fail_msg("cannot put " DEVICE " in rxe0's place\n");
	setenv("RDMAREG_TEST_DEV", DEVICE, 1);
	runner = getpid();
	atexit(remove_siw);
	return test_harness_run(argc, argv);
}
