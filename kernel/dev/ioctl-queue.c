// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls that submit operations, reap completions and receive messages. */
#include "../transport/endpoint.h"
#include "handlers.h"

struct user_source {
	struct rdmareg_op_source source;
	struct rdmareg_handles *handles;
	const struct rdmareg_ioc_array *ops;
};

struct user_sink {
	struct rdmareg_completion_sink sink;
	const struct rdmareg_ioc_array *completions;
};

static int user_op_convert(const struct rdmareg_endpoint *ep,
			   const struct rdmareg_ioc_op *from,
			   struct rdmareg_op *op, struct rdmareg_error *err)
{
	unsigned int pointers = (from->region ? RDMAREG_FIELD_REGION : 0) |
				(from->address ? RDMAREG_FIELD_ADDRESS : 0) |
				(from->data ? RDMAREG_FIELD_DATA : 0);

	*op = (struct rdmareg_op){
		.cookie = from->cookie,
		.opcode = from->opcode,
		.flags = from->flags,
		.length = from->length,
		.offset = from->offset,
		.remote_addr = from->remote_addr,
		.operand = from->operand,
		.swap = from->swap,
		.rkey = from->rkey,
		.qpn = from->qpn,
		.qkey = from->qkey,
	};
	return rdmareg_op_check(ep, op, pointers, err) ?:
		       rdmareg_qkey_check(op->qkey, err);
}

static int user_fetch(struct rdmareg_op_source *source,
		      const struct rdmareg_endpoint *ep, unsigned int index,
		      struct rdmareg_op *op, sockptr_t *data,
		      struct rdmareg_error *err)
{
	struct user_source *user = container_of(source, struct user_source,
						source);
	struct rdmareg_ref ref = {};
	struct rdmareg_ioc_op from;
	int ret;

	ret = rdmareg_array_read(user->ops, index, &from, sizeof(from), err);
	if (ret)
		return ret;
	ret = user_op_convert(ep, &from, op, err);
	if (ret)
		return ret;
	*data = USER_SOCKPTR(u64_to_user_ptr(from.data));

	/* No operation has both a region and an AH. @op takes over the reference. */
	if (from.region) {
		ret = rdmareg_handle_get(user->handles, from.region,
					 RDMAREG_TYPE_BIT(REGION), &ref, err);
		op->region = ref.object;
	} else if (from.address) {
		ret = rdmareg_handle_get(user->handles, from.address,
					 RDMAREG_TYPE_BIT(ADDRESS), &ref, err);
		op->address = ref.object;
	}
	return ret;
}

int rdmareg_ioctl_submit(struct rdmareg_call *call)
{
	struct rdmareg_ioc_submit *cmd = call->cmd;
	struct user_source user = {
		.source.fetch = user_fetch,
		.handles = &call->file->handles,
		.ops = &cmd->ops,
	};
	int ret;

	ret = rdmareg_array_check(&cmd->ops,
				  offsetofend(struct rdmareg_ioc_op, qkey),
				  &call->err);
	if (ret)
		return ret;
	return rdmareg_submit(call->target.object, &user.source, cmd->ops.count,
			      &call->err);
}

static int user_store(struct rdmareg_completion_sink *sink, unsigned int index,
		      const struct rdmareg_completion *completion,
		      struct rdmareg_error *err)
{
	struct user_sink *user = container_of(sink, struct user_sink, sink);

	return rdmareg_array_write(user->completions, index, completion,
				   sizeof(*completion), err);
}

int rdmareg_ioctl_reap(struct rdmareg_call *call)
{
	struct rdmareg_ioc_reap *cmd = call->cmd;
	struct user_sink user = {
		.sink.store = user_store,
		.completions = &cmd->completions,
	};
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_array_check(&cmd->completions,
				  sizeof(struct rdmareg_completion),
				  &call->err);
	if (ret)
		return ret;
	call->restart = cmd->hdr.flags & RDMAREG_REAP_RESTART;
	ret = rdmareg_reap(call->target.object, &user.sink, cmd->min,
			   cmd->completions.count, cmd->timeout_ms, &call->err);
	if (ret < 0)
		return ret;
	cmd->out_count = ret;
	return 0;
}

int rdmareg_ioctl_receive(struct rdmareg_call *call)
{
	struct rdmareg_ioc_receive *cmd = call->cmd;
	struct rdmareg_endpoint *ep = call->target.object;
	bool details = rdmareg_endpoint_is_dgram(ep) ||
		       cmd->hdr.flags & RDMAREG_RECEIVE_IMMEDIATE;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	memset(&cmd->out_sender, 0, sizeof(cmd->out_sender));
	ret = rdmareg_receive(ep, USER_SOCKPTR(u64_to_user_ptr(cmd->data)),
			      cmd->length, details ? &cmd->out_sender : NULL,
			      cmd->timeout_ms, &call->err);
	if (ret < 0)
		return ret;
	cmd->out_length = ret;
	return 0;
}
