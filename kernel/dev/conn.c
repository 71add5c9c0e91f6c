// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls that make a conn. */
#include <linux/file.h>

#include "endpoint.h"

/* Holds the listener and not its file, whose last close must end the wait. */
static int find_listener(struct rdmareg_call *call, int fd, u32 id,
			 struct rdmareg_ref *ref)
{
	struct rdmareg_file *file = call->file;
	struct file *filp = NULL;
	int ret;

	if (fd != -1) {
		filp = fget(fd);
		if (!filp)
			return rdmareg_fail_value(&call->err,
						  RDMAREG_CAUSE_WRONG_TYPE,
						  (u32)fd);
		file = rdmareg_file_of(filp, fd, &call->err);
	}
	ret = PTR_ERR_OR_ZERO(file);
	if (!ret)
		ret = rdmareg_handle_get(file, id, RDMAREG_TYPE_BIT(LISTENER),
					 ref, &call->err);
	if (filp)
		fput(filp);
	return ret;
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
	ret = find_listener(call, cmd->listener_fd, cmd->listener, &listener);
	if (ret)
		return ret;
	ret = rdmareg_handle_reserve(call, &rdmareg_conn_kind, domain,
				     &cmd->out_handle);
	if (!ret) {
		attr.notify = rdmareg_handle_notify(call);
		conn = rdmareg_conn_accept(domain, listener.object, &attr,
					   cmd->timeout_ms, &call->err);
		ret = rdmareg_handle_fill(call, conn);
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

	ret = rdmareg_handle_reserve(call, &rdmareg_conn_kind, domain,
				     &cmd->out_handle);
	if (ret)
		return ret;
	attr.notify = rdmareg_handle_notify(call);
	conn = rdmareg_conn_connect(domain, rdmareg_sockaddr(&cmd->dst), &attr,
				    cmd->timeout_ms, &call->err);
	return rdmareg_handle_fill(call, conn);
}
