// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Let borrow.c read one word of a buffer, for ten seconds at most. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>

#include <rdmareg.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s", rdmareg_last_error()))
#define WAIT_MS 10000

static char buf[32] = "secret public secret";

int main(int argc, char **argv)
{
	struct sockaddr_in ip = { .sin_family = AF_INET };
	struct sockaddr *peer = (struct sockaddr *)&ip;
	struct rdmareg_region *parent, *window;
	unsigned char wire[RDMAREG_TOKEN_SIZE];
	struct rdmareg_domain *domain;
	struct rdmareg_token token;
	struct rdmareg_conn *conn;
	int ret;

	if (argc != 2 || inet_pton(AF_INET, argv[1], &ip.sin_addr) != 1)
		errx(2, "give the IPv4 address at which borrow listens");
	ip.sin_port = htons(7471);
	CHECK(domain = rdmareg_domain_open(NULL));
	CHECK(conn = rdmareg_conn_connect(domain, peer, NULL, WAIT_MS));

	CHECK(parent = rdmareg_region_create(domain, buf, sizeof(buf),
					     RDMAREG_ACCESS_MW_BIND));
	CHECK(window = rdmareg_window_create(parent, 7, 6,
					     RDMAREG_ACCESS_REMOTE_READ));
	CHECK(!rdmareg_region_set_deadline(window, 10000));
	CHECK(!rdmareg_region_token(window, &token));
	CHECK(!rdmareg_token_encode(&token, wire, sizeof(wire)));
	/* The peer may disconnect before its device acknowledges the token. */
	ret = rdmareg_conn_send(conn, wire, sizeof(wire), WAIT_MS);
	CHECK(!ret || ret == -ECANCELED);

	/* The peer sends nothing, so this returns when the peer disconnects. */
	rdmareg_conn_receive(conn, wire, sizeof(wire), WAIT_MS);
	CHECK(rdmareg_last_cause() == RDMAREG_CAUSE_ENDED);
	return 0;
}
