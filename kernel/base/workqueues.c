// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The workqueues that all parts of the module share. */
#include "workqueues.h"

struct workqueue_struct *rdmareg_wq;
struct workqueue_struct *rdmareg_io_wq;

int rdmareg_workqueues_init(void)
{
	rdmareg_wq = alloc_workqueue("rdmareg", WQ_UNBOUND, 0);
	if (!rdmareg_wq)
		return -ENOMEM;
	rdmareg_io_wq = alloc_workqueue("rdmareg-io",
					WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!rdmareg_io_wq) {
		destroy_workqueue(rdmareg_wq);
		return -ENOMEM;
	}
	return 0;
}

void rdmareg_workqueues_exit(void)
{
	destroy_workqueue(rdmareg_io_wq);
	destroy_workqueue(rdmareg_wq);
}
