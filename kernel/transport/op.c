// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checking one operation, and building its work request. The caller owns the send
 * queue entry, so this file takes no lock.
 */
#include <linux/overflow.h>

#include "../ah/stale.h"
#include "../base/device.h"
#include "../base/error.h"
#include "../mr/region.h"
#include "op.h"

static unsigned int fields_used(const struct rdmareg_endpoint *ep,
				enum rdmareg_opcode opcode)
{
	switch (opcode) {
	case RDMAREG_OP_READ:
	case RDMAREG_OP_WRITE:
		return RDMAREG_FIELD_REGION | RDMAREG_FIELD_OFFSET |
		       RDMAREG_FIELD_LENGTH | RDMAREG_FIELD_REMOTE;
	case RDMAREG_OP_FETCH_ADD:
		return RDMAREG_FIELD_REMOTE | RDMAREG_FIELD_OPERAND;
	case RDMAREG_OP_COMPARE_SWAP:
		return RDMAREG_FIELD_REMOTE | RDMAREG_FIELD_OPERAND |
		       RDMAREG_FIELD_SWAP;
	case RDMAREG_OP_SEND:
		if (rdmareg_endpoint_is_dgram(ep))
			return RDMAREG_FIELD_DATA | RDMAREG_FIELD_LENGTH |
			       RDMAREG_FIELD_ADDRESS | RDMAREG_FIELD_RECEIVER;
		return RDMAREG_FIELD_DATA | RDMAREG_FIELD_LENGTH;
	}
	return 0;
}

static unsigned int scalar_fields_set(const struct rdmareg_op *op)
{
	return (op->length ? RDMAREG_FIELD_LENGTH : 0) |
	       (op->offset ? RDMAREG_FIELD_OFFSET : 0) |
	       (op->remote_addr || op->rkey ? RDMAREG_FIELD_REMOTE : 0) |
	       (op->operand ? RDMAREG_FIELD_OPERAND : 0) |
	       (op->swap ? RDMAREG_FIELD_SWAP : 0) |
	       (op->qpn || op->qkey ? RDMAREG_FIELD_RECEIVER : 0);
}

int rdmareg_op_check(const struct rdmareg_endpoint *ep,
		     const struct rdmareg_op *op, unsigned int pointers,
		     struct rdmareg_error *err)
{
	unsigned int used = fields_used(ep, op->opcode);
	unsigned int needed = RDMAREG_FIELD_REGION | RDMAREG_FIELD_ADDRESS;

	if (op->flags)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_UNKNOWN_FLAG,
					  op->flags);
	if (!used || !(ep->opcodes & BIT(op->opcode)))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_OPCODE,
					  op->opcode);
	if ((pointers | scalar_fields_set(op)) & ~used)
		return rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	if (op->length)
		needed |= RDMAREG_FIELD_DATA;
	if (used & needed & ~pointers)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	return 0;
}

static int check_read_target(const struct rdmareg_endpoint *ep,
			     const struct rdmareg_op *op,
			     struct rdmareg_error *err)
{
	unsigned int access = op->region->access;

	/*
	 * An empty read writes nothing locally, so it needs no access rights. On
	 * iWARP, callers use one to learn that their earlier writes have been placed.
	 */
	if (ep->iwarp && !op->length)
		return 0;
	if (!(access & RDMAREG_ACCESS_LOCAL_WRITE))
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_LOCAL_WRITE);
	/* iWARP places a read response as it would a write by the peer. */
	if (ep->iwarp && !(access & RDMAREG_ACCESS_REMOTE_WRITE))
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_REMOTE_WRITE);
	return 0;
}

static int check_transfer(const struct rdmareg_endpoint *ep,
			  const struct rdmareg_op *op,
			  struct rdmareg_error *err)
{
	const struct rdmareg_region *region = op->region;
	u64 end;
	int ret;

	if (region->domain != ep->domain)
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DOMAIN);
	if (rdmareg_region_revoking(region))
		return rdmareg_region_check_live(region, err);
	if (op->opcode == RDMAREG_OP_READ) {
		ret = check_read_target(ep, op, err);
		if (ret)
			return ret;
	}
	if (check_add_overflow(op->offset, (u64)op->length, &end))
		end = U64_MAX;
	if (end > region->length)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_OUT_OF_BOUNDS, end,
					  region->length);
	if (op->length > ep->max_transfer)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_MESSAGE_SIZE,
					  op->length, ep->max_transfer);
	if (op->length && op->length - 1 > U64_MAX - op->remote_addr)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_WRAPS,
					  op->remote_addr);
	return 0;
}

static int prepare_transfer(struct rdmareg_prepared_op *prepared,
			    const struct rdmareg_endpoint *ep,
			    const struct rdmareg_op *op,
			    struct rdmareg_error *err)
{
	int ret = check_transfer(ep, op, err);

	if (ret)
		return ret;
	prepared->rdma = (struct ib_rdma_wr){
		.wr.opcode = op->opcode == RDMAREG_OP_READ ? IB_WR_RDMA_READ :
							     IB_WR_RDMA_WRITE,
		.remote_addr = op->remote_addr,
		.rkey = op->rkey,
	};
	prepared->sge = (struct ib_sge){
		.addr = op->region->iova + op->offset,
		.length = op->length,
		.lkey = op->region->lkey,
	};
	return 0;
}

static void op_use_buffer(struct rdmareg_prepared_op *prepared,
			  const struct rdmareg_domain *domain, u32 length)
{
	prepared->sge = rdmareg_buffer_sge(&prepared->buffer, domain->pd,
					   length);
	prepared->buffer_with_device = true;
	rdmareg_buffer_to_device(&prepared->buffer, domain->device);
}

static int prepare_atomic(struct rdmareg_prepared_op *prepared,
			  const struct rdmareg_endpoint *ep,
			  const struct rdmareg_op *op,
			  struct rdmareg_error *err)
{
	if (ep->domain->device->attrs.atomic_cap == IB_ATOMIC_NONE ||
	    rdmareg_has_quirk(ep->domain, RDMAREG_QUIRK_NO_KERNEL_ATOMICS))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_ATOMICS);
	if (!IS_ALIGNED(op->remote_addr, sizeof(u64)))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_MISALIGNED,
					  op->remote_addr);
	prepared->atomic = (struct ib_atomic_wr){
		.wr.opcode = op->opcode == RDMAREG_OP_FETCH_ADD ?
				     IB_WR_ATOMIC_FETCH_AND_ADD :
				     IB_WR_ATOMIC_CMP_AND_SWP,
		.remote_addr = op->remote_addr,
		.compare_add = op->operand,
		.swap = op->swap,
		.rkey = op->rkey,
	};
	op_use_buffer(prepared, ep->domain, sizeof(u64));
	return 0;
}

static int prepare_datagram(struct rdmareg_prepared_op *prepared,
			    const struct rdmareg_endpoint *ep,
			    const struct rdmareg_op *op,
			    struct rdmareg_error *err)
{
	const struct rdmareg_address *address = op->address;

	if (op->qpn > IB_QPN_MASK)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_QPN, op->qpn,
					  IB_QPN_MASK);
	if (address->domain != ep->domain)
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DOMAIN);
	if (address->path.attr.port != ep->port)
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DEVICE);
	if (rdmareg_address_stale(op->address))
		return rdmareg_fail(err, RDMAREG_CAUSE_STALE_ADDRESS);
	prepared->ud.ah = address->ah;
	prepared->ud.remote_qpn = op->qpn;
	prepared->ud.remote_qkey = op->qkey;
	return 0;
}

static int prepare_send(struct rdmareg_prepared_op *prepared,
			const struct rdmareg_endpoint *ep,
			const struct rdmareg_op *op, sockptr_t data,
			struct rdmareg_error *err)
{
	int ret;

	if (op->length > ep->max_message)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_MESSAGE_SIZE,
					  op->length, ep->max_message);
	prepared->ud = (struct ib_ud_wr){ .wr.opcode = IB_WR_SEND };
	if (op->address) {
		ret = prepare_datagram(prepared, ep, op, err);
		if (ret)
			return ret;
	}
	if (op->length &&
	    copy_from_sockptr(prepared->buffer.data, data, op->length))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_POINTER,
					  (unsigned long)data.user);
	op_use_buffer(prepared, ep->domain, op->length);
	return 0;
}

int rdmareg_op_prepare(struct rdmareg_prepared_op *prepared,
		       const struct rdmareg_endpoint *ep,
		       const struct rdmareg_op *op, sockptr_t data,
		       struct rdmareg_error *err)
{
	int ret;

	prepared->region = op->region;
	prepared->address = op->address;
	if (prepared->region) {
		atomic_inc(&prepared->region->lkey_users.count);
		/* Either a revocation sees this count, or check_transfer() sees the revocation. */
		smp_mb__after_atomic();
	}
	if (op->opcode == RDMAREG_OP_SEND)
		ret = prepare_send(prepared, ep, op, data, err);
	else if (BIT(op->opcode) & RDMAREG_OPS_ATOMIC)
		ret = prepare_atomic(prepared, ep, op, err);
	else
		ret = prepare_transfer(prepared, ep, op, err);
	if (ret)
		return ret;
	prepared->wr.sg_list = &prepared->sge;
	/*
	 * Leave out an SGE of length 0, which some devices take to mean 2 GiB. But an
	 * iWARP read request always carries the local buffer's key.
	 */
	prepared->wr.num_sge = prepared->sge.length ||
			       (ep->iwarp && op->opcode == RDMAREG_OP_READ);
	prepared->wr.send_flags = IB_SEND_SIGNALED;
	return 0;
}

void rdmareg_op_release(struct rdmareg_prepared_op *prepared,
			struct ib_device *device)
{
	if (prepared->buffer_with_device)
		rdmareg_buffer_to_cpu(&prepared->buffer, device);
	if (prepared->region)
		atomic_dec(&prepared->region->lkey_users.count);
	rdmareg_region_put_async(prepared->region);
	rdmareg_address_put(prepared->address);
	prepared->buffer_with_device = false;
	prepared->region = NULL;
	prepared->address = NULL;
}
