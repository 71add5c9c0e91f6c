// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fast registration that is waited for.
 *
 * REG_MR needs a QP that is ready to send, but sends nothing, and the key then
 * works on every QP of the PD. So a domain keeps one RC QP, connected to itself
 * and with no access rights, which is made on first use and after any failure.
 *
 * The QP holds an entry of the GID table, whose slot ib_core cannot reuse until
 * the QP is gone. So the QP is destroyed as soon as it has been idle for a moment.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <rdma/ib_addr.h>

#include "../base/access.h"
#include "../base/device.h"
#include "../base/domain.h"
#include "../base/error.h"
#include "../base/gid.h"
#include "../base/wr-wait.h"

#define RDMAREG_FASTREG_IDLE HZ

/* Returns true if the QP and its CQ are gone, so that no completion can come. */
static bool rdmareg_fastreg_drop_qp(struct rdmareg_domain *domain)
{
	struct rdmareg_fastreg *fastreg = &domain->fastreg;
	int ret = fastreg->qp ? ib_destroy_qp(fastreg->qp) : 0;

	if (ret)
		rdmareg_pd_keep_for_qp(domain->pd_owner, ret);
	else if (fastreg->cq)
		ib_free_cq(fastreg->cq);
	fastreg->qp = NULL;
	fastreg->cq = NULL;
	return !ret;
}

static bool rdmareg_fastreg_reset(struct rdmareg_domain *domain)
{
	rdmareg_uncharge(&domain->fastreg.charge, domain);
	return rdmareg_fastreg_drop_qp(domain);
}

static void rdmareg_fastreg_start_idling(struct rdmareg_fastreg *fastreg)
{
	mod_delayed_work(rdmareg_io_wq, &fastreg->idle_work,
			 RDMAREG_FASTREG_IDLE);
}

static void rdmareg_fastreg_idle(struct work_struct *work)
{
	struct rdmareg_fastreg *fastreg =
		container_of(work, struct rdmareg_fastreg, idle_work.work);
	unsigned int noio;

	/* The holder may be waiting for a peer, and this workqueue serves I/O. */
	if (!mutex_trylock(&fastreg->lock)) {
		rdmareg_fastreg_start_idling(fastreg);
		return;
	}
	noio = memalloc_noio_save();
	rdmareg_fastreg_drop_qp(container_of(fastreg, struct rdmareg_domain,
					     fastreg));
	memalloc_noio_restore(noio);
	mutex_unlock(&fastreg->lock);
}

void rdmareg_fastreg_init(struct rdmareg_fastreg *fastreg)
{
	mutex_init(&fastreg->lock);
	INIT_DELAYED_WORK(&fastreg->idle_work, rdmareg_fastreg_idle);
}

/* Each request was waited for, so there is nothing to drain. */
void rdmareg_fastreg_destroy(struct rdmareg_domain *domain)
{
	cancel_delayed_work_sync(&domain->fastreg.idle_work);
	rdmareg_fastreg_reset(domain);
}

/*
 * No packet ever carries the QP's GID, so one of any namespace will do. A RoCE
 * port's link-local default GID is the last resort: it has a reserved slot, and
 * is lost if the MAC address changes while the QP holds that slot.
 */
static const struct ib_gid_attr *rdmareg_fastreg_gid(struct ib_device *device)
{
	const struct ib_gid_attr *first, *gid;
	u64 cursor = 0;

	first = rdmareg_gid_next(device, NULL, &cursor);
	if (!first || !rdma_protocol_roce(device, first->port_num))
		return first;
	while ((gid = rdmareg_gid_next(device, NULL, &cursor))) {
		if (!rdma_link_local_addr((struct in6_addr *)gid->gid.raw)) {
			rdma_put_gid_attr(first);
			return gid;
		}
		rdma_put_gid_attr(gid);
	}
	return first;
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
			       rdmareg_domain_label(domain));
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
	int ret;

	lockdep_assert_held(&domain->fastreg.lock);
	if (domain->fastreg.qp)
		return 0;
	if (rdmareg_device_flags(domain->device) & RDMAREG_DEVICE_NEEDS_QP)
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_QP);
	if (!domain->fastreg.charge.bytes) {
		ret = rdmareg_charge_object(&domain->fastreg.charge, domain,
					    RDMAREG_COST_QP, err);
		if (ret)
			return ret;
	}

	gid = rdmareg_fastreg_gid(domain->device);
	if (!gid)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
	ret = rdmareg_fastreg_build(domain, gid);
	rdma_put_gid_attr(gid);
	return ret ? rdmareg_fail_device(err, ret) : 0;
}

static int rdmareg_post_reg(struct rdmareg_domain *domain, struct ib_qp *qp,
			    struct rdmareg_wr_wait *request, struct ib_mr *mr,
			    unsigned int access, struct rdmareg_error *err)
{
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.key = mr->rkey,
		/* Relaxed ordering was given to the DMA mapping. */
		.access = rdmareg_access_to_ib(access & RDMAREG_ACCESS_RIGHTS),
	};
	int ret = rdmareg_post_and_wait(domain, qp, &wr.wr, request);

	if (ret)
		return rdmareg_fail_device(err, ret);
	if (request->status != IB_WC_SUCCESS)
		return rdmareg_fail_value(err,
					  RDMAREG_CAUSE_REGISTRATION_FAILED,
					  request->status);
	return 0;
}

/* Sets @retry if the QP was an old one, which an outage may have hit. */
static int rdmareg_post_reg_private(struct rdmareg_domain *domain,
				    struct rdmareg_wr_wait *request,
				    struct ib_mr *mr, unsigned int access,
				    bool *retry, struct rdmareg_error *err)
{
	struct rdmareg_fastreg *fastreg = &domain->fastreg;
	bool was_built = fastreg->qp;
	int ret;

	ret = rdmareg_fastreg_prepare(domain, err);
	if (ret) {
		rdmareg_fastreg_reset(domain);
		return ret;
	}
	ret = rdmareg_post_reg(domain, fastreg->qp, request, mr, access, err);
	if (!ret) {
		rdmareg_fastreg_start_idling(fastreg);
		return 0;
	}
	if (rdmareg_fastreg_reset(domain))
		rdmareg_wr_wait_cancel(request);
	*retry = was_built && !rdmareg_domain_failed(domain);
	return ret;
}

/* Gives an MR that is ready for REG_MR. */
static struct ib_mr *rdmareg_map_mr(struct rdmareg_domain *domain,
				    const struct rdmareg_pagelist *list,
				    u64 iova, struct rdmareg_error *err)
{
	unsigned int page_size = rdmareg_device_mr_page_size(domain->device);
	u64 mask = page_size - 1;
	struct ib_mr *mr;
	int ret;

	mr = ib_alloc_mr(domain->pd, IB_MR_TYPE_MEM_REG,
			 DIV_ROUND_UP_ULL((iova & mask) + list->length,
					  page_size));
	if (IS_ERR(mr))
		return ERR_PTR(rdmareg_fail_create(err, domain->device,
						   PTR_ERR(mr),
						   domain->device->attrs
							   .max_mr));

	ret = ib_map_mr_sg(mr, list->sgt.sgl, list->sgt.nents, NULL, page_size);
	if (ret == list->sgt.nents && mr->length == list->length &&
	    !((mr->iova ^ iova) & mask)) {
		mr->iova = iova;
		ib_update_fast_reg_key(mr,
				       rdmareg_dead_keys_pick(domain->dead_keys,
							      mr->lkey));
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

static int rdmareg_fastreg_post(struct rdmareg_domain *domain, struct ib_qp *qp,
				struct ib_mr *mr, unsigned int access,
				bool *retry, struct rdmareg_error *err)
{
	struct rdmareg_fastreg *fastreg = &domain->fastreg;
	struct rdmareg_wr_wait *request;
	unsigned int noio;
	int ret;

	request = rdmareg_wr_wait_alloc(GFP_KERNEL);
	if (!request)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);

	if (mutex_lock_killable(&fastreg->lock)) {
		rdmareg_wr_wait_put(request);
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	}
	/*
	 * No reclaim I/O under this lock. Attaching takes it while holding
	 * attach_lock, which a driver needs to tear down a quiesced disk, so
	 * writeback to that disk would deadlock.
	 */
	noio = memalloc_noio_save();
	if (qp)
		ret = rdmareg_post_reg(domain, qp, request, mr, access, err);
	else
		ret = rdmareg_post_reg_private(domain, request, mr, access,
					       retry, err);
	memalloc_noio_restore(noio);
	mutex_unlock(&fastreg->lock);
	rdmareg_wr_wait_put(request);
	return ret;
}

int rdmareg_fastreg_mr(struct rdmareg_domain *domain, struct ib_qp *qp,
		       const struct rdmareg_pagelist *list, u64 iova,
		       unsigned int access, struct ib_mr **out,
		       struct rdmareg_error *err)
{
	int tries, ret;

	for (tries = 0; tries < 2; tries++) {
		struct ib_mr *mr = rdmareg_map_mr(domain, list, iova, err);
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
