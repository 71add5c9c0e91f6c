/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_POOL_QUARANTINE_H
#define RDMAREG_POOL_QUARANTINE_H

#include "pool-types.h"

void rdmareg_quarantine_init(struct rdmareg_quarantine *quarantine);

#endif
