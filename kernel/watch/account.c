// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A limit on the kernel memory that one user's watches take. Many systems give
 * their memory cgroups no limit, and the OOM killer would not know whom to blame.
 *
 * accounts_lock guards the table of accounts, and nothing nests inside it.
 */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "account.h"
#include "error.h"

#define DEFAULT_RAM_SHARE 8

static unsigned long max_user_kmem;
module_param(max_user_kmem, ulong, 0644);
MODULE_PARM_DESC(
	max_user_kmem,
	"Bytes of kernel memory for one user's watches (0: an eighth of RAM)");

struct watch_account {
	struct hlist_node node;
	kuid_t uid;
	unsigned int refs;
	atomic64_t bytes;
};

static DEFINE_MUTEX(accounts_lock);
static DEFINE_HASHTABLE(accounts, 6);

/* Whoever makes a user namespace pays for all the users in it, unless root. */
static kuid_t watch_payer(void)
{
	const struct user_namespace *ns;
	kuid_t uid = current_uid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

struct watch_account *watch_account_get(void)
{
	struct watch_account *fresh, *account;
	kuid_t uid = watch_payer();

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

void watch_account_put(struct watch_account *account)
{
	mutex_lock(&accounts_lock);
	if (!--account->refs) {
		WARN_ON_ONCE(atomic64_read(&account->bytes));
		hash_del(&account->node);
		kfree(account);
	}
	mutex_unlock(&accounts_lock);
}

u64 watch_account_bytes(const struct watch_account *account)
{
	return atomic64_read(&account->bytes);
}

u64 watch_account_limit(void)
{
	u64 ram = (u64)totalram_pages() << PAGE_SHIFT;

	return READ_ONCE(max_user_kmem) ?: ram / DEFAULT_RAM_SHARE;
}

int watch_charge(struct watch_account *account, size_t bytes,
		 struct rdmareg_error *err)
{
	u64 total = atomic64_add_return(bytes, &account->bytes);
	u64 limit = watch_account_limit();

	if (total <= limit || capable(CAP_IPC_LOCK))
		return 0;
	watch_uncharge(account, bytes);
	return watch_fail_limit(err, RDMAREG_CAUSE_USER_LIMIT, total, limit);
}

void watch_uncharge(struct watch_account *account, size_t bytes)
{
	atomic64_sub(bytes, &account->bytes);
}
