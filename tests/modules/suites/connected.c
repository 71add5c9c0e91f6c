// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keys that are made through a connected QP and used by its peer. These cases
 * need nothing that iWARP lacks, and tests/stress/iwarp.c runs them on siw.
 */
#include <linux/cred.h>

#include "../queue.h"
#include "../state.h"

#define PAGES 7

struct side {
	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn;
	struct ib_qp *qp;
	struct memory *mem;
};

struct scene {
	struct side owner, peer;
	struct rdmareg_listener *listener;
	struct rdmareg_region *peer_region;
	struct rdmareg_pool *pool;
	struct rdmareg_io io;
	struct raw_request command;
	struct completion invalidated;
	int error;
};

static long connect_job(void *arg)
{
	struct rdmareg_endpoint_info info;
	struct scene *scene = arg;

	rdmareg_listener_query(scene->listener, &info);
	return (long)rdmareg_conn_connect(scene->owner.domain,
					  (struct sockaddr *)&info.local, NULL,
					  WAIT, NULL);
}

static struct rdmareg_region *region_of(struct ktest *t, struct side *side,
					size_t offset, size_t length)
{
	struct rdmareg_region_attr attr = { .access = ACCESS_RW,
					    .qp = side->qp };

	return KEEP(region,
		    rdmareg_region_create_pages(side->domain, side->mem->pages,
						PAGES, offset, length, &attr,
						NULL));
}

/* An earlier connection stays open, and the scene forgets it. */
static void connect_sides(struct ktest *t, struct scene *scene)
{
	struct ktest_job *connect = ktest_job_start(t, connect_job, scene);
	struct side *owner = &scene->owner, *peer = &scene->peer;

	peer->conn = KEEP(conn,
			  rdmareg_conn_accept(peer->domain, scene->listener,
					      NULL, WAIT, NULL));
	owner->conn = KEEP(conn, (void *)ktest_job_result(t, connect));
	owner->qp = rdmareg_conn_qp(owner->conn);
	peer->qp = rdmareg_conn_qp(peer->conn);
}

static struct scene *scene_new(struct ktest *t)
{
	struct scene *scene = ktest_alloc(t, sizeof(*scene));
	struct side *owner = &scene->owner, *peer = &scene->peer;

	owner->mem = memory_pages(t, PAGES, 0);
	peer->mem = memory_pages(t, PAGES, 0);
	owner->domain = domain_new(t);
	peer->domain = domain_new(t);
	scene->listener = listener_new(t, NULL);
	connect_sides(t, scene);
	scene->peer_region = region_of(t, peer, 0, peer->mem->size);
	return scene;
}

/*
 * Returns the first error. The read after a write waits until that has landed.
 * It is not empty, since siw answers such a read wrongly while it is sending.
 */
static int transfer(struct ktest *t, struct scene *scene,
		    enum rdmareg_opcode opcode, const struct rdmareg_key *key)
{
	struct rdmareg_op ops[2] = { {
		.opcode = opcode,
		.region = scene->peer_region,
		.length = key->length,
		.remote_addr = key->iova,
		.rkey = key->rkey,
	} };
	int count = opcode == RDMAREG_OP_WRITE ? 2 : 1;
	struct rdmareg_completion done[2] = {};

	ops[1] = ops[0];
	ops[1].opcode = RDMAREG_OP_READ;
	ops[1].length = 1;
	ASSERT_EQ(rdmareg_conn_submit(scene->peer.conn, ops, count, NULL), 0);
	ASSERT_EQ(rdmareg_conn_reap(scene->peer.conn, done, count, count, WAIT,
				    NULL),
		  count);
	return done[0].error ?: done[1].error;
}

static void assert_reaches(struct ktest *t, struct scene *scene,
			   const struct rdmareg_key *key, size_t offset)
{
	struct memory *ours = scene->owner.mem, *theirs = scene->peer.mem;
	u8 *want = copy_of(t, ours->bytes, ours->size);

	ASSERT_EQ(transfer(t, scene, RDMAREG_OP_READ, key), 0);
	ASSERT_BYTES(theirs->bytes, want + offset, key->length);

	fill_pattern(theirs->bytes, key->length);
	memcpy(want + offset, theirs->bytes, key->length);
	ASSERT_EQ(transfer(t, scene, RDMAREG_OP_WRITE, key), 0);
	ASSERT_BYTES(ours->bytes, want, ours->size);
}

/* This ends the connection. */
static void assert_dead(struct ktest *t, struct scene *scene,
			const struct rdmareg_key *key)
{
	struct memory *ours = scene->owner.mem;
	u8 *want = copy_of(t, ours->bytes, ours->size);
	int error;

	fill_pattern(scene->peer.mem->bytes, key->length);
	error = transfer(t, scene, RDMAREG_OP_WRITE, key);
	ASSERT(error == -EACCES || error == -ECANCELED);
	ASSERT_BYTES(ours->bytes, want, ours->size);
}

static void command_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct raw_request *request = container_of(wc->wr_cqe, typeof(*request),
						   cqe);

	request->wc = *wc;
	complete(&request->done);
}

static void io_done(struct rdmareg_io *io, int error)
{
	struct scene *scene = container_of(io, struct scene, io);

	scene->error = error;
	complete(&scene->invalidated);
}

static void pool_end(void *io)
{
	struct scene *scene = container_of(io, struct scene, io);

	ib_drain_sq(scene->owner.qp);
	WARN_ON(rdmareg_pool_fence(scene->pool));
	WARN_ON(rdmareg_io_release(&scene->io));
	rdmareg_pool_destroy(scene->pool);
}

/* Each MR holds three pages. */
static void pool_new(struct ktest *t, struct scene *scene)
{
	struct rdmareg_pool_attr attr = { .mrs = 3,
					  .mr_length = 2 * PAGE_SIZE,
					  .max_keys = 3 };

	scene->io.done = io_done;
	scene->command.cqe.done = command_done;
	init_completion(&scene->command.done);
	init_completion(&scene->invalidated);
	scene->pool = ASSERT_PTR(rdmareg_pool_create(scene->owner.domain, &attr,
						     NULL));
	ktest_defer(t, pool_end, &scene->io);
}

static void post(struct ktest *t, struct scene *scene)
{
	struct ib_rdma_wr command = command_for(&scene->command);

	ASSERT_EQ(rdmareg_io_post(&scene->io, scene->owner.qp, &command.wr), 0);
	ASSERT(ktest_wait(&scene->command.done, WAIT));
	ASSERT_EQ(scene->command.wc.status, IB_WC_SUCCESS);
}

static void end(struct ktest *t, struct scene *scene, const u32 *inv_rkey)
{
	ASSERT_EQ(rdmareg_io_finish(&scene->io, scene->owner.qp, inv_rkey),
		  -EINPROGRESS);
	ASSERT(ktest_wait(&scene->invalidated, WAIT));
	ASSERT_EQ(scene->error, 0);
	ASSERT_EQ(rdmareg_io_release(&scene->io), 0);
}

/* One I/O from its map to its release. Leaves its last key in @last. */
static void cycle(struct ktest *t, struct scene *scene, struct buffer *buffer,
		  int nkeys, struct rdmareg_key *last)
{
	size_t offset = buffer->extents->offset;
	struct rdmareg_io *io = &scene->io;
	struct rdmareg_key keys[3];
	int i;

	ASSERT_EQ(rdmareg_io_map(scene->pool, io, buffer->sgl,
				 buffer->dma_nents, ACCESS_RW, 1, keys, 3),
		  nkeys);
	post(t, scene);
	for (i = 0; i < nkeys; offset += keys[i++].length)
		assert_reaches(t, scene, &keys[i], offset);
	ASSERT_EQ(offset, buffer->extents->offset + buffer->length);

	end(t, scene, NULL);
	*last = keys[nkeys - 1];
}

KTEST(a_region_works_until_it_is_revoked)
{
	struct scene *scene = scene_new(t);
	struct rdmareg_region *region = region_of(t, &scene->owner, 100, 9000);
	struct rdmareg_key key = {
		.iova = rdmareg_region_iova(region),
		.rkey = rdmareg_region_rkey(region),
		.length = 9000,
	};

	assert_reaches(t, scene, &key, 100);
	ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
	assert_dead(t, scene, &key);
}

KTEST(a_pool_serves_short_and_long_lists)
{
	struct scene *scene = scene_new(t);
	struct side *owner = &scene->owner;
	struct buffer *few = BUFFER(owner->mem, { 512, 2 * PAGE_SIZE });
	struct buffer *many = BUFFER(owner->mem, { 512, 6 * PAGE_SIZE });
	struct rdmareg_key key;

	buffer_map(t, few, owner->domain);
	buffer_map(t, many, owner->domain);
	pool_new(t, scene);
	cycle(t, scene, few, 1, &key);
	cycle(t, scene, many, 3, &key);
	assert_dead(t, scene, &key);
}

static bool on_siw(const struct scene *scene)
{
	return scene->owner.qp->device->ops.driver_id == RDMA_DRIVER_SIW;
}

/* Tells whether the owner's device agreed. Either way the connection ends. */
static bool peer_invalidates(struct ktest *t, struct scene *scene, u32 rkey)
{
	struct ib_send_wr wr = {
		.wr_cqe = &scene->command.cqe,
		.opcode = IB_WR_SEND_WITH_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = rkey,
	};
	char byte;

	ASSERT_EQ(ib_post_send(scene->peer.qp, &wr, NULL), 0);
	ASSERT(ktest_wait(&scene->command.done, WAIT));
	/* siw fails a delivered send if the owner closes before that send completes. */
	if (scene->command.wc.status != IB_WC_SUCCESS && !on_siw(scene))
		return false;
	return !rdmareg_conn_receive(scene->owner.conn, &byte, 1, WAIT, NULL);
}

KTEST(a_key_that_the_peer_invalidated_too_early_is_killed)
{
	struct scene *scene = scene_new(t);
	struct side *owner = &scene->owner;
	struct buffer *few = BUFFER(owner->mem, { 512, PAGE_SIZE });
	struct side first_owner = *owner, first_peer = scene->peer;
	struct rdmareg_key key;

	if (ktest_on_linux_5_10() && !on_siw(scene))
		ktest_skip(t, "this rxe lets a peer invalidate an unused key");
	buffer_map(t, few, owner->domain);
	connect_sides(t, scene);
	pool_new(t, scene);

	ASSERT_EQ(rdmareg_io_map(scene->pool, &scene->io, few->sgl,
				 few->dma_nents, ACCESS_RW, 1, &key, 1),
		  1);
	ASSERT_EQ(peer_invalidates(t, scene, key.rkey), on_siw(scene));
	scene->owner = first_owner;
	scene->peer = first_peer;
	post(t, scene);
	assert_reaches(t, scene, &key, 512);
	end(t, scene, on_siw(scene) ? &key.rkey : NULL);
	assert_dead(t, scene, &key);
}

KTEST(a_span_is_found_until_it_is_removed)
{
	struct scene *scene = scene_new(t);
	struct side *owner = &scene->owner;
	struct rdmareg_span_attr attr = { .access = ACCESS_RW,
					  .qp = owner->qp };
	struct buffer *buffer = BUFFER(owner->mem, { 5000, 3 * PAGE_SIZE });
	struct rdmareg_span *span;
	struct rdmareg_key key;

	span = ASSERT_PTR(rdmareg_span_create(owner->domain, owner->mem->pages,
					      PAGES, &attr, NULL));
	ktest_defer(t, drop_span, span);
	pool_new(t, scene);
	ASSERT_EQ(rdmareg_io_find(scene->pool, &scene->io, buffer->sgl,
				  buffer->nents, ACCESS_RW, &key),
		  0);
	ASSERT_EQ(key.length, buffer->length);
	assert_reaches(t, scene, &key, 5000);
	ASSERT_EQ(rdmareg_io_release(&scene->io), 0);

	ktest_undo(t, span);
	assert_dead(t, scene, &key);
}

KTEST(on_siw_a_span_of_user_memory_needs_an_admin)
{
	struct scene *scene = scene_new(t);
	struct rdmareg_span_attr attr = { .qp = scene->owner.qp };
	struct memory *mem = memory_user(t, 1);
	struct rdmareg_error err = {};
	struct rdmareg_span *span;
	struct cred *cred;

	/* This thread ends with the case. */
	cred = ASSERT_PTR(prepare_creds());
	cap_lower(cred->cap_effective, CAP_SYS_ADMIN);
	commit_creds(cred);

	span = rdmareg_span_create_user(scene->owner.domain, mem->user,
					mem->size, &attr, &err);
	if (on_siw(scene))
		ASSERT_FAILS(span, EPERM, LATE_ACCESS);
	else
		ktest_defer(t, drop_span, ASSERT_PTR(span));
	ASSERT_EQ(pinned_pages(), !on_siw(scene));
}
