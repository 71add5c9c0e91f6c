// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Converts operations to their ioctl form, and makes the checks that the module
 * cannot make. No state.
 */
#include "endpoint.h"

static int check(const struct rr_endpoint *ep, const struct rdmareg_op *op)
{
	bool transfer = op->opcode == RDMAREG_OP_READ ||
			op->opcode == RDMAREG_OP_WRITE;
	bool send = op->opcode == RDMAREG_OP_SEND;

	if (op->reserved_ptr || op->reserved[0] || op->reserved[1])
		return rr_fail(RDMAREG_CAUSE_RESERVED, 0, 0);
	if (transfer && !ep->is_dgram && !op->region)
		return rr_missing("region");
	if (send && ep->is_dgram && !op->address)
		return rr_missing("address");
	if (send && op->length && !op->data)
		return rr_missing("data");

	/*
	 * Each domain numbers its handles by itself, so the module could take
	 * another domain's handle for an object of this one.
	 */
	if ((op->region && op->region->domain != ep->domain) ||
	    (op->address && op->address->domain != ep->domain))
		return rr_fail(RDMAREG_CAUSE_OTHER_DOMAIN, 0, 0);
	return 0;
}

/* Leaves the cookie zero, because queue.c puts its own value there. */
int rr_op_convert(const struct rr_endpoint *ep, const struct rdmareg_op *op,
		  struct rdmareg_ioc_op *out)
{
	*out = (struct rdmareg_ioc_op){
		.opcode = op->opcode,
		.flags = op->flags,
		.offset = op->offset,
		.data = (uintptr_t)op->data,
		.remote_addr = op->remote_addr,
		.operand = op->operand,
		.swap = op->swap,
		.length = op->length,
		.region = op->region ? op->region->handle : 0,
		.rkey = op->rkey,
		.address = op->address ? op->address->handle : 0,
		.qpn = op->qpn,
		.qkey = op->qkey,
	};
	return check(ep, op);
}

int rr_op_set_length(struct rdmareg_op *op, size_t length)
{
	op->length = length;
	if (op->length != length)
		return rr_fail(RDMAREG_CAUSE_MESSAGE_SIZE, length, UINT32_MAX);
	return 0;
}
