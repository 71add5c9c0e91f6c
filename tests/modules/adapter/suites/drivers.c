// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the module makes of each driver's limits and habits. */
#include "../testbed.h"

#define ATOMICS RDMAREG_DEVICE_ATOMICS
#define USER_MR RDMAREG_DEVICE_USER_MR
#define MLX5_FLAGS (ATOMICS | USER_MR | RDMAREG_DEVICE_ON_DEMAND)
#define ROCE RDMAREG_TRANSPORT_ROCE

static const struct expectation {
	const struct adapter_model *model;
	enum rdmareg_transport transport;
	u32 flags;
	u64 max_fast;
	bool pools;
} expectations[] = {
	{ &adapter_mlx5, ROCE, MLX5_FLAGS, SZ_256M, true },
	{ &adapter_mlx5_ib, RDMAREG_TRANSPORT_IB, MLX5_FLAGS, SZ_256M, true },
	{ &adapter_irdma, ROCE, 0, SZ_2M, true },
	{ &adapter_irdma_iwarp, RDMAREG_TRANSPORT_IWARP,
	  RDMAREG_DEVICE_NEEDS_QP, SZ_2M, true },
	{ &adapter_bnxt_re, ROCE, ATOMICS | USER_MR, SZ_2M, true },
	{ &adapter_hns, ROCE, ATOMICS, SZ_2M, false },
	{ &adapter_unknown, ROCE, 0, SZ_1M, true },
	{},
};

KTEST(each_adapter_is_described)
{
	const struct expectation *e;

	for (e = expectations; e->model; e++) {
		struct testbed *bed = testbed_new(t, e->model);
		struct rdmareg_device_info info = device_info(bed);

		ASSERT_EQ(info.transport, e->transport);
		ASSERT_EQ(info.flags, e->flags);
		ASSERT_EQ(info.max_fast_length, e->max_fast);
		ASSERT_EQ(info.max_user_length,
			  e->flags & USER_MR ? (u64)UINT_MAX << PAGE_SHIFT :
					       e->max_fast);
		testbed_end(bed);
	}
}

static void check_and_put(struct testbed *bed, struct rdmareg_region *region,
			  u8 *bytes)
{
	struct rdmareg_region_info info = region_info(region);

	assert_region_reaches(bed, region, bytes);
	ktest_undo(bed->t, region);
	assert_key_refused(bed, info.rkey, info.iova, bytes);
}

KTEST(regions_and_windows_work_on_each_adapter)
{
	struct memory *kernel = memory_pages(t, 3, 0),
		      *user = memory_user(t, 3);
	const struct expectation *e;

	for (e = expectations; e->model; e++) {
		struct testbed *bed = testbed_new(t, e->model);
		struct rdmareg_region_attr attr = { .access = ACCESS_RW };
		struct rdmareg_region *region, *window;

		if (e->flags & RDMAREG_DEVICE_NEEDS_QP)
			attr.qp = testbed_qp(bed);
		region = KEEP(region,
			      rdmareg_region_create_user(bed->domain,
							 user->user + 5, 9000,
							 &attr, NULL));
		ASSERT_EQ(!(region_info(region).state & RDMAREG_REGION_FAST),
			  !!(e->flags & USER_MR));
		check_and_put(bed, region, user->bytes + 5);

		attr.access |= RDMAREG_ACCESS_MW_BIND;
		region = KEEP(region, rdmareg_region_create(bed->domain,
							    kernel->bytes + 5,
							    9000, &attr, NULL));
		attr.access = ACCESS_RW;
		window = KEEP(region, rdmareg_window_create(region, 4000, 200,
							    &attr, NULL));
		check_and_put(bed, window, kernel->bytes + 4005);
		check_and_put(bed, region, kernel->bytes + 5);
		if (attr.qp)
			ktest_undo(t, attr.qp);
		testbed_end(bed);
	}
}

KTEST(pools_work_or_are_refused_on_each_adapter)
{
	struct rdmareg_pool_attr attr = { .mrs = 2 };
	struct memory *mem = memory_pages(t, 3, 0);
	const struct expectation *e;
	struct rdmareg_error err;
	int i;

	for (e = expectations; e->model; e++) {
		struct testbed *bed = testbed_new(t, e->model);
		struct ib_qp *qp = testbed_qp(bed);
		struct rdmareg_pool *pool;

		if (e->pools) {
			pool = testbed_pool(bed, attr);
			for (i = 0; i < 5; i++)
				assert_pool_works(bed, pool, qp, mem, i, 9000);
			ktest_undo(t, pool);
		} else {
			ASSERT_FAILS(testbed_try_pool(bed, attr, &err),
				     EOPNOTSUPP, DEVICE_UNABLE);
		}
		ktest_undo(t, qp);
		testbed_end(bed);
	}
}

KTEST(a_key_has_only_its_rights_and_only_in_its_domain)
{
	struct testbed *bed = testbed_new(t, &adapter_bnxt_re);
	struct ib_pd *other = rdmareg_domain_pd(testbed_domain(bed));
	struct memory *mems[] = { memory_kmalloc(t, 100), memory_user(t, 1) };
	struct ib_pd *pd = rdmareg_domain_pd(bed->domain);
	struct rdmareg_region_info info;
	u8 byte;
	int i;

	for (i = 0; i < ARRAY_SIZE(mems); i++) {
		info = region_info(region_over(t, bed->domain, mems[i],
					       RDMAREG_ACCESS_REMOTE_READ));
		ASSERT_EQ(adapter_peer(pd, IB_ACCESS_REMOTE_READ, info.rkey,
				       info.iova, &byte, 1),
			  IB_WC_SUCCESS);
		ASSERT_EQ(byte, mems[i]->bytes[0]);
		ASSERT_EQ(adapter_peer(pd, IB_ACCESS_REMOTE_WRITE, info.rkey,
				       info.iova, &byte, 1),
			  IB_WC_REM_ACCESS_ERR);
		ASSERT_EQ(adapter_peer(other, IB_ACCESS_REMOTE_READ, info.rkey,
				       info.iova, &byte, 1),
			  IB_WC_REM_ACCESS_ERR);

		info = region_info(region_over(t, bed->domain, mems[i],
					       RDMAREG_ACCESS_LOCAL_WRITE));
		ASSERT(info.lkey);
		assert_key_refused(bed, info.lkey, info.iova, mems[i]->bytes);
	}
}

KTEST(only_known_drivers_register_user_memory)
{
	static const struct {
		enum rdma_driver_id id;
		bool asked;
	} drivers[] = {
		{ RDMA_DRIVER_CXGB4, true },	  { RDMA_DRIVER_ERDMA, true },
		{ RDMA_DRIVER_HFI1, true },	  { RDMA_DRIVER_MLX4, true },
		{ RDMA_DRIVER_OCRDMA, true },	  { RDMA_DRIVER_QEDR, true },
		{ RDMA_DRIVER_QIB, true },	  { RDMA_DRIVER_MTHCA, false },
		{ RDMA_DRIVER_VMW_PVRDMA, true },
	};
	struct memory *mem = memory_user(t, 1);
	struct adapter_model model = adapter_unknown;
	struct rdmareg_region *region;
	struct testbed *bed;
	int i;

	model.page_sizes = PAGE_SIZE;
	for (i = 0; i < ARRAY_SIZE(drivers); i++) {
		model.driver_id = drivers[i].id;
		model.habits = drivers[i].asked ? ADAPTER_USER_MR : 0;
		bed = testbed_new(t, &model);
		ktest_note(t, "driver %d", model.driver_id);
		region = region_over(t, bed->domain, mem, ACCESS_RW);
		ASSERT_EQ(!(region_info(region).state & RDMAREG_REGION_FAST),
			  drivers[i].asked);
		check_and_put(bed, region, mem->bytes);
		testbed_end(bed);
	}
}

KTEST(mlx4_is_not_asked_for_a_user_mr_with_another_iova)
{
	struct memory *mem = memory_user(t, 1);
	struct adapter_model model = adapter_unknown;
	struct rdmareg_region *region;
	struct testbed *bed;

	model.page_sizes = PAGE_SIZE;
	model.driver_id = RDMA_DRIVER_MLX4;
	model.habits = ADAPTER_USER_MR;
	bed = testbed_new(t, &model);
	region = region_over(t, bed->domain, mem,
			     ACCESS_RW | RDMAREG_ACCESS_ZERO_BASED);
	ASSERT(region_info(region).state & RDMAREG_REGION_FAST);
	ASSERT_EQ(region_info(region).iova, 0);
	check_and_put(bed, region, mem->bytes);
	testbed_end(bed);
}

static void assert_no_fast_registration(struct ktest *t,
					const struct adapter_model *model)
{
	struct testbed *bed = testbed_new(t, model);
	struct rdmareg_pool_attr pool = { .mrs = 1 };
	struct memory *mem = memory_user(t, 1);
	struct rdmareg_error err;

	ASSERT_EQ(device_info(bed).max_fast_length, 0);
	ASSERT_FAILS(rdmareg_region_create(bed->domain, mem->bytes, 100, RW,
					   &err),
		     EOPNOTSUPP, DEVICE_UNABLE);
	ASSERT_FAILS(rdmareg_region_create_user(bed->domain, mem->user, 100, RW,
						&err),
		     EOPNOTSUPP, DEVICE_UNABLE);
	ASSERT_FAILS(testbed_try_pool(bed, pool, &err), EOPNOTSUPP,
		     DEVICE_UNABLE);
	ASSERT_FAILS(rdmareg_span_create(bed->domain, mem->pages, 1,
					 SPAN_ATTR(.access = ACCESS_RW), &err),
		     EOPNOTSUPP, DEVICE_UNABLE);
	testbed_end(bed);
}

KTEST(an_adapter_without_fast_registration_is_refused)
{
	struct adapter_model model = adapter_unknown;

	assert_no_fast_registration(t, &adapter_hip08);
	model.name = "no alloc_mr()";
	model.habits = ADAPTER_NO_ALLOC_MR;
	assert_no_fast_registration(t, &model);
	model.name = "only pages above PAGE_SIZE";
	model.habits = 0;
	model.page_sizes = SZ_2M;
	assert_no_fast_registration(t, &model);
}

KTEST(the_smallest_limit_of_an_adapter_holds)
{
	struct adapter_model model = adapter_mlx5;
	struct memory *mem = memory_user(t, 5);
	struct rdmareg_error err;
	struct testbed *bed;

	model.fast_pages = U32_MAX;
	bed = testbed_new(t, &model);
	ASSERT_EQ(device_info(bed).max_fast_length, SZ_2G);
	testbed_end(bed);

	model.max_mr_size = 4 * PAGE_SIZE;
	bed = testbed_new(t, &model);
	ASSERT_EQ(device_info(bed).max_fast_length, 4 * PAGE_SIZE);
	ASSERT_FAILS(rdmareg_region_create_user(bed->domain, mem->user,
						mem->size, RW, &err),
		     EMSGSIZE, TOO_LARGE);
}

/* Only rxe means "full" by EINVAL. */
KTEST(a_full_adapter_is_told_from_a_failing_one)
{
	struct adapter_model model = adapter_unknown;
	struct memory *mem = memory_kmalloc(t, 100);
	struct rdmareg_region *region;
	struct rdmareg_error err;
	struct testbed *bed;

	model.max_mr = 1;
	model.full_error = -ENOSPC;
	bed = testbed_new(t, &model);
	region = region_over(t, bed->domain, mem, ACCESS_RW);
	ASSERT_FAILS(rdmareg_region_create(bed->domain, mem->bytes, 100, RW,
					   &err),
		     ENOSPC, DEVICE_FULL);
	bed->adapter->model.full_error = -EINVAL;
	ASSERT_FAILS(rdmareg_region_create(bed->domain, mem->bytes, 100, RW,
					   &err),
		     EINVAL, DEVICE_FAILED);
	assert_region_reaches(bed, region, mem->bytes);
}

KTEST(irdma_stops_at_512_pages)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct rdmareg_pool_attr pool = { .mrs = 1, .mr_length = SZ_2M };
	struct memory *mem = memory_pages(t, 33, 4);
	struct rdmareg_error err;

	assert_region_reaches(bed,
			      KEEP(region,
				   rdmareg_region_create(bed->domain,
							 mem->bytes, SZ_2M, RW,
							 NULL)),
			      mem->bytes);
	ASSERT_FAILS(rdmareg_region_create(bed->domain, mem->bytes + 1, SZ_2M,
					   RW, &err),
		     EMSGSIZE, TOO_LARGE);
	ASSERT_FAILS(testbed_try_pool(bed, pool, &err), EMSGSIZE, TOO_LARGE);
	testbed_span(bed, mem, SPAN_ATTR(.access = ACCESS_RW));
	ASSERT_EQ(bed->adapter->largest_mr, 512);
}

KTEST(irdma_has_no_atomics_and_no_on_demand_paging)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct memory *mem = memory_user(t, 1);
	struct rdmareg_error err;

	ASSERT_FAILS(rdmareg_region_create_user(bed->domain, mem->user, 8,
						RIGHTS(ACCESS_ALL), &err),
		     EOPNOTSUPP, NO_ATOMICS);
	ASSERT_FAILS(rdmareg_region_create_user(bed->domain, mem->user, 8,
						RIGHTS(RDMAREG_ACCESS_ON_DEMAND),
						&err),
		     EOPNOTSUPP, NO_ON_DEMAND);
}

static struct rdmareg_dgram *try_dgram(struct testbed *bed,
				       struct rdmareg_error *err)
{
	struct rdmareg_dgram *dgram = rdmareg_dgram_create(bed->domain, NULL,
							   err);

	return IS_ERR(dgram) ? dgram : keep_dgram(bed->t, dgram);
}

KTEST(iwarp_has_no_private_qp_no_addresses_and_no_dgrams)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma_iwarp);
	struct rdmareg_address_attr attr = { .dlid = 1 };
	struct memory *mem = memory_kmalloc(t, 100);
	struct rdmareg_error err;

	ASSERT_FAILS(rdmareg_region_create(bed->domain, mem->bytes, 100, RW,
					   &err),
		     EOPNOTSUPP, NEEDS_QP);
	ASSERT_FAILS(rdmareg_address_create(bed->domain, &attr, WAIT, &err),
		     EOPNOTSUPP, DEVICE_UNABLE);
	ASSERT_FAILS(try_dgram(bed, &err), EOPNOTSUPP, DEVICE_UNABLE);
}

KTEST(a_port_of_another_protocol_has_no_dgrams)
{
	struct adapter_model model = adapter_unknown;
	struct rdmareg_error err;
	struct testbed *bed;

	model.port_caps = RDMA_CORE_CAP_PROT_RAW_PACKET;
	bed = testbed_new(t, &model);
	ASSERT_EQ(device_info(bed).transport, RDMAREG_TRANSPORT_OTHER);
	ASSERT_FAILS(try_dgram(bed, &err), EOPNOTSUPP, DEVICE_UNABLE);
}

/* The list is longer than one MR, so the driver fills the first to its end. */
KTEST(bnxt_re_never_fills_an_mr_past_its_array)
{
	struct testbed *bed = testbed_new(t, &adapter_bnxt_re);
	struct memory *mem = memory_pages(t, 12, 0);
	struct ib_qp *qp = testbed_qp(bed);
	struct rdmareg_pool_attr attr = {
		.mrs = 3,
		.mr_length = 4 * PAGE_SIZE,
		.max_keys = 3,
	};

	assert_pool_works(bed, testbed_pool(bed, attr), qp, mem, 0, mem->size);
}

/* bnxt_re gives every QP remote rights, so the number must not be guessable. */
KTEST(the_private_qp_expects_a_random_sequence_number)
{
	struct testbed *bed = testbed_new(t, &adapter_bnxt_re);
	struct memory *mem = memory_kmalloc(t, 100);
	u32 psn[3];
	int i;

	for (i = 0; i < ARRAY_SIZE(psn); i++) {
		region_over(t, testbed_domain(bed), mem, ACCESS_RW);
		psn[i] = bed->adapter->last_rtr.rq_psn;
	}
	ASSERT(psn[1] - psn[0] != psn[2] - psn[1]);
}

/* On rxe the endpoint waits for the flush instead. */
KTEST(an_access_error_ends_an_endpoint_at_once)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_dgram *dgram =
		KEEP(dgram, rdmareg_dgram_create(bed->domain, NULL, NULL));
	struct rdmareg_endpoint_info info;

	rdmareg_dgram_query(dgram, &info);
	ASSERT_EQ(info.ended, RDMAREG_CAUSE_NONE);
	adapter_qp_event(bed->adapter, info.qpn, IB_EVENT_QP_ACCESS_ERR);
	rdmareg_dgram_query(dgram, &info);
	ASSERT_EQ(info.ended, RDMAREG_CAUSE_ENDED);
}
