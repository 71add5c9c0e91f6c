// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Watches: an interval notifier for each slot of a table that a process maps.
 *
 * A slot's word is odd while its watch is armed, and only ever grows. The
 * notifier can run in reclaim and under the mmap lock, so all it does is step
 * the word, note the slot and wake the poller; the process does the rest.
 *
 * table->lock orders the setting of slots. A slot is set again only after its
 * notifier is removed, so a late callback cannot hit its successor. The lock is
 * held while the mm is waited for, and so is never taken by mmap or a notifier.
 */
#include <linux/bitmap.h>
#include <linux/mmu_notifier.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <trace/events/rdmareg_watch.h>

#include "../compat/compat.h"
#include "error.h"
#include "frames.h"
#include "table.h"

struct watch {
	struct mmu_interval_notifier notifier;
	struct watch_table *table;
	struct watch_frames *frames; /* NULL unless a check can succeed */
	u64 armed; /* the word's value until the watch fires */
	u32 slot;
	bool inserted;
};

static size_t shared_size(const struct watch_table *table)
{
	return PAGE_ALIGN(struct_size(table->shared, words, table->slots));
}

/* For every slot in advance, so that setting one never meets the limit. */
static size_t table_cost(const struct watch_table *table)
{
	/* Two words cover its bit and what the slab allocator keeps for it. */
	size_t slot = sizeof(*table->by_slot) + 2 * sizeof(long) +
		      roundup_pow_of_two(sizeof(struct watch));

	return PAGE_SIZE + shared_size(table) + table->slots * slot;
}

static atomic64_t *word_of(struct watch_table *table, u32 slot)
{
	return (atomic64_t *)&table->shared->words[slot];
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
	return atomic64_read(word_of(watch->table, watch->slot)) & 1;
}

static void watch_arm(struct watch *watch)
{
	spin_lock(&watch->table->fire_lock);
	watch->armed = atomic64_inc_return(word_of(watch->table, watch->slot));
	spin_unlock(&watch->table->fire_lock);
}

/* Returns false if the watch was disarmed already. */
static bool watch_disarm_locked(struct watch *watch)
{
	lockdep_assert_held(&watch->table->fire_lock);
	return atomic64_cmpxchg(word_of(watch->table, watch->slot),
				watch->armed, watch->armed + 1) == watch->armed;
}

static void watch_disarm(struct watch *watch)
{
	spin_lock(&watch->table->fire_lock);
	watch_disarm_locked(watch);
	spin_unlock(&watch->table->fire_lock);
}

/*
 * Every kind of event counts, since its type does not tell whether the pages
 * stay. Two threads may change one range at once. The lock keeps the second
 * from returning before the first has raised the event counter.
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
		atomic_inc(&table->unread);
		if (test_and_set_bit(watch->slot, table->fired))
			atomic_dec(&table->unread);
		/* Last, so that whoever sees the count can take the slot. */
		atomic64_inc_return((atomic64_t *)&table->shared->events);
	}
	spin_unlock(&table->fire_lock);

	if (fired) {
		trace_rdmareg_watch_fire(watch->slot, watch_addr(watch),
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
	trace_rdmareg_watch_stop(watch->slot, watch_addr(watch),
				 watch_length(watch));
	atomic_dec(&watch->table->set);
	atomic_long_sub(watch_pages(watch), &watch->table->pages);
	mmu_interval_notifier_remove(&watch->notifier);
	watch_set_frames(watch, NULL);
	watch->inserted = false;
}

/* A process cannot tell whether its CAP_IPC_LOCK counts, in a user namespace. */
static void table_note_memlock(struct watch_table *table)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK);
	bool exempt = limit == RLIM_INFINITY ||
		      ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);

	atomic64_set((atomic64_t *)&table->shared->memlock,
		     exempt ? U64_MAX : limit & PAGE_MASK);
	atomic64_set((atomic64_t *)&table->shared->pinned,
		     atomic64_read(&current->mm->pinned_vm) << PAGE_SHIFT);
}

static int watch_start(struct watch_table *table, u32 slot, unsigned long addr,
		       unsigned long length, u64 *generation)
{
	struct watch *watch = table->by_slot[slot];
	int ret;

	lockdep_assert_held(&table->lock);
	if (!watch) {
		watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
		if (!watch)
			return -ENOMEM;
		watch->table = table;
		watch->slot = slot;
		table->by_slot[slot] = watch;
	}
	table_note_memlock(table);
	watch_arm(watch);

	ret = mmu_interval_notifier_insert(&watch->notifier, current->mm, addr,
					   length, &watch_ops);
	if (ret) {
		watch_disarm(watch);
		return ret;
	}
	watch->inserted = true;
	atomic_inc(&table->set);
	atomic_long_add(watch_pages(watch), &table->pages);

	trace_rdmareg_watch_start(slot, addr, length);
	/* Waits out a change that began too early to fire this watch. */
	mmu_interval_read_begin(&watch->notifier);
	*generation = watch->armed;
	return 0;
}

int watch_set(struct watch_table *table, u32 slot, unsigned long addr,
	      unsigned long length, u64 *generation, struct rdmareg_error *err)
{
	int ret = 0;

	*generation = 0;
	if (mutex_lock_killable(&table->lock))
		return watch_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	watch_stop(table->by_slot[slot]);
	if (length)
		ret = watch_start(table, slot, addr, length, generation);
	mutex_unlock(&table->lock);

	/* The first notifier of an mm takes all its locks, interruptibly. */
	if (ret == -EINTR)
		return watch_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	return ret ? watch_fail(err, RDMAREG_CAUSE_NO_MEMORY) : 0;
}

/*
 * If the watch stays armed from before the caller's pin until after this walk,
 * then both saw the same frames.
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
		return watch_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	vma = vma_lookup(current->mm, watch_addr(watch));
	if (vma && (vma->vm_flags & VM_DONTCOPY))
		cmd->out_flags = RDMAREG_WATCH_DONTFORK;
	mmap_read_unlock(current->mm);

	frames = watch_frames_record(watch->table->account,
				     watch_addr(watch) & PAGE_MASK,
				     watch_pages(watch), write, err);
	/* Orders the walk before the word. Pairs with the cmpxchg that disarms. */
	smp_rmb();
	if (IS_ERR(frames))
		return watch_is_armed(watch) ? PTR_ERR(frames) : 0;
	if (!watch_is_armed(watch)) {
		watch_frames_free(frames, watch->table->account);
		return 0;
	}
	watch_set_frames(watch, frames);
	cmd->out_generation = watch->armed;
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
		return watch_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	ret = watch_record_locked(table->by_slot[cmd->slot], cmd, err);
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
	trace_rdmareg_watch_check(watch->slot, watch_addr(watch),
				  watch_length(watch), !ret);
	if (ret)
		watch_disarm(watch);
	if (ret == -ESTALE)
		watch_set_frames(watch, NULL);
	return ret;
}

int watch_check(struct watch_table *table, u32 slot, u64 *generation,
		struct rdmareg_error *err)
{
	struct watch *watch;
	int ret = -ESTALE;

	if (mutex_lock_killable(&table->lock))
		return watch_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	watch = table->by_slot[slot];
	if (watch && watch->frames)
		ret = watch_is_armed(watch) ? 0 : watch_rearm(watch);
	*generation = ret ? 0 : watch->armed;
	mutex_unlock(&table->lock);
	return ret == -EINTR ? watch_fail(err, RDMAREG_CAUSE_INTERRUPTED) : 0;
}

void watch_table_destroy(struct watch_table *table)
{
	u32 slot;

	for (slot = 0; table->by_slot && slot < table->slots; slot++) {
		if (!table->by_slot[slot])
			continue;
		watch_stop(table->by_slot[slot]);
		kfree(table->by_slot[slot]);
		cond_resched();
	}
	kvfree(table->by_slot);
	mutex_destroy(&table->lock);
	kvfree(table->fired);
	vfree(table->shared);
	watch_uncharge(table->account, atomic_long_read(&table->charged));
	kfree(table);
}

struct watch_table *watch_table_create(u32 slots, u32 flags,
				       struct watch_account *account,
				       wait_queue_head_t *poll,
				       struct rdmareg_error *err)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN;
	struct watch_table *table;
	int ret;

	table = kzalloc(sizeof(*table), gfp);
	if (!table)
		return ERR_PTR(watch_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	table->account = account;
	table->poll = poll;
	table->slots = slots;
	table->flags = flags;
	spin_lock_init(&table->fire_lock);
	mutex_init(&table->lock);

	ret = watch_charge(account, table_cost(table), err);
	if (ret)
		goto err_destroy;
	atomic_long_set(&table->charged, table_cost(table));
	table->by_slot = kvcalloc(slots, sizeof(*table->by_slot), gfp);
	table->shared = __vmalloc(shared_size(table), gfp);
	table->fired = kvcalloc(BITS_TO_LONGS(slots), sizeof(long), gfp);
	if (table->by_slot && table->shared && table->fired)
		return table;
	ret = watch_fail(err, RDMAREG_CAUSE_NO_MEMORY);

err_destroy:
	watch_table_destroy(table);
	return ERR_PTR(ret);
}

int watch_table_mmap(struct watch_table *table, struct vm_area_struct *vma)
{
	unsigned long size = vma->vm_end - vma->vm_start, at;
	int ret = 0;

	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EACCES;
	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff ||
	    size > shared_size(table))
		return -EINVAL;

	/* With VM_IO, madvise() cannot undo VM_DONTCOPY. */
	rdmareg_vm_flags_mod(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_IO,
			     VM_MAYWRITE | VM_MAYEXEC);
	for (at = 0; !ret && at < size; at += PAGE_SIZE)
		ret = vm_insert_page(vma, vma->vm_start + at,
				     vmalloc_to_page((void *)table->shared +
						     at));
	return ret;
}

u32 watch_table_count_armed(struct watch_table *table)
{
	u32 slot, armed = 0;

	for (slot = 0; slot < table->slots; slot++) {
		armed += atomic64_read(word_of(table, slot)) & 1;
		if (!(slot % SZ_4K))
			cond_resched();
	}
	return armed;
}
