/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_POOL_MR_H
#define RDMAREG_POOL_POOL_MR_H

#include "pool-types.h"

/* Gives @pmr a new ib_mr. */
int rdmareg_pool_mr_alloc(struct rdmareg_pool_mr *pmr,
			  struct rdmareg_error *err);
/* Deregisters the ib_mr of @pmr, if it has one. */
int rdmareg_pool_mr_dereg(struct rdmareg_pool_mr *pmr);
/* Goes on past a failure, and returns the last error. */
int rdmareg_pool_dereg_all(struct rdmareg_pool *pool);

#endif
