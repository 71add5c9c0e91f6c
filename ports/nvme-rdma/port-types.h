/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The types of the members that the port adds to the driver's structs. */
#ifndef NVME_RDMA_PORT_TYPES_H
#define NVME_RDMA_PORT_TYPES_H

#include <linux/rdmareg.h>

/*
 * The driver's own flag says only whether a queue's Connect has succeeded. But the
 * Connect has a key too, so a queue must be stopped even if it never became live.
 */
enum nvme_rdma_phase {
	NVME_RDMA_STOPPED, /* no key is live, and no completion is to come */
	NVME_RDMA_OPEN,
	NVME_RDMA_DRAINED, /* the QP is drained, but keys may still be live */
};

#endif
