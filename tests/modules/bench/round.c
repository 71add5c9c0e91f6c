// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One round of I/Os: the host's steps, each timed, and the peer's in between. */
#include "bench.h"

static int post_receives(struct bench *bench, unsigned int count)
{
	struct ib_recv_wr wr = {};
	int ret = 0;

	while (!ret && count--)
		ret = ib_post_recv(bench->qp, &wr, NULL);
	return ret;
}

/*
 * The first post on an idle QP wakes rxe's worker, at a cost that varies by more
 * than the paths differ. An empty write pays it, as on a queue that is busy.
 */
static int busy_clock_start(struct bench *bench,
			    const struct bench_round *round, u64 *start)
{
	struct ib_rdma_wr empty = { .wr.opcode = IB_WR_RDMA_WRITE };
	int ret = 0;

	local_bh_disable();
	if (!round->transfer)
		ret = ib_post_send(bench->qp, &empty.wr, NULL);
	*start = bench_clock_start();
	return ret;
}

static int submit(struct bench *bench, struct bench_round *round)
{
	const struct bench_path *path = &bench_paths[round->path];
	unsigned int i;
	u64 start;
	int ret;

	ret = busy_clock_start(bench, round, &start);
	for (i = 0; !ret && i < round->depth; i++)
		ret = path->submit(&bench->requests[i]);
	round->calls += bench_clock_stop(start);
	local_bh_enable();
	return ret ?: bench_loop_wait(bench, 2 * round->depth);
}

static int serve_one(struct bench_request *req, const struct bench_round *round,
		     u64 source)
{
	struct ib_qp *qp = req->bench->qp;
	struct ib_sge sge = { source, req->wire.length,
			      qp->pd->local_dma_lkey };
	struct ib_send_wr answer = {
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_SIGNALED,
	};
	struct ib_rdma_wr data = {
		.wr.next = &answer,
		.wr.sg_list = &sge,
		.wr.num_sge = 1,
		.wr.opcode = IB_WR_RDMA_WRITE,
		.remote_addr = req->wire.iova,
		.rkey = req->wire.rkey,
	};

	if (req->wire.length != round->length)
		return -EBADMSG;
	if (round->remote_invalidation && req->wire.may_invalidate) {
		answer.opcode = IB_WR_SEND_WITH_INV;
		answer.ex.invalidate_rkey = req->wire.rkey;
	}
	return ib_post_send(qp, round->transfer ? &data.wr : &answer, NULL);
}

static int serve(struct bench *bench, struct bench_round *round, u64 source)
{
	unsigned int i;
	int ret = 0;

	for (i = 0; !ret && i < round->depth; i++)
		ret = serve_one(&bench->requests[i], round, source);
	return ret ?: bench_loop_wait(bench, 2 * round->depth);
}

static int take_answers(struct bench *bench, struct bench_round *round)
{
	const struct bench_path *path = &bench_paths[round->path];
	unsigned int i, count = 0;
	u64 start;
	int ret;

	for (i = 0; i < 2 * round->depth; i++)
		if (bench->wcs[i].opcode == IB_WC_RECV)
			bench->wcs[count++] = bench->wcs[i];

	ret = busy_clock_start(bench, round, &start);
	for (i = 0; !ret && i < count; i++)
		ret = path->answer(&bench->requests[i], &bench->wcs[i]);
	round->calls += bench_clock_stop(start);
	local_bh_enable();
	return ret;
}

static int take_invalidations(struct bench *bench, struct bench_round *round)
{
	unsigned int i;
	u64 start;
	int ret;

	if (round->remote_invalidation || round->path == BENCH_PATH_SPAN)
		return 0;
	ret = bench_loop_wait(bench, round->depth);
	if (ret)
		return ret;

	local_bh_disable();
	start = bench_clock_start();
	for (i = 0; i < round->depth; i++)
		bench->wcs[i].wr_cqe->done(bench->cq, &bench->wcs[i]);
	round->calls += bench_clock_stop(start);
	local_bh_enable();
	return 0;
}

static int run(struct bench *bench, struct bench_round *round, u64 source)
{
	unsigned int i;
	u64 start;
	int ret;

	for (i = 0; i < round->depth; i++)
		bench->requests[i].status = -EINPROGRESS;

	round->calls = 0;
	start = ktime_get_ns();
	ret = post_receives(bench, 2 * round->depth);
	ret = ret ?: submit(bench, round);
	ret = ret ?: serve(bench, round, source);
	ret = ret ?: take_answers(bench, round);
	ret = ret ?: take_invalidations(bench, round);
	round->whole = ktime_get_ns() - start;

	for (i = 0; !ret && i < round->depth; i++)
		ret = bench->requests[i].status;
	return ret;
}

static int check_data(struct bench *bench)
{
	int i;

	for (i = 0; i < bench->nents; i++)
		if (memchr_inv(page_address(bench->pages[i]), bench->fill,
			       PAGE_SIZE))
			return -EILSEQ;
	return 0;
}

int bench_round(struct bench *bench, struct bench_round *round)
{
	struct ib_device *device = bench->qp->device;
	u64 source;
	int i, ret;

	if (round->path >= BENCH_PATHS || !round->depth ||
	    round->depth > BENCH_MAX_DEPTH || !round->length ||
	    round->length > BENCH_MAX_LENGTH || !PAGE_ALIGNED(round->length))
		return -EINVAL;
	/* Only rdmareg_io_find() looks at spans, so this one can stay. */
	ret = bench_set_spans(bench, true, 0);
	if (ret)
		return ret;

	bench->nents = round->length / PAGE_SIZE;
	sg_init_table(bench->sgl, bench->nents);
	for (i = 0; i < bench->nents; i++)
		sg_set_page(&bench->sgl[i], bench->pages[i], PAGE_SIZE, 0);
	if (round->transfer)
		memset(bench->source, ++bench->fill, round->length);

	source = ib_dma_map_single(device, bench->source, round->length,
				   DMA_TO_DEVICE);
	if (ib_dma_mapping_error(device, source))
		return -ENOMEM;
	ret = -ENOMEM;
	if (ib_dma_map_sg(device, bench->sgl, bench->nents, DMA_FROM_DEVICE)) {
		ret = run(bench, round, source);
		ib_dma_unmap_sg(device, bench->sgl, bench->nents,
				DMA_FROM_DEVICE);
	}
	ib_dma_unmap_single(device, source, round->length, DMA_TO_DEVICE);
	return ret || !round->transfer ? ret : check_data(bench);
}
