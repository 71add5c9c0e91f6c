/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_PD_H
#define RDMAREG_CORE_PD_H

#include <linux/rdmareg.h>

struct rdmareg_pd {
	struct list_head node; /* in the list of orphans */
	struct ib_pd *pd;
	bool has_lost_qp;
	char label[]; /* what "rdma resource" calls the PD and its objects */
};

/* The label is @name, followed by @number unless that is 0. */
struct rdmareg_pd *rdmareg_pd_alloc(struct ib_device *device, const char *name,
				    u32 number);
/* Frees the PD: now, or if an MR is left in it, when its device goes. */
void rdmareg_pd_free(struct rdmareg_pd *owner);
/*
 * For a QP that the driver would not destroy, with @error. The QP points to the PD,
 * its CQ to the label, and both to this module's code, so all three stay for good.
 */
void rdmareg_pd_keep_for_qp(struct rdmareg_pd *owner, int error);

/* For a device that is being removed, when it has no domain left. */
void rdmareg_pd_free_orphans(struct ib_device *device);

#endif
