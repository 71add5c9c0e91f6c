// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A window is a second key for part of a parent region, with its own rights.
 * Once created, a window is a region, and region.c owns it.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "objects.h"

/*
 * Describes the window as a region, applying the same defaults as the kernel.
 */
static struct rdmareg_region_attr
as_region(const struct rdmareg_region *parent,
	  const struct rdmareg_window_attr *attr)
{
	struct rdmareg_region_attr own = {
		.flags = attr->flags,
		.addr = rr_addr_at(parent->addr, attr->offset),
		.length = attr->length,
		.iova = attr->iova,
		.access = attr->access,
	};

	if (own.access & RR_ACCESS_PEER_WRITES)
		own.access |= RDMAREG_ACCESS_LOCAL_WRITE;
	if (!(own.flags & RDMAREG_REGION_CREATE_IOVA) &&
	    !(own.access & RDMAREG_ACCESS_ZERO_BASED)) {
		own.flags |= RDMAREG_REGION_CREATE_IOVA;
		own.iova = parent->iova + attr->offset;
	}
	return own;
}

static int bind_window(struct rdmareg_region *window,
		       struct rdmareg_region *parent,
		       const struct rdmareg_window_attr *attr)
{
	struct rdmareg_ioc_region_create cmd = {
		.hdr = { .flags = attr->flags, .handle = parent->handle },
		.addr = attr->offset,
		.length = attr->length,
		.iova = attr->iova,
		.access = attr->access,
		.conn = attr->conn ? attr->conn->ep.handle : 0,
		.deadline_ms = attr->deadline_ms,
	};
	struct rdmareg_region_attr own;
	int ret;

	if (attr->reserved || attr->reserved_ptr)
		return rr_fail(RDMAREG_CAUSE_RESERVED, 0, 0);
	if (attr->conn && attr->conn->ep.domain != parent->domain)
		return rr_fail(RDMAREG_CAUSE_OTHER_DOMAIN, 0, 0);
	ret = rr_ioctl(parent->domain->fd, RDMAREG_IOC_WINDOW_CREATE, &cmd.hdr,
		       sizeof(cmd));
	if (ret)
		return ret;

	own = as_region(parent, attr);
	rr_region_init(window, parent->domain, &own,
		       &(struct rdmareg_ioc_region){
			       .out_handle = cmd.out_handle,
			       .out_lkey = cmd.out_lkey,
			       .out_rkey = cmd.out_rkey,
		       });
	window->parent = rdmareg_region_get(parent);
	return 0;
}

static struct rdmareg_region *create(struct rdmareg_region *parent,
				     const struct rdmareg_window_attr *attr)
{
	struct rdmareg_region *window = malloc(sizeof(*window));
	char rights[RDMAREG_ACCESS_TEXT_MAX];

	if (!parent)
		rr_missing("parent");
	else if (!window)
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	else if (!bind_window(window, parent, attr))
		return window;

	free(window);
	rdmareg_access_format(attr->access, rights, sizeof(rights));
	rr_cannot("make a window of %" PRIu64 " bytes at offset %" PRIu64
		  " for %s",
		  attr->length, attr->offset, rights);
	return NULL;
}

struct rdmareg_region *rdmareg_window_create(struct rdmareg_region *parent,
					     size_t offset, size_t length,
					     unsigned int access)
{
	struct rdmareg_window_attr attr = {
		.offset = offset,
		.length = length,
		.access = access,
	};

	return create(parent, &attr);
}

struct rdmareg_region *
rdmareg_window_create_attr(struct rdmareg_region *parent,
			   const struct rdmareg_window_attr *attr)
{
	struct rdmareg_window_attr copy;

	if (attr ? rr_copy_attr(&copy, sizeof(copy), attr,
				RDMAREG_REGION_CREATE_IOVA) :
		   rr_missing("attr")) {
		rr_cannot("make a window");
		return NULL;
	}
	return create(parent, &copy);
}
