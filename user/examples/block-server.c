// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Serve a RAM disk to many clients from one thread. The disk is one arena, so
 * it is pinned once. Each client has its own domain, so no other client can use
 * its keys. The device must be InfiniBand or RoCE.
 *
 * A client asks to READ or WRITE a block, and gets a key for just that block
 * and right. It moves the bytes itself, by RDMA, and then says DONE. The block
 * is its own until its next message of any kind, or until the key's deadline.
 */
#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include <rdmareg.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s", rdmareg_last_error()))
#define BLOCKS 1024
#define BLOCK_BYTES 4096
#define READABLE RDMAREG_ACCESS_REMOTE_READ
#define WRITABLE (RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE)

enum command {
	READ = 1,
	WRITE,
	DONE
};

enum status {
	OK,
	BAD_REQUEST,
	BUSY,
	NO_KEY
};

/* Numbers on the wire are little-endian. */
struct request {
	uint32_t command;
	uint32_t block;
};

struct reply {
	uint32_t status;
	unsigned char token[RDMAREG_TOKEN_SIZE];
};

struct client {
	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn;
	struct rdmareg_region *region; /* the block that it holds, or NULL */
	uint32_t block;
};

static _Alignas(BLOCK_BYTES) char disk[BLOCKS][BLOCK_BYTES];
static struct client *holders[BLOCKS];
static struct rdmareg_arena *arena;
static struct rdmareg_listener *listener;
static int epoll, clients;
static long deadline_ms;

static void take_back(struct client *client)
{
	if (!client->region)
		return;
	/* If this fails the key may be live, and the block is not safe to lend. */
	CHECK(!rdmareg_region_put(client->region));
	client->region = NULL;
	holders[client->block] = NULL;
}

/* The kernel revokes a key at its deadline, so the server needs no timer. */
static bool has_expired(struct rdmareg_region *region)
{
	struct rdmareg_region_info info;

	CHECK(!rdmareg_region_query(region, &info, sizeof(info)));
	return info.state & RDMAREG_REGION_REVOKED;
}

static enum status lend(struct client *client, uint32_t block,
			unsigned int access, struct reply *reply)
{
	struct rdmareg_window_attr attr = {
		.size = sizeof(attr),
		.offset = (uint64_t)block * BLOCK_BYTES,
		.length = BLOCK_BYTES,
		.access = access,
		.deadline_ms = deadline_ms,
	};
	struct rdmareg_token token;

	if (holders[block]) {
		if (!has_expired(holders[block]->region))
			return BUSY;
		take_back(holders[block]);
	}
	client->block = block;
	client->region = rdmareg_arena_region_attr(arena, client->domain,
						   &attr);
	if (!client->region || rdmareg_region_token(client->region, &token) ||
	    rdmareg_token_encode(&token, reply->token, sizeof(reply->token))) {
		warnx("%s", rdmareg_last_error());
		take_back(client);
		return NO_KEY;
	}
	holders[block] = client;
	return OK;
}

static enum status handle(struct client *client, const struct request *request,
			  size_t size, struct reply *reply)
{
	take_back(client);
	if (size != sizeof(*request) || le32toh(request->block) >= BLOCKS)
		return BAD_REQUEST;

	switch (le32toh(request->command)) {
	case READ:
		return lend(client, le32toh(request->block), READABLE, reply);
	case WRITE:
		return lend(client, le32toh(request->block), WRITABLE, reply);
	case DONE:
		return OK;
	default:
		return BAD_REQUEST;
	}
}

/* Never waits. Returns false when the client should be dropped. */
static bool serve(struct client *client)
{
	struct rdmareg_completion sent[16];
	struct request request;
	struct reply reply = { 0 };
	struct rdmareg_op send = { .opcode = RDMAREG_OP_SEND,
				   .data = &reply,
				   .length = sizeof(reply) };
	int size;

	/* A send that failed ends the conn, which the receive reports. */
	rdmareg_conn_reap(client->conn, sent, 0, 16, 0);
	size = rdmareg_conn_receive(client->conn, &request, sizeof(request), 0);
	if (size < 0)
		return size == -ETIMEDOUT;

	reply.status = htole32(handle(client, &request, size, &reply));
	/* This fails if the client lets its replies pile up. */
	return !rdmareg_conn_submit(client->conn, &send, 1);
}

/* The listener is the descriptor that has no client. */
static void poll_for(int op, int fd, uint32_t events, struct client *client)
{
	struct epoll_event event = { .events = events, .data.ptr = client };

	if (epoll_ctl(epoll, op, fd, &event))
		err(1, "epoll_ctl");
}

static void poll_listener(int op, uint32_t events)
{
	poll_for(op, rdmareg_listener_fd(listener), events, NULL);
}

static void drop(struct client *client)
{
	take_back(client);
	poll_for(EPOLL_CTL_DEL, rdmareg_domain_fd(client->domain), 0, NULL);
	rdmareg_conn_close(client->conn);
	rdmareg_domain_close(client->domain);
	free(client);
	clients--;
	poll_listener(EPOLL_CTL_MOD, EPOLLIN);
}

static void admit(const struct sockaddr *ip)
{
	struct rdmareg_domain_attr attr = { .size = sizeof(attr), .ip = ip };
	struct client *client = calloc(1, sizeof(*client));

	if (!client)
		err(1, "calloc");
	client->domain = rdmareg_domain_open_attr(&attr);
	if (client->domain)
		client->conn = rdmareg_conn_accept(client->domain, listener,
						   NULL, 0);
	if (client->conn) {
		poll_for(EPOLL_CTL_ADD, rdmareg_domain_fd(client->domain),
			 EPOLLIN, client);
		clients++;
		return;
	}
	/* At a limit, new clients wait in the backlog until another leaves. */
	if (!client->domain || errno == ENOMEM || errno == EAGAIN ||
	    errno == ENOSPC) {
		CHECK(clients);
		poll_listener(EPOLL_CTL_MOD, 0);
	}
	warnx("%s", rdmareg_last_error());
	rdmareg_domain_close(client->domain);
	free(client);
}

int main(int argc, char **argv)
{
	struct sockaddr_in ip = { .sin_family = AF_INET };
	struct epoll_event event;
	char *end = NULL;

	deadline_ms = argc == 3 ? strtol(argv[2], &end, 10) : 0;
	if (deadline_ms <= 0 || *end ||
	    inet_pton(AF_INET, argv[1], &ip.sin_addr) != 1)
		errx(2,
		     "give the RDMA device's IPv4 address, and a key's life in ms");
	ip.sin_port = htons(7471);

	CHECK(arena = rdmareg_arena_create(disk, sizeof(disk),
					   READABLE | WRITABLE));
	CHECK(listener = rdmareg_listener_open((struct sockaddr *)&ip, NULL));
	epoll = epoll_create1(EPOLL_CLOEXEC);
	poll_listener(EPOLL_CTL_ADD, EPOLLIN);
	warnx("listening");

	for (;;) {
		if (epoll_wait(epoll, &event, 1, -1) < 0) {
			if (errno != EINTR)
				err(1, "epoll_wait");
		} else if (!event.data.ptr) {
			admit((struct sockaddr *)&ip);
		} else if (!serve(event.data.ptr)) {
			drop(event.data.ptr);
		}
	}
}
