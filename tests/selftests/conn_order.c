// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What follows a read must wait for the read's answer. */
#include "lib/conn_fixture.h"

#define HALF (SIZE / 2)

/* Reads the far end's first half, and writes those bytes to its second half. */
static void copy_through_near(FIXTURE_DATA(conn) * self, struct rdmareg_op *ops)
{
	ops[0] = transfer(self, RDMAREG_OP_READ, 0, HALF);
	ops[1] = transfer(self, RDMAREG_OP_WRITE, 0, HALF);
	ops[1].remote_addr += HALF;
}

TEST_F(conn, a_write_sends_what_the_read_before_it_brought)
{
	struct rdmareg_op ops[2];

	copy_through_near(self, ops);
	ASSERT_OK(rdmareg_conn_submit(self->near, ops, 2));
	ASSERT_EQ(2, reap(self, 2));
	EXPECT_EQ(0, self->done[0].error | self->done[1].error);
	EXPECT_TRUE(pattern_matches(self->far_bytes + HALF, HALF, FAR_SEED));
}

TEST_F(conn, a_write_waits_for_the_read_of_an_earlier_batch)
{
	struct rdmareg_op ops[2];

	/* Both are queued before the device starts either. */
	ASSERT_TRUE(stall(self));
	copy_through_near(self, ops);
	ASSERT_OK(submit(self->near, ops[0]));
	ASSERT_OK(submit(self->near, ops[1]));
	ASSERT_EQ(1,
		  rdmareg_conn_receive(self->far, self->done, 1, TIMEOUT_MS));
	ASSERT_EQ(3, reap(self, 3));
	EXPECT_EQ(0, self->done[1].error | self->done[2].error);
	EXPECT_TRUE(pattern_matches(self->far_bytes + HALF, HALF, FAR_SEED));
}

TEST_HARNESS_MAIN
