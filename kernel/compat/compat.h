/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every difference between the kernels that we support. */
#ifndef RDMAREG_COMPAT_H
#define RDMAREG_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/version.h>
#include <linux/workqueue.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "rdmareg needs Linux 6.1 or later"
#endif

/*
 * Whether a long-term pin for reading breaks copy-on-write. Where it does not,
 * private pages must be pinned for writing. On those kernels ib_umem_get() pins
 * every page for writing, which fails on a read-only shared mapping.
 */
#define RDMAREG_READ_PIN_UNSHARES \
	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))

/* This was is_cow_mapping(), which Linux 7.3 no longer has. */
static inline bool rdmareg_copies_on_write(vm_flags_t flags)
{
	return !(flags & VM_SHARED) && (flags & VM_MAYWRITE);
}

static inline void rdmareg_vm_flags_mod(struct vm_area_struct *vma,
					vm_flags_t set, vm_flags_t clear)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
	vm_flags_mod(vma, set, clear);
#else
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
#endif
}

static inline long rdmareg_pin_user_pages(unsigned long addr,
					  unsigned long npages,
					  unsigned int gup, struct page **pages)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 5, 0)
	return pin_user_pages(addr, npages, gup, pages);
#else
	return pin_user_pages(addr, npages, gup, pages, NULL);
#endif
}

static inline void
rdmareg_hrtimer_setup(struct hrtimer *timer,
		      enum hrtimer_restart (*function)(struct hrtimer *),
		      clockid_t clock, enum hrtimer_mode mode)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
	hrtimer_setup(timer, function, clock, mode);
#else
	hrtimer_init(timer, clock, mode);
	timer->function = function;
#endif
}

/* Since Linux 6.2, the plain calls expect the caller to hold the reservation lock. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0)
#define rdmareg_dma_buf_vmap dma_buf_vmap_unlocked
#define rdmareg_dma_buf_vunmap dma_buf_vunmap_unlocked
#else
#define rdmareg_dma_buf_vmap dma_buf_vmap
#define rdmareg_dma_buf_vunmap dma_buf_vunmap
#endif

/*
 * Whether udmabuf's kernel mapping may have a large folio's first page in place of
 * each of its pages. That page need not even be part of the buffer. The fault is in
 * Linux 6.12.122, and later kernels have not been checked.
 */
#define RDMAREG_UDMABUF_VMAPS_HEADS \
	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 1, 0)
#define RDMAREG_DMA_BUF_MOVE_NOTIFY invalidate_mappings
#define rdmareg_dma_buf_move_notify dma_buf_invalidate_mappings
#else
#define RDMAREG_DMA_BUF_MOVE_NOTIFY move_notify
#define rdmareg_dma_buf_move_notify dma_buf_move_notify
#endif

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
#define RDMAREG_IMPORT_NS(name) MODULE_IMPORT_NS(#name)
#else
#define RDMAREG_IMPORT_NS(name) MODULE_IMPORT_NS(name)
#endif

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 4, 0)
#include <linux/hex.h>
#endif

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 18, 0)
#define WQ_PERCPU 0
#endif

/* Whether a driver's reg_user_mr() takes a DMA handle. */
#define RDMAREG_REG_MR_HAS_DMAH (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 17, 0))

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 1, 0)
#define rdmareg_ip6_lookup ip6_dst_lookup_flow
#else
#include <net/ipv6_stubs.h>
#define rdmareg_ip6_lookup ipv6_stub->ipv6_dst_lookup_flow
#endif

#endif
