// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An answer that arrives before rdmareg_io_post() has returned. */
#include "../testbed.h"

#define BYTES 64

enum mishap {
	NO_MISHAP,
	NOTHING_IS_POSTED,
	THE_POST_FAILS_LATE,
	THE_INVALIDATION_IS_REFUSED,
};

struct race {
	struct testbed *bed;
	struct rdmareg_pool *pool;
	struct ib_qp *qp, *other_qp;
	struct memory *mem;
	struct rdmareg_io io;
	struct rdmareg_key keys[2];
	u8 reply[BYTES];
	bool invalidate;
	enum mishap mishap;

	/* What the answer's handler got. */
	enum ib_wc_status written;
	int bad_key, bad_qp, finished, again, released;

	/* What the callback saw. */
	struct completion done;
	struct task_struct *task;
	int calls, error;
};

static void race_done(struct rdmareg_io *io, int error)
{
	struct race *race = container_of(io, struct race, io);

	race->task = current;
	race->error = error;
	race->calls++;
	complete(&race->done);
}

static int answer(void *context)
{
	struct race *race = context;
	const struct rdmareg_key *key = race->keys;
	u32 wrong = key->rkey ^ 1;

	race->written = adapter_peer(race->qp->pd, IB_ACCESS_REMOTE_WRITE,
				     key->rkey, key->iova, race->reply, BYTES);
	if (race->invalidate)
		adapter_peer_invalidate(race->qp->pd, key->rkey);
	race->bad_key = rdmareg_io_finish(&race->io, race->qp, &wrong);
	race->bad_qp = rdmareg_io_finish(&race->io, race->other_qp, NULL);
	race->finished = rdmareg_io_finish(&race->io, race->qp,
					   race->invalidate ? &key->rkey :
							      NULL);
	race->again = rdmareg_io_finish(&race->io, race->qp, NULL);
	race->released = rdmareg_io_release(&race->io);

	if (race->mishap == THE_INVALIDATION_IS_REFUSED)
		race->bed->adapter->post_refusals = 1;
	return race->mishap == THE_POST_FAILS_LATE ? -ENOSPC : 0;
}

static void race_end(void *arg)
{
	struct race *race = arg;

	WARN_ON(rdmareg_pool_fence(race->pool));
	WARN_ON(rdmareg_io_release(&race->io));
}

/* Gives a mapped I/O with a key for each of @nkeys pages. */
static struct race *race_new(struct testbed *bed, unsigned int nkeys)
{
	struct ktest *t = bed->t;
	struct race *race = ktest_alloc(t, sizeof(*race));
	unsigned int i;

	race->bed = bed;
	race->mem = memory_pages(t, nkeys, 0);
	race->pool = testbed_pool(bed,
				  (struct rdmareg_pool_attr){
					  .mrs = 2,
					  .max_keys = 2,
					  .flags = RDMAREG_POOL_CREATE_DMA });
	race->qp = testbed_qp(bed);
	race->other_qp = testbed_qp(bed);
	race->io.done = race_done;
	init_completion(&race->done);
	fill_pattern(race->reply, BYTES);
	ktest_defer(t, race_end, race);
	for (i = 0; i < nkeys; i++)
		ASSERT_EQ(rdmareg_io_add_pages(race->pool, &race->io,
					       race->mem->pages + i, 0, BYTES,
					       ACCESS_RW, 0, &race->keys[i], 1),
			  1);
	return race;
}

static void post_and_answer(struct race *race, int error)
{
	struct adapter *adapter = race->bed->adapter;
	struct ktest *t = race->bed->t;

	adapter->post_refusals = race->mishap == NOTHING_IS_POSTED;
	adapter->after_post = answer;
	adapter->after_post_context = race;
	ASSERT_EQ(rdmareg_io_post(&race->io, race->qp, NULL), 0);
	ASSERT_EQ(race->bad_key, -EPROTO);
	ASSERT_EQ(race->bad_qp, -EXDEV);
	ASSERT_EQ(race->finished, -EINPROGRESS);
	ASSERT_EQ(race->again, -EBUSY);
	ASSERT_EQ(race->released, -EBUSY);
	if (race->mishap != NOTHING_IS_POSTED) {
		ASSERT_EQ(race->written, IB_WC_SUCCESS);
		ASSERT_BYTES(race->mem->bytes, race->reply, BYTES);
	}

	ASSERT(ktest_wait(&race->done, WAIT));
	ASSERT_EQ(race->error, error);
	/* The callback did not run inside the post. */
	ASSERT(race->task != current);
}

static void assert_keys_refused(struct race *race)
{
	unsigned int i;

	for (i = 0; i < race->mem->size / PAGE_SIZE; i++)
		assert_key_refused(race->bed, race->keys[i].rkey,
				   race->keys[i].iova,
				   race->mem->bytes + i * PAGE_SIZE);
}

KTEST(the_post_finishes_an_io_that_was_answered_meanwhile)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct rdmareg_pool_info info;
	unsigned int row, nkeys;
	struct race *race;

	for (row = 0; row < 4; row++) {
		ktest_note(t, "row %u", row);
		nkeys = 1 + row / 2;
		race = race_new(bed, nkeys);
		race->invalidate = row % 2;
		post_and_answer(race, 0);
		assert_keys_refused(race);
		ASSERT_EQ(rdmareg_io_release(&race->io), 0);

		rdmareg_pool_query(race->pool, &info);
		ASSERT_EQ(info.remote_invalidations, race->invalidate);
		ASSERT_EQ(info.local_invalidations, nkeys - race->invalidate);
		assert_pool_works(bed, race->pool, race->qp, race->mem, 0, 99);
		ktest_undo(t, race);
		ASSERT_EQ(race->calls, 1);
	}
}

KTEST(a_failure_after_the_answer_goes_to_the_callback)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	enum mishap mishap;
	struct race *race;

	for (mishap = NOTHING_IS_POSTED; mishap <= THE_INVALIDATION_IS_REFUSED;
	     mishap++) {
		ktest_note(t, "mishap %d", mishap);
		race = race_new(bed, 2);
		race->mishap = mishap;
		post_and_answer(race, -EIO);
		ASSERT_EQ(rdmareg_io_release(&race->io), -EBUSY);
		ASSERT_EQ(rdmareg_pool_fence(race->pool), 0);
		assert_keys_refused(race);
		ASSERT_EQ(rdmareg_io_release(&race->io), 0);
		ASSERT_EQ(race->calls, 1);
	}
}

KTEST(an_io_that_is_finished_first_cannot_be_posted)
{
	struct race *race = race_new(testbed_new(t, &adapter_mlx5), 2);

	ASSERT_EQ(rdmareg_io_finish(&race->io, race->qp, &race->keys->rkey),
		  -EPROTO);
	ASSERT_EQ(rdmareg_io_finish(&race->io, race->qp, NULL), 0);
	ASSERT_EQ(rdmareg_io_post(&race->io, race->qp, NULL), -EBUSY);
	assert_keys_refused(race);
	ASSERT_EQ(rdmareg_io_release(&race->io), 0);
	assert_pool_works(race->bed, race->pool, race->qp, race->mem, 0, 99);
	ASSERT_EQ(race->calls, 0);
}
