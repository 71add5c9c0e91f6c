// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * How a device's DMA addresses relate to memory.
 *
 * A peer uses a region whenever it likes, so nobody could call dma_sync_*() at
 * the right moment. A region therefore needs a mapping that is cache-coherent
 * and has no bounce buffer. dma_need_sync() cannot tell that behind an IOMMU:
 * before Linux 6.10 it always says yes there, and later it does so with
 * CONFIG_DMA_API_DEBUG or after the device's first bounce. So the IOMMU is asked
 * which physical address the mapping leads to.
 */
#include <linux/dma-map-ops.h>
#include <linux/dma-mapping.h>
#include <linux/iommu.h>

#include "dma.h"

/* Returns NULL unless an IOMMU translates the device's DMA addresses. */
static struct iommu_domain *rdmareg_dma_iommu(struct ib_device *device)
{
	struct iommu_domain *iommu;

	if (ib_uses_virt_dma(device))
		return NULL;
	iommu = iommu_get_domain_for_dev(device->dma_device);
	return iommu && (iommu->type & __IOMMU_DOMAIN_DMA_API) ? iommu : NULL;
}

size_t rdmareg_dma_max_mapping(struct ib_device *device)
{
	return ib_uses_virt_dma(device) ?
		       SIZE_MAX :
		       dma_max_mapping_size(device->dma_device);
}

enum rdmareg_dma rdmareg_dma_kind(struct ib_device *device)
{
	if (ib_uses_virt_dma(device))
		return RDMAREG_DMA_VIRTUAL;
	if (!dev_is_dma_coherent(device->dma_device))
		return RDMAREG_DMA_NONCOHERENT;
	/*
	 * Behind an IOMMU, bounce buffers are used only for an untrusted
	 * device, and only for partial pages.
	 */
	if (rdmareg_dma_iommu(device))
		return RDMAREG_DMA_IOMMU;
	if (rdmareg_dma_max_mapping(device) != SIZE_MAX)
		return RDMAREG_DMA_BOUNCED;
	return RDMAREG_DMA_DIRECT;
}

bool rdmareg_dma_needs_sync(struct ib_device *device)
{
	enum rdmareg_dma kind = rdmareg_dma_kind(device);

	return kind == RDMAREG_DMA_BOUNCED || kind == RDMAREG_DMA_NONCOHERENT;
}

bool rdmareg_dma_reaches_pages(struct ib_device *device, struct sg_table *sgt,
			       struct scatterlist *last)
{
	struct iommu_domain *iommu = rdmareg_dma_iommu(device);
	dma_addr_t last_byte = 0;
	struct scatterlist *sg;
	int i;

	if (ib_uses_virt_dma(device))
		return true;
	for_each_sgtable_dma_sg(sgt, sg, i) {
		if (!iommu &&
		    dma_need_sync(device->dma_device, sg_dma_address(sg)))
			return false;
		last_byte = sg_dma_address(sg) + sg_dma_len(sg) - 1;
	}
	if (!iommu || !last)
		return true;

	/* Only partial pages are bounced here, so check just the two ends. */
	if (iommu_iova_to_phys(iommu, sg_dma_address(sgt->sgl)) !=
	    sg_phys(sgt->sgl))
		return false;
	return iommu_iova_to_phys(iommu, last_byte) ==
	       sg_phys(last) + last->length - 1;
}

unsigned long rdmareg_dma_granule(struct ib_device *device)
{
	struct iommu_domain *iommu = rdmareg_dma_iommu(device);

	if (!iommu || !iommu->pgsize_bitmap)
		return PAGE_SIZE;
	return min(PAGE_SIZE, BIT(__ffs(iommu->pgsize_bitmap)));
}
