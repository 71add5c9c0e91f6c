// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A peer for serve and cp that says what it is told to, right or wrong:
 *
 *	speak IP PORT STEP...
 *
 * With port 0 it listens, and first prints the port that it got. The steps:
 *
 *	HEX	send those bytes as one message
 *	ring	send a RING with a key that is dead
 *	hear	print the next message other than ALIVE in hexadecimal, or "closed"
 *	say	print an empty line
 *	again	hang up, and connect or accept anew
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdmareg.h>

#define TIMEOUT_MS 60000
#define TYPE_AT 5
#define TYPE_ALIVE 10

static struct sockaddr_in address = { .sin_family = AF_INET };
static struct rdmareg_listener *listener;
static struct rdmareg_domain *domain;
static struct rdmareg_conn *conn;

static void need(int ok)
{
	if (!ok)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static void start_listening(void)
{
	struct rdmareg_endpoint_info info;
	struct sockaddr_in local;

	listener = rdmareg_listener_open((struct sockaddr *)&address, NULL);
	need(listener &&
	     !rdmareg_listener_query(listener, &info, sizeof(info)));
	memcpy(&local, &info.local, sizeof(local));
	printf("%u\n", ntohs(local.sin_port));
}

static void meet(void)
{
	rdmareg_conn_close(conn);
	if (listener)
		conn = rdmareg_conn_accept(domain, listener, NULL, TIMEOUT_MS);
	else
		conn = rdmareg_conn_connect(domain, (struct sockaddr *)&address,
					    NULL, TIMEOUT_MS);
	need(!!conn);
}

/* A send may fail: the peer is free to hang up on what it has heard so far. */
static void send_hex(const char *hex)
{
	uint8_t bytes[1024];
	size_t size = 0;

	for (; hex[0] && hex[1] && size < sizeof(bytes); hex += 2)
		bytes[size++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL,
					16);
	rdmareg_conn_send(conn, bytes, size, TIMEOUT_MS);
}

static void send_ring(void)
{
	uint8_t bytes[8 + RDMAREG_TOKEN_SIZE] = "RRCP\1\5";
	struct rdmareg_region *region;
	struct rdmareg_token token;
	static char ring[4096];

	region = rdmareg_region_create(domain, ring, sizeof(ring),
				       RDMAREG_ACCESS_LOCAL_WRITE |
					       RDMAREG_ACCESS_REMOTE_WRITE);
	need(!!region);
	need(!rdmareg_region_token(region, &token));
	need(!rdmareg_token_encode(&token, bytes + 8, RDMAREG_TOKEN_SIZE));
	need(!rdmareg_region_put(region));
	rdmareg_conn_send(conn, bytes, sizeof(bytes), TIMEOUT_MS);
}

static void hear(void)
{
	uint8_t bytes[1024];
	int size;

	do {
		size = rdmareg_conn_receive(conn, bytes, sizeof(bytes),
					    TIMEOUT_MS);
	} while (size > TYPE_AT && bytes[TYPE_AT] == TYPE_ALIVE);
	need(size >= 0 || size == -ENOTCONN);
	for (int i = 0; i < size; i++)
		printf("%02x", bytes[i]);
	puts(size < 0 ? "closed" : "");
}

int main(int argc, char **argv)
{
	if (argc < 3 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1)
		errx(2, "usage: speak IP PORT STEP...");
	address.sin_port = htons(strtoul(argv[2], NULL, 10));
	setlinebuf(stdout);
	domain = rdmareg_domain_open(getenv("RDMAREG_TEST_DEV"));
	need(!!domain);
	if (!address.sin_port)
		start_listening();
	meet();

	for (char **step = argv + 3; *step; step++) {
		if (!strcmp(*step, "ring"))
			send_ring();
		else if (!strcmp(*step, "hear"))
			hear();
		else if (!strcmp(*step, "say"))
			puts("");
		else if (!strcmp(*step, "again"))
			meet();
		else
			send_hex(*step);
	}
	return EXIT_SUCCESS;
}
