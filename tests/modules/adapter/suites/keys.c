// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A dead key stays dead on an adapter that gives keys out again at once. */
#include "../testbed.h"

/* For how many overlapping registrations a dead key is passed over. */
#define PASSED_OVER 4

static struct adapter_ban *bans_new(struct testbed *bed, unsigned int count)
{
	struct adapter_ban *bans = ktest_alloc(bed->t, count * sizeof(*bans));

	bed->adapter->bans = bans;
	bed->adapter->nbans = count;
	return bans;
}

static struct adapter_ban ban_of(struct rdmareg_region *region)
{
	struct rdmareg_region_info info = region_info(region);

	return (struct adapter_ban){ info.rkey, info.iova, info.length };
}

static struct rdmareg_region *user_region(struct testbed *bed,
					  struct memory *mem, size_t offset,
					  size_t length)
{
	struct ktest *t = bed->t;

	return KEEP(region,
		    rdmareg_region_create_user(bed->domain, mem->user + offset,
					       length, RW, NULL));
}

/* Without this habit, the other cases would pass whatever the module does. */
KTEST(the_mlx5_model_gives_the_last_freed_key_again)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	unsigned long addr = (unsigned long)memory_user(t, 1)->user;
	struct ib_pd *pd = rdmareg_domain_pd(bed->domain);
	struct ib_mr *mr;
	u32 keys[2];
	int i;

	for (i = 0; i < 2; i++) {
		mr = ASSERT_PTR(ib_reg_user_mr(pd, addr, PAGE_SIZE, addr,
					       IB_ACCESS_REMOTE_READ));
		keys[i] = mr->rkey;
		ASSERT_EQ(ib_dereg_mr(mr), 0);
	}
	ASSERT_EQ(keys[1], keys[0]);
}

enum ending {
	LAST_PUT,
	REVOKE,
	DEADLINE
};

static void end_region(struct ktest *t, struct rdmareg_region *region,
		       enum ending how)
{
	switch (how) {
	case LAST_PUT:
		ktest_undo(t, region);
		break;
	case REVOKE:
		ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
		break;
	case DEADLINE:
		ASSERT_EQ(rdmareg_region_set_deadline(region, 1, NULL), 0);
		ASSERT_SOON(region_info(region).state & RDMAREG_REGION_REVOKED);
		break;
	}
}

static void register_again_and_again(struct ktest *t, enum ending how,
				     size_t step)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct adapter_ban *bans = bans_new(bed, PASSED_OVER);
	struct memory *mem = memory_user(t, 4);
	int round, i;

	for (round = 0; round < 5 * PASSED_OVER; round++) {
		size_t offset = round % 3 * step;
		struct rdmareg_region *region = user_region(bed, mem, offset,
							    2 * PAGE_SIZE);
		struct adapter_ban ban = ban_of(region);

		ktest_note(t, "round %d", round);
		ASSERT(!(region_info(region).state & RDMAREG_REGION_FAST));
		assert_region_reaches(bed, region, mem->bytes + offset);
		for (i = 0; i < min(round, PASSED_OVER); i++)
			assert_key_refused(bed, bans[i].key,
					   (unsigned long)mem->user + 2 * step,
					   mem->bytes + 2 * step);
		ASSERT_TEXT(bed->adapter->complaint, "");
		/* No throwaway MR outlives the call. */
		ASSERT_EQ(atomic_read(&bed->adapter->mrs), 1);
		end_region(t, region, how);
		bans[round % PASSED_OVER] = ban;
	}
}

KTEST(a_key_that_was_put_does_not_return)
{
	register_again_and_again(t, LAST_PUT, 0);
}

KTEST(a_key_that_was_revoked_does_not_return)
{
	register_again_and_again(t, REVOKE, 0);
}

KTEST(a_key_that_expired_does_not_return)
{
	register_again_and_again(t, DEADLINE, 0);
}

KTEST(a_key_does_not_return_for_a_range_that_only_overlaps)
{
	register_again_and_again(t, LAST_PUT, PAGE_SIZE - 1);
}

KTEST(a_key_does_not_return_at_a_chosen_iova_of_another_buffer)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct adapter_ban *bans = bans_new(bed, PASSED_OVER);
	struct rdmareg_region *region;
	struct memory *mem;
	int round;

	for (round = 0; round < 2 * PASSED_OVER; round++) {
		mem = memory_user(t, 1);
		region = region_over(t, bed->domain, mem,
				     ACCESS_RW | RDMAREG_ACCESS_ZERO_BASED);
		assert_region_reaches(bed, region, mem->bytes);
		ASSERT_TEXT(bed->adapter->complaint, "");
		bans[round % PASSED_OVER] = ban_of(region);
		ktest_undo(t, region);
	}
}

KTEST(a_key_of_an_on_demand_region_does_not_return)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct adapter_ban *bans = bans_new(bed, PASSED_OVER);
	struct memory *mem = memory_user(t, 2);
	struct rdmareg_region *region;
	int round;

	for (round = 0; round < 2 * PASSED_OVER; round++) {
		region = region_over(t, bed->domain, mem,
				     ACCESS_RW | RDMAREG_ACCESS_ON_DEMAND);
		assert_region_reaches(bed, region, mem->bytes);
		ASSERT_TEXT(bed->adapter->complaint, "");
		bans[round % PASSED_OVER] = ban_of(region);
		ktest_undo(t, region);
	}
}

/* Each page has a region. They are put together, and come back in reverse. */
KTEST(no_key_of_a_batch_returns)
{
	enum {
		COUNT = 200
	};
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct adapter_ban *bans = bans_new(bed, COUNT * PASSED_OVER);
	struct rdmareg_region_request *requests =
		ktest_alloc(t, COUNT * sizeof(*requests));
	struct rdmareg_region **regions = ktest_alloc(t,
						      COUNT * sizeof(*regions));
	struct memory *mem = memory_user(t, COUNT);
	int round, i;

	for (round = 0; round <= PASSED_OVER; round++) {
		for (i = 0; i < COUNT; i++)
			requests[i] = (struct rdmareg_region_request){
				.user = mem->user +
					(round & 1 ? COUNT - 1 - i : i) *
						PAGE_SIZE,
				.length = PAGE_SIZE,
				.attr.access = ACCESS_RW,
			};
		ASSERT_EQ(rdmareg_region_create_batch(bed->domain, requests,
						      COUNT, regions, NULL),
			  0);
		for (i = 0; i < COUNT; i++)
			bans[round % PASSED_OVER * COUNT + i] =
				ban_of(regions[i]);
		rdmareg_region_put_batch(regions, COUNT);
		ASSERT_TEXT(bed->adapter->complaint, "");
	}
}

/* Every key that the adapter has cached is then a dead key of this buffer. */
KTEST(no_key_of_many_regions_over_one_buffer_returns)
{
	enum {
		COUNT = 300
	};
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct adapter_ban *bans = bans_new(bed, COUNT);
	struct memory *mem = memory_user(t, 1);
	struct rdmareg_region *region;
	int i;

	for (i = 0; i < COUNT; i++)
		bans[i] = ban_of(user_region(bed, mem, 0, PAGE_SIZE));
	ASSERT_EQ(rdmareg_domain_revoke(bed->domain, NULL), 0);
	for (i = 0; i < PASSED_OVER; i++) {
		region = user_region(bed, mem, 0, PAGE_SIZE);
		ASSERT_TEXT(bed->adapter->complaint, "");
		assert_region_reaches(bed, region, mem->bytes);
	}
}

/* The others are fast-registered, so the key stays first in the cache. */
KTEST(a_key_is_remembered_after_1023_others)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct adapter_ban *ban = bans_new(bed, 1);
	struct memory *mem = memory_user(t, 1), *other = memory_pages(t, 1, 0);
	struct rdmareg_region *region = user_region(bed, mem, 0, PAGE_SIZE);
	struct rdmareg_region_attr attr = {
		.access = ACCESS_RW,
		.flags = RDMAREG_REGION_CREATE_IOVA,
	};
	int i;

	*ban = ban_of(region);
	ktest_undo(t, region);
	for (i = 0; i < 1023; i++) {
		attr.iova = (i + 1) * PAGE_SIZE;
		rdmareg_region_put(ASSERT_PTR(rdmareg_region_create(bed->domain,
								    other->bytes,
								    PAGE_SIZE,
								    &attr,
								    NULL)));
	}
	region = user_region(bed, mem, 0, PAGE_SIZE);
	assert_key_refused(bed, ban->key, ban->iova, mem->bytes);
}

KTEST(passing_over_keys_needs_no_more_locked_memory)
{
	testbed_new(t, &adapter_mlx5);
	ktest_action(t, "register-near-memlock");
}

static void fast_register_255_times(struct ktest *t,
				    const struct adapter_model *model,
				    bool windows)
{
	struct testbed *bed = testbed_new(t, model);
	struct adapter_ban *bans = bans_new(bed, 256);
	struct memory *mem = memory_kmalloc(t, 64);
	struct rdmareg_region *region, *parent = NULL;
	int i;

	if (windows)
		parent = region_over(t, bed->domain, mem,
				     ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
	for (i = 0; i < 256; i++) {
		region = windows ? testbed_window(bed, parent, 0, mem->size) :
				   region_over(t, bed->domain, mem, ACCESS_RW);
		ASSERT_TEXT(bed->adapter->complaint, "");
		assert_key_reaches(bed, rdmareg_region_rkey(region),
				   rdmareg_region_iova(region), mem->bytes,
				   mem->size);
		bans[i] = ban_of(region);
		ASSERT_EQ(bans[i].key >> 8, bans[0].key >> 8);
		ktest_undo(t, region);
	}
}

KTEST(a_fast_registered_region_avoids_255_dead_keys)
{
	fast_register_255_times(t, &adapter_mlx5, false);
}

KTEST(a_window_avoids_255_dead_keys)
{
	fast_register_255_times(t, &adapter_irdma, true);
}

KTEST(registration_goes_on_when_every_key_of_an_index_is_dead)
{
	struct testbed *bed = testbed_new(t, &adapter_unknown);
	struct memory *mem = memory_kmalloc(t, 64);
	struct rdmareg_region *region;
	u32 key, previous = 0;
	int i;

	for (i = 0; i < 600; i++) {
		region = region_over(t, bed->domain, mem, ACCESS_RW);
		key = rdmareg_region_rkey(region);
		ASSERT(key != previous);
		previous = key;
		ktest_undo(t, region);
	}
}
