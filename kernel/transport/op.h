/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_OP_H
#define RDMAREG_TRANSPORT_OP_H

#include <linux/rdmareg.h>
#include <linux/sockptr.h>

#include "buffer.h"

struct rdmareg_endpoint;

#define RDMAREG_OP_BIT(name) BIT(RDMAREG_OP_##name)
#define RDMAREG_OPS_ATOMIC \
	(RDMAREG_OP_BIT(FETCH_ADD) | RDMAREG_OP_BIT(COMPARE_SWAP))

/* The fields of an operation that not every opcode uses. */
enum rdmareg_op_field {
	RDMAREG_FIELD_REGION = BIT(0),
	RDMAREG_FIELD_ADDRESS = BIT(1),
	RDMAREG_FIELD_DATA = BIT(2),
	RDMAREG_FIELD_LENGTH = BIT(3),
	RDMAREG_FIELD_OFFSET = BIT(4),
	RDMAREG_FIELD_REMOTE = BIT(5),
	RDMAREG_FIELD_OPERAND = BIT(6),
	RDMAREG_FIELD_SWAP = BIT(7),
	RDMAREG_FIELD_RECEIVER = BIT(8),
};

/* An operation as the device sees it, and what it holds until it completes. */
struct rdmareg_work {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
		struct ib_ud_wr ud;
	};
	struct ib_sge sge;
	struct rdmareg_region *region;
	struct rdmareg_address *address;
	struct rdmareg_buffer buffer; /* a message, or an atomic's result */
	bool buffer_lent;
};

/*
 * Checks the flags, the opcode, and which fields are set. It does not look at
 * the three pointers, which may yet have to be looked up: @pointers names those
 * that were given.
 */
int rdmareg_op_check(const struct rdmareg_endpoint *ep,
		     const struct rdmareg_op *op, unsigned int pointers,
		     struct rdmareg_error *err);

/*
 * Turns a checked operation into a work request. @work takes over the references
 * to its region and address, even on failure.
 */
int rdmareg_work_prepare(struct rdmareg_work *work,
			 const struct rdmareg_endpoint *ep,
			 const struct rdmareg_op *op, sockptr_t data,
			 struct rdmareg_error *err);

/* Drops what @work holds, and takes its buffer back. Any context. */
void rdmareg_work_release(struct rdmareg_work *work, struct ib_device *device);

#endif
