// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Standing between the DMA API and the IOMMU's driver, to see each map and unmap. */
#include <linux/iommu.h>
#include <linux/pci.h>

#include "domain.h"
#include "unmaps.h"
#include "vtd.h"

struct watch {
	struct iommu_domain_ops ops;
	const struct iommu_domain_ops *stock;
	struct pci_dev *pdev;
};

static const struct watch *watch_of(struct iommu_domain *domain)
{
	return container_of(domain->ops, struct watch, ops);
}

/* Intel's driver makes every mapping readable, while those of other IOMMUs do not. */
static int map_pages(struct iommu_domain *domain, unsigned long iova,
		     phys_addr_t phys, size_t page_size, size_t count, int prot,
		     gfp_t gfp, size_t *mapped)
{
	const struct watch *watch = watch_of(domain);
	int ret = watch->stock->map_pages(domain, iova, phys, page_size, count,
					  prot, gfp, mapped);

	if (!ret && !(prot & IOMMU_READ))
		rig_vtd_forbid_reads(watch->pdev, iova, page_size * count);
	return ret;
}

static size_t unmap_pages(struct iommu_domain *domain, unsigned long iova,
			  size_t page_size, size_t count,
			  struct iommu_iotlb_gather *gather)
{
	rig_unmaps_note(iova, page_size * count);
	return watch_of(domain)->stock->unmap_pages(domain, iova, page_size,
						    count, gather);
}

/* Lasts for the life of the guest. Nothing may be mapped for @pdev yet. */
int rig_domain_watch(struct pci_dev *pdev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&pdev->dev);
	struct watch *watch;

	if (!domain || domain->type != IOMMU_DOMAIN_DMA)
		return dev_err_probe(&pdev->dev, -ENODEV,
				     "not behind a strict IOMMU\n");
	watch = devm_kzalloc(&pdev->dev, sizeof(*watch), GFP_KERNEL);
	if (!watch)
		return -ENOMEM;
	watch->pdev = pdev;
	watch->stock = domain->ops;
	watch->ops = *domain->ops;
	watch->ops.map_pages = map_pages;
	watch->ops.unmap_pages = unmap_pages;
	domain->ops = &watch->ops;
	return 0;
}
