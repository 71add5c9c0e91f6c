// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a device can do, including what its driver does not advertise. */
#include <linux/log2.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "../compat/compat.h"
#include "device.h"
#include "dma.h"
#include "error.h"

static bool force_fast_reg;
module_param(force_fast_reg, bool, 0644);
MODULE_PARM_DESC(force_fast_reg,
		 "Pin and fast-register user memory on every device");

/* rxe may describe an MR in one kmalloc() of this many bytes a page. */
#define RXE_BYTES_PER_PAGE 16

/* irdma may give a larger MR a page table of two levels; REG_MR assumes one. */
#define IRDMA_FLAT_PAGES 512

static bool rdmareg_driver_is(const struct ib_device *device,
			      enum rdma_driver_id id)
{
	return device->ops.driver_id == id;
}

/*
 * ib_reg_user_mr() passes no udata. irdma and mthca dereference it, and hns
 * takes it to mean kernel memory, so only drivers known to cope are asked.
 */
static bool rdmareg_device_has_user_mr(struct ib_device *device)
{
	if (READ_ONCE(force_fast_reg))
		return false;

	switch (device->ops.driver_id) {
	case RDMA_DRIVER_BNXT_RE:
	case RDMA_DRIVER_CXGB4:
	case RDMA_DRIVER_ERDMA:
	case RDMA_DRIVER_HFI1:
	case RDMA_DRIVER_MLX4:
	case RDMA_DRIVER_MLX5:
	case RDMA_DRIVER_OCRDMA:
	case RDMA_DRIVER_QEDR:
	case RDMA_DRIVER_QIB:
	case RDMA_DRIVER_RXE:
	case RDMA_DRIVER_SIW:
	case RDMA_DRIVER_VMW_PVRDMA:
		return true;
	default:
		return false;
	}
}

/*
 * Later rxe claims this too, but takes the iova for the buffer's address, which
 * reaches past its page table, and copies to the start of each page.
 */
static bool rdmareg_device_pages_on_demand(const struct ib_device *device)
{
	return (device->attrs.kernel_cap_flags & IBK_ON_DEMAND_PAGING) &&
	       rdmareg_driver_is(device, RDMA_DRIVER_MLX5);
}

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

u32 rdmareg_device_flags(struct ib_device *device)
{
	u32 flags = 0;

	if (device->attrs.atomic_cap != IB_ATOMIC_NONE)
		flags |= RDMAREG_DEVICE_ATOMICS;
	if (rdmareg_device_has_user_mr(device)) {
		flags |= RDMAREG_DEVICE_USER_MR;
		if (rdmareg_device_pages_on_demand(device))
			flags |= RDMAREG_DEVICE_ON_DEMAND;
	}
	/* An iWARP QP needs a TCP peer, so it cannot connect to itself. */
	if (rdma_protocol_iwarp(device, rdma_start_port(device)))
		flags |= RDMAREG_DEVICE_NEEDS_QP;
	return flags;
}

/* siw takes the buffer's address for a user MR's iova, whatever it is told. */
bool rdmareg_device_user_mr_has_iova(const struct ib_device *device)
{
	return !rdmareg_driver_is(device, RDMA_DRIVER_SIW);
}

/* siw checks a key when a transfer starts, and ib_dereg_mr() does not wait. */
bool rdmareg_device_outlasts_keys(const struct ib_device *device)
{
	return rdmareg_driver_is(device, RDMA_DRIVER_SIW);
}

/* siw lets a peer invalidate an MR that is not valid yet, under any of its keys. */
bool rdmareg_device_invalidates_blindly(const struct ib_device *device)
{
	return rdmareg_driver_is(device, RDMA_DRIVER_SIW);
}

/*
 * Later rxe raises IB_EVENT_QP_ACCESS_ERR before it answers the peer, and sends
 * no answer if the QP is put in error meanwhile.
 */
bool rdmareg_device_tells_before_refusing(const struct ib_device *device)
{
	return rdmareg_driver_is(device, RDMA_DRIVER_RXE);
}

bool rdmareg_device_strands_mads(const struct ib_device *device)
{
	return RDMAREG_RXE_LOSES_PLACE &&
	       rdmareg_driver_is(device, RDMA_DRIVER_RXE);
}

bool rdmareg_device_retries_for_ever(const struct ib_device *device)
{
	return rdmareg_driver_is(device, RDMA_DRIVER_RXE);
}

bool rdmareg_device_delivers_late(const struct ib_device *device)
{
	return rdmareg_driver_is(device, RDMA_DRIVER_RXE);
}

/*
 * rxe goes through all its indexes in turn, and siw draws them at random. mlx5
 * reuses the last key that was freed, and any other driver might.
 */
bool rdmareg_device_repeats_keys(const struct ib_device *device)
{
	return !rdmareg_driver_is(device, RDMA_DRIVER_RXE) &&
	       !rdmareg_driver_is(device, RDMA_DRIVER_SIW);
}

/* mlx5 sets the flag in ib_alloc_mr(), and REG_MR cannot clear it. */
bool rdmareg_device_relaxes_fast_mrs(const struct ib_device *device)
{
	return rdmareg_driver_is(device, RDMA_DRIVER_MLX5);
}

/* mlx5 answers a peer's atomics, but refuses to post one on a kernel QP. */
bool rdmareg_device_posts_atomics(const struct ib_device *device)
{
	return device->attrs.atomic_cap != IB_ATOMIC_NONE &&
	       !rdmareg_driver_is(device, RDMA_DRIVER_MLX5);
}

/* hns has no LOCAL_INV, and its ib_map_mr_sg() sleeps. */
bool rdmareg_device_reuses_mrs(const struct ib_device *device)
{
	return !rdmareg_driver_is(device, RDMA_DRIVER_HNS);
}

/* bnxt_re fills an MR up to a power of two, past the array that it made. */
u32 rdmareg_device_mr_pages(const struct ib_device *device, u32 pages)
{
	return rdmareg_driver_is(device, RDMA_DRIVER_BNXT_RE) ?
		       roundup_pow_of_two(pages) :
		       pages;
}

/*
 * With 64 KiB CPU pages this can be less than PAGE_SIZE: irdma has no such MR
 * pages, and an IOMMU with smaller pages moves a buffer within its CPU page.
 */
unsigned int rdmareg_device_mr_page_size(struct ib_device *device)
{
	unsigned long sizes = device->attrs.page_size_cap ?: PAGE_SIZE;

	sizes &= 2 * rdmareg_dma_granule(device) - 1;
	return sizes ? rounddown_pow_of_two(sizes) : 0;
}

u64 rdmareg_device_max_fast(struct ib_device *device)
{
	const struct ib_device_attr *attrs = &device->attrs;
	u64 pages = attrs->max_fast_reg_page_list_len;
	u64 bytes;

	if (!(attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    !device->ops.alloc_mr)
		return 0;
	if (rdmareg_driver_is(device, RDMA_DRIVER_IRDMA))
		pages = min_t(u64, pages, IRDMA_FLAT_PAGES);
	/* Scatterlists count bytes in 32 bits. */
	bytes = min3(pages * rdmareg_device_mr_page_size(device),
		     attrs->max_mr_size, (u64)SZ_2G);
	return round_down(bytes, PAGE_SIZE);
}

u64 rdmareg_device_max_user_mr(struct ib_device *device)
{
	u64 pages = UINT_MAX; /* ib_umem_get()'s limit */

	/* Beyond this the page allocator warns. */
	if (rdmareg_driver_is(device, RDMA_DRIVER_RXE))
		pages = KMALLOC_MAX_SIZE / RXE_BYTES_PER_PAGE;
	return min(pages << PAGE_SHIFT, device->attrs.max_mr_size);
}

void rdmareg_device_query(struct ib_device *device,
			  struct rdmareg_device_info *info)
{
	*info = (struct rdmareg_device_info){
		.transport = rdmareg_device_transport(device),
		.flags = rdmareg_device_flags(device),
		.ports = device->phys_port_cnt,
		.max_domains = device->attrs.max_pd,
		.max_regions = device->attrs.max_mr,
		.max_addresses = device->attrs.max_ah,
		.max_fast_length = rdmareg_device_max_fast(device),
		.dma = rdmareg_dma_kind(device),
	};
	info->max_user_length = info->flags & RDMAREG_DEVICE_USER_MR ?
					rdmareg_device_max_user_mr(device) :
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

int __rdmareg_fail_create(struct rdmareg_error *err, struct ib_device *device,
			  long ret, u64 limit, const char *caller)
{
	/* rxe says EINVAL when a pool is full; our arguments were checked. */
	if (ret == -ENOSPC ||
	    (ret == -EINVAL && rdmareg_driver_is(device, RDMA_DRIVER_RXE)))
		return __rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_FULL, 0, limit,
				      caller);
	return __rdmareg_fail_device(err, ret, caller);
}
