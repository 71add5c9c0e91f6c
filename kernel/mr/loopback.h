/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_LOOPBACK_H
#define RDMAREG_MR_LOOPBACK_H

#include <rdma/ib_verbs.h>

/* Returns a GID for rdma_put_gid_attr(), or NULL if @device has none. */
const struct ib_gid_attr *rdmareg_loopback_gid(struct ib_device *device);
/* Brings a new RC QP to RTS, with itself as its peer and no access rights. */
int rdmareg_loopback_connect(struct ib_qp *qp, const struct ib_gid_attr *gid);

#endif
