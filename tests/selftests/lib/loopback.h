/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_LOOPBACK_H
#define SELFTESTS_LOOPBACK_H

#include <stdbool.h>

#include <infiniband/verbs.h>

/* A libibverbs PD, with two RC QPs that are connected to each other. */
struct loopback {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp[2];
};

void loopback_open(struct loopback *loopback);
/* False if something, such as an MR, is left in the PD. */
bool loopback_close(struct loopback *loopback);
void loopback_reconnect(struct loopback *loopback);
/* The rxe of Linux 5.10 has no memory windows. */
bool loopback_has_windows(struct loopback *loopback);
/* An RDMA read or write. After a failure the QPs are replaced. */
enum ibv_wc_status loopback_transfer(struct loopback *loopback, bool write,
				     struct ibv_sge local, uint64_t iova,
				     uint32_t rkey);

#endif
