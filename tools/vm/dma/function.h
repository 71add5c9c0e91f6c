/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* rig_dma.ko: PCI functions on whose behalf a software device does DMA. */
#ifndef RIG_FUNCTION_H
#define RIG_FUNCTION_H

#include <linux/dma-direction.h>
#include <linux/types.h>

struct device;

/* In place of a value of rig_dma_now(), when that is not known. */
#define RIG_DMA_UNDATED 0

enum rig_dma_fault {
	RIG_DMA_OK,
	RIG_DMA_NOT_MAPPED,
	RIG_DMA_UNMAPPED,
	RIG_DMA_WRONG_DIRECTION,
};

struct device *rig_dma_claim(void);
void rig_dma_release(struct device *dev);
u32 rig_dma_now(void);
enum rig_dma_fault rig_dma_translate(struct device *dev, dma_addr_t addr,
				     enum dma_data_direction dir, u32 given,
				     phys_addr_t *phys);

#endif
