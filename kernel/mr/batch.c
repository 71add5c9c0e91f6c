// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating many regions in one call. If one fails, the others are undone. */
#include "batch.h"
#include "region.h"

static struct rdmareg_region *
rdmareg_batch_create(struct rdmareg_domain *domain,
		     const struct rdmareg_region_request *request,
		     struct rdmareg_error *err)
{
	if (request->buf && request->user)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	if (request->buf)
		return rdmareg_region_create(domain, request->buf,
					     request->length, &request->attr,
					     err);
	return rdmareg_region_create_user(domain, request->user,
					  request->length, &request->attr, err);
}

int rdmareg_region_create_batch(struct rdmareg_domain *domain,
				const struct rdmareg_region_request *requests,
				unsigned int count,
				struct rdmareg_region **regions,
				struct rdmareg_error *err)
{
	struct rdmareg_region *region = NULL;
	unsigned int i, made;
	int ret;

	ret = rdmareg_batch_check(count, err);
	if (ret)
		return ret;
	memset(regions, 0, count * sizeof(*regions));
	for (i = 0; i < count; i++) {
		region = rdmareg_batch_create(domain, &requests[i], err);
		if (IS_ERR(region))
			goto err_undo;
		regions[i] = region;
	}
	return 0;

err_undo:
	ret = PTR_ERR(region);
	for (made = 0; made < i; made++) {
		ret = rdmareg_region_abort(regions[made], ret, err);
		regions[made] = NULL;
	}
	if (err)
		err->index = i;
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_region_create_batch);

void rdmareg_region_put_batch(struct rdmareg_region *const *regions,
			      unsigned int count)
{
	while (count--) {
		rdmareg_region_put(*regions++);
		cond_resched();
	}
}
EXPORT_SYMBOL_GPL(rdmareg_region_put_batch);
