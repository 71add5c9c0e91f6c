// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ioctls that make and describe arenas. An arena's handle has no domain, so no
 * device's removal touches it. Other opens of the process name it by descriptor.
 */
#include "../mr/arena-create.h"
#include "handlers.h"

static void rdmareg_arena_kind_get(void *arena)
{
	rdmareg_arena_get(arena);
}

static void rdmareg_arena_kind_put(void *arena)
{
	rdmareg_arena_put(arena);
}

static void rdmareg_arena_kind_usage(void *object, struct rdmareg_usage *usage)
{
	const struct rdmareg_arena *arena = object;

	usage->charged += arena->charge.bytes +
			  atomic_long_read(&arena->maps_kmem);
	if (!READ_ONCE(arena->unpinned))
		usage->pinned += (u64)arena->pin.npages << PAGE_SHIFT;
}

static int rdmareg_arena_kind_revoke(void *arena, struct rdmareg_error *err)
{
	return rdmareg_arena_revoke(arena, err);
}

static const struct rdmareg_kind rdmareg_arena_kind = {
	.type = RDMAREG_TYPE_ARENA,
	.get = rdmareg_arena_kind_get,
	.put = rdmareg_arena_kind_put,
	.usage = rdmareg_arena_kind_usage,
	.revoke = rdmareg_arena_kind_revoke,
};

int rdmareg_ioctl_arena_create(struct rdmareg_call *call)
{
	struct rdmareg_ioc_arena_create *cmd = call->cmd;
	struct rdmareg_arena *arena;
	int ret;

	ret = rdmareg_call_reserve(call, &rdmareg_arena_kind, NULL,
				   &cmd->out_handle);
	if (ret)
		return ret;
	arena = rdmareg_process_arena_create(cmd->addr, cmd->length,
					     cmd->access, &call->err);
	return rdmareg_call_fill(call, arena);
}

int rdmareg_ioctl_arena_import(struct rdmareg_call *call)
{
	struct rdmareg_ioc_arena_import *cmd = call->cmd;
	struct rdmareg_arena *arena;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_call_reserve(call, &rdmareg_arena_kind, NULL,
				   &cmd->out_handle);
	if (ret)
		return ret;
	arena = rdmareg_process_arena_import(cmd->fd, cmd->offset, cmd->length,
					     cmd->access, &call->err);
	return rdmareg_call_fill(call, arena);
}

int rdmareg_ioctl_query_arena(struct rdmareg_call *call)
{
	struct rdmareg_arena_info info;

	rdmareg_arena_query(call->target.object, &info);
	return rdmareg_call_reply(call, &info, sizeof(info),
				  offsetofend(typeof(info), owner));
}
