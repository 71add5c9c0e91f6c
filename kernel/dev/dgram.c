// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctl that makes a dgram, and who may use which Q_Key. */
#include <linux/capability.h>

#include "endpoint.h"

#define CONTROLLED_QKEY BIT(31)

int rdmareg_qkey_check(u32 qkey, struct rdmareg_error *err)
{
	if (qkey & CONTROLLED_QKEY && !capable(CAP_NET_RAW))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_CONTROLLED_QKEY,
					  qkey);
	return 0;
}

int rdmareg_ioctl_dgram_create(struct rdmareg_call *call)
{
	struct rdmareg_domain *domain = call->target.object;
	struct rdmareg_ioc_dgram_create *cmd = call->cmd;
	struct rdmareg_endpoint_attr attr = {
		.queue = cmd->queue,
		.port = cmd->port,
		.qkey = cmd->qkey,
	};
	struct rdmareg_dgram *dgram;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_qkey_check(cmd->qkey, &call->err);
	if (ret)
		return ret;
	ret = rdmareg_handle_reserve(call, &rdmareg_dgram_kind, domain,
				     &cmd->out_handle);
	if (ret)
		return ret;
	attr.notify = rdmareg_handle_notify(call);
	dgram = rdmareg_dgram_create(domain, &attr, &call->err);
	return rdmareg_handle_fill(call, dgram);
}
