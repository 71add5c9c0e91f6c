// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waiting on a conn, and what ends a wait or the conn. */
#include <signal.h>

#include "lib/conn_fixture.h"
#include "lib/sleeper.h"

/* IBV_WC_* */
#define STATUS_FLUSHED 5
#define STATUS_REMOTE_ACCESS 10

static int receive_for_ever(void *conn)
{
	char buf[MESSAGE];

	return rdmareg_conn_receive(conn, buf, sizeof(buf), -1);
}

static int reap_two_for_ever(void *conn)
{
	struct rdmareg_completion done[2];

	return rdmareg_conn_reap(conn, done, 2, 2, -1);
}

static int poll_for_ever(void *domain)
{
	return polls_readable(rdmareg_domain_fd(domain), -1);
}

TEST_F(conn, a_wait_times_out_no_earlier_than_asked)
{
	long start = monotonic_ms();

	EXPECT_FAILS(rdmareg_conn_receive(self->near, NULL, 0, 100), ETIMEDOUT,
		     TIMEOUT);
	EXPECT_EQ(100U, rdmareg_last_details()->limit);
	EXPECT_FAILS(rdmareg_conn_reap(self->near, self->done, 1, 1, 100),
		     ETIMEDOUT, TIMEOUT);
	EXPECT_GE(monotonic_ms() - start, 200);
	EXPECT_FAILS(rdmareg_conn_receive(self->near, NULL, 0, 0), ETIMEDOUT,
		     TIMEOUT);
	EXPECT_TRUE(peer_reads(&self->pair, key_of(self->remote)));
}

TEST_F(conn, a_reap_that_times_out_takes_what_there_is)
{
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_READ, 0, 1)));
	ASSERT_TRUE(poll_for_ever(self->pair.peer));
	EXPECT_EQ(1, rdmareg_conn_reap(self->near, self->done, 2, 2, 50));
}

TEST_F(conn, a_reaper_sleeps_until_it_has_as_many_as_it_wants)
{
	struct sleeper reaper;

	sleeper_start(&reaper, reap_two_for_ever, self->near);
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_READ, 0, 1)));
	ASSERT_TRUE(polls_readable(rdmareg_domain_fd(self->pair.peer),
				   TIMEOUT_MS));
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_READ, 0, 1)));
	EXPECT_EQ(2, sleeper_result(&reaper));
}

TEST_F(conn, a_signal_ends_a_wait_and_not_the_conn)
{
	struct sleeper receiver, reaper;

	sleeper_start(&receiver, receive_for_ever, self->near);
	sleeper_start(&reaper, reap_two_for_ever, self->near);
	sleeper_interrupt(&receiver);
	sleeper_interrupt(&reaper);
	EXPECT_WAKES_WITH(&receiver, EINTR, INTERRUPTED);
	EXPECT_WAKES_WITH(&reaper, EINTR, INTERRUPTED);
	EXPECT_TRUE(peer_reads(&self->pair, key_of(self->remote)));
}

TEST_F(conn, job_control_neither_ends_a_wait_nor_prolongs_it_for_ever)
{
	pid_t waiter = getpid(), stopper = fork_or_die();
	sigset_t term;
	char byte;

	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	while (!stopper) {
		/* Dying before the SIGCONT would leave the test stopped. */
		sigprocmask(SIG_BLOCK, &term, NULL);
		if (kill(waiter, SIGSTOP) || kill(waiter, SIGCONT))
			_exit(1);
		sigprocmask(SIG_UNBLOCK, &term, NULL);
		usleep(20000);
	}
	EXPECT_FAILS(rdmareg_conn_receive(self->near, &byte, 1, 500), ETIMEDOUT,
		     TIMEOUT);
	/* The timeout came while the child was still sending signals. */
	EXPECT_EQ(0, waitpid(stopper, NULL, WNOHANG));
	kill(stopper, SIGTERM);
	waitpid(stopper, NULL, 0);
}

TEST_F(conn, shutdown_wakes_the_waiters_of_both_ends)
{
	struct sleeper receiver, reaper, far_receiver;

	sleeper_start(&receiver, receive_for_ever, self->near);
	sleeper_start(&reaper, reap_two_for_ever, self->near);
	sleeper_start(&far_receiver, receive_for_ever, self->far);
	ASSERT_OK(rdmareg_conn_shutdown(self->near));
	EXPECT_WAKES_WITH(&receiver, ENOTCONN, ENDED);
	EXPECT_WAKES_WITH(&reaper, ENOTCONN, ENDED);
	EXPECT_WAKES_WITH(&far_receiver, ENOTCONN, ENDED);
	EXPECT_OK(rdmareg_conn_shutdown(self->near));
}

TEST_F(conn, shutdown_completes_every_operation_before_it_returns)
{
	ASSERT_TRUE(stall(self));
	for (int i = 1; i < DEPTH; i++)
		ASSERT_OK(submit(self->near,
				 transfer(self, RDMAREG_OP_WRITE, i, 1)));
	ASSERT_OK(rdmareg_conn_shutdown(self->near));
	EXPECT_EQ(1, kernel_holders(self->local));
	ASSERT_EQ(DEPTH,
		  rdmareg_conn_reap(self->near, self->done, 0, DEPTH, 0));
	for (unsigned int i = 0; i < DEPTH; i++) {
		EXPECT_EQ(i, self->done[i].cookie);
		EXPECT_EQ(-ECANCELED, self->done[i].error);
	}
	EXPECT_FAILS(reap(self, 1), ENOTCONN, ENDED);
	EXPECT_TRUE(pattern_matches(self->far_bytes, SIZE, FAR_SEED));
}

TEST_F(conn, messages_outlive_the_end_that_sent_them)
{
	char buf[4];

	ASSERT_OK(rdmareg_conn_send(self->near, "one", 4, TIMEOUT_MS));
	ASSERT_OK(rdmareg_conn_send(self->near, "two", 4, TIMEOUT_MS));
	rdmareg_conn_close(self->near);
	self->pair.peer_conn = NULL;
	ASSERT_TRUE(eventually(info_of(self->far).ended));

	ASSERT_EQ(4, rdmareg_conn_receive(self->far, buf, 4, 0));
	EXPECT_STREQ("one", buf);
	ASSERT_EQ(4, rdmareg_conn_receive(self->far, buf, 4, 0));
	EXPECT_STREQ("two", buf);
	EXPECT_FAILS(rdmareg_conn_receive(self->far, buf, 4, 0), ENOTCONN,
		     ENDED);
}

static void connect_and_pause(const struct sockaddr *dst)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());

	if (!domain || !rdmareg_conn_connect(domain, dst, &small, TIMEOUT_MS))
		fatal("the child cannot connect");
	for (;;)
		pause();
}

TEST_F(conn, a_receive_keeps_its_timeout_while_a_send_is_being_given_up)
{
	int ret, timeouts = 0;

	ASSERT_TRUE(stall(self));
	ASSERT_OK(rdmareg_conn_shutdown(self->far));
	ASSERT_TRUE(eventually(info_of(self->near).ended));

	/*
	 * The conn waits half a second for the stalled send. A receive with a
	 * timeout of 0 must not wait with it, so some of these calls time out.
	 */
	while ((ret = rdmareg_conn_receive(self->near, NULL, 0, 0)) ==
	       -ETIMEDOUT)
		timeouts++;
	EXPECT_FAILS(ret, ENOTCONN, ENDED);
	EXPECT_GT(timeouts, 0);
	ASSERT_EQ(1, rdmareg_conn_reap(self->near, self->done, 1, 1, 0));
	EXPECT_EQ(-ECANCELED, self->done[0].error);
}

TEST_F(conn, a_peer_that_is_killed_ends_it_and_its_operations)
{
	pid_t child = fork_or_die();

	if (!child)
		connect_and_pause(&self->pair.listening_at.sa);
	self->near = rdmareg_conn_accept(self->pair.peer, self->pair.listener,
					 &small, TIMEOUT_MS);
	EXPECT_TRUE(self->near && stall(self));
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);

	ASSERT_EQ(1, reap(self, 1));
	EXPECT_EQ(-ECANCELED, self->done[0].error);
	EXPECT_FAILS(submit(self->near, message("z", 1)), ENOTCONN, ENDED);
	rdmareg_conn_close(self->near);
}

TEST_F(conn, the_descriptor_is_readable_while_there_is_something_to_take)
{
	int near_fd = rdmareg_domain_fd(self->pair.peer);
	int far_fd = rdmareg_domain_fd(self->pair.owner);
	struct sleeper near_poller, far_poller;

	sleeper_start(&near_poller, poll_for_ever, self->pair.peer);
	sleeper_start(&far_poller, poll_for_ever, self->pair.owner);
	ASSERT_OK(submit(self->near, message(NULL, 0)));
	EXPECT_TRUE(sleeper_result(&near_poller));
	EXPECT_TRUE(sleeper_result(&far_poller));

	ASSERT_EQ(1, reap(self, 1));
	EXPECT_FALSE(polls_readable(near_fd, 0));
	EXPECT_TRUE(polls_readable(far_fd, 0));
	ASSERT_EQ(0, rdmareg_conn_receive(self->far, NULL, 0, 0));
	EXPECT_FALSE(polls_readable(far_fd, 0));

	sleeper_start(&far_poller, poll_for_ever, self->pair.owner);
	ASSERT_OK(rdmareg_conn_shutdown(self->near));
	EXPECT_TRUE(sleeper_result(&far_poller));
}

TEST_F(conn, a_message_longer_than_the_receiver_allows_ends_it)
{
	int ret, cause, tries = 10;

	/* The receiver disconnects, and its DREQ sometimes overtakes its NAK. */
	do {
		struct rdmareg_conn *conn;
		pid_t child = fork_or_die();

		if (!child)
			connect_and_pause(&self->pair.listening_at.sa);
		conn = rdmareg_conn_accept(self->pair.peer, self->pair.listener,
					   NULL, TIMEOUT_MS);
		ret = rdmareg_conn_send(conn, self->near_bytes, MESSAGE + 1,
					TIMEOUT_MS);
		cause = rdmareg_last_cause();
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
		rdmareg_conn_close(conn);
	} while (ret == -ECANCELED && --tries);
	EXPECT_EQ(-EIO, ret);
	EXPECT_EQ(RDMAREG_CAUSE_TRANSFER_FAILED, cause);
}

TEST_F(conn, a_failure_ends_it_and_flushes_what_follows)
{
	struct rdmareg_op ops[] = {
		transfer(self, RDMAREG_OP_READ, 0, 8),
		transfer(self, RDMAREG_OP_WRITE, 8, 8),
		transfer(self, RDMAREG_OP_WRITE, 16, 8),
	};

	ops[1].rkey ^= 1;
	ASSERT_OK(rdmareg_conn_submit(self->near, ops, 3));
	ASSERT_EQ(3, reap(self, 3));
	EXPECT_EQ(0, self->done[0].error);
	EXPECT_EQ(-EACCES, self->done[1].error);
	EXPECT_EQ(RDMAREG_CAUSE_REMOTE_ACCESS, (int)self->done[1].cause);
	EXPECT_EQ(STATUS_REMOTE_ACCESS, (int)self->done[1].status);
	EXPECT_EQ(-ECANCELED, self->done[2].error);
	EXPECT_EQ(RDMAREG_CAUSE_FLUSHED, (int)self->done[2].cause);
	EXPECT_EQ(STATUS_FLUSHED, (int)self->done[2].status);
	EXPECT_EQ(RDMAREG_OP_WRITE, (int)self->done[2].opcode);
	EXPECT_TRUE(pattern_matches(self->far_bytes, SIZE, FAR_SEED));

	EXPECT_EQ(RDMAREG_CAUSE_REMOTE_ACCESS, (int)info_of(self->near).ended);
	EXPECT_FAILS(submit(self->near, ops[0]), ENOTCONN, ENDED);
	EXPECT_FAILS(rdmareg_conn_receive(self->near, NULL, 0, 0), ENOTCONN,
		     ENDED);
	EXPECT_FAILS(rdmareg_conn_receive(self->far, NULL, 0, TIMEOUT_MS),
		     ENOTCONN, ENDED);
}

TEST_F(conn, a_refusal_is_not_lost_to_the_disconnect_that_follows_it)
{
	struct key wrong = key_slice(key_of(self->remote), 0, 8);

	wrong.rkey ^= 1;
	for (int round = 0; round < 50; round++)
		ASSERT_TRUE(peer_cannot_write(&self->pair, wrong));
}

TEST_HARNESS_MAIN
