// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Many conns and requests end at once on a link that can carry no DREQ. The
 * fault to fear is a wait that never ends, so each test makes several rounds.
 */
#include "lib/caller.h"
#include "lib/fixtures.h"

#define PAIRS 6
#define CALLERS 10
#define ROUNDS 4

FIXTURE(link_loss) {
	struct pair pairs[PAIRS];
	struct sleeper sleepers[PAIRS];
	struct caller callers[CALLERS];
};

FIXTURE_SETUP(link_loss)
{
}

FIXTURE_TEARDOWN_PARENT(link_loss)
{
	EXPECT_TRUE(rig_run("rig-replug"));
}

static int receive(void *arg)
{
	struct pair *pair = arg;
	char byte;

	return rdmareg_conn_receive(pair->owner_conn, &byte, 1, -1);
}

/* Leaves requests that nobody accepts at the first pair's listener. */
static bool open_all(FIXTURE_DATA(link_loss) * self)
{
	for (int i = 0; i < PAIRS; i++)
		if (!pair_open(&self->pairs[i]))
			return false;
	for (int i = 0; i < CALLERS; i++) {
		struct rdmareg_domain *from = rdmareg_domain_open(rig_device());

		if (!from)
			return complain("%s", rdmareg_last_error());
		caller_start(&self->callers[i], from,
			     self->pairs->listening_at);
	}
	return eventually(listener_info(self->pairs->listener).pending ==
			  CALLERS);
}

static bool callers_fail(FIXTURE_DATA(link_loss) * self)
{
	bool failed = true;

	for (int i = 0; i < CALLERS; i++) {
		failed &= sleeper_result(&self->callers[i].sleeper) < 0;
		rdmareg_domain_close(self->callers[i].domain);
	}
	return failed;
}

TEST_F(link_loss, the_device_goes_with_its_link)
{
	for (int round = 0; round < ROUNDS; round++) {
		ASSERT_TRUE(open_all(self));
		for (int i = 0; i < PAIRS; i++)
			sleeper_start(&self->sleepers[i], receive,
				      &self->pairs[i]);

		ASSERT_TRUE(rig_run("rig-unplug --netdev"));
		for (int i = 0; i < PAIRS; i++) {
			EXPECT_GT(0, sleeper_result(&self->sleepers[i]));
			EXPECT_FAILS(receive(&self->pairs[i]), ENODEV,
				     DEVICE_REMOVED);
			pair_close(&self->pairs[i]);
		}
		EXPECT_TRUE(callers_fail(self));
		ASSERT_TRUE(rig_run("rig-replug"));
	}
}

static pthread_barrier_t start;
static struct rdmareg_listener *crowded;

static void *accept_and_close(void *arg)
{
	struct pair *pair = arg;

	/* Whether it succeeds depends on the kernel. */
	pthread_barrier_wait(&start);
	rdmareg_conn_close(rdmareg_conn_accept(pair->owner, crowded, NULL, 0));
	pthread_barrier_wait(&start);
	pair_close(pair);
	return NULL;
}

TEST_F(link_loss, threads_accept_and_close_while_the_link_is_down)
{
	pthread_t threads[PAIRS];

	ASSERT_EQ(0, pthread_barrier_init(&start, NULL, PAIRS));
	for (int round = 0; round < ROUNDS; round++) {
		ASSERT_TRUE(open_all(self));
		crowded = self->pairs[0].listener;
		ASSERT_TRUE(rig_run("ip link set %s down", rig_netdev()));

		for (int i = 0; i < PAIRS; i++)
			ASSERT_EQ(0, pthread_create(&threads[i], NULL,
						    accept_and_close,
						    &self->pairs[i]));
		for (int i = 0; i < PAIRS; i++)
			ASSERT_EQ(0, pthread_join(threads[i], NULL));

		ASSERT_TRUE(rig_run("rig-unplug"));
		EXPECT_TRUE(callers_fail(self));
		ASSERT_TRUE(rig_run("rig-replug"));
	}
}

TEST_HARNESS_MAIN
