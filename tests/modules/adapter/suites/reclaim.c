// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * mlx5 allocates with GFP_KERNEL for each firmware command. A storage driver
 * recovers while its disk is stopped, so the module must call those verbs in a
 * NOIO scope, or reclaim could wait for that disk.
 */
#include "../testbed.h"

/* Runs @step, which must call at least one verb, and each in a NOIO scope. */
#define ASSERT_NOIO(bed, step)                                          \
	do {                                                            \
		const char *verb__;                                     \
		adapter_take_commands((bed)->adapter, &verb__);         \
		step;                                                   \
		ASSERT(adapter_take_commands((bed)->adapter, &verb__)); \
		ktest_assert(t, !verb__, KTEST_HERE, "%s() may do I/O", \
			     verb__);                                   \
		ASSERT(!(current->flags & PF_MEMALLOC_NOIO));           \
	} while (0)

static const struct rdmareg_pool_attr two_mrs = { .mrs = 2 };

KTEST(making_and_growing_a_pool)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_pool *pool;

	ASSERT_NOIO(bed, pool = testbed_pool(bed, two_mrs));
	ASSERT_NOIO(bed, ASSERT_EQ(rdmareg_pool_grow(pool, 2, NULL), 0));
}

KTEST(undoing_a_pool_that_the_adapter_had_no_room_for)
{
	struct adapter_model model = adapter_mlx5;
	struct rdmareg_pool *pool;
	struct testbed *bed;

	model.max_mr = 3;
	bed = testbed_new(t, &model);
	pool = testbed_pool(bed, two_mrs);
	ASSERT_NOIO(bed, ASSERT(rdmareg_pool_grow(pool, 2, NULL) < 0));
	ASSERT_NOIO(bed, ASSERT(IS_ERR(testbed_try_pool(bed, two_mrs, NULL))));
}

KTEST(fencing_and_destroying_a_pool)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_pool *pool = testbed_pool(bed, two_mrs);

	ASSERT_NOIO(bed, ASSERT_EQ(rdmareg_pool_fence(pool), 0));
	pool = testbed_pool(bed, two_mrs);
	ASSERT_NOIO(bed, ktest_undo(t, pool));
}

KTEST(revoking_a_domain_with_a_posted_io)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct test_io *io = testbed_io(bed, memory_pages(t, 1, 0), 0, 100);
	struct ib_qp *qp = testbed_qp(bed);

	testbed_post(bed, testbed_pool(bed, two_mrs), io, qp);
	ASSERT_NOIO(bed,
		    ASSERT_EQ(rdmareg_domain_revoke(bed->domain, NULL), 0));
	ASSERT_EQ(rdmareg_io_release(&io->io), 0);
}

static void quarantine_and_refill(struct testbed *bed, struct test_io *io,
				  struct ib_qp *qp)
{
	struct ktest *t = bed->t;

	ASSERT_EQ(testbed_finish(bed, io, qp), -ECANCELED);
	ASSERT_SOON(atomic_read(&bed->adapter->mrs) == two_mrs.mrs);
}

KTEST(quarantining_and_refilling)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct test_io *io = testbed_io(bed, memory_pages(t, 1, 0), 0, 100);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct ib_qp *qp = testbed_qp(bed);

	testbed_post(bed, testbed_pool(bed, two_mrs), io, qp);
	ASSERT_EQ(ib_modify_qp(qp, &attr, IB_QP_STATE), 0);
	ASSERT_NOIO(bed, quarantine_and_refill(bed, io, qp));
}

static void put_and_wait(struct testbed *bed, struct rdmareg_region *region)
{
	struct ktest *t = bed->t;

	ktest_forget(t, region);
	rdmareg_region_put_async(region);
	ASSERT_SOON(!atomic_read(&bed->adapter->mrs));
}

static void expire(struct ktest *t, struct rdmareg_region *region)
{
	ASSERT_EQ(rdmareg_region_set_deadline(region, 1, NULL), 0);
	ASSERT_SOON(region_info(region).state & RDMAREG_REGION_REVOKED);
}

KTEST(ending_a_region)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct memory *mems[] = { memory_kmalloc(t, 100), memory_user(t, 1) };
	struct rdmareg_region *region;
	int i;

	for (i = 0; i < ARRAY_SIZE(mems); i++) {
		region = region_over(t, bed->domain, mems[i], ACCESS_RW);
		ASSERT_NOIO(bed, ktest_undo(t, region));
		region = region_over(t, bed->domain, mems[i], ACCESS_RW);
		ASSERT_NOIO(bed, put_and_wait(bed, region));
		region = region_over(t, bed->domain, mems[i], ACCESS_RW);
		ASSERT_NOIO(bed, ASSERT_EQ(revoke_job(region), 0));
		region = region_over(t, bed->domain, mems[i], ACCESS_RW);
		ASSERT_NOIO(bed, expire(t, region));
	}
}

KTEST(ending_a_window)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_region *window, *parent;

	parent = region_over(t, bed->domain, memory_kmalloc(t, 100),
			     ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
	window = testbed_window(bed, parent, 0, 10);
	ASSERT_NOIO(bed, ktest_undo(t, window));
	window = testbed_window(bed, parent, 0, 10);
	ASSERT_NOIO(bed, ASSERT_EQ(revoke_job(window), 0));
	testbed_window(bed, parent, 0, 10);
	ASSERT_NOIO(bed, ASSERT_EQ(revoke_job(parent), 0));
}

KTEST(ending_a_span)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct memory *mem = memory_pages(t, 4, 0);
	struct rdmareg_span *span;

	span = testbed_span(bed, mem, SPAN_ATTR(.access = ACCESS_RW));
	ASSERT_NOIO(bed, ktest_undo(t, span));
	testbed_span(bed, mem, SPAN_ATTR(.access = ACCESS_RW));
	ASSERT_NOIO(bed,
		    ASSERT_EQ(rdmareg_domain_revoke(bed->domain, NULL), 0));
}

static struct rdmareg_address *address_new(struct ktest *t,
					   struct rdmareg_domain *domain)
{
	struct rdmareg_address_attr attr = { .dlid = 7 };

	return KEEP(address, rdmareg_address_create(domain, &attr, WAIT, NULL));
}

static void undo_and_wait(struct ktest *t, void *object, atomic_t *count,
			  int left)
{
	ktest_undo(t, object);
	ASSERT_SOON(atomic_read(count) == left);
}

/* It has a private QP and an idle address to destroy, as well as its PD. */
KTEST(putting_a_domain)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct rdmareg_domain *domain = testbed_domain(bed);

	ktest_undo(t,
		   region_over(t, domain, memory_kmalloc(t, 100), ACCESS_RW));
	ktest_undo(t, address_new(t, domain));
	ASSERT_NOIO(bed, undo_and_wait(t, domain, &bed->adapter->pds, 1));
}

/* A stale address is not kept for reuse. */
KTEST(putting_an_address)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct rdmareg_address *address = address_new(t, bed->domain);
	struct ib_event event = {
		.device = &bed->adapter->ibdev,
		.element.port_num = 1,
		.event = IB_EVENT_LID_CHANGE,
	};

	ib_dispatch_event(&event);
	ASSERT_SOON(rdmareg_address_stale(address));
	ASSERT_NOIO(bed, undo_and_wait(t, address, &bed->adapter->ahs, 0));
}

KTEST(ending_a_dgram)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5_ib);
	struct rdmareg_dgram *dgram =
		KEEP(dgram, rdmareg_dgram_create(bed->domain, NULL, NULL));

	ASSERT_NOIO(bed, rdmareg_dgram_shutdown(dgram));
	ASSERT_NOIO(bed, ktest_undo(t, dgram));
	dgram = KEEP(dgram, rdmareg_dgram_create(bed->domain, NULL, NULL));
	ASSERT_NOIO(bed, ktest_undo(t, dgram));
}
