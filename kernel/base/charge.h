/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_CHARGE_H
#define RDMAREG_BASE_CHARGE_H

#include <linux/rdmareg.h>
#include <linux/sizes.h>

/*
 * What things cost in kernel memory, with what ib_core and the driver allocate
 * for them. No driver tells, so these are rxe's sizes, rounded up.
 */
#define RDMAREG_COST_DOMAIN SZ_4K
#define RDMAREG_COST_REGION (6 * SZ_1K)
#define RDMAREG_COST_WINDOW_PAGE 64
#define RDMAREG_COST_ON_DEMAND_PAGE 16
#define RDMAREG_COST_ADDRESS SZ_1K
#define RDMAREG_COST_QP (48 * SZ_1K)
#define RDMAREG_COST_QUEUE_ENTRY 1280 /* without its buffer */
#define RDMAREG_COST_CM_ID SZ_4K

struct rdmareg_account;

/* What one object has been charged. It starts zeroed. */
struct rdmareg_charge {
	struct rdmareg_account *account; /* not held */
	struct rdma_cgroup *cgroup;
	struct ib_device *device; /* on which the cgroup was charged */
	size_t bytes; /* fdinfo reads this without a lock */
};

/* Holds the current user's account; NULL without memory. Both sleep. */
struct rdmareg_account *rdmareg_account_get(void);
void rdmareg_account_put(struct rdmareg_account *account);
/* What the user is charged now, and what any user may be. */
u64 rdmareg_account_bytes(const struct rdmareg_account *account);
u64 rdmareg_account_limit(void);

/* Adds @bytes to @charge. A NULL @account, which is a driver's, pays nothing. */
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
 * A process's domain is its handle on a device, as a context is in libibverbs, so
 * the rdma cgroup's hca_handle limits domains. Both sleep.
 */
int rdmareg_charge_handle(struct rdma_cgroup **cgroup, struct ib_device *device,
			  struct rdmareg_error *err);
void rdmareg_uncharge_handle(struct rdma_cgroup *cgroup,
			     struct ib_device *device);

#endif
