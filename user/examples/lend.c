// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lend a buffer to a peer, then take it back. Both ends are in this process. */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>

#include <rdmareg.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s", rdmareg_last_error()))
#define WAIT_MS 5000

static struct sockaddr_in ip = { .sin_family = AF_INET };
static struct sockaddr *where = (struct sockaddr *)&ip;

static void *connect_peer(void *domain)
{
	void *conn = rdmareg_conn_connect(domain, where, NULL, WAIT_MS);

	CHECK(conn);
	return conn;
}

int main(int argc, char **argv)
{
	static char buffer[16] = "lent memory", copy[32] = "from the peer";
	struct rdmareg_domain_attr attr = { .size = sizeof(attr), .ip = where };
	struct rdmareg_domain *owner, *peer;
	struct rdmareg_region *lent, *local;
	struct rdmareg_listener *listener;
	pthread_t thread;
	uint64_t iova;
	uint32_t rkey;
	void *conn;

	if (argc != 2 || inet_pton(AF_INET, argv[1], &ip.sin_addr) != 1)
		errx(2, "give the IPv4 address of a local RDMA device");
	ip.sin_port = htons(7471);

	/* The owner registers its buffer. The peer needs its iova and rkey. */
	CHECK(owner = rdmareg_domain_open_attr(&attr));
	CHECK(lent = rdmareg_region_create(owner, buffer, sizeof(buffer),
					   RDMAREG_ACCESS_LOCAL_WRITE |
						   RDMAREG_ACCESS_REMOTE_WRITE |
						   RDMAREG_ACCESS_REMOTE_READ));
	iova = rdmareg_region_iova(lent);
	rkey = rdmareg_region_rkey(lent);

	/* The key works on connections that are accepted into its domain. */
	CHECK(peer = rdmareg_domain_open_attr(&attr));
	CHECK(listener = rdmareg_listener_open(where, NULL));
	if (pthread_create(&thread, NULL, connect_peer, peer))
		errx(1, "cannot start a thread");
	CHECK(rdmareg_conn_accept(owner, listener, NULL, WAIT_MS));
	pthread_join(thread, &conn);

	CHECK(local = rdmareg_region_create(peer, copy, sizeof(copy),
					    RDMAREG_ACCESS_LOCAL_WRITE));
	CHECK(!rdmareg_conn_read(conn, local, 16, 16, iova, rkey, WAIT_MS));
	CHECK(!rdmareg_conn_write(conn, local, 0, 16, iova, rkey, WAIT_MS));
	printf("the peer read '%s' and wrote '%s'\n", copy + 16, buffer);

	CHECK(!rdmareg_region_revoke(lent));
	if (!rdmareg_conn_write(conn, local, 16, 16, iova, rkey, WAIT_MS))
		errx(1, "the revoked key still works");
	printf("%s\nthe buffer still holds '%s'\n", rdmareg_last_error(),
	       buffer);
	return 0; /* Exiting frees every object. */
}
