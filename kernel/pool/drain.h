/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_DRAIN_H
#define RDMAREG_POOL_DRAIN_H

#include "pool-types.h"

/*
 * Drains each QP on which a REG_MR was posted whose key may still be valid. The
 * pool's fast path must have stopped.
 */
void rdmareg_pool_drain(struct rdmareg_pool *pool);

#endif
