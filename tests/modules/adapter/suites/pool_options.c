// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Options of a pool that rxe lacks: MRs that tolerate gaps, and small pages. */
#include <linux/bvec.h>

#include "../testbed.h"

#define POOL(bed, ...) \
	testbed_pool(bed, (struct rdmareg_pool_attr){ __VA_ARGS__ })
#define GAPS_AND_DMA (RDMAREG_POOL_CREATE_GAPS | RDMAREG_POOL_CREATE_DMA)

/* @count segments of @length bytes, each @stride after the one before. */
struct comb {
	size_t first, length, stride;
	unsigned int count;
	bool as_sg;
};

static int add_comb(struct testbed *bed, struct rdmareg_pool *pool,
		    struct test_io *io, struct page *page, struct comb comb)
{
	struct ktest *t = bed->t;
	struct bio_vec *bvec = ktest_alloc(t, comb.count * sizeof(*bvec));
	struct scatterlist *sgl = ktest_alloc(t, comb.count * sizeof(*sgl));
	unsigned int i;

	sg_init_table(sgl, comb.count);
	for (i = 0; i < comb.count; i++) {
		bvec[i].bv_page = page;
		bvec[i].bv_offset = comb.first + i * comb.stride;
		bvec[i].bv_len = comb.length;
		sg_set_page(&sgl[i], page, comb.length, bvec[i].bv_offset);
	}
	if (!comb.as_sg)
		return rdmareg_io_add_bvec(pool, &io->io, bvec, comb.count,
					   ACCESS_RW, 7, io->keys,
					   TEST_IO_KEYS);
	ASSERT_EQ(ib_dma_map_sg(&bed->adapter->ibdev, sgl, comb.count,
				DMA_BIDIRECTIONAL),
		  comb.count);
	return rdmareg_io_add_sg(pool, &io->io, sgl, comb.count, ACCESS_RW, 7,
				 io->keys, TEST_IO_KEYS);
}

/* Gives the result of adding the comb, after moving bytes through its keys. */
static int try_comb(struct testbed *bed, struct rdmareg_pool *pool,
		    struct comb comb)
{
	struct ktest *t = bed->t;
	struct memory *mem = memory_pages(t, 1, 4);
	struct test_io *io = testbed_io(bed, mem, 0, 1);
	int nkeys = add_comb(bed, pool, io, mem->pages[0], comb), k;
	struct ib_qp *qp = testbed_qp(bed);
	u8 *bytes = mem->bytes + comb.first;
	const struct rdmareg_key *key;
	size_t at;

	if (nkeys < 0)
		return nkeys;
	ASSERT_EQ(rdmareg_io_post(&io->io, qp, NULL), 0);
	for (k = 0; k < nkeys; k++) {
		key = &io->keys[k];
		for (at = 0; at < key->length; at += comb.length) {
			assert_key_reaches(bed, key->rkey, key->iova + at,
					   bytes, comb.length);
			bytes += comb.stride;
		}
		assert_key_refused(bed, key->rkey, key->iova + key->length,
				   mem->bytes);
	}
	ASSERT_EQ(bytes - mem->bytes, comb.first + comb.count * comb.stride);
	ASSERT_EQ(testbed_finish(bed, io, qp), 0);
	assert_key_refused(bed, io->keys->rkey, io->keys->iova,
			   mem->bytes + comb.first);
	return nkeys;
}

KTEST(max_segments_entries_fit_whatever_their_gaps)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct comb comb = { .first = 5, .length = 5000, .stride = 6001 };
	struct rdmareg_pool_limits limits;
	struct rdmareg_pool *pool;
	unsigned int row, keys;

	for (row = 0; row < 4; row++) {
		ktest_note(t, "row %u", row);
		keys = 1 + row / 2;
		comb.as_sg = row % 2;
		pool = POOL(bed, .mrs = keys, .max_keys = keys,
			    .mr_length = 3 * PAGE_SIZE, .flags = GAPS_AND_DMA);
		rdmareg_pool_limits(pool, &limits);
		ASSERT_EQ(limits.boundary_mask, 0);
		comb.count = limits.max_segments;
		ASSERT_EQ(try_comb(bed, pool, comb), keys);
		comb.count = 4 * keys + 1;
		ASSERT_EQ(try_comb(bed, pool, comb), -EMSGSIZE);
		assert_pool_works(bed, pool, testbed_qp(bed),
				  memory_pages(t, 8, 0), 1, limits.max_length);
	}
}

KTEST(gaps_take_keys_unless_the_pool_asks_otherwise)
{
	struct comb comb = { .length = 100, .stride = 200, .count = 3 };
	struct testbed *bed = testbed_new(t, &adapter_mlx5);

	ASSERT_EQ(try_comb(bed,
			   POOL(bed, .mrs = 3, .max_keys = 3,
				.flags = RDMAREG_POOL_CREATE_DMA),
			   comb),
		  3);
}

KTEST(a_list_with_gaps_is_never_longer_than_mlx5_can_count)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_pool_attr attr = {
		.mrs = 1,
		.mr_length = U16_MAX * PAGE_SIZE,
		.flags = RDMAREG_POOL_CREATE_GAPS,
	};
	struct rdmareg_pool_limits limits;
	struct rdmareg_error err = {};

	ASSERT_FAILS(testbed_try_pool(bed, attr, &err), EMSGSIZE, TOO_LARGE);
	attr.mr_length -= PAGE_SIZE;
	rdmareg_pool_limits(testbed_pool(bed, attr), &limits);
	ASSERT_EQ(limits.max_segments, U16_MAX);
}

KTEST(the_page_size_sets_where_a_gap_is)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma_small_pages);
	struct comb comb = { .length = 512, .stride = 1024, .count = 4 };
	struct rdmareg_pool_limits limits;
	struct rdmareg_pool *pool;
	unsigned int row, size;

	for (row = 0; row < 4; row++) {
		ktest_note(t, "row %u", row);
		size = SZ_512 << row / 2;
		comb.as_sg = row % 2;
		pool = POOL(bed, .mrs = 4, .max_keys = 4, .page_size = size,
			    .flags = RDMAREG_POOL_CREATE_DMA);
		rdmareg_pool_limits(pool, &limits);
		ASSERT_EQ(limits.boundary_mask, size - 1);
		ASSERT_EQ(limits.max_length, 4 * 511 * size);
		ASSERT_EQ(try_comb(bed, pool, comb), size == SZ_512 ? 1 : 4);
	}
}

static long wait_job(void *pool)
{
	return rdmareg_pool_wait(pool, 1, 2 * WAIT, NULL);
}

KTEST(the_removal_of_the_device_ends_a_wait_for_mrs)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct test_io *io = testbed_io(bed, memory_pages(t, 1, 0), 0, 1);
	struct rdmareg_pool *pool = POOL(bed, .mrs = 1);
	struct ktest_job *job;

	ASSERT_EQ(rdmareg_io_map(pool, &io->io, io->table.sgl, 1, 0, 0,
				 io->keys, 1),
		  1);
	job = ktest_job_start(t, wait_job, pool);
	ASSERT(!ktest_job_ends(job, KTEST_QUIET_MS));
	testbed_begin_removal(bed);
	ASSERT_EQ(ktest_job_result(t, job), -ENODEV);
	ASSERT_EQ(rdmareg_io_release(&io->io), 0);
	ktest_undo(t, pool);
	testbed_finish_removal(bed);
}
