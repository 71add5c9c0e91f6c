// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Spans: buffers that are attached to a storage driver. They share the
 * descriptor of their struct rdmareg_driver, which is reference counted. There
 * is no lock.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "objects.h"

struct rdmareg_driver {
	atomic_uint refs;
	int fd;
	char name[RDMAREG_NAME_MAX];
};

struct rdmareg_span {
	struct rdmareg_driver *driver;
	uint32_t handle;
};

static int open_driver(struct rdmareg_driver *driver, const char *name)
{
	size_t len = strnlen(name, sizeof(driver->name));

	if (!len || len == sizeof(driver->name))
		return rr_fail(RDMAREG_CAUSE_BAD_NAME, len,
			       RDMAREG_NAME_MAX - 1);
	memcpy(driver->name, name, len);
	atomic_init(&driver->refs, 1);
	driver->fd = rr_open();
	return driver->fd < 0 ? driver->fd : 0;
}

struct rdmareg_driver *rdmareg_driver_open(const char *name)
{
	struct rdmareg_driver *driver = calloc(1, sizeof(*driver));

	if (!driver)
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	else if (!name)
		rr_missing("name");
	else if (!open_driver(driver, name))
		return driver;
	free(driver);
	rr_cannot("open the driver '%s'", rr_escape(name ?: "").s);
	return NULL;
}

void rdmareg_driver_close(struct rdmareg_driver *driver)
{
	if (!driver || !rr_unref(&driver->refs))
		return;
	rr_close(driver->fd, 0);
	free(driver);
}

static struct rr_text name_of(const struct rdmareg_driver *driver)
{
	return rr_escape(driver ? driver->name : "a driver");
}

static int attach(struct rdmareg_span *span, struct rdmareg_driver *driver,
		  const struct rdmareg_span_attr *attr)
{
	struct rdmareg_ioc_attach cmd = {
		.hdr.flags = attr->flags,
		.addr = (uintptr_t)attr->addr,
		.length = attr->length,
	};
	int ret;

	if (!driver)
		return rr_missing("driver");
	memcpy(cmd.name, driver->name, sizeof(cmd.name));
	ret = rr_ioctl(driver->fd, RDMAREG_IOC_ATTACH, &cmd.hdr, sizeof(cmd));
	if (ret)
		return ret;
	rr_ref(&driver->refs);
	span->driver = driver;
	span->handle = cmd.out_handle;
	return 0;
}

struct rdmareg_span *
rdmareg_span_attach_attr(struct rdmareg_driver *driver,
			 const struct rdmareg_span_attr *attr)
{
	struct rdmareg_span *span = malloc(sizeof(*span));
	struct rdmareg_span_attr copy = {};

	if (!span)
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	else if (!attr)
		rr_missing("attr");
	else if (!rr_copy_attr(&copy, sizeof(copy), attr,
			       RDMAREG_ATTACH_READ_ONLY) &&
		 !attach(span, driver, &copy))
		return span;
	free(span);
	rr_cannot("attach %zu bytes at %p to %s", copy.length, copy.addr,
		  name_of(driver).s);
	return NULL;
}

struct rdmareg_span *rdmareg_span_attach(struct rdmareg_driver *driver,
					 void *addr, size_t length)
{
	struct rdmareg_span_attr attr = {
		.size = sizeof(attr),
		.addr = addr,
		.length = length,
	};

	return rdmareg_span_attach_attr(driver, &attr);
}

static int attach_arena(struct rdmareg_span *span,
			struct rdmareg_driver *driver,
			const struct rdmareg_arena *arena,
			struct rdmareg_ioc_attach_arena *cmd)
{
	int ret;

	if (!driver || !arena)
		return rr_missing("driver or arena");
	memcpy(cmd->name, driver->name, sizeof(cmd->name));
	cmd->arena_fd = arena->file->fd;
	cmd->arena = arena->handle;
	ret = rr_ioctl(driver->fd, RDMAREG_IOC_ATTACH_ARENA, &cmd->hdr,
		       sizeof(*cmd));
	if (ret)
		return ret;
	rr_ref(&driver->refs);
	*span = (struct rdmareg_span){ driver, cmd->out_handle };
	return 0;
}

struct rdmareg_span *rdmareg_span_attach_arena(struct rdmareg_driver *driver,
					       struct rdmareg_arena *arena,
					       uint64_t offset, size_t length,
					       unsigned int flags)
{
	struct rdmareg_span *span = malloc(sizeof(*span));
	struct rdmareg_ioc_attach_arena cmd = {
		.hdr.flags = flags,
		.offset = offset,
		.length = length,
	};

	if (!span)
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	else if (!attach_arena(span, driver, arena, &cmd))
		return span;
	free(span);
	rr_cannot("attach %zu bytes at offset %" PRIu64 " of an arena to %s",
		  length, offset, name_of(driver).s);
	return NULL;
}

int rdmareg_span_detach(struct rdmareg_span *span)
{
	struct rdmareg_error details;
	int ret;

	if (!span)
		return 0;
	ret = rr_try_destroy(span->driver->fd, span->handle, &details);
	if (ret) {
		rr_fail_details(&details, -ret);
		rr_cannot("detach a buffer from %s", name_of(span->driver).s);
	}
	rdmareg_driver_close(span->driver);
	free(span);
	return ret;
}

int rdmareg_span_query(struct rdmareg_span *span,
		       struct rdmareg_span_info *info, size_t size)
{
	if (!span)
		rr_missing("span");
	else if (!rr_query(span->driver->fd, RDMAREG_IOC_QUERY_SPAN,
			   span->handle, info, size))
		return 0;
	return rr_cannot("query a span of %s",
			 name_of(span ? span->driver : NULL).s);
}
