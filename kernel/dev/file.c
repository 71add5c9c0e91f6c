// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * /dev/rdmareg: an ordinary client of the core, whose opens hold the objects.
 *
 * A removal or a listing holds a reference to one open at a time, and no lock. The
 * misc driver calls rdmareg_open() under a mutex that all misc devices share, so an
 * open that waited for a removal would also block /dev/fuse and /dev/net/tun.
 */
#include <linux/cred.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "dev.h"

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
	rdmareg_ended_destroy(file);
	rdmareg_account_put(file->account);
	put_pid(file->pid);
	mmdrop(file->mm);
	mutex_destroy(&file->unplug_lock);
	kfree(file);
}

static int rdmareg_open(struct inode *inode, struct file *filp)
{
	struct rdmareg_file *file;

	if (!current->mm)
		return -EPERM;
	file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	if (!file)
		return -ENOMEM;
	file->account = rdmareg_account_get();
	if (!file->account) {
		kfree(file);
		return -ENOMEM;
	}
	file->mm = current->mm;
	mmgrab(file->mm);
	file->pid = get_pid(task_tgid(current));
	file->uid = current_euid();
	get_task_comm(file->comm, current->group_leader);
	refcount_set(&file->refs, 1);
	xa_init_flags(&file->handles, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&file->unplug_lock);
	init_waitqueue_head(&file->poll);
	spin_lock_init(&file->ready_lock);
	INIT_LIST_HEAD(&file->ready);

	if (xa_alloc(&rdmareg_files, &file->id, file, xa_limit_31b,
		     GFP_KERNEL)) {
		rdmareg_file_put(file);
		return -ENOMEM;
	}
	filp->private_data = file;
	return nonseekable_open(inode, filp);
}

static int rdmareg_release(struct inode *inode, struct file *filp)
{
	struct rdmareg_file *file = filp->private_data;

	xa_erase(&rdmareg_files, file->id);
	rdmareg_handles_destroy(file);
	rdmareg_file_put(file);
	return 0;
}

static __poll_t rdmareg_poll(struct file *filp, poll_table *wait)
{
	struct rdmareg_file *file = filp->private_data;

	poll_wait(filp, &file->poll, wait);
	return rdmareg_ended_poll(file) |
	       (rdmareg_handles_ready(file) ? EPOLLIN | EPOLLRDNORM : 0);
}

static int rdmareg_mmap(struct file *filp, struct vm_area_struct *vma)
{
	return rdmareg_ended_mmap(filp->private_data, vma);
}

void rdmareg_file_notify(void *context)
{
	struct rdmareg_file *file = context;

	wake_up_interruptible_poll(&file->poll, EPOLLIN | EPOLLRDNORM);
}

static const struct file_operations rdmareg_fops = {
	.owner = THIS_MODULE,
	.open = rdmareg_open,
	.release = rdmareg_release,
	.poll = rdmareg_poll,
	.mmap = rdmareg_mmap,
	.show_fdinfo = rdmareg_show_fdinfo,
	.unlocked_ioctl = rdmareg_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

struct rdmareg_file *rdmareg_file_of(struct file *filp, int fd,
				     struct rdmareg_error *err)
{
	struct rdmareg_file *file;

	if (!filp || filp->f_op != &rdmareg_fops)
		return ERR_PTR(rdmareg_fail_value(err, RDMAREG_CAUSE_WRONG_TYPE,
						  (u32)fd));
	file = filp->private_data;
	if (file->mm != current->mm)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_OTHER_PROCESS));
	return file;
}

static void rdmareg_dev_remove(struct rdmareg_client *client,
			       struct ib_device *device)
{
	struct rdmareg_file *file;
	unsigned long id;

	for (id = 0; (file = rdmareg_file_next(&id)); id++) {
		rdmareg_handles_unplug(file);
		rdmareg_file_put(file);
	}
}

struct rdmareg_client rdmareg_dev_client = {
	.name = KBUILD_MODNAME,
	.remove = rdmareg_dev_remove,
};

static struct miscdevice rdmareg_misc = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "rdmareg",
	.fops = &rdmareg_fops,
	/* As for uverbs and rdma_cm: limits, not the mode, restrain users. */
	.mode = 0666,
};

int rdmareg_dev_init(void)
{
	int ret;

	ret = rdmareg_client_register(&rdmareg_dev_client);
	if (ret)
		return ret;
	ret = misc_register(&rdmareg_misc);
	if (ret)
		rdmareg_client_unregister(&rdmareg_dev_client);
	return ret;
}

void rdmareg_dev_exit(void)
{
	misc_deregister(&rdmareg_misc);
	rdmareg_client_unregister(&rdmareg_dev_client);
}
