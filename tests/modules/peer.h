/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The peer in the kernel: loopback QPs, made with plain ib_core verbs. */
#ifndef PEER_H
#define PEER_H

#include "fixtures.h"

#define PEER_QKEY 0x1234
#define PROBE_BYTES 64

/* A QP with one CQ. A case can wait for one send and one receive at a time. */
struct raw_qp {
	struct ib_qp *qp;
	struct raw_request {
		struct ib_cqe cqe;
		struct completion done;
		struct ib_wc wc;
	} send, recv;
};

/* Two RC QPs of one PD, connected to each other. An error ends both. */
struct loop {
	struct raw_qp *initiator;
	struct raw_qp *target;
};

struct loop loop_new(struct ktest *t, struct rdmareg_domain *domain);
/* The initiator completes in @context. Drain its QP before the case ends. */
struct loop loop_new_polled(struct ktest *t, struct rdmareg_domain *domain,
			    enum ib_poll_context context);
struct raw_qp *raw_ud_new(struct ktest *t, struct rdmareg_domain *domain);
void break_qp(struct ktest *t, struct ib_qp *qp);
/* Call this before a send for which the target will never post a receive. */
void expect_stall(struct ktest *t, struct loop loop);

/* Posts one signalled request, and waits for its status. */
enum ib_wc_status raw_send(struct ktest *t, struct raw_qp *raw,
			   struct ib_send_wr *wr);
void raw_post_recv(struct ktest *t, struct raw_qp *raw, struct ib_sge *sge);
const struct ib_wc *raw_wait_recv(struct ktest *t, struct raw_qp *raw);
/* Maps kmalloc memory under the PD's own lkey, until ktest_undo(t, sge). */
struct ib_sge *raw_sge(struct ktest *t, struct rdmareg_domain *domain,
		       void *buf, size_t length);

/* What a peer knows of a region. A case may use it after the region is freed. */
struct remote_key {
	struct rdmareg_domain *domain; /* of the QP that the peer talks to */
	u64 iova;
	u32 rkey;
};

struct remote_key remote_of(struct rdmareg_domain *domain,
			    struct rdmareg_region *region);

/* Each uses a connection of its own. @buf and @old are kmalloc memory. */
enum ib_wc_status peer_read(struct ktest *t, struct remote_key remote,
			    u64 offset, void *buf, size_t length);
enum ib_wc_status peer_write(struct ktest *t, struct remote_key remote,
			     u64 offset, void *buf, size_t length);
enum ib_wc_status peer_fetch_add(struct ktest *t, struct remote_key remote,
				 u64 add, u64 *old);
/* Sends from @src into @dst, and gives the status of the receive. */
enum ib_wc_status peer_copy(struct ktest *t, struct rdmareg_domain *domain,
			    struct ib_sge *dst, struct ib_sge *src);

/*
 * The lkey and the rkey move bytes both ways, to exactly @length bytes at
 * @offset in the memory. The rkey reaches no byte on either side.
 */
void assert_covers(struct ktest *t, struct rdmareg_domain *domain,
		   struct rdmareg_region *region, struct memory *mem,
		   size_t offset, size_t length);
/* A read gives the memory's first bytes. */
void assert_readable(struct ktest *t, struct remote_key remote,
		     struct memory *mem);
/* A write and a read are refused, and neither moves a byte. */
void assert_refused(struct ktest *t, struct remote_key remote,
		    struct memory *mem);

#endif
