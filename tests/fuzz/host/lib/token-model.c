// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "token-model.h"

uint64_t big_endian(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value += (uint64_t)bytes[size - 1 - i] << 8 * i;
	return value;
}

void put_big_endian(uint8_t *bytes, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		bytes[size - 1 - i] = value >> 8 * i;
}

/* Long division by the polynomial as IEEE 802.3 writes it, unreflected. */
static uint32_t crc32(const uint8_t *bytes, size_t size)
{
	uint32_t rest = UINT32_MAX, crc = 0;

	for (size_t i = 0; i < 8 * size; i++) {
		bool carry = rest >> 31 != (bytes[i / 8] >> i % 8 & 1U);

		rest = rest << 1 ^ (carry ? 0x04c11db7 : 0);
	}
	for (int i = 0; i < 32; i++)
		crc |= (~rest >> i & 1) << (31 - i);
	return crc;
}

void model_token_seal(uint8_t bytes[32])
{
	put_big_endian(bytes + 28, 4, crc32(bytes, 28));
}

void model_token_encode(const struct rdmareg_token *token, uint8_t bytes[32])
{
	put_big_endian(bytes, 4, 0x52540001);
	put_big_endian(bytes + 4, 4, token->access);
	put_big_endian(bytes + 8, 8, token->iova);
	put_big_endian(bytes + 16, 8, token->length);
	put_big_endian(bytes + 24, 4, token->rkey);
	model_token_seal(bytes);
}

int model_token_fault(const struct rdmareg_token *token)
{
	uint64_t end;

	if (token->reserved)
		return RDMAREG_CAUSE_RESERVED;
	if (token->access < 2 || token->access > 14 || token->access % 2)
		return RDMAREG_CAUSE_NO_REMOTE_RIGHT;
	if (!token->length)
		return RDMAREG_CAUSE_ZERO_LENGTH;
	if (__builtin_add_overflow(token->iova, token->length, &end))
		return RDMAREG_CAUSE_WRAPS;
	return 0;
}

int model_token_decode(const uint8_t *bytes, size_t size,
		       struct rdmareg_token *token)
{
	if (size >= 4 && memcmp(bytes, "RT", 2) != 0)
		return RDMAREG_CAUSE_NOT_A_TOKEN;
	if (size >= 4 && big_endian(bytes + 2, 2) != 1)
		return RDMAREG_CAUSE_TOKEN_VERSION;
	if (size != 32)
		return RDMAREG_CAUSE_TOKEN_SIZE;
	if (big_endian(bytes + 28, 4) != crc32(bytes, 28))
		return RDMAREG_CAUSE_TOKEN_CHECKSUM;
	*token = (struct rdmareg_token){
		.access = big_endian(bytes + 4, 4),
		.iova = big_endian(bytes + 8, 8),
		.length = big_endian(bytes + 16, 8),
		.rkey = big_endian(bytes + 24, 4),
	};
	return model_token_fault(token);
}
