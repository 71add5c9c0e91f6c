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

static void endpoint_close(void *ep)
{
	rdmareg_endpoint_close(ep);
}

static bool endpoint_ready(void *ep)
{
	return rdmareg_endpoint_ready(ep);
}

const struct rdmareg_kind rdmareg_conn_kind = {
	.type = RDMAREG_TYPE_CONN,
	.get = endpoint_get,
	.put = endpoint_put,
	.close = endpoint_close,
	.ready = endpoint_ready,
};

const struct rdmareg_kind rdmareg_dgram_kind = {
	.type = RDMAREG_TYPE_DGRAM,
	.get = endpoint_get,
	.put = endpoint_put,
	.close = endpoint_close,
	.ready = endpoint_ready,
};

int rdmareg_ioctl_shutdown(struct rdmareg_call *call)
{
	void *object = call->target.object;

	if (call->target.kind->type != RDMAREG_TYPE_LISTENER)
		rdmareg_endpoint_shutdown(object);
	else if (rdmareg_listener_removed(object))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_DEVICE_REMOVED);
	else
		rdmareg_listener_shutdown(object);
	return 0;
}

int rdmareg_ioctl_query_endpoint(struct rdmareg_call *call)
{
	void *object = call->target.object;
	struct rdmareg_endpoint_info info;

	if (call->target.kind->type != RDMAREG_TYPE_LISTENER)
		rdmareg_endpoint_query(object, &info);
	else if (rdmareg_listener_removed(object))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_DEVICE_REMOVED);
	else
		rdmareg_listener_query(object, &info);
	return rdmareg_query_reply(call, &info, sizeof(info),
				   offsetofend(typeof(info), reserved));
}
