/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A storage driver's queue in miniature: a pool, a QP, I/Os and their peer. */
#ifndef QUEUE_H
#define QUEUE_H

#include <linux/delay.h>
#include <linux/scatterlist.h>

#include "peer.h"

#define QUEUE_DEPTH 6
#define IO_KEYS 6

/* Waits for something that a worker does some time after a call. */
#define ASSERT_SOON(cond)                                                   \
	do {                                                                \
		unsigned long end__ = jiffies +                             \
				      msecs_to_jiffies(KTEST_PATIENCE_MS);  \
		bool ok__;                                                  \
		while (!(ok__ = (cond)) && time_before(jiffies, end__))     \
			usleep_range(1000, 2000);                           \
		ktest_assert(t, ok__, KTEST_HERE, "%s stays false", #cond); \
	} while (0)

struct extent {
	size_t offset;
	size_t length;
};

/* Ranges of the memory, as a list with one entry for each run of pages. */
struct buffer {
	struct memory *mem;
	struct extent *extents;
	unsigned int nextents;
	size_t length;
	struct scatterlist *sgl;
	unsigned int nents;
	struct ib_device *device; /* once it is mapped for DMA */
	int dma_nents;
};

struct buffer *buffer_new(struct ktest *t, struct memory *mem,
			  const struct extent *extents, unsigned int nextents);
#define BUFFER(mem, ...)                                      \
	buffer_new(t, mem, (struct extent[]){ __VA_ARGS__ },  \
		   sizeof((struct extent[]){ __VA_ARGS__ }) / \
			   sizeof(struct extent))
#define WHOLE(mem) buffer_new(t, mem, &(struct extent){ 0, (mem)->size }, 1)
struct buffer *buffer_map(struct ktest *t, struct buffer *buffer,
			  struct rdmareg_domain *domain);

struct test_io {
	struct rdmareg_io io;
	struct queue *queue;
	struct buffer *buffer;
	struct rdmareg_key keys[IO_KEYS];
	int nkeys;
	u32 tag;

	/* What the callback saw. */
	struct completion done;
	atomic_t calls;
	int error;
	u64 quarantined;
};

/* Teardown recovers as a driver does, so a case may leave I/Os in any state. */
struct queue {
	struct rdmareg_domain *domain;
	struct rdmareg_pool *pool;
	struct ib_qp *qp; /* the driver's QP, which is loop.initiator's */
	struct loop loop;
	struct ib_sge *mailbox;
	struct test_io ios[QUEUE_DEPTH];
};

struct queue *queue_new(struct ktest *t, struct rdmareg_domain *domain,
			const struct rdmareg_pool_attr *attr);
#define QUEUE(domain, ...) \
	queue_new(t, domain, &(struct rdmareg_pool_attr){ __VA_ARGS__ })
/* Drains the QP, and gives the same pool another. */
void queue_reconnect(struct ktest *t, struct queue *queue,
		     enum ib_poll_context context);
void queue_break(struct ktest *t, struct queue *queue);
struct rdmareg_pool_info queue_info(struct queue *queue);

/* Stands for a driver's command. It needs no receive, and moves nothing. */
struct ib_rdma_wr command_for(struct raw_request *request);
/* The peer answers, and invalidates *@rkey if there is one. */
void peer_send_answer(struct ktest *t, struct queue *queue, const u32 *rkey);
/* The same; gives the key that the driver's completion reports. */
u32 peer_invalidate(struct ktest *t, struct queue *queue, u32 rkey);

/* Each returns the result of the rdmareg call of the same name. */
int io_find(struct test_io *io, struct buffer *buffer, unsigned int access);
int io_map(struct ktest *t, struct test_io *io, struct buffer *buffer,
	   unsigned int access);
int io_finish(struct test_io *io, const u32 *inv_rkey);
int io_release(struct test_io *io);

/* These assert that all goes well, and wait for it. */
void io_post(struct ktest *t, struct test_io *io);
void io_start(struct ktest *t, struct test_io *io, struct buffer *buffer,
	      unsigned int access);
void io_wait_callback(struct ktest *t, struct test_io *io, int error);
/* Finishes with no help from the peer, and releases. */
void io_end(struct ktest *t, struct test_io *io);

struct remote_key io_remote(struct test_io *io, unsigned int key);
/* The lkeys, one after another, give the buffer's bytes. */
void assert_io_sends(struct ktest *t, struct test_io *io);
/* The rkeys give the buffer's bytes, and a write changes no other byte. */
void assert_io_moves(struct ktest *t, struct test_io *io);
/* No rkey reaches the byte before its range, or the byte after. */
void assert_io_tight(struct ktest *t, struct test_io *io);
void assert_io_refused(struct ktest *t, struct test_io *io);

#endif
