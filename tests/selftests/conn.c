// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a conn carries, what it refuses, and how it ends. */
#include <signal.h>
#include <sys/mman.h>

#include "lib/fixtures.h"
#include "lib/sleeper.h"

#define DEPTH 12
#define RECEIVE_DEPTH 3
#define MESSAGE 300
#define SIZE (256 * KIB)
#define NEAR_SEED 1
#define FAR_SEED 2
/* IBV_WC_* */
#define STATUS_FLUSHED 5
#define STATUS_REMOTE_ACCESS 10

static const struct rdmareg_endpoint_attr small = {
	.size = sizeof(small),
	.queue = { DEPTH, RECEIVE_DEPTH, MESSAGE },
};

/* "near" is the end that operates, on memory of the "far" end. */
FIXTURE(conn) {
	struct pair pair;
	struct rdmareg_conn *near, *far;
	struct rdmareg_region *local, *remote;
	uint8_t *near_bytes, *far_bytes;
	uint64_t iova;
	uint32_t rkey;
	struct rdmareg_completion done[DEPTH];
};

FIXTURE_SETUP(conn)
{
	ASSERT_TRUE(pair_open_with(&self->pair, AF_INET, &small));
	self->near = self->pair.peer_conn;
	self->far = self->pair.owner_conn;
	self->near_bytes = buffer_new(SIZE, NEAR_SEED);
	self->far_bytes = buffer_new(SIZE, FAR_SEED);
	self->local = rdmareg_region_create(self->pair.peer, self->near_bytes,
					    SIZE, ACCESS_RW | ACCESS_ATOMIC);
	ASSERT_MADE(self->local);
	self->remote = rdmareg_region_create(self->pair.owner, self->far_bytes,
					     SIZE, ACCESS_RW | ACCESS_ATOMIC);
	ASSERT_MADE(self->remote);
	self->iova = rdmareg_region_iova(self->remote);
	self->rkey = rdmareg_region_rkey(self->remote);
}

FIXTURE_TEARDOWN(conn)
{
	rdmareg_region_put(self->local);
	rdmareg_region_put(self->remote);
	pair_close(&self->pair);
}

static struct rdmareg_endpoint_info info_of(struct rdmareg_conn *conn)
{
	struct rdmareg_endpoint_info info;

	if (!call_succeeded(rdmareg_conn_query(conn, &info, sizeof(info))))
		fatal("cannot query the conn");
	return info;
}

/* Moves bytes between the same offsets of both regions. */
static struct rdmareg_op transfer(const FIXTURE_DATA(conn) * self, int opcode,
				  size_t offset, size_t length)
{
	return (struct rdmareg_op){
		.cookie = offset,
		.opcode = opcode,
		.region = self->local,
		.offset = offset,
		.length = length,
		.remote_addr = self->iova + offset,
		.rkey = self->rkey,
	};
}

static struct rdmareg_op message(const void *data, size_t length)
{
	return (struct rdmareg_op){
		.opcode = RDMAREG_OP_SEND,
		.data = data,
		.length = length,
	};
}

static int submit(struct rdmareg_conn *conn, struct rdmareg_op op)
{
	return rdmareg_conn_submit(conn, &op, 1);
}

static int reap(FIXTURE_DATA(conn) * self, unsigned int count)
{
	return rdmareg_conn_reap(self->near, self->done, count, count,
				 TIMEOUT_MS);
}

/* Leaves one send in flight, and so all that follows it, until far receives. */
static bool stall(FIXTURE_DATA(conn) * self)
{
	for (int i = 0; i < RECEIVE_DEPTH; i++)
		if (!call_succeeded(rdmareg_conn_send(self->near, "x", 1,
						      TIMEOUT_MS)))
			return false;
	return call_succeeded(submit(self->near, message("y", 1)));
}

/* The module's count, which includes operations in flight. */
static int kernel_holders(const struct rdmareg_region *region)
{
	struct rdmareg_entry *entries;
	int count = rdmareg_list_objects(&entries, sizeof(*entries));
	int holders = 0;

	if (count < 0)
		fatal("cannot list objects");
	for (int i = 0; i < count; i++)
		if (entries[i].type == RDMAREG_TYPE_REGION &&
		    entries[i].info.region.lkey == rdmareg_region_lkey(region))
			holders = entries[i].info.region.holders;
	free(entries);
	return holders;
}

static int receive_for_ever(void *conn)
{
	char buf[MESSAGE];

	return rdmareg_conn_receive(conn, buf, sizeof(buf), -1);
}

static int reap_two_for_ever(void *conn)
{
	struct rdmareg_completion done[2];

	return rdmareg_conn_reap(conn, done, 2, 2, -1);
}

static int poll_for_ever(void *domain)
{
	return polls_readable(rdmareg_domain_fd(domain), -1);
}

TEST_F(conn, a_write_moves_its_bytes_and_no_others)
{
	uint8_t *expected = buffer_new(SIZE, FAR_SEED);

	memcpy(expected + 4001, self->near_bytes + 13, 70001);
	ASSERT_OK(rdmareg_conn_write(self->near, self->local, 13, 70001,
				     self->iova + 4001, self->rkey,
				     TIMEOUT_MS));
	EXPECT_TRUE(bytes_match(self->far_bytes, expected, SIZE));
	EXPECT_TRUE(pattern_matches(self->near_bytes, SIZE, NEAR_SEED));
}

TEST_F(conn, a_read_moves_its_bytes_and_no_others)
{
	uint8_t *expected = buffer_new(SIZE, NEAR_SEED);

	memcpy(expected + 13, self->far_bytes + 4001, 70001);
	ASSERT_OK(rdmareg_conn_read(self->near, self->local, 13, 70001,
				    self->iova + 4001, self->rkey, TIMEOUT_MS));
	EXPECT_TRUE(bytes_match(self->near_bytes, expected, SIZE));
	EXPECT_TRUE(pattern_matches(self->far_bytes, SIZE, FAR_SEED));
}

TEST_F(conn, a_transfer_of_no_bytes_succeeds_and_moves_none)
{
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_WRITE, 0, 0)));
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_READ, 0, 0)));
	ASSERT_EQ(2, reap(self, 2));
	EXPECT_EQ(0, self->done[0].error);
	EXPECT_EQ(0, self->done[1].error);
	EXPECT_TRUE(pattern_matches(self->near_bytes, SIZE, NEAR_SEED));
	EXPECT_TRUE(pattern_matches(self->far_bytes, SIZE, FAR_SEED));
}

TEST_F(conn, fetch_add_gives_the_old_value_and_wraps)
{
	uint64_t *word = (uint64_t *)self->far_bytes + 1, old = 0;

	*word = UINT64_MAX - 1;
	ASSERT_OK(rdmareg_conn_fetch_add(self->near, self->iova + 8, self->rkey,
					 5, &old, TIMEOUT_MS));
	EXPECT_EQ(UINT64_MAX - 1, old);
	EXPECT_EQ(3U, *word);
}

TEST_F(conn, compare_swap_stores_only_on_a_match)
{
	const uint64_t first = 0x0102030405060708, second = 0x1112131415161718;
	uint64_t *word = (uint64_t *)self->far_bytes, old = 0;

	*word = first;
	ASSERT_OK(rdmareg_conn_compare_swap(self->near, self->iova, self->rkey,
					    first + 1, second, &old,
					    TIMEOUT_MS));
	EXPECT_EQ(first, old);
	EXPECT_EQ(first, *word);
	ASSERT_OK(rdmareg_conn_compare_swap(self->near, self->iova, self->rkey,
					    first, second, &old, TIMEOUT_MS));
	EXPECT_EQ(first, old);
	EXPECT_EQ(second, *word);
}

TEST_F(conn, the_end_that_accepted_can_do_all_that_the_other_can)
{
	struct pair reversed = {
		.peer = self->pair.owner,
		.peer_conn = self->far,
	};

	EXPECT_TRUE(peer_reads(&reversed, key_of(self->local)));
	EXPECT_TRUE(peer_writes(&reversed, key_of(self->local)));
	EXPECT_TRUE(peer_adds(&reversed, key_of(self->local)));
}

TEST_F(conn, messages_of_every_size_arrive_whole_both_ways)
{
	for (int length = 0; length <= MESSAGE; length++) {
		struct rdmareg_conn *from = length % 2 ? self->near : self->far;
		struct rdmareg_conn *to = length % 2 ? self->far : self->near;
		uint8_t buf[MESSAGE];

		pattern_fill(buf, length, length);
		ASSERT_OK(rdmareg_conn_send(from, buf, length, TIMEOUT_MS));
		memset(buf, 0, sizeof(buf));
		ASSERT_EQ(length, rdmareg_conn_receive(to, buf, sizeof(buf),
						       TIMEOUT_MS));
		ASSERT_TRUE(pattern_matches(buf, length, length));
	}
}

TEST_F(conn, more_messages_than_the_receiver_holds_wait_and_keep_their_order)
{
	int number;

	/* One variable for all, so each must be copied at submission. */
	for (number = 0; number < DEPTH; number++)
		ASSERT_OK(submit(self->near, message(&number, sizeof(number))));
	ASSERT_EQ(RECEIVE_DEPTH, reap(self, RECEIVE_DEPTH));
	/* Time for far more than the 7 retries of a finite count. */
	EXPECT_FAILS(rdmareg_conn_reap(self->near, self->done, 1, 1, 500),
		     ETIMEDOUT, TIMEOUT);

	for (int i = 0; i < DEPTH; i++) {
		ASSERT_OK(rdmareg_conn_receive(self->far, &number,
					       sizeof(number), TIMEOUT_MS));
		EXPECT_EQ(i, number);
	}
	ASSERT_EQ(DEPTH - RECEIVE_DEPTH, reap(self, DEPTH - RECEIVE_DEPTH));
	EXPECT_EQ(0U, info_of(self->near).ended);
}

TEST_F(conn, a_message_stays_until_it_has_been_copied_out)
{
	uint8_t *read_only = buffer_reserve(PAGE);
	char buf[6];

	ASSERT_EQ(0, mprotect(read_only, PAGE, PROT_READ));
	ASSERT_OK(rdmareg_conn_send(self->near, "hello", 6, TIMEOUT_MS));
	EXPECT_FAILS(rdmareg_conn_receive(self->far, buf, 5, TIMEOUT_MS),
		     ENOBUFS, BUFFER_SIZE);
	EXPECT_EQ(6U, rdmareg_last_details()->value);
	EXPECT_FAILS(rdmareg_conn_receive(self->far, read_only, PAGE, 0),
		     EFAULT, BAD_POINTER);
	ASSERT_EQ(6, rdmareg_conn_receive(self->far, buf, 6, 0));
	EXPECT_STREQ("hello", buf);
}

TEST_F(conn, completions_stay_until_all_have_been_copied_out)
{
	uint8_t *pages = buffer_reserve(2 * PAGE);
	struct rdmareg_completion *room_for_one =
		(struct rdmareg_completion *)(pages + PAGE) - 1;

	ASSERT_EQ(0, mprotect(pages + PAGE, PAGE, PROT_NONE));
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_WRITE, 7, 1)));
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_WRITE, 9, 1)));
	EXPECT_FAILS(rdmareg_conn_reap(self->near, room_for_one, 2, 2,
				       TIMEOUT_MS),
		     EFAULT, BAD_POINTER);
	ASSERT_EQ(2, reap(self, 2));
	EXPECT_EQ(7U, self->done[0].cookie);
	EXPECT_EQ(9U, self->done[1].cookie);
}

TEST_F(conn, a_mixed_batch_runs_and_completes_in_order)
{
	struct rdmareg_op ops[] = {
		transfer(self, RDMAREG_OP_WRITE, 0, 8),
		{ .opcode = RDMAREG_OP_FETCH_ADD, .operand = 2 },
		{ .opcode = RDMAREG_OP_COMPARE_SWAP, .operand = 42, .swap = 7 },
		transfer(self, RDMAREG_OP_READ, 8, 8),
		message("end", 4),
	};
	const uint64_t values[] = { 0, 40, 42, 0, 0 };
	uint64_t *words = (uint64_t *)self->near_bytes;

	words[0] = 40;
	for (int i = 0; i < 5; i++)
		ops[i].cookie = UINT64_MAX - i;
	for (int i = 1; i < 4; i++) {
		ops[i].remote_addr = self->iova;
		ops[i].rkey = self->rkey;
	}
	ASSERT_OK(rdmareg_conn_submit(self->near, ops, 5));
	ASSERT_EQ(5, reap(self, 5));
	for (int i = 0; i < 5; i++) {
		EXPECT_EQ(ops[i].cookie, self->done[i].cookie);
		EXPECT_EQ(ops[i].opcode, self->done[i].opcode);
		EXPECT_EQ(0, self->done[i].error);
		EXPECT_EQ(values[i], self->done[i].value);
	}
	EXPECT_EQ(7U, words[1]);
}

TEST_F(conn, seeded_batches_go_round_the_queue_many_times)
{
	const size_t piece = 256, pieces = SIZE / piece;
	size_t submitted = 0, reaped = 0;
	unsigned int seed = 1;

	while (reaped < pieces) {
		size_t count = rand_r(&seed) %
			       (DEPTH - (submitted - reaped) + 1);
		struct rdmareg_op ops[DEPTH];

		if (count > pieces - submitted)
			count = pieces - submitted;
		for (size_t i = 0; i < count; i++)
			ops[i] = transfer(self, RDMAREG_OP_WRITE,
					  submitted++ * piece, piece);
		ASSERT_OK(rdmareg_conn_submit(self->near, ops, count));

		count = rand_r(&seed) % (submitted - reaped + 1);
		ASSERT_EQ((int)count, reap(self, count));
		for (size_t i = 0; i < count; i++, reaped++) {
			ASSERT_EQ(reaped * piece, self->done[i].cookie);
			ASSERT_EQ(0, self->done[i].error);
		}
	}
	EXPECT_TRUE(pattern_matches(self->far_bytes, SIZE, NEAR_SEED));
}

#define ADDERS 4
#define ADDS 200

/* Has one operation out at a time, and reaps whichever completes. */
static uintptr_t add_and_sum(const struct _test_data_conn *self)
{
	struct rdmareg_op add = {
		.opcode = RDMAREG_OP_FETCH_ADD,
		.remote_addr = self->iova,
		.rkey = self->rkey,
		.operand = 1,
	};
	struct rdmareg_completion done;
	uintptr_t sum = 0;

	for (int i = 0; i < ADDS; i++) {
		if (!call_succeeded(submit(self->near, add)) ||
		    rdmareg_conn_reap(self->near, &done, 1, 1, TIMEOUT_MS) != 1)
			fatal("addition %d failed", i);
		sum += done.value;
	}
	return sum;
}

static void *adder(void *self)
{
	return (void *)add_and_sum(self);
}

TEST_F(conn, threads_that_share_it_get_each_completion_once)
{
	const uint64_t total = ADDERS * ADDS;
	uint64_t *word = (uint64_t *)self->far_bytes, sum = 0;
	pthread_t threads[ADDERS];
	void *part;

	*word = 0;
	for (int i = 0; i < ADDERS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, adder, self));
	for (int i = 0; i < ADDERS; i++) {
		pthread_join(threads[i], &part);
		sum += (uintptr_t)part;
	}
	EXPECT_EQ(total, *word);
	EXPECT_EQ(total * (total - 1) / 2, sum);
}

TEST_F(conn, the_depth_caps_what_is_not_yet_reaped)
{
	struct rdmareg_op ops[DEPTH + 1];

	for (int i = 0; i <= DEPTH; i++)
		ops[i] = transfer(self, RDMAREG_OP_READ, i, 1);
	EXPECT_FAILS(rdmareg_conn_submit(self->near, ops, DEPTH + 1), EINVAL,
		     BAD_DEPTH);
	ASSERT_OK(rdmareg_conn_submit(self->near, ops, DEPTH - 1));
	EXPECT_FAILS(rdmareg_conn_submit(self->near, ops, 2), EAGAIN,
		     QUEUE_FULL);
	EXPECT_EQ(DEPTH - 1U, rdmareg_last_details()->value);
	EXPECT_EQ(DEPTH + 0U, rdmareg_last_details()->limit);
	ASSERT_OK(rdmareg_conn_submit(self->near, ops, 1));
	EXPECT_EQ(DEPTH + 0U, info_of(self->near).pending);
	ASSERT_EQ(2, reap(self, 2));
	EXPECT_OK(rdmareg_conn_submit(self->near, ops, 2));
	EXPECT_EQ(DEPTH, reap(self, DEPTH));
}

TEST_F(conn, reap_refuses_to_wait_for_more_than_can_come)
{
	struct rdmareg_completion done[DEPTH + 1];

	EXPECT_FAILS(rdmareg_conn_reap(self->near, done, 2, 1, 0), EINVAL,
		     BAD_DEPTH);
	EXPECT_FAILS(rdmareg_conn_reap(self->near, done, DEPTH + 1, DEPTH + 1,
				       0),
		     EINVAL, BAD_DEPTH);
	EXPECT_EQ(0, rdmareg_conn_reap(self->near, done, 0, 1, -1));
}

/* Submits @bad behind a good write, of which nothing may happen. */
static bool batch_refused(FIXTURE_DATA(conn) * self, struct rdmareg_op bad,
			  int errnum, int cause)
{
	struct rdmareg_op ops[] = { transfer(self, RDMAREG_OP_WRITE, 0, 8),
				    bad };

	if (!call_failed_with(rdmareg_conn_submit(self->near, ops, 2), errnum,
			      cause))
		return false;
	if (rdmareg_last_details()->index != 1)
		return complain("the wrong operation was blamed");
	if (info_of(self->near).pending || kernel_holders(self->local) != 1)
		return complain("part of the batch was kept");
	/* A read comes after any write that got out. */
	return peer_reads(&self->pair, key_slice(key_of(self->remote), 0, 8)) &&
	       pattern_matches(self->far_bytes, 8, FAR_SEED);
}

#define EXPECT_REFUSED(op, errnum, cause) \
	EXPECT_TRUE(batch_refused(self, op, errnum, RDMAREG_CAUSE_##cause))

TEST_F(conn, a_range_outside_the_local_region_is_refused)
{
	struct rdmareg_op op = transfer(self, RDMAREG_OP_WRITE, SIZE - 1, 2);

	EXPECT_REFUSED(op, ERANGE, OUT_OF_BOUNDS);
	op.offset = UINT64_MAX;
	EXPECT_REFUSED(op, ERANGE, OUT_OF_BOUNDS);
	op.offset = SIZE - 2;
	op.remote_addr = UINT64_MAX;
	EXPECT_REFUSED(op, EOVERFLOW, WRAPS);
}

TEST_F(conn, a_region_that_cannot_serve_is_refused)
{
	struct rdmareg_op op = transfer(self, RDMAREG_OP_READ, 0, 1);

	op.region = NULL;
	EXPECT_REFUSED(op, EINVAL, MISSING_ARGUMENT);
	op.region = self->remote;
	EXPECT_REFUSED(op, EXDEV, OTHER_DOMAIN);
	op.region = rdmareg_region_create(self->pair.peer, self->near_bytes,
					  PAGE, 0);
	ASSERT_MADE(op.region);
	EXPECT_REFUSED(op, EINVAL, NEEDS_LOCAL_WRITE);
	op.opcode = RDMAREG_OP_WRITE;
	ASSERT_OK(rdmareg_region_revoke(op.region));
	EXPECT_REFUSED(op, EKEYREVOKED, REVOKED);
	rdmareg_region_put(op.region);
}

TEST_F(conn, a_malformed_operation_is_refused)
{
	struct rdmareg_op op = { .opcode = 0 };

	EXPECT_REFUSED(op, EOPNOTSUPP, BAD_OPCODE);
	op.opcode = RDMAREG_OP_SEND + 1;
	EXPECT_REFUSED(op, EOPNOTSUPP, BAD_OPCODE);
	op.opcode = RDMAREG_OP_FETCH_ADD;
	op.remote_addr = self->iova + 4;
	EXPECT_REFUSED(op, EINVAL, MISALIGNED);
	op.flags = 1;
	EXPECT_REFUSED(op, EOPNOTSUPP, UNKNOWN_FLAG);
	EXPECT_REFUSED(message(self->near_bytes, MESSAGE + 1), EMSGSIZE,
		       MESSAGE_SIZE);
	EXPECT_REFUSED(message(NULL, 1), EINVAL, MISSING_ARGUMENT);
	EXPECT_REFUSED(message((void *)PAGE, 1), EFAULT, BAD_POINTER);
}

TEST_F(conn, a_field_that_the_operation_does_not_use_is_refused)
{
	const struct rdmareg_op ops[] = {
		{ .opcode = RDMAREG_OP_SEND, .region = self->local },
		{ .opcode = RDMAREG_OP_SEND, .offset = 1 },
		{ .opcode = RDMAREG_OP_SEND, .remote_addr = 8 },
		{ .opcode = RDMAREG_OP_SEND, .rkey = 1 },
		{ .opcode = RDMAREG_OP_SEND, .qpn = 1 },
		{ .opcode = RDMAREG_OP_SEND, .qkey = 1 },
		{ .opcode = RDMAREG_OP_FETCH_ADD, .swap = 1 },
		{ .opcode = RDMAREG_OP_COMPARE_SWAP, .length = 8 },
		{ .opcode = RDMAREG_OP_READ, .region = self->local, .data = "" },
		{ .opcode = RDMAREG_OP_WRITE,
		  .region = self->local,
		  .operand = 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		EXPECT_REFUSED(ops[i], EOPNOTSUPP, RESERVED);
}

TEST_F(conn, a_failure_ends_it_and_flushes_what_follows)
{
	struct rdmareg_op ops[] = {
		transfer(self, RDMAREG_OP_READ, 0, 8),
		transfer(self, RDMAREG_OP_WRITE, 8, 8),
		transfer(self, RDMAREG_OP_WRITE, 16, 8),
	};

	ops[1].rkey ^= 1;
	ASSERT_OK(rdmareg_conn_submit(self->near, ops, 3));
	ASSERT_EQ(3, reap(self, 3));
	EXPECT_EQ(0, self->done[0].error);
	EXPECT_EQ(-EACCES, self->done[1].error);
	EXPECT_EQ(RDMAREG_CAUSE_REMOTE_ACCESS, (int)self->done[1].cause);
	EXPECT_EQ(STATUS_REMOTE_ACCESS, (int)self->done[1].status);
	EXPECT_EQ(-ECANCELED, self->done[2].error);
	EXPECT_EQ(RDMAREG_CAUSE_FLUSHED, (int)self->done[2].cause);
	EXPECT_EQ(STATUS_FLUSHED, (int)self->done[2].status);
	EXPECT_EQ(RDMAREG_OP_WRITE, (int)self->done[2].opcode);
	EXPECT_TRUE(pattern_matches(self->far_bytes, SIZE, FAR_SEED));

	EXPECT_EQ(RDMAREG_CAUSE_REMOTE_ACCESS, (int)info_of(self->near).ended);
	EXPECT_FAILS(submit(self->near, ops[0]), ENOTCONN, ENDED);
	EXPECT_FAILS(rdmareg_conn_receive(self->near, NULL, 0, 0), ENOTCONN,
		     ENDED);
	EXPECT_FAILS(rdmareg_conn_receive(self->far, NULL, 0, TIMEOUT_MS),
		     ENOTCONN, ENDED);
}

TEST_F(conn, a_refusal_is_not_lost_to_the_disconnect_that_follows_it)
{
	struct key wrong = key_slice(key_of(self->remote), 0, 8);

	wrong.rkey ^= 1;
	for (int round = 0; round < 50; round++)
		ASSERT_TRUE(peer_cannot_write(&self->pair, wrong));
}

TEST_F(conn, a_transfer_is_whole_or_refused_for_its_size)
{
	/* One page more than rxe carries in Linux 6.1. */
	const size_t size = 8 * MIB + PAGE;
	uint8_t *from = buffer_new(size, 3), *to = buffer_reserve(size);
	struct rdmareg_region *local, *remote;

	if (rig_fast_reg_run())
		SKIP(return, "no fast-registered region is that large");
	local = rdmareg_region_create(self->pair.peer, from, size, 0);
	remote = rdmareg_region_create(self->pair.owner, to, size,
				       ACCESS_WRITE);
	ASSERT_TRUE(local && remote);
	if (rdmareg_conn_write(self->near, local, 0, size, (uintptr_t)to,
			       rdmareg_region_rkey(remote), -1)) {
		EXPECT_EQ(RDMAREG_CAUSE_MESSAGE_SIZE, rdmareg_last_cause());
		EXPECT_EQ(8 * MIB, rdmareg_last_details()->limit);
	} else {
		EXPECT_TRUE(bytes_match(to, from, size));
	}
	rdmareg_region_put(local);
	rdmareg_region_put(remote);
}

TEST_F(conn, an_operation_holds_its_region_until_it_completes)
{
	char byte;

	ASSERT_TRUE(stall(self));
	ASSERT_OK(submit(self->near,
			 transfer(self, RDMAREG_OP_WRITE, 0, SIZE)));
	EXPECT_EQ(2, kernel_holders(self->local));
	ASSERT_OK(rdmareg_conn_receive(self->far, &byte, 1, 0));
	ASSERT_EQ(2, reap(self, 2));
	EXPECT_EQ(1, kernel_holders(self->local));
	EXPECT_TRUE(pattern_matches(self->far_bytes, SIZE, NEAR_SEED));
}

TEST_F(conn, revoking_a_region_fails_the_operation_that_waits_to_use_it)
{
	char byte;

	ASSERT_TRUE(stall(self));
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_READ, 0, PAGE)));
	ASSERT_OK(rdmareg_region_revoke(self->local));
	ASSERT_OK(rdmareg_conn_receive(self->far, &byte, 1, 0));
	ASSERT_EQ(2, reap(self, 2));
	EXPECT_GT(0, self->done[1].error);
	EXPECT_TRUE(pattern_matches(self->near_bytes, SIZE, NEAR_SEED));
}

TEST_F(conn, a_wait_times_out_no_earlier_than_asked)
{
	long start = monotonic_ms();

	EXPECT_FAILS(rdmareg_conn_receive(self->near, NULL, 0, 100), ETIMEDOUT,
		     TIMEOUT);
	EXPECT_EQ(100U, rdmareg_last_details()->limit);
	EXPECT_FAILS(rdmareg_conn_reap(self->near, self->done, 1, 1, 100),
		     ETIMEDOUT, TIMEOUT);
	EXPECT_GE(monotonic_ms() - start, 200);
	EXPECT_FAILS(rdmareg_conn_receive(self->near, NULL, 0, 0), ETIMEDOUT,
		     TIMEOUT);
	EXPECT_TRUE(peer_reads(&self->pair, key_of(self->remote)));
}

TEST_F(conn, a_reap_that_times_out_takes_what_there_is)
{
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_READ, 0, 1)));
	ASSERT_TRUE(poll_for_ever(self->pair.peer));
	EXPECT_EQ(1, rdmareg_conn_reap(self->near, self->done, 2, 2, 50));
}

TEST_F(conn, a_reaper_sleeps_until_it_has_as_many_as_it_wants)
{
	struct sleeper reaper;

	sleeper_start(&reaper, reap_two_for_ever, self->near);
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_READ, 0, 1)));
	ASSERT_TRUE(polls_readable(rdmareg_domain_fd(self->pair.peer),
				   TIMEOUT_MS));
	ASSERT_OK(submit(self->near, transfer(self, RDMAREG_OP_READ, 0, 1)));
	EXPECT_EQ(2, sleeper_result(&reaper));
}

TEST_F(conn, a_signal_ends_a_wait_and_not_the_conn)
{
	struct sleeper receiver, reaper;

	sleeper_start(&receiver, receive_for_ever, self->near);
	sleeper_start(&reaper, reap_two_for_ever, self->near);
	sleeper_interrupt(&receiver);
	sleeper_interrupt(&reaper);
	EXPECT_WAKES_WITH(&receiver, EINTR, INTERRUPTED);
	EXPECT_WAKES_WITH(&reaper, EINTR, INTERRUPTED);
	EXPECT_TRUE(peer_reads(&self->pair, key_of(self->remote)));
}

TEST_F(conn, job_control_neither_ends_a_wait_nor_prolongs_it_for_ever)
{
	pid_t waiter = getpid(), stopper = fork_or_die();
	sigset_t term;
	char byte;

	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	while (!stopper) {
		/* Dying between the two would leave the test stopped. */
		sigprocmask(SIG_BLOCK, &term, NULL);
		if (kill(waiter, SIGSTOP) || kill(waiter, SIGCONT))
			_exit(1);
		sigprocmask(SIG_UNBLOCK, &term, NULL);
		usleep(20000);
	}
	EXPECT_FAILS(rdmareg_conn_receive(self->near, &byte, 1, 500), ETIMEDOUT,
		     TIMEOUT);
	/* Still stopping us, so it was not its end that let the time run out. */
	EXPECT_EQ(0, waitpid(stopper, NULL, WNOHANG));
	kill(stopper, SIGTERM);
	waitpid(stopper, NULL, 0);
}

TEST_F(conn, shutdown_wakes_the_waiters_of_both_ends)
{
	struct sleeper receiver, reaper, far_receiver;

	sleeper_start(&receiver, receive_for_ever, self->near);
	sleeper_start(&reaper, reap_two_for_ever, self->near);
	sleeper_start(&far_receiver, receive_for_ever, self->far);
	ASSERT_OK(rdmareg_conn_shutdown(self->near));
	EXPECT_WAKES_WITH(&receiver, ENOTCONN, ENDED);
	EXPECT_WAKES_WITH(&reaper, ENOTCONN, ENDED);
	EXPECT_WAKES_WITH(&far_receiver, ENOTCONN, ENDED);
	EXPECT_OK(rdmareg_conn_shutdown(self->near));
}

TEST_F(conn, shutdown_completes_every_operation_before_it_returns)
{
	ASSERT_TRUE(stall(self));
	for (int i = 1; i < DEPTH; i++)
		ASSERT_OK(submit(self->near,
				 transfer(self, RDMAREG_OP_WRITE, i, 1)));
	ASSERT_OK(rdmareg_conn_shutdown(self->near));
	EXPECT_EQ(1, kernel_holders(self->local));
	ASSERT_EQ(DEPTH,
		  rdmareg_conn_reap(self->near, self->done, 0, DEPTH, 0));
	for (unsigned int i = 0; i < DEPTH; i++) {
		EXPECT_EQ(i, self->done[i].cookie);
		EXPECT_EQ(-ECANCELED, self->done[i].error);
	}
	EXPECT_FAILS(reap(self, 1), ENOTCONN, ENDED);
	EXPECT_TRUE(pattern_matches(self->far_bytes, SIZE, FAR_SEED));
}

TEST_F(conn, messages_outlive_the_end_that_sent_them)
{
	char buf[4];

	ASSERT_OK(rdmareg_conn_send(self->near, "one", 4, TIMEOUT_MS));
	ASSERT_OK(rdmareg_conn_send(self->near, "two", 4, TIMEOUT_MS));
	rdmareg_conn_close(self->near);
	self->pair.peer_conn = NULL;
	ASSERT_TRUE(eventually(info_of(self->far).ended));

	ASSERT_EQ(4, rdmareg_conn_receive(self->far, buf, 4, 0));
	EXPECT_STREQ("one", buf);
	ASSERT_EQ(4, rdmareg_conn_receive(self->far, buf, 4, 0));
	EXPECT_STREQ("two", buf);
	EXPECT_FAILS(rdmareg_conn_receive(self->far, buf, 4, 0), ENOTCONN,
		     ENDED);
}

static void connect_and_pause(const struct sockaddr *dst)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());

	if (!domain || !rdmareg_conn_connect(domain, dst, &small, TIMEOUT_MS))
		fatal("the child cannot connect");
	for (;;)
		pause();
}

TEST_F(conn, a_peer_that_is_killed_ends_it_and_its_operations)
{
	pid_t child = fork_or_die();

	if (!child)
		connect_and_pause(&self->pair.listening_at.sa);
	self->near = rdmareg_conn_accept(self->pair.peer, self->pair.listener,
					 &small, TIMEOUT_MS);
	EXPECT_TRUE(self->near && stall(self));
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);

	ASSERT_EQ(1, reap(self, 1));
	EXPECT_EQ(-ECANCELED, self->done[0].error);
	EXPECT_FAILS(submit(self->near, message("z", 1)), ENOTCONN, ENDED);
	rdmareg_conn_close(self->near);
}

TEST_F(conn, the_descriptor_is_readable_while_there_is_something_to_take)
{
	int near_fd = rdmareg_domain_fd(self->pair.peer);
	int far_fd = rdmareg_domain_fd(self->pair.owner);
	struct sleeper near_poller, far_poller;

	sleeper_start(&near_poller, poll_for_ever, self->pair.peer);
	sleeper_start(&far_poller, poll_for_ever, self->pair.owner);
	ASSERT_OK(submit(self->near, message(NULL, 0)));
	EXPECT_TRUE(sleeper_result(&near_poller));
	EXPECT_TRUE(sleeper_result(&far_poller));

	ASSERT_EQ(1, reap(self, 1));
	EXPECT_FALSE(polls_readable(near_fd, 0));
	EXPECT_TRUE(polls_readable(far_fd, 0));
	ASSERT_EQ(0, rdmareg_conn_receive(self->far, NULL, 0, 0));
	EXPECT_FALSE(polls_readable(far_fd, 0));

	sleeper_start(&far_poller, poll_for_ever, self->pair.owner);
	ASSERT_OK(rdmareg_conn_shutdown(self->near));
	EXPECT_TRUE(sleeper_result(&far_poller));
}

TEST_F(conn, each_end_describes_itself_and_the_other)
{
	struct rdmareg_endpoint_info near = info_of(self->near);
	struct rdmareg_endpoint_info far = info_of(self->far);
	size_t size = sizeof(struct sockaddr_in);

	EXPECT_TRUE(bytes_match(&near.peer, &self->pair.listening_at, size));
	EXPECT_TRUE(bytes_match(&far.local, &near.peer, size));
	EXPECT_TRUE(bytes_match(&far.peer, &near.local, size));
	EXPECT_STREQ(rig_device(), near.device);
	EXPECT_NE(near.qpn, far.qpn);
	EXPECT_EQ(1U, near.port);
	EXPECT_EQ(DEPTH, (int)near.depth);
	EXPECT_EQ(MESSAGE, (int)near.max_message);
}

TEST_F(conn, a_message_longer_than_the_receiver_allows_ends_it)
{
	struct rdmareg_conn *conn;
	pid_t child = fork_or_die();

	if (!child)
		connect_and_pause(&self->pair.listening_at.sa);
	conn = rdmareg_conn_accept(self->pair.peer, self->pair.listener, NULL,
				   TIMEOUT_MS);
	EXPECT_FAILS(rdmareg_conn_send(conn, self->near_bytes, MESSAGE + 1,
				       TIMEOUT_MS),
		     EIO, TRANSFER_FAILED);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	rdmareg_conn_close(conn);
}

TEST_F(conn, a_region_can_be_registered_through_it_while_its_queue_is_full)
{
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = self->far_bytes,
		.length = SIZE,
		.access = ACCESS_RW | RDMAREG_ACCESS_MW_BIND,
		.conn = self->far,
	};
	struct rdmareg_op ops[DEPTH];
	struct rdmareg_region *region;

	for (int i = 0; i < DEPTH; i++)
		ops[i] = (struct rdmareg_op){
			.opcode = RDMAREG_OP_WRITE,
			.region = self->remote,
			.length = SIZE,
			.remote_addr = rdmareg_region_iova(self->local),
			.rkey = rdmareg_region_rkey(self->local),
		};
	ASSERT_OK(rdmareg_conn_submit(self->far, ops, DEPTH));
	region = rdmareg_region_create_attr(self->pair.owner, &attr);
	ASSERT_MADE(region);
	EXPECT_EQ(DEPTH, rdmareg_conn_reap(self->far, self->done, DEPTH, DEPTH,
					   TIMEOUT_MS));
	EXPECT_TRUE(peer_writes(&self->pair, key_of(region)));
	rdmareg_region_put(region);
}

TEST(the_largest_queues_and_messages_work_over_ipv6)
{
	const struct rdmareg_endpoint_attr largest = {
		.size = sizeof(largest),
		.queue = { 1024, 1024, 4096 },
	};
	static struct rdmareg_completion done[1024];
	static struct rdmareg_op ops[1024];
	uint8_t *sent = buffer_new(2 * PAGE, 1), buf[4096];
	struct pair pair;

	ASSERT_TRUE(pair_open_with(&pair, AF_INET6, &largest));
	EXPECT_EQ(AF_INET6, info_of(pair.owner_conn).peer.family);
	for (int i = 0; i < 1024; i++)
		ops[i] = message(sent + i, 4096);
	ASSERT_OK(rdmareg_conn_submit(pair.peer_conn, ops, 1024));
	ASSERT_EQ(1024,
		  rdmareg_conn_reap(pair.peer_conn, done, 1024, 1024, -1));
	for (int i = 0; i < 1024; i++) {
		ASSERT_EQ(4096, rdmareg_conn_receive(pair.owner_conn, buf, 4096,
						     TIMEOUT_MS));
		ASSERT_TRUE(bytes_match(buf, sent + i, 4096));
	}
	pair_close(&pair);
}

TEST_HARNESS_MAIN
