// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An "open" is one open file of /dev/rdmareg. The xarray rdmareg_files lists all
 * opens, under its own lock.
 *
 * A device removal or a listing holds a reference to one open at a time, and no global
 * lock. open() runs under a mutex that all misc devices share, so an open() that
 * waited for a removal would also block /dev/fuse and /dev/net/tun.
 */
#include <linux/cred.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "file.h"

static DEFINE_XARRAY_ALLOC1(rdmareg_files);

struct rdmareg_file *rdmareg_file_next(unsigned long *id)
{
	struct rdmareg_file *file;

	xa_lock(&rdmareg_files);
	file = xa_find(&rdmareg_files, id, ULONG_MAX, XA_PRESENT);
	if (file)
		refcount_inc(&file->refs);
	xa_unlock(&rdmareg_files);
	return file;
}

void rdmareg_file_put(struct rdmareg_file *file)
{
	if (!refcount_dec_and_test(&file->refs))
		return;
	rdmareg_handles_cleanup(&file->handles);
	rdmareg_account_put(file->account);
	put_pid(file->pid);
	mmdrop(file->mm);
	kfree(file);
}

struct rdmareg_file *rdmareg_file_create(void)
{
	struct rdmareg_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);

	if (!file)
		return NULL;
	file->account = rdmareg_account_get(&rdmareg_accounts);
	if (!file->account) {
		kfree(file);
		return NULL;
	}
	file->mm = current->mm;
	mmgrab(file->mm);
	file->pid = get_pid(task_tgid(current));
	file->uid = current_euid();
	get_task_comm(file->comm, current->group_leader);
	refcount_set(&file->refs, 1);
	rdmareg_handles_init(&file->handles, file->account);

	if (xa_alloc(&rdmareg_files, &file->id, file, xa_limit_31b,
		     GFP_KERNEL)) {
		rdmareg_file_put(file);
		return NULL;
	}
	return file;
}

void rdmareg_file_close(struct rdmareg_file *file)
{
	xa_erase(&rdmareg_files, file->id);
	rdmareg_handles_destroy_all(&file->handles);
	rdmareg_file_put(file);
}

static void rdmareg_dev_remove(struct rdmareg_client *client,
			       struct ib_device *device)
{
	struct rdmareg_file *file;
	unsigned long id;

	for (id = 0; (file = rdmareg_file_next(&id)); id++) {
		rdmareg_handles_detach(&file->handles);
		rdmareg_file_put(file);
	}
}

struct rdmareg_client rdmareg_dev_client = {
	.name = KBUILD_MODNAME,
	.remove = rdmareg_dev_remove,
};
