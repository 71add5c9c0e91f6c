/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A host and its peer on one loopback QP, and the ways to give an I/O a key. */
#ifndef BENCH_H
#define BENCH_H

#include <linux/rdmareg.h>

#include "abi.h"

#define BENCH_PAGES (BENCH_MAX_LENGTH / PAGE_SIZE)
#define BENCH_ACCESS (RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE)

struct bench_request {
	struct bench *bench;
	struct ib_send_wr command;
	struct {
		u64 iova;
		u32 length;
		u32 rkey;
		bool may_invalidate;
	} wire; /* what the command would tell the peer */
	int status; /* -EINPROGRESS until the pages may go back */

	struct rdmareg_io io;

	struct ib_mr *mr;
	struct ib_reg_wr reg;
	struct ib_cqe cqe;
};

struct bench {
	struct rdmareg_domain *domain;
	struct rdmareg_pool *pool;
	struct ib_qp *qp;
	struct ib_cq *cq;
	struct completion cq_event;
	struct ib_wc wcs[2 * BENCH_MAX_DEPTH];
	struct bench_request requests[BENCH_MAX_DEPTH];

	/* Every I/O is to the first of these pages, with one entry for each. */
	struct page *pages[BENCH_PAGES];
	struct scatterlist sgl[BENCH_PAGES];
	int nents;
	struct rdmareg_span *span; /* over all of them */
	u8 *source; /* the peer's data */
	u8 fill;

	struct {
		struct rdmareg_span *span;
		struct page *page;
	} crowd[BENCH_MAX_SPANS];
	unsigned int crowd_size;
	unsigned int next_find;
};

struct bench_path {
	/* Gets a key, and posts the command. */
	int (*submit)(struct bench_request *req);
	/* Takes the answer. The request ends here, or in a later completion. */
	int (*answer)(struct bench_request *req, const struct ib_wc *wc);
};

extern const struct bench_path bench_paths[BENCH_PATHS];
void bench_io_done(struct rdmareg_io *io, int error);

int bench_loop_create(struct bench *bench);
void bench_loop_destroy(struct bench *bench);
/* Sleeps until bench->wcs has @count successful completions. */
int bench_loop_wait(struct bench *bench, int count);

int bench_round(struct bench *bench, struct bench_round *round);

/* Leaves only bench->span, or only a crowd of one-page spans, or neither. */
int bench_set_spans(struct bench *bench, bool whole, unsigned int crowd);
int bench_find(struct bench *bench, struct bench_find *find);
int bench_hit(struct bench *bench, struct bench_hit *hit);

int bench_address(struct bench *bench, struct bench_address *job);

/*
 * Call these with softirqs disabled, so that the device's work waits. The
 * second returns the time since the first, less what reading the clock costs.
 */
static __always_inline u64 bench_clock_start(void)
{
	u64 first, second;

	first = ktime_get_ns();
	second = ktime_get_ns();
	return second + (second - first);
}

static __always_inline u64 bench_clock_stop(u64 start)
{
	s64 elapsed = ktime_get_ns() - start;

	return max_t(s64, elapsed, 0);
}

#endif
