/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef INTEROP_QUEUE_H
#define INTEROP_QUEUE_H

#include <infiniband/verbs.h>

#define QUEUE_RECEIVES 8
#define QUEUE_SLOT_SIZE 4096

/* A QP of either kind, with its CQs and its buffers for messages. */
struct queue {
	struct ibv_qp *qp;
	struct ibv_cq *send_cq;
	struct ibv_cq *receive_cq;
	struct ibv_mr *mr;
	struct {
		uint8_t out[QUEUE_SLOT_SIZE];
		uint8_t in[QUEUE_RECEIVES][QUEUE_SLOT_SIZE];
	} slots;
};

/* Creates the CQs and the MR, and returns the attributes for the QP. */
struct ibv_qp_init_attr queue_prepare(struct queue *queue, struct ibv_pd *pd,
				      enum ibv_qp_type type);
/* Takes the QP, which must be past RESET, and posts every receive. */
void queue_start(struct queue *queue, struct ibv_qp *qp);

/* Posts one request on the given local bytes, and waits for it. */
enum ibv_wc_status queue_run(struct queue *queue, const struct ibv_send_wr *wr,
			     const struct ibv_mr *mr, void *buf, size_t length);
/* Waits for a message, and copies its @wc->byte_len bytes to @buf. */
enum ibv_wc_status queue_receive(struct queue *queue, struct ibv_wc *wc,
				 uint8_t buf[QUEUE_SLOT_SIZE]);

#endif
