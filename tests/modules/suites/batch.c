// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Many regions in one call, all or none. */
#include "../peer.h"
#include "../state.h"

#define COUNT 3

struct batch {
	struct rdmareg_domain *domain;
	struct memory *mems[COUNT];
	struct rdmareg_region_request requests[COUNT];
	/* The last stays NULL. */
	struct rdmareg_region *regions[COUNT + 1];
	int released;
};

static void count_call(void *calls)
{
	++*(int *)calls;
}

static void put_all(void *regions)
{
	rdmareg_region_put_batch(regions, COUNT + 1);
}

static struct batch *batch_new(struct ktest *t)
{
	struct batch *batch = ktest_alloc(t, sizeof(*batch));
	unsigned int i;

	batch->domain = domain_new(t);
	batch->mems[0] = memory_user(t, 2);
	batch->mems[1] = memory_kmalloc(t, 256);
	batch->mems[2] = memory_vmalloc(t, PAGE_SIZE + 1);
	for (i = 0; i < COUNT; i++) {
		struct memory *mem = batch->mems[i];

		batch->requests[i] = (struct rdmareg_region_request){
			.buf = mem->user ? NULL : mem->bytes,
			.user = mem->user,
			.length = mem->size,
			.attr = { .access = ACCESS_RW,
				  .release = count_call,
				  .context = &batch->released },
		};
	}
	ktest_defer(t, put_all, batch->regions);
	return batch;
}

static int create(struct batch *batch, unsigned int count,
		  struct rdmareg_error *err)
{
	return rdmareg_region_create_batch(batch->domain, batch->requests,
					   count, batch->regions, err);
}

KTEST(it_takes_kernel_and_user_memory_together)
{
	struct batch *batch = batch_new(t);
	struct remote_key remotes[COUNT];
	unsigned int i;

	ASSERT_EQ(create(batch, COUNT, NULL), 0);
	for (i = 0; i < COUNT; i++) {
		remotes[i] = remote_of(batch->domain, batch->regions[i]);
		assert_covers(t, batch->domain, batch->regions[i],
			      batch->mems[i], 0, batch->mems[i]->size);
	}
	ktest_undo(t, batch->regions);
	ASSERT_EQ(batch->released, COUNT);
	ASSERT_EQ(pinned_pages(), 0);
	for (i = 0; i < COUNT; i++)
		assert_refused(t, remotes[i], batch->mems[i]);
}

KTEST(a_failure_at_any_index_leaves_nothing_and_releases_nothing)
{
	struct batch *batch = batch_new(t);
	struct rdmareg_error err = {};
	unsigned int i;

	for (i = 0; i < COUNT; i++) {
		struct rdmareg_region_request *request = &batch->requests[i];
		struct rdmareg_region_request good = *request;

		ktest_note(t, "index %u", i);
		request->buf = batch->mems[1]->bytes;
		request->user = batch->mems[0]->user;
		ASSERT_FAILS(create(batch, COUNT, &err), EOPNOTSUPP, RESERVED);
		ASSERT_EQ(err.index, i);
		*request = good;
		request->attr.access = RDMAREG_ACCESS_REMOTE_WRITE;
		ASSERT_FAILS(create(batch, COUNT, &err), EINVAL,
			     NEEDS_LOCAL_WRITE);
		ASSERT_EQ(err.index, i);
		ASSERT_EQ(create(batch, COUNT, NULL), -EINVAL);
		*request = good;

		ASSERT(!memchr_inv(batch->regions, 0, sizeof(batch->regions)));
		ASSERT_EQ(pinned_pages(), 0);
		ASSERT_EQ(batch->released, 0);
	}
	ASSERT_FAILS(create(batch, RDMAREG_BATCH_MAX + 1, &err), EINVAL,
		     BATCH_SIZE);
	ASSERT_EQ(create(batch, 0, NULL), 0);
}
