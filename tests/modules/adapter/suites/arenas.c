// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arenas on adapters: the page size that an MR gets, and a key that will not die. */
#include "../../arenas.h"
#include "../../state.h"
#include "../testbed.h"

#define RUNS 2
#define EDGE 100

/* The peer reaches both ends and the seam of the two runs, and nothing outside. */
static void assert_exact(struct testbed *bed, struct rdmareg_region *region,
			 struct memory *mem)
{
	struct rdmareg_region_info info = region_info(region);
	const size_t starts[] = { 0, info.length / 2 - SZ_1K,
				  info.length - SZ_2K };
	u8 *bytes = mem->bytes + EDGE;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(starts); i++)
		assert_key_reaches(bed, info.rkey, info.iova + starts[i],
				   bytes + starts[i], SZ_2K);
	assert_key_refused(bed, info.rkey, info.iova - 1, bytes - 1);
	assert_key_refused(bed, info.rkey, info.iova + info.length,
			   bytes + info.length);
}

/* Cuts all but the memory's edges. A @page_size of 0 means that it cannot fit. */
static void assert_page_size(struct testbed *bed, struct memory *mem,
			     const struct rdmareg_region_attr *attr,
			     u64 page_size)
{
	struct ktest *t = bed->t;
	struct rdmareg_arena *arena = arena_over(t, bed->client, mem);
	struct rdmareg_region *region;
	struct rdmareg_error err = {};

	region = rdmareg_arena_region(arena, bed->domain, EDGE,
				      mem->size - 2 * EDGE, attr, &err);
	if (page_size) {
		KEEP(region, region);
		ASSERT_EQ(bed->adapter->last_page_size, page_size);
		ASSERT_EQ(region_info(region).page_size, page_size);
		assert_exact(bed, region, mem);
		ktest_undo(t, region);
	} else {
		ASSERT_FAILS(region, EMSGSIZE, TOO_LARGE);
	}
	ktest_undo(t, arena);
}

KTEST(an_mr_gets_the_largest_page_that_memory_and_adapter_allow)
{
	static const unsigned int orders[] = { 0, 4, 9 };
	static const struct {
		const struct adapter_model *model;
		u64 page_sizes[ARRAY_SIZE(orders)];
	} rows[] = {
		{ &adapter_mlx5, { SZ_4K, SZ_64K, SZ_2M } },
		{ &adapter_irdma, { SZ_4K, SZ_4K, SZ_2M } },
		{ &adapter_irdma_small_pages, { SZ_1K, SZ_1K, SZ_2M } },
		/* These drivers are not known to honour a larger page size. */
		{ &adapter_bnxt_re, { SZ_4K, SZ_4K, 0 } },
		{ &adapter_unknown, { SZ_4K, SZ_4K, 0 } },
	};
	struct memory *mems[ARRAY_SIZE(orders)];
	unsigned int i, j;

	for (j = 0; j < ARRAY_SIZE(orders); j++)
		mems[j] = memory_pages(t, RUNS, orders[j]);
	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		struct testbed *bed = testbed_new(t, rows[i].model);

		for (j = 0; j < ARRAY_SIZE(orders); j++) {
			ktest_note(t, "%s, order %u", rows[i].model->name,
				   orders[j]);
			assert_page_size(bed, mems[j], RW,
					 rows[i].page_sizes[j]);
		}
		testbed_end(bed);
	}
}

KTEST(the_iova_bounds_the_page_size)
{
	static const u64 rows[][2] = {
		{ SZ_1G + SZ_2M, SZ_2M },
		{ SZ_1G + SZ_64K, SZ_64K },
		{ SZ_1G + SZ_8K, SZ_8K },
		{ SZ_1G + SZ_4K, SZ_4K },
	};
	struct memory *mem = memory_pages(t, RUNS, 9);
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_region_attr attr = {
		.access = ACCESS_RW,
		.flags = RDMAREG_REGION_CREATE_IOVA,
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		ktest_note(t, "iova %#llx", rows[i][0]);
		attr.iova = rows[i][0] + EDGE;
		assert_page_size(bed, mem, &attr, rows[i][1]);
	}
}

KTEST(it_stays_pinned_while_the_adapter_keeps_a_key)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct memory *mem = memory_user(t, 2);
	struct rdmareg_arena *arena = arena_over(t, bed->client, mem);
	struct rdmareg_region_info info =
		region_info(cut_from(t, arena, bed->domain, 0, 128));
	struct rdmareg_error err = {};

	bed->adapter->dereg_refusals = UINT_MAX;
	ASSERT_FAILS(rdmareg_arena_revoke(arena, &err), EBUSY, DEVICE_FAILED);
	ASSERT_EQ(pinned_pages(), 2);
	assert_key_reaches(bed, info.rkey, info.iova, mem->bytes, 128);

	bed->adapter->dereg_refusals = 0;
	ASSERT_EQ(rdmareg_arena_revoke(arena, NULL), 0);
	ASSERT_EQ(pinned_pages(), 0);
	assert_key_refused(bed, info.rkey, info.iova, mem->bytes);
}
