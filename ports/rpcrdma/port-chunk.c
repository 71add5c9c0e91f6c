// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Adding a chunk to its RPC's I/O. The driver then takes the chunk's keys one by one,
 * and encodes an RDMA segment for each.
 */
#include <linux/sunrpc/svc_rdma.h>

#include "port-pool.h"
#include <trace/events/rpcrdma.h>

/* Lists the head, pages and tail of @buf in @bvecs. Returns their number, or -EIO. */
static int rpcrdma_list_message(const struct xdr_buf *buf,
				struct bio_vec bvecs[RPCRDMA_MAX_SEGS])
{
	unsigned int at = buf->page_base, end = at + buf->page_len;
	struct bio_vec *bvec = bvecs;

	if (DIV_ROUND_UP(offset_in_page(at) + buf->page_len, PAGE_SIZE) + 2 >
	    RPCRDMA_MAX_SEGS)
		return -EIO;

	*bvec++ = rpcrdma_bvec_of(buf->head->iov_base, buf->head->iov_len);
	for (; at < end; at += bvec->bv_len, bvec++) {
		bvec->bv_page = buf->pages[at >> PAGE_SHIFT];
		bvec->bv_offset = offset_in_page(at);
		bvec->bv_len = min_t(unsigned int, end - at,
				     PAGE_SIZE - bvec->bv_offset);
	}
	if (buf->tail->iov_len)
		*bvec++ = rpcrdma_bvec_of(buf->tail->iov_base,
					  buf->tail->iov_len);
	return bvec - bvecs;
}

static int rpcrdma_chunk_add(struct rpcrdma_pool *pool, struct rpcrdma_req *req,
			     const struct xdr_buf *buf, bool whole)
{
	unsigned int access = buf == &req->rl_slot.rq_rcv_buf ?
				      RPCRDMA_SERVER_WRITES :
				      RDMAREG_ACCESS_REMOTE_READ;
	/* With the XID in each iova, a capture shows which RPC a transfer serves. */
	u32 tag = be32_to_cpu(req->rl_slot.rq_xid);
	struct rdmareg_io *io = &req->rl_keys.io;
	int count;

	if (!whole)
		return rdmareg_io_add_pages(pool->mrs, io, buf->pages,
					    buf->page_base, buf->page_len,
					    access, tag, pool->keys,
					    ARRAY_SIZE(pool->keys));

	/* As a single piece, the message can fit one MR that tolerates gaps. */
	count = rpcrdma_list_message(buf, pool->bvecs);
	if (count < 0)
		return count;
	return rdmareg_io_add_bvec(pool->mrs, io, pool->bvecs, count, access,
				   tag, pool->keys, ARRAY_SIZE(pool->keys));
}

/* Makes senders wait until the pool has grown, or another RPC gives back its MRs. */
static int rpcrdma_chunk_starved(struct rpcrdma_pool *pool,
				 struct rpcrdma_req *req,
				 const struct xdr_buf *buf, bool whole)
{
	struct rpc_xprt *xprt = &pool->r_xprt->rx_xprt;
	int ret;

	xprt_wait_for_buffer_space(xprt);
	/*
	 * The last MRs may have come back too early to wake us, so look again. Pairs
	 * with the barrier in rpcrdma_keys_ended().
	 */
	smp_mb__after_atomic();
	ret = rpcrdma_chunk_add(pool, req, buf, whole);
	if (ret != -EAGAIN) {
		xprt_write_space(xprt);
		return ret;
	}
	trace_xprtrdma_nomrs_err(pool->r_xprt, req);
	queue_work(system_highpri_wq, &pool->grow_work);
	return ret;
}

/**
 * rpcrdma_chunk_map() - give one chunk of an RPC its keys
 * @r_xprt: a connected transport
 * @req: the RPC, in stage %RPCRDMA_IDLE
 * @buf: its send buffer, which the server may only read, or its receive buffer,
 *	which the server may only write
 * @whole: whether the chunk has the head and tail of @buf as well as its pages
 *
 * Context: Process context, with the send lock held.
 * Return: The number of keys; -EAGAIN if the RPC must wait for MRs; -ENOTCONN if
 * the pool is fenced; or -EIO.
 */
int rpcrdma_chunk_map(struct rpcrdma_xprt *r_xprt, struct rpcrdma_req *req,
		      const struct xdr_buf *buf, bool whole)
{
	struct rpcrdma_pool *pool = r_xprt->rx_ep->re_pool;
	int ret = rpcrdma_chunk_add(pool, req, buf, whole);

	if (ret == -EAGAIN)
		ret = rpcrdma_chunk_starved(pool, req, buf, whole);
	if (ret == -ESHUTDOWN)
		return -ENOTCONN;
	if (ret < 0)
		return ret == -EAGAIN ? ret : -EIO;
	req->rl_keys.count += ret;
	rpcrdma_keys_guard_call(req);
	pool->next_key = pool->keys;
	return ret;
}

/* Describes the next key of the chunk just mapped. The next call reuses the result. */
struct rpcrdma_mr *rpcrdma_chunk_next(struct rpcrdma_xprt *r_xprt)
{
	struct rpcrdma_pool *pool = r_xprt->rx_ep->re_pool;

	rpcrdma_segment_set(&pool->segment, pool->next_key++);
	return &pool->segment;
}
