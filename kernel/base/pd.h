/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_PD_H
#define RDMAREG_BASE_PD_H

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
/* Frees the PD. If an MR is left in it, the PD is kept until its device is removed. */
void rdmareg_pd_free(struct rdmareg_pd *owner);
/*
 * Call this when ib_destroy_qp() has failed with @error. The QP points to the PD, its
 * CQ points to the label, and both point to this module's code. So the PD, the label
 * and the module are never freed.
 */
void rdmareg_pd_keep_for_qp(struct rdmareg_pd *owner, int error);

/* Frees the PDs that were kept on a removed device, once it has no domain left. */
void rdmareg_pd_free_orphans(struct ib_device *device);

#endif
