// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Regions, which are registered ranges of memory. Only a region's reference
 * count changes after creation, so there is no lock.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "objects.h"

static void cannot_register(const struct rdmareg_domain *domain,
			    const struct rdmareg_region_attr *attr)
{
	char text[RDMAREG_ACCESS_TEXT_MAX];
	unsigned int access = attr->access;

	if (access & RR_ACCESS_PEER_WRITES)
		access &= ~RDMAREG_ACCESS_LOCAL_WRITE;
	rdmareg_access_format(access, text, sizeof(text));
	rr_cannot("register %zu bytes at 0x%" PRIxPTR " for %s on %s",
		  attr->length, (uintptr_t)attr->addr, text, rr_device(domain));
}

int rr_region_cannot(const char *verb, const struct rdmareg_region *region)
{
	if (!region) {
		rr_missing("region");
		return rr_cannot("%s a region", verb);
	}
	return rr_cannot("%s the region of %zu bytes at 0x%" PRIxPTR " on %s",
			 verb, region->length, (uintptr_t)region->addr,
			 rr_device(region->domain));
}

static uint64_t iova_of(const struct rdmareg_region_attr *attr)
{
	if (attr->flags & RDMAREG_REGION_CREATE_IOVA)
		return attr->iova;
	if (attr->access & RDMAREG_ACCESS_ZERO_BASED)
		return 0;
	return (uintptr_t)attr->addr;
}

void rr_region_init(struct rdmareg_region *region,
		    struct rdmareg_domain *domain,
		    const struct rdmareg_region_attr *attr,
		    const struct rdmareg_ioc_region *made)
{
	rr_ref(&domain->refs);
	*region = (struct rdmareg_region){
		.refs = 1,
		.handle = made->out_handle,
		.domain = domain,
		.addr = attr->addr,
		.length = attr->length,
		.iova = iova_of(attr),
		.lkey = made->out_lkey,
		.rkey = made->out_rkey,
		.access = attr->access,
		.release = attr->release,
		.context = attr->context,
	};
}

static struct rdmareg_region *create(struct rdmareg_domain *domain,
				     const struct rdmareg_region_attr *attr)
{
	struct rdmareg_ioc_region_create cmd = {
		.hdr.flags = attr->flags,
		.addr = (uintptr_t)attr->addr,
		.length = attr->length,
		.iova = attr->iova,
		.access = attr->access,
		.conn = attr->conn ? attr->conn->ep.handle : 0,
		.deadline_ms = attr->deadline_ms,
	};
	struct rdmareg_region *region;

	region = rr_domain_create_object(domain, sizeof(*region),
					 RDMAREG_IOC_REGION_CREATE, &cmd.hdr,
					 sizeof(cmd));
	if (!region) {
		cannot_register(domain, attr);
		return NULL;
	}
	rr_region_init(region, domain, attr,
		       &(struct rdmareg_ioc_region){
			       .out_handle = cmd.out_handle,
			       .out_lkey = cmd.out_lkey,
			       .out_rkey = cmd.out_rkey,
		       });
	return region;
}

struct rdmareg_region *rdmareg_region_create(struct rdmareg_domain *domain,
					     void *addr, size_t length,
					     unsigned int access)
{
	struct rdmareg_region_attr attr = {
		.addr = addr,
		.length = length,
		.access = access,
	};

	return create(domain, &attr);
}

int rr_region_attr(struct rdmareg_region_attr *copy,
		   const struct rdmareg_region_attr *attr,
		   const struct rdmareg_domain *domain)
{
	int ret = rr_copy_grown_attr(copy, sizeof(*copy),
				     offsetof(typeof(*copy), deadline_ms), attr,
				     RDMAREG_REGION_CREATE_IOVA);

	if (ret)
		return ret;
	if (copy->reserved || copy->reserved_ptr)
		return rr_fail(RDMAREG_CAUSE_RESERVED, 0, 0);
	if (domain && copy->conn && copy->conn->ep.domain != domain)
		return rr_fail(RDMAREG_CAUSE_OTHER_DOMAIN, 0, 0);
	return 0;
}

struct rdmareg_region *
rdmareg_region_create_attr(struct rdmareg_domain *domain,
			   const struct rdmareg_region_attr *attr)
{
	struct rdmareg_region_attr copy;

	if (!(attr ? rr_region_attr(&copy, attr, domain) : rr_missing("attr")))
		return create(domain, &copy);
	if (attr && copy.size)
		cannot_register(domain, &copy);
	else
		rr_cannot("register memory on %s", rr_device(domain));
	return NULL;
}

struct rdmareg_region *rdmareg_region_get(struct rdmareg_region *region)
{
	if (region)
		rr_ref(&region->refs);
	else
		rr_region_cannot("hold", NULL);
	return region;
}

/*
 * Destroys the handle. Calls the release callback only if the key is known to
 * be revoked, because the callback may free the memory.
 */
static int destroy(struct rdmareg_region *region, struct rdmareg_error *details)
{
	int fd = region->domain->fd;
	struct rdmareg_error ignored;
	int ret;

	if (!region->release)
		return rr_try_destroy(fd, region->handle, details);

	/*
	 * REVOKE reports whether the key was revoked, and DESTROY does not.
	 * During a device removal REVOKE fails, but DESTROY then waits until
	 * the removal has revoked the key.
	 */
	ret = rr_try_handle(fd, RDMAREG_IOC_REVOKE, region->handle, details);
	if (details->cause == RDMAREG_CAUSE_OTHER_PROCESS)
		return 0;
	if (ret && details->cause != RDMAREG_CAUSE_DEVICE_REMOVED) {
		rr_try_destroy(fd, region->handle, &ignored);
		return ret;
	}

	ret = rr_try_destroy(fd, region->handle, details);
	if (!ret)
		region->release(region->context);
	return ret;
}

static int end(struct rdmareg_region *region, bool destroyed, bool report)
{
	struct rdmareg_error details;
	int ret = destroyed ? 0 : destroy(region, &details);

	if (ret && report) {
		rr_fail_details(&details, -ret);
		rr_region_cannot("release", region);
	}
	rdmareg_domain_close(region->domain);
	free(region);
	return ret;
}

int rr_region_end(struct rdmareg_region *region, bool destroyed, bool report)
{
	struct rdmareg_region *parent = region->parent;
	int ret = end(region, destroyed, report);

	if (parent && rr_unref(&parent->refs))
		return end(parent, false, report) ?: ret;
	return ret;
}

static int put(struct rdmareg_region *region, bool report)
{
	if (!region || !rr_unref(&region->refs))
		return 0;
	return rr_region_end(region, false, report);
}

int rdmareg_region_put(struct rdmareg_region *region)
{
	return put(region, true);
}

void rr_region_drop(struct rdmareg_region *region)
{
	put(region, false);
}

int rdmareg_region_revoke(struct rdmareg_region *region)
{
	if (!region ||
	    rr_command(region->domain->fd, RDMAREG_IOC_REVOKE, region->handle))
		return rr_region_cannot("revoke", region);
	return 0;
}

int rdmareg_region_set_deadline(struct rdmareg_region *region,
				uint64_t deadline_ms)
{
	struct rdmareg_ioc_deadline cmd = {
		.hdr.handle = region ? region->handle : 0,
		.deadline_ms = deadline_ms,
	};

	if (!region || rr_ioctl(region->domain->fd, RDMAREG_IOC_DEADLINE,
				&cmd.hdr, sizeof(cmd)))
		return rr_region_cannot("set a deadline for", region);
	return 0;
}

int rdmareg_region_query(struct rdmareg_region *region,
			 struct rdmareg_region_info *info, size_t size)
{
	if (!region || rr_query(region->domain->fd, RDMAREG_IOC_QUERY_REGION,
				region->handle, info, size))
		return rr_region_cannot("query", region);
	info->holders = atomic_load(&region->refs);
	return 0;
}

/*
 * Accessors cannot return an error. For a NULL region they return 0, and record
 * the thread's last error.
 */
static const struct rdmareg_region *
or_empty(const struct rdmareg_region *region)
{
	static const struct rdmareg_region empty;

	if (region)
		return region;
	rr_region_cannot("query", NULL);
	return &empty;
}

uint32_t rdmareg_region_lkey(const struct rdmareg_region *region)
{
	return or_empty(region)->lkey;
}

uint32_t rdmareg_region_rkey(const struct rdmareg_region *region)
{
	return or_empty(region)->rkey;
}

uint64_t rdmareg_region_iova(const struct rdmareg_region *region)
{
	return or_empty(region)->iova;
}

void *rdmareg_region_addr(const struct rdmareg_region *region)
{
	return or_empty(region)->addr;
}

size_t rdmareg_region_length(const struct rdmareg_region *region)
{
	return or_empty(region)->length;
}

unsigned int rdmareg_region_access(const struct rdmareg_region *region)
{
	return or_empty(region)->access;
}
