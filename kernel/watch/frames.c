// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recording the page frames of a range, and comparing them later.
 *
 * A record holds no reference, which would be a pin outside RLIMIT_MEMLOCK. The
 * caller's registration pins the frames, so none is freed and reused while the
 * answer matters. A recorded number is only compared, and never dereferenced.
 *
 * A check often runs just after the process has given the memory up, so it must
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
#include "error.h"
#include "frames.h"

#define BATCH 64UL
#define FIRST_EXTENTS 509UL /* with the header, 4 KiB */
#define EXTENT_BITS 12

/* With FOLL_FORCE, older kernels also see a page that NUMA balancing has hidden. */
#define FOLL_AS_MAPPED (FOLL_NOFAULT | FOLL_FORCE)

struct watch_extent {
	u64 pfn : 64 - EXTENT_BITS;
	u64 npages : EXTENT_BITS;
};

struct watch_frames {
	unsigned long count;
	unsigned long room;
	bool write;
	struct watch_extent extents[];
};

/* The next page to compare. */
struct watch_cursor {
	unsigned long addr;
	const struct watch_extent *extent;
	unsigned int offset;
};

static size_t frames_size(unsigned long room)
{
	return roundup_pow_of_two(sizeof(struct watch_frames) +
				  room * sizeof(struct watch_extent));
}

size_t watch_frames_cost(const struct watch_frames *frames)
{
	return frames ? frames_size(frames->room) : 0;
}

void watch_frames_free(struct watch_frames *frames,
		       struct watch_account *account)
{
	if (!frames)
		return;
	watch_uncharge(account, watch_frames_cost(frames));
	kvfree(frames);
}

/* Replaces *@frames, which may be NULL, by a copy with at least @room extents. */
static int frames_grow(struct watch_frames **frames, unsigned long room,
		       struct watch_account *account, struct rdmareg_error *err)
{
	struct watch_frames *old = *frames, *new;
	size_t size = frames_size(room);
	int ret;

	ret = watch_charge(account, size, err);
	if (ret)
		return ret;
	new = size > INT_MAX ?
		      NULL :
		      kvmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!new) {
		watch_uncharge(account, size);
		return watch_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	new->room = (size - sizeof(*new)) / sizeof(*new->extents);
	new->count = old ? old->count : 0;
	if (old)
		memcpy(new->extents, old->extents,
		       flex_array_size(old, extents, old->count));
	watch_frames_free(old, account);
	*frames = new;
	return 0;
}

static int frames_append(struct watch_frames **frames, unsigned long pfn,
			 struct watch_account *account,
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
	if (count == (*frames)->room) {
		ret = frames_grow(frames, count + 1, account, err);
		if (ret)
			return ret;
	}
	(*frames)->extents[(*frames)->count++] = (struct watch_extent){ pfn,
									1 };
	return 0;
}

struct watch_frames *watch_frames_record(struct watch_account *account,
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
			ret = watch_fail_value(err, RDMAREG_CAUSE_NOT_PINNABLE,
					       addr);
			break;
		}
		for (i = 0; i < got; i++) {
			ret = ret   ?:
				      frames_append(&frames,
						    page_to_pfn(pages[i]),
						    account, err);
			put_page(pages[i]);
		}
		addr += got * PAGE_SIZE;
		npages -= got;
		if (fatal_signal_pending(current))
			ret = watch_fail(err, RDMAREG_CAUSE_INTERRUPTED);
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

/* A registration would copy a file's page that is mapped privately. */
static bool page_matches(const struct vm_area_struct *vma, struct page *page,
			 const struct watch_cursor *cursor)
{
	return page_to_pfn(page) == cursor_pfn(cursor) &&
	       (!is_cow_mapping(vma->vm_flags) || PageAnon(page));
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

/* For anonymous memory, whose upper page tables the mmap lock keeps in place. */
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
 * The page may be write-protected, or under migration. FOLL_DUMP refuses a hole
 * in anonymous memory, but not one in a private mapping of a file. It also takes
 * a huge page for a hole, while that is migrating or hidden by NUMA balancing.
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
 * The page may have been unmapped, and still be in the file. It must be mapped
 * again, since punching a hole need not report a page that is not mapped. The
 * inode lock keeps such a hole from appearing between the look-up and the fault.
 */
static long fault_shared(struct vm_area_struct *vma,
			 struct watch_cursor *cursor, unsigned int gup)
{
	struct address_space *mapping = vma->vm_file->f_mapping;
	struct folio *folio;
	bool cached = false;
	long ret;

	if (!inode_trylock_shared(mapping->host))
		return -ESTALE;
	folio = filemap_get_folio(mapping,
				  linear_page_index(vma, cursor->addr));
	if (!IS_ERR_OR_NULL(folio)) {
		cached = cursor_pfn(cursor) - folio_pfn(folio) <
			 folio_nr_pages(folio);
		folio_put(folio);
	}
	ret = cached ? pin_and_compare(vma, cursor, 1, gup) : -ESTALE;
	inode_unlock_shared(mapping->host);
	return ret;
}

/* Pinning a disk file's page for writing would dirty it after each writeback. */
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

/* Returns how many pages matched, which is 0 or negative if none did. */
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
	ret = pin_and_compare(vma, cursor, npages, gup | FOLL_NOFAULT);
	if (ret || userfaultfd_armed(vma))
		return ret;
	if (is_cow_mapping(vma->vm_flags))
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
