// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An adapter whose largest usable MR page, of 1 KiB, is below PAGE_SIZE. */
#include "../testbed.h"

#define LIMIT (512 * SZ_1K)

static const size_t offsets[] = { 0, 1, 1023, 1024, 3000, 4095 };

static struct testbed *small_testbed(struct ktest *t)
{
	return testbed_new(t, &adapter_irdma_small_pages);
}

KTEST(the_limits_scale)
{
	struct testbed *bed = small_testbed(t);
	struct memory *mem = memory_pages(t, 129, 0);
	struct rdmareg_error err;

	ASSERT_EQ(device_info(bed).max_fast_length, LIMIT);
	ASSERT_EQ(device_info(bed).max_user_length, LIMIT);
	assert_region_reaches(bed,
			      KEEP(region,
				   rdmareg_region_create(bed->domain,
							 mem->bytes, LIMIT, RW,
							 NULL)),
			      mem->bytes);
	ASSERT_FAILS(rdmareg_region_create(bed->domain, mem->bytes + 1, LIMIT,
					   RW, &err),
		     EMSGSIZE, TOO_LARGE);
}

KTEST(regions_start_anywhere)
{
	struct testbed *bed = small_testbed(t);
	struct memory *kernel = memory_pages(t, 4, 0),
		      *user = memory_user(t, 4);
	struct rdmareg_region_attr chosen = {
		.access = ACCESS_RW,
		.flags = RDMAREG_REGION_CREATE_IOVA,
	};
	struct rdmareg_region *region;
	size_t i, at;

	for (i = 0; i < ARRAY_SIZE(offsets); i++) {
		at = offsets[i];
		ktest_note(t, "offset %zu", at);
		region = KEEP(region, rdmareg_region_create(bed->domain,
							    kernel->bytes + at,
							    9000, RW, NULL));
		assert_region_reaches(bed, region, kernel->bytes + at);
		chosen.iova = SZ_1G + at;
		region = KEEP(region,
			      rdmareg_region_create_user(bed->domain,
							 user->user + at,
							 1 + 2000 * i, &chosen,
							 NULL));
		assert_region_reaches(bed, region, user->bytes + at);
	}
}

KTEST(windows_start_anywhere)
{
	struct testbed *bed = small_testbed(t);
	struct memory *mem = memory_pages(t, 4, 0);
	struct rdmareg_region *parent =
		region_over(t, bed->domain, mem,
			    ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(offsets); i++) {
		ktest_note(t, "offset %zu", offsets[i]);
		assert_region_reaches(bed,
				      testbed_window(bed, parent, offsets[i],
						     1 + 2000 * i),
				      mem->bytes + offsets[i]);
	}
}

KTEST(a_pool_takes_all_that_its_limits_allow)
{
	static const struct rdmareg_pool_attr attrs[] = {
		{ .mrs = 1 },
		{ .mrs = 1, .mr_length = 2 * PAGE_SIZE },
		{ .mrs = 3, .mr_length = 2 * PAGE_SIZE, .max_keys = 3 },
	};
	struct testbed *bed = small_testbed(t);
	struct memory *mem = memory_pages(t, 130, 0);
	struct ib_qp *qp = testbed_qp(bed);
	struct rdmareg_pool_limits limits;
	struct rdmareg_pool *pool;
	size_t i, j;

	for (i = 0; i < ARRAY_SIZE(attrs); i++) {
		pool = testbed_pool(bed, attrs[i]);
		rdmareg_pool_limits(pool, &limits);
		ktest_note(t, "pool %zu", i);
		ASSERT(limits.max_length >=
		       (attrs[i].mr_length ?: LIMIT - PAGE_SIZE) *
			       limits.max_keys);
		ASSERT(limits.max_segments > limits.max_length / PAGE_SIZE);
		for (j = 0; j < ARRAY_SIZE(offsets); j++) {
			ktest_note(t, "pool %zu, offset %zu", i, offsets[j]);
			assert_pool_works(bed, pool, qp, mem, offsets[j],
					  limits.max_length);
		}
	}
}

KTEST(a_span_serves_every_io_up_to_max_io)
{
	struct testbed *bed = small_testbed(t);
	struct memory *mem = memory_pages(t, 100, 2);
	struct rdmareg_pool *pool =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 1 });
	struct rdmareg_span_info info;
	size_t offset;

	rdmareg_span_query(testbed_span(bed, mem,
					SPAN_ATTR(.access = ACCESS_RW)),
			   &info);
	ASSERT_EQ(info.max_io, LIMIT / 2);
	ASSERT(info.keys > 1);
	for (offset = SZ_64K - 1; offset + info.max_io <= mem->size;
	     offset += SZ_64K)
		assert_span_serves(bed, pool, mem, offset, info.max_io);
}
