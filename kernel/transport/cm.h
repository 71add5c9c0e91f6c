/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_CM_H
#define RDMAREG_TRANSPORT_CM_H

#include <linux/rdmareg.h>
#include <rdma/rdma_cm.h>

/* These take IPv4 and IPv6 addresses. */
bool rdmareg_ip_is_any(const struct sockaddr *addr);
bool rdmareg_ip_is_loopback(const struct sockaddr *addr);
u16 rdmareg_ip_port(const struct sockaddr *addr);
int rdmareg_cm_bind(struct rdma_cm_id *id, const struct sockaddr *addr,
		    struct rdmareg_error *err);

void rdmareg_cm_local(const struct rdma_cm_id *id,
		      struct rdmareg_sockaddr *addr);
void rdmareg_cm_peer(const struct rdma_cm_id *id,
		     struct rdmareg_sockaddr *addr);

#endif
