/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_FENCE_H
#define RDMAREG_POOL_FENCE_H

#include "pool-types.h"

/* As rdmareg_pool_fence(), for a pool whose QPs the driver has not drained. */
int rdmareg_pool_drain_and_fence(struct rdmareg_pool *pool);

#endif
