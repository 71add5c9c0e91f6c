// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tokens: the library's verdict, cause and result must be the model's. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/token-model.h"

#define TEXT_SIZE (8 + 64 + 1)

static const struct rdmareg_token untouched = { 11, 22, 33, 44, 55 };

static struct rdmareg_token some_token(void)
{
	struct rdmareg_token token = {};

	token.iova = fuzz_number(0x7f0000001000);
	token.length = fuzz_number(token.iova);
	token.rkey = fuzz_random();
	token.access = 2 + 2 * fuzz_below(7);
	if (fuzz_one_in(8))
		token.access = fuzz_number(token.access);
	if (fuzz_one_in(32))
		token.reserved = fuzz_number(0);
	return token;
}

static size_t some_bytes(uint8_t *bytes, size_t room)
{
	struct rdmareg_token token = some_token();
	size_t size = RDMAREG_TOKEN_SIZE;

	model_token_encode(&token, bytes);
	for (int n = (int)fuzz_below(3); n; n--)
		size = fuzz_bytes(bytes, size, room);
	/* Or next to nothing would get past the checksum. */
	if (fuzz_one_in(2))
		model_token_seal(bytes);
	return size;
}

static void write_text(char *text, const uint8_t *bytes, size_t size)
{
	text = stpcpy(text, "rdmareg:");
	for (size_t i = 0; i < size; i++)
		text += sprintf(text, "%02x", bytes[i]);
}

static bool agree(int ret, int cause)
{
	int got = ret ? rdmareg_last_cause() : 0;

	fuzz_check(got == cause && !ret == !cause && ret <= 0,
		   "expected %s, got %d and %s", rdmareg_cause_name(cause), ret,
		   rdmareg_cause_name(got));
	return !ret;
}

static bool agree_on(int ret, int cause, const struct rdmareg_token *got,
		     const struct rdmareg_token *wanted)
{
	bool accepted = agree(ret, cause);

	fuzz_check(!memcmp(got, accepted ? wanted : &untouched, sizeof(*got)),
		   "the resulting token is wrong");
	return accepted;
}

static bool decode(void)
{
	struct rdmareg_token got = untouched, wanted = {};
	static uint8_t bytes[80];
	size_t size = some_bytes(bytes, sizeof(bytes));
	void *copy = fuzz_copy(bytes, size);
	int ret;

	fuzz_input(bytes, size);
	ret = rdmareg_token_decode(copy, size, &got);
	free(copy);
	return agree_on(ret, model_token_decode(bytes, size, &wanted), &got,
			&wanted);
}

static int model_parse(const char *text, struct rdmareg_token *token,
		       size_t *wrong)
{
	size_t at = 0, end = strlen(text), count = 0;
	uint8_t bytes[256] = {};
	int cause;

	while (isspace((unsigned char)text[at]))
		at++;
	while (end > at && isspace((unsigned char)text[end - 1]))
		end--;
	if (strncasecmp(text + at, "rdmareg:", 8) != 0)
		return RDMAREG_CAUSE_NOT_A_TOKEN;
	for (at += 8; at < end; at++, count++) {
		const char digit[] = { text[at], '\0' };

		*wrong = at;
		if (!isxdigit((unsigned char)text[at]))
			return RDMAREG_CAUSE_TOKEN_CHARACTER;
		bytes[count / 2] |= strtoul(digit, NULL, 16)
				    << (count % 2 ? 0 : 4);
	}
	cause = model_token_decode(bytes, count / 2, token);
	if (count % 2 && cause != RDMAREG_CAUSE_NOT_A_TOKEN &&
	    cause != RDMAREG_CAUSE_TOKEN_VERSION)
		return RDMAREG_CAUSE_TOKEN_SIZE;
	return cause;
}

static bool parse(void)
{
	struct rdmareg_token got = untouched, wanted = {};
	static uint8_t bytes[80];
	static char text[256];
	size_t size, wrong = 0;
	int ret, cause;
	char *copy;

	memset(text, ' ', 2);
	size = some_bytes(bytes, sizeof(bytes));
	write_text(text + fuzz_below(3), bytes, size);
	size = strlen(text);
	for (size_t i = fuzz_below(4 * size); i < size; i += 1 + fuzz_below(3))
		text[i] = (char)toupper(text[i]);
	while (size < 200 && fuzz_one_in(3))
		text[size++] = " \t\r\n\v\f"[fuzz_below(6)];
	while (fuzz_one_in(3))
		size = fuzz_bytes(text, size, sizeof(text) - 1);
	text[size] = '\0';

	fuzz_input(text, size);
	copy = fuzz_copy(text, strlen(text) + 1);
	ret = rdmareg_token_parse(copy, &got);
	free(copy);
	cause = model_parse(text, &wanted, &wrong);
	if (agree_on(ret, cause, &got, &wanted))
		return true;
	fuzz_check(cause != RDMAREG_CAUSE_TOKEN_CHARACTER ||
			   rdmareg_last_details()->value == wrong,
		   "the wrong character is at %zu", wrong);
	return false;
}

/* Both forms, into buffers of about the right size, and back. */
static bool write_and_read(void)
{
	bool as_text = fuzz_one_in(2), accepted;
	size_t needed = as_text ? TEXT_SIZE : RDMAREG_TOKEN_SIZE;
	size_t size = fuzz_one_in(2) ? needed : fuzz_below(needed + 8);
	struct rdmareg_token back = untouched;
	static struct rdmareg_token token;
	char text[TEXT_SIZE + 8] = "x";
	char *out = fuzz_copy(text, size);
	uint8_t bytes[32];
	int cause;

	token = some_token();
	fuzz_input(&token, sizeof(token));
	model_token_encode(&token, bytes);
	write_text(text, bytes, sizeof(bytes));
	cause = model_token_fault(&token);
	if (!cause && size < needed)
		cause = RDMAREG_CAUSE_BUFFER_SIZE;

	accepted = agree(as_text ? rdmareg_token_format(&token, out, size) :
				   rdmareg_token_encode(&token, out, size),
			 cause);
	if (accepted) {
		fuzz_check(!memcmp(out, as_text ? (void *)text : bytes, needed),
			   "the token was written wrongly");
		agree_on(as_text ? rdmareg_token_parse(out, &back) :
				   rdmareg_token_decode(out, needed, &back),
			 0, &back, &token);
	}
	free(out);
	return accepted;
}

static bool slice(void)
{
	struct rdmareg_token token = some_token(), got = untouched;
	uint64_t offset = fuzz_number(token.length / 2);
	uint64_t length = fuzz_number(token.length - offset), end;
	struct rdmareg_token wanted = token;
	int cause = model_token_fault(&token);

	if (!cause && !length)
		cause = RDMAREG_CAUSE_ZERO_LENGTH;
	if (!cause && (__builtin_add_overflow(offset, length, &end) ||
		       end > token.length))
		cause = RDMAREG_CAUSE_OUT_OF_BOUNDS;
	wanted.iova += offset;
	wanted.length = length;
	return agree_on(rdmareg_token_slice(&token, offset, length, &got),
			cause, &got, &wanted);
}

int main(void)
{
	static const struct fuzz_test tests[] = {
		{ "token.decode", 30000, decode, NULL },
		{ "token.parse", 30000, parse, NULL },
		{ "token.write_and_read", 10000, write_and_read, NULL },
		{ "token.slice", 30000, slice, NULL },
	};

	return fuzz_run(tests, ARRAY_SIZE(tests));
}
