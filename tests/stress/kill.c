// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SIGKILL at random moments. */
#include <pthread.h>
#include <signal.h>

#include "../selftests/lib/fixtures.h"
#include "lib/census.h"
#include "lib/churn.h"
#include "lib/race.h"

#define LENGTH (16 * PAGE)
#define JITTER_US 5000

FIXTURE(killing) {
	struct census before;
};

FIXTURE_SETUP(killing)
{
	race_seed(0);
	self->before = census_take();
}

FIXTURE_TEARDOWN(killing)
{
	EXPECT_TRUE(census_returns_to(&self->before));
}

RACE_TEST(killing, a_program_in_any_step_leaves_nothing)
{
	struct race_outcome killed[CHURN_STEPS + 1] = {
		[CHURN_OPEN] = { .name = "killed while opening" },
		[CHURN_CONNECT] = { .name = "killed while connecting" },
		[CHURN_REGISTER] = { .name = "killed while registering" },
		[CHURN_TRANSFER] = { .name = "killed in a transfer" },
		[CHURN_DATAGRAM] = { .name = "killed with a datagram" },
		[CHURN_CLOSE] = { .name = "killed while closing" },
	};

	for (unsigned int i = 0; race_goes_on(killed, i, race_rounds()); i++) {
		struct churn *churn = churn_start(i);
		int step;

		ASSERT_TRUE(churn_reach(churn, race_below(CHURN_STEPS)));
		if (race_below(4))
			race_jitter(JITTER_US << race_below(4));
		step = churn_kill(churn);
		ASSERT_LE(0, step);
		killed[step].count++;
		ASSERT_TRUE(pins_return_to(self->before.count[CENSUS_PINS]));
	}
	EXPECT_TRUE(race_was_met(killed));
}

/* Lends @memory to whoever listens at @ip, until it is killed. */
static void lend(const struct sockaddr *ip, uint8_t *memory)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());
	struct rdmareg_region *region;
	struct rdmareg_conn *conn;
	struct key key;

	region = rdmareg_region_create(domain, memory, LENGTH,
				       ACCESS_RW |
					       (race_below(2) ?
							RDMAREG_ACCESS_MW_BIND :
							0));
	conn = rdmareg_conn_connect(domain, ip, NULL, RACE_PATIENCE_MS);
	if (!region || !conn)
		fatal("%s", rdmareg_last_error());
	key = key_of(region);
	if (rdmareg_conn_send(conn, &key, sizeof(key), RACE_PATIENCE_MS))
		fatal("%s", rdmareg_last_error());
	for (;;)
		pause();
}

struct killer {
	pid_t victim;
	unsigned int delay_us;
};

static void *kill_later(void *arg)
{
	const struct killer *killer = arg;

	usleep(killer->delay_us);
	kill(killer->victim, SIGKILL);
	return NULL;
}

RACE_TEST(killing, a_lender_gives_its_peer_whole_writes_or_an_error)
{
	struct race_outcome writes[] = {
		{ .name = "writes arrived whole" },
		{ .name = "writes were cut off in flight" },
		{},
	};
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());
	uint8_t *lent = race_shared(LENGTH), *local = race_shared(LENGTH);
	union ip_address ip = rig_ip(AF_INET, 7471);
	struct rdmareg_listener *listener;
	struct rdmareg_region *region;
	unsigned int seed = 0;

	ASSERT_MADE(domain);
	ASSERT_MADE(region = rdmareg_region_create(domain, local, LENGTH, 0));
	ASSERT_MADE(listener = rdmareg_listener_open(&ip.sa, NULL));

	for (unsigned int i = 0; race_goes_on(writes, i, race_rounds() / 4);
	     i++) {
		struct killer killer = { .delay_us = race_below(50000) };
		struct rdmareg_conn *conn;
		pthread_t thread;
		struct key key;
		int ret;

		killer.victim = fork_or_die();
		if (!killer.victim)
			lend(&ip.sa, lent);
		conn = rdmareg_conn_accept(domain, listener, NULL,
					   RACE_PATIENCE_MS);
		ASSERT_MADE(conn);
		ASSERT_OK(rdmareg_conn_receive(conn, &key, sizeof(key),
					       RACE_PATIENCE_MS));

		ASSERT_EQ(0,
			  pthread_create(&thread, NULL, kill_later, &killer));
		do {
			pattern_fill(local, LENGTH, ++seed);
			ret = rdmareg_conn_write(conn, region, 0, LENGTH,
						 key.iova, key.rkey,
						 RACE_PATIENCE_MS);
			ASSERT_TRUE(ret || bytes_match(lent, local, LENGTH));
			writes[0].count += !ret;
		} while (!ret);
		writes[1].count += ret != -ENOTCONN;
		ASSERT_TRUE(ret == -ENOTCONN || ret == -ECANCELED ||
			    ret == -EHOSTUNREACH || call_succeeded(ret));

		pthread_join(thread, NULL);
		ASSERT_EQ(killer.victim, waitpid(killer.victim, &ret, 0));
		ASSERT_TRUE(WIFSIGNALED(ret));
		rdmareg_conn_close(conn);
	}
	EXPECT_TRUE(race_was_met(writes));

	rdmareg_listener_close(listener);
	rdmareg_region_put(region);
	rdmareg_domain_close(domain);
}

TEST_HARNESS_MAIN
