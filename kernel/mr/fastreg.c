// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Synchronous fast registration: allocate an MR, post REG_MR, and wait.
 *
 * REG_MR needs a QP that is ready to send, but it sends nothing, and the key then
 * works on every QP of the PD. So a domain keeps a private QP that is connected to
 * itself. The QP is made on first use, and again after any failure.
 *
 * The QP holds an entry of the GID table, which ib_core cannot reuse until the QP
 * is gone. So the QP is destroyed once it has been idle for a second.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_cache.h>

#include "../base/access.h"
#include "../base/error.h"
#include "../base/wr-wait.h"
#include "dead-keys.h"
#include "fastreg.h"
#include "loopback.h"

#define RDMAREG_FASTREG_IDLE HZ

struct rdmareg_fastreg {
	struct rdmareg_feature feature;
	/* Allows one request at a time, on any QP, and guards the fields below. */
	struct mutex lock;
	struct ib_qp *qp;
	struct ib_cq *cq;
	struct rdmareg_charge charge; /* kept when an idle QP is destroyed */
	struct delayed_work idle_work;
};

/* Returns true if the QP and its CQ are gone, so that no completion can come. */
static bool rdmareg_fastreg_drop_qp(struct rdmareg_fastreg *fastreg)
{
	int ret = fastreg->qp ? ib_destroy_qp(fastreg->qp) : 0;

	if (ret)
		rdmareg_pd_keep_for_qp(fastreg->feature.domain->pd_owner, ret);
	else if (fastreg->cq)
		ib_free_cq(fastreg->cq);
	fastreg->qp = NULL;
	fastreg->cq = NULL;
	return !ret;
}

static bool rdmareg_fastreg_reset(struct rdmareg_fastreg *fastreg)
{
	rdmareg_uncharge(&fastreg->charge);
	return rdmareg_fastreg_drop_qp(fastreg);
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

	/*
	 * Do not block rdmareg_io_wq, which I/O completions need: the lock's
	 * holder may be waiting for a peer.
	 */
	if (!mutex_trylock(&fastreg->lock)) {
		rdmareg_fastreg_start_idling(fastreg);
		return;
	}
	noio = memalloc_noio_save();
	rdmareg_fastreg_drop_qp(fastreg);
	memalloc_noio_restore(noio);
	mutex_unlock(&fastreg->lock);
}

static void rdmareg_fastreg_init(struct rdmareg_feature *feature)
{
	struct rdmareg_fastreg *fastreg =
		container_of(feature, struct rdmareg_fastreg, feature);

	mutex_init(&fastreg->lock);
	INIT_DELAYED_WORK(&fastreg->idle_work, rdmareg_fastreg_idle);
}

/* Each request was waited for, so there is nothing to drain. */
static void rdmareg_fastreg_destroy(struct rdmareg_feature *feature)
{
	struct rdmareg_fastreg *fastreg =
		container_of(feature, struct rdmareg_fastreg, feature);

	cancel_delayed_work_sync(&fastreg->idle_work);
	rdmareg_fastreg_reset(fastreg);
}

static const struct rdmareg_feature_ops rdmareg_fastreg_ops = {
	.size = sizeof(struct rdmareg_fastreg),
	.init = rdmareg_fastreg_init,
	.destroy = rdmareg_fastreg_destroy,
};

size_t rdmareg_fastreg_charged(const struct rdmareg_domain *domain)
{
	struct rdmareg_fastreg *fastreg =
		rdmareg_feature_find(domain, &rdmareg_fastreg_ops);

	return fastreg ? READ_ONCE(fastreg->charge.bytes) : 0;
}

static int rdmareg_fastreg_create_qp(struct rdmareg_fastreg *fastreg,
				     const struct ib_gid_attr *gid)
{
	struct rdmareg_domain *domain = fastreg->feature.domain;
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

	return rdmareg_loopback_connect(qp, gid);
}

static int rdmareg_fastreg_prepare(struct rdmareg_fastreg *fastreg,
				   struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = fastreg->feature.domain;
	const struct ib_gid_attr *gid;
	int ret;

	lockdep_assert_held(&fastreg->lock);
	if (fastreg->qp)
		return 0;
	if (rdmareg_device_flags(domain->dev) & RDMAREG_DEVICE_NEEDS_QP)
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_QP);
	if (!fastreg->charge.bytes) {
		ret = rdmareg_domain_charge(domain, &fastreg->charge,
					    RDMAREG_COST_QP, err);
		if (ret)
			return ret;
	}

	gid = rdmareg_loopback_gid(domain->device);
	if (!gid)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
	ret = rdmareg_fastreg_create_qp(fastreg, gid);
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
		/* Relaxed ordering is an attribute of the DMA mapping, not of REG_MR. */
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

/* Sets @retry if the QP existed before, since a link outage may have broken it. */
static int rdmareg_post_reg_private(struct rdmareg_fastreg *fastreg,
				    struct rdmareg_wr_wait *request,
				    struct ib_mr *mr, unsigned int access,
				    bool *retry, struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = fastreg->feature.domain;
	bool existed = fastreg->qp;
	int ret;

	ret = rdmareg_fastreg_prepare(fastreg, err);
	if (ret) {
		rdmareg_fastreg_reset(fastreg);
		return ret;
	}
	ret = rdmareg_post_reg(domain, fastreg->qp, request, mr, access, err);
	if (!ret) {
		rdmareg_fastreg_start_idling(fastreg);
		return 0;
	}
	if (rdmareg_fastreg_reset(fastreg))
		rdmareg_wr_wait_cancel(request);
	*retry = existed && !rdmareg_domain_failed(domain);
	return ret;
}

/* Allocates an MR and maps @layout into it, ready for REG_MR. */
static struct ib_mr *rdmareg_map_mr(struct rdmareg_domain *domain,
				    const struct rdmareg_layout *layout,
				    struct rdmareg_error *err)
{
	struct ib_mr *mr;
	int ret;

	mr = ib_alloc_mr(domain->pd, IB_MR_TYPE_MEM_REG, layout->pages);
	if (IS_ERR(mr))
		return ERR_PTR(rdmareg_fail_create(err, domain->dev,
						   PTR_ERR(mr),
						   domain->device->attrs
							   .max_mr));

	ret = ib_map_mr_sg(mr, layout->sgl, layout->nents, NULL,
			   layout->page_size);
	if (ret == layout->nents && mr->length == layout->length &&
	    !((mr->iova ^ layout->iova) & (layout->page_size - 1))) {
		mr->iova = layout->iova;
		ib_update_fast_reg_key(mr, rdmareg_dead_keys_pick(domain,
								  mr->lkey));
		return mr;
	}

	if (ret < 0)
		ret = rdmareg_fail_device(err, ret);
	else
		ret = rdmareg_fail_limit(err, RDMAREG_CAUSE_SHORT_MAP,
					 mr->length, layout->length);
	ib_dereg_mr(mr);
	return ERR_PTR(ret);
}

static int rdmareg_fastreg_post(struct rdmareg_domain *domain, struct ib_qp *qp,
				struct ib_mr *mr, unsigned int access,
				bool *retry, struct rdmareg_error *err)
{
	struct rdmareg_fastreg *fastreg;
	struct rdmareg_wr_wait *request;
	unsigned int noio;
	int ret;

	fastreg = rdmareg_feature_get(domain, &rdmareg_fastreg_ops, err);
	if (IS_ERR(fastreg))
		return PTR_ERR(fastreg);
	request = rdmareg_wr_wait_alloc(GFP_KERNEL);
	if (!request)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);

	if (mutex_lock_killable(&fastreg->lock)) {
		rdmareg_wr_wait_free(request);
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	}
	/*
	 * Reclaim must not do I/O under this lock. rdmareg_attach() takes it
	 * while holding an attach point's lock, and a driver needs the point's
	 * lock to remove a disk that it has quiesced. Writeback to that disk
	 * would deadlock.
	 */
	noio = memalloc_noio_save();
	if (qp)
		ret = rdmareg_post_reg(domain, qp, request, mr, access, err);
	else
		ret = rdmareg_post_reg_private(fastreg, request, mr, access,
					       retry, err);
	memalloc_noio_restore(noio);
	mutex_unlock(&fastreg->lock);
	rdmareg_wr_wait_free(request);
	return ret;
}

int rdmareg_fastreg_mr(struct rdmareg_domain *domain, struct ib_qp *qp,
		       const struct rdmareg_layout *layout, unsigned int access,
		       struct ib_mr **out, struct rdmareg_error *err)
{
	int tries, ret;

	for (tries = 0; tries < 2; tries++) {
		struct ib_mr *mr = rdmareg_map_mr(domain, layout, err);
		bool retry = false;

		if (IS_ERR(mr))
			return PTR_ERR(mr);
		ret = rdmareg_fastreg_post(domain, qp, mr, access, &retry, err);

		/*
		 * Even a flushed REG_MR may have run, so deregister the MR
		 * after any failure. If that fails too, the caller gets the MR.
		 */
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
