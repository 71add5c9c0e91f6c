// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process's regions. */
#include "dev.h"

static void rdmareg_region_kind_get(void *region)
{
	rdmareg_region_get(region);
}

static void rdmareg_region_kind_put(void *region)
{
	rdmareg_region_put(region);
}

static int rdmareg_region_kind_revoke(void *region, struct rdmareg_error *err)
{
	return rdmareg_region_revoke(region, err);
}

static const struct rdmareg_kind rdmareg_region_kind = {
	.type = RDMAREG_TYPE_REGION,
	.get = rdmareg_region_kind_get,
	.put = rdmareg_region_kind_put,
	.revoke = rdmareg_region_kind_revoke,
};

static int rdmareg_create_region(struct rdmareg_call *call, struct ib_qp *qp)
{
	struct rdmareg_ioc_region_create *cmd = call->cmd;
	struct rdmareg_domain *domain = call->target.object;
	struct rdmareg_region_attr attr = {
		.access = cmd->access,
		.flags = cmd->hdr.flags,
		.iova = cmd->iova,
		.qp = qp,
	};
	struct rdmareg_region *region;
	int ret;

	ret = rdmareg_handle_reserve(call, &rdmareg_region_kind, domain,
				     &cmd->out_handle);
	if (ret)
		return ret;
	region = rdmareg_region_create_user(domain, u64_to_user_ptr(cmd->addr),
					    cmd->length, &attr, &call->err);
	ret = rdmareg_handle_fill(call, region);
	if (ret)
		return ret;
	cmd->out_lkey = rdmareg_region_lkey(region);
	cmd->out_rkey = rdmareg_region_rkey(region);
	return 0;
}

int rdmareg_ioctl_region_create(struct rdmareg_call *call)
{
	const struct rdmareg_ioc_region_create *cmd = call->cmd;
	struct rdmareg_endpoint_info info;
	struct rdmareg_ref conn;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	/* On 32 bits, these would otherwise be cut short. */
	if (cmd->addr > ULONG_MAX || cmd->length > SIZE_MAX)
		return rdmareg_fail_value(&call->err, RDMAREG_CAUSE_WRAPS,
					  cmd->addr);
	if (!cmd->conn)
		return rdmareg_create_region(call, NULL);

	ret = rdmareg_handle_get(call->file, cmd->conn, RDMAREG_TYPE_BIT(CONN),
				 &conn, &call->err);
	if (ret)
		return ret;
	rdmareg_conn_query(conn.object, &info);
	if (info.ended)
		ret = rdmareg_fail(&call->err, RDMAREG_CAUSE_ENDED);
	else
		ret = rdmareg_create_region(call, rdmareg_conn_qp(conn.object));
	rdmareg_ref_put(&conn);
	return ret;
}

int rdmareg_ioctl_query_region(struct rdmareg_call *call)
{
	struct rdmareg_region_info info;

	rdmareg_region_query(call->target.object, &info);
	info.holders--; /* this call */
	return rdmareg_query_reply(call, &info, sizeof(info),
				   offsetofend(typeof(info), reserved));
}
