// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pinning a process's pages for as long as a key lives.
 *
 * The charge goes to mm->pinned_vm, as ib_umem's does, so that one
 * RLIMIT_MEMLOCK covers both. A pin holds the mm with mmgrab(), so that any task can
 * undo the charge later.
 */
#include <linux/backing-dev.h>
#include <linux/compat.h>
#include <linux/hugetlb_inline.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "../compat/compat.h"
#include "../base/error.h"
#include "pin.h"

static int rdmareg_check_memlock(u64 pinned, u64 npages,
				 struct rdmareg_error *err)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK);

	if (pinned + npages <= limit >> PAGE_SHIFT || capable(CAP_IPC_LOCK))
		return 0;
	return rdmareg_fail_limit(err,
				  limit ? RDMAREG_CAUSE_MEMLOCK :
					  RDMAREG_CAUSE_MEMLOCK_ZERO,
				  pinned << PAGE_SHIFT, limit);
}

/*
 * Whether this is a shared mapping of a file that is written back. Its
 * filesystem must be told before a page is dirtied, and DMA does not tell it.
 */
static bool rdmareg_vma_is_written_back(const struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED) || !vma->vm_file)
		return false;
	if (vma->vm_ops &&
	    (vma->vm_ops->page_mkwrite || vma->vm_ops->pfn_mkwrite))
		return true;
	return mapping_can_writeback(vma->vm_file->f_mapping);
}

static enum rdmareg_cause rdmareg_vma_cause(const struct vm_area_struct *vma,
					    bool write)
{
	if (!vma)
		return RDMAREG_CAUSE_NOT_MAPPED;
	if (!(vma->vm_flags & (VM_READ | VM_WRITE)))
		return RDMAREG_CAUSE_NOT_READABLE;
	if (vma->vm_flags & (VM_IO | VM_PFNMAP))
		return RDMAREG_CAUSE_NOT_PINNABLE;
	if (!write)
		return vma->vm_flags & VM_READ ? RDMAREG_CAUSE_NONE :
						 RDMAREG_CAUSE_NOT_READABLE;
	if (!(vma->vm_flags & VM_WRITE))
		return RDMAREG_CAUSE_NOT_WRITABLE;
	if (rdmareg_vma_is_written_back(vma))
		return RDMAREG_CAUSE_DISK_FILE;
	return RDMAREG_CAUSE_NONE;
}

/*
 * Returns the address at which a mapping's pages end. That is before the end of the
 * VMA if the file is shorter, in the page cache or in hugetlbfs. Checking this first
 * lets the error name the address, and keeps a driver from logging the failed pin.
 */
static unsigned long rdmareg_vma_backed_end(struct vm_area_struct *vma)
{
	u64 pages;

	if (!vma->vm_file || !vma->vm_ops ||
	    !(vma->vm_ops->map_pages || is_vm_hugetlb_page(vma)))
		return vma->vm_end;
	pages = DIV_ROUND_UP_ULL(i_size_read(vma->vm_file->f_mapping->host),
				 PAGE_SIZE);
	pages -= min_t(u64, pages, vma->vm_pgoff);
	return vma->vm_start +
	       (min_t(u64, pages, vma_pages(vma)) << PAGE_SHIFT);
}

/* Checks the mapping at @addr, and tells where its pages end and its flags. */
static int rdmareg_check_vma(unsigned long addr, bool write, unsigned long *end,
			     vm_flags_t *flags, struct rdmareg_error *err)
{
	struct vm_area_struct *vma;
	enum rdmareg_cause cause;

	if (mmap_read_lock_killable(current->mm))
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	vma = vma_lookup(current->mm, addr);
	cause = rdmareg_vma_cause(vma, write);
	if (vma) {
		*end = rdmareg_vma_backed_end(vma);
		*flags = vma->vm_flags;
		if (!cause && *end <= addr)
			cause = RDMAREG_CAUSE_NOT_PINNABLE;
	}
	mmap_read_unlock(current->mm);
	return cause ? rdmareg_fail_value(err, cause, addr) : 0;
}

int rdmareg_user_range_check(u64 addr, u64 length, struct rdmareg_error *err)
{
	u64 end;

	if (!length)
		return rdmareg_fail(err, RDMAREG_CAUSE_ZERO_LENGTH);
	if (check_add_overflow(addr, length, &end) ||
	    end > (ULONG_MAX & PAGE_MASK))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_WRAPS, addr);
	/* A 32-bit process's addresses wrap sooner than the kernel's. */
	if (in_compat_syscall() && addr <= U32_MAX && end > (u32)PAGE_MASK)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_WRAPS, addr);
	if (!current->mm)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_NOT_MAPPED, addr);
	return 0;
}

int rdmareg_pin_check(unsigned long addr, size_t length, bool write,
		      bool *needs_own_pin, struct rdmareg_error *err)
{
	unsigned long pos = addr;
	vm_flags_t flags = 0;
	int ret;

	do {
		ret = rdmareg_check_vma(pos, write, &pos, &flags, err);
		if (ret)
			return ret;
		if (!RDMAREG_READ_PIN_UNSHARES && !(flags & VM_WRITE) &&
		    !rdmareg_copies_on_write(flags))
			*needs_own_pin = true;
	} while (pos - addr < length);

	return rdmareg_check_memlock(atomic64_read(&current->mm->pinned_vm),
				     rdmareg_page_count(addr, length), err);
}

/* Pins the next batch, and returns the number of pages that it pinned. */
static int rdmareg_pin_batch(unsigned long addr, unsigned long npages,
			     bool write, struct page **pages,
			     struct rdmareg_error *err)
{
	unsigned int gup = FOLL_LONGTERM;
	unsigned long end = 0;
	vm_flags_t flags = 0;
	int ret;

	ret = rdmareg_check_vma(addr, write, &end, &flags, err);
	if (ret)
		return ret;
	if (write)
		gup |= FOLL_WRITE;
	else if (!RDMAREG_READ_PIN_UNSHARES && rdmareg_copies_on_write(flags))
		gup |= FOLL_WRITE | FOLL_FORCE;

	npages = min3(npages, (end - addr) >> PAGE_SHIFT, RDMAREG_PAGE_BATCH);
	ret = pin_user_pages_fast(addr, npages, gup, pages);
	if (ret > 0)
		return ret;
	if (ret == -ENOMEM)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	if (ret == -EINTR)
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	return rdmareg_fail_value(err, RDMAREG_CAUSE_NOT_PINNABLE, addr);
}

static struct page **rdmareg_batch_alloc(unsigned long npages)
{
	return kmalloc_array(min(npages, RDMAREG_PAGE_BATCH),
			     sizeof(struct page *), GFP_KERNEL);
}

static void rdmareg_unpin_frames(const struct rdmareg_extents *frames,
				 bool dirty)
{
	const struct rdmareg_extent *extent;
	unsigned long done = 0;

	rdmareg_for_each_extent(extent, frames) {
		unsigned long pfn = extent->base;

		while (done < extent[1].start) {
			unsigned long count =
				min_t(u64, extent[1].start,
				      ALIGN(done + 1, RDMAREG_PAGE_BATCH)) -
				done;

			unpin_user_page_range_dirty_lock(pfn_to_page(pfn),
							 count, dirty);
			pfn += count;
			done += count;
			if (IS_ALIGNED(done, RDMAREG_PAGE_BATCH))
				cond_resched();
		}
	}
}

/*
 * Whether a signal is pending after which the system call would fail with EINTR.
 * Other signals wait for the pinning to end. A restart would begin with the first
 * page again, so a profiler's timer could keep a large range from ever being pinned.
 */
static bool rdmareg_pin_interrupted(void)
{
	/* Only the task itself replaces this pointer. */
	struct sighand_struct *sighand =
		rcu_dereference_protected(current->sighand, true);
	bool interrupted = false;
	sigset_t pending;
	int sig;

	if (!test_thread_flag(TIF_SIGPENDING))
		return false;
	spin_lock_irq(&sighand->siglock);
	sigorsets(&pending, &current->pending.signal,
		  &current->signal->shared_pending.signal);
	sigandnsets(&pending, &pending, &current->blocked);
	for (sig = 1; sig <= _NSIG; sig++) {
		const struct sigaction *action = &sighand->action[sig - 1].sa;

		if (sigismember(&pending, sig) &&
		    action->sa_handler != SIG_DFL &&
		    action->sa_handler != SIG_IGN &&
		    !(action->sa_flags & SA_RESTART))
			interrupted = true;
	}
	spin_unlock_irq(&sighand->siglock);
	return interrupted;
}

/* If this fails, the pages that are not in @frames have been unpinned. */
static int rdmareg_record_batch(struct rdmareg_extents *frames,
				struct page **pages, int count,
				struct rdmareg_error *err)
{
	int i;

	for (i = 0; i < count; i++) {
		if (rdmareg_extents_add(frames, page_to_pfn(pages[i]), 1)) {
			unpin_user_pages(pages + i, count - i);
			return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
		}
	}
	return 0;
}

static int rdmareg_pin_frames(struct rdmareg_extents *frames,
			      unsigned long addr, unsigned long npages,
			      bool write, bool interruptible,
			      struct rdmareg_error *err)
{
	struct page **pages = rdmareg_batch_alloc(npages);
	int count, ret = 0;
	unsigned long done;

	if (!pages)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	for (done = 0; !ret && done < npages; done += count) {
		if (done >= RDMAREG_PAGE_BATCH &&
		    (fatal_signal_pending(current) ||
		     (interruptible && rdmareg_pin_interrupted()))) {
			ret = rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
			break;
		}
		count = rdmareg_pin_batch(addr + (done << PAGE_SHIFT),
					  npages - done, write, pages, err);
		ret = count < 0 ?
			      count :
			      rdmareg_record_batch(frames, pages, count, err);
		cond_resched();
	}
	kfree(pages);
	return ret;
}

int rdmareg_pin(struct rdmareg_pin *pin, struct rdmareg_pagelist *list,
		unsigned long addr, size_t length, bool write,
		bool interruptible, struct rdmareg_error *err)
{
	unsigned long npages = rdmareg_page_count(addr, length);
	struct mm_struct *mm = current->mm;
	int ret;

	ret = rdmareg_check_memlock(atomic64_fetch_add(npages, &mm->pinned_vm),
				    npages, err);
	if (!ret)
		ret = rdmareg_pin_frames(&list->frames, addr & PAGE_MASK,
					 npages, write, interruptible, err);
	if (ret) {
		rdmareg_unpin_frames(&list->frames, false);
		rdmareg_pagelist_free(list);
		atomic64_sub(npages, &mm->pinned_vm);
		return ret;
	}

	list->offset = offset_in_page(addr);
	list->length = length;
	mmgrab(mm);
	*pin = (struct rdmareg_pin){ mm, npages, write, .charged = true };
	return 0;
}

int rdmareg_pin_compare(const struct rdmareg_pin *pin,
			const struct rdmareg_pagelist *list, unsigned long addr,
			struct rdmareg_error *err)
{
	const struct rdmareg_extent *extent = list->frames.array;
	struct page **pages = rdmareg_batch_alloc(pin->npages);
	unsigned long done = 0;
	int count, i, ret = 0;

	if (!pages)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	addr &= PAGE_MASK;
	while (!ret && done < pin->npages) {
		count = rdmareg_pin_batch(addr, pin->npages - done, pin->write,
					  pages, err);
		if (count < 0) {
			ret = count;
			break;
		}
		for (i = 0; !ret && i < count; i++, done++, addr += PAGE_SIZE) {
			if (done == extent[1].start)
				extent++;
			if (page_to_pfn(pages[i]) !=
			    extent->base + done - extent->start)
				ret = rdmareg_fail_value(err,
							 RDMAREG_CAUSE_REMAPPED,
							 addr);
		}
		unpin_user_pages(pages, count);
		cond_resched();
	}
	kfree(pages);
	return ret;
}

void rdmareg_pin_set_charged(struct rdmareg_pin *pin, bool charged)
{
	if (!pin->mm || pin->charged == charged)
		return;
	pin->charged = charged;
	if (charged)
		atomic64_add(pin->npages, &pin->mm->pinned_vm);
	else
		atomic64_sub(pin->npages, &pin->mm->pinned_vm);
}

void rdmareg_pin_abandon(struct rdmareg_pin *pin)
{
	if (!pin->mm)
		return;
	mmdrop(pin->mm);
	pin->mm = NULL;
}

void rdmareg_unpin(struct rdmareg_pin *pin, const struct rdmareg_pagelist *list)
{
	if (!pin->mm)
		return;
	rdmareg_unpin_frames(&list->frames, pin->write);
	rdmareg_pin_set_charged(pin, false);
	rdmareg_pin_abandon(pin);
}
