// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The opens of /dev/rdmareg-watch, and who may see them in a listing. The lock of
 * watch_files keeps an open from being freed while a listing describes it.
 */
#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "file.h"

static DEFINE_XARRAY_ALLOC1(watch_files);

static struct rdmareg_accounts watch_accounts = {
	.by_uid = XARRAY_INIT(watch_accounts.by_uid, 0),
};

module_param_named(max_user_kmem, watch_accounts.max_user_kmem, ulong, 0644);
MODULE_PARM_DESC(
	max_user_kmem,
	"Bytes of kernel memory for one user's watches (0: an eighth of RAM)");

struct watch_file *watch_file_create(void)
{
	struct watch_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);

	if (!file)
		return NULL;
	file->account = rdmareg_account_get(&watch_accounts);
	if (!file->account) {
		kfree(file);
		return NULL;
	}
	file->mm = current->mm;
	mmgrab(file->mm);
	init_waitqueue_head(&file->poll);
	file->pid = get_pid(task_tgid(current));
	file->uid = current_euid();
	get_task_comm(file->comm, current->group_leader);

	if (xa_alloc(&watch_files, &file->id, file, xa_limit_31b, GFP_KERNEL)) {
		watch_file_destroy(file);
		return NULL;
	}
	return file;
}

void watch_file_destroy(struct watch_file *file)
{
	if (file->id)
		xa_erase(&watch_files, file->id);
	if (file->table)
		watch_table_destroy(file->table);
	rdmareg_account_put(file->account);
	put_pid(file->pid);
	mmdrop(file->mm);
	kfree(file);
}

static bool watch_file_show(struct watch_file *file, bool admin,
			    struct rdmareg_watch_info *info)
{
	struct watch_table *table = watch_file_table(file);
	pid_t pid = pid_vnr(file->pid);

	if (!table || !(admin || (pid && uid_eq(file->uid, current_euid()))))
		return false;
	*info = (struct rdmareg_watch_info){
		.bytes = (u64)atomic_long_read(&table->pages) << PAGE_SHIFT,
		.pid = pid,
		.uid = from_kuid_munged(current_user_ns(), file->uid),
		.flags = table->flags,
		.slots = table->size,
		.watches = atomic_read(&table->nr_set),
	};
	strscpy(info->owner, file->comm, sizeof(info->owner));
	return true;
}

bool watch_file_describe(unsigned long *id, struct rdmareg_watch_info *info)
{
	bool admin = ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
	struct watch_file *file;
	bool shown;

	for (;; ++*id) {
		xa_lock(&watch_files);
		file = xa_find(&watch_files, id, ULONG_MAX, XA_PRESENT);
		shown = file && watch_file_show(file, admin, info);
		xa_unlock(&watch_files);
		if (!file || shown)
			return shown;
		cond_resched();
	}
}
