// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mlx5's relaxed ordering, its on-demand paging and its large MRs. */
#include <linux/mman.h>
#include <linux/uaccess.h>

#include "../testbed.h"

#define ON_DEMAND (ACCESS_RW | RDMAREG_ACCESS_ON_DEMAND)
#define HUGETLB (ON_DEMAND | RDMAREG_ACCESS_HUGETLB)

static bool is_relaxed(struct rdmareg_region *region)
{
	return region_info(region).access & RDMAREG_ACCESS_RELAXED_ORDERING;
}

KTEST(fast_registered_keys_report_relaxed_ordering)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct memory *kernel = memory_kmalloc(t, 100),
		      *user = memory_user(t, 1);
	struct rdmareg_region *region;
	struct rdmareg_token token;

	ASSERT(!is_relaxed(region_over(t, bed->domain, user, ACCESS_RW)));
	region = region_over(t, bed->domain, kernel, ACCESS_RW);
	ASSERT(is_relaxed(region));
	ASSERT_EQ(rdmareg_region_token(region, &token, NULL), 0);
	assert_key_reaches(bed, token.rkey, token.iova, kernel->bytes,
			   token.length);
	region = region_over(t, bed->domain, user,
			     ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
	ASSERT(is_relaxed(region));
	ASSERT(is_relaxed(testbed_window(bed, region, 0, 10)));
}

KTEST(other_drivers_keep_the_order)
{
	struct testbed *bed = testbed_new(t, &adapter_bnxt_re);

	ASSERT(!is_relaxed(region_over(t, bed->domain, memory_kmalloc(t, 100),
				       ACCESS_RW)));
}

KTEST(an_on_demand_region_is_charged_for_its_pages)
{
	testbed_new(t, &adapter_mlx5);
	ktest_action(t, "exceed-user-kmem");
}

KTEST(on_demand_paging_is_only_for_user_memory_on_mlx5)
{
	struct adapter_model model = adapter_bnxt_re;
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct memory *mem = memory_user(t, 1);
	struct rdmareg_error err;

	ASSERT_FAILS(rdmareg_region_create(bed->domain, mem->bytes, 100,
					   RIGHTS(ON_DEMAND), &err),
		     EOPNOTSUPP, NO_ON_DEMAND);
	testbed_end(bed);

	model.habits |= ADAPTER_ON_DEMAND;
	bed = testbed_new(t, &model);
	ASSERT_FAILS(rdmareg_region_create_user(bed->domain, mem->user, 100,
						RIGHTS(ON_DEMAND), &err),
		     EOPNOTSUPP, NO_ON_DEMAND);
}

/* The driver goes by the flag alone, so ordinary pages do here. */
static u8 __user *huge_page_new(struct ktest *t)
{
	unsigned long addr = vm_mmap(NULL, 0, 3 * HPAGE_SIZE,
				     PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, 0);

	ASSERT(!IS_ERR_VALUE(addr));
	return (u8 __user *)ALIGN(addr, HPAGE_SIZE);
}

static void assert_lands_at(struct testbed *bed, u8 __user *addr,
			    const struct rdmareg_region_attr *attr)
{
	struct ktest *t = bed->t;
	struct rdmareg_region *region =
		KEEP(region, rdmareg_region_create_user(bed->domain, addr,
							PAGE_SIZE, attr, NULL));
	u8 sent[32], seen[32];

	fill_pattern(sent, sizeof(sent));
	ASSERT_EQ(adapter_peer(rdmareg_domain_pd(bed->domain),
			       IB_ACCESS_REMOTE_WRITE,
			       rdmareg_region_rkey(region),
			       rdmareg_region_iova(region), sent, sizeof(sent)),
		  IB_WC_SUCCESS);
	ASSERT_EQ(copy_from_user(seen, addr, sizeof(seen)), 0);
	ASSERT_BYTES(seen, sent, sizeof(sent));
}

KTEST(hugetlb_needs_an_iova_with_the_same_offset_in_the_huge_page)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	u8 __user *addr = huge_page_new(t) + 3 * PAGE_SIZE;
	struct rdmareg_region_attr attr = {
		.access = HUGETLB,
		.flags = RDMAREG_REGION_CREATE_IOVA,
		.iova = SZ_1G + 3 * PAGE_SIZE,
	};
	struct rdmareg_error err;

	assert_lands_at(bed, addr, RIGHTS(HUGETLB));
	assert_lands_at(bed, addr, &attr);
	attr.iova += PAGE_SIZE;
	ASSERT_FAILS(rdmareg_region_create_user(bed->domain, addr, PAGE_SIZE,
						&attr, &err),
		     EINVAL, IOVA_OFFSET);
	attr.access = ON_DEMAND;
	assert_lands_at(bed, addr, &attr);
}

KTEST(zero_based_hugetlb_needs_the_start_of_a_huge_page)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	u8 __user *addr = huge_page_new(t);
	struct rdmareg_region_attr attr = {
		.access = HUGETLB | RDMAREG_ACCESS_ZERO_BASED,
	};
	struct rdmareg_error err;

	assert_lands_at(bed, addr, &attr);
	ASSERT_FAILS(rdmareg_region_create_user(bed->domain, addr + PAGE_SIZE,
						PAGE_SIZE, &attr, &err),
		     EINVAL, ZERO_BASED);
	attr.access &= ~RDMAREG_ACCESS_HUGETLB;
	assert_lands_at(bed, addr + PAGE_SIZE, &attr);
}

static void check_span(struct ktest *t, unsigned int max_io, u32 most_pages)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	/* No two are contiguous, so the MRs get no larger pages. */
	struct memory *mem = memory_pages(t, 4096, 0);
	struct rdmareg_pool *pool =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 1 });
	struct rdmareg_span_info info;
	size_t offset;

	rdmareg_span_query(testbed_span(bed, mem,
					SPAN_ATTR(.access = ACCESS_RW,
						  .max_io = max_io)),
			   &info);
	ASSERT_EQ(bed->adapter->largest_mr, most_pages);
	ASSERT_EQ(info.max_io, max_io ?: SZ_1M);
	/* Each of these starts just before a key might. */
	for (offset = SZ_1M - 1; offset + info.max_io <= mem->size;
	     offset += SZ_1M)
		assert_span_serves(bed, pool, mem, offset, info.max_io);
}

KTEST(a_span_has_mrs_of_2048_pages)
{
	check_span(t, 0, 2048);
}

KTEST(a_span_has_mrs_of_twice_a_large_max_io)
{
	check_span(t, 6 * SZ_1M, 12 * SZ_1M / PAGE_SIZE);
}
