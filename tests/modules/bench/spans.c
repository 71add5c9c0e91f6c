// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Spans, and the cost of finding one among many. */
#include "bench.h"

static void free_span_page(void *page)
{
	__free_page(page);
}

static int grow_crowd(struct bench *bench)
{
	struct page *page = alloc_page(GFP_KERNEL);
	struct rdmareg_span_attr attr = {
		.access = BENCH_ACCESS,
		.release = free_span_page,
		.context = page,
	};
	struct rdmareg_span *span;

	if (!page)
		return -ENOMEM;
	span = rdmareg_span_create(bench->domain, &page, 1, &attr, NULL);
	if (IS_ERR(span)) {
		__free_page(page);
		return PTR_ERR(span);
	}
	bench->crowd[bench->crowd_size].span = span;
	bench->crowd[bench->crowd_size++].page = page;
	return 0;
}

int bench_set_spans(struct bench *bench, bool whole, unsigned int crowd)
{
	struct rdmareg_span_attr attr = { .access = BENCH_ACCESS };
	struct rdmareg_span *span;
	int ret = 0;

	while (bench->crowd_size > crowd)
		rdmareg_span_remove(bench->crowd[--bench->crowd_size].span);
	while (!ret && bench->crowd_size < crowd)
		ret = grow_crowd(bench);

	if (!whole) {
		rdmareg_span_remove(bench->span);
		bench->span = NULL;
	} else if (!bench->span) {
		span = rdmareg_span_create(bench->domain, bench->pages,
					   BENCH_PAGES, &attr, NULL);
		if (IS_ERR(span))
			return PTR_ERR(span);
		bench->span = span;
	}
	return ret;
}

/* Successive look-ups go through all the pages, to meet every hash chain. */
static struct page *next_page(struct bench *bench, bool hit)
{
	unsigned int n = bench->next_find++;

	return hit ? bench->crowd[n % bench->crowd_size].page :
		     bench->pages[n % BENCH_PAGES];
}

int bench_find(struct bench *bench, struct bench_find *find)
{
	int i, ret, expected = find->hit ? 0 : -ENOENT;
	struct rdmareg_key key;
	u64 start;

	if (!find->spans || find->spans > BENCH_MAX_SPANS)
		return -EINVAL;
	ret = bench_set_spans(bench, false, find->spans);
	if (ret)
		return ret;
	for (i = 0; i < BENCH_MAX_DEPTH; i++) {
		sg_init_table(&bench->sgl[i], 1);
		sg_set_page(&bench->sgl[i], next_page(bench, find->hit),
			    PAGE_SIZE, 0);
	}

	local_bh_disable();
	start = bench_clock_start();
	for (i = 0; i < BENCH_MAX_DEPTH; i++)
		if (rdmareg_io_find(bench->pool, &bench->requests[i].io,
				    &bench->sgl[i], 1, BENCH_ACCESS,
				    &key) != expected)
			ret = -EBADMSG;
	find->calls = bench_clock_stop(start);
	local_bh_enable();

	for (i = 0; i < BENCH_MAX_DEPTH; i++)
		ret = rdmareg_io_release(&bench->requests[i].io) ?: ret;
	return ret;
}

static int time_hits(struct bench *bench, struct bench_hit *hit)
{
	unsigned int i, length = hit->length / hit->segments;
	struct rdmareg_key key;
	int ret = 0;
	u64 start;

	sg_init_table(bench->sgl, hit->segments);
	for (i = 0; i < hit->segments; i++)
		sg_set_buf(&bench->sgl[i], bench->source + i * length, length);

	local_bh_disable();
	start = bench_clock_start();
	for (i = 0; !ret && i < BENCH_MAX_DEPTH; i++)
		ret = rdmareg_io_find(bench->pool, &bench->requests[i].io,
				      bench->sgl, hit->segments, BENCH_ACCESS,
				      &key);
	hit->calls = bench_clock_stop(start);
	local_bh_enable();

	for (i = 0; i < BENCH_MAX_DEPTH; i++)
		ret = rdmareg_io_release(&bench->requests[i].io) ?: ret;
	return ret ?: key.length == hit->length ? 0 : -EBADMSG;
}

/* The span is over the peer's buffer, because that one is contiguous. */
int bench_hit(struct bench *bench, struct bench_hit *hit)
{
	struct rdmareg_span_attr attr = { .access = BENCH_ACCESS };
	struct rdmareg_span *span;
	struct page **pages;
	int i, ret;

	if (!hit->segments || hit->segments > BENCH_PAGES ||
	    hit->length > BENCH_MAX_LENGTH)
		return -EINVAL;
	ret = bench_set_spans(bench, false, 0);
	if (ret)
		return ret;
	pages = kcalloc(BENCH_PAGES, sizeof(*pages), GFP_KERNEL);
	if (!pages)
		return -ENOMEM;
	for (i = 0; i < BENCH_PAGES; i++)
		pages[i] = virt_to_page(bench->source + i * PAGE_SIZE);
	span = rdmareg_span_create(bench->domain, pages, BENCH_PAGES, &attr,
				   NULL);
	kfree(pages);
	if (IS_ERR(span))
		return PTR_ERR(span);
	ret = time_hits(bench, hit);
	rdmareg_span_remove(span);
	return ret;
}
