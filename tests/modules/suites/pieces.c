// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An I/O that is built piece by piece, from scatterlists, bio_vecs and pages. */
#include <linux/bvec.h>
#include <linux/iommu.h>
#include <linux/prandom.h>

#include "../queue.h"

#define MR_PAGES 4
#define ACCESS_WRITE (RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE)

enum form {
	AS_SG,
	AS_BVEC,
	AS_PAGES,
	FORMS
};

static struct queue *dma_queue(struct ktest *t, struct rdmareg_domain *domain,
			       unsigned int mrs, unsigned int max_keys)
{
	return QUEUE(domain, .mrs = mrs, .max_keys = max_keys,
		     .mr_length = (MR_PAGES - 1) * PAGE_SIZE,
		     .flags = RDMAREG_POOL_CREATE_DMA);
}

/* One bio_vec for each entry of the buffer, with an empty one on either side. */
static struct bio_vec *bvecs_of(struct ktest *t, struct buffer *buffer)
{
	struct bio_vec *bvec =
		ktest_alloc(t, (2 * buffer->nents + 1) * sizeof(*bvec));
	struct scatterlist *sg;
	unsigned int i;

	for_each_sg(buffer->sgl, sg, buffer->nents, i)
		bvec[2 * i + 1] = (struct bio_vec){
			.bv_page = sg_page(sg),
			.bv_len = sg->length,
			.bv_offset = sg->offset,
		};
	return bvec;
}

/*
 * Adds @buffer to @io. What it returns has the piece's keys, with the result of the
 * call in nkeys. %AS_PAGES takes only the buffer's first extent.
 */
static struct test_io *add(struct ktest *t, struct test_io *io, enum form form,
			   struct buffer *buffer, unsigned int access)
{
	struct test_io *piece = ktest_alloc(t, sizeof(*piece));
	struct rdmareg_pool *pool = io->queue->pool;

	piece->queue = io->queue;
	piece->buffer = buffer;
	if (form == AS_SG) {
		buffer_map(t, buffer, io->queue->domain);
		piece->nkeys = rdmareg_io_add_sg(pool, &io->io, buffer->sgl,
						 buffer->dma_nents, access,
						 io->tag, piece->keys, IO_KEYS);
	} else if (form == AS_BVEC) {
		piece->nkeys =
			rdmareg_io_add_bvec(pool, &io->io, bvecs_of(t, buffer),
					    2 * buffer->nents + 1, access,
					    io->tag, piece->keys, IO_KEYS);
	} else {
		piece->nkeys =
			rdmareg_io_add_pages(pool, &io->io, buffer->mem->pages,
					     buffer->extents->offset,
					     buffer->extents->length, access,
					     io->tag, piece->keys, IO_KEYS);
	}
	return piece;
}

KTEST(each_key_refuses_the_right_of_the_other)
{
	struct memory *call = memory_pages(t, 1, 0),
		      *reply = memory_pages(t, 1, 0);
	struct test_io *io = dma_queue(t, domain_new(t), 2, 2)->ios, *in, *out;
	u8 *before = copy_of(t, call->bytes, call->size);
	u8 *buf = ktest_alloc(t, PAGE_SIZE);
	enum form form;

	for (form = 0; form < FORMS; form++) {
		ktest_note(t, "form %d", form);
		io->tag = 1;
		out = add(t, io, form, WHOLE(call), RDMAREG_ACCESS_REMOTE_READ);
		io->tag = 2;
		in = add(t, io, (form + 1) % FORMS, WHOLE(reply), ACCESS_WRITE);
		ASSERT(out->nkeys == 1 && in->nkeys == 1);
		ASSERT_EQ(out->keys->iova, 1ULL << 32);
		ASSERT_EQ(in->keys->iova, 2ULL << 32);
		io_post(t, io);

		assert_readable(t, io_remote(out, 0), call);
		fill_pattern(buf, PAGE_SIZE);
		ASSERT_EQ(peer_write(t, io_remote(out, 0), 0, buf, 64),
			  IB_WC_REM_ACCESS_ERR);
		ASSERT_BYTES(call->bytes, before, call->size);
		ASSERT_EQ(peer_read(t, io_remote(in, 0), 0, buf, 64),
			  IB_WC_REM_ACCESS_ERR);
		ASSERT_EQ(peer_write(t, io_remote(in, 0), 0, buf, PAGE_SIZE),
			  IB_WC_SUCCESS);

		io_end(t, io);
		ASSERT_BYTES(reply->bytes, buf, PAGE_SIZE);
		assert_io_refused(t, out);
		assert_io_refused(t, in);
	}
	ASSERT_EQ(atomic_read(&io->calls), FORMS);
}

KTEST(a_failed_piece_leaves_the_io_as_it_was)
{
	struct memory *mem = memory_pages(t, 2 * MR_PAGES, 0);
	struct buffer *one = BUFFER(mem, { 8, 512 }), *two;
	struct queue *queue = dma_queue(t, domain_new(t), 3, 3);
	struct test_io *io = &queue->ios[0], *other = &queue->ios[1];
	struct page *holed[MR_PAGES + 1] = {};
	struct test_io *first, *last;
	struct rdmareg_key keys[2];
	enum form form;

	/* A list that is cut in mid-entry wastes a page, so stay well within two MRs. */
	two = BUFFER(mem, { PAGE_SIZE, (MR_PAGES + 1) * PAGE_SIZE });
	memcpy(holed, mem->pages, MR_PAGES * sizeof(*holed));
	for (form = 0; form < FORMS; form++) {
		ktest_note(t, "form %d", form);
		first = add(t, io, form, one, ACCESS_RW);
		ASSERT_EQ(first->nkeys, 1);

		ASSERT_EQ(io_map(t, other, one, ACCESS_RW), 1);
		ASSERT_EQ(add(t, io, form, two, ACCESS_RW)->nkeys, -EAGAIN);
		ASSERT_EQ(io_release(other), 0);
		ASSERT_EQ(add(t, io, form, one, RDMAREG_ACCESS_REMOTE_WRITE)
				  ->nkeys,
			  -EINVAL);
		ASSERT_EQ(rdmareg_io_add_pages(queue->pool, &io->io, holed, 0,
					       ARRAY_SIZE(holed) * PAGE_SIZE,
					       ACCESS_RW, 0, keys, 2),
			  -EFAULT);
		ASSERT_EQ(rdmareg_io_add_pages(queue->pool, &io->io, mem->pages,
					       0, two->length, ACCESS_RW, 0,
					       keys, 1),
			  -EMSGSIZE);
		ASSERT_EQ(queue_info(queue).in_use, 1);

		/* The limit on keys is for all the pieces together. */
		last = add(t, io, form, one, ACCESS_RW);
		ASSERT_EQ(last->nkeys, 1);
		ASSERT_EQ(add(t, io, form, two, ACCESS_RW)->nkeys, -EMSGSIZE);
		ASSERT_EQ(queue_info(queue).in_use, 2);

		io_post(t, io);
		ASSERT_EQ(add(t, io, form, one, ACCESS_RW)->nkeys, -EBUSY);
		assert_io_moves(t, first);
		assert_io_moves(t, last);
		io_end(t, io);
		ASSERT_EQ(queue_info(queue).registrations, 2 * (form + 1));
		ASSERT_EQ(queue_info(queue).in_use, 0);
	}
}

KTEST(a_piece_needs_the_right_pool_and_some_bytes)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct buffer *buffer = WHOLE(memory_pages(t, 1, 0));
	struct queue *plain = QUEUE(domain, .mrs = 1);
	struct queue *second = dma_queue(t, domain, 1, 1);
	struct queue *queue = dma_queue(t, domain, 2, 2);
	struct test_io *io = queue->ios, *piece;
	struct bio_vec empty[2] = {};
	enum form form;

	ASSERT_EQ(add(t, plain->ios, AS_BVEC, buffer, 0)->nkeys, -EOPNOTSUPP);
	ASSERT_EQ(add(t, plain->ios, AS_PAGES, buffer, 0)->nkeys, -EOPNOTSUPP);
	ASSERT_EQ(rdmareg_io_add_bvec(queue->pool, &io->io, empty, 2, 0, 0,
				      io->keys, 1),
		  -EINVAL);
	ASSERT_EQ(rdmareg_io_add_pages(queue->pool, &io->io, buffer->mem->pages,
				       0, 0, 0, 0, io->keys, 1),
		  -EINVAL);

	piece = add(t, io, AS_PAGES, buffer, ACCESS_RW);
	ASSERT_EQ(io_map(t, io, buffer, ACCESS_RW), -EBUSY);
	io->queue = second;
	for (form = 0; form < FORMS; form++)
		ASSERT_EQ(add(t, io, form, buffer, 0)->nkeys, -EXDEV);
	io->queue = queue;
	io_post(t, io);
	assert_io_moves(t, piece);

	ASSERT_EQ(rdmareg_pool_fence(second->pool), 0);
	for (form = 0; form < FORMS; form++)
		ASSERT_EQ(add(t, second->ios, form, buffer, 0)->nkeys,
			  -ESHUTDOWN);
	ASSERT_EQ(queue_info(second).in_use, 0);
}

KTEST(max_length_fits_in_every_form_at_every_offset)
{
	static const size_t offsets[] = { 0, 1, 2 * PAGE_SIZE - 1 };
	struct memory *mems[] = { memory_pages(t, 16, 0),
				  memory_pages(t, 1, 4) };
	struct test_io *io = dma_queue(t, domain_new(t), 3, 3)->ios, *piece;
	struct rdmareg_pool_limits limits;
	unsigned int i;

	rdmareg_pool_limits(io->queue->pool, &limits);
	ASSERT_EQ(limits.max_length, 3 * (MR_PAGES - 1) * PAGE_SIZE);
	for (i = 0; i < 2 * FORMS * ARRAY_SIZE(offsets); i++) {
		ktest_note(t, "row %u", i);
		piece = add(t, io, i / 2 % FORMS,
			    BUFFER(mems[i % 2], { offsets[i / 2 / FORMS],
						  limits.max_length }),
			    ACCESS_RW);
		ASSERT_EQ(min(piece->nkeys, 1), 1);
		io_post(t, io);
		assert_io_sends(t, piece);
		io_end(t, io);
	}
}

KTEST(a_peer_cannot_have_invalidated_a_local_key)
{
	struct buffer *buffer = WHOLE(memory_pages(t, 1, 0));
	struct queue *queue = dma_queue(t, domain_new(t), 2, 2);
	struct test_io *io = queue->ios, *local, *remote;
	u32 rkey;

	local = add(t, io, AS_PAGES, buffer, RDMAREG_ACCESS_LOCAL_WRITE);
	remote = add(t, io, AS_PAGES, buffer, ACCESS_RW);
	ASSERT(!local->keys->rkey && !local->keys->may_invalidate);
	io_post(t, io);
	ASSERT_EQ(io_finish(io, &local->keys->lkey), -EPROTO);
	ASSERT_EQ(io_finish(io, &local->keys->rkey), -EPROTO);
	ASSERT_EQ(io_release(io), -EBUSY);
	assert_io_sends(t, local);

	rkey = peer_invalidate(t, queue, remote->keys->rkey);
	ASSERT_EQ(io_finish(io, &rkey), -EINPROGRESS);
	io_wait_callback(t, io, 0);
	ASSERT_EQ(queue_info(queue).remote_invalidations, 1);
	ASSERT_EQ(queue_info(queue).local_invalidations, 1);
}

#define MODEL_PAGES 16
#define MODEL_UNIT (PAGE_SIZE / 4)

static unsigned int below(struct rnd_state *rnd, unsigned int limit)
{
	return prandom_u32_state(rnd) % limit;
}

/* Extents that often meet, or that break at the edge of a page. */
static struct buffer *model_buffer(struct ktest *t, struct memory *mem,
				   enum form form, struct rnd_state *rnd)
{
	unsigned int i, n = form == AS_BVEC ? 1 + below(rnd, 4) : 1;
	size_t most = (form == AS_SG ? MR_PAGES - 1 : MR_PAGES + 2) * PAGE_SIZE;
	size_t at = mem->size, length;
	struct extent extents[4];

	for (i = 0; i < n; i++, at += length) {
		if (at == mem->size || !below(rnd, 3))
			at = below(rnd, mem->size / MODEL_UNIT) * MODEL_UNIT;
		else if (below(rnd, 2))
			at = below(rnd, MODEL_PAGES) * PAGE_SIZE;
		length = below(rnd, 2) ? 1 + below(rnd, most) :
					 PAGE_SIZE - offset_in_page(at);
		length = min(length, mem->size - at);
		extents[i] = (struct extent){ at, length };
	}
	return buffer_new(t, mem, extents, n);
}

/* A key goes on within a page, or from the end of a page to the start of one. */
static int model_keys(const struct buffer *buffer, u32 *lengths)
{
	unsigned int i, pages = 0, nkeys = 0;
	size_t at, left, part, end = 0;

	for (i = 0; i < buffer->nextents; i++) {
		at = buffer->extents[i].offset;
		for (left = buffer->extents[i].length; left; left -= part) {
			bool same_page = at == end && offset_in_page(at);

			part = min(left, PAGE_SIZE - offset_in_page(at));
			if (!nkeys ||
			    (!same_page &&
			     (offset_in_page(at | end) || pages == MR_PAGES))) {
				lengths[nkeys++] = 0;
				pages = 0;
			}
			pages += !same_page;
			lengths[nkeys - 1] += part;
			at += part;
			end = at;
		}
	}
	return nkeys;
}

KTEST(pieces_agree_with_a_model)
{
	struct memory *mem = memory_pages(t, MODEL_PAGES / 4, 2);
	struct queue *queue = dma_queue(t, domain_new(t), 5, 4);
	struct test_io *io = queue->ios, *pieces[3];
	unsigned int round, i, refused = 0;
	struct rnd_state rnd;

	prandom_seed_state(&rnd, 1);
	for (round = 0; round < 400; round++) {
		int used = 0, nkeys, k;

		for (i = 0; i < ARRAY_SIZE(pieces); i++) {
			enum form form = below(&rnd, FORMS);
			struct buffer *buffer = model_buffer(t, mem, form,
							     &rnd);
			u32 lengths[16];

			ktest_note(t, "round %u, piece %u", round, i);
			nkeys = model_keys(buffer, lengths);
			if (used + nkeys > 4)
				nkeys = -EMSGSIZE;
			pieces[i] = add(t, io, form, buffer, ACCESS_RW);
			ASSERT_EQ(pieces[i]->nkeys, nkeys);
			for (k = 0; k < nkeys; k++, used++)
				ASSERT_EQ(pieces[i]->keys[k].length,
					  lengths[k]);
			ASSERT_EQ(queue_info(queue).in_use, used);
			refused += nkeys < 0;
		}
		/* Moving bytes is what takes the time. */
		if (!used || round % 10) {
			ASSERT_EQ(io_release(io), 0);
			continue;
		}
		io_post(t, io);
		for (i = 0; i < ARRAY_SIZE(pieces); i++)
			if (pieces[i]->nkeys > 0)
				assert_io_moves(t, pieces[i]);
		io_end(t, io);
	}
	ASSERT(refused > 20 && refused < 600);
}

/* Only the RDMA driver is told where the pool has mapped a page. */
static typeof_member(struct ib_device, ops.map_mr_sg) real_map_mr_sg;
static dma_addr_t last_mapped;

static int spy_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents,
			 unsigned int *offset)
{
	last_mapped = sg_dma_address(sg);
	return real_map_mr_sg(mr, sg, nents, offset);
}

static void stop_spying(void *device)
{
	((struct ib_device *)device)->ops.map_mr_sg = real_map_mr_sg;
}

/* The end of a mapping can be seen only behind an IOMMU. */
static void assert_mapped(struct ktest *t, struct ib_device *device,
			  struct page *page, bool mapped)
{
	struct rdmareg_device_info info;
	struct iommu_domain *iommu;

	rdmareg_device_query(device, &info);
	if (info.dma != RDMAREG_DMA_IOMMU)
		return;
	iommu = ASSERT_PTR(iommu_get_domain_for_dev(device->dma_device));
	ASSERT_EQ(iommu_iova_to_phys(iommu, last_mapped) == page_to_phys(page),
		  mapped);
}

KTEST(pages_are_unmapped_however_the_io_ends)
{
	enum {
		RELEASE,
		ROLLBACK,
		QUARANTINE,
		FENCE,
		DESTROY,
		WAYS
	} way;
	struct rdmareg_domain *domain = domain_new(t);
	struct ib_device *device = rdmareg_domain_pd(domain)->device;
	struct memory *mem = memory_pages(t, 1, 0);
	struct page *page = mem->pages[0];

	real_map_mr_sg = device->ops.map_mr_sg;
	device->ops.map_mr_sg = spy_map_mr_sg;
	ktest_defer(t, stop_spying, device);
	for (way = 0; way < WAYS; way++) {
		struct queue *queue = dma_queue(t, domain, 1, 1);
		struct test_io *io = queue->ios, *piece;

		ktest_note(t, "way %d", way);
		if (way == ROLLBACK) {
			piece = add(t, io, AS_BVEC,
				    BUFFER(mem, { 0, 8 }, { 16, 8 }), 0);
			ASSERT_EQ(piece->nkeys, -EMSGSIZE);
			assert_mapped(t, device, page, false);
			continue;
		}
		piece = add(t, io, AS_PAGES, WHOLE(mem), ACCESS_RW);
		io_post(t, io);
		assert_io_moves(t, piece);
		assert_mapped(t, device, page, true);

		if (way == RELEASE) {
			io_end(t, io);
		} else if (way == QUARANTINE) {
			queue_break(t, queue);
			io_finish(io, NULL);
			io_wait_callback(t, io, -ECANCELED);
		} else if (way == FENCE) {
			ASSERT_EQ(rdmareg_pool_fence(queue->pool), 0);
			ASSERT_EQ(io_release(io), 0);
		} else {
			ktest_forget(t, queue);
			ib_drain_qp(queue->qp);
			rdmareg_pool_destroy(queue->pool);
		}
		assert_mapped(t, device, page, false);
		ASSERT_EQ(io_release(io), 0);
		assert_io_refused(t, piece);
	}
}
