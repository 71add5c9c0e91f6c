// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a device can do, including what its driver does not advertise. */
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "device.h"
#include "error.h"

static bool force_fast_reg;
module_param(force_fast_reg, bool, 0644);
MODULE_PARM_DESC(force_fast_reg,
		 "Pin and fast-register user memory on every device");

/* rxe may describe an MR in one kmalloc() of this many bytes a page. */
#define RXE_BYTES_PER_PAGE 16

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
		if (device->attrs.kernel_cap_flags & IBK_ON_DEMAND_PAGING)
			flags |= RDMAREG_DEVICE_ON_DEMAND;
	}
	/* An iWARP QP needs a TCP peer, so it cannot connect to itself. */
	if (rdma_protocol_iwarp(device, rdma_start_port(device)))
		flags |= RDMAREG_DEVICE_NEEDS_QP;
	return flags;
}

u64 rdmareg_device_max_fast(struct ib_device *device)
{
	const struct ib_device_attr *attrs = &device->attrs;

	if (!(attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    !device->ops.alloc_mr)
		return 0;
	/* Scatterlists count bytes in 32 bits. */
	return min3((u64)attrs->max_fast_reg_page_list_len << PAGE_SHIFT,
		    attrs->max_mr_size, (u64)SZ_2G);
}

u64 rdmareg_device_max_user_mr(struct ib_device *device)
{
	u64 pages = UINT_MAX; /* ib_umem_get()'s limit */

	/* Beyond this the page allocator warns. */
	if (device->ops.driver_id == RDMA_DRIVER_RXE)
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

int rdmareg_fail_create(struct rdmareg_error *err, struct ib_device *device,
			long ret, u64 limit)
{
	/* rxe says EINVAL when a pool is full; our arguments were checked. */
	if (ret == -ENOSPC ||
	    (ret == -EINVAL && device->ops.driver_id == RDMA_DRIVER_RXE))
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_DEVICE_FULL, 0,
					  limit);
	return rdmareg_fail_device(err, ret);
}
