// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting and polling, one request at a time. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "queue.h"
#include "text.h"

#define WAIT_MS 15000

struct ibv_qp_init_attr queue_prepare(struct queue *queue, struct ibv_pd *pd,
				      enum ibv_qp_type type)
{
	if (queue->qp)
		die("there is already such a QP");
	queue->send_cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	must(queue->send_cq, "ibv_create_cq");
	queue->receive_cq = ibv_create_cq(pd->context, QUEUE_RECEIVES, NULL,
					  NULL, 0);
	must(queue->receive_cq, "ibv_create_cq");
	queue->mr = ibv_reg_mr(pd, &queue->slots, sizeof(queue->slots),
			       IBV_ACCESS_LOCAL_WRITE);
	must(queue->mr, "ibv_reg_mr");

	return (struct ibv_qp_init_attr){
		.send_cq = queue->send_cq,
		.recv_cq = queue->receive_cq,
		.cap.max_send_wr = 1,
		.cap.max_recv_wr = QUEUE_RECEIVES,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.qp_type = type,
		.sq_sig_all = 1,
	};
}

static void post_receive(struct queue *queue, unsigned int slot)
{
	struct ibv_sge sge = {
		.addr = (uintptr_t)queue->slots.in[slot],
		.length = QUEUE_SLOT_SIZE,
		.lkey = queue->mr->lkey,
	};
	struct ibv_recv_wr wr = { .wr_id = slot,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;

	errno = ibv_post_recv(queue->qp, &wr, &bad);
	must(!errno, "ibv_post_recv");
}

void queue_start(struct queue *queue, struct ibv_qp *qp)
{
	queue->qp = qp;
	for (unsigned int slot = 0; slot < QUEUE_RECEIVES; slot++)
		post_receive(queue, slot);
}

static enum ibv_wc_status wait_for(struct ibv_cq *cq, struct ibv_wc *wc)
{
	for (int ms = 0; ms < WAIT_MS; ms++) {
		int count = ibv_poll_cq(cq, 1, wc);

		if (count < 0)
			die("ibv_poll_cq failed");
		if (count)
			return wc->status;
		usleep(1000);
	}
	die("no completion in %d ms", WAIT_MS);
}

enum ibv_wc_status queue_run(struct queue *queue, const struct ibv_send_wr *wr,
			     const struct ibv_mr *mr, void *buf, size_t length)
{
	struct ibv_sge sge = { .addr = (uintptr_t)buf, .length = length };
	struct ibv_send_wr request = *wr, *bad;
	struct ibv_wc wc;

	if (!queue->qp)
		die("there is no QP to send on");
	sge.lkey = mr->lkey;
	request.sg_list = &sge;
	request.num_sge = 1;
	errno = ibv_post_send(queue->qp, &request, &bad);
	must(!errno, "ibv_post_send");
	return wait_for(queue->send_cq, &wc);
}

enum ibv_wc_status queue_receive(struct queue *queue, struct ibv_wc *wc,
				 uint8_t buf[QUEUE_SLOT_SIZE])
{
	if (!queue->qp)
		die("there is no QP to receive on");
	if (wait_for(queue->receive_cq, wc) == IBV_WC_SUCCESS) {
		memcpy(buf, queue->slots.in[wc->wr_id], wc->byte_len);
		post_receive(queue, wc->wr_id);
	}
	return wc->status;
}
