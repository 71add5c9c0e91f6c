// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Many threads on one descriptor, with raw ioctls.
 *
 * Threads use the handles in a few shared slots while others replace them, so a
 * handle may be stale or name a newer object. Every page that is lent holds the
 * same pattern at the same iova, so whatever a transfer reaches can be compared.
 */
#include <fcntl.h>
#include <pthread.h>

#include "../selftests/lib/fixtures.h"
#include "../selftests/lib/raw.h"
#include "lib/census.h"
#include "lib/race.h"

#define THREADS 6
#define SLOTS 4
#define BATCH 3
#define CALLS_PER_OPEN 400
#define IOVA 0x100000
#define SEED 7
#define JITTER_US 2000

enum {
	CALL_WORKED,
	CALL_STALE,
	CALL_REVOKED,
	WINDOW_MADE,
	WRITE_WHOLE,
	READ_WHOLE,
	READ_REFUSED,
	CLOSED_IN_CALL,
};

static struct race_outcome outcomes[] = {
	[CALL_WORKED] = { .name = "calls worked" },
	[CALL_STALE] = { .name = "calls lost their handle to a destroy" },
	[CALL_REVOKED] = { .name = "calls found their region revoked" },
	[WINDOW_MADE] = { .name = "windows were made" },
	[WRITE_WHOLE] = { .name = "writes from a shared region were whole" },
	[READ_WHOLE] = { .name = "reads through a shared key were whole" },
	[READ_REFUSED] = { .name = "reads were refused" },
	[CLOSED_IN_CALL] = { .name = "closes met a call in progress" },
	{},
};

struct shared {
	uint32_t handle, rkey;
};

static int fd;
static uint32_t domain;
static uint8_t *lent;
static _Atomic struct shared slots[SLOTS];
static atomic_uint calls, calls_in_progress;
static atomic_bool closing;

struct worker {
	pthread_t thread;
	unsigned int stream;
	uint32_t conn; /* on the shared descriptor, or 0 */

	/* The far end, on descriptors of its own. */
	struct pair far;
	uint8_t *sink;
	struct rdmareg_region *sink_region;
};

/* Makes a call, and ends the test on an error that no race explains. */
static bool attempt(struct call *call)
{
	int ret;

	calls_in_progress++;
	ret = call_make(fd, call);
	calls_in_progress--;
	calls++;

	if (!ret)
		outcomes[CALL_WORKED].count++;
	else if (ret == -ENOENT || ret == -EBADF)
		outcomes[CALL_STALE].count++;
	else if (ret == -EKEYREVOKED || ret == -EKEYEXPIRED)
		outcomes[CALL_REVOKED].count++;
	else if (!(ret == -ENOTTY && closing) &&
		 call->err.cause != RDMAREG_CAUSE_NEEDS_MW_BIND &&
		 call->err.cause != RDMAREG_CAUSE_ENDED &&
		 !call_gave(call, ret, 0, RDMAREG_CAUSE_NONE))
		_exit(EXIT_FAILURE);
	return !ret;
}

/* For a call on a handle that no other thread destroys. */
static bool insist(struct call *call)
{
	if (attempt(call))
		return true;
	if (!closing)
		fatal("%s failed with %s", ioctl_spec(call->nr)->name,
		      rdmareg_cause_name(call->err.cause));
	return false;
}

static void destroy(uint32_t handle)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_DESTROY, handle);
	if (handle)
		insist(&call);
}

/* Whoever takes a handle out of its slot destroys it. */
static uint32_t exchange(struct shared next)
{
	struct shared old = atomic_exchange(&slots[race_below(SLOTS)], next);

	return old.handle;
}

static struct shared borrow(void)
{
	struct shared shared = slots[race_below(SLOTS)];

	if (race_below(2))
		race_jitter(JITTER_US);
	return shared;
}

static unsigned int any_access(void)
{
	return ACCESS_READ | (race_below(3) ? RDMAREG_ACCESS_MW_BIND : 0);
}

static bool create(unsigned int nr, uint32_t handle, uintptr_t addr,
		   unsigned int access)
{
	struct call call;

	call_init(&call, nr, handle);
	call.hdr.flags = RDMAREG_REGION_CREATE_IOVA;
	call.region.addr = addr;
	call.region.length = PAGE;
	call.region.iova = IOVA;
	call.region.access = access;
	if (!attempt(&call))
		return false;
	destroy(exchange((struct shared){ call.region.out_handle,
					  call.region.out_rkey }));
	return true;
}

static void create_batch(void)
{
	struct rdmareg_ioc_region items[BATCH];
	uint32_t old[BATCH], count = 0;
	struct call call;

	for (int i = 0; i < BATCH; i++)
		items[i] = (struct rdmareg_ioc_region){
			.addr = (uintptr_t)lent,
			.length = PAGE,
			.iova = IOVA,
			.access = any_access(),
			.flags = RDMAREG_REGION_CREATE_IOVA,
		};
	call_init(&call, RDMAREG_IOC_REGION_CREATE_BATCH, domain);
	call.batch.elements.ptr = (uintptr_t)items;
	call.batch.elements.count = BATCH;
	if (!insist(&call))
		return;

	for (int i = 0; i < BATCH; i++) {
		old[count] = exchange((struct shared){ items[i].out_handle,
						       items[i].out_rkey });
		count += old[count] != 0;
	}
	call_init(&call, RDMAREG_IOC_REGION_DESTROY_BATCH, 0);
	call.batch.elements.ptr = (uintptr_t)old;
	call.batch.elements.count = count;
	if (count)
		insist(&call);
}

static void *accept_far(void *arg)
{
	struct pair *far = arg;

	far->peer_conn = rdmareg_conn_accept(far->peer, far->listener,
					     far->attr, RACE_PATIENCE_MS);
	return NULL;
}

static void disconnect(struct worker *worker)
{
	destroy(worker->conn);
	worker->conn = 0;
	rdmareg_conn_close(worker->far.peer_conn);
	worker->far.peer_conn = NULL;
}

static bool connected(struct worker *worker)
{
	union ip_address ip = rig_ip(AF_INET, 7000 + worker->stream % THREADS);
	struct pair *far = &worker->far;
	pthread_t thread;
	struct call call;

	if (worker->conn)
		return true;
	far->listener = rdmareg_listener_open(&ip.sa, NULL);
	if (!far->listener || pthread_create(&thread, NULL, accept_far, far))
		fatal("cannot listen: %s", rdmareg_last_error());

	call_init(&call, RDMAREG_IOC_CONNECT, domain);
	memcpy(&call.connect.dst, &ip, sizeof(ip));
	call.connect.queue = far->attr->queue;
	call.connect.timeout_ms = RACE_PATIENCE_MS;
	if (insist(&call))
		worker->conn = call.connect.out_handle;
	else
		rdmareg_listener_shutdown(far->listener);
	pthread_join(thread, NULL);
	rdmareg_listener_close(far->listener);
	return worker->conn;
}

static void count_whole(struct worker *worker, int outcome)
{
	if (!pattern_matches(worker->sink, PAGE, SEED))
		_exit(EXIT_FAILURE);
	outcomes[outcome].count++;
}

/* Returns whether the far end could read through @rkey. */
static bool read_through(struct worker *worker, uint32_t rkey)
{
	int ret;

	memset(worker->sink, 0, PAGE);
	ret = rdmareg_conn_read(worker->far.peer_conn, worker->sink_region, 0,
				PAGE, IOVA, rkey, RACE_PATIENCE_MS);
	if (!ret) {
		count_whole(worker, READ_WHOLE);
		return true;
	}
	if (ret == -ETIMEDOUT)
		fatal("%s", rdmareg_last_error());
	outcomes[READ_REFUSED].count += ret == -EACCES;
	disconnect(worker);
	return false;
}

static void write_from(struct worker *worker, uint32_t region)
{
	struct key key = key_of(worker->sink_region);
	struct call call;

	memset(worker->sink, 0, PAGE);
	call_init(&call, RDMAREG_IOC_SUBMIT, worker->conn);
	call.data.op = (struct rdmareg_ioc_op){
		.opcode = RDMAREG_OP_WRITE,
		.region = region ?: UINT32_MAX,
		.length = PAGE,
		.remote_addr = key.iova,
		.rkey = key.rkey,
	};
	if (!attempt(&call))
		return;

	call_init(&call, RDMAREG_IOC_REAP, worker->conn);
	call.reap.min = 1;
	call.reap.timeout_ms = RACE_PATIENCE_MS;
	if (insist(&call) && !call.data.completion.error)
		count_whole(worker, WRITE_WHOLE);
	else
		disconnect(worker);
}

/* Others may still be using the region; once revoked, it is dead all the same. */
static void revoke_for_good(struct worker *worker)
{
	struct shared own = atomic_exchange(&slots[race_below(SLOTS)],
					    (struct shared){});
	struct call call;

	call_init(&call, RDMAREG_IOC_REVOKE, own.handle);
	if (!own.handle || !insist(&call))
		return;
	call_init(&call, RDMAREG_IOC_QUERY_REGION, own.handle);
	if (insist(&call) && !(call.data.region.state & RDMAREG_REGION_REVOKED))
		fatal("a revoked region has state %#x", call.data.region.state);
	if (worker->conn && !race_below(4) && read_through(worker, own.rkey))
		fatal("a revoked key still works");
	destroy(own.handle);
}

static void call_on(unsigned int nr, uint32_t handle)
{
	struct call call;

	call_init(&call, nr, handle);
	if (nr == RDMAREG_IOC_DEADLINE)
		call.deadline.deadline_ms = race_below(20);
	attempt(&call);
}

static void act(struct worker *worker)
{
	unsigned int choice = race_below(100);

	if (choice < 20)
		create(RDMAREG_IOC_REGION_CREATE, domain, (uintptr_t)lent,
		       any_access());
	else if (choice < 40)
		outcomes[WINDOW_MADE].count += create(RDMAREG_IOC_WINDOW_CREATE,
						      borrow().handle, 0,
						      ACCESS_READ);
	else if (choice < 46)
		create_batch();
	else if (choice < 54)
		call_on(RDMAREG_IOC_REVOKE, borrow().handle);
	else if (choice < 56)
		call_on(RDMAREG_IOC_REVOKE, domain);
	else if (choice < 62)
		call_on(RDMAREG_IOC_DEADLINE, borrow().handle);
	else if (choice < 68)
		call_on(RDMAREG_IOC_QUERY_TOKEN, borrow().handle);
	else if (choice < 73)
		revoke_for_good(worker);
	else if (!connected(worker))
		return;
	else if (choice < 92)
		write_from(worker, borrow().handle);
	else
		read_through(worker, borrow().rkey);
}

static void *work(void *arg)
{
	struct worker *worker = arg;

	race_seed(worker->stream);
	while (!closing)
		act(worker);
	return NULL;
}

static void worker_open(struct worker *worker)
{
	static const struct rdmareg_endpoint_attr small = {
		.size = sizeof(small),
		.queue = { .depth = 2, .receive_depth = 1 },
	};

	*worker = (struct worker){ .sink = buffer_reserve(PAGE) };
	worker->far.attr = &small;
	worker->far.peer = rdmareg_domain_open(rig_device());
	worker->sink_region = rdmareg_region_create(worker->far.peer,
						    worker->sink, PAGE,
						    ACCESS_WRITE);
	if (!worker->sink_region)
		fatal("%s", rdmareg_last_error());
}

/* Unlike close(), this lets no other file take the number from under a thread. */
static void close_under_them(void)
{
	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

	closing = true;
	if (null < 0 || dup2(null, fd) < 0)
		fatal("cannot replace the descriptor");
	outcomes[CLOSED_IN_CALL].count += calls_in_progress != 0;
	close(null);
}

static void run_open(struct worker *workers, unsigned int round)
{
	unsigned int goal = CALLS_PER_OPEN / 2 + race_below(CALLS_PER_OPEN);

	fd = raw_open();
	domain = raw_domain(fd);
	calls = 0;
	closing = false;
	for (int i = 0; i < SLOTS; i++)
		slots[i] = (struct shared){};
	for (int i = 0; i < THREADS; i++) {
		workers[i].stream = (round + 1) * THREADS + i;
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
			fatal("cannot start a thread");
	}

	for (unsigned int seen = 0; seen < goal; seen = calls)
		if (!race_await(calls != seen))
			fatal("no call returns");
	close_under_them();
	for (int i = 0; i < THREADS; i++) {
		pthread_join(workers[i].thread, NULL);
		disconnect(&workers[i]);
	}
	close(fd);
}

FIXTURE(threads) {
	struct census before;
};

FIXTURE_SETUP(threads)
{
	race_seed(0);
	lent = buffer_new(PAGE, SEED);
	self->before = census_take();
}

FIXTURE_TEARDOWN(threads)
{
	EXPECT_TRUE(census_returns_to(&self->before));
}

RACE_TEST(threads, create_use_revoke_destroy_and_close)
{
	struct worker workers[THREADS];

	for (int i = 0; i < THREADS; i++)
		worker_open(&workers[i]);
	for (unsigned int i = 0; race_goes_on(outcomes, i, race_rounds() / 5);
	     i++) {
		run_open(workers, i);
		ASSERT_TRUE(race_await(vm_pin() == THREADS * PAGE));
	}
	EXPECT_TRUE(race_was_met(outcomes));
	for (int i = 0; i < THREADS; i++) {
		rdmareg_region_put(workers[i].sink_region);
		rdmareg_domain_close(workers[i].far.peer);
	}
}

struct rival {
	pthread_t thread;
	unsigned int stream;
	const uint32_t *handles;
	bool batch;
	unsigned int destroyed;
};

static void *destroy_all(void *arg)
{
	struct rival *rival = arg;
	struct call call;

	race_seed(rival->stream);
	race_jitter(5 * JITTER_US);
	if (rival->batch) {
		call_init(&call, RDMAREG_IOC_REGION_DESTROY_BATCH, 0);
		call.batch.elements.ptr = (uintptr_t)rival->handles;
		call.batch.elements.count = BATCH;
		rival->destroyed = attempt(&call) ? BATCH : 0;
		return NULL;
	}
	for (int i = 0; i < BATCH; i++) {
		call_init(&call, RDMAREG_IOC_DESTROY, rival->handles[i]);
		rival->destroyed += attempt(&call);
	}
	return NULL;
}

RACE_TEST(threads, of_rival_destroys_exactly_one_wins)
{
	struct race_outcome winners[] = {
		{ .name = "times single destroys won" },
		{ .name = "times a batch won" },
		{},
	};

	fd = raw_open();
	domain = raw_domain(fd);
	for (unsigned int i = 0; race_goes_on(winners, i, race_rounds()); i++) {
		unsigned int destroyed[2] = {};
		uint32_t handles[BATCH];
		struct rival rivals[4];

		for (int j = 0; j < BATCH; j++)
			handles[j] = raw_region(fd, domain, lent, PAGE);
		for (int j = 0; j < 4; j++) {
			rivals[j] = (struct rival){ .stream = 4 * i + j,
						    .handles = handles,
						    .batch = (i + j) % 2 };
			ASSERT_EQ(0, pthread_create(&rivals[j].thread, NULL,
						    destroy_all, &rivals[j]));
		}
		for (int j = 0; j < 4; j++) {
			pthread_join(rivals[j].thread, NULL);
			destroyed[rivals[j].batch] += rivals[j].destroyed;
		}
		ASSERT_EQ(BATCH, destroyed[0] + destroyed[1]);
		ASSERT_TRUE(!destroyed[0] || !destroyed[1]);
		ASSERT_EQ(0, vm_pin());
		winners[destroyed[1] != 0].count++;
	}
	EXPECT_TRUE(race_was_met(winners));
	close(fd);
}

TEST_HARNESS_MAIN
