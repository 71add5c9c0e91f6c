// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * /dev/rdmareg: an ordinary client of the core, whose opens hold the objects.
 * files_lock guards the list of opens, and keeps them while a device leaves.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "dev.h"

static DEFINE_MUTEX(files_lock);
static LIST_HEAD(files);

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
	xa_init_flags(&file->handles, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&file->unplug_lock);
	init_waitqueue_head(&file->poll);
	spin_lock_init(&file->ready_lock);
	INIT_LIST_HEAD(&file->ready);

	mutex_lock(&files_lock);
	list_add(&file->node, &files);
	mutex_unlock(&files_lock);

	filp->private_data = file;
	return nonseekable_open(inode, filp);
}

static int rdmareg_release(struct inode *inode, struct file *filp)
{
	struct rdmareg_file *file = filp->private_data;

	mutex_lock(&files_lock);
	list_del(&file->node);
	mutex_unlock(&files_lock);

	rdmareg_handles_destroy(file);
	rdmareg_ended_destroy(file);
	rdmareg_account_put(file->account);
	mmdrop(file->mm);
	mutex_destroy(&file->unplug_lock);
	kfree(file);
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

	mutex_lock(&files_lock);
	list_for_each_entry(file, &files, node)
		rdmareg_handles_unplug(file);
	mutex_unlock(&files_lock);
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
