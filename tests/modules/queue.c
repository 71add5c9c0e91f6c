// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "queue.h"

static void buffer_append(struct buffer *buffer, struct extent extent)
{
	struct scatterlist *sg = NULL;
	struct page *last = NULL;

	while (extent.length) {
		struct page *page =
			buffer->mem->pages[extent.offset >> PAGE_SHIFT];
		size_t offset = offset_in_page(extent.offset);
		size_t length = min(extent.length, PAGE_SIZE - offset);

		if (last && page_to_pfn(page) == page_to_pfn(last) + 1) {
			sg->length += length;
		} else {
			sg = &buffer->sgl[buffer->nents++];
			sg_set_page(sg, page, length, offset);
		}
		last = page;
		extent.offset += length;
		extent.length -= length;
	}
}

struct buffer *buffer_new(struct ktest *t, struct memory *mem,
			  const struct extent *extents, unsigned int nextents)
{
	struct buffer *buffer = ktest_alloc(t, sizeof(*buffer));
	unsigned int i, room;

	buffer->mem = mem;
	buffer->extents = copy_of(t, extents, nextents * sizeof(*extents));
	buffer->nextents = nextents;
	for (i = 0; i < nextents; i++) {
		ASSERT(extents[i].offset + extents[i].length <= mem->size);
		buffer->length += extents[i].length;
	}
	room = (buffer->length >> PAGE_SHIFT) + 2 * nextents;
	buffer->sgl = ktest_alloc(t, room * sizeof(*buffer->sgl));
	sg_init_table(buffer->sgl, room);
	for (i = 0; i < nextents; i++)
		buffer_append(buffer, extents[i]);
	sg_mark_end(&buffer->sgl[buffer->nents - 1]);
	return buffer;
}

static void buffer_unmap(void *arg)
{
	struct buffer *buffer = arg;

	ib_dma_unmap_sg(buffer->device, buffer->sgl, buffer->nents,
			DMA_BIDIRECTIONAL);
}

struct buffer *buffer_map(struct ktest *t, struct buffer *buffer,
			  struct rdmareg_domain *domain)
{
	if (buffer->device)
		return buffer;
	buffer->device = rdmareg_domain_pd(domain)->device;
	buffer->dma_nents = ib_dma_map_sg(buffer->device, buffer->sgl,
					  buffer->nents, DMA_BIDIRECTIONAL);
	ASSERT(buffer->dma_nents > 0);
	return ktest_defer(t, buffer_unmap, buffer);
}

static void io_done(struct rdmareg_io *base, int error)
{
	struct test_io *io = container_of(base, struct test_io, io);

	io->error = error;
	io->quarantined = queue_info(io->queue).quarantined;
	atomic_inc(&io->calls);
	complete(&io->done);
}

static void queue_end(void *arg)
{
	struct queue *queue = arg;
	unsigned int i;

	ib_drain_qp(queue->qp);
	WARN_ON(rdmareg_pool_fence(queue->pool));
	for (i = 0; i < QUEUE_DEPTH; i++)
		WARN_ON(io_release(&queue->ios[i]));
	rdmareg_pool_destroy(queue->pool);
}

struct queue *queue_new(struct ktest *t, struct rdmareg_domain *domain,
			const struct rdmareg_pool_attr *attr)
{
	struct queue *queue = ktest_alloc(t, sizeof(*queue));
	unsigned int i;

	queue->domain = domain;
	queue->mailbox = raw_sge(t, domain, ktest_alloc(t, 8), 8);
	queue->loop = loop_new(t, domain);
	queue->qp = queue->loop.initiator->qp;
	for (i = 0; i < QUEUE_DEPTH; i++) {
		queue->ios[i].io.done = io_done;
		queue->ios[i].queue = queue;
		init_completion(&queue->ios[i].done);
	}
	queue->pool = ASSERT_PTR(rdmareg_pool_create(domain, attr, NULL));
	return ktest_defer(t, queue_end, queue);
}

void queue_reconnect(struct ktest *t, struct queue *queue,
		     enum ib_poll_context context)
{
	ib_drain_qp(queue->qp);
	queue->loop = loop_new_polled(t, queue->domain, context);
	queue->qp = queue->loop.initiator->qp;
	/* The queue must be torn down before its new QP is. */
	ktest_forget(t, queue);
	ktest_defer(t, queue_end, queue);
}

void queue_break(struct ktest *t, struct queue *queue)
{
	break_qp(t, queue->qp);
}

struct rdmareg_pool_info queue_info(struct queue *queue)
{
	struct rdmareg_pool_info info;

	rdmareg_pool_query(queue->pool, &info);
	return info;
}

struct ib_rdma_wr command_for(struct raw_request *request)
{
	return (struct ib_rdma_wr){
		.wr.opcode = IB_WR_RDMA_WRITE,
		.wr.wr_cqe = &request->cqe,
		.wr.send_flags = IB_SEND_SIGNALED,
	};
}

void peer_send_answer(struct ktest *t, struct queue *queue, const u32 *rkey)
{
	struct ib_send_wr wr = {
		.opcode = rkey ? IB_WR_SEND_WITH_INV : IB_WR_SEND,
		.ex.invalidate_rkey = rkey ? *rkey : 0,
		.sg_list = queue->mailbox,
		.num_sge = 1,
	};

	raw_post_recv(t, queue->loop.initiator, queue->mailbox);
	ASSERT_EQ(raw_send(t, queue->loop.target, &wr), IB_WC_SUCCESS);
}

u32 peer_invalidate(struct ktest *t, struct queue *queue, u32 rkey)
{
	const struct ib_wc *wc;

	peer_send_answer(t, queue, &rkey);
	wc = raw_wait_recv(t, queue->loop.initiator);
	ASSERT_EQ(wc->status, IB_WC_SUCCESS);
	ASSERT(wc->wc_flags & IB_WC_WITH_INVALIDATE);
	return wc->ex.invalidate_rkey;
}

int io_find(struct test_io *io, struct buffer *buffer, unsigned int access)
{
	int ret = rdmareg_io_find(io->queue->pool, &io->io, buffer->sgl,
				  buffer->nents, access, io->keys);

	if (!ret) {
		io->buffer = buffer;
		io->nkeys = 1;
	}
	return ret;
}

int io_map(struct ktest *t, struct test_io *io, struct buffer *buffer,
	   unsigned int access)
{
	int ret;

	buffer_map(t, buffer, io->queue->domain);
	ret = rdmareg_io_map(io->queue->pool, &io->io, buffer->sgl,
			     buffer->dma_nents, access, io->tag, io->keys,
			     IO_KEYS);
	if (ret > 0) {
		io->buffer = buffer;
		io->nkeys = ret;
	}
	return ret;
}

int io_finish(struct test_io *io, const u32 *inv_rkey)
{
	return rdmareg_io_finish(&io->io, io->queue->qp, inv_rkey);
}

int io_release(struct test_io *io)
{
	return rdmareg_io_release(&io->io);
}

void io_post(struct ktest *t, struct test_io *io)
{
	struct raw_request *send = &io->queue->loop.initiator->send;
	struct ib_rdma_wr command = command_for(send);

	ASSERT_EQ(rdmareg_io_post(&io->io, io->queue->qp, &command.wr), 0);
	ASSERT(ktest_wait(&send->done, KTEST_PATIENCE_MS));
	ASSERT_EQ(send->wc.status, IB_WC_SUCCESS);
}

void io_start(struct ktest *t, struct test_io *io, struct buffer *buffer,
	      unsigned int access)
{
	int ret = io_map(t, io, buffer, access);

	ktest_assert(t, ret > 0, KTEST_HERE, "mapping gave %d", ret);
	io_post(t, io);
}

void io_wait_callback(struct ktest *t, struct test_io *io, int error)
{
	ASSERT(ktest_wait(&io->done, KTEST_PATIENCE_MS));
	ASSERT_EQ(io->error, error);
}

void io_end(struct ktest *t, struct test_io *io)
{
	ASSERT_EQ(io_finish(io, NULL), -EINPROGRESS);
	io_wait_callback(t, io, 0);
	ASSERT_EQ(io_release(io), 0);
}

struct remote_key io_remote(struct test_io *io, unsigned int key)
{
	return (struct remote_key){
		.domain = io->queue->domain,
		.iova = io->keys[key].iova,
		.rkey = io->keys[key].rkey,
	};
}

/* Moves one range to or from @buf. IB_WR_SEND goes through the lkey. */
static void move_stretch(struct ktest *t, struct queue *queue,
			 const struct rdmareg_key *key,
			 enum ib_wr_opcode opcode, u8 *buf)
{
	struct ib_sge *theirs = raw_sge(t, queue->domain, buf, key->length);
	struct ib_sge ours = { key->iova, key->length, key->lkey };
	struct loop loop = queue->loop;
	struct ib_rdma_wr wr = {
		.wr.opcode = opcode,
		.wr.sg_list = opcode == IB_WR_SEND ? &ours : theirs,
		.wr.num_sge = 1,
		.remote_addr = key->iova,
		.rkey = key->rkey,
	};

	if (opcode == IB_WR_SEND) {
		raw_post_recv(t, loop.target, theirs);
		ASSERT_EQ(raw_send(t, loop.initiator, &wr.wr), IB_WC_SUCCESS);
		ASSERT_EQ(raw_wait_recv(t, loop.target)->byte_len, key->length);
	} else {
		ASSERT_EQ(raw_send(t, loop.target, &wr.wr), IB_WC_SUCCESS);
	}
	ktest_undo(t, theirs);
}

static void move_io(struct ktest *t, struct test_io *io,
		    enum ib_wr_opcode opcode, u8 *buf)
{
	size_t length = 0;
	int i;

	for (i = 0; i < io->nkeys; i++)
		length += io->keys[i].length;
	ASSERT_EQ(length, io->buffer->length);
	for (i = 0; i < io->nkeys; buf += io->keys[i++].length)
		move_stretch(t, io->queue, &io->keys[i], opcode, buf);
}

static void assert_gives(struct ktest *t, struct test_io *io,
			 enum ib_wr_opcode opcode)
{
	struct buffer *buffer = io->buffer;
	u8 *buf = ktest_alloc(t, buffer->length), *got = buf;
	struct extent *extent = buffer->extents;

	move_io(t, io, opcode, buf);
	for (; extent < buffer->extents + buffer->nextents; extent++) {
		ASSERT_BYTES(got, buffer->mem->bytes + extent->offset,
			     extent->length);
		got += extent->length;
	}
	ktest_undo(t, buf);
}

void assert_io_sends(struct ktest *t, struct test_io *io)
{
	assert_gives(t, io, IB_WR_SEND);
}

void assert_io_moves(struct ktest *t, struct test_io *io)
{
	struct buffer *buffer = io->buffer;
	struct memory *mem = buffer->mem;
	u8 *want = copy_of(t, mem->bytes, mem->size);
	u8 *buf = ktest_alloc(t, buffer->length), *next = buf;
	struct extent *extent = buffer->extents;

	assert_gives(t, io, IB_WR_SEND);
	assert_gives(t, io, IB_WR_RDMA_READ);

	fill_pattern(buf, buffer->length);
	for (; extent < buffer->extents + buffer->nextents; extent++) {
		memcpy(want + extent->offset, next, extent->length);
		next += extent->length;
	}
	move_io(t, io, IB_WR_RDMA_WRITE, buf);
	ASSERT_BYTES(mem->bytes, want, mem->size);
	ktest_undo(t, buf);
	ktest_undo(t, want);
}

void assert_io_tight(struct ktest *t, struct test_io *io)
{
	u8 *byte = ktest_alloc(t, 1);
	int i;

	for (i = 0; i < io->nkeys; i++) {
		struct remote_key remote = io_remote(io, i);

		ASSERT_EQ(peer_read(t, remote, io->keys[i].length, byte, 1),
			  IB_WC_REM_ACCESS_ERR);
		ASSERT_EQ(peer_read(t, remote, -1, byte, 1),
			  IB_WC_REM_ACCESS_ERR);
	}
}

void assert_io_refused(struct ktest *t, struct test_io *io)
{
	int i;

	ASSERT(io->nkeys > 0);
	for (i = 0; i < io->nkeys; i++)
		assert_refused(t, io_remote(io, i), io->buffer->mem);
}
