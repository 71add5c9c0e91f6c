// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls that take a handle of any of several types. */
#include "handlers.h"

int rdmareg_ioctl_destroy(struct rdmareg_call *call)
{
	const struct rdmareg_ioc *cmd = call->cmd;

	return rdmareg_handle_destroy(&call->file->handles, cmd->handle,
				      &call->err);
}

int rdmareg_ioctl_revoke(struct rdmareg_call *call)
{
	struct rdmareg_ended *ended = &call->file->handles.ended;
	const struct rdmareg_ioc *cmd = call->cmd;
	int ret;

	rdmareg_ended_mark(ended, cmd->handle);
	ret = call->target.kind->revoke(call->target.object, &call->err);
	if (call->target.kind->type == RDMAREG_TYPE_DOMAIN)
		rdmareg_ended_mark_all(ended);
	return ret;
}
