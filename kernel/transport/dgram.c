// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A dgram: its UD QP, and the exported calls. endpoint-types.h has the locks. */
#include "../base/device.h"
#include "../base/error.h"
#include "dgram.h"
#include "op-array.h"
#include "port.h"

#define DGRAM_LINGER_MS 1000

static_assert(offsetof(struct rdmareg_dgram, ep) == 0);

/*
 * Datagrams that were submitted before a close are still sent. They wait for no peer,
 * so this is quick. It also keeps rxe in Linux 6.1 from flushing a send while it
 * completes that send, which it would then report twice.
 */
static void dgram_finish_sends(struct rdmareg_endpoint *ep)
{
	rdmareg_endpoint_linger(ep, DGRAM_LINGER_MS);
}

static const struct rdmareg_endpoint_ops dgram_ops = {
	.type = RDMAREG_TYPE_DGRAM,
	.before_drain = dgram_finish_sends,
	.destroy = rdmareg_endpoint_destroy_qp,
};

static int dgram_modify_qp(struct rdmareg_endpoint *ep, enum ib_qp_state state,
			   int mask, struct rdmareg_error *err)
{
	struct ib_qp_attr attr = {
		.qp_state = state,
		.port_num = ep->port,
		.qkey = ep->qkey,
	};
	int ret = ib_modify_qp(ep->qp, &attr, IB_QP_STATE | mask);

	return ret ? rdmareg_fail_device(err, ret) : 0;
}

static int dgram_start(struct rdmareg_endpoint *ep, struct rdmareg_error *err)
{
	int ret;

	ret = rdmareg_endpoint_create_qp(ep, rdmareg_endpoint_qp_event, err);
	if (!ret)
		ret = dgram_modify_qp(ep, IB_QPS_INIT,
				      IB_QP_PKEY_INDEX | IB_QP_PORT |
					      IB_QP_QKEY,
				      err);
	if (!ret)
		ret = rdmareg_receive_start(ep, err);
	if (!ret)
		ret = dgram_modify_qp(ep, IB_QPS_RTR, 0, err);
	if (!ret)
		ret = dgram_modify_qp(ep, IB_QPS_RTS, IB_QP_SQ_PSN, err);
	if (ret)
		return ret;
	rdmareg_send_open(ep);
	return rdmareg_endpoint_add(ep, err);
}

/* Checks *@port, turns 0 into the first port, and returns its MTU. */
static int dgram_port_mtu(struct rdmareg_domain *domain, u32 *port,
			  struct rdmareg_error *err)
{
	struct ib_device *device = domain->device;
	int ret;

	ret = rdmareg_device_port(device, port, err);
	if (ret)
		return ret;
	if (!rdma_ib_or_roce(device, *port))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);
	return rdmareg_port_mtu(domain, *port, err);
}

struct rdmareg_dgram *
rdmareg_dgram_create(struct rdmareg_domain *domain,
		     const struct rdmareg_endpoint_attr *attr,
		     struct rdmareg_error *err)
{
	static const struct rdmareg_endpoint_attr defaults;
	struct rdmareg_dgram *dgram;
	int mtu, ret;
	u32 port;

	attr = attr ?: &defaults;
	if (attr->src || attr->queue.tos)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	port = attr->port;
	mtu = dgram_port_mtu(domain, &port, err);
	if (mtu < 0)
		return ERR_PTR(mtu);
	dgram = rdmareg_endpoint_create(sizeof(*dgram), &dgram_ops, domain,
					attr, mtu, err);
	if (IS_ERR(dgram))
		return dgram;
	dgram->ep.port = port;
	dgram->ep.qkey = attr->qkey;
	dgram->ep.opcodes = RDMAREG_OP_BIT(SEND);

	mutex_lock(&dgram->ep.stop_lock);
	ret = dgram_start(&dgram->ep, err);
	mutex_unlock(&dgram->ep.stop_lock);
	if (ret) {
		rdmareg_dgram_destroy(dgram);
		return ERR_PTR(ret);
	}
	return dgram;
}
EXPORT_SYMBOL_GPL(rdmareg_dgram_create);

int rdmareg_dgram_submit(struct rdmareg_dgram *dgram,
			 const struct rdmareg_op *ops, unsigned int count,
			 struct rdmareg_error *err)
{
	return rdmareg_submit_array(&dgram->ep, ops, count, err);
}
EXPORT_SYMBOL_GPL(rdmareg_dgram_submit);

int rdmareg_dgram_reap(struct rdmareg_dgram *dgram,
		       struct rdmareg_completion *completions, unsigned int min,
		       unsigned int max, int timeout_ms,
		       struct rdmareg_error *err)
{
	return rdmareg_reap_array(&dgram->ep, completions, min, max, timeout_ms,
				  err);
}
EXPORT_SYMBOL_GPL(rdmareg_dgram_reap);

int rdmareg_dgram_receive(struct rdmareg_dgram *dgram, void *buf, size_t size,
			  struct rdmareg_sender *sender, int timeout_ms,
			  struct rdmareg_error *err)
{
	return rdmareg_receive(&dgram->ep, KERNEL_SOCKPTR(buf), size, sender,
			       timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_dgram_receive);

void rdmareg_dgram_shutdown(struct rdmareg_dgram *dgram)
{
	rdmareg_endpoint_shutdown(&dgram->ep);
}
EXPORT_SYMBOL_GPL(rdmareg_dgram_shutdown);

void rdmareg_dgram_destroy(struct rdmareg_dgram *dgram)
{
	if (dgram)
		rdmareg_endpoint_destroy(&dgram->ep);
}
EXPORT_SYMBOL_GPL(rdmareg_dgram_destroy);

void rdmareg_dgram_query(struct rdmareg_dgram *dgram,
			 struct rdmareg_endpoint_info *info)
{
	rdmareg_endpoint_query(&dgram->ep, info);
}
EXPORT_SYMBOL_GPL(rdmareg_dgram_query);
