// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The public calls on datagram endpoints. endpoint.c and queue.c own the state.
 */
#include "endpoint.h"

static struct rr_endpoint *ep_of(struct rdmareg_dgram *dgram)
{
	return dgram ? &dgram->ep : NULL;
}

static struct rdmareg_dgram *create(struct rdmareg_domain *domain,
				    const struct rdmareg_endpoint_attr *attr)
{
	struct rdmareg_ioc_dgram_create cmd = {
		.queue = attr->queue,
		.port = attr->port,
		.qkey = attr->qkey,
	};

	if (attr->src) {
		rr_fail(RDMAREG_CAUSE_RESERVED, 0, 0);
		return NULL;
	}
	return rr_endpoint_create(domain, RDMAREG_IOC_DGRAM_CREATE, &cmd.hdr,
				  sizeof(cmd), &cmd.out_handle, attr->context);
}

struct rdmareg_dgram *
rdmareg_dgram_open(struct rdmareg_domain *domain,
		   const struct rdmareg_endpoint_attr *attr)
{
	struct rdmareg_dgram *dgram = NULL;
	struct rdmareg_endpoint_attr copy;

	if (!rr_endpoint_attr(&copy, attr))
		dgram = create(domain, &copy);
	if (!dgram)
		rr_cannot("open a dgram on %s", rr_device(domain));
	return dgram;
}

int rdmareg_dgram_shutdown(struct rdmareg_dgram *dgram)
{
	return rr_endpoint_shutdown(ep_of(dgram), "dgram");
}

void rdmareg_dgram_close(struct rdmareg_dgram *dgram)
{
	rr_endpoint_close(ep_of(dgram));
}

int rdmareg_dgram_query(struct rdmareg_dgram *dgram,
			struct rdmareg_endpoint_info *info, size_t size)
{
	return rr_endpoint_query(ep_of(dgram), "dgram", info, size);
}

int rdmareg_dgram_submit(struct rdmareg_dgram *dgram,
			 const struct rdmareg_op *ops, unsigned int count)
{
	return rr_endpoint_submit(ep_of(dgram), "dgram", ops, count);
}

int rdmareg_dgram_reap(struct rdmareg_dgram *dgram,
		       struct rdmareg_completion *completions, unsigned int min,
		       unsigned int max, int timeout_ms)
{
	return rr_endpoint_reap(ep_of(dgram), "dgram", completions, min, max,
				timeout_ms);
}

int rdmareg_dgram_send(struct rdmareg_dgram *dgram,
		       struct rdmareg_address *address, uint32_t qpn,
		       uint32_t qkey, const void *data, size_t length,
		       int timeout_ms)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.address = address,
		.qpn = qpn,
		.qkey = qkey,
		.data = data,
	};

	if (rr_op_set_length(&op, length) ||
	    rr_queue_run(ep_of(dgram), &op, NULL, timeout_ms))
		return rr_cannot("send %zu bytes to QP %u with Q_Key 0x%x on %s",
				 length, qpn, qkey, rr_device_of(ep_of(dgram)));
	return 0;
}

int rdmareg_dgram_receive(struct rdmareg_dgram *dgram, void *buf, size_t size,
			  struct rdmareg_sender *sender, int timeout_ms)
{
	return rr_endpoint_receive(ep_of(dgram), "dgram", buf, size, sender,
				   timeout_ms);
}
