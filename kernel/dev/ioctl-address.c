// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls for address handles (AHs). Several handles can refer to one cached AH. */
#include "../ah/cache.h"
#include "../ah/stale.h"
#include "handlers.h"

static void rdmareg_address_kind_get(void *address)
{
	rdmareg_address_get(address);
}

static void rdmareg_address_kind_put(void *address)
{
	rdmareg_address_put_sync(address);
}

static const struct rdmareg_kind rdmareg_address_kind = {
	.type = RDMAREG_TYPE_ADDRESS,
	.get = rdmareg_address_kind_get,
	.put = rdmareg_address_kind_put,
};

/* The handle is charged and not the AH, so that idle AHs cannot fill a cgroup. */
static int rdmareg_reserve_address(struct rdmareg_call *call, u32 *id)
{
	int ret = rdmareg_call_reserve(call, &rdmareg_address_kind,
				       call->target.object, id);

	return ret ?: rdmareg_call_charge(call, RDMAREG_COST_ADDRESS);
}

int rdmareg_ioctl_address_create(struct rdmareg_call *call)
{
	struct rdmareg_ioc_address_create *cmd = call->cmd;
	int ret = rdmareg_reserve_address(call, &cmd->out_handle);
	struct rdmareg_address *address;

	if (ret)
		return ret;
	address = rdmareg_address_create(call->target.object, &cmd->attr,
					 cmd->timeout_ms, &call->err);
	return rdmareg_call_fill(call, address);
}

int rdmareg_ioctl_address_resolve(struct rdmareg_call *call)
{
	struct rdmareg_ioc_address_resolve *cmd = call->cmd;
	int ret = rdmareg_reserve_address(call, &cmd->out_handle);
	struct rdmareg_address *address;

	if (ret)
		return ret;
	address = rdmareg_address_resolve(call->target.object,
					  rdmareg_sockaddr(&cmd->attr.dst),
					  &cmd->attr, cmd->timeout_ms,
					  &call->err);
	return rdmareg_call_fill(call, address);
}

int rdmareg_ioctl_address_reply(struct rdmareg_call *call)
{
	struct rdmareg_ioc_address_reply *cmd = call->cmd;
	int ret = rdmareg_reserve_address(call, &cmd->out_handle);
	struct rdmareg_address *address;

	if (ret)
		return ret;
	address = rdmareg_address_reply(call->target.object, &cmd->sender,
					cmd->timeout_ms, &call->err);
	return rdmareg_call_fill(call, address);
}

int rdmareg_ioctl_query_address(struct rdmareg_call *call)
{
	struct rdmareg_address_info info;

	rdmareg_ah_check(call->target.object); /* so that a changed route shows */
	rdmareg_address_query(call->target.object, &info);
	info.holders--; /* leave out this call's reference */
	return rdmareg_call_reply(call, &info, sizeof(info),
				  offsetofend(typeof(info), state));
}
