// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Spans over contiguous memory, and leases that are counted on several CPUs. */
#include "../queue.h"

#define HUGE_ORDER 9

static struct rdmareg_span *span_of(struct ktest *t,
				    struct rdmareg_domain *domain,
				    struct page **pages, unsigned int npages,
				    struct rdmareg_span_attr *attr)
{
	return ktest_defer(t, drop_span,
			   ASSERT_PTR(rdmareg_span_create(domain, pages, npages,
							  attr, NULL)));
}

/* Looks for one segment, and ends the lease at once. */
static int peek(struct test_io *io, struct page *page, unsigned int length)
{
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_set_page(&sg, page, length, 0);
	return rdmareg_io_find(io->queue->pool, &io->io, &sg, 1, 0, io->keys) ?:
		       io_release(io);
}

static void assert_found(struct ktest *t, struct test_io *io,
			 struct buffer *buffer, unsigned int access)
{
	ASSERT_EQ(io_find(io, buffer, access), 0);
	assert_io_sends(t, io);
	ASSERT_EQ(io_release(io), 0);
}

/* The index changes its level at 16 and at 256 pages. */
KTEST(every_page_of_an_extent_is_found_and_no_other)
{
	static const unsigned int lengths[] = { 1, 15, 16, 17, 255, 256, 500 };
	struct memory *mem = memory_pages(t, 1, HUGE_ORDER);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;
	unsigned int row, n, i, first = 3;
	struct rdmareg_span *span;
	u64 iova;

	for (row = 0; row < ARRAY_SIZE(lengths); row++) {
		n = lengths[row];
		span = span_of(t, domain, mem->pages + first, n, SPAN_ATTR());
		ASSERT_EQ(peek(io, mem->pages[first], n * PAGE_SIZE), 0);
		iova = io->keys->iova;
		ASSERT_EQ(peek(io, mem->pages[first], n * PAGE_SIZE + 1),
			  -ENOENT);
		for (i = 0; i < 1 << HUGE_ORDER; i++) {
			bool inside = i >= first && i < first + n;

			ktest_note(t, "%u pages, page %u", n, i);
			ASSERT_EQ(peek(io, mem->pages[i], 1),
				  inside ? 0 : -ENOENT);
			if (inside)
				ASSERT_EQ(io->keys->iova,
					  iova + (i - first) * PAGE_SIZE);
		}
		assert_found(t, io, BUFFER(mem, { first * PAGE_SIZE, 99 }), 0);
		assert_found(t, io,
			     BUFFER(mem, { (first + n) * PAGE_SIZE - 99, 99 }),
			     0);
		ktest_undo(t, span);
	}
}

KTEST(an_io_follows_a_span_through_extents_of_every_level)
{
	static const struct extent runs[] = { { 400, 20 },
					      { 450, 2 },
					      { 10, 300 },
					      { 2, 1 } };
	struct memory *mem = memory_pages(t, 1, HUGE_ORDER);
	struct page **pages = ktest_alloc(t, 323 * sizeof(*pages));
	struct rdmareg_domain *domain = domain_new(t);
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;
	unsigned int i, k, n = 0;

	for (i = 0; i < ARRAY_SIZE(runs); i++)
		for (k = 0; k < runs[i].length; k++)
			pages[n++] = mem->pages[runs[i].offset + k];
	span_of(t, domain, pages, n, SPAN_ATTR());

	assert_found(t, io,
		     BUFFER(mem, { 420 * PAGE_SIZE - 8, 8 },
			    { 450 * PAGE_SIZE, 2 * PAGE_SIZE },
			    { 10 * PAGE_SIZE, PAGE_SIZE + 8 }),
		     0);
	assert_found(t, io,
		     BUFFER(mem, { 309 * PAGE_SIZE, PAGE_SIZE },
			    { 2 * PAGE_SIZE, PAGE_SIZE }),
		     0);
	/* These go on in physical memory, skip an extent, and pass the end. */
	ASSERT_EQ(peek(io, mem->pages[419], PAGE_SIZE + 1), -ENOENT);
	ASSERT_EQ(io_find(io,
			  BUFFER(mem, { 420 * PAGE_SIZE - 8, 8 },
				 { 10 * PAGE_SIZE, 8 }),
			  0),
		  -ENOENT);
	ASSERT_EQ(io_find(io,
			  BUFFER(mem, { 2 * PAGE_SIZE, PAGE_SIZE }, { 0, 8 }),
			  0),
		  -ENOENT);
}

KTEST(spans_of_different_levels_may_overlap)
{
	struct memory *mem = memory_pages(t, 1, HUGE_ORDER);
	struct buffer *shared = BUFFER(mem, { 33 * PAGE_SIZE, PAGE_SIZE });
	struct rdmareg_domain *domain = domain_new(t);
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;
	struct rdmareg_span *small, *middle, *large;

	small = span_of(t, domain, mem->pages + 32, 2, SPAN_ATTR());
	middle = span_of(t, domain, mem->pages + 20, 40,
			 SPAN_ATTR(.access = RDMAREG_ACCESS_REMOTE_READ));
	large = span_of(t, domain, mem->pages, 300,
			SPAN_ATTR(.access = ACCESS_RW));

	assert_found(t, io, shared, ACCESS_RW);
	assert_found(t, io, BUFFER(mem, { 60 * PAGE_SIZE - 8, 16 }), 0);
	ktest_undo(t, large);
	ASSERT_EQ(io_find(io, shared, ACCESS_RW), -ENOENT);
	assert_found(t, io, shared, RDMAREG_ACCESS_REMOTE_READ);
	ktest_undo(t, middle);
	ASSERT_EQ(io_find(io, shared, RDMAREG_ACCESS_REMOTE_READ), -ENOENT);
	assert_found(t, io, shared, 0);
	ktest_undo(t, small);
	ASSERT_EQ(io_find(io, shared, 0), -ENOENT);
}

static void count_release(void *releases)
{
	atomic_inc(releases);
}

static long lease_job(void *arg)
{
	struct test_io *io = arg;

	return io_find(io, io->buffer, ACCESS_RW);
}

static long release_job(void *io)
{
	return io_release(io);
}

KTEST(a_lease_may_end_on_another_cpu)
{
	int here = cpumask_first(cpu_online_mask);
	int there = cpumask_last(cpu_online_mask);
	atomic_t *releases = ktest_alloc(t, sizeof(*releases));
	struct memory *mem = memory_pages(t, 1, 0);
	struct rdmareg_domain *domain = domain_new(t);
	struct test_io *ios = QUEUE(domain, .mrs = 1)->ios;
	struct rdmareg_span_info info;
	struct rdmareg_span *span;
	unsigned int i;

	span = span_of(t, domain, mem->pages, 1,
		       SPAN_ATTR(.access = ACCESS_RW, .release = count_release,
				 .context = releases));
	for (i = 0; i < 3; i++) {
		ios[i].buffer = WHOLE(mem);
		ASSERT_EQ(work_on_cpu(i ? here : there, lease_job, &ios[i]), 0);
	}
	ASSERT_EQ(work_on_cpu(here, release_job, &ios[0]), 0);
	rdmareg_span_query(span, &info);
	ASSERT(info.hits == 3 && info.leases == 2);

	ktest_undo(t, span);
	ASSERT_EQ(work_on_cpu(there, release_job, &ios[1]), 0);
	assert_io_moves(t, &ios[2]);
	ASSERT_EQ(atomic_read(releases), 0);
	ASSERT_EQ(work_on_cpu(there, release_job, &ios[2]), 0);
	ASSERT_SOON(atomic_read(releases) == 1);
	assert_io_refused(t, &ios[2]);
}

struct race {
	struct test_io *io;
	atomic_t releases, hits;
	bool stop;
};

/* Returns how often a span was released under a lease. */
static long lease_for_ever(void *arg)
{
	struct race *race = arg;
	long broken = 0;
	int releases;

	while (!READ_ONCE(race->stop)) {
		if (!lease_job(race->io)) {
			releases = atomic_read(&race->releases);
			/* Some leases outlast the removal's grace period. */
			if (atomic_inc_return(&race->hits) % 64 == 0)
				usleep_range(2000, 4000);
			broken += atomic_read(&race->releases) != releases;
			broken += !!io_release(race->io);
		}
		cond_resched();
	}
	return broken;
}

static void stop_race(void *race)
{
	WRITE_ONCE(((struct race *)race)->stop, true);
}

KTEST(removal_races_with_leases)
{
	struct race *race = ktest_alloc(t, sizeof(*race));
	struct memory *mem = memory_pages(t, 1, 0);
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_span *span;
	struct ktest_job *job;
	int round, hits;

	race->io = QUEUE(domain, .mrs = 1)->ios;
	race->io->buffer = WHOLE(mem);
	job = ktest_job_start(t, lease_for_ever, race);
	ktest_defer(t, stop_race, race);
	for (round = 1; round <= 30; round++) {
		hits = atomic_read(&race->hits);
		span = span_of(t, domain, mem->pages, 1,
			       SPAN_ATTR(.access = ACCESS_RW,
					 .release = count_release,
					 .context = &race->releases));
		ASSERT_SOON(atomic_read(&race->hits) != hits);
		ktest_undo(t, span);
		ASSERT_SOON(atomic_read(&race->releases) == round);
	}
	stop_race(race);
	ASSERT_EQ(ktest_job_result(t, job), 0);
	assert_io_refused(t, race->io);
}
