// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Deadlines, on regions and windows. */
#include <linux/delay.h>

#include "../peer.h"
#include "../state.h"

#define SOON_MS 100

static bool expires(struct rdmareg_region *region)
{
	unsigned long end = jiffies + msecs_to_jiffies(KTEST_PATIENCE_MS);

	while (!(info_of(region).state & RDMAREG_REGION_EXPIRED)) {
		if (time_after(jiffies, end))
			return false;
		usleep_range(1000, 2000);
	}
	return true;
}

static void count_call(void *calls)
{
	atomic_inc(calls);
}

KTEST(it_revokes_and_unpins_but_does_not_release)
{
	atomic_t *released = ktest_alloc(t, sizeof(*released));
	struct rdmareg_region_attr attr = {
		.access = ACCESS_RW,
		.release = count_call,
		.context = released,
		.deadline_ms = HOUR_MS,
	};
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_user(t, 2);
	struct rdmareg_region *region;
	struct rdmareg_error err = {};
	struct rdmareg_token token;
	ktime_t began;

	region = KEEP(region,
		      rdmareg_region_create_user(domain, mem->user, mem->size,
						 &attr, NULL));
	assert_readable(t, remote_of(domain, region), mem);
	ASSERT(info_of(region).time_left_ms > HOUR_MS / 2);

	began = ktime_get_boottime();
	ASSERT_EQ(rdmareg_region_set_deadline(region, SOON_MS, NULL), 0);
	ASSERT(expires(region));
	ASSERT(ktime_ms_delta(ktime_get_boottime(), began) >= SOON_MS);
	ASSERT_EQ(pinned_pages(), 0);
	assert_refused(t, remote_of(domain, region), mem);
	ASSERT_FAILS(rdmareg_region_token(region, &token, &err), EKEYEXPIRED,
		     EXPIRED);
	ASSERT_FAILS(rdmareg_region_set_deadline(region, HOUR_MS, &err),
		     EKEYEXPIRED, EXPIRED);

	ASSERT_EQ(atomic_read(released), 0);
	ktest_undo(t, region);
	ASSERT_EQ(atomic_read(released), 1);
}

KTEST(a_window_expires_alone_or_with_its_parent)
{
	struct rdmareg_region_attr attr = { .access = ACCESS_RW };
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *parent, *brief, *lasting;

	parent = region_over(t, domain, mem,
			     ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
	attr.deadline_ms = U64_MAX;
	lasting = KEEP(region,
		       rdmareg_window_create(parent, 0, 128, &attr, NULL));
	attr.deadline_ms = 1;
	brief = KEEP(region,
		     rdmareg_window_create(parent, 0, 128, &attr, NULL));

	ASSERT(expires(brief));
	assert_refused(t, remote_of(domain, brief), mem);
	assert_readable(t, remote_of(domain, lasting), mem);
	assert_readable(t, remote_of(domain, parent), mem);

	ASSERT_EQ(rdmareg_region_set_deadline(parent, 1, NULL), 0);
	ASSERT(expires(lasting));
	assert_refused(t, remote_of(domain, lasting), mem);
}

KTEST(it_can_be_cleared)
{
	struct rdmareg_region *region = region_over(t, domain_new(t),
						    memory_kmalloc(t, 256),
						    ACCESS_RW);

	ASSERT_EQ(rdmareg_region_set_deadline(region, HOUR_MS, NULL), 0);
	ASSERT_EQ(info_of(region).state,
		  RDMAREG_REGION_FAST | RDMAREG_REGION_DEADLINE);
	ASSERT_EQ(rdmareg_region_set_deadline(region, 0, NULL), 0);
	ASSERT_EQ(info_of(region).state, RDMAREG_REGION_FAST);
	ASSERT_EQ(info_of(region).time_left_ms, 0);
}

KTEST(it_shows_only_once_the_raw_mr_is_back)
{
	struct rdmareg_region *region =
		region_over(t, domain_new(t), memory_user(t, 2), ACCESS_RW);

	ASSERT_PTR(rdmareg_region_get_mr(region));
	ktest_defer(t, put_mr, region);
	ASSERT_EQ(rdmareg_region_set_deadline(region, 1, NULL), 0);
	msleep(KTEST_QUIET_MS);
	ASSERT(!(info_of(region).state & RDMAREG_REGION_REVOKED));
	ASSERT_EQ(pinned_pages(), 2);
	ktest_undo(t, region);
	ASSERT(expires(region));
	ASSERT_EQ(pinned_pages(), 0);
}
