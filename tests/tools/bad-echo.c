// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A faulty "rdmareg ping --listen", at the default port. Its first hello has
 * another version. After the second it answers request 1 with a wrong byte,
 * request 2 short, and request 3 with an unsent number and then twice.
 */
#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <rdmareg.h>

#include "../selftests/lib/rig.h"

#define PORT 18520
#define QKEY 99
#define SIZE 64
#define WAIT_MS 60000
#define AT_TYPE 5
#define AT_SEQUENCE_END 15

static struct rdmareg_domain *domain;
static struct rdmareg_dgram *dgram;

static void check(bool ok)
{
	if (!ok)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static void greet(struct rdmareg_listener *listener, char version, uint32_t qpn)
{
	const struct {
		char header[8];
		uint32_t qpn, qkey, max_size;
	} hello = { { 'R', 'R', 'P', 'G', version, 1 },
		    htobe32(qpn),
		    htobe32(QKEY),
		    htobe32(SIZE) };
	struct rdmareg_conn *conn;

	conn = rdmareg_conn_accept(domain, listener, NULL, WAIT_MS);
	check(conn);
	/* The peer may hang up before the send is seen to complete. */
	rdmareg_conn_send(conn, &hello, sizeof(hello), WAIT_MS);
	rdmareg_conn_close(conn);
}

static void reply(const struct rdmareg_sender *sender, const uint8_t *bytes,
		  size_t size)
{
	struct rdmareg_address *address;

	address = rdmareg_address_reply(domain, sender, WAIT_MS);
	check(address);
	check(!rdmareg_dgram_send(dgram, address, sender->qpn, QKEY, bytes,
				  size, WAIT_MS));
	rdmareg_address_put(address);
}

static void answer(int request)
{
	struct rdmareg_sender sender;
	uint8_t bytes[SIZE];

	check(rdmareg_dgram_receive(dgram, bytes, SIZE, &sender, WAIT_MS) ==
	      SIZE);
	bytes[AT_TYPE] = 3;
	if (request == 1)
		bytes[SIZE - 1] ^= 1;
	if (request == 3) {
		bytes[AT_SEQUENCE_END - 1] ^= 0x80;
		reply(&sender, bytes, SIZE);
		bytes[AT_SEQUENCE_END - 1] ^= 0x80;
		reply(&sender, bytes, SIZE);
	}
	reply(&sender, bytes, request == 2 ? SIZE - 1 : SIZE);
}

int main(void)
{
	const struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.qkey = QKEY,
	};
	union ip_address ip = rig_ip(AF_INET, PORT);
	struct rdmareg_endpoint_info info;
	struct rdmareg_listener *listener;

	domain = rdmareg_domain_open(rig_device());
	check(domain);
	dgram = rdmareg_dgram_open(domain, &attr);
	check(dgram && !rdmareg_dgram_query(dgram, &info, sizeof(info)));
	listener = rdmareg_listener_open(&ip.sa, NULL);
	check(listener);
	puts("listening");
	fflush(stdout);

	greet(listener, 2, info.qpn);
	greet(listener, 1, info.qpn);
	for (int request = 1; request <= 3; request++)
		answer(request);
	return 0;
}
