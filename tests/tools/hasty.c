// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A peer that ends the connection while the owner's last send is unacknowledged,
 * as a real one does now and then on a busy machine. It posts no receive for that
 * message, so the send cannot complete first.
 *
 *	hasty IP PORT connect	uses the dead key of tests/demo/owner.c
 *	hasty IP PORT listen	hangs up on user/examples/lend-part.c
 */
#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#include "../../samples/offer.h"

#define NEED(ok) ((ok) ? (void)0 : err(1, "%s", #ok))
#define RNR_NAK_WAIT_US 1000

static struct {
	struct offer offer;
	char request[sizeof(OFFER_REVOKE)];
} buf = { .request = OFFER_REVOKE };

static struct rdma_cm_id *make_endpoint(char **argv, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags,
				       .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = { .cap = { 2, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct rdma_addrinfo *address;
	struct rdma_cm_id *id;

	NEED(!rdma_getaddrinfo(argv[1], argv[2], &hints, &address));
	NEED(!rdma_create_ep(&id, address, NULL, &attr));
	return id;
}

/* How often this device's senders have been told that no receive is posted. */
static long rnr_naks(const struct rdma_cm_id *id)
{
	char path[512], text[32];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/1/hw_counters/rcvd_rnr_err",
		 id->verbs->device->ibdev_path);
	file = fopen(path, "r");
	NEED(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strtol(text, NULL, 10);
}

static void await_stalled_send(const struct rdma_cm_id *id, long before)
{
	while (rnr_naks(id) == before)
		usleep(RNR_NAK_WAIT_US);
}

static void use_dead_key(char **argv)
{
	struct rdma_cm_id *id = make_endpoint(argv, 0);
	struct ibv_mr *mr = rdma_reg_msgs(id, &buf, sizeof(buf));
	struct ibv_wc wc;
	long before;

	NEED(mr &&
	     !rdma_post_recv(id, NULL, &buf.offer, sizeof(buf.offer), mr));
	NEED(!rdma_connect(id, NULL));
	NEED(rdma_get_recv_comp(id, &wc) == 1 && !wc.status);
	before = rnr_naks(id);
	NEED(!rdma_post_send(id, NULL, buf.request, sizeof(buf.request), mr,
			     0));
	NEED(rdma_get_send_comp(id, &wc) == 1 && !wc.status);

	await_stalled_send(id, before);
	NEED(!rdma_post_write(id, NULL, buf.request, 1, mr, 0,
			      be64toh(buf.offer.iova),
			      be32toh(buf.offer.rkey)));
	NEED(rdma_get_send_comp(id, &wc) == 1 &&
	     wc.status == IBV_WC_REM_ACCESS_ERR);

	/* The owner must still be there for its second peer. */
	id = make_endpoint(argv, 0);
	NEED(!rdma_connect(id, NULL));
	NEED(!rdma_disconnect(id));
}

static void hang_up(char **argv)
{
	struct rdma_cm_id *listener = make_endpoint(argv, RAI_PASSIVE), *id;
	long before;

	NEED(!rdma_listen(listener, 1));
	puts("listening");
	fflush(stdout);
	NEED(!rdma_get_request(listener, &id));
	before = rnr_naks(id);
	NEED(!rdma_accept(id, NULL));
	await_stalled_send(id, before);
	NEED(!rdma_disconnect(id));
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: hasty IP PORT connect|listen");
	alarm(60);
	if (!strcmp(argv[3], "listen"))
		hang_up(argv);
	else
		use_dead_key(argv);
	return 0;
}
