// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdmareg ping --listen: sends each client the QP number and Q_Key of its
 * dgram, and echoes datagrams. It has one thread.
 */
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "ping-shared.h"

#define MAX_CLIENTS 16
#define RECEIVE_DEPTH 256
#define SWEEP_MS 1000
#define RETRY_MS 200

/*
 * A client's conn, kept until the client's device has acknowledged the hello.
 */
struct client {
	struct rdmareg_conn *conn;
	int64_t since;
};

struct echo {
	/* has no regions, so clients can guess no key */
	struct rdmareg_domain *domain;
	struct rdmareg_listener *listener;
	struct rdmareg_dgram *dgram;
	struct rdmareg_endpoint_info info; /* of the dgram */
	struct in6_addr gid; /* the listening address, as a GID */
	struct client clients[MAX_CLIENTS];
	unsigned int next_client;
	uint8_t tos; /* 0: reply with each request's traffic class */
};

static void disconnect(struct client *client)
{
	rdmareg_conn_close(client->conn);
	client->conn = NULL;
}

/*
 * Accepts a client and sends the hello, without waiting. If the table is full,
 * the oldest client is disconnected, so silent clients cannot block new ones.
 */
static int accept_client(struct echo *echo)
{
	const struct ping_hello hello = {
		.header = ping_header(PING_HELLO),
		.qpn = htobe32(echo->info.qpn),
		.qkey = htobe32(echo->info.qkey),
		.max_size = htobe32(echo->info.max_message),
	};
	const struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.data = &hello,
		.length = sizeof(hello),
	};
	const struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.queue = { .depth = 1, .receive_depth = 1 },
	};
	struct client *client = &echo->clients[echo->next_client];
	struct rdmareg_conn *conn;

	conn = rdmareg_conn_accept(echo->domain, echo->listener, &attr, 0);
	if (!conn)
		return errno == ETIMEDOUT ? 0 : -errno;
	disconnect(client);
	*client = (struct client){ conn, now_ns() };
	echo->next_client = (echo->next_client + 1) % MAX_CLIENTS;
	if (rdmareg_conn_submit(conn, &op, 1))
		disconnect(client);
	return 0;
}

static bool still_listens(struct echo *echo)
{
	struct rdmareg_endpoint_info info;

	return !rdmareg_listener_query(echo->listener, &info, sizeof(info)) &&
	       !info.ended;
}

/* A client never sends on its conn, so a message also ends the conn. */
static bool is_finished(const struct client *client)
{
	struct rdmareg_completion done;

	return rdmareg_conn_reap(client->conn, &done, 0, 1, 0) ||
	       rdmareg_conn_receive(client->conn, NULL, 0, 0) != -ETIMEDOUT ||
	       now_ns() - client->since > PING_HELLO_MS * NSEC_PER_MSEC;
}

/* Disconnects the finished clients. Returns whether any client is left. */
static bool sweep(struct echo *echo)
{
	bool left = false;

	for (unsigned int i = 0; i < MAX_CLIENTS; i++) {
		struct client *client = &echo->clients[i];

		if (client->conn && is_finished(client))
			disconnect(client);
		left |= !!client->conn;
	}
	return left;
}

/*
 * Errors are ignored here, since the client reports a missing reply as a loss.
 */
static void reply(struct echo *echo, const struct rdmareg_sender *sender,
		  const struct ping_datagram *datagram, size_t size)
{
	int ret = -ESTALE;

	for (int tries = 0; tries < 2 && ret == -ESTALE; tries++) {
		struct rdmareg_address *address =
			rdmareg_address_reply(echo->domain, sender,
					      PING_RESOLVE_MS);

		if (!address)
			return;
		ret = rdmareg_dgram_send(echo->dgram, address, sender->qpn,
					 echo->info.qkey, datagram, size,
					 PING_SEND_MS);
		rdmareg_address_put(address);
	}
}

/* Takes one datagram, if there is one. Fails once the dgram has ended. */
static int answer(struct echo *echo)
{
	struct ping_datagram datagram;
	struct rdmareg_sender sender;
	int size;

	size = rdmareg_dgram_receive(echo->dgram, &datagram, sizeof(datagram),
				     &sender, 0);
	if (size < 0)
		return size == -ETIMEDOUT ? 0 : size;
	/* A dgram receives what is sent to any address of its port. */
	if (size < (int)PING_MIN_SIZE ||
	    !ping_header_is(&datagram.header, PING_REQUEST) ||
	    memcmp(sender.dgid, &echo->gid, sizeof(echo->gid)) != 0)
		return 0;
	datagram.header = ping_header(PING_REPLY);
	sender.traffic_class = echo->tos ?: sender.traffic_class;
	reply(echo, &sender, &datagram, size);
	return 0;
}

static int serve(struct echo *echo, int signals)
{
	struct pollfd fds[] = {
		{ .fd = signals, .events = POLLIN },
		{ .fd = rdmareg_listener_fd(echo->listener), .events = POLLIN },
		{ .fd = rdmareg_domain_fd(echo->domain), .events = POLLIN },
	};

	for (;;) {
		if (poll(fds, 3, sweep(echo) ? SWEEP_MS : -1) < 0) {
			perror("rdmareg: cannot wait");
			return PING_EXIT_ERROR;
		}
		if (fds[0].revents)
			return EXIT_SUCCESS;
		if (fds[1].revents && accept_client(echo)) {
			complain(rdmareg_last_error());
			if (!still_listens(echo))
				return PING_EXIT_ERROR;
			/* The request may still be queued, so do not spin. */
			poll(fds, 1, RETRY_MS);
		}
		if (fds[2].revents && answer(echo))
			return ping_fail();
	}
}

/*
 * Opens a dgram whose largest message is the port's MTU. If the first size is
 * too large, the error's limit gives the MTU.
 */
static struct rdmareg_dgram *open_dgram(struct rdmareg_domain *domain,
					uint32_t qkey)
{
	struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.queue = { .depth = 1,
			   .receive_depth = RECEIVE_DEPTH,
			   .max_message = PING_MAX_SIZE },
		.qkey = qkey & PING_QKEY_MASK,
	};
	struct rdmareg_dgram *dgram = rdmareg_dgram_open(domain, &attr);

	if (dgram || rdmareg_last_cause() != RDMAREG_CAUSE_MESSAGE_SIZE)
		return dgram;
	attr.queue.max_message = rdmareg_last_details()->limit;
	return rdmareg_dgram_open(domain, &attr);
}

static struct in6_addr gid_of(const union ip *ip)
{
	struct in6_addr gid = {};

	if (ip->sa.sa_family == AF_INET6)
		return ip->in6.sin6_addr;
	gid.s6_addr16[5] = 0xffff;
	gid.s6_addr32[3] = ip->in.sin_addr.s_addr;
	return gid;
}

static bool start(struct echo *echo, const union ip *local, uint32_t qkey)
{
	const struct rdmareg_listener_attr attr = { .size = sizeof(attr),
						    .tos = echo->tos };
	struct rdmareg_endpoint_info bound;

	echo->gid = gid_of(local);
	echo->listener = rdmareg_listener_open(&local->sa, &attr);
	if (!echo->listener ||
	    rdmareg_listener_query(echo->listener, &bound, sizeof(bound)))
		return false;
	echo->domain = ip_open_domain(&local->sa);
	if (!echo->domain)
		return false;
	echo->dgram = open_dgram(echo->domain, qkey);
	if (!echo->dgram ||
	    rdmareg_dgram_query(echo->dgram, &echo->info, sizeof(echo->info)))
		return false;
	printf("listening on %s (%s, QP %u, up to %u bytes)\n",
	       sockaddr_text(&bound.local).s, echo->info.device, echo->info.qpn,
	       echo->info.max_message);
	return true;
}

int ping_listen(const union ip *local, uint8_t tos)
{
	int signals = ping_catch_signals();
	struct echo echo = { .tos = tos };
	uint32_t qkey;
	int status;

	if (getrandom(&qkey, sizeof(qkey), 0) < 0) {
		perror("rdmareg: cannot choose a Q_Key");
		return PING_EXIT_ERROR;
	}
	status = start(&echo, local, qkey) ? serve(&echo, signals) :
					     ping_fail();
	for (unsigned int i = 0; i < MAX_CLIENTS; i++)
		disconnect(&echo.clients[i]);
	rdmareg_dgram_close(echo.dgram);
	rdmareg_listener_close(echo.listener);
	rdmareg_domain_close(echo.domain);
	return status;
}
