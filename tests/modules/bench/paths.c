// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The code that is measured: what a driver writes, with a pool and without. */
#include <rdma/mr_pool.h>

#include "bench.h"

static inline int post_with_key(struct bench_request *req,
				const struct rdmareg_key *key)
{
	req->wire.iova = key->iova;
	req->wire.length = key->length;
	req->wire.rkey = key->rkey;
	req->wire.may_invalidate = key->may_invalidate;
	return rdmareg_io_post(&req->io, req->bench->qp, &req->command);
}

static int pool_submit(struct bench_request *req)
{
	struct bench *bench = req->bench;
	struct rdmareg_key key;
	int ret;

	ret = rdmareg_io_map(bench->pool, &req->io, bench->sgl, bench->nents,
			     BENCH_ACCESS, 0, &key, 1);
	return ret < 0 ? ret : post_with_key(req, &key);
}

static int span_submit(struct bench_request *req)
{
	struct bench *bench = req->bench;
	struct rdmareg_key key;
	int ret;

	ret = rdmareg_io_find(bench->pool, &req->io, bench->sgl, bench->nents,
			      BENCH_ACCESS, &key);
	return ret ?: post_with_key(req, &key);
}

void bench_io_done(struct rdmareg_io *io, int error)
{
	struct bench_request *req = container_of(io, struct bench_request, io);

	req->status = error ?: rdmareg_io_release(io);
}

static int pool_answer(struct bench_request *req, const struct ib_wc *wc)
{
	const u32 *inv_rkey = NULL;
	int ret;

	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		inv_rkey = &wc->ex.invalidate_rkey;
	ret = rdmareg_io_finish(&req->io, req->bench->qp, inv_rkey);
	if (!ret)
		req->status = rdmareg_io_release(&req->io);
	return ret == -EINPROGRESS ? 0 : ret;
}

/* By hand: the steps and the checks of nvme-rdma, and nothing more. */

static void hand_put(struct bench_request *req)
{
	struct ib_qp *qp = req->bench->qp;

	ib_mr_pool_put(qp, &qp->rdma_mrs, req->mr);
	req->mr = NULL;
}

static void hand_reg_done(struct ib_cq *cq, struct ib_wc *wc)
{
}

static int hand_submit(struct bench_request *req)
{
	struct bench *bench = req->bench;
	struct ib_mr *mr;
	int mapped;

	mr = ib_mr_pool_get(bench->qp, &bench->qp->rdma_mrs);
	if (!mr)
		return -EAGAIN;
	req->mr = mr;
	mapped = ib_map_mr_sg(mr, bench->sgl, bench->nents, NULL, PAGE_SIZE);
	if (unlikely(mapped < bench->nents)) {
		hand_put(req);
		return mapped < 0 ? mapped : -EINVAL;
	}
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));

	req->cqe.done = hand_reg_done;
	req->reg = (struct ib_reg_wr){
		.wr.next = &req->command,
		.wr.wr_cqe = &req->cqe,
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.key = mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};
	req->wire.iova = mr->iova;
	req->wire.length = mr->length;
	req->wire.rkey = mr->rkey;
	req->wire.may_invalidate = true;
	return ib_post_send(bench->qp, &req->reg.wr, NULL);
}

static void hand_inv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct bench_request *req = container_of(wc->wr_cqe, typeof(*req), cqe);

	if (unlikely(wc->status != IB_WC_SUCCESS))
		return;
	hand_put(req);
	req->status = 0;
}

static int hand_invalidate(struct bench_request *req)
{
	struct ib_send_wr wr = {
		.wr_cqe = &req->cqe,
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = req->mr->rkey,
	};

	req->cqe.done = hand_inv_done;
	return ib_post_send(req->bench->qp, &wr, NULL);
}

static int hand_answer(struct bench_request *req, const struct ib_wc *wc)
{
	if (unlikely(!req->mr))
		return -EPROTO;
	if (!(wc->wc_flags & IB_WC_WITH_INVALIDATE))
		return hand_invalidate(req);
	if (unlikely(wc->ex.invalidate_rkey != req->mr->rkey))
		return -EPROTO;
	hand_put(req);
	req->status = 0;
	return 0;
}

const struct bench_path bench_paths[BENCH_PATHS] = {
	[BENCH_PATH_POOL] = { pool_submit, pool_answer },
	[BENCH_PATH_BY_HAND] = { hand_submit, hand_answer },
	[BENCH_PATH_SPAN] = { span_submit, pool_answer },
};
