/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_POOL_CONFIG_H
#define RDMAREG_POOL_POOL_CONFIG_H

#include "pool-types.h"

/* Checks @attr, and fills all of @config. */
int rdmareg_pool_configure(struct rdmareg_pool_config *config,
			   const struct rdmareg_device *dev,
			   const struct rdmareg_pool_attr *attr,
			   struct rdmareg_error *err);

#endif
