// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Wraps the operations of the IOMMU's driver, to see each map and unmap. */
#include <linux/iommu.h>
#include <linux/pci.h>

#include "domain.h"
#include "unmaps.h"
#include "vtd.h"

struct wrapper {
	struct iommu_domain_ops ops;
	const struct iommu_domain_ops *stock;
	struct pci_dev *pdev;
};

static const struct wrapper *wrapper_of(struct iommu_domain *domain)
{
	return container_of(domain->ops, struct wrapper, ops);
}

/* Intel's driver makes every mapping readable, while those of other IOMMUs do not. */
static int map_pages(struct iommu_domain *domain, unsigned long iova,
		     phys_addr_t phys, size_t page_size, size_t count, int prot,
		     gfp_t gfp, size_t *mapped)
{
	const struct wrapper *wrapper = wrapper_of(domain);
	int ret = wrapper->stock->map_pages(domain, iova, phys, page_size,
					    count, prot, gfp, mapped);

	if (!ret && !(prot & IOMMU_READ))
		rig_vtd_forbid_reads(wrapper->pdev, iova, page_size * count);
	return ret;
}

static size_t unmap_pages(struct iommu_domain *domain, unsigned long iova,
			  size_t page_size, size_t count,
			  struct iommu_iotlb_gather *gather)
{
	rig_unmaps_note(iova, page_size * count);
	return wrapper_of(domain)->stock->unmap_pages(domain, iova, page_size,
						      count, gather);
}

/* The wrapper is never removed. Nothing may be mapped for @pdev yet. */
int rig_domain_wrap(struct pci_dev *pdev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&pdev->dev);
	struct wrapper *wrapper;

	if (!domain || domain->type != IOMMU_DOMAIN_DMA)
		return dev_err_probe(&pdev->dev, -ENODEV,
				     "not behind a strict IOMMU\n");
	wrapper = devm_kzalloc(&pdev->dev, sizeof(*wrapper), GFP_KERNEL);
	if (!wrapper)
		return -ENOMEM;
	wrapper->pdev = pdev;
	wrapper->stock = domain->ops;
	wrapper->ops = *domain->ops;
	wrapper->ops.map_pages = map_pages;
	wrapper->ops.unmap_pages = unmap_pages;
	domain->ops = &wrapper->ops;
	return 0;
}
