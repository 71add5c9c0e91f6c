/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_FAST_PATH_H
#define RDMAREG_POOL_FAST_PATH_H

#include "pool-types.h"

/* Sets the parts of a new pool MR's work requests that never change. */
void rdmareg_pool_mr_init_wrs(struct rdmareg_pool_mr *pmr);

/* Calls io->done for a finishing I/O, which then belongs to the driver again. */
void rdmareg_io_complete(struct rdmareg_io *io, int error);

void rdmareg_pool_free(struct rdmareg_pool *pool);

/*
 * The last put frees the structs of the pool and its MRs, which outlive
 * rdmareg_pool_destroy() while an I/O is not released. Any context.
 */
static inline void rdmareg_pool_put(struct rdmareg_pool *pool)
{
	if (refcount_dec_and_test(&pool->refs))
		rdmareg_pool_free(pool);
}

#endif
