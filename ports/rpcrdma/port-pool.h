/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RPCRDMA_PORT_POOL_H
#define RPCRDMA_PORT_POOL_H

#include <linux/bvec.h>

#include "xprt_rdma.h"

/* A whole message needs a key for its head and its tail, beside those of its pages. */
#define RPCRDMA_CHUNK_MAX_KEYS (RPCRDMA_MAX_HDR_SEGS + 2)

/* The MRs of one connection. */
struct rpcrdma_pool {
	struct rdmareg_pool *mrs;
	struct rpcrdma_xprt *r_xprt;
	struct work_struct grow_work;

	/* Where the server may write the XDR padding of any Write chunk. */
	void *pad;
	struct rdmareg_io pad_io;
	struct rpcrdma_mr pad_segment;

	/*
	 * The chunk that is being encoded. The send lock admits one at a time, so no
	 * request needs room for these.
	 */
	const struct rdmareg_key *next_key;
	struct rpcrdma_mr segment;
	struct rdmareg_key keys[RPCRDMA_CHUNK_MAX_KEYS];
	struct bio_vec bvecs[RPCRDMA_MAX_SEGS];
};

#define RPCRDMA_SERVER_WRITES \
	(RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE)

/*
 * The driver's encoders and the kernel's tracepoints take a struct rpcrdma_mr. Here
 * it only describes a key, and owns nothing.
 */
static inline void rpcrdma_segment_set(struct rpcrdma_mr *segment,
				       const struct rdmareg_key *key)
{
	segment->mr_handle = key->rkey;
	segment->mr_length = key->length;
	segment->mr_offset = key->iova;
	segment->mr_nents = 1;
}

/* @buf is from kmalloc(), so it is contiguous even if it is longer than a page. */
static inline struct bio_vec rpcrdma_bvec_of(void *buf, size_t length)
{
	return (struct bio_vec){
		.bv_page = virt_to_page(buf),
		.bv_offset = offset_in_page(buf),
		.bv_len = length,
	};
}

#endif
