/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the cases on an imitated adapter start from. */
#ifndef TESTBED_H
#define TESTBED_H

#include <linux/delay.h>
#include <linux/sizes.h>

#include "../fixtures.h"
#include "adapter.h"

/* Asserts that the background work of the module makes @cond true. */
#define ASSERT_SOON(cond)                                                   \
	do {                                                                \
		unsigned long end__ = jiffies + msecs_to_jiffies(WAIT);     \
		while (!(cond) && time_before(jiffies, end__))              \
			fsleep(2000);                                       \
		ktest_assert(t, cond, KTEST_HERE, "%s stays false", #cond); \
	} while (0)

/* An adapter, a client of it, and a domain of that client. */
struct testbed {
	struct ktest *t;
	struct adapter *adapter;
	struct test_client *client;
	struct rdmareg_domain *domain;
	bool leaks_mrs; /* set it if the adapter will refuse to free some */

	struct work_struct removal;
	struct completion removed;
	bool removing;
};

/*
 * When the case ends, or at testbed_end(), the adapter is removed. The case
 * fails if the adapter has a complaint or an object was left on it.
 */
struct testbed *testbed_new(struct ktest *t, const struct adapter_model *model);
/* The case must have given back all that it made after testbed_new(). */
void testbed_end(struct testbed *bed);
/* Another domain of the same client. */
struct rdmareg_domain *testbed_domain(struct testbed *bed);

/* Starts to remove the adapter, and returns once the client has been told. */
void testbed_begin_removal(struct testbed *bed);
/* Puts the testbed's domain, and asserts that the removal then ends. */
void testbed_finish_removal(struct testbed *bed);

/* An RC QP of the domain that is ready to send. ktest_undo() destroys it. */
struct ib_qp *testbed_qp(struct testbed *bed);
struct ib_qp *testbed_qp_polled(struct testbed *bed,
				enum ib_poll_context context);

/* Each is kept until ktest_undo(), or until the case ends. */
struct rdmareg_pool *testbed_pool(struct testbed *bed,
				  struct rdmareg_pool_attr attr);
struct rdmareg_span *testbed_span(struct testbed *bed, struct memory *mem,
				  const struct rdmareg_span_attr *attr);
struct rdmareg_region *testbed_window(struct testbed *bed,
				      struct rdmareg_region *parent, u64 offset,
				      u64 length);

/* As testbed_pool(), but it returns an error instead of failing the case. */
struct rdmareg_pool *testbed_try_pool(struct testbed *bed,
				      struct rdmareg_pool_attr attr,
				      struct rdmareg_error *err);

#define TEST_IO_KEYS 4

struct test_io {
	struct rdmareg_io io;
	struct completion done;
	int error;
	struct sg_table table;
	struct rdmareg_key keys[TEST_IO_KEYS];
	int nkeys;
};

/* An I/O over part of the memory, with one DMA-mapped entry for each page. */
struct test_io *testbed_io(struct testbed *bed, struct memory *mem,
			   size_t offset, size_t length);
void testbed_post(struct testbed *bed, struct rdmareg_pool *pool,
		  struct test_io *io, struct ib_qp *qp);
/* Has the I/O's keys invalidated, releases it, and gives its callback's error. */
int testbed_finish(struct testbed *bed, struct test_io *io, struct ib_qp *qp);

/* A peer reads and writes exactly these bytes through the key. */
void assert_key_reaches(struct testbed *bed, u32 rkey, u64 iova, u8 *bytes,
			size_t length);
/* The same, and the peer reaches no byte on either side of the region. */
void assert_region_reaches(struct testbed *bed, struct rdmareg_region *region,
			   u8 *bytes);
/* A peer's read and write are refused, and the byte stays as it was. */
void assert_key_refused(struct testbed *bed, u32 rkey, u64 iova, u8 *byte);
/* Registers part of the memory through a pool, moves bytes, and invalidates. */
void assert_pool_works(struct testbed *bed, struct rdmareg_pool *pool,
		       struct ib_qp *qp, struct memory *mem, size_t offset,
		       size_t length);
/* The domain's spans have one key for part of the memory, and it moves bytes. */
void assert_span_serves(struct testbed *bed, struct rdmareg_pool *pool,
			struct memory *mem, size_t offset, size_t length);

struct rdmareg_region_info region_info(struct rdmareg_region *region);
struct rdmareg_device_info device_info(struct testbed *bed);

#endif
