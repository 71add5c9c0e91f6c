// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a pool's MRs are like, given its attributes and its device, and its limits. */
#include <linux/log2.h>
#include <linux/nodemask.h>
#include <linux/sizes.h>

#include "../base/access.h"
#include "../base/device.h"
#include "../base/dma.h"
#include "../base/error.h"
#include "../compat/rdma.h"
#include "pool-config.h"

#define RDMAREG_POOL_CREATE_ALL                               \
	(RDMAREG_POOL_CREATE_GAPS | RDMAREG_POOL_CREATE_DMA | \
	 RDMAREG_POOL_CREATE_NODE)

static int rdmareg_pool_attr_check(const struct rdmareg_pool_attr *attr,
				   struct ib_device *device,
				   struct rdmareg_error *err)
{
	if (!attr)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	if (attr->flags & ~RDMAREG_POOL_CREATE_ALL)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_UNKNOWN_FLAG,
					  attr->flags &
						  ~RDMAREG_POOL_CREATE_ALL);
	if (attr->mrs < (attr->max_keys ?: 1))
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_POOL_SIZE,
					  attr->mrs, attr->max_keys ?: 1);
	if (attr->page_size &&
	    (!is_power_of_2(attr->page_size) ||
	     !(attr->page_size & rdmareg_device_mr_page_sizes(device))))
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_PAGE_SIZE,
					  attr->page_size,
					  rdmareg_device_mr_page_size(device));
	if (!(attr->flags & RDMAREG_POOL_CREATE_NODE))
		return attr->node ? rdmareg_fail(err, RDMAREG_CAUSE_RESERVED) :
				    0;
	if (attr->node != NUMA_NO_NODE &&
	    ((unsigned int)attr->node >= nr_node_ids ||
	     !node_online(attr->node)))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_NODE,
					  (unsigned int)attr->node);
	return 0;
}

static int rdmareg_pool_size_mrs(struct rdmareg_pool_config *config,
				 const struct rdmareg_device *dev,
				 const struct rdmareg_pool_attr *attr,
				 struct rdmareg_error *err)
{
	unsigned int largest = rdmareg_device_mr_page_size(dev->device);
	unsigned int page_size = attr->page_size ?: largest;
	bool gaps = config->mr_type == IB_MR_TYPE_SG_GAPS;
	u64 cap = rdmareg_device_max_fast(dev), length;

	if (cap < 2 * PAGE_SIZE ||
	    (dev->quirks & RDMAREG_QUIRK_FAST_MR_SINGLE_USE))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);
	/* The device's limit is a number of pages, whatever their size. */
	cap = (u32)cap / largest;
	/* mlx5 takes the length of a list with gaps as 16 bits. */
	if (gaps)
		cap = min_t(u64, cap, U16_MAX);
	cap *= page_size;

	/* The extra page is for a buffer that does not start on a page boundary. */
	length = attr->mr_length ?: min_t(u64, SZ_1M, cap - page_size);
	length = ALIGN(length, page_size) + page_size;
	if (length > cap)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_TOO_LARGE, length,
					  cap);
	config->page_size = page_size;
	config->mr_pages = (u32)length / page_size;

	config->alloc_pages = config->mr_pages;
	if (dev->quirks & RDMAREG_QUIRK_FAST_MR_POWER_OF_TWO)
		config->alloc_pages = roundup_pow_of_two(config->mr_pages);
	config->max_map_nents = INT_MAX;
	if (gaps || (dev->quirks & RDMAREG_QUIRK_MAP_REFUSES_LONG_LIST))
		config->max_map_nents = config->mr_pages;
	return 0;
}

int rdmareg_pool_configure(struct rdmareg_pool_config *config,
			   const struct rdmareg_device *dev,
			   const struct rdmareg_pool_attr *attr,
			   struct rdmareg_error *err)
{
	struct ib_device *device = dev->device;
	int ret;

	ret = rdmareg_pool_attr_check(attr, device, err);
	if (ret)
		return ret;
	config->mr_type = IB_MR_TYPE_MEM_REG;
	if ((attr->flags & RDMAREG_POOL_CREATE_GAPS) &&
	    (device->attrs.kernel_cap_flags & IBK_SG_GAPS_REG))
		config->mr_type = IB_MR_TYPE_SG_GAPS;
	ret = rdmareg_pool_size_mrs(config, dev, attr, err);
	if (ret)
		return ret;

	config->max_keys = attr->max_keys ?: 1;
	config->maps_dma = attr->flags & RDMAREG_POOL_CREATE_DMA;
	config->node = attr->flags & RDMAREG_POOL_CREATE_NODE ?
			       attr->node :
			       ibdev_to_node(device);
	config->rights = rdmareg_valid_rights(dev);
	config->trust_remote_inv = !(dev->quirks &
				     RDMAREG_QUIRK_INVALIDATES_ANY_KEY);
	return 0;
}

void rdmareg_pool_limits(const struct rdmareg_pool *pool,
			 struct rdmareg_pool_limits *limits)
{
	const struct rdmareg_pool_config *config = &pool->config;
	size_t mapping = rdmareg_dma_max_mapping(pool->domain->device);
	bool gaps = config->mr_type == IB_MR_TYPE_SG_GAPS;
	u64 pages = (u64)(config->mr_pages - 1) * config->max_keys;

	/* An I/O may be one contiguous entry, which must fit a bounce buffer. */
	pages = min_t(u64, pages,
		      min_t(size_t, mapping, INT_MAX) / config->page_size);
	*limits = (struct rdmareg_pool_limits){
		.max_length = pages * config->page_size,
		.max_segments = pages + 1,
		.boundary_mask = gaps ? 0 : config->page_size - 1,
		.max_keys = config->max_keys,
		.send_slots = 2 * config->max_keys,
		.bounced = !gaps && mapping != SIZE_MAX,
	};
}
EXPORT_SYMBOL_GPL(rdmareg_pool_limits);
