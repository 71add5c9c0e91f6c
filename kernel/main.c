// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>
#include <linux/workqueue.h>

#include "core/domain.h"
#include "dev/dev.h"

static int __init rdmareg_init(void)
{
	int ret;

	rdmareg_wq = alloc_workqueue("rdmareg", WQ_UNBOUND, 0);
	if (!rdmareg_wq)
		return -ENOMEM;

	ret = rdmareg_dev_init();
	if (ret)
		destroy_workqueue(rdmareg_wq);
	return ret;
}
module_init(rdmareg_init);

static void __exit rdmareg_exit(void)
{
	rdmareg_dev_exit();
	destroy_workqueue(rdmareg_wq);
	WARN_ON(!xa_empty(&rdmareg_domains));
}
module_exit(rdmareg_exit);

MODULE_DESCRIPTION("RDMA memory registration and address handles");
MODULE_LICENSE("Dual BSD/GPL");
