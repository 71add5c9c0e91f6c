// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates or releases many regions with one ioctl. No state. */
#include <stdlib.h>

#include "objects.h"

static int check_count(const void *array, unsigned int count)
{
	if (count > RDMAREG_BATCH_MAX) {
		rr_fail(RDMAREG_CAUSE_BATCH_SIZE, count, RDMAREG_BATCH_MAX);
		return -EINVAL;
	}
	return count && !array ? rr_missing("an array") : 0;
}

/*
 * The array's stride is the caller's struct size, which may differ from ours.
 */
static int take_attr(struct rdmareg_region_attr *copy,
		     const struct rdmareg_region_attr *attrs, unsigned int i,
		     const struct rdmareg_domain *domain)
{
	const void *attr = (const char *)attrs + (size_t)i * attrs->size;
	int ret = rr_region_attr(copy, attr, domain);

	if (!ret && (copy->size != attrs->size || copy->conn != attrs->conn))
		ret = rr_fail_because(RDMAREG_CAUSE_MISSING_ARGUMENT,
				      "its size or conn is not that of the first");
	return ret;
}

/*
 * Checks and allocates before the ioctl, so that nothing can fail once the
 * regions are registered.
 */
static int prepare(struct rdmareg_domain *domain,
		   const struct rdmareg_region_attr *attrs, unsigned int i,
		   struct rdmareg_region_attr *attr,
		   struct rdmareg_ioc_region *item,
		   struct rdmareg_region **region)
{
	int ret = take_attr(attr, attrs, i, domain);

	if (ret)
		return ret;
	*item = (struct rdmareg_ioc_region){
		.addr = (uintptr_t)attr->addr,
		.length = attr->length,
		.iova = attr->iova,
		.deadline_ms = attr->deadline_ms,
		.access = attr->access,
		.flags = attr->flags,
	};
	*region = malloc(sizeof(**region));
	return *region ? 0 : rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
}

static int create_all(struct rdmareg_domain *domain,
		      const struct rdmareg_region_attr *attrs,
		      unsigned int count, struct rdmareg_region **regions)
{
	struct rdmareg_region_attr *copies = malloc(count * sizeof(*copies));
	struct rdmareg_ioc_region *items = malloc(count * sizeof(*items));
	struct rdmareg_ioc_batch cmd = {
		.hdr.handle = domain->handle,
		.elements = { (uintptr_t)items, count, sizeof(*items) },
	};
	int ret = 0;

	if (!copies || !items) {
		ret = rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		goto out;
	}
	for (unsigned int i = 0; i < count; i++) {
		ret = prepare(domain, attrs, i, &copies[i], &items[i],
			      &regions[i]);
		if (ret) {
			rr_fail_index(i);
			goto out;
		}
	}
	cmd.conn = copies->conn ? copies->conn->ep.handle : 0;
	ret = rr_ioctl(domain->fd, RDMAREG_IOC_REGION_CREATE_BATCH, &cmd.hdr,
		       sizeof(cmd));
	for (unsigned int i = 0; !ret && i < count; i++)
		rr_region_init(regions[i], domain, &copies[i], &items[i]);
out:
	free(items);
	free(copies);
	return ret;
}

int rdmareg_region_create_batch(struct rdmareg_domain *domain,
				const struct rdmareg_region_attr *attrs,
				unsigned int count,
				struct rdmareg_region **regions)
{
	int ret = check_count(regions, count);

	for (unsigned int i = 0; !ret && i < count; i++)
		regions[i] = NULL;
	if (!ret)
		ret = domain ? check_count(attrs, count) : rr_missing("domain");
	if (ret)
		return rr_cannot("register a batch of %u on %s", count,
				 rr_device(domain));
	if (!count || !create_all(domain, attrs, count, regions))
		return 0;

	for (unsigned int i = 0; i < count; i++) {
		free(regions[i]);
		regions[i] = NULL;
	}
	return rr_cannot("register buffer %u of a batch of %u on %s",
			 rdmareg_last_details()->index, count,
			 rr_device(domain));
}

/* Checks that the regions share a domain, and stores it in *@domain. */
static int common_domain(struct rdmareg_region *const *regions,
			 unsigned int count, struct rdmareg_domain **domain)
{
	for (unsigned int i = 0; i < count; i++) {
		if (!regions[i])
			continue;
		if (*domain && regions[i]->domain != *domain) {
			rr_fail(RDMAREG_CAUSE_OTHER_DOMAIN, 0, 0);
			rr_fail_index(i);
			return -EXDEV;
		}
		*domain = regions[i]->domain;
	}
	return 0;
}

int rdmareg_region_put_batch(struct rdmareg_region *const *regions,
			     unsigned int count)
{
	struct rdmareg_region *last[RDMAREG_BATCH_MAX];
	uint32_t handles[RDMAREG_BATCH_MAX];
	struct rdmareg_ioc_batch cmd = {
		.elements = { .ptr = (uintptr_t)handles,
			      .size = sizeof(*handles) },
	};
	struct rdmareg_domain *domain = NULL;
	struct rdmareg_error ignored;
	unsigned int nr_last = 0;
	bool destroyed;
	int ret = 0;

	if (check_count(regions, count) ||
	    common_domain(regions, count, &domain))
		return rr_cannot("release a batch of %u", count);

	for (unsigned int i = 0; i < count; i++) {
		if (!regions[i] || !rr_unref(&regions[i]->refs))
			continue;
		last[nr_last++] = regions[i];
		/*
		 * A region with a release callback is destroyed on its own,
		 * because the batch does not report whether each key was
		 * revoked.
		 */
		if (!regions[i]->release)
			handles[cmd.elements.count++] = regions[i]->handle;
	}
	if (!nr_last)
		return 0;

	/*
	 * If the module refuses the batch, as it does for a child of fork(),
	 * rr_region_end() destroys each handle by itself.
	 */
	destroyed = !rr_try(last[0]->domain->fd,
			    RDMAREG_IOC_REGION_DESTROY_BATCH, &cmd.hdr,
			    sizeof(cmd), &ignored);
	for (unsigned int i = 0; i < nr_last; i++)
		ret = rr_region_end(last[i], destroyed && !last[i]->release, true) ?:
			      ret;
	return ret;
}
