/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_DEVICE_H
#define RDMAREG_BASE_DEVICE_H

#include <linux/rdmareg.h>

#include "quirks.h"

/*
 * How our CQs are polled. IB_POLL_SOFTIRQ is not safe: ib_core's handler calls
 * irq_poll_complete(), which lets ib_free_cq() go on, and then rearms the CQ.
 */
#define RDMAREG_POLL IB_POLL_WORKQUEUE

/* An RDMA device with its quirks, from which its real limits follow. */
struct rdmareg_device {
	struct ib_device *device;
	u32 quirks; /* enum rdmareg_quirk */
};

static inline void rdmareg_device_init(struct rdmareg_device *dev,
				       struct ib_device *device)
{
	dev->device = device;
	dev->quirks = rdmareg_quirks_lookup(device);
}

/* Returns the flags of struct rdmareg_device_info. */
u32 rdmareg_device_flags(const struct rdmareg_device *dev);
/* The mask of the page sizes with which any CPU pages can be fast-registered. */
unsigned long rdmareg_device_mr_page_sizes(struct ib_device *device);
/* The largest of those sizes, which is at most PAGE_SIZE; 0 if there is none. */
unsigned int rdmareg_device_mr_page_size(struct ib_device *device);
/* That size, and the larger ones that a region may use if its memory allows. */
unsigned long
rdmareg_device_region_page_sizes(const struct rdmareg_device *dev);
/* The pages that one fast registration can have, whatever their size. */
u32 rdmareg_device_max_fast_pages(const struct rdmareg_device *dev);
/* The bytes that one fast registration can always cover, in whole CPU pages. */
u64 rdmareg_device_max_fast(const struct rdmareg_device *dev);
/* The bytes that one fast registration can cover with the largest pages. */
u64 rdmareg_device_max_large(const struct rdmareg_device *dev);
/* The bytes that one MR from ib_reg_user_mr() can cover. */
u64 rdmareg_device_max_user_mr(const struct rdmareg_device *dev);

/* Turns port 0 into the first port, and refuses a port that does not exist. */
int rdmareg_device_port(struct ib_device *device, u32 *port,
			struct rdmareg_error *err);

/*
 * Reports @ret, a driver's failure to create an object. @limit is the device's
 * maximum for such objects, and is reported if the device is full.
 */
#define rdmareg_fail_create(err, dev, ret, limit) \
	__rdmareg_fail_create(err, dev, ret, limit, __func__)
int __rdmareg_fail_create(struct rdmareg_error *err,
			  const struct rdmareg_device *dev, long ret, u64 limit,
			  const char *caller);

#endif
