/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RIG_UNMAPS_H
#define RIG_UNMAPS_H

#include <linux/types.h>

int rig_unmaps_init(atomic_t *clock);
u32 rig_unmaps_last(dma_addr_t addr);

#endif
