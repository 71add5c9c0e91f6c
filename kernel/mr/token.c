// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A token is what a peer needs to reach some memory: the iova, length, rkey and
 * remote rights. Its binary and text formats are in common/token.h, which the
 * user library shares.
 */
#include <linux/ctype.h>
#include <linux/string.h>

#include "region.h"
#include "../../common/token.h"

static int rdmareg_token_result(bool ok, const struct rdmareg_error *fault,
				struct rdmareg_error *err)
{
	return ok ? 0 :
		    rdmareg_fail_limit(err, fault->cause, fault->value,
				       fault->limit);
}

int rdmareg_region_token(const struct rdmareg_region *region,
			 struct rdmareg_token *token, struct rdmareg_error *err)
{
	int ret = rdmareg_region_check_live(region, err);

	if (ret)
		return ret;
	if (!(region->access & RDMAREG_TOKEN_RIGHTS))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_NO_REMOTE_RIGHT,
					  region->access);
	*token = (struct rdmareg_token){
		.iova = region->iova,
		.length = region->length,
		.rkey = region->rkey,
		.access = region->access & RDMAREG_TOKEN_RIGHTS,
	};
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_region_token);

int rdmareg_token_slice(const struct rdmareg_token *token, u64 offset,
			u64 length, struct rdmareg_token *slice,
			struct rdmareg_error *err)
{
	struct rdmareg_error fault;
	bool ok = rdmareg_token_cut(token, offset, length, slice, &fault);

	return rdmareg_token_result(ok, &fault, err);
}
EXPORT_SYMBOL_GPL(rdmareg_token_slice);

int rdmareg_token_encode(const struct rdmareg_token *token, void *buf,
			 size_t size, struct rdmareg_error *err)
{
	struct rdmareg_error fault;
	bool ok = rdmareg_token_to_bytes(token, buf, size, &fault);

	return rdmareg_token_result(ok, &fault, err);
}
EXPORT_SYMBOL_GPL(rdmareg_token_encode);

int rdmareg_token_decode(const void *buf, size_t size,
			 struct rdmareg_token *token, struct rdmareg_error *err)
{
	struct rdmareg_error fault;
	bool ok = rdmareg_token_from_bytes(buf, size, token, &fault);

	return rdmareg_token_result(ok, &fault, err);
}
EXPORT_SYMBOL_GPL(rdmareg_token_decode);

int rdmareg_token_format(const struct rdmareg_token *token, char *buf,
			 size_t size, struct rdmareg_error *err)
{
	struct rdmareg_error fault;
	bool ok = rdmareg_token_to_text(token, buf, size, &fault);

	return rdmareg_token_result(ok, &fault, err);
}
EXPORT_SYMBOL_GPL(rdmareg_token_format);

int rdmareg_token_parse(const char *text, struct rdmareg_token *token,
			struct rdmareg_error *err)
{
	struct rdmareg_error fault;
	bool ok = rdmareg_token_from_text(text, token, &fault);

	return rdmareg_token_result(ok, &fault, err);
}
EXPORT_SYMBOL_GPL(rdmareg_token_parse);
