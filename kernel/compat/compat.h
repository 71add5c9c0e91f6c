/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The differences between kernels, except those of the RDMA stack: see rdma.h.
 *
 * Vendors add new interfaces to kernels with old version numbers, so each
 * RDMAREG_HAS_* comes from a probe in core-probes.c. A shim for a function that old
 * kernels lack has the mainline name.
 */
#ifndef RDMAREG_COMPAT_H
#define RDMAREG_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/rbtree.h>
#include <linux/version.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>

#include "core-probes.h"

#if RDMAREG_HAS_HEX_HEADER
#include <linux/hex.h>
#endif
#if RDMAREG_HAS_UNALIGNED_HEADER
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#if !RDMAREG_HAS_FORK_COPIES_PINNED
#error "rdmareg needs Linux 5.10 or later, where fork() copies pinned pages"
#endif

/*
 * Whether a long-term pin for reading is known to break copy-on-write. No probe can
 * see that. Otherwise private pages are pinned for writing, which is right on every
 * kernel. And ib_umem_get() may then pin every page for writing, which fails on a
 * read-only shared mapping.
 */
#define RDMAREG_READ_PIN_UNSHARES \
	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))

/* This was is_cow_mapping(), which Linux 7.3 no longer has. */
static inline bool rdmareg_copies_on_write(vm_flags_t flags)
{
	return !(flags & VM_SHARED) && (flags & VM_MAYWRITE);
}

#if !RDMAREG_HAS_VMA_LOOKUP
static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm,
						unsigned long addr)
{
	return find_vma_intersection(mm, addr, addr + 1);
}
#endif

static inline void rdmareg_vm_flags_mod(struct vm_area_struct *vma,
					vm_flags_t set, vm_flags_t clear)
{
#if RDMAREG_HAS_VM_FLAGS_MOD
	vm_flags_mod(vma, set, clear);
#else
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
#endif
}

#if RDMAREG_HAS_FOLL_NOFAULT
#define RDMAREG_FOLL_NOFAULT FOLL_NOFAULT
#else
/*
 * The lockless walk never faults either. It misses a page that NUMA balancing has
 * made PROT_NONE. That is safe, because a missed page never counts as unchanged.
 */
#define RDMAREG_FOLL_NOFAULT FOLL_FAST_ONLY
#endif

/* The caller holds the mmap lock. */
static inline long rdmareg_pin_user_pages(unsigned long addr,
					  unsigned long npages,
					  unsigned int gup, struct page **pages)
{
#if !RDMAREG_HAS_FOLL_NOFAULT
	if (gup & RDMAREG_FOLL_NOFAULT)
		return pin_user_pages_fast_only(addr, npages, gup, pages);
#endif
#if RDMAREG_HAS_PIN_WITH_VMAS
	return pin_user_pages(addr, npages, gup, pages, NULL);
#else
	return pin_user_pages(addr, npages, gup, pages);
#endif
}

/*
 * For pages that are mapped into a process. Linux 5.10 marks a page that is charged to
 * a memory cgroup in its map count, so vm_insert_page() refuses such a page. There,
 * only max_user_kmem limits these pages.
 */
#define RDMAREG_GFP_MAPPED \
	(RDMAREG_HAS_KMEMCG_PAGE_TYPE ? GFP_KERNEL : GFP_KERNEL_ACCOUNT)

#if !RDMAREG_HAS_UNPIN_RANGE
static inline void unpin_user_page_range_dirty_lock(struct page *first,
						    unsigned long npages,
						    bool dirty)
{
	while (npages--) {
		struct page *page = nth_page(first, npages);

		unpin_user_pages_dirty_lock(&page, 1, dirty);
	}
}
#endif

/* Whether the page cache has the frame @pfn in the folio or the page at @index. */
static inline bool rdmareg_is_in_page_cache(struct address_space *mapping,
					    pgoff_t index, unsigned long pfn)
{
	bool cached;
#if RDMAREG_HAS_FILEMAP_GET_FOLIO
	struct folio *folio = filemap_get_folio(mapping, index);

	if (IS_ERR_OR_NULL(folio))
		return false;
	cached = pfn - folio_pfn(folio) < folio_nr_pages(folio);
	folio_put(folio);
#else
	struct page *page = find_get_page_flags(mapping, index, FGP_HEAD);

	if (!page)
		return false;
	cached = pfn - page_to_pfn(page) < compound_nr(page);
	put_page(page);
#endif
	return cached;
}

#if !RDMAREG_HAS_RB_FIND
static inline struct rb_node *
rb_find(const void *key, const struct rb_root *tree,
	int (*cmp)(const void *key, const struct rb_node *node))
{
	struct rb_node *node = tree->rb_node;
	int order;

	while (node && (order = cmp(key, node)))
		node = order < 0 ? node->rb_left : node->rb_right;
	return node;
}

static inline struct rb_node *
rb_find_add(struct rb_node *new, struct rb_root *tree,
	    int (*cmp)(struct rb_node *new, const struct rb_node *node))
{
	struct rb_node **slot = &tree->rb_node, *above = NULL;
	int order;

	while (*slot && (order = cmp(new, *slot))) {
		above = *slot;
		slot = order < 0 ? &above->rb_left : &above->rb_right;
	}
	if (*slot)
		return *slot;
	rb_link_node(new, above, slot);
	rb_insert_color(new, tree);
	return NULL;
}
#endif

static inline void
rdmareg_hrtimer_setup(struct hrtimer *timer,
		      enum hrtimer_restart (*function)(struct hrtimer *),
		      clockid_t clock, enum hrtimer_mode mode)
{
#if RDMAREG_HAS_HRTIMER_SETUP
	hrtimer_setup(timer, function, clock, mode);
#else
	hrtimer_init(timer, clock, mode);
	timer->function = function;
#endif
}

#if !RDMAREG_HAS_WQ_PERCPU
#define WQ_PERCPU 0
#endif

/* MODULE_IMPORT_NS() takes a bare name on some kernels and a string on others. */
#define RDMAREG_IMPORT_NS(name) MODULE_INFO(import_ns, #name)

/* Tells a network namespace from every other, also from those that are gone. */
static inline u64 rdmareg_net_cookie(const struct net *net)
{
#if RDMAREG_HAS_NET_COOKIE
	return net->net_cookie;
#else
	/* A new namespace can reuse an inode number, but hash_mix is random. */
	return (u64)net->hash_mix << 32 | net->ns.inum;
#endif
}

#if RDMAREG_HAS_IPV6_STUB
#include <net/ipv6_stubs.h>
#define rdmareg_ip6_lookup ipv6_stub->ipv6_dst_lookup_flow
#else
#define rdmareg_ip6_lookup ip6_dst_lookup_flow
#endif

#endif
