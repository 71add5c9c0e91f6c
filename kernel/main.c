// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>
#include <linux/workqueue.h>

#include "ah/address.h"
#include "mr/deadline.h"
#include "base/domain.h"
#include "dev/dev.h"
#include "transport/quiesce.h"

static int __init rdmareg_init(void)
{
	int ret = -ENOMEM;

	rdmareg_wq = alloc_workqueue("rdmareg", WQ_UNBOUND, 0);
	if (!rdmareg_wq)
		return ret;
	rdmareg_io_wq = alloc_workqueue("rdmareg-io",
					WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!rdmareg_io_wq)
		goto err_wq;

	ret = rdmareg_quiesce_init();
	if (ret)
		goto err_io_wq;
	ret = rdmareg_deadlines_init();
	if (ret)
		goto err_quiesce;
	ret = rdmareg_address_watch_init();
	if (ret)
		goto err_deadlines;
	ret = rdmareg_clients_init();
	if (ret)
		goto err_watch;
	ret = rdmareg_dev_init();
	if (ret)
		goto err_clients;
	return 0;

err_clients:
	rdmareg_clients_exit();
err_watch:
	rdmareg_address_watch_exit();
err_deadlines:
	rdmareg_deadlines_exit();
err_quiesce:
	rdmareg_quiesce_exit();
err_io_wq:
	destroy_workqueue(rdmareg_io_wq);
err_wq:
	destroy_workqueue(rdmareg_wq);
	return ret;
}
module_init(rdmareg_init);

static void __exit rdmareg_exit(void)
{
	rdmareg_dev_exit();
	rdmareg_clients_exit();
	rdmareg_address_watch_exit();
	destroy_workqueue(rdmareg_io_wq);
	destroy_workqueue(rdmareg_wq);
	rdmareg_deadlines_exit();
	rdmareg_quiesce_exit();
	rcu_barrier(); /* spans are freed by a callback of ours */
	WARN_ON(!xa_empty(&rdmareg_domains));
}
module_exit(rdmareg_exit);

MODULE_DESCRIPTION("RDMA memory registration and address handles");
MODULE_SOFTDEP("pre: rdmareg_watch");
MODULE_LICENSE("Dual BSD/GPL");
