// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the sample driver does, as a program: offers a buffer to two peers in
 * turn. It prints a line once the buffer is registered and it is listening.
 */
#include <endian.h>
#include <errno.h>

#include "lib/demo.h"

static char buffer[BUFFER_SIZE] = "hello from user space";

static struct rdmareg_region *register_buffer(struct rdmareg_domain *domain)
{
	return must_make(rdmareg_region_create(
		domain, buffer, sizeof(buffer),
		RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE |
			RDMAREG_ACCESS_REMOTE_READ));
}

/*
 * The peer may act on a message before its device has acknowledged it. If the peer
 * then leaves or uses a dead key, the conn ends and the send is flushed. That is no
 * failure of ours, and the next receive reports the end.
 */
static void send_message(struct rdmareg_conn *conn, const void *data,
			 size_t length)
{
	int ret = rdmareg_conn_send(conn, data, length, TIMEOUT_MS);

	if (ret != -ECANCELED && ret != -ENOTCONN)
		must(ret);
}

static void serve(struct rdmareg_domain *domain,
		  struct rdmareg_listener *listener,
		  struct rdmareg_region *region)
{
	struct offer offer = {
		.iova = htobe64(rdmareg_region_iova(region)),
		.length = htobe32(rdmareg_region_length(region)),
		.rkey = htobe32(rdmareg_region_rkey(region)),
	};
	char request[sizeof(OFFER_REVOKE)];
	struct rdmareg_conn *conn;
	int ret;

	conn = must_make(rdmareg_conn_accept(domain, listener, NULL,
					     TIMEOUT_MS));
	send_message(conn, &offer, sizeof(offer));
	for (;;) {
		ret = rdmareg_conn_receive(conn, request, sizeof(request),
					   TIMEOUT_MS);
		if (ret == -ENOTCONN)
			break;
		if (must(ret) != sizeof(request) ||
		    memcmp(request, OFFER_REVOKE, ret))
			errx(1, "the peer's request is unknown");
		must(rdmareg_region_revoke(region));
		send_message(conn, OFFER_REVOKED, sizeof(OFFER_REVOKED));
	}
	rdmareg_conn_close(conn);
	must(rdmareg_region_put(region));
}

int main(int argc, char **argv)
{
	struct rdmareg_listener *listener;
	struct rdmareg_domain *domain;
	struct rdmareg_region *region;

	if (argc != 3)
		errx(2, "usage: owner IP PORT");
	domain = must_make(rdmareg_domain_open(NULL));
	listener =
		must_make(rdmareg_listener_open(parse_address(argv[1], argv[2]),
						NULL));
	region = register_buffer(domain);
	puts("ready");
	fflush(stdout);

	serve(domain, listener, region);
	serve(domain, listener, register_buffer(domain));
	rdmareg_listener_close(listener);
	rdmareg_domain_close(domain);
	return 0;
}
