// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ioctls for spans: buffers that a process attaches to another kernel module, for
 * that module's I/O. A span is in that module's domain, so its handle has no domain.
 */
#include "../pool/attach.h"
#include "handlers.h"

static void rdmareg_span_kind_get(void *attachment)
{
	rdmareg_attachment_get(attachment);
}

static void rdmareg_span_kind_put(void *attachment)
{
	rdmareg_attachment_put(attachment);
}

static void rdmareg_span_kind_usage(void *attachment,
				    struct rdmareg_usage *usage)
{
	usage->pinned += rdmareg_attachment_pinned(attachment);
}

static const struct rdmareg_kind rdmareg_span_kind = {
	.type = RDMAREG_TYPE_SPAN,
	.get = rdmareg_span_kind_get,
	.put = rdmareg_span_kind_put,
	.usage = rdmareg_span_kind_usage,
};

int rdmareg_ioctl_attach(struct rdmareg_call *call)
{
	struct rdmareg_ioc_attach *cmd = call->cmd;
	struct rdmareg_attachment *attachment;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_call_reserve(call, &rdmareg_span_kind, NULL,
				   &cmd->out_handle);
	if (ret)
		return ret;
	attachment = rdmareg_attach(cmd->name, cmd->addr, cmd->length,
				    cmd->hdr.flags & RDMAREG_ATTACH_READ_ONLY,
				    &call->err);
	return rdmareg_call_fill(call, attachment);
}

int rdmareg_ioctl_attach_arena(struct rdmareg_call *call)
{
	struct rdmareg_ioc_attach_arena *cmd = call->cmd;
	bool read_only = cmd->hdr.flags & RDMAREG_ATTACH_READ_ONLY;
	struct rdmareg_attachment *attachment;
	struct rdmareg_ref arena;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_call_get_from(call, cmd->arena_fd, cmd->arena,
				    RDMAREG_TYPE_BIT(ARENA), &arena);
	if (ret)
		return ret;
	ret = rdmareg_call_reserve(call, &rdmareg_span_kind, NULL,
				   &cmd->out_handle);
	if (!ret) {
		attachment = rdmareg_attach_arena(cmd->name, arena.object,
						  cmd->offset, cmd->length,
						  read_only, &call->err);
		ret = rdmareg_call_fill(call, attachment);
	}
	rdmareg_ref_put(&arena);
	return ret;
}

int rdmareg_ioctl_query_span(struct rdmareg_call *call)
{
	struct rdmareg_span_info info;
	int ret;

	ret = rdmareg_attachment_query(call->target.object, &info, &call->err);
	if (ret)
		return ret;
	return rdmareg_call_reply(call, &info, sizeof(info),
				  offsetofend(typeof(info), max_io));
}
