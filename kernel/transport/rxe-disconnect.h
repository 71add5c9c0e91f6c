/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_RXE_DISCONNECT_H
#define RDMAREG_TRANSPORT_RXE_DISCONNECT_H

#include <linux/rdmareg.h>
#include <rdma/rdma_cm.h>

/* In both calls, @domain is NULL for a request that has not been accepted. */

/*
 * Whether @id's link is down, and its driver can lose MADs on such a link. Do not call
 * rdma_accept() or rdma_disconnect() on such an id: neither waits for its MAD, so a
 * second MAD could be queued behind it and lost. The id sends its DREQ or REJ only
 * when it is destroyed.
 */
bool rdmareg_cm_may_lose_mads(const struct rdmareg_domain *domain,
			      const struct rdma_cm_id *id);
/* Use this in place of rdma_destroy_id() for an id that may have a peer. */
void rdmareg_cm_destroy_id(const struct rdmareg_domain *domain,
			   struct rdma_cm_id *id);

#endif
