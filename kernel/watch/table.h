/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_WATCH_TABLE_H
#define RDMAREG_WATCH_TABLE_H

#include <linux/mm_types.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "error.h"
#include "../../common/account.h"

struct watch;

struct watch_table {
	struct rdmareg_account *account; /* the open holds the reference */
	wait_queue_head_t *poll;
	u32 size; /* the number of watch indexes */
	u32 flags; /* enum rdmareg_watch_table_flags */
	struct rdmareg_watch_table *shared; /* what the process maps */

	/* Guards changes to shared->words, shared->events and watch->generation. */
	spinlock_t fire_lock;
	unsigned long *fired; /* watches that fired and were not yet reported */
	atomic_t unread; /* never less than the number of bits in fired */

	struct mutex lock; /* guards watches, and changes to the counters below */
	struct watch **watches; /* each allocated on first use, and kept */
	atomic_t nr_set; /* watches that have a range, fired or not */
	atomic_long_t pages; /* in those ranges */
	atomic_long_t charged; /* bytes */
};

static inline bool watch_table_has_events(struct watch_table *table)
{
	return atomic_read(&table->unread);
}

struct watch_table *watch_table_create(u32 size, u32 flags,
				       struct rdmareg_account *account,
				       wait_queue_head_t *poll,
				       struct rdmareg_error *err);
void watch_table_destroy(struct watch_table *table);
int watch_table_mmap(struct watch_table *table, struct vm_area_struct *vma);
u32 watch_table_count_armed(struct watch_table *table);

/* These implement the ioctls. The caller has checked the index and the array. */
int watch_set(struct watch_table *table, u32 index, unsigned long addr,
	      unsigned long length, u64 *generation, struct rdmareg_error *err);
int watch_record(struct watch_table *table,
		 struct rdmareg_ioc_watch_frames *cmd,
		 struct rdmareg_error *err);
int watch_check(struct watch_table *table, u32 index, u64 *generation,
		struct rdmareg_error *err);
int watch_take_events(struct watch_table *table,
		      struct rdmareg_ioc_watch_events *cmd,
		      struct rdmareg_error *err);

#endif
