// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a conn carries. */
#include <pthread.h>
#include <sys/mman.h>

#include "lib/conn_fixture.h"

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

	/* All messages share a variable, so each must be copied at submission. */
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
