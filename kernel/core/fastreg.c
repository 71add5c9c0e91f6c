// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fast registration that is waited for.
 *
 * REG_MR needs a QP that is ready to send, but sends nothing, and the key then
 * works on every QP of the PD. So a domain keeps one RC QP, connected to itself
 * and with no access rights, which is made on first use and after any failure.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "access.h"
#include "device.h"
#include "domain.h"
#include "error.h"
#include "gid.h"

#define RDMAREG_FASTREG_TIMEOUT (10 * HZ)

struct rdmareg_reg_request {
	struct ib_cqe cqe;
	struct completion done;
	enum ib_wc_status status;
};

void rdmareg_fastreg_init(struct rdmareg_fastreg *fastreg)
{
	mutex_init(&fastreg->lock);
}

/* Each request was waited for, so there is nothing to drain. */
void rdmareg_fastreg_destroy(struct rdmareg_domain *domain)
{
	struct rdmareg_fastreg *fastreg = &domain->fastreg;

	if (fastreg->qp)
		ib_destroy_qp(fastreg->qp);
	if (fastreg->cq)
		ib_free_cq(fastreg->cq);
	fastreg->qp = NULL;
	fastreg->cq = NULL;
	rdmareg_uncharge(&fastreg->charge, domain);
}

static int rdmareg_path_to_self(const struct ib_gid_attr *gid,
				struct rdma_ah_attr *path)
{
	struct ib_port_attr port;
	int ret;

	path->type = rdma_ah_find_type(gid->device, gid->port_num);
	rdma_ah_set_port_num(path, gid->port_num);
	rdma_ah_set_grh(path, NULL, 0, gid->index, 1, 0);
	rdma_ah_set_dgid_raw(path, (void *)gid->gid.raw);
	path->grh.sgid_attr = gid;
	if (path->type == RDMA_AH_ATTR_TYPE_ROCE)
		return rdma_read_gid_l2_fields(gid, NULL, path->roce.dmac);

	ret = ib_query_port(gid->device, gid->port_num, &port);
	if (!ret)
		rdma_ah_set_dlid(path, port.lid);
	return ret;
}

static int rdmareg_connect_to_self(struct ib_qp *qp,
				   const struct ib_gid_attr *gid)
{
	struct ib_qp_attr attr = {
		.port_num = gid->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
		/* bnxt_re gives every QP remote rights, so let none guess it. */
		.rq_psn = get_random_u32() & GENMASK(23, 0),
	};
	int ret;

	ret = rdmareg_path_to_self(gid, &attr.ah_attr);
	if (ret)
		return ret;

	attr.qp_state = IB_QPS_INIT;
	ret = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
				   IB_QP_ACCESS_FLAGS);
	if (ret)
		return ret;

	attr.qp_state = IB_QPS_RTR;
	ret = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
				   IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				   IB_QP_MAX_DEST_RD_ATOMIC |
				   IB_QP_MIN_RNR_TIMER);
	if (ret)
		return ret;

	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr,
			    IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
				    IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
				    IB_QP_MAX_QP_RD_ATOMIC);
}

static int rdmareg_fastreg_build(struct rdmareg_domain *domain,
				 const struct ib_gid_attr *gid)
{
	struct rdmareg_fastreg *fastreg = &domain->fastreg;
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap = { .max_send_wr = 1,
			 .max_recv_wr = 1,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
	};
	struct ib_cq *cq;
	struct ib_qp *qp;

	cq = __ib_alloc_cq_any(domain->device, NULL, 2, RDMAREG_POLL,
			       domain->label);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	fastreg->cq = cq;

	init.send_cq = cq;
	init.recv_cq = cq;
	qp = ib_create_qp(domain->pd, &init);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	fastreg->qp = qp;

	return rdmareg_connect_to_self(qp, gid);
}

static int rdmareg_fastreg_prepare(struct rdmareg_domain *domain,
				   struct rdmareg_error *err)
{
	const struct ib_gid_attr *gid;
	u64 cursor = 0;
	int ret;

	lockdep_assert_held(&domain->fastreg.lock);
	if (domain->fastreg.qp)
		return 0;
	if (rdmareg_device_flags(domain->device) & RDMAREG_DEVICE_NEEDS_QP)
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_QP);
	ret = rdmareg_charge_object(&domain->fastreg.charge, domain,
				    RDMAREG_COST_QP, err);
	if (ret)
		return ret;

	/* No packet ever carries it, so a GID of any namespace will do. */
	gid = rdmareg_gid_next(domain->device, NULL, &cursor);
	if (!gid) {
		rdmareg_fastreg_destroy(domain);
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
	}
	ret = rdmareg_fastreg_build(domain, gid);
	rdma_put_gid_attr(gid);
	if (!ret)
		return 0;
	rdmareg_fastreg_destroy(domain);
	return rdmareg_fail_device(err, ret);
}

static void rdmareg_reg_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdmareg_reg_request *request =
		container_of(wc->wr_cqe, struct rdmareg_reg_request, cqe);

	request->status = wc->status;
	complete(&request->done);
}

static int rdmareg_post_reg(struct ib_qp *qp, struct ib_mr *mr,
			    unsigned int access, struct rdmareg_error *err)
{
	struct rdmareg_reg_request request = { .cqe.done = rdmareg_reg_done };
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR,
		.wr.send_flags = IB_SEND_SIGNALED,
		.wr.wr_cqe = &request.cqe,
		.mr = mr,
		.key = mr->rkey,
		/* Relaxed ordering was given to the DMA mapping. */
		.access = rdmareg_access_to_ib(access & RDMAREG_ACCESS_RIGHTS),
	};
	const struct ib_send_wr *bad = NULL;
	int ret;

	init_completion(&request.done);
	ret = ib_post_send(qp, &wr.wr, &bad);
	/* siw can queue this request, and then fail for an earlier one. */
	if (ret && bad)
		return rdmareg_fail_device(err, ret);

	/* The QP refers to the MR and to this stack until it is flushed. */
	if (ret || !wait_for_completion_timeout(&request.done,
						RDMAREG_FASTREG_TIMEOUT)) {
		struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

		ib_modify_qp(qp, &attr, IB_QP_STATE);
		wait_for_completion(&request.done);
	}
	if (request.status != IB_WC_SUCCESS)
		return rdmareg_fail_value(err,
					  RDMAREG_CAUSE_REGISTRATION_FAILED,
					  request.status);
	return 0;
}

/* Gives an MR that is ready for REG_MR. */
static struct ib_mr *rdmareg_map_mr(struct ib_pd *pd,
				    const struct rdmareg_pagelist *list,
				    u64 iova, struct rdmareg_error *err)
{
	struct ib_mr *mr;
	int ret;

	mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG,
			 rdmareg_page_count(iova, list->length));
	if (IS_ERR(mr))
		return ERR_PTR(rdmareg_fail_create(err, pd->device, PTR_ERR(mr),
						   pd->device->attrs.max_mr));

	ret = ib_map_mr_sg(mr, list->sgt.sgl, list->sgt.nents, NULL, PAGE_SIZE);
	if (ret == list->sgt.nents && mr->length == list->length &&
	    offset_in_page(mr->iova) == offset_in_page(iova)) {
		mr->iova = iova;
		ib_update_fast_reg_key(mr, get_random_u8());
		return mr;
	}

	if (ret < 0)
		ret = rdmareg_fail_device(err, ret);
	else
		ret = rdmareg_fail_limit(err, RDMAREG_CAUSE_SHORT_MAP,
					 mr->length, list->length);
	ib_dereg_mr(mr);
	return ERR_PTR(ret);
}

/* Sets @retry if the fault lay with a private QP that an outage may have hit. */
static int rdmareg_fastreg_post(struct rdmareg_domain *domain, struct ib_qp *qp,
				struct ib_mr *mr, unsigned int access,
				bool *retry, struct rdmareg_error *err)
{
	struct rdmareg_fastreg *fastreg = &domain->fastreg;
	unsigned int noio;
	bool was_built;
	int ret;

	if (mutex_lock_killable(&fastreg->lock))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	/* An attach waits for this lock, and a quiesced disk for the attach. */
	noio = memalloc_noio_save();
	was_built = fastreg->qp;
	ret = qp ? 0 : rdmareg_fastreg_prepare(domain, err);
	if (!ret)
		ret = rdmareg_post_reg(qp ?: fastreg->qp, mr, access, err);
	if (ret && !qp) {
		rdmareg_fastreg_destroy(domain);
		*retry = was_built;
	}
	memalloc_noio_restore(noio);
	mutex_unlock(&fastreg->lock);
	return ret;
}

int rdmareg_fastreg_mr(struct rdmareg_domain *domain, struct ib_qp *qp,
		       const struct rdmareg_pagelist *list, u64 iova,
		       unsigned int access, struct ib_mr **out,
		       struct rdmareg_error *err)
{
	int tries, ret;

	for (tries = 0; tries < 2; tries++) {
		struct ib_mr *mr = rdmareg_map_mr(domain->pd, list, iova, err);
		bool retry = false;

		if (IS_ERR(mr))
			return PTR_ERR(mr);
		ret = rdmareg_fastreg_post(domain, qp, mr, access, &retry, err);

		/* Nobody knows whether a flushed request ran. */
		if (!ret || ib_dereg_mr(mr)) {
			*out = mr;
			break;
		}
		if (!retry)
			break;
	}

	/* A removal flushes the request, which is no fault of the device. */
	if (ret && rdmareg_domain_removed(domain))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED);
	return ret;
}
