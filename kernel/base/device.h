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
/* The page size of fast registrations, at most PAGE_SIZE; 0 if there is none. */
unsigned int rdmareg_device_mr_page_size(struct ib_device *device);
/* The bytes that one fast registration can cover, in whole CPU pages. */
u64 rdmareg_device_max_fast(struct ib_device *device);
u64 rdmareg_device_max_user_mr(struct ib_device *device);

/* Whether ib_reg_user_mr() honours an iova other than the buffer's address. */
bool rdmareg_device_user_mr_has_iova(const struct ib_device *device);
/* Whether a transfer under way can use an MR's pages after ib_dereg_mr(). */
bool rdmareg_device_outlasts_keys(const struct ib_device *device);
bool rdmareg_device_tells_before_refusing(const struct ib_device *device);
/* Whether one of rdma_cm's messages may never complete if two fail together. */
bool rdmareg_device_strands_mads(const struct ib_device *device);
/* Whether a QP with a retry count of 7 never gives up on a silent peer. */
bool rdmareg_device_retries_for_ever(const struct ib_device *device);
/* Whether a packet that is arriving can touch its QP after ib_destroy_qp(). */
bool rdmareg_device_delivers_late(const struct ib_device *device);
/* Whether a peer's invalidation can succeed ahead of the key's registration. */
bool rdmareg_device_invalidates_blindly(const struct ib_device *device);
/* Whether a new MR may get the key, or its index, of one that just went. */
bool rdmareg_device_repeats_keys(const struct ib_device *device);
/* Whether each fast-registered key has relaxed ordering, whatever is asked. */
bool rdmareg_device_relaxes_fast_mrs(const struct ib_device *device);
bool rdmareg_device_posts_atomics(const struct ib_device *device);
/* Whether an MR can be invalidated and mapped again without sleeping. */
bool rdmareg_device_reuses_mrs(const struct ib_device *device);
/* The size to give an MR of @pages that may be offered a longer list. */
u32 rdmareg_device_mr_pages(const struct ib_device *device, u32 pages);

/* Turns port 0 into the first port, and refuses one that does not exist. */
int rdmareg_device_port(struct ib_device *device, u32 *port,
			struct rdmareg_error *err);

/* For @ret, the failure to make an object of which @device has @limit. */
#define rdmareg_fail_create(err, device, ret, limit) \
	__rdmareg_fail_create(err, device, ret, limit, __func__)
int __rdmareg_fail_create(struct rdmareg_error *err, struct ib_device *device,
			  long ret, u64 limit, const char *caller);

#endif
