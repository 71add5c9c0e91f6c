// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Charging a process's objects to its rdma cgroup and to its user.
 *
 * The memory cgroup cannot bound them: drivers allocate queues and page tables
 * without accounting, and many systems set no limit. Nor would the OOM killer
 * know whom to blame. So each user has an account, with a limit of its own.
 *
 * accounts_lock guards the table of accounts, and nothing nests inside it.
 */
#include <linux/cgroup_rdma.h>
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "charge.h"
#include "error.h"

#define RDMAREG_DEFAULT_RAM_SHARE 8

static unsigned long max_user_kmem;
module_param(max_user_kmem, ulong, 0644);
MODULE_PARM_DESC(
	max_user_kmem,
	"Bytes of kernel memory for one user's objects (0: an eighth of RAM)");

struct rdmareg_account {
	struct hlist_node node;
	kuid_t uid;
	unsigned int refs;
	atomic64_t bytes;
};

static DEFINE_MUTEX(accounts_lock);
static DEFINE_HASHTABLE(accounts, 6);

/* Whoever makes a user namespace pays for all the users in it, unless root. */
static kuid_t rdmareg_payer(void)
{
	const struct user_namespace *ns;
	kuid_t uid = current_uid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

struct rdmareg_account *rdmareg_account_get(void)
{
	struct rdmareg_account *fresh, *account;
	kuid_t uid = rdmareg_payer();

	fresh = kzalloc(sizeof(*fresh), GFP_KERNEL);
	if (!fresh)
		return NULL;
	fresh->uid = uid;

	mutex_lock(&accounts_lock);
	hash_for_each_possible(accounts, account, node, __kuid_val(uid))
		if (uid_eq(account->uid, uid))
			break;
	if (!account) {
		swap(account, fresh);
		hash_add(accounts, &account->node, __kuid_val(uid));
	}
	account->refs++;
	mutex_unlock(&accounts_lock);
	kfree(fresh);
	return account;
}

void rdmareg_account_put(struct rdmareg_account *account)
{
	if (!account)
		return;
	mutex_lock(&accounts_lock);
	if (!--account->refs) {
		WARN_ON_ONCE(atomic64_read(&account->bytes));
		hash_del(&account->node);
		kfree(account);
	}
	mutex_unlock(&accounts_lock);
}

u64 rdmareg_account_bytes(const struct rdmareg_account *account)
{
	return atomic64_read(&account->bytes);
}

u64 rdmareg_account_limit(void)
{
	u64 ram = (u64)totalram_pages() << PAGE_SHIFT;

	return READ_ONCE(max_user_kmem) ?: ram / RDMAREG_DEFAULT_RAM_SHARE;
}

int rdmareg_charge_memory(struct rdmareg_charge *charge,
			  struct rdmareg_account *account, size_t bytes,
			  struct rdmareg_error *err)
{
	u64 limit, held;

	if (!account)
		return 0;
	limit = rdmareg_account_limit();
	held = atomic64_fetch_add(bytes, &account->bytes);
	if (held + bytes > limit && !capable(CAP_IPC_LOCK)) {
		atomic64_sub(bytes, &account->bytes);
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_USER_LIMIT,
					  held + bytes, limit);
	}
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
	atomic64_sub(charge->bytes, &charge->account->bytes);
	WRITE_ONCE(charge->bytes, 0);
	charge->account = NULL;
	charge->cgroup = NULL;
}
