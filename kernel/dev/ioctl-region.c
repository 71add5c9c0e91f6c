// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls for regions and windows, singly and in batches. */
#include <linux/sched/signal.h>

#include "../mr/batch.h"
#include "../mr/region.h"
#include "handlers.h"

static void rdmareg_region_kind_get(void *region)
{
	rdmareg_region_get(region);
}

static void rdmareg_region_kind_put(void *region)
{
	rdmareg_region_put(region);
}

static void rdmareg_region_kind_usage(void *object, struct rdmareg_usage *usage)
{
	const struct rdmareg_region *region = object;

	usage->charged += region->charge.bytes;
	if (!(region->kind & (RDMAREG_REGION_WINDOW | RDMAREG_REGION_ARENA)) &&
	    !READ_ONCE(region->dead) &&
	    !(region->access & RDMAREG_ACCESS_ON_DEMAND))
		usage->pinned +=
			rdmareg_page_count(region->user_addr, region->length)
			<< PAGE_SHIFT;
}

static void rdmareg_region_kind_close(void *object)
{
	struct rdmareg_region *region = object;

	WRITE_ONCE(region->handle, 0);
}

static int rdmareg_region_kind_revoke(void *region, struct rdmareg_error *err)
{
	return rdmareg_region_revoke(region, err);
}

static const struct rdmareg_kind rdmareg_region_kind = {
	.type = RDMAREG_TYPE_REGION,
	.get = rdmareg_region_kind_get,
	.put = rdmareg_region_kind_put,
	.usage = rdmareg_region_kind_usage,
	.close = rdmareg_region_kind_close,
	.revoke = rdmareg_region_kind_revoke,
};

/*
 * Finds the QP on which to post a fast registration: that of conn @id, or none if @id
 * is 0. The caller must put @conn even after a failure.
 */
static int rdmareg_get_conn(struct rdmareg_call *call, u32 id,
			    struct rdmareg_ref *conn, struct ib_qp **qp)
{
	struct rdmareg_endpoint_info info;
	int ret;

	if (!id)
		return 0;
	ret = rdmareg_handle_get(&call->file->handles, id,
				 RDMAREG_TYPE_BIT(CONN), conn, &call->err);
	if (ret)
		return ret;
	rdmareg_conn_query(conn->object, &info);
	if (info.ended)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_ENDED);
	*qp = rdmareg_conn_qp(conn->object);
	return 0;
}

static struct rdmareg_region *
rdmareg_register_range(struct rdmareg_call *call, u64 addr, u64 length,
		       const struct rdmareg_region_attr *attr)
{
	/* A 32-bit kernel would truncate these values. */
	if (addr > ULONG_MAX || length > SIZE_MAX)
		return ERR_PTR(rdmareg_fail_value(&call->err,
						  RDMAREG_CAUSE_WRAPS, addr));
	return rdmareg_region_create_user(call->target.object,
					  u64_to_user_ptr(addr), length, attr,
					  &call->err);
}

/* Creates a window on @parent, or a region if @parent is NULL. */
static int rdmareg_create_region(struct rdmareg_call *call,
				 struct rdmareg_domain *domain,
				 struct rdmareg_region *parent)
{
	struct rdmareg_ioc_region_create *cmd = call->cmd;
	struct rdmareg_region_attr attr = {
		.access = cmd->access,
		.flags = cmd->hdr.flags,
		.iova = cmd->iova,
		.deadline_ms = cmd->deadline_ms,
	};
	struct rdmareg_region *region;
	struct rdmareg_ref conn = {};
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_get_conn(call, cmd->conn, &conn, &attr.qp);
	if (!ret)
		ret = rdmareg_call_reserve(call, &rdmareg_region_kind, domain,
					   &cmd->out_handle);
	if (ret)
		goto out;

	if (parent)
		region = rdmareg_window_create(parent, cmd->addr, cmd->length,
					       &attr, &call->err);
	else
		region = rdmareg_register_range(call, cmd->addr, cmd->length,
						&attr);
	ret = rdmareg_call_fill(call, region);
	if (ret)
		goto out;
	WRITE_ONCE(region->handle, cmd->out_handle);
	cmd->out_lkey = region->lkey;
	cmd->out_rkey = region->rkey;
out:
	rdmareg_ref_put(&conn);
	return ret;
}

int rdmareg_ioctl_region_create(struct rdmareg_call *call)
{
	return rdmareg_create_region(call, call->target.object, NULL);
}

int rdmareg_ioctl_window_create(struct rdmareg_call *call)
{
	struct rdmareg_region *parent = call->target.object;

	return rdmareg_create_region(call, parent->domain, parent);
}

int rdmareg_ioctl_arena_region(struct rdmareg_call *call)
{
	struct rdmareg_ioc_arena_region *cmd = call->cmd;
	struct rdmareg_domain *domain = call->target.object;
	struct rdmareg_region_attr attr = {
		.access = cmd->access,
		.flags = cmd->hdr.flags,
		.iova = cmd->iova,
		.deadline_ms = cmd->deadline_ms,
	};
	struct rdmareg_ref arena = {}, conn = {};
	struct rdmareg_region *region;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_call_get_from(call, cmd->arena_fd, cmd->arena,
				    RDMAREG_TYPE_BIT(ARENA), &arena);
	if (!ret)
		ret = rdmareg_get_conn(call, cmd->conn, &conn, &attr.qp);
	if (!ret)
		ret = rdmareg_call_reserve(call, &rdmareg_region_kind, domain,
					   &cmd->out_handle);
	if (ret)
		goto out;

	region = rdmareg_arena_region(arena.object, domain, cmd->offset,
				      cmd->length, &attr, &call->err);
	ret = rdmareg_call_fill(call, region);
	if (ret)
		goto out;
	WRITE_ONCE(region->handle, cmd->out_handle);
	cmd->out_iova = region->iova;
	cmd->out_lkey = region->lkey;
	cmd->out_rkey = region->rkey;
out:
	rdmareg_ref_put(&conn);
	rdmareg_ref_put(&arena);
	return ret;
}

static int rdmareg_create_element(struct rdmareg_call *call, u32 index,
				  struct ib_qp *qp)
{
	const struct rdmareg_ioc_batch *cmd = call->cmd;
	struct rdmareg_region_attr attr;
	struct rdmareg_ioc_region item;
	struct rdmareg_region *region;
	int ret;

	if (fatal_signal_pending(current))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_INTERRUPTED);
	ret = rdmareg_array_read(&cmd->elements, index, &item, sizeof(item),
				 &call->err);
	if (ret)
		return ret;
	if (item.reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_call_reserve(call, &rdmareg_region_kind,
				   call->target.object, &item.out_handle);
	if (ret)
		return ret;

	attr = (struct rdmareg_region_attr){
		.access = item.access,
		.flags = item.flags,
		.iova = item.iova,
		.qp = qp,
		.deadline_ms = item.deadline_ms,
	};
	region = rdmareg_register_range(call, item.addr, item.length, &attr);
	ret = rdmareg_call_fill(call, region);
	if (ret)
		return ret;
	WRITE_ONCE(region->handle, item.out_handle);
	item.out_lkey = region->lkey;
	item.out_rkey = region->rkey;
	return rdmareg_array_write(&cmd->elements, index, &item, sizeof(item),
				   &call->err);
}

static int rdmareg_check_batch(struct rdmareg_call *call, size_t min_size)
{
	const struct rdmareg_ioc_batch *cmd = call->cmd;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	return rdmareg_array_check(&cmd->elements, min_size, &call->err) ?:
		       rdmareg_batch_check(cmd->elements.count, &call->err);
}

int rdmareg_ioctl_region_create_batch(struct rdmareg_call *call)
{
	const struct rdmareg_ioc_batch *cmd = call->cmd;
	struct rdmareg_ref conn = {};
	struct ib_qp *qp = NULL;
	int ret;
	u32 i;

	ret = rdmareg_check_batch(call, offsetofend(struct rdmareg_ioc_region,
						    reserved));
	if (!ret)
		ret = rdmareg_get_conn(call, cmd->conn, &conn, &qp);
	for (i = 0; !ret && i < cmd->elements.count; i++) {
		ret = rdmareg_create_element(call, i, qp);
		if (ret)
			call->err.index = i;
	}
	rdmareg_ref_put(&conn);
	return ret;
}

int rdmareg_ioctl_region_destroy_batch(struct rdmareg_call *call)
{
	const struct rdmareg_ioc_batch *cmd = call->cmd;
	int ret;

	if (cmd->conn)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_check_batch(call, sizeof(u32));
	if (ret)
		return ret;
	return rdmareg_handles_destroy_batch(&call->file->handles,
					     &cmd->elements,
					     RDMAREG_TYPE_REGION, &call->err);
}

int rdmareg_ioctl_deadline(struct rdmareg_call *call)
{
	const struct rdmareg_ioc_deadline *cmd = call->cmd;

	rdmareg_ended_mark(&call->file->handles.ended, cmd->hdr.handle);
	return rdmareg_region_set_deadline(call->target.object,
					   cmd->deadline_ms, &call->err);
}

int rdmareg_ioctl_query_region(struct rdmareg_call *call)
{
	struct rdmareg_region_info info;

	rdmareg_region_query(call->target.object, &info);
	info.holders--; /* leave out this call's reference */
	return rdmareg_call_reply(call, &info, sizeof(info),
				  offsetofend(typeof(info), parent));
}

int rdmareg_ioctl_query_token(struct rdmareg_call *call)
{
	struct rdmareg_token token;
	u8 bytes[RDMAREG_TOKEN_SIZE];
	int ret;

	ret = rdmareg_region_token(call->target.object, &token, &call->err);
	if (!ret)
		ret = rdmareg_token_encode(&token, bytes, sizeof(bytes),
					   &call->err);
	if (ret)
		return ret;
	return rdmareg_call_reply(call, bytes, sizeof(bytes), sizeof(bytes));
}
