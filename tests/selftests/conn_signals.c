// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Signals and timeouts during blocking operations. */
#include <signal.h>
#include <sys/time.h>

#include "lib/conn_fixture.h"
#include "lib/sleeper.h"

static atomic_int handled;

static void count_signal(int sig)
{
	(void)sig;
	handled++;
}

static void handle(int sig, int flags)
{
	struct sigaction action = { .sa_handler = count_signal,
				    .sa_flags = flags };

	sigaction(sig, &action, NULL);
}

static void tick_every(int usec)
{
	struct itimerval timer = { { 0, usec }, { 0, usec } };

	handle(SIGALRM, SA_RESTART);
	setitimer(ITIMER_REAL, &timer, NULL);
}

static bool run_handler(struct sleeper *sleeper, int flags)
{
	int before = handled;

	handle(SIGUSR1, flags);
	pthread_kill(sleeper->thread, SIGUSR1);
	return eventually(handled != before);
}

/* The next send waits until the far end receives. */
static bool fill_far_queue(FIXTURE_DATA(conn) * self)
{
	for (int i = 0; i < RECEIVE_DEPTH; i++)
		if (!call_succeeded(rdmareg_conn_send(self->near, "x", 1,
						      TIMEOUT_MS)))
			return false;
	return true;
}

/* Exactly @count messages arrive. */
static bool far_receives(FIXTURE_DATA(conn) * self, int count)
{
	char byte;

	while (count--)
		if (rdmareg_conn_receive(self->far, &byte, 1, TIMEOUT_MS) != 1)
			return complain("%s", rdmareg_last_error());
	return rdmareg_conn_receive(self->far, &byte, 1, 50) == -ETIMEDOUT;
}

static int send_one(void *conn)
{
	return rdmareg_conn_send(conn, "y", 1, 3 * TIMEOUT_MS);
}

TEST_F(conn, a_profiler_disturbs_no_operation_and_repeats_none)
{
	uint64_t first, old, adds = 0;

	ASSERT_OK(rdmareg_conn_fetch_add(self->near, self->iova, self->rkey, 0,
					 &first, -1));
	tick_every(2000);
	while (handled < 100) {
		ASSERT_OK(rdmareg_conn_read(self->near, self->local, 0, SIZE,
					    self->iova, self->rkey, -1));
		ASSERT_OK(rdmareg_conn_write(self->near, self->local, 0, SIZE,
					     self->iova, self->rkey,
					     TIMEOUT_MS));
		ASSERT_OK(rdmareg_conn_fetch_add(self->near, self->iova,
						 self->rkey, 1, &old, -1));
		ASSERT_EQ(first + adds++, old);
	}
	tick_every(0);
	EXPECT_TRUE(bytes_match(self->near_bytes + 8, self->far_bytes + 8,
				SIZE - 8));
}

TEST_F(conn, restarts_do_not_prolong_a_timeout_for_ever)
{
	ASSERT_TRUE(fill_far_queue(self));
	tick_every(10000);
	EXPECT_FAILS(rdmareg_conn_send(self->near, "y", 1, 300), ETIMEDOUT,
		     TIMEOUT);
	tick_every(0);
	EXPECT_EQ(300U, rdmareg_last_details()->limit);
	EXPECT_NE(0U, info_of(self->near).ended);
}

TEST_F(conn, posted_and_queued_threads_both_wait_through_sa_restart)
{
	struct sleeper posted, queued;

	ASSERT_TRUE(fill_far_queue(self));
	sleeper_start(&posted, send_one, self->near);
	sleeper_start(&queued, send_one, self->near);
	ASSERT_TRUE(run_handler(&posted, SA_RESTART));
	ASSERT_TRUE(run_handler(&queued, SA_RESTART));
	EXPECT_TRUE(far_receives(self, RECEIVE_DEPTH + 2));
	EXPECT_EQ(0, sleeper_result(&posted));
	EXPECT_EQ(0, sleeper_result(&queued));
}

TEST_F(conn, another_handler_ends_a_posted_operation_and_the_conn)
{
	struct sleeper posted;

	ASSERT_TRUE(fill_far_queue(self));
	sleeper_start(&posted, send_one, self->near);
	ASSERT_TRUE(run_handler(&posted, 0));
	EXPECT_WAKES_WITH(&posted, EINTR, INTERRUPTED);
	EXPECT_NE(0U, info_of(self->near).ended);
	EXPECT_EQ(0U, info_of(self->near).pending);
}

TEST_F(conn, a_thread_that_has_posted_nothing_leaves_the_conn_alone)
{
	struct sleeper posted, queued;

	ASSERT_TRUE(fill_far_queue(self));
	sleeper_start(&posted, send_one, self->near);
	EXPECT_FAILS(rdmareg_conn_send(self->near, "z", 1, 20), ETIMEDOUT,
		     TIMEOUT);
	ASSERT_EQ(0U, info_of(self->near).ended);
	sleeper_start(&queued, send_one, self->near);
	ASSERT_TRUE(run_handler(&queued, 0));
	EXPECT_WAKES_WITH(&queued, EINTR, INTERRUPTED);
	EXPECT_TRUE(far_receives(self, RECEIVE_DEPTH + 1));
	EXPECT_EQ(0, sleeper_result(&posted));
}

TEST_HARNESS_MAIN
