// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls that create, end and query endpoints: listeners, conns and dgrams. */
#include <linux/capability.h>
#include <linux/nsproxy.h>

#include "../transport/endpoint.h"
#include "../transport/listener.h"
#include "handlers.h"

#define CONTROLLED_QKEY BIT(31)

static void endpoint_get(void *ep)
{
	rdmareg_endpoint_get(ep);
}

static void endpoint_put(void *ep)
{
	rdmareg_endpoint_put(ep);
}

static void endpoint_usage(void *object, struct rdmareg_usage *usage)
{
	const struct rdmareg_endpoint *ep = object;

	usage->charged += ep->charge.bytes;
}

static void endpoint_close(void *ep)
{
	rdmareg_endpoint_close(ep);
}

static u32 endpoint_events(void *ep)
{
	return rdmareg_endpoint_events(ep);
}

/* A conn and a dgram both start with a struct rdmareg_endpoint. */
static const struct rdmareg_kind rdmareg_conn_kind = {
	.type = RDMAREG_TYPE_CONN,
	.get = endpoint_get,
	.put = endpoint_put,
	.usage = endpoint_usage,
	.close = endpoint_close,
	.events = endpoint_events,
};

static const struct rdmareg_kind rdmareg_dgram_kind = {
	.type = RDMAREG_TYPE_DGRAM,
	.get = endpoint_get,
	.put = endpoint_put,
	.usage = endpoint_usage,
	.close = endpoint_close,
	.events = endpoint_events,
};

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
	ret = rdmareg_call_reserve(call, &listener_kind, NULL,
				   &cmd->out_handle);
	if (ret)
		return ret;
	attr.notify = rdmareg_call_notify(call);
	listener = rdmareg_listener_create(local, &attr, &call->err);
	ret = rdmareg_call_fill(call, listener);
	if (ret)
		return ret;

	/*
	 * Connection requests arrive in rdma_cm's worker, where no user can be
	 * charged. So charge now for the listening id and a full backlog.
	 */
	rdmareg_listener_query(listener, &info);
	return rdmareg_call_charge(call, (1 + info.depth) * RDMAREG_COST_CM_ID);
}

int rdmareg_ioctl_accept(struct rdmareg_call *call)
{
	struct rdmareg_domain *domain = call->target.object;
	struct rdmareg_ioc_accept *cmd = call->cmd;
	struct rdmareg_endpoint_attr attr = { .queue = cmd->queue };
	struct rdmareg_ref listener;
	struct rdmareg_conn *conn;
	int ret;

	if (memchr_inv(cmd->queue.reserved, 0, sizeof(cmd->queue.reserved)))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_call_get_from(call, cmd->listener_fd, cmd->listener,
				    RDMAREG_TYPE_BIT(LISTENER), &listener);
	if (ret)
		return ret;
	ret = rdmareg_call_reserve(call, &rdmareg_conn_kind, domain,
				   &cmd->out_handle);
	if (!ret) {
		attr.notify = rdmareg_call_notify(call);
		conn = rdmareg_conn_accept(domain, listener.object, &attr,
					   cmd->timeout_ms, &call->err);
		ret = rdmareg_call_fill(call, conn);
	}
	rdmareg_ref_put(&listener);
	return ret;
}

int rdmareg_ioctl_connect(struct rdmareg_call *call)
{
	struct rdmareg_domain *domain = call->target.object;
	struct rdmareg_ioc_connect *cmd = call->cmd;
	struct rdmareg_endpoint_attr attr = {
		.queue = cmd->queue,
		.src = rdmareg_sockaddr(&cmd->src),
	};
	struct rdmareg_conn *conn;
	int ret;

	ret = rdmareg_call_reserve(call, &rdmareg_conn_kind, domain,
				   &cmd->out_handle);
	if (ret)
		return ret;
	attr.notify = rdmareg_call_notify(call);
	conn = rdmareg_conn_connect(domain, rdmareg_sockaddr(&cmd->dst), &attr,
				    cmd->timeout_ms, &call->err);
	return rdmareg_call_fill(call, conn);
}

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
	ret = rdmareg_call_reserve(call, &rdmareg_dgram_kind, domain,
				   &cmd->out_handle);
	if (ret)
		return ret;
	attr.notify = rdmareg_call_notify(call);
	dgram = rdmareg_dgram_create(domain, &attr, &call->err);
	return rdmareg_call_fill(call, dgram);
}

static bool target_is_listener(const struct rdmareg_call *call)
{
	return call->target.kind->type == RDMAREG_TYPE_LISTENER;
}

/*
 * A listener has no domain, so the handle table does not notice its device's removal.
 */
static bool target_listener_removed(const struct rdmareg_call *call)
{
	return target_is_listener(call) &&
	       rdmareg_listener_removed(call->target.object);
}

int rdmareg_ioctl_shutdown(struct rdmareg_call *call)
{
	if (target_listener_removed(call))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_DEVICE_REMOVED);
	if (target_is_listener(call))
		rdmareg_listener_shutdown(call->target.object);
	else
		rdmareg_endpoint_shutdown(call->target.object);
	return 0;
}

int rdmareg_ioctl_query_endpoint(struct rdmareg_call *call)
{
	struct rdmareg_endpoint_info info;

	if (target_listener_removed(call))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_DEVICE_REMOVED);
	if (target_is_listener(call))
		rdmareg_listener_query(call->target.object, &info);
	else
		rdmareg_endpoint_query(call->target.object, &info);
	return rdmareg_call_reply(call, &info, sizeof(info),
				  offsetofend(typeof(info), reserved));
}

int rdmareg_ioctl_ready(struct rdmareg_call *call)
{
	struct rdmareg_ioc_ready *cmd = call->cmd;
	u32 max = min_t(u32, cmd->events.count, RDMAREG_MAX_ENDPOINTS);
	struct rdmareg_ioc_event *events;
	int ret;
	u32 i;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_array_check(&cmd->events, sizeof(*events), &call->err);
	if (ret)
		return ret;
	events = kmalloc_array(max, sizeof(*events), GFP_KERNEL);
	if (!events)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_NO_MEMORY);

	cmd->out_count = rdmareg_handles_ready(&call->file->handles, events,
					       max, true);
	for (i = 0; i < cmd->out_count && !ret; i++)
		ret = rdmareg_array_write(&cmd->events, i, &events[i],
					  sizeof(*events), &call->err);
	kfree(events);
	return ret;
}
