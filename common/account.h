/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A limit on the kernel memory that one user can take, for both modules. A memory
 * cgroup is not enough: many systems set no limit on it, drivers allocate without
 * accounting, and the OOM killer does not attribute this memory to any process.
 *
 * The includer provides rdmareg_fail_limit().
 */
#ifndef RDMAREG_COMMON_ACCOUNT_H
#define RDMAREG_COMMON_ACCOUNT_H

#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/rdmareg.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <linux/xarray.h>

#define RDMAREG_DEFAULT_RAM_SHARE 8

/* Each module has one of these. */
struct rdmareg_accounts {
	struct xarray by_uid; /* its lock also guards each account's refs */
	unsigned long max_user_kmem; /* the module parameter */
};

struct rdmareg_account {
	struct rdmareg_accounts *accounts;
	uid_t uid;
	unsigned int refs;
	atomic64_t bytes;
};

/* A user other than root who creates a user namespace pays for all users in it. */
static inline uid_t rdmareg_paying_uid(void)
{
	const struct user_namespace *ns;
	kuid_t uid = current_uid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return __kuid_val(uid);
}

/* Returns a reference to the current user's account, or NULL. It may sleep. */
static inline struct rdmareg_account *
rdmareg_account_get(struct rdmareg_accounts *accounts)
{
	struct rdmareg_account *account, *new;

	new = kzalloc(sizeof(*new), GFP_KERNEL);
	if (!new)
		return NULL;
	new->accounts = accounts;
	new->uid = rdmareg_paying_uid();

	xa_lock(&accounts->by_uid);
	account = __xa_cmpxchg(&accounts->by_uid, new->uid, NULL, new,
			       GFP_KERNEL);
	if (!account)
		swap(account, new);
	if (xa_is_err(account))
		account = NULL;
	else
		account->refs++;
	xa_unlock(&accounts->by_uid);
	kfree(new);
	return account;
}

static inline void rdmareg_account_put(struct rdmareg_account *account)
{
	struct xarray *by_uid;

	if (!account)
		return;
	by_uid = &account->accounts->by_uid;
	xa_lock(by_uid);
	if (!--account->refs) {
		WARN_ON_ONCE(atomic64_read(&account->bytes));
		__xa_erase(by_uid, account->uid);
		kfree(account);
	}
	xa_unlock(by_uid);
}

static inline u64 rdmareg_account_bytes(const struct rdmareg_account *account)
{
	return atomic64_read(&account->bytes);
}

static inline u64 rdmareg_account_limit(const struct rdmareg_account *account)
{
	u64 max = READ_ONCE(account->accounts->max_user_kmem);
	u64 ram = (u64)totalram_pages() << PAGE_SHIFT;

	return max ?: ram / RDMAREG_DEFAULT_RAM_SHARE;
}

static inline void rdmareg_account_uncharge(struct rdmareg_account *account,
					    size_t bytes)
{
	atomic64_sub(bytes, &account->bytes);
}

static inline int rdmareg_account_charge(struct rdmareg_account *account,
					 size_t bytes,
					 struct rdmareg_error *err)
{
	u64 total = atomic64_add_return(bytes, &account->bytes);
	u64 limit = rdmareg_account_limit(account);

	if (total <= limit || capable(CAP_IPC_LOCK))
		return 0;
	rdmareg_account_uncharge(account, bytes);
	return rdmareg_fail_limit(err, RDMAREG_CAUSE_USER_LIMIT, total, limit);
}

#endif
