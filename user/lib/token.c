// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A token is what a peer needs to reach a region: its address, length, rkey and
 * rights. A token grants access, so no error message quotes one.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "objects.h"
#include "../../common/token.h"

static void fail(const struct rdmareg_error *fault)
{
	rr_fail(fault->cause, fault->value, fault->limit);
}

int rdmareg_region_token(struct rdmareg_region *region,
			 struct rdmareg_token *token)
{
	uint8_t bytes[RDMAREG_TOKEN_SIZE] = {};

	/* Only the kernel knows whether the key has been revoked. */
	if (!token)
		rr_missing("token");
	else if (region &&
		 !rr_query(region->domain->fd, RDMAREG_IOC_QUERY_TOKEN,
			   region->handle, bytes, sizeof(bytes)))
		return rdmareg_token_decode(bytes, sizeof(bytes), token);
	return rr_region_cannot("make a token for", region);
}

int rdmareg_token_slice(const struct rdmareg_token *token, uint64_t offset,
			uint64_t length, struct rdmareg_token *slice)
{
	struct rdmareg_error fault;

	if (!token || !slice)
		rr_missing("token or slice");
	else if (!rdmareg_token_cut(token, offset, length, slice, &fault))
		fail(&fault);
	else
		return 0;
	return rr_cannot("slice %" PRIu64 " bytes at offset %" PRIu64
			 " from a token",
			 length, offset);
}

int rdmareg_token_encode(const struct rdmareg_token *token, void *buf,
			 size_t size)
{
	struct rdmareg_error fault;

	if (!token || !buf)
		rr_missing("token or buf");
	else if (!rdmareg_token_to_bytes(token, buf, size, &fault))
		fail(&fault);
	else
		return 0;
	return rr_cannot("encode a token");
}

int rdmareg_token_decode(const void *buf, size_t size,
			 struct rdmareg_token *token)
{
	struct rdmareg_error fault;

	if (!token || !buf)
		rr_missing("token or buf");
	else if (!rdmareg_token_from_bytes(buf, size, token, &fault))
		fail(&fault);
	else
		return 0;
	return rr_cannot("decode a token");
}

int rdmareg_token_format(const struct rdmareg_token *token, char *buf,
			 size_t size)
{
	struct rdmareg_error fault;

	if (!token || !buf)
		rr_missing("token or buf");
	else if (!rdmareg_token_to_text(token, buf, size, &fault))
		fail(&fault);
	else
		return 0;
	return rr_cannot("write a token as text");
}

int rdmareg_token_parse(const char *text, struct rdmareg_token *token)
{
	struct rdmareg_error fault;

	if (!token || !text)
		rr_missing("token or text");
	else if (!rdmareg_token_from_text(text, token, &fault))
		fail(&fault);
	else
		return 0;
	return rr_cannot("read a token from text");
}
