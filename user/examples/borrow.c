// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Wait for one peer to send a token, then read that memory to stdout. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>

#include <rdmareg.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s", rdmareg_last_error()))
#define WAIT_MS 10000

static char buf[1 << 16];

int main(int argc, char **argv)
{
	struct sockaddr_in ip = { .sin_family = AF_INET };
	struct rdmareg_listener *listener;
	unsigned char wire[RDMAREG_TOKEN_SIZE];
	struct rdmareg_domain *domain;
	struct rdmareg_region *region;
	struct rdmareg_token token;
	struct rdmareg_conn *conn;
	int size;

	if (argc != 2 || inet_pton(AF_INET, argv[1], &ip.sin_addr) != 1)
		errx(2, "give the IPv4 address of the only RDMA device");
	ip.sin_port = htons(7471);
	CHECK(listener = rdmareg_listener_open((struct sockaddr *)&ip, NULL));
	warnx("listening");

	CHECK(domain = rdmareg_domain_open(NULL));
	CHECK(region = rdmareg_region_create(domain, buf, sizeof(buf),
					     RDMAREG_ACCESS_LOCAL_WRITE));
	CHECK(conn = rdmareg_conn_accept(domain, listener, NULL, -1));
	size = rdmareg_conn_receive(conn, wire, sizeof(wire), WAIT_MS);
	CHECK(size >= 0 && !rdmareg_token_decode(wire, size, &token));
	CHECK(!rdmareg_conn_read(conn, region, 0, token.length, token.iova,
				 token.rkey, WAIT_MS));

	/* The read would have failed if token.length exceeded the region. */
	if (fwrite(buf, token.length, 1, stdout) != 1 || fflush(stdout))
		err(1, "cannot write");
	return 0; /* Exiting frees every object. */
}
