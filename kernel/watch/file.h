/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_WATCH_FILE_H
#define RDMAREG_WATCH_FILE_H

#include <linux/sched.h>

#include "table.h"

/* One open of /dev/rdmareg-watch. */
struct watch_file {
	struct mm_struct *mm; /* the only address space that may use it */
	struct rdmareg_account *account;
	struct watch_table *table; /* set once, if at all */
	wait_queue_head_t poll;

	/* For listings: its number among all opens, and who opened it. */
	u32 id;
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
};

struct watch_file *watch_file_create(void);
void watch_file_destroy(struct watch_file *file);
/* Describes the first table from *@id on that the caller may see, if any. */
bool watch_file_describe(unsigned long *id, struct rdmareg_watch_info *info);

static inline struct watch_table *watch_file_table(struct watch_file *file)
{
	/* Pairs with the cmpxchg() in ioctl_table(). */
	return smp_load_acquire(&file->table);
}

#endif
