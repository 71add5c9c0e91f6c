// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The messages of serve and cp, with no conn. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-suspicious-include): it is in no library. */
#include "../../user/cli/protocol.c"

#undef ARRAY_SIZE
#include <kselftest_harness.h>

#define ROUNDS 50000

static const struct message samples[] = {
	{ MESSAGE_GET, .offset = 1, .length = LENGTH_UNKNOWN },
	{ MESSAGE_PUT, .offset = POSITION_MAX - 2, .length = 2 },
	{ MESSAGE_REPLACE, .length = 0 },
	{ MESSAGE_ACCEPT, .length = POSITION_MAX },
	{ MESSAGE_RING, .token = { .iova = 0x7000,
				   .length = RING_MIN_SIZE,
				   .rkey = 0x1234,
				   .access = RDMAREG_ACCESS_REMOTE_WRITE } },
	{ MESSAGE_DATA, .offset = 3, .length = 4 },
	{ .type = MESSAGE_FREE },
	{ MESSAGE_END, .length = 5 },
	{ MESSAGE_DONE, .length = 6 },
	{ .type = MESSAGE_ALIVE },
	{ MESSAGE_ERROR, .fault = FAULT_RANGE, .value = 7 },
};

TEST(a_message_has_the_documented_bytes)
{
	struct message get = { MESSAGE_GET, .offset = 0x100000,
			       .length = 0x1000 };
	uint8_t bytes[MESSAGE_MAX_SIZE];

	ASSERT_EQ(24, message_encode(&get, bytes));
	EXPECT_EQ(0, memcmp(bytes,
			    "RRCP\1\1\0\0\0\0\0\0\0\x10\0\0\0\0\0\0\0\0\x10\0",
			    24));
}

TEST(every_type_survives_the_wire_at_its_own_size_only)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		uint8_t bytes[MESSAGE_MAX_SIZE + 1] = {};
		size_t size = message_encode(&samples[i], bytes);
		struct message got;

		for (size_t other = 0; other <= sizeof(bytes); other++)
			ASSERT_EQ(other == size ? FAULT_NONE : FAULT_MALFORMED,
				  message_decode(&got, bytes, other));
		message_decode(&got, bytes, size);
		EXPECT_EQ(samples[i].type, got.type);
		EXPECT_EQ(samples[i].offset, got.offset);
		EXPECT_EQ(samples[i].length, got.length);
		EXPECT_EQ(samples[i].fault, got.fault);
		EXPECT_EQ(samples[i].value, got.value);
		EXPECT_EQ(0, memcmp(&samples[i].token, &got.token,
				    sizeof(got.token)));
	}
}

TEST(values_that_make_no_sense_are_malformed)
{
	static const struct message bad[] = {
		{ MESSAGE_GET, .offset = POSITION_MAX + 1,
		  .length = LENGTH_UNKNOWN },
		{ MESSAGE_PUT, .offset = POSITION_MAX, .length = 1 },
		{ MESSAGE_PUT, .offset = 2, .length = UINT64_MAX - 1 },
		{ MESSAGE_DATA, .length = 0 },
		{ MESSAGE_END, .length = LENGTH_UNKNOWN },
		{ MESSAGE_ERROR, .fault = FAULT_NONE },
		{ MESSAGE_RING,
		  .token = { .length = RING_MIN_SIZE - 1,
			     .rkey = 1,
			     .access = RDMAREG_ACCESS_REMOTE_WRITE } },
		{ MESSAGE_RING,
		  .token = { .length = RING_MIN_SIZE,
			     .rkey = 1,
			     .access = RDMAREG_ACCESS_REMOTE_READ } },
	};
	uint8_t bytes[MESSAGE_MAX_SIZE];
	struct message got;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		size_t size = message_encode(&bad[i], bytes);

		ASSERT_NE(0, size);
		EXPECT_EQ(FAULT_MALFORMED, message_decode(&got, bytes, size));
	}
}

/* Each message ends at a guard page, so that reading past it crashes. */
TEST(a_damaged_message_is_refused_or_encodes_to_the_same_bytes)
{
	size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned int seed = 1, taken = 0;

	ASSERT_NE(MAP_FAILED, pages);
	ASSERT_EQ(0, mprotect(pages + page, page, PROT_NONE));
	for (unsigned int round = 0; round < ROUNDS; round++) {
		uint8_t bytes[MESSAGE_MAX_SIZE] = {}, *at;
		size_t size =
			message_encode(&samples[round % ARRAY_SIZE(samples)],
				       bytes);
		struct message got;

		for (int n = rand_r(&seed) % 3; n >= 0; n--)
			bytes[rand_r(&seed) % size] ^= 1 << rand_r(&seed) % 8;
		if (rand_r(&seed) % 4 == 0)
			size = rand_r(&seed) % (sizeof(bytes) + 1);
		at = memcpy(pages + page - size, bytes, size);
		if (message_decode(&got, at, size))
			continue;
		ASSERT_EQ(size, message_encode(&got, bytes));
		ASSERT_EQ(0, memcmp(at, bytes, size));
		taken++;
	}
	EXPECT_GT(taken, ROUNDS / 20);
	EXPECT_LT(taken, ROUNDS / 2);
}

TEST_HARNESS_MAIN
