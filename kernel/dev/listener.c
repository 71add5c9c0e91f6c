// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Listeners as handles. */
#include <linux/nsproxy.h>

#include "../transport/listener.h"
#include "endpoint.h"

static void listener_get(void *listener)
{
	rdmareg_listener_get(listener);
}

static void listener_put(void *listener)
{
	rdmareg_listener_put(listener);
}

static void listener_close(void *listener)
{
	rdmareg_listener_shutdown(listener);
}

static u32 listener_events(void *listener)
{
	return rdmareg_listener_events(listener);
}

static const struct rdmareg_kind listener_kind = {
	.type = RDMAREG_TYPE_LISTENER,
	.get = listener_get,
	.put = listener_put,
	.close = listener_close,
	.events = listener_events,
};

int rdmareg_ioctl_listen(struct rdmareg_call *call)
{
	struct rdmareg_ioc_listen *cmd = call->cmd;
	const struct sockaddr *local = (const struct sockaddr *)&cmd->local;
	struct rdmareg_listener_attr attr = {
		.net = current->nsproxy->net_ns,
		.backlog = cmd->backlog,
		.tos = cmd->tos,
	};
	struct rdmareg_endpoint_info info;
	struct rdmareg_listener *listener;
	int ret;

	if (memchr_inv(cmd->reserved, 0, sizeof(cmd->reserved)))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_handle_reserve(call, &listener_kind, NULL,
				     &cmd->out_handle);
	if (ret)
		return ret;
	attr.notify = rdmareg_handle_notify(call);
	listener = rdmareg_listener_create(local, &attr, &call->err);
	ret = rdmareg_handle_fill(call, listener);
	if (ret)
		return ret;

	/* Requests arrive in no process's context, so they are paid for now. */
	rdmareg_listener_query(listener, &info);
	return rdmareg_handle_charge(call,
				     (1 + info.depth) * RDMAREG_COST_CM_ID);
}
