// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Translation through the tables that the kernel has programmed into QEMU's intel-iommu, in
 * VT-d's legacy mode. Unlike iommu_iova_to_phys(), they tell whether a page may be read or
 * written.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/bitfield.h>
#include <linux/io.h>
#include <linux/iommu.h>
#include <linux/pci.h>

#include "vtd.h"

#define Q35_IOMMU_BASE 0xfed90000

#define REG_STATUS 0x1c
#define STATUS_TRANSLATING BIT(31)
#define REG_ROOT_TABLE 0x20
#define ROOT_TABLE_MODE GENMASK_ULL(11, 10)

#define ENTRY_ADDRESS GENMASK_ULL(51, 12)
#define ENTRY_PRESENT BIT_ULL(0)
#define CONTEXT_WIDTH GENMASK_ULL(2, 0)
#define PTE_READ BIT_ULL(0)
#define PTE_WRITE BIT_ULL(1)
#define PTE_LARGE BIT_ULL(7)
#define LEVEL_BITS 9

/* A root entry, of which each bus has one, or a context entry, for each function. */
struct wide_entry {
	u64 low;
	u64 high;
};

static const struct wide_entry *root_table;

static void *table_at(u64 entry)
{
	return phys_to_virt(entry & ENTRY_ADDRESS);
}

/* Returns the entry that maps @addr, or NULL. It covers 1 << *@shift bytes. */
static u64 *find_leaf(struct pci_dev *pdev, dma_addr_t addr,
		      unsigned int *shift)
{
	u64 entry = root_table[pdev->bus->number].low;
	const struct wide_entry *context;
	u64 *slot;

	if (!(entry & ENTRY_PRESENT))
		return NULL;
	context = table_at(entry);
	context += pdev->devfn;
	entry = context->low;
	/* A width of 0 stands for two levels. */
	*shift = PAGE_SHIFT +
		 LEVEL_BITS * (2 + FIELD_GET(CONTEXT_WIDTH, context->high));
	if (!(entry & ENTRY_PRESENT) || addr >> *shift)
		return NULL;

	/* The kernel restricts rights only in the leaves. */
	do {
		*shift -= LEVEL_BITS;
		slot = table_at(entry);
		slot += (addr >> *shift) % BIT(LEVEL_BITS);
		entry = READ_ONCE(*slot);
		if (!(entry & (PTE_READ | PTE_WRITE)))
			return NULL;
	} while (*shift > PAGE_SHIFT && !(entry & PTE_LARGE));
	return slot;
}

/* Returns IOMMU_READ and IOMMU_WRITE as the mapping allows, or 0 if there is none. */
int rig_vtd_walk(struct pci_dev *pdev, dma_addr_t addr, phys_addr_t *phys)
{
	unsigned int shift;
	u64 *leaf = find_leaf(pdev, addr, &shift);
	u64 entry;

	if (!leaf)
		return 0;
	entry = READ_ONCE(*leaf);
	*phys = (entry & ENTRY_ADDRESS) + addr % BIT_ULL(shift);
	return (entry & PTE_READ ? IOMMU_READ : 0) |
	       (entry & PTE_WRITE ? IOMMU_WRITE : 0);
}

/* Makes a new, writable mapping write-only. The kernel still sees it as present. */
void rig_vtd_forbid_reads(struct pci_dev *pdev, dma_addr_t addr, size_t size)
{
	dma_addr_t end = addr + size;
	unsigned int shift;

	for (; addr < end; addr += BIT_ULL(shift)) {
		u64 *leaf = find_leaf(pdev, addr, &shift);

		if (WARN_ON_ONCE(!leaf))
			return;
		WRITE_ONCE(*leaf, *leaf & ~PTE_READ);
	}
}

int rig_vtd_init(void)
{
	void __iomem *regs = ioremap(Q35_IOMMU_BASE, PAGE_SIZE);
	u32 status;
	u64 root;

	if (!regs)
		return -ENOMEM;
	status = readl(regs + REG_STATUS);
	root = readq(regs + REG_ROOT_TABLE);
	iounmap(regs);
	if (!(status & STATUS_TRANSLATING) || (root & ROOT_TABLE_MODE)) {
		pr_err("the IOMMU is not translating in legacy mode\n");
		return -ENODEV;
	}
	root_table = table_at(root);
	return 0;
}
