// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two QPs in a libibverbs PD of the test's own process. They test the MRs of a
 * cache over that PD, whose keys work only on QPs of the same PD.
 */
#include <errno.h>
#include <sched.h>
#include <string.h>

#include "check.h"
#include "loopback.h"
#include "rig.h"
#include "sleeper.h"

#define PORT 1
/* The GID of the link's IPv4 address. */
#define GID_INDEX 1

static void modify(struct ibv_qp *qp, struct ibv_qp_attr attr, int mask)
{
	errno = ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);
	if (errno)
		fatal("cannot move a QP to state %d", attr.qp_state);
}

static void connect_qp(struct ibv_qp *qp, uint32_t peer)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ |
				   IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		/*
		 * Nine seconds, so that a slow guest does not retransmit a read. The
		 * copy could arrive after the key has ended, and fail the responder.
		 */
		.timeout = 21,
		.retry_cnt = 7,
		.ah_attr.is_global = 1,
		.ah_attr.port_num = PORT,
		.ah_attr.grh.sgid_index = GID_INDEX,
		.ah_attr.grh.hop_limit = 1,
	};

	if (ibv_query_gid(qp->context, PORT, GID_INDEX, &attr.ah_attr.grh.dgid))
		fatal("cannot read GID %d", GID_INDEX);
	attr.qp_state = IBV_QPS_INIT;
	modify(qp, attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	attr.qp_state = IBV_QPS_RTR;
	modify(qp, attr,
	       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	attr.qp_state = IBV_QPS_RTS;
	modify(qp, attr,
	       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

static void create_qps(struct loopback *loopback)
{
	for (int i = 0; i < 2; i++) {
		struct ibv_qp_init_attr attr = {
			.send_cq = loopback->cq,
			.recv_cq = loopback->cq,
			.cap = { 2, 1, 1, 1, 0 },
			.qp_type = IBV_QPT_RC,
			.sq_sig_all = 1,
		};

		loopback->qp[i] = ibv_create_qp(loopback->pd, &attr);
		if (!loopback->qp[i])
			fatal("cannot create a QP");
	}
	for (int i = 0; i < 2; i++)
		connect_qp(loopback->qp[i], loopback->qp[!i]->qp_num);
}

static void destroy_qps(struct loopback *loopback)
{
	for (int i = 0; i < 2; i++)
		if (ibv_destroy_qp(loopback->qp[i]))
			fatal("cannot destroy a QP");
}

void loopback_open(struct loopback *loopback)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	*loopback = (struct loopback){};
	for (int i = 0; devices && devices[i]; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), rig_device()))
			loopback->context = ibv_open_device(devices[i]);
	if (!loopback->context)
		fatal("cannot open %s with libibverbs", rig_device());
	ibv_free_device_list(devices);
	loopback->pd = ibv_alloc_pd(loopback->context);
	loopback->cq = ibv_create_cq(loopback->context, 8, NULL, NULL, 0);
	if (!loopback->pd || !loopback->cq)
		fatal("cannot create a PD and a CQ");
	create_qps(loopback);
}

bool loopback_close(struct loopback *loopback)
{
	int ret;

	destroy_qps(loopback);
	ibv_destroy_cq(loopback->cq);
	ret = ibv_dealloc_pd(loopback->pd);
	ibv_close_device(loopback->context);
	return !ret || complain("cannot free the PD: %s", strerror(ret));
}

void loopback_reconnect(struct loopback *loopback)
{
	destroy_qps(loopback);
	create_qps(loopback);
}

bool loopback_has_windows(struct loopback *loopback)
{
	struct ibv_device_attr attr;

	errno = ibv_query_device(loopback->context, &attr);
	if (errno)
		fatal("cannot query the device");
	return attr.max_mw;
}

static bool has_failed(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	errno = ibv_query_qp(qp, &attr, IBV_QP_STATE, &init);
	if (errno)
		fatal("cannot query a QP");
	return attr.qp_state == IBV_QPS_ERR;
}

enum ibv_wc_status loopback_transfer(struct loopback *loopback, bool write,
				     struct ibv_sge local, uint64_t iova,
				     uint32_t rkey)
{
	struct ibv_send_wr *bad, wr = {
		.sg_list = &local,
		.num_sge = 1,
		.opcode = write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
		.wr.rdma = { iova, rkey },
	};
	long deadline = monotonic_ms() + TIMEOUT_MS;
	struct ibv_wc wc;

	errno = ibv_post_send(loopback->qp[0], &wr, &bad);
	if (errno)
		fatal("cannot post a transfer");
	while (ibv_poll_cq(loopback->cq, 1, &wc) != 1) {
		/* The responder's state stands for the NAK that it does not send. */
		if (rig_refuses_silently() && has_failed(loopback->qp[1])) {
			wc.status = IBV_WC_REM_ACCESS_ERR;
			break;
		}
		if (monotonic_ms() > deadline)
			fatal("a transfer did not complete");
		sched_yield();
	}
	if (wc.status != IBV_WC_SUCCESS)
		loopback_reconnect(loopback);
	return wc.status;
}
