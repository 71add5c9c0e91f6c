/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the edited NFS/RDMA client calls. Each connection has a domain and a pool,
 * and each RPC has one rdmareg_io for the keys of all its chunks.
 */
#ifndef RPCRDMA_PORT_H
#define RPCRDMA_PORT_H

#include <linux/rdmareg.h>

struct rpc_rqst;
struct rpcrdma_ep;
struct rpcrdma_mr;
struct rpcrdma_pool;
struct rpcrdma_rep;
struct rpcrdma_req;
struct rpcrdma_xprt;
struct xdr_buf;

/*
 * The stage says who may use an RPC's rdmareg_io, so the RPC needs no lock.
 *
 *   IDLE --send--> SENT --reply---------> REPLIED ---+--> IDLE
 *                    '---task gives up--> ABORTED ---+--> STUCK
 *
 * A disconnection leads from every stage to IDLE.
 */
enum rpcrdma_stage {
	RPCRDMA_IDLE, /* no key is live; the sender may add keys */
	RPCRDMA_SENT, /* the only stage in which a reply is accepted */
	RPCRDMA_REPLIED, /* being invalidated, with the rpc_rqst pinned */
	RPCRDMA_ABORTED, /* being invalidated, while the task waits */
	RPCRDMA_STUCK, /* the keys may be live until the pool is fenced */
};

struct rpcrdma_keys {
	struct rdmareg_io io;
	enum rpcrdma_stage stage;
	unsigned int count;
	/* The rq_release_snd_buf that rpcrdma_keys_guard_call() has replaced. */
	void (*release_call)(struct rpc_rqst *rqst);
};

/* port-pool.c: what lives as long as the module or a connection. */
int rpcrdma_port_init(void);
void rpcrdma_port_exit(void);
int rpcrdma_connect_noio(struct rpcrdma_xprt *r_xprt);
struct ib_pd *rpcrdma_domain_create(struct rpcrdma_ep *ep);
int rpcrdma_pool_open(struct rpcrdma_xprt *r_xprt);
void rpcrdma_pool_close(struct rpcrdma_xprt *r_xprt);

/* port-chunk.c: giving a chunk its keys. The caller holds the send lock. */
int rpcrdma_chunk_map(struct rpcrdma_xprt *r_xprt, struct rpcrdma_req *req,
		      const struct xdr_buf *buf, bool whole);
struct rpcrdma_mr *rpcrdma_chunk_next(struct rpcrdma_xprt *r_xprt);

/* port-keys.c: the stages of an RPC. */
void rpcrdma_keys_init(struct rpcrdma_keys *keys);
bool rpcrdma_keys_release(struct rpcrdma_keys *keys);
void rpcrdma_keys_reset(struct rpcrdma_keys *keys);
int rpcrdma_keys_post(struct rpcrdma_keys *keys, struct ib_qp *qp,
		      const struct ib_send_wr *wr);
bool rpcrdma_keys_accept_reply(struct rpcrdma_rep *rep, struct rpc_rqst *rqst);
void rpcrdma_keys_finish(struct rpcrdma_xprt *r_xprt, struct rpcrdma_req *req);
void rpcrdma_keys_abort(struct rpcrdma_xprt *r_xprt, struct rpcrdma_req *req);
void rpcrdma_keys_guard_call(struct rpcrdma_req *req);

static inline enum rpcrdma_stage rpcrdma_keys_stage(struct rpcrdma_keys *keys)
{
	/* Pairs with rpcrdma_keys_enter(). */
	return smp_load_acquire(&keys->stage);
}

#endif
