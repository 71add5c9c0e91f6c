/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RIG_UNMAPS_H
#define RIG_UNMAPS_H

#include <linux/types.h>

int rig_unmaps_init(void);
void rig_unmaps_note(dma_addr_t addr, size_t size);
u32 rig_unmaps_clock(void);
u32 rig_unmaps_last(dma_addr_t addr);

#endif
