/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RIG_VTD_H
#define RIG_VTD_H

#include <linux/types.h>

struct pci_dev;

/* The aw-bits that lib/machine.sh gives to intel-iommu. */
#define RIG_VTD_ADDRESS_BITS 48

int rig_vtd_init(void);
int rig_vtd_walk(struct pci_dev *pdev, dma_addr_t addr, phys_addr_t *phys);
void rig_vtd_forbid_reads(struct pci_dev *pdev, dma_addr_t addr, size_t size);

#endif
