// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Learning which endpoints of a domain are ready. */
#include <signal.h>

#include "lib/caller.h"
#include "lib/conn_fixture.h"

#define MANY 200
#define ECHO_PORT 7471

static struct rdmareg_event events[MANY + 1];

static int ready(struct rdmareg_domain *domain)
{
	return rdmareg_domain_ready(domain, events, ARRAY_SIZE(events));
}

TEST_F(conn, each_event_is_reported_for_as_long_as_it_holds)
{
	struct rdmareg_domain *near = self->pair.peer, *far = self->pair.owner;

	EXPECT_EQ(0, ready(near));
	ASSERT_OK(submit(self->near, message(NULL, 0)));
	ASSERT_TRUE(eventually(ready(near) == 1));
	EXPECT_TRUE(events[0].conn == self->near && !events[0].dgram);
	EXPECT_EQ(RDMAREG_EVENT_COMPLETION, (int)events[0].events);
	ASSERT_EQ(1, ready(near));
	ASSERT_EQ(1, reap(self, 1));
	EXPECT_EQ(0, ready(near));

	ASSERT_OK(rdmareg_conn_shutdown(self->near));
	ASSERT_TRUE(eventually(ready(far) == 1 &&
			       events[0].events & RDMAREG_EVENT_ENDED));
	EXPECT_EQ(RDMAREG_EVENT_ENDED | RDMAREG_EVENT_MESSAGE,
		  (int)events[0].events);
	rdmareg_conn_close(self->far);
	self->pair.owner_conn = NULL;
	EXPECT_EQ(0, ready(far));
	EXPECT_FALSE(polls_readable(rdmareg_domain_fd(far), 0));
}

TEST_F(conn, those_that_do_not_fit_come_first_next_time)
{
	struct rdmareg_dgram *dgrams[3];

	for (int i = 0; i < 3; i++) {
		struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
						      .context = &dgrams[i] };

		dgrams[i] = rdmareg_dgram_open(self->pair.peer, &attr);
		ASSERT_MADE(dgrams[i]);
		ASSERT_OK(rdmareg_dgram_shutdown(dgrams[i]));
	}
	for (int i = 0; i < 6; i++) {
		ASSERT_EQ(1, rdmareg_domain_ready(self->pair.peer, events, 1));
		EXPECT_TRUE(events[0].dgram == dgrams[i % 3] &&
			    !events[0].conn);
		EXPECT_TRUE(events[0].context == &dgrams[i % 3]);
	}
	for (int i = 0; i < 3; i++)
		rdmareg_dgram_close(dgrams[i]);
}

static struct rdmareg_conn *connect_to_echo(struct rdmareg_domain *domain,
					    void *context)
{
	union ip_address ip = rig_ip(AF_INET, ECHO_PORT);
	struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.queue = { 1, 1, sizeof(int) },
		.context = context,
	};

	return rdmareg_conn_connect(domain, &ip.sa, &attr, TIMEOUT_MS);
}

TEST_F(conn, of_200_conns_to_the_example_server_only_the_ready_are_listed)
{
	struct rdmareg_domain *domain = self->pair.peer;
	struct rdmareg_conn *conns[MANY];
	pid_t server = fork_or_die();
	int echo;

	if (!server) {
		execl("build/examples/echo-server", "echo-server",
		      rig_env("RDMAREG_TEST_IP"), NULL);
		fatal("cannot run the example");
	}
	ASSERT_TRUE(eventually((conns[0] = connect_to_echo(domain, conns))));
	for (int i = 1; i < MANY; i++)
		ASSERT_MADE(conns[i] = connect_to_echo(domain, &conns[i]));

	for (int i = 7; i < MANY; i += 20)
		ASSERT_OK(rdmareg_conn_send(conns[i], &i, sizeof(i),
					    TIMEOUT_MS));
	ASSERT_TRUE(eventually(ready(domain) == MANY / 20));
	for (int i = 0; i < MANY / 20; i++) {
		ASSERT_EQ(RDMAREG_EVENT_MESSAGE, (int)events[i].events);
		ASSERT_EQ((int)sizeof(echo),
			  rdmareg_conn_receive(events[i].conn, &echo,
					       sizeof(echo), 0));
		EXPECT_TRUE(events[i].context == &conns[echo]);
	}
	EXPECT_EQ(0, ready(domain));

	for (int i = 0; i < MANY; i++)
		rdmareg_conn_close(conns[i]);
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
}

TEST_HARNESS_MAIN
