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

#include "../compat/compat.h"
#include "../base/error.h"
#include "pagelist.h"
#include "pin.h"

/* Pages to pin or unpin between chances to reschedule. */
#define RDMAREG_PIN_BATCH 512UL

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

static bool rdmareg_copies_on_write(vm_flags_t flags)
{
	return !(flags & VM_SHARED) && (flags & VM_MAYWRITE);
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

	npages = min3(npages, (end - addr) >> PAGE_SHIFT, RDMAREG_PIN_BATCH);
	ret = pin_user_pages_fast(addr, npages, gup, pages);
	if (ret > 0)
		return ret;
	if (ret == -ENOMEM)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	if (ret == -EINTR)
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	return rdmareg_fail_value(err, RDMAREG_CAUSE_NOT_PINNABLE, addr);
}

static void rdmareg_unpin_pages(struct page **pages, unsigned long npages,
				bool dirty)
{
	unsigned long i;

	for (i = 0; i < npages; i += RDMAREG_PIN_BATCH) {
		unpin_user_pages_dirty_lock(pages + i,
					    min(npages - i, RDMAREG_PIN_BATCH),
					    dirty);
		cond_resched();
	}
}

int rdmareg_pin(struct rdmareg_pin *pin, unsigned long addr, size_t length,
		bool write, struct rdmareg_error *err)
{
	unsigned long npages = rdmareg_page_count(addr, length), done = 0;
	struct mm_struct *mm = current->mm;
	struct page **pages = NULL;
	int ret;

	ret = rdmareg_check_memlock(atomic64_fetch_add(npages, &mm->pinned_vm),
				    npages, err);
	if (ret)
		goto err_undo;

	pages = kvmalloc_array(npages, sizeof(*pages),
			       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pages) {
		ret = rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
		goto err_undo;
	}
	for (addr &= PAGE_MASK; done < npages; done += ret) {
		ret = rdmareg_pin_batch(addr + (done << PAGE_SHIFT),
					npages - done, write, pages + done,
					err);
		if (ret < 0)
			goto err_undo;
		cond_resched();
	}

	mmgrab(mm);
	*pin = (struct rdmareg_pin){ mm, pages, npages, write };
	return 0;

err_undo:
	rdmareg_unpin_pages(pages, done, false);
	kvfree(pages);
	atomic64_sub(npages, &mm->pinned_vm);
	return ret;
}

int rdmareg_check_and_pin(struct rdmareg_pin *pin, u64 addr, u64 length,
			  bool write, struct rdmareg_error *err)
{
	bool unused;
	int ret;

	ret = rdmareg_user_range_check(addr, length, err);
	if (!ret)
		ret = rdmareg_pin_check(addr, length, write, &unused, err);
	return ret ?: rdmareg_pin(pin, addr, length, write, err);
}

void rdmareg_pin_abandon(struct rdmareg_pin *pin)
{
	if (!pin->mm)
		return;
	kvfree(pin->pages);
	mmdrop(pin->mm);
	memset(pin, 0, sizeof(*pin));
}

void rdmareg_unpin(struct rdmareg_pin *pin)
{
	if (!pin->mm)
		return;
	rdmareg_unpin_pages(pin->pages, pin->npages, pin->write);
	atomic64_sub(pin->npages, &pin->mm->pinned_vm);
	rdmareg_pin_abandon(pin);
}
