// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The span index finds the span (memory that is registered in advance, see
 * span.c) that holds all of an I/O's pages.
 *
 * A hash table leads from the I/O's first page to each place where a span has
 * that page, so a look-up takes no lock and does not slow down as spans are
 * added. The I/O's other pages are then compared with the span's next pages.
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

static const struct rhashtable_params rdmareg_page_params = {
	.head_offset = offsetof(struct rdmareg_span_page, node),
	.key_offset = offsetof(struct rdmareg_span_page, pfn),
	.key_len = sizeof_field(struct rdmareg_span_page, pfn),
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

static void rdmareg_unhash(struct rhltable *table, struct rdmareg_span *span,
			   unsigned long npages)
{
	while (npages--) {
		rhltable_remove(table, &span->pages[npages].node,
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
static int rdmareg_hash_page(struct rhltable *table,
			     struct rdmareg_span_page *page)
{
	unsigned long deadline = jiffies + RDMAREG_GROWTH_TIMEOUT;
	int ret;

	for (;;) {
		ret = rhltable_insert(table, &page->node, rdmareg_page_params);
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

	for (i = 0; i < span->npages; i++) {
		ret = rdmareg_hash_page(table, &span->pages[i]);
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
	struct rhltable *table;
	unsigned int noio;
	int ret;

	mutex_lock(&index->lock);
	noio = memalloc_noio_save();
	table = rdmareg_page_table_get(index);
	ret = table ? rdmareg_hash(table, span) : -ENOMEM;
	if (!ret) {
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
	rdmareg_unhash(index->pages, span, span->npages);
	mutex_unlock(&index->lock);
}

static unsigned long rdmareg_sg_pfn(struct scatterlist *sg)
{
	return page_to_pfn(sg_page(sg)) + (sg->offset >> PAGE_SHIFT);
}

/*
 * If @sg covers the same memory as the span does from offset @pos on, returns
 * the offset in the span at which @sg ends. Otherwise returns 0.
 */
static u64 rdmareg_span_follow(const struct rdmareg_span *span, u64 pos,
			       struct scatterlist *sg, unsigned int nents)
{
	for (; nents && sg; nents--, sg = sg_next(sg)) {
		unsigned long pfn = rdmareg_sg_pfn(sg);
		u64 page = pos >> PAGE_SHIFT;

		if (offset_in_page(pos) != offset_in_page(sg->offset))
			return 0;
		for (pos += sg->length; page << PAGE_SHIFT < pos; page++)
			if (page >= span->npages ||
			    span->pages[page].pfn != pfn++)
				return 0;
	}
	return nents ? 0 : pos;
}

/* Fills @key if the list starts at @page and lies within one of the MRs. */
static bool rdmareg_span_match(const struct rdmareg_span_page *page,
			       struct scatterlist *sgl, unsigned int nents,
			       struct rdmareg_key *key)
{
	const struct rdmareg_span *span = page->span;
	unsigned long first = page - span->pages;
	const struct rdmareg_span_key *mr;
	u64 start, end;

	start = ((u64)first << PAGE_SHIFT) + offset_in_page(sgl->offset);
	end = rdmareg_span_follow(span, start, sgl, nents);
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

struct rdmareg_span *rdmareg_span_lease(struct rdmareg_span_index *index,
					struct scatterlist *sgl,
					unsigned int nents, unsigned int access,
					struct rdmareg_key *key)
{
	/* Pairs with the store in rdmareg_page_table_get(). */
	struct rhltable *table = smp_load_acquire(&index->pages);
	struct rdmareg_span *found = NULL;
	struct rhlist_head *list, *pos;
	struct rdmareg_span_page *page;
	unsigned long pfn;

	if (!table || !nents)
		return NULL;
	pfn = rdmareg_sg_pfn(sgl);

	rcu_read_lock();
	list = rhltable_lookup(table, &pfn, rdmareg_page_params);
	rhl_for_each_entry_rcu(page, pos, list, node) {
		struct rdmareg_span *span = page->span;

		if (atomic_read(&span->state) & ~RDMAREG_SPAN_USER ||
		    access & ~span->access)
			continue;
		if (rdmareg_span_match(page, sgl, nents, key) &&
		    refcount_inc_not_zero(&span->refs)) {
			atomic_long_inc(&span->hits);
			found = span;
			break;
		}
	}
	rcu_read_unlock();
	return found;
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
