// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The client, and each connection's domain and pool. The driver already disconnects
 * when a device is removed, so the client needs no callbacks.
 */
#include <linux/sched/mm.h>
#include <linux/sunrpc/svc_rdma.h>

#include "port-pool.h"
#include <trace/events/rpcrdma.h>

static struct rdmareg_client rpcrdma_client = { .name = "rpcrdma" };

int rpcrdma_port_init(void)
{
	int ret = rdmareg_client_register(&rpcrdma_client);

	if (ret)
		return ret;
	ret = xprt_rdma_init();
	if (ret)
		rdmareg_client_unregister(&rpcrdma_client);
	return ret;
}

void rpcrdma_port_exit(void)
{
	xprt_rdma_cleanup();
	rdmareg_client_unregister(&rpcrdma_client);
}

/* Reclaim must not wait for writeback or swap that needs this very connection. */
int rpcrdma_connect_noio(struct rpcrdma_xprt *r_xprt)
{
	unsigned int noio = memalloc_noio_save();
	int ret = rpcrdma_xprt_connect(r_xprt);

	memalloc_noio_restore(noio);
	return ret;
}

static void rpcrdma_report(struct rpcrdma_ep *ep, const char *what,
			   const struct rdmareg_error *err)
{
	char text[160];

	ibdev_err_ratelimited(ep->re_id->device, "rpcrdma: cannot %s: %s\n",
			      what,
			      rdmareg_error_format(err, text, sizeof(text)));
}

struct ib_pd *rpcrdma_domain_create(struct rpcrdma_ep *ep)
{
	struct rdmareg_domain *domain;
	struct rdmareg_error err;

	domain = rdmareg_domain_create(&rpcrdma_client, ep->re_id->device, NULL,
				       &err);
	if (IS_ERR(domain)) {
		if (PTR_ERR(domain) != -ENODEV)
			rpcrdma_report(ep, "create a domain", &err);
		/* With most other errors, even a hard mount would fail its RPCs. */
		return ERR_PTR(-ENOTCONN);
	}
	ep->re_domain = domain;
	return rdmareg_domain_pd(domain);
}

static void rpcrdma_count_new_mrs(struct rpcrdma_xprt *r_xprt, unsigned int mrs)
{
	r_xprt->rx_stats.mrs_allocated += mrs;
	trace_xprtrdma_createmrs(r_xprt, mrs);
}

/*
 * No RPC depends on this worker, which may wait for memory or fail. The first MRs
 * are enough for any one RPC, and each RPC that ends wakes the sender.
 */
static void rpcrdma_pool_grow(struct work_struct *work)
{
	struct rpcrdma_pool *pool = container_of(work, struct rpcrdma_pool,
						 grow_work);
	struct rpcrdma_xprt *r_xprt = pool->r_xprt;
	unsigned int mrs = r_xprt->rx_ep->re_max_rdma_segs;

	if (rdmareg_pool_grow(pool->mrs, mrs, NULL))
		return;
	rpcrdma_count_new_mrs(r_xprt, mrs);
	xprt_write_space(&r_xprt->rx_xprt);
}

/* The pad's I/O is never finished: its key is live until the pool is fenced. */
static void rpcrdma_pad_done(struct rdmareg_io *io, int error)
{
	WARN_ON_ONCE(1);
}

static int rpcrdma_pad_register(struct rpcrdma_pool *pool,
				struct rpcrdma_ep *ep)
{
	struct rdmareg_key key;
	struct bio_vec bvec;
	int ret;

	pool->pad = kzalloc(XDR_UNIT, GFP_KERNEL);
	if (!pool->pad)
		return -ENOMEM;
	bvec = rpcrdma_bvec_of(pool->pad, XDR_UNIT);
	pool->pad_io.done = rpcrdma_pad_done;
	ret = rdmareg_io_add_bvec(pool->mrs, &pool->pad_io, &bvec, 1,
				  RPCRDMA_SERVER_WRITES, 0, &key, 1);
	if (ret < 0)
		return ret;
	rpcrdma_segment_set(&pool->pad_segment, &key);
	ep->re_write_pad_mr = &pool->pad_segment;
	return rdmareg_io_post(&pool->pad_io, ep->re_id->qp, NULL);
}

/* After a failure the driver disconnects, which calls rpcrdma_pool_close(). */
int rpcrdma_pool_open(struct rpcrdma_xprt *r_xprt)
{
	struct rpcrdma_ep *ep = r_xprt->rx_ep;
	/* An RPC has at most two chunks: one for its call and one for its reply. */
	unsigned int max_keys = 2 * ep->re_max_rdma_segs;
	struct rdmareg_pool_attr attr = {
		.mrs = max_keys + 1, /* the pad keeps one */
		.max_keys = max_keys,
		/* The driver's depth includes the page that the pool adds. */
		.mr_length = (ep->re_max_fr_depth - 1) * PAGE_SIZE,
		.flags = RDMAREG_POOL_CREATE_DMA | RDMAREG_POOL_CREATE_GAPS,
	};
	struct rpcrdma_pool *pool;
	struct rdmareg_pool *mrs;
	struct rdmareg_error err;

	pool = kzalloc_node(sizeof(*pool), GFP_KERNEL,
			    ibdev_to_node(ep->re_id->device));
	if (!pool)
		return -ENOMEM;
	mrs = rdmareg_pool_create(ep->re_domain, &attr, &err);
	if (IS_ERR(mrs)) {
		rpcrdma_report(ep, "create a pool", &err);
		kfree(pool);
		return PTR_ERR(mrs);
	}
	pool->mrs = mrs;
	pool->r_xprt = r_xprt;
	INIT_WORK(&pool->grow_work, rpcrdma_pool_grow);
	ep->re_pool = pool;
	rpcrdma_count_new_mrs(r_xprt, attr.mrs);
	return rpcrdma_pad_register(pool, ep);
}

/*
 * Ends every key of the connection. The QP is drained, and the caller holds the send
 * lock and, for writing, rx_unmap_rwsem.
 *
 * A failed device may refuse the fence. Waiting for its removal would deadlock,
 * because the driver holds up the removal until the connection is gone. So its MRs
 * are abandoned. The server cannot reach them: the drained QP is the only one that
 * the domain will ever have.
 */
void rpcrdma_pool_close(struct rpcrdma_xprt *r_xprt)
{
	struct list_head *reqs = &r_xprt->rx_buf.rb_allreqs;
	struct rpcrdma_ep *ep = r_xprt->rx_ep;
	struct rpcrdma_pool *pool = ep->re_pool;
	struct rpcrdma_req *req;
	int ret;

	if (!pool)
		return;
	cancel_work_sync(&pool->grow_work);
	ret = rdmareg_pool_fence(pool->mrs);
	if (ret)
		ibdev_err(ep->re_id->device,
			  "rpcrdma: cannot deregister MRs: %pe\n",
			  ERR_PTR(ret));

	list_for_each_entry(req, reqs, rl_all)
		rpcrdma_keys_release(&req->rl_keys);
	if (!rdmareg_io_release(&pool->pad_io))
		kfree(pool->pad);
	rdmareg_pool_destroy(pool->mrs);
	/* A task may end only now that nothing can unmap its pages any more. */
	list_for_each_entry(req, reqs, rl_all)
		rpcrdma_keys_reset(&req->rl_keys);

	ep->re_write_pad_mr = NULL;
	ep->re_pool = NULL;
	kfree(pool);
}
