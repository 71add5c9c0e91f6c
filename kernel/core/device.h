/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_DEVICE_H
#define RDMAREG_CORE_DEVICE_H

#include <linux/rdmareg.h>

/*
 * How our CQs are polled. Not in softirq: that handler rearms the CQ after it
 * has told ib_free_cq() that it is done, and so can use a CQ that is freed.
 */
#define RDMAREG_POLL IB_POLL_WORKQUEUE

u32 rdmareg_device_flags(struct ib_device *device);
u64 rdmareg_device_max_fast(struct ib_device *device);
u64 rdmareg_device_max_user_mr(struct ib_device *device);

/* Turns port 0 into the first port, and refuses one that does not exist. */
int rdmareg_device_port(struct ib_device *device, u32 *port,
			struct rdmareg_error *err);

/* For @ret, the failure to make an object of which @device has @limit. */
int rdmareg_fail_create(struct rdmareg_error *err, struct ib_device *device,
			long ret, u64 limit);

#endif
