// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>

#include "ah/events.h"
#include "base/domain.h"
#include "base/listing.h"
#include "base/wr-wait.h"
#include "dev/chardev.h"
#include "mr/arena.h"
#include "mr/deadline.h"
#include "pool/attach.h"
#include "transport/rxe-destroy-qp.h"

static int __init rdmareg_init(void)
{
	int ret;

	rdmareg_listing_init();
	rdmareg_arenas_init();
	rdmareg_attach_init();

	ret = rdmareg_workqueues_init();
	if (ret)
		return ret;
	ret = rdmareg_deadlines_init();
	if (ret)
		goto err_workqueues;
	ret = rdmareg_ah_events_init();
	if (ret)
		goto err_deadlines;
	ret = rdmareg_clients_init();
	if (ret)
		goto err_ah_events;
	ret = rdmareg_dev_init();
	if (ret)
		goto err_clients;
	return 0;

err_clients:
	rdmareg_clients_exit();
err_ah_events:
	rdmareg_ah_events_exit();
err_deadlines:
	rdmareg_deadlines_exit();
err_workqueues:
	rdmareg_workqueues_exit();
	return ret;
}
module_init(rdmareg_init);

static void __exit rdmareg_exit(void)
{
	rdmareg_dev_exit();
	rdmareg_clients_exit();
	rdmareg_ah_events_exit();
	rdmareg_workqueues_exit();
	rdmareg_deadlines_exit();
	rdmareg_rxe_workqueue_destroy();
	rdmareg_wr_waits_exit();
	rcu_barrier(); /* spans are freed by a callback of ours */
	WARN_ON(!xa_empty(&rdmareg_domains));
}
module_exit(rdmareg_exit);

MODULE_DESCRIPTION("RDMA memory registration and address handles");
MODULE_SOFTDEP("pre: rdmareg_watch");
MODULE_LICENSE("Dual BSD/GPL");
