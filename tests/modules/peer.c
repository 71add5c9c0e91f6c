// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_cache.h>

#include "peer.h"

#define CQ_ENTRIES 64

struct mapping {
	struct ib_sge sge;
	struct ib_device *device;
};

static void request_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct raw_request *request = container_of(wc->wr_cqe, typeof(*request),
						   cqe);

	request->wc = *wc;
	complete(&request->done);
}

static void request_init(struct raw_request *request)
{
	request->cqe.done = request_done;
	init_completion(&request->done);
}

static void free_cq(void *cq)
{
	ib_free_cq(cq);
}

static void destroy_qp(void *qp)
{
	ib_destroy_qp(qp);
}

static void put_shared_cq(void *cq)
{
	ib_cq_pool_put(cq, CQ_ENTRIES);
}

static struct ib_cq *cq_new(struct ktest *t, struct ib_device *device,
			    enum ib_poll_context context)
{
	struct ib_cq *cq;

	/* Freeing a softirq CQ can race with its handler, so borrow one. */
	if (context == IB_POLL_SOFTIRQ) {
		cq = ib_cq_pool_get(device, CQ_ENTRIES, -1, context);
		return ktest_defer(t, put_shared_cq, ASSERT_PTR(cq));
	}
	cq = ib_alloc_cq(device, NULL, CQ_ENTRIES, 0, context);
	return ktest_defer(t, free_cq, ASSERT_PTR(cq));
}

static struct raw_qp *raw_new(struct ktest *t, struct ib_pd *pd,
			      enum ib_qp_type type,
			      enum ib_poll_context context)
{
	struct raw_qp *raw = ktest_alloc(t, sizeof(*raw));
	struct ib_qp_init_attr attr = {
		.cap.max_send_wr = 16,
		.cap.max_recv_wr = 16,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = type,
	};

	request_init(&raw->send);
	request_init(&raw->recv);
	attr.send_cq = cq_new(t, pd->device, context);
	attr.recv_cq = attr.send_cq;
	raw->qp = ktest_defer(t, destroy_qp,
			      ASSERT_PTR(ib_create_qp(pd, &attr)));
	return raw;
}

static void move_to(struct ktest *t, struct ib_qp *qp, enum ib_qp_state state,
		    struct ib_qp_attr *attr, int mask)
{
	attr->qp_state = state;
	ASSERT_EQ(ib_modify_qp(qp, attr, IB_QP_STATE | mask), 0);
}

void break_qp(struct ktest *t, struct ib_qp *qp)
{
	move_to(t, qp, IB_QPS_ERR, &(struct ib_qp_attr){}, 0);
}

/*
 * The rxe of Linux 5.10 resends at once after an RNR NAK, and on loopback that locks up
 * the CPU. A target in the error state stalls the send too, by not answering.
 */
void expect_stall(struct ktest *t, struct loop loop)
{
	if (ktest_on_linux_5_10())
		break_qp(t, loop.target->qp);
}

static void connect_to(struct ktest *t, struct ib_qp *qp, struct ib_qp *other)
{
	const struct ib_gid_attr *gid = local_gid(t, qp->device, AF_INET);
	union ib_gid dgid = gid->gid;
	struct ib_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = IB_ACCESS_REMOTE_READ |
				   IB_ACCESS_REMOTE_WRITE |
				   IB_ACCESS_REMOTE_ATOMIC,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = other->qp_num,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 12,
		/*
		 * Nine seconds, so that a slow guest does not retransmit a read. The
		 * copy could arrive after the key has ended, and fail the responder.
		 */
		.timeout = 21,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
	};

	rdma_ah_set_port_num(&attr.ah_attr, 1);
	rdma_ah_set_grh(&attr.ah_attr, &dgid, 0, gid->index, 64, 0);
	ASSERT_EQ(rdma_read_gid_l2_fields(gid, NULL, attr.ah_attr.roce.dmac),
		  0);
	move_to(t, qp, IB_QPS_INIT, &attr,
		IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	move_to(t, qp, IB_QPS_RTR, &attr,
		IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	move_to(t, qp, IB_QPS_RTS, &attr,
		IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
			IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC);
	ktest_undo(t, (void *)gid);
}

struct loop loop_new_polled(struct ktest *t, struct rdmareg_domain *domain,
			    enum ib_poll_context context)
{
	struct ib_pd *pd = rdmareg_domain_pd(domain);
	struct loop loop;

	loop.initiator = raw_new(t, pd, IB_QPT_RC, context);
	loop.target = raw_new(t, pd, IB_QPT_RC, IB_POLL_WORKQUEUE);
	connect_to(t, loop.initiator->qp, loop.target->qp);
	connect_to(t, loop.target->qp, loop.initiator->qp);
	return loop;
}

struct loop loop_new(struct ktest *t, struct rdmareg_domain *domain)
{
	return loop_new_polled(t, domain, IB_POLL_WORKQUEUE);
}

static void raw_free(struct ktest *t, struct raw_qp *raw)
{
	struct ib_cq *cq = raw->qp->send_cq;

	ktest_undo(t, raw->qp);
	ktest_undo(t, cq);
}

static void loop_free(struct ktest *t, struct loop loop)
{
	raw_free(t, loop.initiator);
	raw_free(t, loop.target);
}

struct raw_qp *raw_ud_new(struct ktest *t, struct rdmareg_domain *domain)
{
	struct raw_qp *raw = raw_new(t, rdmareg_domain_pd(domain), IB_QPT_UD,
				     IB_POLL_WORKQUEUE);
	struct ib_qp_attr attr = { .port_num = 1, .qkey = PEER_QKEY };

	move_to(t, raw->qp, IB_QPS_INIT, &attr,
		IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY);
	move_to(t, raw->qp, IB_QPS_RTR, &attr, 0);
	move_to(t, raw->qp, IB_QPS_RTS, &attr, IB_QP_SQ_PSN);
	return raw;
}

static void raw_post_send(struct ktest *t, struct raw_qp *raw,
			  struct ib_send_wr *wr)
{
	wr->wr_cqe = &raw->send.cqe;
	wr->send_flags |= IB_SEND_SIGNALED;
	ASSERT_EQ(ib_post_send(raw->qp, wr, NULL), 0);
}

enum ib_wc_status raw_send(struct ktest *t, struct raw_qp *raw,
			   struct ib_send_wr *wr)
{
	raw_post_send(t, raw, wr);
	ASSERT(ktest_wait(&raw->send.done, KTEST_PATIENCE_MS));
	return raw->send.wc.status;
}

void raw_post_recv(struct ktest *t, struct raw_qp *raw, struct ib_sge *sge)
{
	struct ib_recv_wr wr = {
		.wr_cqe = &raw->recv.cqe,
		.sg_list = sge,
		.num_sge = 1,
	};

	ASSERT_EQ(ib_post_recv(raw->qp, &wr, NULL), 0);
}

const struct ib_wc *raw_wait_recv(struct ktest *t, struct raw_qp *raw)
{
	ASSERT(ktest_wait(&raw->recv.done, KTEST_PATIENCE_MS));
	return &raw->recv.wc;
}

static void unmap_sge(void *sge)
{
	struct mapping *map = container_of(sge, struct mapping, sge);

	ib_dma_unmap_single(map->device, map->sge.addr, map->sge.length,
			    DMA_BIDIRECTIONAL);
}

struct ib_sge *raw_sge(struct ktest *t, struct rdmareg_domain *domain,
		       void *buf, size_t length)
{
	struct mapping *map = ktest_alloc(t, sizeof(*map));
	struct ib_pd *pd = rdmareg_domain_pd(domain);

	map->device = pd->device;
	map->sge.addr = ib_dma_map_single(pd->device, buf, length,
					  DMA_BIDIRECTIONAL);
	map->sge.length = length;
	map->sge.lkey = pd->local_dma_lkey;
	ASSERT(!ib_dma_mapping_error(pd->device, map->sge.addr));
	return ktest_defer(t, unmap_sge, &map->sge);
}

struct remote_key remote_of(struct rdmareg_domain *domain,
			    struct rdmareg_region *region)
{
	return (struct remote_key){
		.domain = domain,
		.iova = rdmareg_region_iova(region),
		.rkey = rdmareg_region_rkey(region),
	};
}

static bool has_failed(struct ktest *t, struct ib_qp *qp)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	ASSERT_EQ(ib_query_qp(qp, &attr, IB_QP_STATE, &init), 0);
	return attr.qp_state == IB_QPS_ERR;
}

/*
 * When the rxe of Linux 5.10 refuses a key, the target goes to the error state with
 * no NAK, and the initiator retries for ever. So that state stands for the NAK, once a
 * flush has shown that the request did not complete.
 */
static enum ib_wc_status send_without_naks(struct ktest *t, struct loop qps,
					   struct ib_send_wr *wr)
{
	unsigned long end = jiffies + msecs_to_jiffies(KTEST_PATIENCE_MS);
	struct raw_request *send = &qps.initiator->send;

	raw_post_send(t, qps.initiator, wr);
	while (!ktest_wait(&send->done, 1)) {
		ASSERT(time_before(jiffies, end));
		if (!has_failed(t, qps.target->qp))
			continue;
		break_qp(t, qps.initiator->qp);
		ASSERT(ktest_wait(&send->done, KTEST_PATIENCE_MS));
		ASSERT_EQ(send->wc.status, IB_WC_WR_FLUSH_ERR);
		return IB_WC_REM_ACCESS_ERR;
	}
	return send->wc.status;
}

static enum ib_wc_status one_sided(struct ktest *t,
				   struct rdmareg_domain *domain,
				   struct ib_send_wr *wr, void *buf,
				   size_t length)
{
	enum ib_wc_status status;
	struct loop loop;

	wr->sg_list = raw_sge(t, domain, buf, length);
	wr->num_sge = 1;
	loop = loop_new(t, domain);
	status = ktest_on_linux_5_10() ? send_without_naks(t, loop, wr) :
					 raw_send(t, loop.initiator, wr);
	loop_free(t, loop);
	ktest_undo(t, wr->sg_list);
	return status;
}

enum ib_wc_status peer_read(struct ktest *t, struct remote_key remote,
			    u64 offset, void *buf, size_t length)
{
	struct ib_rdma_wr wr = {
		.wr.opcode = IB_WR_RDMA_READ,
		.remote_addr = remote.iova + offset,
		.rkey = remote.rkey,
	};

	return one_sided(t, remote.domain, &wr.wr, buf, length);
}

enum ib_wc_status peer_write(struct ktest *t, struct remote_key remote,
			     u64 offset, void *buf, size_t length)
{
	struct ib_rdma_wr wr = {
		.wr.opcode = IB_WR_RDMA_WRITE,
		.remote_addr = remote.iova + offset,
		.rkey = remote.rkey,
	};

	return one_sided(t, remote.domain, &wr.wr, buf, length);
}

enum ib_wc_status peer_fetch_add(struct ktest *t, struct remote_key remote,
				 u64 add, u64 *old)
{
	struct ib_atomic_wr wr = {
		.wr.opcode = IB_WR_ATOMIC_FETCH_AND_ADD,
		.remote_addr = remote.iova,
		.compare_add = add,
		.rkey = remote.rkey,
	};

	return one_sided(t, remote.domain, &wr.wr, old, sizeof(*old));
}

enum ib_wc_status peer_copy(struct ktest *t, struct rdmareg_domain *domain,
			    struct ib_sge *dst, struct ib_sge *src)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_SEND,
		.sg_list = src,
		.num_sge = 1,
	};
	struct loop loop = loop_new(t, domain);
	enum ib_wc_status status;

	raw_post_recv(t, loop.target, dst);
	raw_send(t, loop.initiator, &wr);
	status = raw_wait_recv(t, loop.target)->status;
	loop_free(t, loop);
	return status;
}

void assert_covers(struct ktest *t, struct rdmareg_domain *domain,
		   struct rdmareg_region *region, struct memory *mem,
		   size_t offset, size_t length)
{
	struct remote_key remote = remote_of(domain, region);
	u8 *want = copy_of(t, mem->bytes, mem->size);
	u8 *buf = ktest_alloc(t, length);
	struct ib_sge *theirs, ours = {
		.addr = remote.iova,
		.length = length,
		.lkey = rdmareg_region_lkey(region),
	};

	ASSERT_EQ(rdmareg_region_length(region), length);

	ASSERT_EQ(peer_read(t, remote, 0, buf, length), IB_WC_SUCCESS);
	ASSERT_BYTES(buf, want + offset, length);

	fill_pattern(buf, length);
	memcpy(want + offset, buf, length);
	ASSERT_EQ(peer_write(t, remote, 0, buf, length), IB_WC_SUCCESS);
	ASSERT_BYTES(mem->bytes, want, mem->size);

	memset(buf, 0, length);
	theirs = raw_sge(t, domain, buf, length);
	ASSERT_EQ(peer_copy(t, domain, theirs, &ours), IB_WC_SUCCESS);
	ktest_undo(t, theirs);
	ASSERT_BYTES(buf, want + offset, length);

	fill_pattern(buf, length);
	memcpy(want + offset, buf, length);
	theirs = raw_sge(t, domain, buf, length);
	ASSERT_EQ(peer_copy(t, domain, &ours, theirs), IB_WC_SUCCESS);
	ktest_undo(t, theirs);
	ASSERT_BYTES(mem->bytes, want, mem->size);

	ASSERT_EQ(peer_write(t, remote, length, buf, 1), IB_WC_REM_ACCESS_ERR);
	ASSERT_EQ(peer_write(t, remote, -1, buf, 1), IB_WC_REM_ACCESS_ERR);
	ASSERT_BYTES(mem->bytes, want, mem->size);
}

void assert_readable(struct ktest *t, struct remote_key remote,
		     struct memory *mem)
{
	u8 *buf = ktest_alloc(t, PROBE_BYTES);

	ASSERT_EQ(peer_read(t, remote, 0, buf, PROBE_BYTES), IB_WC_SUCCESS);
	ASSERT_BYTES(buf, mem->bytes, PROBE_BYTES);
}

void assert_refused(struct ktest *t, struct remote_key remote,
		    struct memory *mem)
{
	u8 *before = copy_of(t, mem->bytes, mem->size);
	u8 *buf = ktest_alloc(t, PROBE_BYTES);

	ASSERT_EQ(peer_write(t, remote, 0, buf, PROBE_BYTES),
		  IB_WC_REM_ACCESS_ERR);
	ASSERT_BYTES(mem->bytes, before, mem->size);
	ASSERT_EQ(peer_read(t, remote, 0, buf, PROBE_BYTES),
		  IB_WC_REM_ACCESS_ERR);
	ASSERT(!memchr_inv(buf, 0, PROBE_BYTES));
}
