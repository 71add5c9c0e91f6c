// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Batches of reads and writes, of which the device reports only some. */
#include "lib/fixtures.h"

#define COUNT 6
#define PIECE 1500
#define SIZE ((size_t)COUNT * PIECE)

FIXTURE(runs) {
	struct pair pair;
	struct rdmareg_region *near, *far;
	uint8_t *from, *to;
	struct rdmareg_op ops[COUNT];
	struct rdmareg_completion done[COUNT];
};

FIXTURE_VARIANT(runs) {
	enum rdmareg_opcode opcode;
};

FIXTURE_VARIANT_ADD(runs, reads) {
	.opcode = RDMAREG_OP_READ,
};

FIXTURE_VARIANT_ADD(runs, writes) {
	.opcode = RDMAREG_OP_WRITE,
};

FIXTURE_SETUP(runs)
{
	bool reads = variant->opcode == RDMAREG_OP_READ;

	ASSERT_TRUE(pair_open(&self->pair));
	self->from = buffer_new(SIZE, 1);
	self->to = buffer_new(SIZE, 2);
	self->near = rdmareg_region_create(self->pair.peer,
					   reads ? self->to : self->from, SIZE,
					   RDMAREG_ACCESS_LOCAL_WRITE);
	ASSERT_MADE(self->near);
	self->far = rdmareg_region_create(self->pair.owner,
					  reads ? self->from : self->to, SIZE,
					  ACCESS_RW);
	ASSERT_MADE(self->far);
	for (size_t i = 0; i < COUNT; i++)
		self->ops[i] = (struct rdmareg_op){
			.cookie = i,
			.opcode = variant->opcode,
			.region = self->near,
			.offset = i * PIECE,
			.length = PIECE,
			.remote_addr = rdmareg_region_iova(self->far) +
				       i * PIECE,
			.rkey = rdmareg_region_rkey(self->far),
		};
}

FIXTURE_TEARDOWN(runs)
{
	rdmareg_region_put(self->near);
	rdmareg_region_put(self->far);
	pair_close(&self->pair);
}

static bool run_all(FIXTURE_DATA(runs) * self)
{
	struct rdmareg_conn *conn = self->pair.peer_conn;

	return call_succeeded(rdmareg_conn_submit(conn, self->ops, COUNT)) &&
	       rdmareg_conn_reap(conn, self->done, COUNT, COUNT, TIMEOUT_MS) ==
		       COUNT;
}

TEST_F(runs, only_those_before_a_refused_one_succeed)
{
	uint8_t expected[SIZE];

	for (size_t bad = 0; bad < COUNT; bad++) {
		pattern_fill(self->to, SIZE, 2);
		memcpy(expected, self->to, SIZE);
		memcpy(expected, self->from, bad * PIECE);
		self->ops[bad].remote_addr += SIZE;
		ASSERT_TRUE(run_all(self));
		self->ops[bad].remote_addr -= SIZE;

		for (size_t i = 0; i < COUNT; i++) {
			EXPECT_EQ(i, self->done[i].cookie);
			EXPECT_EQ(i < bad  ? 0 :
				  i == bad ? -EACCES :
					     -ECANCELED,
				  self->done[i].error);
		}
		EXPECT_TRUE(bytes_match(self->to, expected, SIZE));
		ASSERT_TRUE(pair_reconnect(&self->pair));
	}
}

TEST_F(runs, a_flush_makes_none_succeed_that_never_left)
{
	const struct rdmareg_op send = { .opcode = RDMAREG_OP_SEND };
	struct rdmareg_conn *conn = self->pair.peer_conn;
	struct rdmareg_completion done[32];

	/* More than the peer has room for, so that the queue stalls. */
	for (size_t i = 0; i < 32; i++)
		ASSERT_OK(rdmareg_conn_submit(conn, &send, 1));
	ASSERT_OK(rdmareg_conn_submit(conn, self->ops, COUNT));
	ASSERT_OK(rdmareg_conn_shutdown(conn));
	ASSERT_EQ(32, rdmareg_conn_reap(conn, done, 32, 32, 0));
	ASSERT_EQ(COUNT, rdmareg_conn_reap(conn, self->done, COUNT, COUNT, 0));
	for (size_t i = 0; i < COUNT; i++)
		EXPECT_EQ(-ECANCELED, self->done[i].error);
	EXPECT_TRUE(pattern_matches(self->to, SIZE, 2));
}

TEST_HARNESS_MAIN
