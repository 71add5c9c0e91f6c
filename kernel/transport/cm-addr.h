/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_CM_ADDR_H
#define RDMAREG_TRANSPORT_CM_ADDR_H

#include <linux/rdmareg.h>
#include <rdma/rdma_cm.h>

#include "../ah/ip.h"
#include "../base/wait.h"

/* Binds a listener's id. */
int rdmareg_cm_bind(struct rdma_cm_id *id, const struct rdmareg_ip *local,
		    struct rdmareg_error *err);
/*
 * Gets an id ready for rdma_resolve_addr(). It completes @src and @dst so that the
 * route goes through @domain's device, and waits until the next hop is resolved.
 */
int rdmareg_cm_prepare(struct rdma_cm_id *id, struct rdmareg_domain *domain,
		       struct rdmareg_ip *dst, struct rdmareg_ip *src,
		       struct rdmareg_timeout *timeout,
		       struct rdmareg_error *err);

/* These copy out the id's own address, and its peer's. */
void rdmareg_cm_local(const struct rdma_cm_id *id,
		      struct rdmareg_sockaddr *addr);
void rdmareg_cm_peer(const struct rdma_cm_id *id,
		     struct rdmareg_sockaddr *addr);

#endif
