// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Conns and dgrams as handles, and the ioctls that they share with listeners. */
#include "../transport/listener.h"
#include "endpoint.h"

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

const struct rdmareg_kind rdmareg_conn_kind = {
	.type = RDMAREG_TYPE_CONN,
	.get = endpoint_get,
	.put = endpoint_put,
	.usage = endpoint_usage,
	.close = endpoint_close,
	.events = endpoint_events,
};

const struct rdmareg_kind rdmareg_dgram_kind = {
	.type = RDMAREG_TYPE_DGRAM,
	.get = endpoint_get,
	.put = endpoint_put,
	.usage = endpoint_usage,
	.close = endpoint_close,
	.events = endpoint_events,
};

static bool names_listener(const struct rdmareg_call *call)
{
	return call->target.kind->type == RDMAREG_TYPE_LISTENER;
}

/* The handle table knows only of objects that have a domain. */
static bool removed(const struct rdmareg_call *call)
{
	return names_listener(call) &&
	       rdmareg_listener_removed(call->target.object);
}

int rdmareg_ioctl_shutdown(struct rdmareg_call *call)
{
	if (removed(call))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_DEVICE_REMOVED);
	if (names_listener(call))
		rdmareg_listener_shutdown(call->target.object);
	else
		rdmareg_endpoint_shutdown(call->target.object);
	return 0;
}

int rdmareg_ioctl_query_endpoint(struct rdmareg_call *call)
{
	struct rdmareg_endpoint_info info;

	if (removed(call))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_DEVICE_REMOVED);
	if (names_listener(call))
		rdmareg_listener_query(call->target.object, &info);
	else
		rdmareg_endpoint_query(call->target.object, &info);
	return rdmareg_query_reply(call, &info, sizeof(info),
				   offsetofend(typeof(info), reserved));
}
