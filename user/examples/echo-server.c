// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Echo the messages of many peers from one thread, with epoll. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/epoll.h>

#include <rdmareg.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s", rdmareg_last_error()))
#define BATCH 64

/* Returns false when the conn should be closed. */
static bool serve(struct rdmareg_conn *conn, uint32_t events)
{
	struct rdmareg_completion done[BATCH];
	char buf[1024];
	struct rdmareg_op echo = { .opcode = RDMAREG_OP_SEND, .data = buf };
	int size;

	/* A send that failed ends the conn, which a later event reports. */
	if (events & RDMAREG_EVENT_COMPLETION)
		rdmareg_conn_reap(conn, done, 0, BATCH, 0);
	if (!(events & RDMAREG_EVENT_MESSAGE))
		return !(events & RDMAREG_EVENT_ENDED);

	size = rdmareg_conn_receive(conn, buf, sizeof(buf), 0);
	if (size < 0)
		return false;
	/*
	 * Submitting never waits. It fails if the peer lets the queue fill up.
	 */
	echo.length = size;
	return !rdmareg_conn_submit(conn, &echo, 1);
}

static void add_to_epoll(int epoll, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event))
		err(1, "epoll_ctl");
}

int main(int argc, char **argv)
{
	struct sockaddr_in ip = { .sin_family = AF_INET };
	struct rdmareg_listener *listener;
	struct rdmareg_domain *domain;
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	if (argc != 2 || inet_pton(AF_INET, argv[1], &ip.sin_addr) != 1)
		errx(2, "give the IPv4 address of the only RDMA device");
	ip.sin_port = htons(7471);
	CHECK(listener = rdmareg_listener_open((struct sockaddr *)&ip, NULL));
	CHECK(domain = rdmareg_domain_open(NULL));
	add_to_epoll(epoll, rdmareg_listener_fd(listener));
	add_to_epoll(epoll, rdmareg_domain_fd(domain));
	warnx("listening");

	for (;;) {
		struct rdmareg_event ready[BATCH];
		struct epoll_event event;
		int count;

		if (epoll_wait(epoll, &event, 1, -1) < 0) {
			if (errno != EINTR)
				err(1, "epoll_wait");
		} else if (event.data.fd == rdmareg_listener_fd(listener)) {
			/* The domain reports the new conn from now on. */
			CHECK(rdmareg_conn_accept(domain, listener, NULL, 0) ||
			      errno == ETIMEDOUT);
		} else {
			count = rdmareg_domain_ready(domain, ready, BATCH);
			CHECK(count >= 0);
			for (int i = 0; i < count; i++)
				if (!serve(ready[i].conn, ready[i].events))
					rdmareg_conn_close(ready[i].conn);
		}
	}
}
