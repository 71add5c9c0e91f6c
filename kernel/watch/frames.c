// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A frame is a physical page, named by its PFN. This file records the frames
 * behind a watched range. After the watch has fired, a check compares them with
 * the frames that are mapped now, to tell whether the process's MR is stale.
 *
 * A record holds no page references, because they would pin memory outside
 * RLIMIT_MEMLOCK. The caller's MR pins the frames, so none is freed and reused while
 * the result matters. A recorded PFN is only compared, and never dereferenced. The
 * watch table's mutex guards a record.
 *
 * A check often runs just after the process has freed the memory, so it must
 * not fill a hole, copy a page or raise a userfaultfd event. It pins without
 * faulting, and allows a fault only where that can restore the recorded frame.
 */
#include <linux/backing-dev.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/userfaultfd_k.h>

#include "../compat/compat.h"
#include "frames.h"

#define BATCH 64UL
#define FIRST_EXTENTS 509UL /* with the header, 4 KiB */
#define EXTENT_BITS 12

/*
 * Gets the page that is mapped now, without a fault. Older kernels need
 * FOLL_FORCE to return a page that NUMA balancing has made PROT_NONE.
 */
#define FOLL_AS_MAPPED (RDMAREG_FOLL_NOFAULT | FOLL_FORCE)

/* A run of consecutive PFNs. */
struct watch_extent {
	u64 pfn : 64 - EXTENT_BITS;
	u64 npages : EXTENT_BITS;
};

struct watch_frames {
	unsigned long count;
	unsigned long capacity;
	bool write;
	struct watch_extent extents[];
};

/* The next page to compare. */
struct watch_cursor {
	unsigned long addr;
	const struct watch_extent *extent;
	unsigned int offset;
};

static size_t frames_size(unsigned long capacity)
{
	return roundup_pow_of_two(sizeof(struct watch_frames) +
				  capacity * sizeof(struct watch_extent));
}

size_t watch_frames_cost(const struct watch_frames *frames)
{
	return frames ? frames_size(frames->capacity) : 0;
}

void watch_frames_free(struct watch_frames *frames,
		       struct rdmareg_account *account)
{
	if (!frames)
		return;
	rdmareg_account_uncharge(account, watch_frames_cost(frames));
	kvfree(frames);
}

/* Replaces *@frames, which may be NULL, by a copy with at least @capacity extents. */
static int frames_grow(struct watch_frames **frames, unsigned long capacity,
		       struct rdmareg_account *account,
		       struct rdmareg_error *err)
{
	struct watch_frames *old = *frames, *new;
	size_t size = frames_size(capacity);
	int ret;

	ret = rdmareg_account_charge(account, size, err);
	if (ret)
		return ret;
	new = size > INT_MAX ?
		      NULL :
		      kvmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!new) {
		rdmareg_account_uncharge(account, size);
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	new->capacity = (size - sizeof(*new)) / sizeof(*new->extents);
	new->count = old ? old->count : 0;
	if (old)
		memcpy(new->extents, old->extents,
		       flex_array_size(old, extents, old->count));
	watch_frames_free(old, account);
	*frames = new;
	return 0;
}

static int frames_append(struct watch_frames **frames, unsigned long pfn,
			 struct rdmareg_account *account,
			 struct rdmareg_error *err)
{
	unsigned long count = (*frames)->count;
	int ret;

	if (count) {
		struct watch_extent *last = &(*frames)->extents[count - 1];

		if ((u64)last->pfn + last->npages == pfn &&
		    last->npages < BIT(EXTENT_BITS) - 1) {
			last->npages++;
			return 0;
		}
	}
	if (count == (*frames)->capacity) {
		ret = frames_grow(frames, count + 1, account, err);
		if (ret)
			return ret;
	}
	(*frames)->extents[count] = (struct watch_extent){ pfn, 1 };
	(*frames)->count++;
	return 0;
}

struct watch_frames *watch_frames_record(struct rdmareg_account *account,
					 unsigned long addr,
					 unsigned long npages, bool write,
					 struct rdmareg_error *err)
{
	struct watch_frames *frames = NULL;
	struct page *pages[BATCH];
	int ret, got, i;

	ret = frames_grow(&frames, min(npages, FIRST_EXTENTS), account, err);
	while (!ret && npages) {
		got = get_user_pages_fast(addr, min(npages, BATCH),
					  FOLL_AS_MAPPED, pages);
		if (got <= 0) {
			ret = rdmareg_fail_value(err,
						 RDMAREG_CAUSE_NOT_PINNABLE,
						 addr);
			break;
		}
		for (i = 0; i < got; i++) {
			if (!ret)
				ret = frames_append(&frames,
						    page_to_pfn(pages[i]),
						    account, err);
			put_page(pages[i]);
		}
		addr += got * PAGE_SIZE;
		npages -= got;
		if (fatal_signal_pending(current))
			ret = rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
		cond_resched();
	}
	if (ret) {
		watch_frames_free(frames, account);
		return ERR_PTR(ret);
	}
	frames->write = write;
	return frames;
}

static unsigned long cursor_pfn(const struct watch_cursor *cursor)
{
	return (unsigned long)cursor->extent->pfn + cursor->offset;
}

static void cursor_advance(struct watch_cursor *cursor)
{
	cursor->addr += PAGE_SIZE;
	if (++cursor->offset == cursor->extent->npages) {
		cursor->extent++;
		cursor->offset = 0;
	}
}

/* A file's page in a private mapping never matches: a registration would copy it. */
static bool page_matches(const struct vm_area_struct *vma, struct page *page,
			 const struct watch_cursor *cursor)
{
	return page_to_pfn(page) == cursor_pfn(cursor) &&
	       (!rdmareg_copies_on_write(vma->vm_flags) || PageAnon(page));
}

/*
 * Pins up to @npages and moves the cursor past them. Returns how many matched,
 * which is 0 if the first cannot be pinned, or -ESTALE if one differs.
 */
static long pin_and_compare(const struct vm_area_struct *vma,
			    struct watch_cursor *cursor, unsigned long npages,
			    unsigned int gup)
{
	struct page *pages[BATCH];
	long got, i;

	got = rdmareg_pin_user_pages(cursor->addr, npages, gup, pages);
	if (got <= 0)
		return 0;
	for (i = 0; i < got && page_matches(vma, pages[i], cursor); i++)
		cursor_advance(cursor);
	unpin_user_pages(pages, got);
	return i == got ? got : -ESTALE;
}

/*
 * Whether the PMD at @addr is a transparent huge page, present or not. Use it
 * only for anonymous memory, where the mmap lock keeps the upper page tables in
 * place.
 */
static bool has_huge_page(struct mm_struct *mm, unsigned long addr)
{
	pgd_t *pgd = pgd_offset(mm, addr);
	p4d_t *p4d;
	pud_t *pud;
	pmd_t pmd;

	if (pgd_none(READ_ONCE(*pgd)))
		return false;
	p4d = p4d_offset(pgd, addr);
	if (p4d_none(READ_ONCE(*p4d)))
		return false;
	pud = pud_offset(p4d, addr);
	if (pud_none(READ_ONCE(*pud)))
		return false;
	pmd = READ_ONCE(*pmd_offset(pud, addr));
	return !pmd_none(pmd) && (!pmd_present(pmd) || pmd_trans_huge(pmd));
}

/*
 * Retries one page of a private mapping with faults allowed, since the page may only
 * be write-protected or under migration. FOLL_DUMP keeps the fault from filling a hole
 * in anonymous memory. It does not protect a private mapping of a file, so there the
 * page must be mapped already. FOLL_DUMP is left out for a huge page, which it would
 * mistake for a hole during migration or NUMA balancing.
 */
static long fault_private(const struct vm_area_struct *vma,
			  struct watch_cursor *cursor, unsigned int gup)
{
	struct watch_cursor probe = *cursor;
	long mapped = pin_and_compare(vma, &probe, 1, FOLL_AS_MAPPED);

	if (mapped < 0 || (!mapped && vma->vm_ops))
		return -ESTALE;
	if (!vma->vm_ops && !has_huge_page(vma->vm_mm, cursor->addr))
		gup |= FOLL_DUMP;
	return pin_and_compare(vma, cursor, 1, gup);
}

/*
 * Retries one page of a shared mapping, which may be unmapped but still in the page
 * cache. The page must be mapped again, because punching a hole need not call the MMU
 * notifier for a page that is not mapped. The inode lock keeps a hole from being
 * punched between the look-up and the fault.
 */
static long fault_shared(struct vm_area_struct *vma,
			 struct watch_cursor *cursor, unsigned int gup)
{
	struct address_space *mapping = vma->vm_file->f_mapping;
	long ret = -ESTALE;

	if (!inode_trylock_shared(mapping->host))
		return -ESTALE;
	if (rdmareg_is_in_page_cache(mapping,
				     linear_page_index(vma, cursor->addr),
				     cursor_pfn(cursor)))
		ret = pin_and_compare(vma, cursor, 1, gup);
	inode_unlock_shared(mapping->host);
	return ret;
}

/* A disk file's page is never pinned for writing: each check would dirty it again. */
static bool vma_permits(const struct vm_area_struct *vma, bool write)
{
	if (!write)
		return vma->vm_flags & VM_READ;
	if (!(vma->vm_flags & VM_WRITE))
		return false;
	return !(vma->vm_flags & VM_SHARED) || !vma->vm_file ||
	       !(mapping_can_writeback(vma->vm_file->f_mapping) ||
		 (vma->vm_ops && vma->vm_ops->page_mkwrite));
}

/* Returns how many pages matched, or 0 or a negative errno if the check has failed. */
static long check_batch(struct watch_cursor *cursor, unsigned long npages,
			bool write)
{
	struct vm_area_struct *vma = vma_lookup(current->mm, cursor->addr);
	unsigned int gup = write ? FOLL_WRITE : 0;
	long ret;

	if (!vma || !vma_permits(vma, write))
		return -ESTALE;
	npages = min3(npages, (vma->vm_end - cursor->addr) >> PAGE_SHIFT,
		      BATCH);
	ret = pin_and_compare(vma, cursor, npages, gup | RDMAREG_FOLL_NOFAULT);
	if (ret || userfaultfd_armed(vma))
		return ret;
	if (rdmareg_copies_on_write(vma->vm_flags))
		return fault_private(vma, cursor, gup);
	return vma->vm_file ? fault_shared(vma, cursor, gup) : -ESTALE;
}

int watch_frames_check(const struct watch_frames *frames, unsigned long addr)
{
	struct watch_cursor cursor = { addr, frames->extents };
	unsigned long npages = 0, i;
	long ret;

	for (i = 0; i < frames->count; i++)
		npages += frames->extents[i].npages;
	for (; npages; npages -= ret) {
		if (mmap_read_lock_killable(current->mm))
			return -EINTR;
		ret = check_batch(&cursor, npages, frames->write);
		mmap_read_unlock(current->mm);
		if (ret <= 0)
			return fatal_signal_pending(current) ? -EINTR : -ESTALE;
		cond_resched();
	}
	return 0;
}
