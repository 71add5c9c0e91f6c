// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The node /dev/rdmareg, and its file operations. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "chardev.h"
#include "fdinfo.h"
#include "file.h"
#include "ioctl.h"

static int rdmareg_open(struct inode *inode, struct file *filp)
{
	if (!current->mm)
		return -EPERM;
	filp->private_data = rdmareg_file_create();
	return filp->private_data ? nonseekable_open(inode, filp) : -ENOMEM;
}

static int rdmareg_release(struct inode *inode, struct file *filp)
{
	rdmareg_file_close(filp->private_data);
	return 0;
}

static __poll_t rdmareg_poll(struct file *filp, poll_table *wait)
{
	struct rdmareg_file *file = filp->private_data;
	struct rdmareg_ioc_event event;
	__poll_t mask = 0;

	poll_wait(filp, &file->handles.ready.wait, wait);
	if (rdmareg_ended_has_removal(&file->handles.ended))
		mask |= EPOLLPRI;
	if (rdmareg_handles_ready(&file->handles, &event, 1, false))
		mask |= EPOLLIN | EPOLLRDNORM;
	return mask;
}

static int rdmareg_mmap(struct file *filp, struct vm_area_struct *vma)
{
	struct rdmareg_file *file = filp->private_data;

	if (vma->vm_mm != file->mm)
		return -EPERM;
	return rdmareg_ended_mmap(&file->handles.ended, vma);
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

static struct miscdevice rdmareg_misc = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "rdmareg",
	.fops = &rdmareg_fops,
	/* As for uverbs and rdma_cm, resource limits restrain users. */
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
