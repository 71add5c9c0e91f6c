// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A port's default type of service, which an administrator sets in rdma_cm's
 * configfs. rdma_cm shows it to other modules only in a resolved route, so we
 * resolve one from the port to itself. That sends no packet.
 *
 * Resolving needs rdma_cm's ordered workqueue, in which our caller may be running
 * as an event handler. So the query runs in a work item that can outlive the call.
 */
#include <linux/kref.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <rdma/rdma_cm.h>

#include "../base/domain.h"
#include "../base/error.h"
#include "../base/gid.h"
#include "ip.h"
#include "tos.h"

#define TOS_QUERY_TIMEOUT_MS 1000

struct tos_query {
	struct kref refs;
	struct work_struct work;
	struct net *net;
	union rdmareg_ip_sockaddr local;
	struct completion event, done;
	int result; /* the traffic class, or a negative errno */
};

static void tos_query_free(struct kref *refs)
{
	kfree(container_of(refs, struct tos_query, refs));
}

static int tos_query_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct tos_query *query = id->context;

	complete(&query->event);
	return 0;
}

static int tos_query_resolve(struct tos_query *query, struct rdma_cm_id *id)
{
	union rdmareg_ip_sockaddr any = {};
	int ret;

	any.sa.sa_family = query->local.sa.sa_family;
	ret = rdma_bind_addr(id, &query->local.sa);
	if (!ret)
		ret = rdma_resolve_addr(id, NULL, &any.sa,
					TOS_QUERY_TIMEOUT_MS);
	if (ret)
		return ret;
	wait_for_completion(&query->event);
	if (!rdma_protocol_roce(id->device, id->port_num))
		return -ENODEV;
	/* On RoCE, rdma_resolve_route() fills in the path before it returns. */
	ret = rdma_resolve_route(id, TOS_QUERY_TIMEOUT_MS);
	return ret ?: id->route.path_rec->traffic_class;
}

static void tos_query_work(struct work_struct *work)
{
	struct tos_query *query = container_of(work, struct tos_query, work);
	struct rdma_cm_id *id;

	id = rdma_create_id(query->net, tos_query_event, query, RDMA_PS_UDP,
			    IB_QPT_UD);
	if (IS_ERR(id)) {
		query->result = PTR_ERR(id);
	} else {
		query->result = tos_query_resolve(query, id);
		rdma_destroy_id(id);
	}
	put_net(query->net);
	complete(&query->done);
	kref_put(&query->refs, tos_query_free);
}

int rdmareg_default_tos(struct net *net, const struct ib_gid_attr *sgid,
			u8 *tos, struct rdmareg_error *err)
{
	/* A caller that is a worker may be blocking rdma_cm's workqueue itself. */
	long limit = current_work() ? msecs_to_jiffies(TOS_QUERY_TIMEOUT_MS) :
				      MAX_SCHEDULE_TIMEOUT;
	struct tos_query *query = kzalloc(sizeof(*query), GFP_KERNEL);
	struct rdmareg_ip ip = { .zone = rdmareg_gid_ifindex(sgid) };
	long left;
	int ret;

	if (!query)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	kref_init(&query->refs);
	INIT_WORK(&query->work, tos_query_work);
	init_completion(&query->event);
	init_completion(&query->done);
	query->net = get_net(net);
	memcpy(&ip.addr, &sgid->gid, sizeof(ip.addr));
	rdmareg_ip_write(&query->local, &ip);

	kref_get(&query->refs);
	queue_work(rdmareg_wq, &query->work);
	left = wait_for_completion_killable_timeout(&query->done, limit);
	ret = left > 0 ? query->result : 0;
	kref_put(&query->refs, tos_query_free);

	if (left < 0)
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	if (ret == -ENOMEM)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	/*
	 * The default serves to match the traffic class of rdma_cm's connections. If
	 * the query failed or timed out, there is nothing to match, so use 0.
	 */
	*tos = max(ret, 0);
	return 0;
}
