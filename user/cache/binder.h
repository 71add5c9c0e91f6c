/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A private QP that binds memory windows. The caller provides the lock. */
#ifndef RDMAREG_CACHE_BINDER_H
#define RDMAREG_CACHE_BINDER_H

#include <stdbool.h>

#include <infiniband/verbs.h>

#pragma GCC visibility push(hidden)

/* A zeroed binder is closed. */
struct binder {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	bool ready;
};

/* Makes the QP, or connects it again after a failure. */
bool binder_make_ready(struct binder *binder, struct ibv_pd *pd);
/* This waits until the program has acknowledged the QP's asynchronous events. */
void binder_close(struct binder *binder);
/*
 * Binds @mw to the first @length bytes of @mr, and waits until that is done. After a
 * failure the binder is not ready, and @mw may or may not be bound.
 */
bool binder_bind(struct binder *binder, struct ibv_mw *mw, struct ibv_mr *mr,
		 size_t length, unsigned int access);

#pragma GCC visibility pop

#endif
