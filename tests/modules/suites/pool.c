// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a pool's keys reach, and how its MRs are shared out. */
#include <linux/prandom.h>
#include <linux/sizes.h>

#include "../queue.h"

/* The part of a key that names its MR. */
#define MR_OF(key) ((key).lkey >> 8)

KTEST(one_key_reaches_exactly_an_ios_bytes)
{
	static const struct extent extents[] = {
		{ 0, 1 },
		{ 0x200, 512 },
		{ PAGE_SIZE, PAGE_SIZE },
		{ PAGE_SIZE - 1, 2 },
		{ 0x123, 5 * PAGE_SIZE },
	};
	struct memory *mem = memory_pages(t, 8, 0);
	struct test_io *io = QUEUE(domain_new(t), .mrs = 1)->ios;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(extents); i++) {
		ktest_note(t, "row %u", i);
		io_start(t, io, buffer_new(t, mem, &extents[i], 1), ACCESS_RW);
		ASSERT_EQ(io->nkeys, 1);
		assert_io_moves(t, io);
		assert_io_tight(t, io);
		io_end(t, io);
	}
}

KTEST(a_long_io_takes_several_mrs)
{
	/* With runs of pages, an MR ends in the middle of an entry. */
	struct memory *mems[] = { memory_pages(t, 16, 0), memory_pages(t, 2, 3),
				  memory_pages(t, 1, 4) };
	struct queue *queue = QUEUE(domain_new(t), .mrs = 4, .max_keys = 4,
				    .mr_length = 4 * PAGE_SIZE);
	struct test_io *io = queue->ios;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(mems); i++) {
		ktest_note(t, "memory %u", i);
		io_start(t, io, BUFFER(mems[i], { 0x321, 12 * PAGE_SIZE }),
			 ACCESS_RW);
		ASSERT_EQ(io->nkeys, 3);
		ASSERT_EQ(queue_info(queue).in_use, 3);
		assert_io_moves(t, io);
		assert_io_tight(t, io);
		io_end(t, io);
		assert_io_refused(t, io);
	}
}

KTEST(each_gap_starts_another_key)
{
	struct memory *mem = memory_pages(t, 8, 0);
	struct test_io *io = QUEUE(domain_new(t), .mrs = 4, .max_keys = 4)->ios;

	/* One piece ends early, one starts late, and the last two meet. */
	io_start(t, io,
		 BUFFER(mem, { 0, 512 }, { 2 * PAGE_SIZE, PAGE_SIZE },
			{ 7 * PAGE_SIZE + 512, PAGE_SIZE - 512 },
			{ 4 * PAGE_SIZE, 100 }),
		 ACCESS_RW);
	ASSERT_EQ(io->nkeys, 3);
	ASSERT_EQ(io->keys[0].length, 512);
	ASSERT_EQ(io->keys[1].length, PAGE_SIZE);
	assert_io_moves(t, io);
	assert_io_tight(t, io);
}

KTEST(the_keys_of_any_list_give_its_bytes_in_order)
{
	struct memory *mem = memory_pages(t, 6, 2);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 6, .max_keys = 6,
				    .mr_length = 2 * PAGE_SIZE);
	struct extent extents[3];
	struct rnd_state rnd;
	unsigned int round, i, n;

	prandom_seed_state(&rnd, 1);
	for (round = 0; round < 60; round++) {
		size_t next = 0;

		ktest_note(t, "round %u", round);
		n = 1 + prandom_u32_state(&rnd) % ARRAY_SIZE(extents);
		/* Quarters of a page, so that pieces often meet or align. */
		for (i = 0; i < n; i++) {
			next += prandom_u32_state(&rnd) % 4 * (PAGE_SIZE / 4);
			extents[i].offset = next;
			next += (1 + prandom_u32_state(&rnd) % 12) *
				(PAGE_SIZE / 4);
			extents[i].length = next - extents[i].offset;
		}
		io_start(t, queue->ios, buffer_new(t, mem, extents, n),
			 ACCESS_RW);
		assert_io_moves(t, queue->ios);
		io_end(t, queue->ios);
	}
}

KTEST(the_stated_length_fits_at_any_alignment)
{
	static const struct {
		struct rdmareg_pool_attr attr;
		unsigned int max_length;
	} rows[] = {
		{ { .mrs = 1 }, SZ_1M },
		{ { .mrs = 1, .mr_length = 1 }, PAGE_SIZE },
		{ { .mrs = 3, .mr_length = 2 * PAGE_SIZE, .max_keys = 3 },
		  6 * PAGE_SIZE },
	};
	struct memory *mem = memory_pages(t, SZ_1M / PAGE_SIZE + 1, 0);
	struct memory *run = memory_pages(t, 1, get_order(SZ_2M));
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_pool_limits limits;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		struct queue *queue = queue_new(t, domain, &rows[i].attr);
		struct buffer *buffer;

		ktest_note(t, "row %u", i);
		rdmareg_pool_limits(queue->pool, &limits);
		ASSERT_EQ(limits.max_length, rows[i].max_length);
		ASSERT_EQ(limits.max_keys, rows[i].attr.mrs);
		ASSERT_EQ(limits.send_slots, 2 * limits.max_keys);
		ASSERT_EQ(limits.boundary_mask, PAGE_SIZE - 1);

		buffer = BUFFER(mem, { PAGE_SIZE - 1, limits.max_length });
		ASSERT_EQ(buffer->nents, limits.max_segments);
		io_start(t, queue->ios, buffer, ACCESS_RW);
		assert_io_moves(t, queue->ios);
		io_end(t, queue->ios);

		/* An MR that ends inside an entry holds one page less. */
		buffer = BUFFER(run, { PAGE_SIZE - 1, limits.max_length });
		io_start(t, queue->ios, buffer, ACCESS_RW);
		assert_io_moves(t, queue->ios);
	}
}

KTEST(an_io_that_can_never_fit_takes_nothing)
{
	struct memory *mem = memory_pages(t, 8, 0);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 4, .max_keys = 2,
				    .mr_length = PAGE_SIZE);
	struct buffer *two = BUFFER(mem, { 0, 512 }, { 1024, 512 });
	struct test_io *io = queue->ios;
	unsigned int room;

	ASSERT_EQ(io_map(t, io, BUFFER(mem, { 0, 4 * PAGE_SIZE + 1 }),
			 ACCESS_RW),
		  -EMSGSIZE);
	ASSERT_EQ(io_map(t, io, BUFFER(mem, { 0, 8 }, { 16, 8 }, { 32, 8 }),
			 ACCESS_RW),
		  -EMSGSIZE);

	buffer_map(t, two, queue->domain);
	for (room = 0; room < 2; room++) {
		memset(io->keys, 0, sizeof(io->keys));
		ASSERT_EQ(rdmareg_io_map(queue->pool, &io->io, two->sgl,
					 two->dma_nents, ACCESS_RW, 0, io->keys,
					 room),
			  -EMSGSIZE);
		ASSERT(!memchr_inv(&io->keys[room], 0, sizeof(io->keys[0])));
	}
	ASSERT_EQ(queue_info(queue).in_use, 0);
	io_start(t, io, two, ACCESS_RW);
	assert_io_moves(t, io);
}

KTEST(an_empty_list_is_refused)
{
	struct memory *mem = memory_pages(t, 1, 0);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct buffer *buffer = WHOLE(mem);
	struct test_io *io = queue->ios;

	buffer->sgl->length = 0;
	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), -EINVAL);
	ASSERT_EQ(rdmareg_io_map(queue->pool, &io->io, buffer->sgl, 0,
				 ACCESS_RW, 0, io->keys, 1),
		  -EINVAL);
	ASSERT_EQ(queue_info(queue).in_use, 0);
}

KTEST(a_pool_that_runs_out_gives_all_or_none)
{
	struct memory *mem = memory_pages(t, 2, 0);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 3, .max_keys = 2);
	struct buffer *two = BUFFER(mem, { 0, 512 }, { 1024, 512 });
	struct buffer *one = BUFFER(mem, { PAGE_SIZE, 512 });
	struct test_io *ios = queue->ios;

	io_start(t, &ios[0], two, ACCESS_RW);
	ASSERT_EQ(io_map(t, &ios[1], two, ACCESS_RW), -EAGAIN);
	ASSERT_EQ(queue_info(queue).in_use, 2);
	io_start(t, &ios[1], one, ACCESS_RW);
	ASSERT_EQ(io_map(t, &ios[2], one, ACCESS_RW), -EAGAIN);
	assert_io_moves(t, &ios[0]);

	io_end(t, &ios[0]);
	io_start(t, &ios[2], two, ACCESS_RW);
	assert_io_moves(t, &ios[1]);
	assert_io_moves(t, &ios[2]);
}

KTEST(a_pool_grows_while_it_is_in_use)
{
	struct buffer *buffer = BUFFER(memory_pages(t, 1, 0), { 0, 512 });
	struct queue *queue = QUEUE(domain_new(t), .mrs = 1);
	struct rdmareg_error err = {};
	unsigned int i;

	io_start(t, &queue->ios[0], buffer, ACCESS_RW);
	ASSERT_FAILS(rdmareg_pool_grow(queue->pool, UINT_MAX, &err), ENOSPC,
		     DEVICE_FULL);
	ASSERT_EQ(io_map(t, &queue->ios[1], buffer, ACCESS_RW), -EAGAIN);

	ASSERT_EQ(rdmareg_pool_grow(queue->pool, 2, NULL), 0);
	ASSERT_EQ(queue_info(queue).size, 3);
	io_start(t, &queue->ios[1], buffer, ACCESS_RW);
	io_start(t, &queue->ios[2], buffer, ACCESS_RW);
	ASSERT_EQ(io_map(t, &queue->ios[3], buffer, ACCESS_RW), -EAGAIN);
	for (i = 0; i < 3; i++)
		assert_io_moves(t, &queue->ios[i]);
}

/* Returns only the error, and destroys the pool if one was made. */
static long try_pool(struct rdmareg_domain *domain,
		     const struct rdmareg_pool_attr *attr,
		     struct rdmareg_error *err)
{
	struct rdmareg_pool *pool = rdmareg_pool_create(domain, attr, err);

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	rdmareg_pool_destroy(pool);
	return 0;
}

#define TRY_POOL(...) \
	try_pool(domain, &(struct rdmareg_pool_attr){ __VA_ARGS__ }, &err)

KTEST(a_size_that_cannot_work_is_refused)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_device_info device;
	struct rdmareg_error err = {};
	unsigned int most;

	rdmareg_device_query(rdmareg_domain_pd(domain)->device, &device);
	most = device.max_fast_length - PAGE_SIZE;

	ASSERT_FAILS(try_pool(domain, NULL, &err), EINVAL, MISSING_ARGUMENT);
	ASSERT_FAILS(TRY_POOL(.mrs = 0), EINVAL, POOL_SIZE);
	ASSERT_FAILS(TRY_POOL(.mrs = 2, .max_keys = 3), EINVAL, POOL_SIZE);
	ASSERT_FAILS(TRY_POOL(.mrs = UINT_MAX), ENOSPC, DEVICE_FULL);
	ASSERT_EQ(TRY_POOL(.mrs = 1, .mr_length = most), 0);
	ASSERT_FAILS(TRY_POOL(.mrs = 1, .mr_length = most + 1), EMSGSIZE,
		     TOO_LARGE);
	ASSERT_EQ(err.limit, device.max_fast_length);
	ASSERT_FAILS(TRY_POOL(.mrs = 1, .mr_length = UINT_MAX), EMSGSIZE,
		     TOO_LARGE);
}

/* Tries each kind of access on the first word, and returns those that worked. */
static unsigned int rights_of(struct ktest *t, struct test_io *io)
{
	struct ib_sge ours = { io->keys->iova, sizeof(u64), io->keys->lkey };
	u64 *word = (u64 *)io->buffer->mem->bytes;
	u64 *buf = ktest_alloc(t, sizeof(*buf));
	struct remote_key remote = io_remote(io, 0);
	unsigned int rights = 0;

	/* A peer can guess the key that it was not given. */
	remote.rkey = remote.rkey ?: io->keys->lkey;

	*word = 1;
	peer_read(t, remote, 0, buf, sizeof(*buf));
	rights |= *buf == 1 ? RDMAREG_ACCESS_REMOTE_READ : 0;
	peer_fetch_add(t, remote, 1, buf);
	rights |= *word == 2 ? RDMAREG_ACCESS_REMOTE_ATOMIC : 0;
	*buf = 3;
	peer_write(t, remote, 0, buf, sizeof(*buf));
	rights |= *word == 3 ? RDMAREG_ACCESS_REMOTE_WRITE : 0;
	*buf = 4;
	peer_copy(t, remote.domain, &ours,
		  raw_sge(t, remote.domain, buf, sizeof(*buf)));
	return rights | (*word == 4 ? RDMAREG_ACCESS_LOCAL_WRITE : 0);
}

KTEST(a_key_has_exactly_the_rights_asked_for)
{
	const unsigned int writes = RDMAREG_ACCESS_REMOTE_WRITE |
				    RDMAREG_ACCESS_REMOTE_ATOMIC;
	struct buffer *buffer = BUFFER(memory_pages(t, 1, 0), { 0, 512 });
	struct test_io *io = QUEUE(domain_new(t), .mrs = 1)->ios;
	int access, bit;

	/* Count down on one MR, to catch a right left over from the MR's last use. */
	for (access = ACCESS_ALL; access >= 0; access--) {
		bool remote = access & ~RDMAREG_ACCESS_LOCAL_WRITE;

		ktest_note(t, "access %#x", access);
		if (access & writes && !(access & RDMAREG_ACCESS_LOCAL_WRITE)) {
			ASSERT_EQ(io_map(t, io, buffer, access), -EINVAL);
			continue;
		}
		io_start(t, io, buffer, access);
		ASSERT_EQ(rights_of(t, io), access);
		ASSERT_EQ(io->keys->rkey != 0, remote);
		ASSERT_EQ(io->keys->may_invalidate, remote);
		io_end(t, io);
	}
	for (bit = fls(ACCESS_ALL); bit < 32; bit++) {
		ktest_note(t, "bit %d", bit);
		ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW | BIT(bit)),
			  -EOPNOTSUPP);
	}
}

KTEST(an_iova_is_the_tag_and_the_page_offset)
{
	static const u32 tags[] = { 0, 1, 0x12345678, U32_MAX };
	struct buffer *buffer = BUFFER(memory_pages(t, 4, 0), { 0x123, 512 },
				       { PAGE_SIZE + 0x45, 2 * PAGE_SIZE });
	struct test_io *io = QUEUE(domain_new(t), .mrs = 2, .max_keys = 2)->ios;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(tags); i++) {
		io->tag = tags[i];
		io_start(t, io, buffer, ACCESS_RW);
		ASSERT_EQ(io->keys[0].iova, (u64)tags[i] << 32 | 0x123);
		ASSERT_EQ(io->keys[1].iova, (u64)tags[i] << 32 | 0x45);
		assert_io_moves(t, io);
		io_end(t, io);
	}
}

KTEST(a_recycled_mr_repeats_a_key_as_late_as_it_can)
{
	struct buffer *buffer = BUFFER(memory_pages(t, 1, 0), { 0, 64 });
	struct test_io *io = QUEUE(domain_new(t), .mrs = 1)->ios;
	u32 *rkeys = ktest_alloc(t, 300 * sizeof(*rkeys)), rkey;
	struct remote_key last = {};
	int i, j;

	for (i = 0; i < 300; i++) {
		ktest_note(t, "use %d", i);
		io_start(t, io, buffer, ACCESS_RW);
		rkeys[i] = io->keys->rkey;
		ASSERT_EQ(rkeys[i] >> 8, rkeys[0] >> 8);
		ASSERT(!i || (u8)(rkeys[i] - rkeys[i - 1]) != 1);
		for (j = max(i - 255, 0); j < i; j++)
			ASSERT(rkeys[i] != rkeys[j]);
		assert_io_moves(t, io);
		if (i % 50 == 1)
			assert_refused(t, last, buffer->mem);
		last = io_remote(io, 0);

		if (i % 2) {
			io_end(t, io);
			continue;
		}
		rkey = peer_invalidate(t, io->queue, rkeys[i]);
		ASSERT_EQ(io_finish(io, &rkey), 0);
		ASSERT_EQ(io_release(io), 0);
	}
}

KTEST(mrs_are_reused_in_the_order_of_their_release)
{
	static const unsigned int order[] = { 2, 0, 3, 1 };
	struct buffer *buffer = BUFFER(memory_pages(t, 1, 0), { 0, 64 });
	struct test_io *ios = QUEUE(domain_new(t), .mrs = 4)->ios;
	unsigned int i;

	for (i = 0; i < 4; i++)
		io_start(t, &ios[i], buffer, ACCESS_RW);
	for (i = 0; i < 4; i++)
		io_end(t, &ios[order[i]]);
	for (i = 0; i < 12; i++) {
		ktest_note(t, "use %u", i);
		io_start(t, &ios[4], buffer, ACCESS_RW);
		ASSERT_EQ(MR_OF(ios[4].keys[0]),
			  MR_OF(ios[order[i % 4]].keys[0]));
		io_end(t, &ios[4]);
	}
}

KTEST(a_key_is_useless_on_another_clients_qp)
{
	struct memory *mem = memory_pages(t, 1, 0);
	struct queue *other = QUEUE(domain_new(t), .mrs = 1);
	struct test_io *io = QUEUE(domain_new(t), .mrs = 1)->ios;
	struct ib_rdma_wr command = command_for(&other->loop.initiator->send);
	struct remote_key remote;

	ASSERT_EQ(io_map(t, io, WHOLE(mem), ACCESS_RW), 1);
	ASSERT_EQ(rdmareg_io_post(&io->io, other->qp, &command.wr), -EXDEV);
	io_post(t, io);
	remote = io_remote(io, 0);
	remote.domain = other->domain;
	assert_refused(t, remote, mem);
	ASSERT_EQ(rdmareg_io_finish(&io->io, other->qp, NULL), -EXDEV);
	assert_io_moves(t, io);
}

KTEST(the_counters_tell_what_became_of_each_key)
{
	struct memory *mem = memory_pages(t, 1, 0);
	struct queue *queue = QUEUE(domain_new(t), .mrs = 8, .max_keys = 3);
	struct rdmareg_pool_info info = queue_info(queue);
	struct test_io *ios = queue->ios;
	u32 rkey;

	ASSERT_BYTES(&info,
		     (&(struct rdmareg_pool_info){ .size = 8, .low_water = 8 }),
		     sizeof(info));

	io_start(t, &ios[0], BUFFER(mem, { 0, 8 }, { 16, 8 }, { 32, 8 }),
		 ACCESS_RW);
	io_start(t, &ios[1], WHOLE(mem), ACCESS_RW);
	ASSERT_EQ(io_map(t, &ios[2], WHOLE(mem), ACCESS_RW), 1);
	ASSERT_EQ(queue_info(queue).in_use, 5);

	ASSERT_EQ(io_release(&ios[2]), 0);
	rkey = peer_invalidate(t, queue, ios[0].keys[1].rkey);
	ASSERT_EQ(io_finish(&ios[0], &rkey), -EINPROGRESS);
	io_wait_callback(t, &ios[0], 0);
	ASSERT_EQ(io_release(&ios[0]), 0);

	info = queue_info(queue);
	ASSERT_EQ(info.size, 8);
	ASSERT_EQ(info.in_use, 1);
	ASSERT_EQ(info.low_water, 3);
	ASSERT_EQ(info.registrations, 4);
	ASSERT_EQ(info.remote_invalidations, 1);
	ASSERT_EQ(info.local_invalidations, 2);
	ASSERT_EQ(info.quarantined, 0);
	ASSERT_EQ(info.state, 0);
}
