// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A span is memory that is registered in advance, so that an I/O inside it
 * needs no REG_MR or LOCAL_INV of its own. This file creates and destroys
 * spans. The pages are covered by regions that overlap, each with its own key.
 * span->lock serializes revocations and guards the pin.
 *
 *   pages  |--------------------------------|
 *   key 0  |--------------|
 *   key 1  |<-stride->|--------------|
 *   key 2                        |----------|
 *
 * An I/O uses the last key that starts at or before it, and so fits if it is no
 * longer than the overlap. The index and the regions are made from the same
 * array, so they name the same pages whatever a process does to its mapping.
 */
#include <linux/sizes.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "../base/device.h"
#include "../base/error.h"
#include "../mr/register.h"
#include "span-index.h"
#include "span.h"

/*
 * The preferred number of pages in one MR. mlx5 allocates an MR's page list in
 * one piece, of 8 bytes a page. rdmareg_attach() forbids reclaim I/O and so
 * cannot compact memory, so the list must fit in a few contiguous pages.
 */
#define RDMAREG_SPAN_MR_PAGES 2048ULL

int rdmareg_span_layout(struct rdmareg_span_layout *layout,
			struct rdmareg_domain *domain,
			const struct rdmareg_span_attr *attr,
			struct rdmareg_error *err)
{
	u64 cap = rdmareg_device_max_fast(domain->dev), overlap, preferred;

	if (!attr)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	if (attr->qp && attr->qp->pd != domain->pd)
		return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DOMAIN);
	if (cap < 2 * PAGE_SIZE)
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);

	layout->max_io = attr->max_io ?: min_t(u64, SZ_1M, cap / 2);
	overlap = PAGE_ALIGN((u64)layout->max_io);
	if (overlap >= cap)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_TOO_LARGE,
					  overlap + PAGE_SIZE, cap);
	preferred = RDMAREG_SPAN_MR_PAGES *
		    rdmareg_device_mr_page_size(domain->device);
	cap = min(cap, max(preferred, 2 * overlap));
	layout->key_pages = cap >> PAGE_SHIFT;
	layout->stride = (cap - overlap) >> PAGE_SHIFT;
	return rdmareg_rights_check(attr->access, domain->dev, err);
}

int rdmareg_span_revoke(struct rdmareg_span *span, struct rdmareg_error *err)
{
	unsigned int i;
	int ret = 0;

	rdmareg_span_retire(span);
	mutex_lock(&span->lock);
	for (i = 0; i < span->nkeys; i++) {
		if (span->keys[i].region)
			ret = rdmareg_region_revoke(span->keys[i].region, err) ?:
				      ret;
		cond_resched();
	}
	if (!ret)
		rdmareg_unpin(&span->pin);
	mutex_unlock(&span->lock);
	return ret;
}

static void rdmareg_span_free_rcu(struct rcu_head *rcu)
{
	struct rdmareg_span *span = container_of(rcu, struct rdmareg_span, rcu);

	kvfree(span->pages);
	kvfree(span->keys);
	kfree(span);
}

/*
 * Destroys a span that is neither in the index nor a member of its domain. @revoked is
 * false if a failed registration has left an MR behind. Returns true if no MR is left;
 * otherwise the pages stay pinned.
 */
static bool rdmareg_span_destroy(struct rdmareg_span *span, bool revoked)
{
	struct rdmareg_domain *domain = span->domain;
	unsigned int i;

	mutex_lock(&span->lock);
	for (i = 0; i < span->nkeys; i++) {
		if (span->keys[i].region)
			revoked &=
				rdmareg_region_put_last(span->keys[i].region);
		span->keys[i].region = NULL;
		cond_resched();
	}
	if (revoked)
		rdmareg_unpin(&span->pin);
	else
		rdmareg_pin_abandon(&span->pin);
	mutex_unlock(&span->lock);

	if (span->on_destroy)
		span->on_destroy(span->context);
	if (revoked && span->release)
		span->release(span->context);
	put_pid(span->pid);
	call_rcu(&span->rcu, rdmareg_span_free_rcu);
	rdmareg_domain_put(domain);
	return revoked;
}

static void rdmareg_span_free(struct rdmareg_span *span)
{
	trace_rdmareg_span_free(span);
	rdmareg_span_delete(span->index, span);
	rdmareg_member_remove(span->domain, &span->member);
	rdmareg_span_destroy(span, true);
}

static void rdmareg_span_free_work(struct work_struct *work)
{
	rdmareg_span_free(container_of(work, struct rdmareg_span, free_work));
}

void rdmareg_span_put_async(struct rdmareg_span *span)
{
	if (refcount_dec_and_test(&span->refs))
		queue_work(rdmareg_wq, &span->free_work);
}

void rdmareg_span_remove_async(struct rdmareg_span *span)
{
	atomic_or(RDMAREG_SPAN_REMOVED, &span->state);
	trace_rdmareg_span_remove(span);
	rdmareg_span_put_async(span);
}

void rdmareg_span_remove(struct rdmareg_span *span)
{
	might_sleep();
	if (!span)
		return;
	atomic_or(RDMAREG_SPAN_REMOVED, &span->state);
	trace_rdmareg_span_remove(span);
	if (refcount_dec_and_test(&span->refs))
		rdmareg_span_free(span);
}
EXPORT_SYMBOL_GPL(rdmareg_span_remove);

void rdmareg_span_query(const struct rdmareg_span *span,
			struct rdmareg_span_info *info)
{
	unsigned int refs = refcount_read(&span->refs);

	*info = (struct rdmareg_span_info){
		.addr = span->user_addr,
		.length = span->length,
		.hits = atomic_long_read(&span->hits),
		.access = span->access,
		.state = atomic_read(&span->state),
		.keys = span->nkeys,
		.pid = pid_vnr(span->pid),
		.max_io = span->layout.max_io,
	};
	/* The owner has one of the references, until it removes the span. */
	info->leases = refs - (refs && !(info->state & RDMAREG_SPAN_REMOVED));
}
EXPORT_SYMBOL_GPL(rdmareg_span_query);

static void rdmareg_span_describe(struct rdmareg_member *member,
				  struct rdmareg_entry *entry)
{
	rdmareg_span_query(container_of(member, struct rdmareg_span, member),
			   &entry->info.span);
}

static int rdmareg_span_revoke_member(struct rdmareg_member *member,
				      struct rdmareg_error *err)
{
	return rdmareg_span_revoke(container_of(member, struct rdmareg_span,
						member),
				   err);
}

static const struct rdmareg_member_ops rdmareg_span_ops = {
	.type = RDMAREG_TYPE_SPAN,
	.describe = rdmareg_span_describe,
	.revoke = rdmareg_span_revoke_member,
};

static struct rdmareg_span *
rdmareg_span_alloc(struct rdmareg_domain *domain,
		   const struct rdmareg_span_attr *attr,
		   struct rdmareg_error *err)
{
	struct rdmareg_span_layout layout;
	struct rdmareg_span_index *index;
	struct rdmareg_span *span;
	int ret;

	ret = rdmareg_span_layout(&layout, domain, attr, err);
	if (ret)
		return ERR_PTR(ret);
	index = rdmareg_span_index_get(domain, err);
	if (IS_ERR(index))
		return ERR_CAST(index);
	span = kzalloc(sizeof(*span), GFP_KERNEL_ACCOUNT);
	if (!span)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	/* refs stays 0 for now, so that a partly indexed span cannot be leased. */
	span->domain = rdmareg_domain_get(domain);
	span->index = index;
	span->pd = domain->pd;
	span->domain_id = domain->id;
	span->access = attr->access;
	span->layout = layout;
	mutex_init(&span->lock);
	INIT_WORK(&span->free_work, rdmareg_span_free_work);
	return span;
}

static int rdmareg_span_add_key(struct rdmareg_span *span, unsigned int i,
				struct page *const *pages, u64 offset,
				struct ib_qp *qp, struct rdmareg_error *err)
{
	struct rdmareg_region_attr attr = { .access = span->access, .qp = qp };
	u64 first = (u64)i * span->layout.stride;
	struct rdmareg_span_key *key = &span->keys[i];
	struct rdmareg_region *region;

	key->start = max(first << PAGE_SHIFT, offset);
	key->end = min((first + span->layout.key_pages) << PAGE_SHIFT,
		       offset + span->length);
	region = rdmareg_region_create_pages(span->domain, pages + first,
					     span->layout.key_pages,
					     offset_in_page(key->start),
					     key->end - key->start, &attr, err);
	if (IS_ERR(region))
		return PTR_ERR(region);
	key->region = region;
	key->iova = rdmareg_region_iova(region);
	key->lkey = rdmareg_region_lkey(region);
	key->rkey = rdmareg_region_rkey(region);
	return 0;
}

/* Registers span->length bytes of @pages, from @offset into the first. */
static int rdmareg_span_cover(struct rdmareg_span *span,
			      struct page *const *pages, u64 offset,
			      struct ib_qp *qp, struct rdmareg_error *err)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	const struct rdmareg_span_layout *layout = &span->layout;
	unsigned long npages = rdmareg_page_count(offset, span->length);
	unsigned long nkeys = 1, i;
	int ret;

	if (npages > layout->key_pages)
		nkeys += DIV_ROUND_UP(npages - layout->key_pages,
				      layout->stride);
	span->pages = kvcalloc(npages, sizeof(*span->pages), gfp);
	span->keys = kvcalloc(nkeys, sizeof(*span->keys), gfp);
	if (!span->pages || !span->keys)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	span->npages = npages;
	span->nkeys = nkeys;

	for (i = 0; i < nkeys; i++) {
		ret = rdmareg_span_add_key(span, i, pages, offset, qp, err);
		if (ret)
			return ret;
	}
	for (i = 0; i < npages; i++) {
		span->pages[i].pfn = page_to_pfn(pages[i]);
		span->pages[i].span = span;
	}
	return 0;
}

/* If @ret is 0, lets I/Os find the span. Otherwise destroys it and returns the error. */
static struct rdmareg_span *
rdmareg_span_finish(struct rdmareg_span *span,
		    const struct rdmareg_span_attr *attr, int ret,
		    struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = span->domain;
	unsigned int i;
	u32 last_id = 0;

	if (ret)
		goto err_destroy;
	ret = rdmareg_span_insert(span->index, span, err);
	if (ret)
		goto err_destroy;
	for (i = 0; i < span->nkeys; i++)
		last_id = max(last_id, span->keys[i].region->member.id);
	ret = rdmareg_members_insert(&domain->members, &span->member,
				     &rdmareg_span_ops, last_id, err);
	if (ret)
		goto err_delete;
	trace_rdmareg_span_create(span);
	for (i = 0; i < span->nkeys; i++)
		WRITE_ONCE(span->keys[i].region->span, span->member.id);

	/*
	 * rdmareg_domain_revoke() goes through the members in ID order, and the span's ID
	 * is above those of its regions. A concurrent revocation that missed the span has
	 * already passed the regions, so retire the span if any of them was revoked.
	 */
	for (i = 0; i < span->nkeys; i++)
		if (rdmareg_region_revoking(span->keys[i].region))
			rdmareg_span_retire(span);
	span->release = attr->release;
	span->context = attr->context;
	refcount_set(&span->refs, 1);
	return span;

err_delete:
	rdmareg_span_delete(span->index, span);
err_destroy:
	if (!rdmareg_span_destroy(span, ret != -ENOTRECOVERABLE))
		ret = rdmareg_fail(err, RDMAREG_CAUSE_KEY_LIVES);
	return ERR_PTR(ret);
}

struct rdmareg_span *rdmareg_span_create(struct rdmareg_domain *domain,
					 struct page *const *pages,
					 unsigned long npages,
					 const struct rdmareg_span_attr *attr,
					 struct rdmareg_error *err)
{
	struct rdmareg_span *span = rdmareg_span_alloc(domain, attr, err);
	int ret;

	if (IS_ERR(span))
		return span;
	span->length = (u64)npages << PAGE_SHIFT;
	if (npages)
		ret = rdmareg_span_cover(span, pages, 0, attr->qp, err);
	else
		ret = rdmareg_fail(err, RDMAREG_CAUSE_ZERO_LENGTH);
	return rdmareg_span_finish(span, attr, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_span_create);

struct rdmareg_span *
rdmareg_span_create_pinned(struct rdmareg_domain *domain,
			   struct rdmareg_pin *pin, unsigned long addr,
			   size_t length, const struct rdmareg_span_attr *attr,
			   struct rdmareg_error *err)
{
	struct rdmareg_span *span = rdmareg_span_alloc(domain, attr, err);
	int ret;

	if (IS_ERR(span))
		return span;
	swap(span->pin, *pin);
	span->length = length;
	span->user_addr = addr;
	span->pid = get_pid(task_tgid(current));
	atomic_set(&span->state, RDMAREG_SPAN_USER);

	ret = rdmareg_span_cover(span, span->pin.pages, offset_in_page(addr),
				 attr->qp, err);
	return rdmareg_span_finish(span, attr, ret, err);
}

struct rdmareg_span *
rdmareg_span_create_user(struct rdmareg_domain *domain, void __user *addr,
			 size_t length, const struct rdmareg_span_attr *attr,
			 struct rdmareg_error *err)
{
	unsigned long start = (unsigned long)addr;
	struct rdmareg_span_layout layout;
	struct rdmareg_pin pin = {};
	struct rdmareg_span *span;
	int ret;

	ret = rdmareg_span_layout(&layout, domain, attr, err);
	if (!ret)
		ret = rdmareg_check_late_access(domain, err);
	if (!ret)
		ret = rdmareg_check_and_pin(&pin, start, length,
					    attr->access &
						    RDMAREG_ACCESS_LOCAL_WRITE,
					    err);
	if (ret)
		return ERR_PTR(ret);
	span = rdmareg_span_create_pinned(domain, &pin, start, length, attr,
					  err);
	rdmareg_unpin(&pin);
	return span;
}
EXPORT_SYMBOL_GPL(rdmareg_span_create_user);
