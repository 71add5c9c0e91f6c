// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Interruptible waits with a time limit, for a peer or the network. Every such
 * wait goes through here, so that a device's removal can end it.
 */
#include <linux/sched/signal.h>

#include "domain.h"
#include "error.h"
#include "wait.h"

int rdmareg_may_wait(const struct rdmareg_timeout *timeout,
		     struct rdmareg_error *err)
{
	if (!rdmareg_timeout_left(timeout))
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_TIMEOUT, 0,
					  timeout->ms);
	if (signal_pending(current))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	return 0;
}

int rdmareg_wait(struct rdmareg_domain *domain, wait_queue_head_t *wq,
		 bool (*ready)(void *arg), void *arg,
		 struct rdmareg_timeout *timeout, struct rdmareg_error *err)
{
	DECLARE_WAITQUEUE(on_removal, current);
	DEFINE_WAIT(on_event);
	int ret = 0;

	might_sleep();
	if (ready(arg))
		return 0;

	if (domain)
		add_wait_queue(&domain->binding->removal, &on_removal);
	while (!ret) {
		prepare_to_wait(wq, &on_event, TASK_INTERRUPTIBLE);
		if (domain && rdmareg_domain_removed(domain)) {
			ret = rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED);
			break;
		}
		if (ready(arg))
			break;
		ret = rdmareg_may_wait(timeout, err);
		if (!ret)
			schedule_timeout(rdmareg_timeout_left(timeout));
	}
	finish_wait(wq, &on_event);
	if (domain)
		remove_wait_queue(&domain->binding->removal, &on_removal);
	return ret;
}
