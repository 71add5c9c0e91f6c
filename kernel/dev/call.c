// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A "call" is one ioctl in progress. These helpers let its handler create handles and
 * answer queries.
 */
#include <linux/file.h>

#include "../base/domain.h"
#include "call.h"

static struct rdmareg_handle *rdmareg_call_newest(struct rdmareg_call *call)
{
	return list_first_entry(&call->reserved, struct rdmareg_handle, node);
}

int rdmareg_call_reserve(struct rdmareg_call *call,
			 const struct rdmareg_kind *kind,
			 struct rdmareg_domain *domain, u32 *id)
{
	struct rdmareg_handle *handle;

	handle = rdmareg_handle_reserve(&call->file->handles, kind, domain,
					&call->err);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	list_add(&handle->node, &call->reserved);
	*id = handle->id;
	return 0;
}

int rdmareg_call_charge(struct rdmareg_call *call, size_t bytes)
{
	struct rdmareg_handle *handle = rdmareg_call_newest(call);

	if (handle->domain)
		return rdmareg_domain_charge(handle->domain, &handle->charge,
					     bytes, &call->err);
	return rdmareg_charge_memory(&handle->charge, call->file->account,
				     bytes, &call->err);
}

int rdmareg_call_fill(struct rdmareg_call *call, void *object)
{
	if (IS_ERR(object))
		return PTR_ERR(object);
	rdmareg_call_newest(call)->ref.object = object;
	return 0;
}

struct rdmareg_notify rdmareg_call_notify(struct rdmareg_call *call)
{
	return (struct rdmareg_notify){
		.fn = rdmareg_ready_add,
		.context = &rdmareg_call_newest(call)->ready,
	};
}

int rdmareg_call_get_from(struct rdmareg_call *call, int fd, u32 id,
			  unsigned int types, struct rdmareg_ref *ref)
{
	struct file *filp = fd == -1 ? get_file(call->filp) : fget(fd);
	struct rdmareg_file *file = NULL;
	int ret;

	if (filp && filp->f_op == call->filp->f_op)
		file = filp->private_data;
	if (!file)
		ret = rdmareg_fail_value(&call->err, RDMAREG_CAUSE_WRONG_TYPE,
					 (u32)fd);
	else if (file->mm != current->mm)
		ret = rdmareg_fail(&call->err, RDMAREG_CAUSE_OTHER_PROCESS);
	else
		ret = rdmareg_handle_get(&file->handles, id, types, ref,
					 &call->err);
	if (filp)
		fput(filp);
	return ret;
}

int rdmareg_call_reply(struct rdmareg_call *call, const void *info, size_t size,
		       size_t min_size)
{
	const struct rdmareg_ioc_query *cmd = call->cmd;
	int ret;

	ret = rdmareg_array_check(&cmd->info, min_size, &call->err);
	if (ret)
		return ret;
	if (!cmd->info.count)
		return rdmareg_fail_limit(&call->err, RDMAREG_CAUSE_BUFFER_SIZE,
					  size, 0);
	return rdmareg_array_write(&cmd->info, 0, info, size, &call->err);
}
