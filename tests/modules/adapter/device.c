// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The imitated adapter itself: its port, its firmware, its PDs and its AHs. */
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <rdma/ib_mad.h>

#include "device.h"

#define PLENTY 65536

struct adapter_pd {
	struct ib_pd ibpd;
};

int adapter_complain(struct adapter *adapter, const char *fmt, ...)
{
	static DEFINE_SPINLOCK(complaint_lock);
	unsigned long flags;
	va_list args;

	va_start(args, fmt);
	spin_lock_irqsave(&complaint_lock, flags);
	if (!adapter->complaint[0])
		vsnprintf(adapter->complaint, sizeof(adapter->complaint), fmt,
			  args);
	spin_unlock_irqrestore(&complaint_lock, flags);
	va_end(args);
	return -EINVAL;
}

int adapter_command(struct adapter *adapter, const char *verb)
{
	/* mlx5 allocates each command like this, and lockdep sees it. */
	kfree(kmalloc(SZ_256, GFP_KERNEL));

	guard(spinlock_irqsave)(&adapter->lock);
	adapter->commands++;
	if (!(current->flags & PF_MEMALLOC_NOIO) && !adapter->outside_noio)
		adapter->outside_noio = verb;
	return adapter->failed ? -EBUSY : 0;
}

unsigned int adapter_take_commands(struct adapter *adapter,
				   const char **outside_noio)
{
	unsigned int commands;

	guard(spinlock_irqsave)(&adapter->lock);
	commands = adapter->commands;
	*outside_noio = adapter->outside_noio;
	adapter->commands = 0;
	adapter->outside_noio = NULL;
	return commands;
}

void adapter_fail(struct adapter *adapter)
{
	guard(spinlock_irqsave)(&adapter->lock);
	adapter->failed = true;
}

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(device);
	const struct adapter_model *model = &adapter->model;

	*attr = (struct ib_device_attr){
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_mr_size = model->max_mr_size ?: U64_MAX,
		.page_size_cap = model->page_sizes,
		.max_fast_reg_page_list_len = model->fast_pages,
		.max_mr = model->max_mr ?: PLENTY,
		.max_pd = PLENTY,
		.max_qp = PLENTY,
		.max_cq = PLENTY,
		.max_ah = PLENTY,
		.max_cqe = PLENTY,
		.max_qp_wr = SZ_16K,
		.max_send_sge = 4,
		.max_recv_sge = 4,
		.max_pkeys = 1,
	};
	if (model->fast_pages)
		attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
	if (adapter_has(adapter, ADAPTER_ON_DEMAND))
		attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	if (adapter_has(adapter, ADAPTER_GAPS))
		attr->kernel_cap_flags |= IBK_SG_GAPS_REG;
	if (adapter_has(adapter, ADAPTER_ATOMICS))
		attr->atomic_cap = IB_ATOMIC_HCA;
	return 0;
}

static bool is_infiniband(const struct adapter *adapter)
{
	return adapter->model.port_caps & RDMA_CORE_CAP_PROT_IB;
}

static int get_port_immutable(struct ib_device *device, u32 port,
			      struct ib_port_immutable *immutable)
{
	struct adapter *adapter = to_adapter(device);

	immutable->core_cap_flags = adapter->model.port_caps;
	immutable->pkey_tbl_len = 1;
	immutable->gid_tbl_len =
		adapter->model.port_caps & RDMA_CORE_CAP_ETH_AH ? 32 : 1;
	return 0;
}

static int query_port(struct ib_device *device, u32 port,
		      struct ib_port_attr *attr)
{
	struct adapter *adapter = to_adapter(device);
	const struct ib_port_immutable *immutable =
		ib_port_immutable_read(device, port);

	attr->state = IB_PORT_ACTIVE;
	attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = adapter->mtu;
	attr->max_msg_sz = SZ_1G;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_EDR;
	attr->gid_tbl_len = immutable->gid_tbl_len;
	attr->pkey_tbl_len = immutable->pkey_tbl_len;
	attr->lid = is_infiniband(adapter) ? ADAPTER_LID : 0;
	return 0;
}

/* ib_core fills the table of a RoCE port itself. */
static int query_gid(struct ib_device *device, u32 port, int index,
		     union ib_gid *gid)
{
	gid->global.subnet_prefix = cpu_to_be64(0xfe80ULL << 48);
	gid->global.interface_id = device->node_guid;
	return 0;
}

static int query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	*pkey = IB_DEFAULT_PKEY_FULL;
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, u32 port)
{
	return is_infiniband(to_adapter(device)) ? IB_LINK_LAYER_INFINIBAND :
						   IB_LINK_LAYER_ETHERNET;
}

static int alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(pd->device);

	/* irdma needs no firmware for a PD, so this works after a failure. */
	adapter_command(adapter, __func__);
	atomic_inc(&adapter->pds);
	return 0;
}

static int dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(pd->device);

	if (!adapter_command(adapter, __func__) && atomic_read(&pd->usecnt))
		adapter_complain(adapter, "a PD was freed while in use");
	atomic_dec(&adapter->pds);
	return 0;
}

static int create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		     struct ib_udata *udata)
{
	struct adapter_ah *ah = container_of(ibah, struct adapter_ah, ibah);
	struct adapter *adapter = to_adapter(ibah->device);
	int ret = adapter_command(adapter, __func__);

	if (ret)
		return ret;
	ah->attr = *init->ah_attr;
	atomic_inc(&adapter->ahs);
	return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	struct adapter *adapter = to_adapter(ah->device);

	adapter_command(adapter, __func__);
	atomic_dec(&adapter->ahs);
	return 0;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.query_device = query_device,
	.query_port = query_port,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.get_port_immutable = get_port_immutable,
	.get_link_layer = get_link_layer,
	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_pd, adapter_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_ah, adapter_ah, ibah),
};

struct adapter *adapter_add(const struct adapter_model *model,
			    struct net_device *netdev)
{
	struct adapter *adapter = ib_alloc_device(adapter, ibdev);
	struct ib_device *device;
	int i, ret = 0;

	if (!adapter)
		return ERR_PTR(-ENOMEM);
	adapter->model = *model;
	adapter->mtu = IB_MTU_4096;
	spin_lock_init(&adapter->lock);
	ida_init(&adapter->indexes);
	xa_init(&adapter->keys);
	INIT_LIST_HEAD(&adapter->qp_list);
	for (i = 0; i < ADAPTER_SIZE_CLASSES; i++)
		INIT_LIST_HEAD(&adapter->cached_keys[i]);

	device = &adapter->ibdev;
	device->node_type = model->port_caps & RDMA_CORE_CAP_PROT_IWARP ?
				    RDMA_NODE_RNIC :
				    RDMA_NODE_IB_CA;
	device->node_guid = cpu_to_be64(0x0200000000000001);
	device->phys_port_cnt = 1;
	device->num_comp_vectors = 1;
	ib_set_device_ops(device, &device_ops);
	ib_set_device_ops(device, &adapter_mr_ops);
	ib_set_device_ops(device, &adapter_qp_ops);
	device->ops.driver_id = model->driver_id;
	if (adapter_has(adapter, ADAPTER_NO_ALLOC_MR))
		device->ops.alloc_mr = NULL;

	if (!is_infiniband(adapter))
		ret = ib_device_set_netdev(device, netdev, 1);
	if (!ret)
		ret = ib_register_device(device, ADAPTER_NAME, NULL);
	if (!ret)
		return adapter;
	ib_dealloc_device(device);
	return ERR_PTR(ret);
}

void adapter_free(struct adapter *adapter)
{
	adapter_free_mrs(adapter);
	ib_dealloc_device(&adapter->ibdev);
}
