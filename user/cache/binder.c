// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A bind is a work request, so it needs a QP that is ready to send. This RC QP is
 * connected to itself, never sends a packet, and grants no remote right.
 * kernel/mr/loopback.c makes the same kind of QP for a domain.
 */
#include <netinet/in.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "binder.h"

#define MAX_GIDS 1024
#define PSN_MASK 0xffffff
/* A bind takes microseconds. A removed device never completes it. */
#define YIELDS 100
#define NAPS 20000
#define NAP_US 50

static bool is_link_local(const union ibv_gid *gid)
{
	return IN6_IS_ADDR_LINKLOCAL((const struct in6_addr *)gid->raw);
}

/*
 * A RoCE port's link-local default GID is the last resort. While a QP holds it,
 * ib_core cannot replace it after a change of the MAC address.
 */
static bool choose_gid(struct ibv_context *context, struct ibv_gid_entry *gid)
{
	struct ibv_gid_entry *table = calloc(MAX_GIDS, sizeof(*table));
	ssize_t count =
		table ? ibv_query_gid_table(context, table, MAX_GIDS, 0) : 0;

	for (ssize_t i = 0; i < count; i++)
		if (!i ||
		    (is_link_local(&gid->gid) && !is_link_local(&table[i].gid)))
			*gid = table[i];
	free(table);
	return count > 0;
}

static bool path_to_self(struct ibv_context *context, struct ibv_ah_attr *path)
{
	struct ibv_gid_entry gid = {};
	struct ibv_port_attr port;

	if (!choose_gid(context, &gid))
		return false;
	*path = (struct ibv_ah_attr){
		.grh = { .dgid = gid.gid,
			 .sgid_index = gid.gid_index,
			 .hop_limit = 1 },
		.is_global = 1,
		.port_num = gid.port_num,
	};
	if (gid.gid_type != IBV_GID_TYPE_IB)
		return true;
	if (ibv_query_port(context, gid.port_num, &port))
		return false;
	path->dlid = port.lid;
	return true;
}

static bool move_to(struct ibv_qp *qp, struct ibv_qp_attr *attr,
		    enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	return !ibv_modify_qp(qp, attr, IBV_QP_STATE | mask);
}

static bool connect_to_self(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .path_mtu = IBV_MTU_256,
				    .dest_qp_num = qp->qp_num };

	/*
	 * bnxt_re gives every QP remote rights. A random PSN keeps other hosts
	 * from sending requests to this QP.
	 */
	if (getrandom(&attr.rq_psn, sizeof(attr.rq_psn), 0) < 0 ||
	    !path_to_self(qp->context, &attr.ah_attr))
		return false;
	attr.rq_psn &= PSN_MASK;
	attr.port_num = attr.ah_attr.port_num;
	return move_to(qp, &attr, IBV_QPS_INIT,
		       IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) &&
	       move_to(qp, &attr, IBV_QPS_RTR,
		       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			       IBV_QP_MIN_RNR_TIMER) &&
	       move_to(qp, &attr, IBV_QPS_RTS,
		       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

static bool binder_open(struct binder *binder, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 2,
			 .max_recv_wr = 1,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};

	binder->cq = ibv_create_cq(pd->context, (int)attr.cap.max_send_wr, NULL,
				   NULL, 0);
	if (!binder->cq)
		return false;
	attr.send_cq = binder->cq;
	attr.recv_cq = binder->cq;
	binder->qp = ibv_create_qp(pd, &attr);
	if (binder->qp && connect_to_self(binder->qp))
		return true;
	binder_close(binder);
	return false;
}

/* Drops any request that the QP has yet to carry out, and any late completion. */
static bool binder_reset(struct binder *binder)
{
	struct ibv_qp_attr attr = {};
	struct ibv_wc wc;

	if (!move_to(binder->qp, &attr, IBV_QPS_RESET, 0))
		return false;
	while (ibv_poll_cq(binder->cq, 1, &wc) > 0)
		;
	return true;
}

bool binder_make_ready(struct binder *binder, struct ibv_pd *pd)
{
	if (!binder->qp)
		binder->ready = binder_open(binder, pd);
	else if (!binder->ready)
		binder->ready = binder_reset(binder) &&
				connect_to_self(binder->qp);
	return binder->ready;
}

void binder_close(struct binder *binder)
{
	if (binder->qp)
		ibv_destroy_qp(binder->qp);
	if (binder->cq)
		ibv_destroy_cq(binder->cq);
	*binder = (struct binder){};
}

/*
 * Polls, because an interrupt would take longer than the bind. A software driver
 * does the work in a kernel thread, which may need this CPU, so the wait yields. It
 * ends in sleeps, since a real-time thread does not yield to that one.
 */
static bool wait_for_success(struct ibv_cq *cq)
{
	for (int tries = 0; tries < YIELDS + NAPS; tries++) {
		struct ibv_wc wc;
		int count = ibv_poll_cq(cq, 1, &wc);

		if (count)
			return count > 0 && wc.status == IBV_WC_SUCCESS;
		if (tries < YIELDS)
			sched_yield();
		else
			usleep(NAP_US);
	}
	return false;
}

bool binder_bind(struct binder *binder, struct ibv_mw *mw, struct ibv_mr *mr,
		 size_t length, unsigned int access)
{
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { mr, (uintptr_t)mr->addr, length, access },
	};

	if (!ibv_bind_mw(binder->qp, mw, &bind) && wait_for_success(binder->cq))
		return true;
	/*
	 * Do not destroy the QP. That would wait for ever if this thread has read
	 * the QP's error event, and puts its leases before it acknowledges that.
	 */
	binder->ready = false;
	binder_reset(binder);
	return false;
}
