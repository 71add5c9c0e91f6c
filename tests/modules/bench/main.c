// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel half of the benchmarks: set-up, and /dev/rdmareg_bench. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "bench.h"

static char *device_name = "rxe0";
module_param_named(device, device_name, charp, 0444);
MODULE_PARM_DESC(device, "The RDMA device to measure on");

static DEFINE_MUTEX(bench_lock); /* guards the_bench and all that is in it */
static struct bench *the_bench;

static void bench_destroy(struct bench *bench)
{
	int i;

	bench_loop_destroy(bench);
	if (bench->pool)
		WARN_ON(rdmareg_pool_fence(bench->pool));
	for (i = 0; i < BENCH_MAX_DEPTH; i++)
		WARN_ON(rdmareg_io_release(&bench->requests[i].io));
	rdmareg_pool_destroy(bench->pool);
	bench_set_spans(bench, false, 0);
	rdmareg_domain_put(bench->domain);

	for (i = 0; i < BENCH_PAGES && bench->pages[i]; i++)
		__free_page(bench->pages[i]);
	kfree(bench->source);
	kvfree(bench);
}

static int bench_init(struct bench *bench, struct rdmareg_client *client,
		      struct ib_device *device)
{
	struct rdmareg_pool_attr attr = {
		.mrs = BENCH_MAX_DEPTH,
		.mr_length = BENCH_MAX_LENGTH,
	};
	struct rdmareg_domain *domain;
	struct rdmareg_pool *pool;
	int i;

	for (i = 0; i < BENCH_MAX_DEPTH; i++)
		bench->requests[i] = (struct bench_request){
			.bench = bench,
			.command.opcode = IB_WR_SEND,
			.command.send_flags = IB_SEND_SIGNALED,
			.io.done = bench_io_done,
		};
	for (i = 0; i < BENCH_PAGES; i++) {
		bench->pages[i] = alloc_page(GFP_KERNEL | __GFP_ZERO);
		if (!bench->pages[i])
			return -ENOMEM;
	}
	bench->source = kmalloc(BENCH_MAX_LENGTH, GFP_KERNEL);
	if (!bench->source)
		return -ENOMEM;

	domain = rdmareg_domain_create(client, device, NULL, NULL);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	bench->domain = domain;
	pool = rdmareg_pool_create(domain, &attr, NULL);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	bench->pool = pool;
	return bench_loop_create(bench);
}

static int bench_add(struct rdmareg_client *client, struct ib_device *device)
{
	struct bench *bench;
	int ret;

	if (strcmp(dev_name(&device->dev), device_name))
		return -ENODEV;
	bench = kvzalloc(sizeof(*bench), GFP_KERNEL);
	if (!bench)
		return -ENOMEM;
	ret = bench_init(bench, client, device);
	if (ret) {
		pr_err(BENCH_DEVICE ": set-up failed: %pe\n", ERR_PTR(ret));
		bench_destroy(bench);
		return ret;
	}
	mutex_lock(&bench_lock);
	the_bench = bench;
	mutex_unlock(&bench_lock);
	return 0;
}

static void bench_stop(void)
{
	lockdep_assert_held(&bench_lock);
	if (the_bench)
		bench_destroy(the_bench);
	the_bench = NULL;
}

static void bench_remove(struct rdmareg_client *client,
			 struct ib_device *device)
{
	mutex_lock(&bench_lock);
	bench_stop();
	mutex_unlock(&bench_lock);
}

union bench_job {
	struct bench_round round;
	struct bench_find find;
	struct bench_hit hit;
	struct bench_address address;
};

static int bench_run(struct bench *bench, unsigned int cmd,
		     union bench_job *job)
{
	switch (cmd) {
	case BENCH_ROUND:
		return bench_round(bench, &job->round);
	case BENCH_FIND:
		return bench_find(bench, &job->find);
	case BENCH_HIT:
		return bench_hit(bench, &job->hit);
	default:
		return bench_address(bench, &job->address);
	}
}

static long bench_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *user = (void __user *)arg;
	union bench_job job;
	int ret = -ENODEV;

	if (cmd != BENCH_ROUND && cmd != BENCH_FIND && cmd != BENCH_HIT &&
	    cmd != BENCH_ADDRESS)
		return -ENOTTY;
	if (copy_from_user(&job, user, _IOC_SIZE(cmd)))
		return -EFAULT;

	mutex_lock(&bench_lock);
	if (the_bench)
		ret = bench_run(the_bench, cmd, &job);
	/* A failed round leaves requests in flight, so none may follow it. */
	if (ret)
		bench_stop();
	mutex_unlock(&bench_lock);

	if (!ret && copy_to_user(user, &job, _IOC_SIZE(cmd)))
		return -EFAULT;
	return ret;
}

static const struct file_operations bench_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = bench_ioctl,
};

static struct miscdevice bench_misc = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = BENCH_DEVICE,
	.fops = &bench_fops,
};

static struct rdmareg_client bench_client = {
	.name = BENCH_DEVICE,
	.add = bench_add,
	.remove = bench_remove,
};

static int __init bench_module_init(void)
{
	int ret = rdmareg_client_register(&bench_client);

	if (ret)
		return ret;
	ret = misc_register(&bench_misc);
	if (ret)
		rdmareg_client_unregister(&bench_client);
	return ret;
}
module_init(bench_module_init);

static void __exit bench_module_exit(void)
{
	misc_deregister(&bench_misc);
	rdmareg_client_unregister(&bench_client);
}
module_exit(bench_module_exit);

MODULE_DESCRIPTION("Benchmarks of rdmareg's pools, spans and addresses");
MODULE_LICENSE("Dual BSD/GPL");
