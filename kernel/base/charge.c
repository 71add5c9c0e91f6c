// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Charging a process's objects to its user's account and to its rdma cgroup.
 *
 * A struct rdmareg_charge has no lock: the object that embeds it serializes changes.
 */
#include <linux/cgroup_rdma.h>
#include <linux/moduleparam.h>

#include "charge.h"

struct rdmareg_accounts rdmareg_accounts = {
	.by_uid = XARRAY_INIT(rdmareg_accounts.by_uid, 0),
};

module_param_named(max_user_kmem, rdmareg_accounts.max_user_kmem, ulong, 0644);
MODULE_PARM_DESC(
	max_user_kmem,
	"Bytes of kernel memory for one user's objects (0: an eighth of RAM)");

int rdmareg_charge_memory(struct rdmareg_charge *charge,
			  struct rdmareg_account *account, size_t bytes,
			  struct rdmareg_error *err)
{
	int ret;

	if (!account)
		return 0;
	ret = rdmareg_account_charge(account, bytes, err);
	if (ret)
		return ret;
	charge->account = account;
	WRITE_ONCE(charge->bytes, charge->bytes + bytes);
	return 0;
}

static int rdmareg_cgroup_charge(struct rdma_cgroup **cgroup,
				 struct ib_device *device,
				 enum rdmacg_resource_type type,
				 struct rdmareg_error *err)
{
#ifdef CONFIG_CGROUP_RDMA
	int ret = rdmacg_try_charge(cgroup, &device->cg_device, type);

	if (ret == -EAGAIN)
		return rdmareg_fail(err, RDMAREG_CAUSE_CGROUP_LIMIT);
	if (ret)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
#endif
	return 0;
}

static void rdmareg_cgroup_uncharge(struct rdma_cgroup *cgroup,
				    struct ib_device *device,
				    enum rdmacg_resource_type type)
{
#ifdef CONFIG_CGROUP_RDMA
	if (cgroup)
		rdmacg_uncharge(cgroup, &device->cg_device, type);
#endif
}

int rdmareg_charge_handle(struct rdma_cgroup **cgroup, struct ib_device *device,
			  struct rdmareg_error *err)
{
	return rdmareg_cgroup_charge(cgroup, device, RDMACG_RESOURCE_HCA_HANDLE,
				     err);
}

void rdmareg_uncharge_handle(struct rdma_cgroup *cgroup,
			     struct ib_device *device)
{
	rdmareg_cgroup_uncharge(cgroup, device, RDMACG_RESOURCE_HCA_HANDLE);
}

int rdmareg_charge_object(struct rdmareg_charge *charge,
			  struct rdmareg_account *account,
			  struct ib_device *device, size_t bytes,
			  struct rdmareg_error *err)
{
	int ret;

	if (!account)
		return 0;
	charge->device = device;
	ret = rdmareg_charge_memory(charge, account, bytes, err);
	if (!ret)
		ret = rdmareg_cgroup_charge(&charge->cgroup, device,
					    RDMACG_RESOURCE_HCA_OBJECT, err);
	if (ret)
		rdmareg_uncharge(charge);
	return ret;
}

void rdmareg_uncharge(struct rdmareg_charge *charge)
{
	if (!charge->account)
		return;
	rdmareg_cgroup_uncharge(charge->cgroup, charge->device,
				RDMACG_RESOURCE_HCA_OBJECT);
	rdmareg_account_uncharge(charge->account, charge->bytes);
	WRITE_ONCE(charge->bytes, 0);
	charge->account = NULL;
	charge->cgroup = NULL;
}
