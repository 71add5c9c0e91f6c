/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The types that the files of a pool share.
 *
 * A pool MR is in the free list, or belongs to one I/O, or waits for the refill to
 * replace its ib_mr. The driver serializes its calls on an I/O, so an I/O's MRs need
 * no lock. Only the fence touches MRs that it does not own. It first changes
 * pool->phase, and waits for every fast-path call that may have seen the old phase.
 */
#ifndef RDMAREG_POOL_POOL_TYPES_H
#define RDMAREG_POOL_POOL_TYPES_H

#include <linux/llist.h>
#include <linux/scatterlist.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "../base/domain.h"

enum rdmareg_pool_phase {
	RDMAREG_PHASE_OPEN,
	RDMAREG_PHASE_FENCING,
	RDMAREG_PHASE_FENCED, /* every MR is deregistered or abandoned */
};

/* One fast-registration MR of a pool, with the work requests that use it. */
struct rdmareg_pool_mr {
	struct llist_node node; /* in io->mrs, the free list or the refill list */
	struct ib_reg_wr reg; /* reg.mr is NULL after deregistration */
	/* Where the REG_MR was posted. This is NULL unless the key may be valid. */
	struct ib_qp *qp;
	u32 qp_num; /* of that QP, which the driver may have destroyed */
	u32 posted_key; /* the last key that the device was given */
	/*
	 * Added to the key's low byte at each map. It is odd, so that a key
	 * repeats only after the 255 others.
	 */
	u8 key_stride;

	/* Only the MR's owner writes these counters, so they need not be atomic. */
	unsigned long registrations;
	unsigned long remote_invalidations;
	unsigned long local_invalidations;

	struct ib_send_wr inv;
	struct ib_cqe inv_cqe;
	/*
	 * The I/O that waits for this MR's signalled LOCAL_INV. The completion and the
	 * fence both exchange it for NULL, and the winner must complete the I/O.
	 */
	struct rdmareg_io *finishing;
	struct rdmareg_pool *pool;
	struct list_head pool_node; /* in pool->mrs */

	/*
	 * With RDMAREG_POOL_CREATE_DMA, the pages that the pool has mapped for DMA.
	 * sg_nents is 0 while there are none.
	 */
	unsigned int sg_nents;
	enum dma_data_direction sg_dir;
	struct scatterlist *sgl;
};

/* The free MRs. They are added to @returned, and taken from @ready. */
struct rdmareg_free_list {
	spinlock_t lock; /* guards ready, taken and low_water; interrupt-safe */
	struct llist_node *ready; /* the oldest first */
	unsigned int taken;
	unsigned int low_water; /* the fewest MRs that were ever free */
	struct llist_head returned; /* the newest first */
	atomic_t added; /* the number of free MRs is added - taken */
	wait_queue_head_t waiters; /* woken by each addition, and by the fence */
};

struct rdmareg_quarantine {
	/* I/Os whose LOCAL_INV failed, or was still pending at the fence. */
	struct llist_head ios;
	/* I/Os that were finished during their post, and wait only for io->done. */
	struct llist_head answered;
	struct work_struct work;
	struct llist_head to_refill; /* pool MRs that need a new ib_mr */
	struct delayed_work refill_work;
};

/* Derived from the pool's attributes and the device's quirks. It never changes. */
struct rdmareg_pool_config {
	unsigned int max_keys; /* for one I/O */
	enum ib_mr_type mr_type;
	int node;
	bool maps_dma; /* each MR has a scatterlist */
	unsigned int page_size;
	unsigned int mr_pages; /* the pages that one MR covers */
	unsigned int alloc_pages; /* what ib_alloc_mr() is asked for */
	int max_map_nents; /* the longest list that ib_map_mr_sg() accepts */
	u16 rights; /* bit n is set if n is a valid combination of rights */
	bool trust_remote_inv; /* a key that the peer invalidated needs no LOCAL_INV */
};

struct rdmareg_pool {
	struct rdmareg_member member;
	struct rdmareg_domain *domain; /* held until rdmareg_pool_destroy() */
	struct ib_device *device;
	struct ib_pd *pd;
	struct rdmareg_span_index *spans;
	struct rdmareg_pool_config config;

	/* One for the driver, and one for each I/O that is not idle. */
	refcount_t refs;
	struct rdmareg_free_list free;
	atomic_long_t span_hits;
	struct rdmareg_quarantine quarantine;

	/* Guards replacing and deregistering MRs, and changes to the fields below. */
	struct mutex lock;
	enum rdmareg_pool_phase phase;
	struct list_head mrs; /* only grows, and is read under RCU */
	unsigned int size;
	/* Counts the MRs that were deregistered while their key may have been valid. */
	unsigned long quarantined;
};

#endif
