// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A plain verbs program converted to use the cache. It writes buffers to itself
 * over a loopback QP. The conversion changed only put_bytes(), and added the
 * cache's creation to main().
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <infiniband/verbs.h>
#include <rdmareg-cache.h>

#define PAGE 4096
#define SIZE 64
#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define NEED(call) ((call) ? (void)0 : err(1, "%s", #call))

static struct rdmareg_cache *cache;

static void put_bytes(struct ibv_qp *qp, void *buf, const struct ibv_mr *to)
{
	struct ibv_sge sge;
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)to->addr, to->rkey },
	};
	struct rdmareg_lease lease;
	struct ibv_wc wc;
	int polled;

	/* Was: mr = ibv_reg_mr(qp->pd, buf, SIZE, 0); */
	if (rdmareg_cache_get(cache, buf, SIZE, 0, &lease))
		errx(1, "%s", rdmareg_last_error());

	/*
	 * The MR is shared, and may start before buf and end after it. Using
	 * the MR's own address and length would silently send neighbouring
	 * bytes.
	 */
	sge.addr = lease.iova; /* Was: (uintptr_t)mr->addr */
	sge.length = SIZE; /* Was: mr->length */
	sge.lkey = lease.lkey; /* Was: mr->lkey */
	NEED(!ibv_post_send(qp, &wr, &bad));
	do {
		polled = ibv_poll_cq(qp->send_cq, 1, &wc);
	} while (!polled);
	if (polled < 0 || wc.status != IBV_WC_SUCCESS)
		errx(1, "the write failed");

	/* Was: ibv_dereg_mr(mr); */
	rdmareg_cache_put(cache, &lease);
}

static struct ibv_qp *looped_qp(struct ibv_pd *pd, uint8_t gid_index)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 2, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = cq ? ibv_create_qp(pd, &init) : NULL;
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = WRITABLE,
		.path_mtu = IBV_MTU_1024,
		.timeout = 14,
		.retry_cnt = 7,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh.hop_limit = 1,
			     .grh.sgid_index = gid_index },
	};

	NEED(qp);
	NEED(!ibv_query_gid(pd->context, 1, gid_index, &attr.ah_attr.grh.dgid));
	attr.dest_qp_num = qp->qp_num;
	attr.qp_state = IBV_QPS_INIT;
	NEED(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				    IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	NEED(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
				    IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				    IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	NEED(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
				    IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				    IBV_QP_MAX_QP_RD_ATOMIC));
	return qp;
}

/* Maps a page that holds two buffers, and puts @text in the second. */
static char *map_page(void *at, const char *text)
{
	char *page = mmap(at, PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0),
			  -1, 0);

	NEED(page != MAP_FAILED);
	snprintf(page, SIZE, "a neighbour");
	snprintf(page + SIZE, SIZE, "%s", text);
	return page;
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	char *inbox = map_page(NULL, ""), *page = map_page(NULL, "old pages");
	struct rdmareg_cache_stats stats;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *to;
	struct ibv_qp *qp;

	if (argc != 2)
		errx(2,
		     "usage: cached-verbs GID-INDEX (on the first RoCE device)");
	NEED(devices && devices[0]);
	context = ibv_open_device(devices[0]);
	pd = context ? ibv_alloc_pd(context) : NULL;
	to = pd ? ibv_reg_mr(pd, inbox, SIZE, WRITABLE) : NULL;
	NEED(to);
	qp = looped_qp(pd, (uint8_t)strtoul(argv[1], NULL, 10));

	cache = rdmareg_cache_create_verbs(pd, NULL);
	if (!cache)
		errx(1, "%s", rdmareg_last_error());

	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 100; i++)
			put_bytes(qp, page + SIZE, to);
		rdmareg_cache_query(cache, &stats, sizeof(stats));
		printf("received '%s': hits %ju, misses %ju\n", inbox,
		       (uintmax_t)stats.hits, (uintmax_t)stats.misses);
		/*
		 * Map new pages at the same address, without telling the cache.
		 */
		map_page(page, "new pages");
	}
	return rdmareg_cache_destroy(cache) != 0;
}
