// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The probes for compat.h. None of this is linked: the script "probe" tries to compile
 * each function. A probe must use the feature as the product does, and a name that a
 * kernel may lack must be in only one probe.
 */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/rbtree.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>
#if __has_include("net/ipv6_stubs.h")
#include <net/ipv6_stubs.h>
#endif

/* The other sources cannot use __has_include(), because sparse does not know it. */
void has_hex_header(void)
{
#if !__has_include("linux/hex.h")
#error "no such header"
#endif
}

void has_unaligned_header(void)
{
#if !__has_include("linux/unaligned.h")
#error "no such header"
#endif
}

void has_iosys_map_header(void)
{
#if !__has_include("linux/iosys-map.h")
#error "no such header"
#endif
}

void has_fork_copies_pinned(struct mm_struct *mm)
{
	(void)mm->write_protect_seq;
}

void has_vma_lookup(struct mm_struct *mm)
{
	vma_lookup(mm, 0);
}

void has_vm_flags_mod(struct vm_area_struct *vma)
{
	vm_flags_mod(vma, 0, 0);
}

void has_foll_nofault(void)
{
	(void)FOLL_NOFAULT;
}

void has_pin_with_vmas(struct page **pages)
{
	pin_user_pages(0, 1, 0, pages, NULL);
}

void has_unpin_range(struct page *page)
{
	unpin_user_page_range_dirty_lock(page, 1, true);
}

void has_filemap_get_folio(struct address_space *mapping)
{
	folio_put(filemap_get_folio(mapping, 0));
}

void has_kmemcg_page_type(struct page *page)
{
	PageKmemcg(page);
}

void has_rb_find(struct rb_root *root)
{
	rb_find(NULL, root, NULL);
	rb_find_add(NULL, root, NULL);
}

void has_hrtimer_setup(struct hrtimer *timer)
{
	hrtimer_setup(timer, NULL, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

void has_wq_percpu(void)
{
	(void)WQ_PERCPU;
}

void has_net_cookie(struct net *net, u64 *cookie)
{
	*cookie = net->net_cookie;
}

void has_ipv6_stub(void)
{
	(void)ipv6_stub->ipv6_dst_lookup_flow;
}

void has_dma_resv_usage(struct dma_resv *resv)
{
	dma_resv_wait_timeout(resv, DMA_RESV_USAGE_KERNEL, true, 0);
}

void has_dma_buf_vmap_unlocked(struct dma_buf *dmabuf)
{
	dma_buf_vmap_unlocked(dmabuf, NULL);
}

void has_dma_buf_move_notify(struct dma_buf_attach_ops *ops)
{
	(void)ops->move_notify;
}

/* Only tests/modules needs the rest. */

void has_kthread_complete_and_exit(void)
{
	kthread_complete_and_exit(NULL, 0);
}

void has_folio_maybe_dma_pinned(void)
{
	folio_maybe_dma_pinned(NULL);
}

void has_rcu_full_state(void)
{
	struct rcu_gp_oldstate state = { .rgos_exp = 0 };

	get_state_synchronize_rcu_full(&state);
}
