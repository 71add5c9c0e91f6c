/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_DEV_FILE_H
#define RDMAREG_DEV_FILE_H

#include <linux/sched.h>

#include "handle.h"

/* One open of /dev/rdmareg. */
struct rdmareg_file {
	refcount_t refs; /* held by the file, device removals and listings */
	struct mm_struct *mm; /* the only address space that may use it */
	struct rdmareg_account *account; /* pays for objects without a domain */
	struct rdmareg_handles handles;

	/* For listings: its number among all opens, and who opened it. */
	u32 id;
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
};

/* The client to which the domains of all processes belong. */
extern struct rdmareg_client rdmareg_dev_client;

struct rdmareg_file *rdmareg_file_create(void);
/* Destroys all handles, and drops the descriptor's reference. */
void rdmareg_file_close(struct rdmareg_file *file);
/* Returns a reference to the first open from *@id on. That open may be closing. */
struct rdmareg_file *rdmareg_file_next(unsigned long *id);
void rdmareg_file_put(struct rdmareg_file *file);

#endif
