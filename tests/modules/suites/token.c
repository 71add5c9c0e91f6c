// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tokens. The library has the same code, and tests/selftests/token.c the rest. */
#include <linux/string.h>
#include <linux/string_helpers.h>

#include "../../../kernel/compat/compat.h"
#include "../peer.h"

/* The stored token of version 1; its checksum is zlib's. Never change it. */
#define SAMPLE_HEX \
	"525400010000000e0123456789abcdef0fedcba987654321deadbeef681d8985"
#define SAMPLE_TEXT "rdmareg:" SAMPLE_HEX

static const struct rdmareg_token sample = {
	.iova = 0x0123456789abcdef,
	.length = 0x0fedcba987654321,
	.rkey = 0xdeadbeef,
	.access = ACCESS_ALL & ~RDMAREG_ACCESS_LOCAL_WRITE,
};

KTEST(the_stored_sample_is_read_and_written)
{
	u8 stored[RDMAREG_TOKEN_SIZE], bytes[RDMAREG_TOKEN_SIZE];
	char text[RDMAREG_TOKEN_TEXT_MAX];
	struct rdmareg_token token;

	ASSERT_EQ(hex2bin(stored, SAMPLE_HEX, sizeof(stored)), 0);
	ASSERT_EQ(rdmareg_token_encode(&sample, bytes, sizeof(bytes), NULL), 0);
	ASSERT_BYTES(bytes, stored, sizeof(stored));
	ASSERT_EQ(rdmareg_token_decode(stored, sizeof(stored), &token, NULL),
		  0);
	ASSERT_BYTES(&token, &sample, sizeof(token));
	ASSERT_EQ(rdmareg_token_format(&sample, text, sizeof(text), NULL), 0);
	ASSERT_TEXT(text, SAMPLE_TEXT);

	string_upper(text, " \t" SAMPLE_TEXT "\r\n");
	memset(&token, 0xff, sizeof(token));
	ASSERT_EQ(rdmareg_token_parse(text, &token, NULL), 0);
	ASSERT_BYTES(&token, &sample, sizeof(token));
}

KTEST(each_fault_has_its_cause)
{
	char text[] = SAMPLE_TEXT;
	struct rdmareg_error err = {};
	struct rdmareg_token token;

	ASSERT_FAILS(rdmareg_token_parse(SAMPLE_HEX, &token, &err), EBADMSG,
		     NOT_A_TOKEN);
	ASSERT_FAILS(rdmareg_token_parse("rdmareg:52540002", &token, &err),
		     EPROTONOSUPPORT, TOKEN_VERSION);
	ASSERT_FAILS(rdmareg_token_parse(SAMPLE_TEXT "0", &token, &err),
		     EBADMSG, TOKEN_SIZE);
	ASSERT_FAILS(rdmareg_token_parse(SAMPLE_TEXT "\xc2\xa0", &token, &err),
		     EBADMSG, TOKEN_CHARACTER);
	ASSERT_EQ(err.value, strlen(SAMPLE_TEXT));
	text[30] = '0';
	ASSERT_FAILS(rdmareg_token_parse(text, &token, &err), EBADMSG,
		     TOKEN_CHECKSUM);
	ASSERT_FAILS(rdmareg_token_decode("RT", 2, &token, &err), EBADMSG,
		     TOKEN_SIZE);
	ASSERT_FAILS(rdmareg_token_format(&sample, text, sizeof(text) - 1,
					  &err),
		     ENOBUFS, BUFFER_SIZE);
	ASSERT_FAILS(rdmareg_token_slice(&sample, 1, sample.length, &token,
					 &err),
		     ERANGE, OUT_OF_BOUNDS);
	ASSERT_FAILS(rdmareg_token_slice(&sample, 2, U64_MAX, &token, &err),
		     ERANGE, OUT_OF_BOUNDS);
	ASSERT_EQ(rdmareg_token_parse("", &token, NULL), -EBADMSG);
}

KTEST(bytes_move_through_a_parsed_and_sliced_token)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_vmalloc(t, 2 * PAGE_SIZE);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_RW);
	struct remote_key remote = { .domain = domain };
	char text[RDMAREG_TOKEN_TEXT_MAX];
	struct rdmareg_token ours, theirs;
	struct rdmareg_error err = {};
	u8 *buf = ktest_alloc(t, 200);

	ASSERT_EQ(rdmareg_region_token(region, &ours, NULL), 0);
	ASSERT_EQ(ours.length, mem->size);
	ASSERT_EQ(rdmareg_token_format(&ours, text, sizeof(text), NULL), 0);
	ASSERT_EQ(rdmareg_token_parse(text, &theirs, NULL), 0);
	ASSERT_EQ(rdmareg_token_slice(&theirs, 4000, 200, &theirs, NULL), 0);
	remote.iova = theirs.iova;
	remote.rkey = theirs.rkey;
	ASSERT_EQ(peer_read(t, remote, 0, buf, theirs.length), IB_WC_SUCCESS);
	ASSERT_BYTES(buf, mem->bytes + 4000, 200);

	ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
	ASSERT_FAILS(rdmareg_region_token(region, &ours, &err), EKEYREVOKED,
		     REVOKED);
	region = region_over(t, domain, mem, RDMAREG_ACCESS_LOCAL_WRITE);
	ASSERT_FAILS(rdmareg_region_token(region, &ours, &err), EINVAL,
		     NO_REMOTE_RIGHT);
}
