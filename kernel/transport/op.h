/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_OP_H
#define RDMAREG_TRANSPORT_OP_H

#include <linux/sockptr.h>

#include "endpoint-types.h"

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

/*
 * Checks the flags, the opcode, and which fields are set. An ioctl has yet to look up
 * the region, the AH and the data, so @op's pointers are not read. Instead @pointers
 * has the RDMAREG_FIELD_* flag of each that was given.
 */
int rdmareg_op_check(const struct rdmareg_endpoint *ep,
		     const struct rdmareg_op *op, unsigned int pointers,
		     struct rdmareg_error *err);

/*
 * Builds the work request of an operation that passed rdmareg_op_check(). @prepared
 * takes over the references to the region and the AH, even on failure.
 */
int rdmareg_op_prepare(struct rdmareg_prepared_op *prepared,
		       const struct rdmareg_endpoint *ep,
		       const struct rdmareg_op *op, sockptr_t data,
		       struct rdmareg_error *err);

/* Drops @prepared's references, and syncs its buffer for the CPU. Any context. */
void rdmareg_op_release(struct rdmareg_prepared_op *prepared,
			struct ib_device *device);

#endif
