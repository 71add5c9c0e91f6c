// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The watch table of one open. A watch is an MMU interval notifier, together with one
 * word of the table that the process maps. The uAPI calls a watch's index its "slot".
 *
 * The word is odd while the watch is armed. Arming and disarming each add one, so a
 * value never repeats, and the armed value serves as the watch's generation. The
 * notifier can run in reclaim and under the mmap lock, so it only records the event.
 *
 * A process reads the table with no system call, and relies on this ordering:
 *
 * - Arming. The word is made odd first, then the notifier is inserted (if it is new),
 *   and then mmu_interval_read_begin() waits for invalidations that are under way. So a
 *   change to the range either has finished when the ioctl returns, or fires the watch.
 *
 * - Firing. The notifier makes the word even, then sets the watch's bit in
 *   table->fired, and increments shared->events last. So a process that sees the new
 *   event count finds the index with RDMAREG_IOC_WATCH_EVENTS. All three steps are
 *   under table->fire_lock. Without that lock, a second thread that changes the same
 *   range could find the word even, and return before the event count had moved.
 *
 * - Reuse. table->lock serializes setting, recording and checking. An index is armed
 *   for a new range only after the old notifier is removed, so a late callback cannot
 *   disarm the new watch. table->lock is held while waiting for the mmap lock and for
 *   invalidations, so neither mmap() nor the notifier may take it.
 */
#include <linux/bitmap.h>
#include <linux/mmu_notifier.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <trace/events/rdmareg_watch.h>

#include "../compat/compat.h"
#include "frames.h"
#include "table.h"
#include "../../common/ioctl-format.h"
#include "../../common/mmap-read-only.h"

struct watch {
	struct mmu_interval_notifier notifier;
	struct watch_table *table;
	struct watch_frames *frames; /* NULL if not recorded, or stale */
	u64 generation; /* the word's value until the watch fires */
	u32 index;
	bool inserted;
};

static size_t shared_size(const struct watch_table *table)
{
	return PAGE_ALIGN(struct_size(table->shared, words, table->size));
}

/*
 * Every watch is charged when the table is made, so that setting a watch cannot
 * fail on the user's max_user_kmem.
 */
static size_t table_cost(const struct watch_table *table)
{
	/* Two longs cover a watch's bit in table->fired and its slab overhead. */
	size_t each = sizeof(*table->watches) + 2 * sizeof(long) +
		      roundup_pow_of_two(sizeof(struct watch));

	return PAGE_SIZE + shared_size(table) + table->size * each;
}

static atomic64_t *word_of(struct watch_table *table, u32 index)
{
	return (atomic64_t *)&table->shared->words[index];
}

static unsigned long watch_addr(const struct watch *watch)
{
	return watch->notifier.interval_tree.start;
}

static unsigned long watch_length(const struct watch *watch)
{
	return watch->notifier.interval_tree.last - watch_addr(watch) + 1;
}

static unsigned long watch_pages(const struct watch *watch)
{
	return PFN_DOWN(watch->notifier.interval_tree.last) -
	       PFN_DOWN(watch_addr(watch)) + 1;
}

static bool watch_is_armed(const struct watch *watch)
{
	return atomic64_read(word_of(watch->table, watch->index)) & 1;
}

static void watch_arm(struct watch *watch)
{
	spin_lock(&watch->table->fire_lock);
	watch->generation =
		atomic64_inc_return(word_of(watch->table, watch->index));
	spin_unlock(&watch->table->fire_lock);
}

/* Returns false if the watch was disarmed already. */
static bool watch_disarm_locked(struct watch *watch)
{
	lockdep_assert_held(&watch->table->fire_lock);
	return atomic64_cmpxchg(word_of(watch->table, watch->index),
				watch->generation,
				watch->generation + 1) == watch->generation;
}

static void watch_disarm(struct watch *watch)
{
	spin_lock(&watch->table->fire_lock);
	watch_disarm_locked(watch);
	spin_unlock(&watch->table->fire_lock);
}

/*
 * Every MMU notifier event fires the watch, because the event's type does not
 * tell whether the same pages will be mapped afterwards.
 */
static bool watch_fire(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *range,
		       unsigned long seq)
{
	struct watch *watch = container_of(notifier, struct watch, notifier);
	struct watch_table *table = watch->table;
	bool fired;

	spin_lock(&table->fire_lock);
	mmu_interval_set_seq(notifier, seq);
	fired = watch_disarm_locked(watch);
	if (fired) {
		/*
		 * Raise the count before setting the bit, so that
		 * watch_take_events() cannot take it below 0.
		 */
		atomic_inc(&table->unread);
		if (test_and_set_bit(watch->index, table->fired))
			atomic_dec(&table->unread);
		/* The _return form is a full barrier, which keeps this step last. */
		atomic64_inc_return((atomic64_t *)&table->shared->events);
	}
	spin_unlock(&table->fire_lock);

	if (fired) {
		trace_rdmareg_watch_fire(watch->index, watch_addr(watch),
					 watch_length(watch));
		wake_up_interruptible_poll(table->poll, EPOLLIN | EPOLLRDNORM);
	}
	return true;
}

static const struct mmu_interval_notifier_ops watch_ops = {
	.invalidate = watch_fire,
};

static void watch_set_frames(struct watch *watch, struct watch_frames *frames)
{
	struct watch_table *table = watch->table;

	atomic_long_add(watch_frames_cost(frames) -
				watch_frames_cost(watch->frames),
			&table->charged);
	watch_frames_free(watch->frames, table->account);
	watch->frames = frames;
}

static void watch_stop(struct watch *watch)
{
	if (!watch || !watch->inserted)
		return;
	watch_disarm(watch);
	trace_rdmareg_watch_stop(watch->index, watch_addr(watch),
				 watch_length(watch));
	atomic_dec(&watch->table->nr_set);
	atomic_long_sub(watch_pages(watch), &watch->table->pages);
	mmu_interval_notifier_remove(&watch->notifier);
	watch_set_frames(watch, NULL);
	watch->inserted = false;
}

/*
 * Copies the process's effective RLIMIT_MEMLOCK and its pinned bytes to the
 * mapped table. In a user namespace, the process cannot tell by itself whether
 * the limit applies to it.
 */
static void table_update_memlock(struct watch_table *table)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK);
	bool exempt = limit == RLIM_INFINITY ||
		      ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);

	atomic64_set((atomic64_t *)&table->shared->memlock,
		     exempt ? U64_MAX : limit & PAGE_MASK);
	atomic64_set((atomic64_t *)&table->shared->pinned,
		     atomic64_read(&current->mm->pinned_vm) << PAGE_SHIFT);
}

static int watch_start(struct watch_table *table, u32 index, unsigned long addr,
		       unsigned long length, u64 *generation)
{
	struct watch *watch = table->watches[index];
	int ret;

	lockdep_assert_held(&table->lock);
	if (!watch) {
		watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
		if (!watch)
			return -ENOMEM;
		watch->table = table;
		watch->index = index;
		table->watches[index] = watch;
	}
	table_update_memlock(table);
	watch_arm(watch);

	ret = mmu_interval_notifier_insert(&watch->notifier, current->mm, addr,
					   length, &watch_ops);
	if (ret) {
		watch_disarm(watch);
		return ret;
	}
	watch->inserted = true;
	atomic_inc(&table->nr_set);
	atomic_long_add(watch_pages(watch), &table->pages);

	trace_rdmareg_watch_start(index, addr, length);
	/* Wait for any invalidation that began too early to fire this watch. */
	mmu_interval_read_begin(&watch->notifier);
	*generation = watch->generation;
	return 0;
}

int watch_set(struct watch_table *table, u32 index, unsigned long addr,
	      unsigned long length, u64 *generation, struct rdmareg_error *err)
{
	int ret = 0;

	*generation = 0;
	if (mutex_lock_killable(&table->lock))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	watch_stop(table->watches[index]);
	if (length)
		ret = watch_start(table, index, addr, length, generation);
	mutex_unlock(&table->lock);

	/* An mm's first notifier calls mm_take_all_locks(), which a signal interrupts. */
	if (ret == -EINTR)
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	return ret ? rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY) : 0;
}

/*
 * The process sets the watch and then registers the memory. If the watch is still
 * armed after the frames are recorded, they are the frames that the MR pinned.
 */
static int watch_record_locked(struct watch *watch,
			       struct rdmareg_ioc_watch_frames *cmd,
			       struct rdmareg_error *err)
{
	bool write = cmd->hdr.flags & RDMAREG_WATCH_RECORD_WRITE;
	struct watch_frames *frames;
	struct vm_area_struct *vma;

	if (!watch || !watch_is_armed(watch))
		return 0;
	if (mmap_read_lock_killable(current->mm))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	vma = vma_lookup(current->mm, watch_addr(watch));
	if (vma && (vma->vm_flags & VM_DONTCOPY))
		cmd->out_flags = RDMAREG_WATCH_DONTFORK;
	mmap_read_unlock(current->mm);

	frames = watch_frames_record(watch->table->account,
				     watch_addr(watch) & PAGE_MASK,
				     watch_pages(watch), write, err);
	/* Read the page tables before the word. Pairs with watch_disarm_locked(). */
	smp_rmb();
	if (IS_ERR(frames))
		return watch_is_armed(watch) ? PTR_ERR(frames) : 0;
	if (!watch_is_armed(watch)) {
		watch_frames_free(frames, watch->table->account);
		return 0;
	}
	watch_set_frames(watch, frames);
	cmd->out_generation = watch->generation;
	return 0;
}

int watch_record(struct watch_table *table,
		 struct rdmareg_ioc_watch_frames *cmd,
		 struct rdmareg_error *err)
{
	int ret;

	cmd->out_generation = 0;
	cmd->out_flags = 0;
	if (mutex_lock_killable(&table->lock))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	ret = watch_record_locked(table->watches[cmd->slot], cmd, err);
	mutex_unlock(&table->lock);
	return ret;
}

/* The watch is armed before the comparison, so a change during it fires again. */
static int watch_rearm(struct watch *watch)
{
	int ret;

	watch_arm(watch);
	mmu_interval_read_begin(&watch->notifier);
	ret = watch_frames_check(watch->frames, watch_addr(watch) & PAGE_MASK);
	trace_rdmareg_watch_check(watch->index, watch_addr(watch),
				  watch_length(watch), !ret);
	if (ret)
		watch_disarm(watch);
	if (ret == -ESTALE)
		watch_set_frames(watch, NULL);
	return ret;
}

int watch_check(struct watch_table *table, u32 index, u64 *generation,
		struct rdmareg_error *err)
{
	struct watch *watch;
	int ret = -ESTALE;

	if (mutex_lock_killable(&table->lock))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	watch = table->watches[index];
	if (watch && watch->frames)
		ret = watch_is_armed(watch) ? 0 : watch_rearm(watch);
	*generation = ret ? 0 : watch->generation;
	mutex_unlock(&table->lock);
	return ret == -EINTR ? rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED) : 0;
}

int watch_take_events(struct watch_table *table,
		      struct rdmareg_ioc_watch_events *cmd,
		      struct rdmareg_error *err)
{
	u32 index;
	int ret;

	cmd->out_count = 0;
	for_each_set_bit(index, table->fired, table->size) {
		if (cmd->out_count == cmd->slots.count)
			break;
		/* Copy before clearing the bit, so that a fault loses no event. */
		ret = rdmareg_array_write(&cmd->slots, cmd->out_count, &index,
					  sizeof(index), err);
		/*
		 * The bits of the indexes copied so far are cleared, so return
		 * those indexes instead of the error.
		 */
		if (ret)
			return cmd->out_count ? 0 : ret;
		if (test_and_clear_bit(index, table->fired)) {
			cmd->out_count++;
			if (atomic_dec_and_test(&table->unread))
				break;
		}
		cond_resched();
	}
	return 0;
}

void watch_table_destroy(struct watch_table *table)
{
	u32 index;

	for (index = 0; table->watches && index < table->size; index++) {
		if (!table->watches[index])
			continue;
		watch_stop(table->watches[index]);
		kfree(table->watches[index]);
		cond_resched();
	}
	kvfree(table->watches);
	mutex_destroy(&table->lock);
	kvfree(table->fired);
	vfree(table->shared);
	rdmareg_account_uncharge(table->account,
				 atomic_long_read(&table->charged));
	kfree(table);
}

struct watch_table *watch_table_create(u32 size, u32 flags,
				       struct rdmareg_account *account,
				       wait_queue_head_t *poll,
				       struct rdmareg_error *err)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN;
	struct watch_table *table;
	int ret;

	table = kzalloc(sizeof(*table), gfp);
	if (!table)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	table->account = account;
	table->poll = poll;
	table->size = size;
	table->flags = flags;
	spin_lock_init(&table->fire_lock);
	mutex_init(&table->lock);

	ret = rdmareg_account_charge(account, table_cost(table), err);
	if (ret)
		goto err_destroy;
	atomic_long_set(&table->charged, table_cost(table));
	table->watches = kvcalloc(size, sizeof(*table->watches), gfp);
	table->shared = __vmalloc(shared_size(table), RDMAREG_GFP_MAPPED |
							      __GFP_ZERO |
							      __GFP_NOWARN);
	table->fired = kvcalloc(BITS_TO_LONGS(size), sizeof(long), gfp);
	if (table->watches && table->shared && table->fired)
		return table;
	ret = rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);

err_destroy:
	watch_table_destroy(table);
	return ERR_PTR(ret);
}

int watch_table_mmap(struct watch_table *table, struct vm_area_struct *vma)
{
	int ret = rdmareg_mmap_check(vma, shared_size(table));

	return ret ?: rdmareg_mmap_insert(vma, table->shared);
}

u32 watch_table_count_armed(struct watch_table *table)
{
	u32 index, armed = 0;

	for (index = 0; index < table->size; index++) {
		armed += atomic64_read(word_of(table, index)) & 1;
		if (!(index % SZ_4K))
			cond_resched();
	}
	return armed;
}
