// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An RC QP connected to itself. Its CQ is polled by the caller, so that a
 * completion handler can be timed apart from the poll.
 */
#include <net/ipv6.h>
#include <rdma/ib_cache.h>
#include <rdma/mr_pool.h>

#include "bench.h"

#define QUEUE_SIZE (8 * BENCH_MAX_DEPTH)
#define PATIENCE (30 * HZ)

static void cq_event(struct ib_cq *cq, void *event)
{
	complete(event);
}

static int route_to_self(struct ib_device *device, struct rdma_ah_attr *ah)
{
	const struct ib_gid_attr *attr;
	union ib_gid gid;
	int i, ret;

	for (i = 0; i < device->port_data[1].immutable.gid_tbl_len; i++) {
		if (rdma_query_gid(device, 1, i, &gid) ||
		    !ipv6_addr_v4mapped((struct in6_addr *)&gid))
			continue;
		attr = rdma_get_gid_attr(device, 1, i);
		if (IS_ERR(attr))
			continue;
		ah->type = RDMA_AH_ATTR_TYPE_ROCE;
		rdma_ah_set_port_num(ah, 1);
		rdma_ah_set_grh(ah, &gid, 0, attr->index, 64, 0);
		ret = rdma_read_gid_l2_fields(attr, NULL, ah->roce.dmac);
		rdma_put_gid_attr(attr);
		return ret;
	}
	return -EADDRNOTAVAIL;
}

static int connect_to_self(struct ib_qp *qp)
{
	static const int masks[] = {
		[IB_QPS_INIT] = IB_QP_PKEY_INDEX | IB_QP_PORT |
				IB_QP_ACCESS_FLAGS,
		[IB_QPS_RTR] = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
			       IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
			       IB_QP_MIN_RNR_TIMER,
		[IB_QPS_RTS] = IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
			       IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC,
	};
	struct ib_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = IB_ACCESS_REMOTE_WRITE,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.timeout = 20,
		.retry_cnt = 7,
	};
	int ret = route_to_self(qp->device, &attr.ah_attr);

	while (!ret && attr.qp_state++ < IB_QPS_RTS)
		ret = ib_modify_qp(qp, &attr,
				   IB_QP_STATE | masks[attr.qp_state]);
	return ret;
}

int bench_loop_create(struct bench *bench)
{
	struct ib_pd *pd = rdmareg_domain_pd(bench->domain);
	struct ib_qp_init_attr attr = {
		.cap.max_send_wr = QUEUE_SIZE,
		.cap.max_recv_wr = QUEUE_SIZE,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_cq *cq;
	struct ib_qp *qp;

	init_completion(&bench->cq_event);
	cq = ib_alloc_cq(pd->device, &bench->cq_event, 2 * QUEUE_SIZE, 0,
			 IB_POLL_DIRECT);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	/* Spinning on the CQ would add to the instruction counts, so sleep instead. */
	cq->comp_handler = cq_event;
	bench->cq = cq;

	attr.send_cq = cq;
	attr.recv_cq = cq;
	qp = ib_create_qp(pd, &attr);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	bench->qp = qp;

	return connect_to_self(qp) ?:
		       ib_mr_pool_init(qp, &qp->rdma_mrs, BENCH_MAX_DEPTH,
				       IB_MR_TYPE_MEM_REG, BENCH_PAGES + 1, 0);
}

void bench_loop_destroy(struct bench *bench)
{
	struct ib_qp *qp = bench->qp;
	LIST_HEAD(mrs);
	struct ib_mr *mr, *next;
	int i;

	if (qp) {
		for (i = 0; i < BENCH_MAX_DEPTH; i++)
			if (bench->requests[i].mr)
				ib_mr_pool_put(qp, &mrs, bench->requests[i].mr);
		/* After a failure, requests in the QP may still name them. */
		list_splice_init(&qp->rdma_mrs, &mrs);
		ib_destroy_qp(qp);
	}
	list_for_each_entry_safe(mr, next, &mrs, qp_entry)
		ib_dereg_mr(mr);
	if (bench->cq)
		ib_free_cq(bench->cq);
}

int bench_loop_wait(struct bench *bench, int count)
{
	int have = 0, ret;

	while (have < count) {
		reinit_completion(&bench->cq_event);
		ib_req_notify_cq(bench->cq, IB_CQ_NEXT_COMP);
		ret = ib_poll_cq(bench->cq, count - have, &bench->wcs[have]);
		if (ret < 0)
			return ret;
		if (!ret &&
		    !wait_for_completion_timeout(&bench->cq_event, PATIENCE))
			return -ETIMEDOUT;
		for (; ret; ret--)
			if (bench->wcs[have++].status != IB_WC_SUCCESS)
				return -EIO;
	}
	return 0;
}
