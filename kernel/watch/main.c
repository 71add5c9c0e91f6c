// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * /dev/rdmareg-watch, which tells a process when the pages behind its addresses
 * change. Its module, rdmareg_watch.ko, needs neither rdmareg.ko nor ib_core.
 */
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/seq_file.h>

#include "file.h"
#include "ioctl.h"

static int watch_open(struct inode *inode, struct file *filp)
{
	if (!current->mm)
		return -EPERM;
	filp->private_data = watch_file_create();
	return filp->private_data ? nonseekable_open(inode, filp) : -ENOMEM;
}

static int watch_release(struct inode *inode, struct file *filp)
{
	watch_file_destroy(filp->private_data);
	return 0;
}

static __poll_t watch_poll(struct file *filp, poll_table *wait)
{
	struct watch_file *file = filp->private_data;
	struct watch_table *table;

	poll_wait(filp, &file->poll, wait);
	table = watch_file_table(file);
	return table && watch_table_has_events(table) ? EPOLLIN | EPOLLRDNORM :
							0;
}

static int watch_mmap(struct file *filp, struct vm_area_struct *vma)
{
	struct watch_file *file = filp->private_data;
	struct watch_table *table = watch_file_table(file);

	if (vma->vm_mm != file->mm)
		return -EPERM;
	return table ? watch_table_mmap(table, vma) : -ENXIO;
}

static void watch_show_number(struct seq_file *m, const char *name, u64 value)
{
	seq_printf(m, "rdmareg-%s:\t%llu\n", name, value);
}

static void watch_show_fdinfo(struct seq_file *m, struct file *filp)
{
	struct watch_file *file = filp->private_data;
	struct watch_table *table = watch_file_table(file);

	watch_show_number(m, "watch-slots", table ? table->size : 0);
	watch_show_number(m, "watches",
			  table ? watch_table_count_armed(table) : 0);
	watch_show_number(m, "charged",
			  table ? atomic_long_read(&table->charged) : 0);
	watch_show_number(m, "user-charged",
			  rdmareg_account_bytes(file->account));
	watch_show_number(m, "user-limit",
			  rdmareg_account_limit(file->account));
}

static const struct file_operations watch_fops = {
	.owner = THIS_MODULE,
	.open = watch_open,
	.release = watch_release,
	.poll = watch_poll,
	.mmap = watch_mmap,
	.show_fdinfo = watch_show_fdinfo,
	.unlocked_ioctl = watch_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice watch_misc = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "rdmareg-watch",
	.fops = &watch_fops,
	/* A process can watch only its own memory. */
	.mode = 0666,
};
module_misc_device(watch_misc);

MODULE_DESCRIPTION("Tells a process when the pages behind its addresses change");
MODULE_LICENSE("Dual BSD/GPL");
