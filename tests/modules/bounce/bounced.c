// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A driver's memory on a device that is given bounce buffers. Under "--dma bounce"
 * every mapping is bounced. Under "--dma iommu" the cases make the kernel distrust
 * the device, as it would one behind Thunderbolt, so that partial pages are.
 */
#include <linux/pci.h>
#include <linux/sizes.h>

#include "../queue.h"

static bool behind_iommu(struct rdmareg_domain *domain)
{
	struct rdmareg_device_info info;

	rdmareg_device_query(rdmareg_domain_pd(domain)->device, &info);
	return info.dma == RDMAREG_DMA_IOMMU;
}

static void trust_again(void *function)
{
	((struct pci_dev *)function)->untrusted = 0;
}

static struct rdmareg_domain *bouncing_domain(struct ktest *t)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct device *dev = rdmareg_domain_pd(domain)->device->dma_device;

	ASSERT(dev && dev_is_pci(dev));
	if (behind_iommu(domain)) {
		to_pci_dev(dev)->untrusted = 1;
		ktest_defer(t, trust_again, to_pci_dev(dev));
	}
	return domain;
}

KTEST(a_region_of_whole_pages_is_right_or_refused)
{
	struct rdmareg_domain *domain = bouncing_domain(t);
	struct memory *mem = memory_pages(t, 4, 0);
	struct rdmareg_error err;

	if (behind_iommu(domain)) {
		assert_readable(t,
				remote_of(domain, region_over(t, domain, mem,
							      ACCESS_RW)),
				mem);
		return;
	}
	ASSERT_FAILS(rdmareg_region_create(domain, mem->bytes, mem->size, RW,
					   &err),
		     EOPNOTSUPP, NEEDS_SYNC);
	ASSERT_FAILS(rdmareg_span_create(domain, mem->pages, 4,
					 SPAN_ATTR(.access = ACCESS_RW), &err),
		     EOPNOTSUPP, NEEDS_SYNC);
}

struct counter {
	unsigned long *word;
	bool stop;
};

/* Returns how many of its additions to the word were lost. */
static long count(void *arg)
{
	struct counter *counter = arg;
	unsigned long added = 0;

	for (; !READ_ONCE(counter->stop); added++) {
		WRITE_ONCE(*counter->word, READ_ONCE(*counter->word) + 1);
		cond_resched();
	}
	return added - *counter->word;
}

static void stop_counting(void *counter)
{
	WRITE_ONCE(((struct counter *)counter)->stop, true);
}

/* Unmapping a bounce buffer can copy a snapshot over the newer bytes. */
KTEST(a_partial_page_is_refused_and_loses_no_store)
{
	static const struct extent extents[] = {
		{ 512, SZ_128K - 512 },
		{ 0, SZ_128K - 512 },
	};
	struct rdmareg_domain *domain = bouncing_domain(t);
	struct counter *counter = ktest_alloc(t, sizeof(*counter));
	struct memory *mem = memory_pages(t, SZ_128K / PAGE_SIZE, 0);
	struct rdmareg_error err;
	struct ktest_job *job;
	unsigned int i;

	counter->word = (unsigned long *)(mem->bytes + 512);
	*counter->word = 0;
	job = ktest_job_start(t, count, counter);
	ktest_defer(t, stop_counting, counter);
	ASSERT_SOON(READ_ONCE(*counter->word));
	for (i = 0; i < 2000; i++) {
		const struct extent *extent = &extents[i % ARRAY_SIZE(extents)];

		ASSERT_FAILS(rdmareg_region_create(domain,
						   mem->bytes + extent->offset,
						   extent->length, RW, &err),
			     EOPNOTSUPP, NEEDS_SYNC);
	}
	stop_counting(counter);
	ASSERT_EQ(ktest_job_result(t, job), 0);
}

/* The peer reads the I/O and overwrites it. Returns what the memory must become. */
static u8 *peer_overwrites(struct ktest *t, struct test_io *io,
			   struct memory *mem, struct extent extent)
{
	u8 *want = copy_of(t, mem->bytes, mem->size);
	u8 *seen = ktest_alloc(t, extent.length);
	size_t done = 0;
	int i;

	for (i = 0; i < io->nkeys; done += io->keys[i++].length) {
		u8 *bytes = want + extent.offset + done;
		u32 length = io->keys[i].length;

		ASSERT_EQ(peer_read(t, io_remote(io, i), 0, seen, length),
			  IB_WC_SUCCESS);
		ASSERT_BYTES(seen, bytes, length);
		fill_pattern(bytes, length);
		ASSERT_EQ(peer_write(t, io_remote(io, i), 0, bytes, length),
			  IB_WC_SUCCESS);
	}
	ASSERT_EQ(done, extent.length);
	return want;
}

/* The CPU sees what the peer wrote after the unmap. */
static void assert_io_carries(struct ktest *t, struct test_io *io,
			      struct memory *mem, struct extent extent)
{
	struct buffer *buffer = buffer_new(t, mem, &extent, 1);
	u8 *want;

	io_start(t, io, buffer, ACCESS_RW);
	want = peer_overwrites(t, io, mem, extent);
	io_end(t, io);
	ktest_undo(t, buffer);
	ASSERT_BYTES(mem->bytes, want, mem->size);
}

KTEST(a_pools_longest_io_fits_one_bounce_buffer)
{
	struct queue *queue = QUEUE(bouncing_domain(t), .mrs = 1);
	struct memory *mem = memory_pages(t, 1, get_order(SZ_2M));
	struct rdmareg_pool_limits limits;

	rdmareg_pool_limits(queue->pool, &limits);
	ASSERT(limits.bounced);
	ASSERT(limits.max_length >= SZ_128K);
	assert_io_carries(t, queue->ios, mem,
			  (struct extent){ 512, limits.max_length });
}

KTEST(entries_that_were_moved_take_more_keys_or_are_refused)
{
	struct rdmareg_domain *domain = bouncing_domain(t);
	struct memory *mem = memory_pages(t, 2, 0);
	struct extent extent = { PAGE_SIZE - 512, 1024 };
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;

	ASSERT_EQ(io_map(t, io, buffer_new(t, mem, &extent, 1), ACCESS_RW),
		  -EMSGSIZE);
	io = QUEUE(domain, .mrs = 2, .max_keys = 2)->ios;
	assert_io_carries(t, io, mem, extent);
	ASSERT_EQ(io->nkeys, 2);
}

KTEST(pages_that_the_pool_maps_get_their_bytes_at_the_release)
{
	struct memory *mem = memory_pages(t, 2, 0);
	struct extent extent = { PAGE_SIZE - 512, 1024 };
	struct queue *queue = QUEUE(bouncing_domain(t), .mrs = 2, .max_keys = 2,
				    .flags = RDMAREG_POOL_CREATE_DMA);
	struct test_io *io = queue->ios;
	unsigned int round;
	u8 *want;

	/* In the last round the quarantine unmaps them. */
	for (round = 0; round < 3; round++) {
		ktest_note(t, "round %u", round);
		io->nkeys = rdmareg_io_add_pages(queue->pool, &io->io,
						 mem->pages, extent.offset,
						 extent.length, ACCESS_RW, 0,
						 io->keys, IO_KEYS);
		ASSERT_EQ(io->nkeys, 2);
		io_post(t, io);
		want = peer_overwrites(t, io, mem, extent);
		ASSERT(memcmp(mem->bytes, want, mem->size));
		if (round == 2)
			queue_break(t, queue);
		ASSERT_EQ(io_finish(io, NULL), -EINPROGRESS);
		io_wait_callback(t, io, round == 2 ? -ECANCELED : 0);
		ASSERT_EQ(io_release(io), 0);
		ASSERT_BYTES(mem->bytes, want, mem->size);
	}
}
