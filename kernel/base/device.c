// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a device can do, including what its driver does not advertise. */
#include <linux/log2.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "../compat/rdma.h"
#include "device.h"
#include "dma.h"
#include "error.h"

static bool force_fast_reg;
module_param(force_fast_reg, bool, 0644);
MODULE_PARM_DESC(force_fast_reg,
		 "Pin and fast-register user memory on every device");

/* The size of an entry in the page table of RDMAREG_QUIRK_USER_MR_IN_ONE_KMALLOC. */
#define RDMAREG_KMALLOC_BYTES_PER_PAGE 16

/* The pages that one level of the table holds, with RDMAREG_QUIRK_FAST_MR_ONE_LEVEL. */
#define RDMAREG_ONE_LEVEL_PAGES 512

static enum rdmareg_transport rdmareg_device_transport(struct ib_device *device)
{
	u32 port = rdma_start_port(device);

	if (rdma_protocol_roce(device, port))
		return RDMAREG_TRANSPORT_ROCE;
	if (rdma_protocol_iwarp(device, port))
		return RDMAREG_TRANSPORT_IWARP;
	if (rdma_protocol_ib(device, port))
		return RDMAREG_TRANSPORT_IB;
	return RDMAREG_TRANSPORT_OTHER;
}

u32 rdmareg_device_flags(const struct rdmareg_device *dev)
{
	struct ib_device *device = dev->device;
	u32 flags = 0;

	if (device->attrs.atomic_cap != IB_ATOMIC_NONE)
		flags |= RDMAREG_DEVICE_ATOMICS;
	if ((dev->quirks & RDMAREG_QUIRK_USER_MR_WORKS) &&
	    !READ_ONCE(force_fast_reg)) {
		flags |= RDMAREG_DEVICE_USER_MR;
		if ((dev->quirks & RDMAREG_QUIRK_ON_DEMAND_WORKS) &&
		    (device->attrs.kernel_cap_flags & IBK_ON_DEMAND_PAGING))
			flags |= RDMAREG_DEVICE_ON_DEMAND;
	}
	/* An iWARP QP needs a TCP peer, so it cannot connect to itself. */
	if (rdma_protocol_iwarp(device, rdma_start_port(device)))
		flags |= RDMAREG_DEVICE_NEEDS_QP;
	return flags;
}

/*
 * These are the device's MR page sizes that do not exceed the DMA granule. With
 * 64 KiB CPU pages they can all be less than PAGE_SIZE: the device may lack so
 * large a size, or an IOMMU with smaller pages may give a buffer a DMA address
 * with another offset in the CPU page.
 */
unsigned long rdmareg_device_mr_page_sizes(struct ib_device *device)
{
	unsigned long sizes = device->attrs.page_size_cap ?: PAGE_SIZE;

	return sizes & (2 * rdmareg_dma_granule(device) - 1);
}

unsigned int rdmareg_device_mr_page_size(struct ib_device *device)
{
	unsigned long sizes = rdmareg_device_mr_page_sizes(device);

	return sizes ? rounddown_pow_of_two(sizes) : 0;
}

unsigned long rdmareg_device_region_page_sizes(const struct rdmareg_device *dev)
{
	unsigned long small = rdmareg_device_mr_page_size(dev->device);

	if (!small || !(dev->quirks & RDMAREG_QUIRK_LARGE_PAGES_WORK))
		return small;
	return small | (dev->device->attrs.page_size_cap &
			GENMASK(ilog2(SZ_1G), ilog2(small)));
}

u32 rdmareg_device_max_fast_pages(const struct rdmareg_device *dev)
{
	struct ib_device *device = dev->device;
	u32 pages = device->attrs.max_fast_reg_page_list_len;

	if (!(device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    !device->ops.alloc_mr)
		return 0;
	if (dev->quirks & RDMAREG_QUIRK_FAST_MR_ONE_LEVEL)
		return min_t(u32, pages, RDMAREG_ONE_LEVEL_PAGES);
	return pages;
}

static u64 rdmareg_fast_bytes(const struct rdmareg_device *dev, u64 page_size)
{
	/* Scatterlists count bytes in 32 bits. */
	u64 bytes = min3(rdmareg_device_max_fast_pages(dev) * page_size,
			 dev->device->attrs.max_mr_size, (u64)SZ_2G);

	return round_down(bytes, PAGE_SIZE);
}

u64 rdmareg_device_max_fast(const struct rdmareg_device *dev)
{
	return rdmareg_fast_bytes(dev,
				  rdmareg_device_mr_page_size(dev->device));
}

u64 rdmareg_device_max_large(const struct rdmareg_device *dev)
{
	unsigned long sizes = rdmareg_device_region_page_sizes(dev);
	u64 bytes = rdmareg_fast_bytes(dev,
				       sizes ? rounddown_pow_of_two(sizes) : 0);

	if (dev->quirks & RDMAREG_QUIRK_SPLITS_LARGE_PAGES)
		return min(bytes, rdmareg_device_max_user_mr(dev));
	return bytes;
}

u64 rdmareg_device_max_user_mr(const struct rdmareg_device *dev)
{
	u64 pages = UINT_MAX; /* ib_umem_get()'s limit */

	if (dev->quirks & RDMAREG_QUIRK_USER_MR_IN_ONE_KMALLOC)
		pages = KMALLOC_MAX_SIZE / RDMAREG_KMALLOC_BYTES_PER_PAGE;
	return min(pages << PAGE_SHIFT, dev->device->attrs.max_mr_size);
}

void rdmareg_device_query(struct ib_device *device,
			  struct rdmareg_device_info *info)
{
	struct rdmareg_device dev;

	rdmareg_device_init(&dev, device);
	*info = (struct rdmareg_device_info){
		.transport = rdmareg_device_transport(device),
		.flags = rdmareg_device_flags(&dev),
		.ports = device->phys_port_cnt,
		.max_domains = device->attrs.max_pd,
		.max_regions = device->attrs.max_mr,
		.max_addresses = device->attrs.max_ah,
		.max_fast_length = rdmareg_device_max_fast(&dev),
		.dma = rdmareg_dma_kind(device),
		.page_sizes = rdmareg_device_region_page_sizes(&dev),
	};
	info->max_user_length = info->flags & RDMAREG_DEVICE_USER_MR ?
					rdmareg_device_max_user_mr(&dev) :
					info->max_fast_length;
	strscpy_pad(info->name, device->name, sizeof(info->name));
}
EXPORT_SYMBOL_GPL(rdmareg_device_query);

int rdmareg_device_port(struct ib_device *device, u32 *port,
			struct rdmareg_error *err)
{
	if (!*port)
		*port = rdma_start_port(device);
	if (!rdma_is_port_valid(device, *port))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_PORT, *port);
	return 0;
}

int __rdmareg_fail_create(struct rdmareg_error *err,
			  const struct rdmareg_device *dev, long ret, u64 limit,
			  const char *caller)
{
	/* Our arguments have been checked, so EINVAL cannot be about them. */
	if (ret == -ENOSPC ||
	    (ret == -EINVAL && (dev->quirks & RDMAREG_QUIRK_EINVAL_WHEN_FULL)))
		return __rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_FULL, 0, limit,
				      caller);
	return __rdmareg_fail_device(err, ret, caller);
}
