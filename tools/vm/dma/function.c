// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The driver of QEMU's pci-testdev functions. They do nothing themselves. Each lends its
 * struct device to one RDMA device, so that the kernel maps memory as it would for an adapter.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/dma-mapping.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/sizes.h>

#include "domain.h"
#include "function.h"
#include "unmaps.h"
#include "vtd.h"

#define RIG_FUNCTIONS 8
#define PCI_DEVICE_ID_QEMU_TESTDEV 0x0005

#ifdef CONFIG_INTEL_IOMMU
static bool iommu;
module_param(iommu, bool, 0444);
MODULE_PARM_DESC(iommu, "The functions are behind QEMU's intel-iommu");
#else
#define iommu false
#endif

static struct device *functions[RIG_FUNCTIONS];
static unsigned int nr_functions;
static DECLARE_BITMAP(claimed, RIG_FUNCTIONS);

/**
 * rig_dma_claim() - take a PCI function that no other device uses
 *
 * Context: Any.
 * Return: Its device, to be given to rig_dma_release(), or NULL if all are taken.
 */
struct device *rig_dma_claim(void)
{
	unsigned int i;

	for (i = 0; i < nr_functions; i++)
		if (!test_and_set_bit(i, claimed))
			return functions[i];
	pr_err("all %u PCI functions are taken\n", nr_functions);
	return NULL;
}
EXPORT_SYMBOL_GPL(rig_dma_claim);

/**
 * rig_dma_release() - give a PCI function back
 * @dev: from rig_dma_claim()
 *
 * Context: Any.
 */
void rig_dma_release(struct device *dev)
{
	unsigned int i;

	for (i = 0; i < nr_functions; i++)
		if (functions[i] == dev)
			clear_bit(i, claimed);
}
EXPORT_SYMBOL_GPL(rig_dma_release);

/**
 * rig_dma_now() - read a clock that advances at each unmap
 *
 * Context: Any.
 * Return: The time to keep with a DMA address that the device is being given.
 */
u32 rig_dma_now(void)
{
	return rig_unmaps_clock();
}
EXPORT_SYMBOL_GPL(rig_dma_now);

static enum rig_dma_fault translate_iommu(struct device *dev, dma_addr_t addr,
					  enum dma_data_direction dir,
					  u32 given, phys_addr_t *phys)
{
	int rights = rig_vtd_walk(to_pci_dev(dev), addr, phys);
	u32 unmapped = rig_unmaps_last(addr);
	int needed = 0;

	if (!rights)
		return unmapped ? RIG_DMA_UNMAPPED : RIG_DMA_NOT_MAPPED;
	/* The kernel reuses an address at once, so this may be another buffer's mapping. */
	if (given != RIG_DMA_UNDATED && unmapped > given)
		return RIG_DMA_UNMAPPED;
	if (dir != DMA_FROM_DEVICE)
		needed |= IOMMU_READ;
	if (dir != DMA_TO_DEVICE)
		needed |= IOMMU_WRITE;
	return needed & ~rights ? RIG_DMA_WRONG_DIRECTION : RIG_DMA_OK;
}

/**
 * rig_dma_translate() - find where an access by a function lands
 * @dev: from rig_dma_claim()
 * @addr: the DMA address
 * @dir: DMA_TO_DEVICE for a read of memory, DMA_FROM_DEVICE for a write, or both
 * @given: rig_dma_now() when the device was given @addr, or RIG_DMA_UNDATED
 * @phys: receives the physical address, which holds to the end of the page
 *
 * Context: Any.
 * Return: RIG_DMA_OK, or why the access is not allowed. Nothing is logged.
 */
enum rig_dma_fault rig_dma_translate(struct device *dev, dma_addr_t addr,
				     enum dma_data_direction dir, u32 given,
				     phys_addr_t *phys)
{
	if (iommu)
		return translate_iommu(dev, addr, dir, given, phys);
	*phys = addr;
	return RIG_DMA_OK;
}
EXPORT_SYMBOL_GPL(rig_dma_translate);

static int rig_dma_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct device *dev = &pdev->dev;
	unsigned int bits = 64;
	int ret;

	if (nr_functions == RIG_FUNCTIONS)
		return -ENOSPC;
	/*
	 * An IOMMU's addresses are allocated downwards from the mask. With a mask of its own,
	 * no address of one function is valid for another, or is a physical address.
	 */
	if (iommu)
		bits = RIG_VTD_ADDRESS_BITS - 1 - nr_functions;
	ret = dma_set_mask_and_coherent(dev, DMA_BIT_MASK(bits));
	if (!ret && iommu)
		ret = rig_domain_wrap(pdev);
	if (ret)
		return ret;
	/* As adapters do. PCI's default of 64 KiB would keep segments from merging. */
	dma_set_max_seg_size(dev, SZ_2G);
	functions[nr_functions++] = dev;
	return 0;
}

static const struct pci_device_id rig_dma_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT, PCI_DEVICE_ID_QEMU_TESTDEV) },
	{}
};

static struct pci_driver rig_dma_driver = {
	.name = KBUILD_MODNAME,
	.id_table = rig_dma_ids,
	.probe = rig_dma_probe,
	.driver.suppress_bind_attrs = true,
	.driver.probe_type = PROBE_FORCE_SYNCHRONOUS,
};

/* The module stays for the life of the guest, and a failure here ends the boot. */
static int __init rig_dma_init(void)
{
	int ret = 0;

	if (iommu)
		ret = rig_vtd_init() ?: rig_unmaps_init();
	return ret ?: pci_register_driver(&rig_dma_driver);
}
module_init(rig_dma_init);

MODULE_DESCRIPTION("PCI functions for the DMA of rdmareg-vm's rxe devices");
MODULE_LICENSE("Dual BSD/GPL");
