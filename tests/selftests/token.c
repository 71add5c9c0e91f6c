// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tokens: their two forms, slicing, and what the parser says of each fault. */
#include <ctype.h>

#include "lib/lender.h"

#define PREFIX "rdmareg:"
#define ROUNDS 2000

/*
 * A token of version 1, which every later release must read. These strings come
 * from Python's struct.pack() and zlib.crc32(). Never change them.
 */
#define SAMPLE_HEX \
	"525400010000000e0123456789abcdef0fedcba987654321deadbeef681d8985"
#define SAMPLE_TEXT "rdmareg:" SAMPLE_HEX

static const uint8_t sample_bytes[32] = {
	0x52, 0x54, 0x00, 0x01, 0x00, 0x00, 0x00, 0x0e, 0x01, 0x23, 0x45,
	0x67, 0x89, 0xab, 0xcd, 0xef, 0x0f, 0xed, 0xcb, 0xa9, 0x87, 0x65,
	0x43, 0x21, 0xde, 0xad, 0xbe, 0xef, 0x68, 0x1d, 0x89, 0x85,
};

static const struct rdmareg_token sample = {
	.iova = 0x0123456789abcdef,
	.length = 0x0fedcba987654321,
	.rkey = 0xdeadbeef,
	.access = RDMAREG_ACCESS_REMOTE_READ | RDMAREG_ACCESS_REMOTE_WRITE |
		  RDMAREG_ACCESS_REMOTE_ATOMIC,
};

static bool same(const struct rdmareg_token *a, const struct rdmareg_token *b)
{
	return bytes_match(a, b, sizeof(*a));
}

static bool parses_as(const char *text, const struct rdmareg_token *expected)
{
	struct rdmareg_token token;

	memset(&token, 0xff, sizeof(token));
	return call_succeeded(rdmareg_token_parse(text, &token)) &&
	       same(&token, expected);
}

TEST(the_stored_sample_is_read_and_written)
{
	uint8_t bytes[1 + RDMAREG_TOKEN_SIZE + 1] = {};
	char text[RDMAREG_TOKEN_TEXT_MAX];
	struct rdmareg_token token;

	ASSERT_OK(rdmareg_token_decode(sample_bytes, sizeof(sample_bytes),
				       &token));
	EXPECT_TRUE(same(&token, &sample));
	EXPECT_TRUE(parses_as(SAMPLE_TEXT, &sample));

	ASSERT_OK(rdmareg_token_encode(&sample, bytes + 1, sizeof(bytes) - 1));
	EXPECT_TRUE(bytes_match(bytes + 1, sample_bytes, sizeof(sample_bytes)));
	EXPECT_EQ(0, bytes[sizeof(bytes) - 1]);
	ASSERT_OK(rdmareg_token_format(&sample, text, sizeof(text)));
	EXPECT_STREQ(SAMPLE_TEXT, text);
}

TEST(pasted_text_is_taken)
{
	char upper[] = SAMPLE_TEXT, mixed[] = SAMPLE_TEXT;

	EXPECT_TRUE(parses_as(SAMPLE_TEXT "\n", &sample));
	EXPECT_TRUE(parses_as(SAMPLE_TEXT "\r\n", &sample));
	EXPECT_TRUE(parses_as("\r\n \t" SAMPLE_TEXT " \t\r\n\r\n", &sample));
	for (size_t i = 0; upper[i]; i++) {
		upper[i] = toupper(upper[i]);
		mixed[i] = i % 2 ? upper[i] : mixed[i];
	}
	EXPECT_TRUE(parses_as(upper, &sample));
	EXPECT_TRUE(parses_as(mixed, &sample));
}

#define FAULT(text, errnum, cause, value)                  \
	{                                                  \
		text, errnum, RDMAREG_CAUSE_##cause, value \
	}

static const struct {
	const char *text;
	int errnum, cause;
	uint64_t value;
} faults[] = {
	FAULT("", EBADMSG, NOT_A_TOKEN, 0),
	FAULT(" \r\n", EBADMSG, NOT_A_TOKEN, 0),
	FAULT(SAMPLE_HEX, EBADMSG, NOT_A_TOKEN, 0),
	FAULT("'" SAMPLE_TEXT "'", EBADMSG, NOT_A_TOKEN, 0),
	FAULT(PREFIX "00" SAMPLE_HEX, EBADMSG, NOT_A_TOKEN, 0),
	FAULT(PREFIX, EBADMSG, TOKEN_SIZE, 0),
	FAULT(PREFIX "525400010", EBADMSG, TOKEN_SIZE, 9),
	FAULT(SAMPLE_TEXT "0", EBADMSG, TOKEN_SIZE, 65),
	FAULT(SAMPLE_TEXT SAMPLE_HEX, EBADMSG, TOKEN_SIZE, 128),
	FAULT(PREFIX " " SAMPLE_HEX, EBADMSG, TOKEN_CHARACTER, 8),
	FAULT(PREFIX "0x" SAMPLE_HEX, EBADMSG, TOKEN_CHARACTER, 9),
	FAULT(PREFIX "5254\n0001", EBADMSG, TOKEN_CHARACTER, 12),
	FAULT("  " SAMPLE_TEXT ".", EBADMSG, TOKEN_CHARACTER, 74),
	FAULT(SAMPLE_TEXT "\xc2\xa0", EBADMSG, TOKEN_CHARACTER, 72),
	FAULT(SAMPLE_TEXT "\n" SAMPLE_TEXT, EBADMSG, TOKEN_CHARACTER, 72),
	/* Another version may have any size. */
	FAULT(PREFIX "52540002", EPROTONOSUPPORT, TOKEN_VERSION, 2),
	FAULT(PREFIX "52540100" SAMPLE_HEX, EPROTONOSUPPORT, TOKEN_VERSION,
	      256),
	FAULT(PREFIX
	      "525400010000000e0123456789abcdef0fedcba987654321deadbeee681d8985",
	      EBADMSG, TOKEN_CHECKSUM, 0),
	/* The checksums of the rest are right. */
	FAULT(PREFIX
	      "52540001000000000000000000001000000000000000000100000001e1f3c502",
	      EINVAL, NO_REMOTE_RIGHT, 0),
	FAULT(PREFIX
	      "525400010000000500000000000010000000000000000001000000016cd04227",
	      EINVAL, NO_REMOTE_RIGHT, 5),
	FAULT(PREFIX
	      "52540001000000040000000000001000000000000000000000000001ce6ae809",
	      EINVAL, ZERO_LENGTH, 0),
	FAULT(PREFIX
	      "5254000100000004ffffffffffffffff00000000000000010000000176d62d0d",
	      EOVERFLOW, WRAPS, UINT64_MAX),
};

TEST(each_fault_in_a_text_is_named_and_the_text_is_not_repeated)
{
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct rdmareg_token token = sample;

		EXPECT_TRUE(call_failed_with(rdmareg_token_parse(faults[i].text,
								 &token),
					     faults[i].errnum,
					     faults[i].cause) ||
			    complain("that is row %zu", i));
		EXPECT_EQ(faults[i].value, rdmareg_last_details()->value);
		EXPECT_EQ(NULL, strstr(rdmareg_last_error(), "deadbee"));
		EXPECT_TRUE(same(&token, &sample));
	}
}

TEST(bytes_that_were_cut_added_to_or_flipped_are_refused)
{
	uint8_t bytes[RDMAREG_TOKEN_SIZE + 1] = {};
	struct rdmareg_token token;

	memcpy(bytes, sample_bytes, sizeof(sample_bytes));
	for (size_t size = 0; size <= sizeof(bytes); size++) {
		if (size == RDMAREG_TOKEN_SIZE)
			continue;
		EXPECT_FAILS(rdmareg_token_decode(bytes, size, &token), EBADMSG,
			     TOKEN_SIZE);
	}
	for (int bit = 0; bit < 8 * RDMAREG_TOKEN_SIZE; bit++) {
		bool ok;
		int ret;

		bytes[bit / 8] ^= 1 << bit % 8;
		ret = rdmareg_token_decode(bytes, RDMAREG_TOKEN_SIZE, &token);
		bytes[bit / 8] ^= 1 << bit % 8;
		if (bit < 16)
			ok = call_failed_with(ret, EBADMSG,
					      RDMAREG_CAUSE_NOT_A_TOKEN);
		else if (bit < 32)
			ok = call_failed_with(ret, EPROTONOSUPPORT,
					      RDMAREG_CAUSE_TOKEN_VERSION);
		else
			ok = call_failed_with(ret, EBADMSG,
					      RDMAREG_CAUSE_TOKEN_CHECKSUM);
		EXPECT_TRUE(ok);
	}
}

TEST(a_short_buffer_or_a_bad_argument_is_refused)
{
	struct rdmareg_token token = sample;
	char text[sizeof(SAMPLE_TEXT)];

	EXPECT_OK(rdmareg_token_format(&sample, text, sizeof(text)));
	EXPECT_FAILS(rdmareg_token_format(&sample, text, sizeof(text) - 1),
		     ENOBUFS, BUFFER_SIZE);
	EXPECT_STREQ("", text);
	EXPECT_FAILS(rdmareg_token_encode(&sample, text,
					  RDMAREG_TOKEN_SIZE - 1),
		     ENOBUFS, BUFFER_SIZE);
	token.reserved = 1;
	EXPECT_FAILS(rdmareg_token_encode(&token, text, sizeof(text)),
		     EOPNOTSUPP, RESERVED);
	EXPECT_FAILS(rdmareg_token_slice(&token, 0, 1, &token), EOPNOTSUPP,
		     RESERVED);

	EXPECT_FAILS(rdmareg_token_parse(NULL, &token), EINVAL,
		     MISSING_ARGUMENT);
	EXPECT_FAILS(rdmareg_token_decode(text, 1, NULL), EINVAL,
		     MISSING_ARGUMENT);
	EXPECT_FAILS(rdmareg_token_encode(NULL, text, sizeof(text)), EINVAL,
		     MISSING_ARGUMENT);
	EXPECT_FAILS(rdmareg_token_format(&sample, NULL, sizeof(text)), EINVAL,
		     MISSING_ARGUMENT);
	EXPECT_FAILS(rdmareg_token_slice(&sample, 0, 1, NULL), EINVAL,
		     MISSING_ARGUMENT);
	EXPECT_FAILS(rdmareg_region_token(NULL, &token), EINVAL,
		     MISSING_ARGUMENT);
}

/* Of any magnitude, and as often near the top as near zero. */
static uint64_t random_number(void)
{
	uint64_t value = (uint64_t)mrand48() << 32 | (uint32_t)mrand48();

	value >>= lrand48() % 64;
	return lrand48() % 2 ? value : ~value;
}

static struct rdmareg_token random_token(void)
{
	struct rdmareg_token token = { .access = (1 + lrand48() % 7) << 1 };

	token.rkey = random_number();
	do {
		token.iova = random_number();
		token.length = random_number();
	} while (token.iova + token.length <= token.iova);
	return token;
}

TEST(any_token_survives_both_forms)
{
	srand48(1);
	for (int i = 0; i < ROUNDS; i++) {
		struct rdmareg_token token = random_token(), copy;
		char text[RDMAREG_TOKEN_TEXT_MAX];
		uint8_t bytes[RDMAREG_TOKEN_SIZE];

		ASSERT_OK(rdmareg_token_encode(&token, bytes, sizeof(bytes)));
		ASSERT_OK(rdmareg_token_decode(bytes, sizeof(bytes), &copy));
		ASSERT_TRUE(same(&copy, &token));
		ASSERT_OK(rdmareg_token_format(&token, text, sizeof(text)));
		ASSERT_TRUE(parses_as(text, &token));
	}
}

TEST(a_slice_is_made_exactly_when_it_lies_inside)
{
	int made = 0;

	srand48(2);
	for (int i = 0; i < ROUNDS; i++) {
		struct rdmareg_token token = random_token(), slice = token;
		uint64_t offset = random_number(), length = random_number();
		int ret;

		/* Every second one ends within a byte of the token's end. */
		if (i % 2) {
			offset %= token.length;
			length = token.length - offset + i % 3 - 1;
		}
		ret = rdmareg_token_slice(&slice, offset, length, &slice);
		if (!length) {
			EXPECT_FAILS(ret, EINVAL, ZERO_LENGTH);
		} else if (offset > token.length ||
			   length > token.length - offset) {
			EXPECT_FAILS(ret, ERANGE, OUT_OF_BOUNDS);
		} else {
			ASSERT_OK(ret);
			token.iova += offset;
			token.length = length;
			made++;
		}
		ASSERT_TRUE(same(&slice, &token));
	}
	EXPECT_LT(ROUNDS / 4, made);
	EXPECT_GT(ROUNDS * 3 / 4, made);
}

TEST_F(lender, bytes_move_through_a_parsed_and_sliced_token)
{
	struct rdmareg_region *parent = LEND(ACCESS_BIND | ACCESS_RW);
	struct rdmareg_region *regions[] = {
		parent,
		WINDOW(parent, 77, 2 * PAGE, ACCESS_RW),
	};
	char text[RDMAREG_TOKEN_TEXT_MAX];
	struct rdmareg_token ours, theirs;

	for (size_t i = 0; i < ARRAY_SIZE(regions); i++) {
		struct key key = key_of(regions[i]);

		ASSERT_OK(rdmareg_region_token(regions[i], &ours));
		EXPECT_EQ(key.length, ours.length);
		EXPECT_EQ(ACCESS_READ | RDMAREG_ACCESS_REMOTE_WRITE,
			  ours.access);
		ASSERT_OK(rdmareg_token_format(&ours, text, sizeof(text)));
		ASSERT_OK(rdmareg_token_parse(text, &theirs));
		ASSERT_OK(rdmareg_token_slice(&theirs, 1000, PAGE, &theirs));

		key = (struct key){ key.memory + 1000, theirs.length,
				    theirs.iova, theirs.rkey };
		EXPECT_TRUE(peer_reads(&self->pair, key));
		EXPECT_TRUE(peer_writes(&self->pair, key));
	}
	EXPECT_FAILS(rdmareg_region_token(LEND(ACCESS_BIND), &ours), EINVAL,
		     NO_REMOTE_RIGHT);
}

TEST_HARNESS_MAIN
