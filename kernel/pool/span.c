// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A span is memory that is registered in advance, so that an I/O inside it
 * needs no REG_MR or LOCAL_INV of its own. This file creates and destroys
 * spans. The pages are covered by regions that overlap, each with its own key.
 * span->lock serializes revocations.
 *
 *   pages  |--------------------------------|
 *   key 0  |--------------|
 *   key 1  |<-stride->|--------------|
 *   key 2                        |----------|
 *
 * An I/O uses the last key that starts at or before it, and so fits if it is no
 * longer than the overlap. The index and the regions are made from the same
 * arena, so they name the same pages whatever a process does to its mapping.
 */
#include <linux/sizes.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "../base/device.h"
#include "../base/error.h"
#include "../base/wr-wait.h"
#include "../mr/arena-create.h"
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
	int ret;

	if (!attr)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	ret = rdmareg_qp_check(domain, attr->qp, err);
	if (ret)
		return ret;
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
	if (!span->arena->id)
		rdmareg_arena_end(span->arena);
	mutex_unlock(&span->lock);
	return ret;
}

static void rdmareg_span_free_rcu(struct rcu_head *rcu)
{
	struct rdmareg_span *span = container_of(rcu, struct rdmareg_span, rcu);

	rdmareg_leases_free(&span->leases);
	rdmareg_extents_free(&span->extents);
	kvfree(span->entries);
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

	rdmareg_arena_leave(span->arena, &span->arena_member);
	mutex_lock(&span->lock);
	for (i = 0; i < span->nkeys; i++) {
		if (span->keys[i].region)
			revoked &=
				rdmareg_region_put_last(span->keys[i].region);
		span->keys[i].region = NULL;
		cond_resched();
	}
	if (!span->arena->id)
		rdmareg_arena_end(span->arena);
	mutex_unlock(&span->lock);

	if (span->on_destroy)
		span->on_destroy(span->context);
	if (revoked && span->release)
		span->release(span->context);
	rdmareg_arena_put(span->arena);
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

void rdmareg_span_end_lease(struct rdmareg_span *span)
{
	if (rdmareg_lease_end(&span->leases))
		queue_work(rdmareg_wq, &span->free_work);
}

static void rdmareg_span_close(struct rdmareg_span *span)
{
	atomic_or(RDMAREG_SPAN_REMOVED, &span->state);
	rdmareg_leases_close(&span->leases);
	trace_rdmareg_span_remove(span);
}

static void rdmareg_span_remove_work(struct work_struct *work)
{
	struct rdmareg_span *span = container_of(work, typeof(*span),
						 remove_work);

	if (rdmareg_leases_settle(&span->leases))
		rdmareg_span_free(span);
}

void rdmareg_span_remove_async(struct rdmareg_span *span)
{
	rdmareg_span_close(span);
	queue_work(rdmareg_wq, &span->remove_work);
}

void rdmareg_span_remove(struct rdmareg_span *span)
{
	might_sleep();
	if (!span)
		return;
	rdmareg_span_close(span);
	if (rdmareg_leases_settle(&span->leases))
		rdmareg_span_free(span);
}
EXPORT_SYMBOL_GPL(rdmareg_span_remove);

void rdmareg_span_query(const struct rdmareg_span *span,
			struct rdmareg_span_info *info)
{
	*info = (struct rdmareg_span_info){
		.addr = span->user_addr,
		.length = span->length,
		.access = span->access,
		.state = atomic_read(&span->state),
		.keys = span->nkeys,
		.pid = pid_vnr(span->pid),
		.max_io = span->layout.max_io,
	};
	rdmareg_leases_read(&span->leases, &info->hits, &info->leases);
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

static int rdmareg_span_revoke_for_arena(struct rdmareg_member *member,
					 struct rdmareg_error *err)
{
	return rdmareg_span_revoke(container_of(member, struct rdmareg_span,
						arena_member),
				   err);
}

/* A span's keys have no windows, so revoking them waits for no peer. */
static void rdmareg_span_begin_revoke(struct rdmareg_member *member)
{
	rdmareg_span_revoke_for_arena(member, NULL);
}

static const struct rdmareg_member_ops rdmareg_span_arena_ops = {
	.begin_revoke = rdmareg_span_begin_revoke,
	.revoke = rdmareg_span_revoke_for_arena,
};

static struct rdmareg_span *
rdmareg_span_alloc(struct rdmareg_domain *domain, struct rdmareg_arena *arena,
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
	/* The leases start closed, so that a partly indexed span cannot be leased. */
	if (!span || rdmareg_leases_init(&span->leases)) {
		kfree(span);
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	}
	span->domain = rdmareg_domain_get(domain);
	span->arena = rdmareg_arena_get(arena);
	span->index = index;
	span->pd = domain->pd;
	span->domain_id = domain->id;
	span->access = attr->access;
	span->layout = layout;
	mutex_init(&span->lock);
	INIT_WORK(&span->remove_work, rdmareg_span_remove_work);
	INIT_WORK(&span->free_work, rdmareg_span_free_work);
	return span;
}

/* @start is the offset of the span's first byte in the arena. */
static int rdmareg_span_add_key(struct rdmareg_span *span, unsigned int i,
				u64 start, struct ib_qp *qp,
				struct rdmareg_error *err)
{
	u64 offset = offset_in_page(span->arena->list.offset + start);
	struct rdmareg_region_attr attr = { .access = span->access, .qp = qp };
	u64 first = (u64)i * span->layout.stride;
	struct rdmareg_span_key *key = &span->keys[i];
	struct rdmareg_region *region;

	key->start = max(first << PAGE_SHIFT, offset);
	key->end = min((first + span->layout.key_pages) << PAGE_SHIFT,
		       offset + span->length);
	region = rdmareg_register_span_key(span->domain, span->arena,
					   start + key->start - offset,
					   key->end - key->start, &attr, err);
	if (IS_ERR(region))
		return PTR_ERR(region);
	key->region = region;
	key->iova = rdmareg_region_iova(region);
	key->lkey = rdmareg_region_lkey(region);
	key->rkey = rdmareg_region_rkey(region);
	return 0;
}

/* Copies the span's page frames, which readers of the index use after a revocation. */
static int rdmareg_span_copy_frames(struct rdmareg_span *span, u64 start,
				    struct rdmareg_error *err)
{
	struct rdmareg_arena *arena = span->arena;
	u64 pos = arena->list.offset + start;
	int ret;

	ret = rdmareg_arena_use(arena, err);
	if (ret)
		return ret;
	span->npages = rdmareg_page_count(pos, span->length);
	ret = rdmareg_extents_add_part(&span->extents, &arena->list.frames,
				       pos >> PAGE_SHIFT, span->npages);
	rdmareg_arena_unuse(arena);
	return ret ? rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY) : 0;
}

/* Registers span->length bytes of the arena, from offset @start on. */
static int rdmareg_span_cover(struct rdmareg_span *span, u64 start,
			      struct ib_qp *qp, struct rdmareg_error *err)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	const struct rdmareg_span_layout *layout = &span->layout;
	unsigned long npages = span->npages;
	unsigned long nkeys = 1, i;
	int ret;

	if (npages > layout->key_pages)
		nkeys += DIV_ROUND_UP(npages - layout->key_pages,
				      layout->stride);
	span->keys = kvcalloc(nkeys, sizeof(*span->keys), gfp);
	if (!span->keys)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	span->nkeys = nkeys;

	for (i = 0; i < nkeys; i++) {
		ret = rdmareg_span_add_key(span, i, start, qp, err);
		if (ret)
			return ret;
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
	ret = rdmareg_arena_join(span->arena, &span->arena_member,
				 &rdmareg_span_arena_ops, err);
	if (ret)
		goto err_delete;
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
	rdmareg_leases_open(&span->leases);
	return span;

err_delete:
	rdmareg_span_delete(span->index, span);
err_destroy:
	if (!rdmareg_span_destroy(span, ret != -ENOTRECOVERABLE))
		ret = rdmareg_fail(err, RDMAREG_CAUSE_KEY_LIVES);
	return ERR_PTR(ret);
}

struct rdmareg_span *rdmareg_span_cut(struct rdmareg_domain *domain,
				      struct rdmareg_arena *arena, u64 offset,
				      u64 length,
				      const struct rdmareg_span_attr *attr,
				      struct rdmareg_error *err)
{
	struct rdmareg_span *span;
	int ret;

	if (arena->kind & RDMAREG_ARENA_DMABUF)
		ret = rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_PAGES);
	else if (!length)
		ret = rdmareg_fail(err, RDMAREG_CAUSE_ZERO_LENGTH);
	else
		ret = rdmareg_arena_check(arena, offset, length, attr->access,
					  err);
	if (ret)
		return ERR_PTR(ret);
	span = rdmareg_span_alloc(domain, arena, attr, err);
	if (IS_ERR(span))
		return span;

	span->length = length;
	if (arena->id)
		atomic_or(RDMAREG_SPAN_ARENA, &span->state);
	else /* The DMA mapping then allows no more than the keys do. */
		arena->access = attr->access;
	if (arena->kind & RDMAREG_ARENA_USER) {
		atomic_or(RDMAREG_SPAN_USER, &span->state);
		span->user_addr = arena->addr + offset;
		span->pid = get_pid(arena->owner.pid ?: task_tgid(current));
	}
	ret = rdmareg_span_copy_frames(span, offset, err) ?:
		      rdmareg_span_cover(span, offset, attr->qp, err);
	return rdmareg_span_finish(span, attr, ret, err);
}

/* Makes a span of all of a private arena, and puts @arena, which may be an ERR_PTR(). */
static struct rdmareg_span *
rdmareg_span_of_private(struct rdmareg_domain *domain,
			struct rdmareg_arena *arena,
			const struct rdmareg_span_attr *attr,
			struct rdmareg_error *err)
{
	struct rdmareg_span *span;

	if (IS_ERR(arena))
		return ERR_CAST(arena);
	span = rdmareg_span_cut(domain, arena, 0, arena->length, attr, err);
	rdmareg_arena_put(arena);
	return span;
}

struct rdmareg_span *rdmareg_span_create(struct rdmareg_domain *domain,
					 struct page *const *pages,
					 unsigned long npages,
					 const struct rdmareg_span_attr *attr,
					 struct rdmareg_error *err)
{
	struct rdmareg_span_layout layout;
	struct rdmareg_arena *arena;
	int ret;

	ret = rdmareg_span_layout(&layout, domain, attr, err);
	if (ret)
		return ERR_PTR(ret);
	arena = rdmareg_arena_of_pages(pages, npages, attr->access, err);
	return rdmareg_span_of_private(domain, arena, attr, err);
}
EXPORT_SYMBOL_GPL(rdmareg_span_create);

struct rdmareg_span *
rdmareg_span_create_user(struct rdmareg_domain *domain, void __user *addr,
			 size_t length, const struct rdmareg_span_attr *attr,
			 struct rdmareg_error *err)
{
	struct rdmareg_span_layout layout;
	struct rdmareg_arena *arena;
	int ret;

	ret = rdmareg_span_layout(&layout, domain, attr, err) ?:
		      rdmareg_check_late_access(domain, err);
	if (ret)
		return ERR_PTR(ret);
	arena = rdmareg_arena_pin_private((unsigned long)addr, length,
					  attr->access, err);
	return rdmareg_span_of_private(domain, arena, attr, err);
}
EXPORT_SYMBOL_GPL(rdmareg_span_create_user);

struct rdmareg_span *
rdmareg_span_create_arena(struct rdmareg_domain *domain,
			  struct rdmareg_arena *arena, u64 offset, u64 length,
			  const struct rdmareg_span_attr *attr,
			  struct rdmareg_error *err)
{
	struct rdmareg_span_layout layout;
	struct rdmareg_span *span;
	unsigned int noio;
	int ret;

	ret = rdmareg_span_layout(&layout, domain, attr, err);
	if (!ret && (arena->kind & RDMAREG_ARENA_USER))
		ret = rdmareg_check_late_access(domain, err);
	if (ret)
		return ERR_PTR(ret);
	/* As in rdmareg_arena_region(), a revocation may wait for this call. */
	noio = memalloc_noio_save();
	span = rdmareg_span_cut(domain, arena, offset, length, attr, err);
	memalloc_noio_restore(noio);
	return span;
}
EXPORT_SYMBOL_GPL(rdmareg_span_create_arena);
