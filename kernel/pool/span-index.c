// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The span index finds the span (memory that is registered in advance, see
 * span.c) that holds all of an I/O's pages.
 *
 * A hash table leads from the I/O's first page to each extent of a span that has
 * that page, so a look-up takes no lock and does not slow down as spans are added.
 * Each segment of the I/O is then compared with one extent.
 *
 * An extent of at least 16^n pages has level n. It is hashed under each aligned
 * block of 16^n page frames that it touches, which makes at most 17 entries however
 * long the extent is. A look-up tries each level that is in use.
 *
 * index->lock guards changes, and readers use RCU.
 */
#include <linux/delay.h>
#include <linux/rhashtable.h>
#include <linux/scatterlist.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/error.h"
#include "span-index.h"

#define RDMAREG_GROWTH_TIMEOUT (10 * HZ)
#define RDMAREG_LEVEL_BITS 4

static const struct rhashtable_params rdmareg_page_params = {
	.head_offset = offsetof(struct rdmareg_span_entry, node),
	.key_offset = offsetof(struct rdmareg_span_entry, block),
	.key_len = sizeof_field(struct rdmareg_span_entry, block),
	.automatic_shrinking = true,
};

struct rdmareg_page_table {
	struct rhltable pages;
	struct work_struct free_work;
};

/*
 * The spans of every domain, for rdmareg_span_retire_key(). An I/O without data
 * has no pool, so rdmareg_io_finish() knows only the QP's PD, and cannot reach
 * the domain's index.
 */
static LIST_HEAD(all_spans);
static DEFINE_SPINLOCK(all_spans_lock); /* guards changes */

static void rdmareg_span_index_init(struct rdmareg_feature *feature)
{
	struct rdmareg_span_index *index = container_of(feature, typeof(*index),
							feature);

	mutex_init(&index->lock);
	INIT_LIST_HEAD(&index->spans);
}

static void rdmareg_page_table_free(struct work_struct *work)
{
	struct rdmareg_page_table *table = container_of(work, typeof(*table),
							free_work);

	rhltable_destroy(&table->pages);
	kfree(table);
}

static void rdmareg_span_index_destroy(struct rdmareg_feature *feature)
{
	struct rdmareg_span_index *index = container_of(feature, typeof(*index),
							feature);
	struct rdmareg_page_table *table;

	/*
	 * rhltable_destroy() waits for the table's resize worker, whose reclaim may
	 * write to a disk that our caller is recovering. So leave it to a worker.
	 */
	if (index->pages) {
		table = container_of(index->pages, typeof(*table), pages);
		queue_work(rdmareg_wq, &table->free_work);
	}
	mutex_destroy(&index->lock);
}

struct rdmareg_span_index *rdmareg_span_index_get(struct rdmareg_domain *domain,
						  struct rdmareg_error *err)
{
	static const struct rdmareg_feature_ops ops = {
		.size = sizeof(struct rdmareg_span_index),
		.init = rdmareg_span_index_init,
		.destroy = rdmareg_span_index_destroy,
	};

	return rdmareg_feature_get(domain, &ops, err);
}

static struct rhltable *rdmareg_page_table_get(struct rdmareg_span_index *index)
{
	struct rdmareg_page_table *table;

	lockdep_assert_held(&index->lock);
	if (index->pages)
		return index->pages;
	table = kmalloc(sizeof(*table), GFP_KERNEL);
	if (!table || rhltable_init(&table->pages, &rdmareg_page_params)) {
		kfree(table);
		return NULL;
	}
	INIT_WORK(&table->free_work, rdmareg_page_table_free);
	/* Pairs with the load in rdmareg_span_lease(). */
	smp_store_release(&index->pages, &table->pages);
	return index->pages;
}

static unsigned int rdmareg_extent_level(const struct rdmareg_extent *extent)
{
	return ilog2(rdmareg_extent_length(extent)) / RDMAREG_LEVEL_BITS;
}

/* The hash key of the block of @level that holds @pfn. */
static unsigned long rdmareg_block_key(unsigned long pfn, unsigned int level)
{
	return (pfn >> (level * RDMAREG_LEVEL_BITS)) << RDMAREG_LEVEL_BITS |
	       level;
}

static unsigned int rdmareg_extent_blocks(const struct rdmareg_extent *extent)
{
	unsigned int shift = rdmareg_extent_level(extent) * RDMAREG_LEVEL_BITS;
	unsigned long last = extent->base + rdmareg_extent_length(extent) - 1;

	return (last >> shift) - (extent->base >> shift) + 1;
}

/* Makes span->entries, and adds their levels to *@levels. */
static int rdmareg_span_make_entries(struct rdmareg_span *span,
				     unsigned long *levels)
{
	const struct rdmareg_extent *extent;
	struct rdmareg_span_entry *entry;
	unsigned long count = 0;
	unsigned int level, i;

	rdmareg_for_each_extent(extent, &span->extents)
		count += rdmareg_extent_blocks(extent);
	entry = kvcalloc(count, sizeof(*entry),
			 GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!entry)
		return -ENOMEM;
	span->entries = entry;
	span->nentries = count;

	rdmareg_for_each_extent(extent, &span->extents) {
		level = rdmareg_extent_level(extent);
		*levels |= BIT(level);
		for (i = 0; i < rdmareg_extent_blocks(extent); i++, entry++) {
			entry->block = rdmareg_block_key(extent->base, level) +
				       (i << RDMAREG_LEVEL_BITS);
			entry->span = span;
			entry->extent = extent;
		}
	}
	return 0;
}

static void rdmareg_unhash(struct rhltable *table, struct rdmareg_span *span,
			   unsigned long nentries)
{
	while (nentries--) {
		rhltable_remove(table, &span->entries[nentries].node,
				rdmareg_page_params);
		cond_resched();
	}
}

/*
 * An insertion fails if the table is full and cannot grow without sleeping.
 * rhashtable's resize worker then grows it, so try again. The time limit breaks
 * a deadlock: that worker's reclaim may wait for a disk whose driver waits for
 * the attach point's lock, which rdmareg_attach() holds while it calls us.
 */
static int rdmareg_hash_entry(struct rhltable *table,
			      struct rdmareg_span_entry *entry)
{
	unsigned long deadline = jiffies + RDMAREG_GROWTH_TIMEOUT;
	int ret;

	for (;;) {
		ret = rhltable_insert(table, &entry->node, rdmareg_page_params);
		if ((ret != -ENOMEM && ret != -EBUSY) ||
		    time_after(jiffies, deadline))
			return ret;
		usleep_range(500, 1000);
	}
}

static int rdmareg_hash(struct rhltable *table, struct rdmareg_span *span)
{
	unsigned long i;
	int ret;

	for (i = 0; i < span->nentries; i++) {
		ret = rdmareg_hash_entry(table, &span->entries[i]);
		if (ret) {
			rdmareg_unhash(table, span, i);
			return ret;
		}
		cond_resched();
	}
	return 0;
}

int rdmareg_span_insert(struct rdmareg_span_index *index,
			struct rdmareg_span *span, struct rdmareg_error *err)
{
	unsigned long levels = 0;
	struct rhltable *table;
	unsigned int noio;
	int ret;

	if (rdmareg_span_make_entries(span, &levels))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);

	mutex_lock(&index->lock);
	noio = memalloc_noio_save();
	table = rdmareg_page_table_get(index);
	ret = table ? rdmareg_hash(table, span) : -ENOMEM;
	if (!ret) {
		WRITE_ONCE(index->levels, index->levels | levels);
		list_add_rcu(&span->index_node, &index->spans);
		spin_lock(&all_spans_lock);
		list_add_rcu(&span->all_node, &all_spans);
		spin_unlock(&all_spans_lock);
	}
	memalloc_noio_restore(noio);
	mutex_unlock(&index->lock);
	return ret ? rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY) : 0;
}

void rdmareg_span_delete(struct rdmareg_span_index *index,
			 struct rdmareg_span *span)
{
	mutex_lock(&index->lock);
	spin_lock(&all_spans_lock);
	list_del_rcu(&span->all_node);
	spin_unlock(&all_spans_lock);
	list_del_rcu(&span->index_node);
	rdmareg_unhash(index->pages, span, span->nentries);
	if (list_empty(&index->spans))
		WRITE_ONCE(index->levels, 0);
	mutex_unlock(&index->lock);
}

static unsigned long rdmareg_sg_pfn(struct scatterlist *sg)
{
	return page_to_pfn(sg_page(sg)) + (sg->offset >> PAGE_SHIFT);
}

/*
 * If @sg covers the same memory as the span does from offset @pos on, returns
 * the offset in the span at which @sg ends. Otherwise returns 0. @extent has @pos.
 */
static u64 rdmareg_span_follow(const struct rdmareg_span *span,
			       const struct rdmareg_extent *extent, u64 pos,
			       struct scatterlist *sg, unsigned int nents)
{
	for (; nents && sg; nents--, sg = sg_next(sg)) {
		if (pos == (u64)extent[1].start << PAGE_SHIFT &&
		    (++extent)->start == span->npages)
			return 0;
		if (offset_in_page(pos) != offset_in_page(sg->offset) ||
		    rdmareg_sg_pfn(sg) - extent->base !=
			    (pos >> PAGE_SHIFT) - extent->start)
			return 0;
		/* A segment is contiguous, so it cannot go on in another extent. */
		pos += sg->length;
		if (pos > (u64)extent[1].start << PAGE_SHIFT)
			return 0;
	}
	return nents ? 0 : pos;
}

/* Fills @key if the list starts in the entry's extent, and lies within one MR. */
static bool rdmareg_span_match(const struct rdmareg_span_entry *entry,
			       struct scatterlist *sgl, unsigned int nents,
			       struct rdmareg_key *key)
{
	const struct rdmareg_extent *extent = entry->extent;
	unsigned long first = rdmareg_sg_pfn(sgl) - extent->base;
	const struct rdmareg_span *span = entry->span;
	const struct rdmareg_span_key *mr;
	u64 start, end;

	if (first >= rdmareg_extent_length(extent))
		return false;
	first += extent->start;
	start = ((u64)first << PAGE_SHIFT) + offset_in_page(sgl->offset);
	end = rdmareg_span_follow(span, extent, start, sgl, nents);
	mr = &span->keys[min(first / span->layout.stride, span->nkeys - 1UL)];
	if (end <= start || start < mr->start || end > mr->end)
		return false;

	*key = (struct rdmareg_key){
		.iova = mr->iova + (start - mr->start),
		.length = end - start,
		.rkey = mr->rkey,
		.lkey = mr->lkey,
	};
	return true;
}

static struct rdmareg_span *
rdmareg_span_lease_at(struct rhltable *table, unsigned int level,
		      struct scatterlist *sgl, unsigned int nents,
		      unsigned int access, struct rdmareg_key *key)
{
	unsigned long block = rdmareg_block_key(rdmareg_sg_pfn(sgl), level);
	struct rdmareg_span_entry *entry;
	struct rhlist_head *list, *pos;

	list = rhltable_lookup(table, &block, rdmareg_page_params);
	rhl_for_each_entry_rcu(entry, pos, list, node) {
		struct rdmareg_span *span = entry->span;

		if (atomic_read(&span->state) &
			    (RDMAREG_SPAN_REMOVED | RDMAREG_SPAN_RETIRED) ||
		    access & ~span->access)
			continue;
		if (rdmareg_span_match(entry, sgl, nents, key) &&
		    rdmareg_lease_take(&span->leases))
			return span;
	}
	return NULL;
}

struct rdmareg_span *rdmareg_span_lease(struct rdmareg_span_index *index,
					struct scatterlist *sgl,
					unsigned int nents, unsigned int access,
					struct rdmareg_key *key)
{
	/* Pairs with the store in rdmareg_page_table_get(). */
	struct rhltable *table = smp_load_acquire(&index->pages);
	unsigned long levels = READ_ONCE(index->levels);
	struct rdmareg_span *span = NULL;

	if (!table || !nents)
		return NULL;
	rcu_read_lock();
	for (; levels && !span; levels &= levels - 1)
		span = rdmareg_span_lease_at(table, __ffs(levels), sgl, nents,
					     access, key);
	rcu_read_unlock();
	return span;
}

void rdmareg_span_retire(struct rdmareg_span *span)
{
	if (!(atomic_fetch_or(RDMAREG_SPAN_RETIRED, &span->state) &
	      RDMAREG_SPAN_RETIRED))
		trace_rdmareg_span_retire(span);
}

void rdmareg_span_retire_key(const struct ib_pd *pd, u32 rkey)
{
	struct rdmareg_span *span;
	unsigned int i;

	/*
	 * A linear search is enough. This is rare, since a peer that
	 * invalidates a span's key loses its connection.
	 */
	rcu_read_lock();
	list_for_each_entry_rcu(span, &all_spans, all_node)
		for (i = 0; span->pd == pd && i < span->nkeys; i++)
			if (span->keys[i].lkey == rkey ||
			    (rkey && span->keys[i].rkey == rkey))
				rdmareg_span_retire(span);
	rcu_read_unlock();
}
