/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_CHARGE_H
#define RDMAREG_BASE_CHARGE_H

#include <linux/rdmareg.h>
#include <linux/sizes.h>

#include "error.h"
#include "../../common/account.h"

/*
 * The kernel memory that each object takes, including what ib_core and the driver
 * allocate for it. No driver reports its sizes, so these are rxe's, rounded up.
 */
#define RDMAREG_COST_DOMAIN SZ_4K
#define RDMAREG_COST_REGION (6 * SZ_1K)
#define RDMAREG_COST_ARENA SZ_1K /* without its extents and DMA mappings */
#define RDMAREG_COST_WINDOW_PAGE 64
#define RDMAREG_COST_ON_DEMAND_PAGE 16
#define RDMAREG_COST_ADDRESS SZ_1K
#define RDMAREG_COST_QP (48 * SZ_1K)
#define RDMAREG_COST_QUEUE_ENTRY 1280 /* without its buffer */
#define RDMAREG_COST_CM_ID SZ_4K

/* What one object has been charged. It starts zeroed. */
struct rdmareg_charge {
	struct rdmareg_account *account; /* no reference is held */
	struct rdma_cgroup *cgroup;
	struct ib_device *device; /* on which the cgroup was charged */
	size_t bytes; /* fdinfo reads this without a lock */
};

extern struct rdmareg_accounts rdmareg_accounts;

/*
 * Charges @bytes to @account, and records them in @charge. A kernel driver's
 * domain has a NULL @account, and is not charged.
 */
int rdmareg_charge_memory(struct rdmareg_charge *charge,
			  struct rdmareg_account *account, size_t bytes,
			  struct rdmareg_error *err);
/*
 * Charges @bytes to @account, and one object on @device to the caller's rdma
 * cgroup. It sleeps, and leaves nothing charged if it fails.
 */
int rdmareg_charge_object(struct rdmareg_charge *charge,
			  struct rdmareg_account *account,
			  struct ib_device *device, size_t bytes,
			  struct rdmareg_error *err);
/* Undoes every charge that was made through @charge. It sleeps. */
void rdmareg_uncharge(struct rdmareg_charge *charge);

/*
 * A process's domain counts against the rdma cgroup's hca_handle limit, as a
 * libibverbs context does. Both calls sleep.
 */
int rdmareg_charge_handle(struct rdma_cgroup **cgroup, struct ib_device *device,
			  struct rdmareg_error *err);
void rdmareg_uncharge_handle(struct rdma_cgroup *cgroup,
			     struct ib_device *device);

#endif
