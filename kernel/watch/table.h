/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_WATCH_TABLE_H
#define RDMAREG_WATCH_TABLE_H

#include <linux/mm_types.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "account.h"

struct watch;

struct watch_table {
	struct watch_account *account; /* not held */
	wait_queue_head_t *poll;
	u32 slots;
	u32 flags; /* enum rdmareg_watch_table_flags */
	struct rdmareg_watch_table *shared; /* what the process maps */

	spinlock_t fire_lock; /* guards the words, events and watch->armed */
	unsigned long *fired; /* slots that the process has not been told of */
	atomic_t unread; /* at least the number of those */

	struct mutex lock; /* guards by_slot, and writes to the counters */
	struct watch **by_slot; /* each made at first use, and kept */
	atomic_t set; /* slots that have a range, fired or not */
	atomic_long_t pages; /* under those ranges */
	atomic_long_t charged; /* bytes */
};

struct watch_table *watch_table_create(u32 slots, u32 flags,
				       struct watch_account *account,
				       wait_queue_head_t *poll,
				       struct rdmareg_error *err);
void watch_table_destroy(struct watch_table *table);
int watch_table_mmap(struct watch_table *table, struct vm_area_struct *vma);
u32 watch_table_count_armed(struct watch_table *table);

/* These are the ioctls of the same names. The caller has checked @slot. */
int watch_set(struct watch_table *table, u32 slot, unsigned long addr,
	      unsigned long length, u64 *generation, struct rdmareg_error *err);
int watch_record(struct watch_table *table,
		 struct rdmareg_ioc_watch_frames *cmd,
		 struct rdmareg_error *err);
int watch_check(struct watch_table *table, u32 slot, u64 *generation,
		struct rdmareg_error *err);

#endif
