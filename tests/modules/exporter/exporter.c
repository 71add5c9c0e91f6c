// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Gives programs the dma-bufs of ../dmabuf.h. It does not use rdmareg.
 *
 * After a kill or a device's removal, no peer is left that could try a key. So
 * to log when a key dies, this module stands between ib_core and rxe's dereg_mr().
 */
#include <linux/dma-resv.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>
#include <rdma/ib_verbs.h>

#include "../../../kernel/compat/dma-buf.h"
#include "../dmabuf.h"

static DEFINE_MUTEX(watcher_lock);
static struct file *watcher; /* it has registered the client */
static bool unwatching;
static u32 watched_key;
static int (*real_dereg_mr)(struct ib_mr *mr, struct ib_udata *udata);

static int logging_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	u32 key = mr->rkey;
	int ret = real_dereg_mr(mr, udata);

	if (!ret && key && cmpxchg(&watched_key, key, 0) == key)
		dmabuf_log_add("dead");
	return ret;
}

static int add_device(struct ib_device *device)
{
	if (device->ops.driver_id != RDMA_DRIVER_RXE)
		return -ENODEV;
	real_dereg_mr = device->ops.dereg_mr;
	WRITE_ONCE(device->ops.dereg_mr, logging_dereg_mr);
	return 0;
}

/* A device that goes keeps our function, because its MRs may be freed after this. */
static void remove_device(struct ib_device *device, void *unused)
{
	if (READ_ONCE(unwatching))
		WRITE_ONCE(device->ops.dereg_mr, real_dereg_mr);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

static int watch_key(struct file *file, u32 key)
{
	int ret = 0;

	guard(mutex)(&watcher_lock);
	if (!watcher) {
		WRITE_ONCE(unwatching, false);
		ret = ib_register_client(&client);
	}
	if (ret)
		return ret;
	watcher = file;
	WRITE_ONCE(watched_key, key);
	return 0;
}

static int control_release(struct inode *inode, struct file *file)
{
	guard(mutex)(&watcher_lock);

	if (watcher == file) {
		WRITE_ONCE(unwatching, true);
		ib_unregister_client(&client);
		watcher = NULL;
	}
	return 0;
}

static int export(const void __user *arg)
{
	struct dmabuf_attr attr;
	struct dma_buf *dmabuf;
	int fd;

	if (copy_from_user(&attr, arg, sizeof(attr)))
		return -EFAULT;
	dmabuf = dmabuf_new(&attr);
	if (IS_ERR(dmabuf))
		return PTR_ERR(dmabuf);
	fd = dma_buf_fd(dmabuf, O_CLOEXEC);
	if (fd < 0)
		dma_buf_put(dmabuf);
	return fd;
}

static int take_back(int fd)
{
	struct dma_buf *dmabuf = dma_buf_get(fd);

	if (IS_ERR(dmabuf))
		return PTR_ERR(dmabuf);
	dma_resv_lock(dmabuf->resv, NULL);
	rdmareg_dma_buf_move_notify(dmabuf);
	dma_resv_unlock(dmabuf->resv);
	dma_buf_put(dmabuf);
	return 0;
}

static long control_ioctl(struct file *file, unsigned int nr, unsigned long arg)
{
	void __user *user = (void __user *)arg;
	char text[DMABUF_LOG_SIZE];

	switch (nr) {
	case EXPORTER_IOC_EXPORT:
		return export(user);
	case EXPORTER_IOC_LOG:
		dmabuf_log_read(text);
		return copy_to_user(user, text, sizeof(text)) ? -EFAULT : 0;
	case EXPORTER_IOC_WATCH_KEY:
		return watch_key(file, arg);
	case EXPORTER_IOC_TAKE_BACK:
		return take_back(arg);
	default:
		return -ENOTTY;
	}
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = control_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = control_release,
};

static struct miscdevice control = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "rdmareg-exporter",
	.fops = &control_fops,
};
module_misc_device(control);

MODULE_DESCRIPTION("A dma-buf exporter for the tests of rdmareg");
MODULE_LICENSE("Dual BSD/GPL");
