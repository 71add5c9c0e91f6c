/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The ioctl wrappers. Those that are inline are also compiled into
 * librdmareg-cache.
 */
#ifndef RDMAREG_LIB_ABI_H
#define RDMAREG_LIB_ABI_H

#include <errno.h>
#include <stdbool.h>
#include <sys/ioctl.h>

#include "error.h"

#pragma GCC visibility push(hidden)

/*
 * Makes an ioctl. Returns 0, or a negative errno with @details filled in. It
 * does not record the thread's last error, because the caller may still
 * recover.
 */
static inline int rr_try(int fd, unsigned long request, struct rdmareg_ioc *hdr,
			 uint32_t size, struct rdmareg_error *details)
{
	*details = (struct rdmareg_error){};
	hdr->size = size;
	hdr->error = (uintptr_t)details;
	if (!ioctl(fd, request, hdr))
		return 0;
	if (!details->cause) {
		details->cause = RDMAREG_CAUSE_SYSTEM;
		details->value = errno;
	}
	return -errno;
}

static inline int rr_try_handle(int fd, unsigned long request, uint32_t handle,
				struct rdmareg_error *details)
{
	struct rdmareg_ioc hdr = { .handle = handle };

	return rr_try(fd, request, &hdr, sizeof(hdr), details);
}

/*
 * The module refuses to destroy a parent's handle for a child of fork(). The
 * child has nothing to release, so that refusal counts as success.
 */
static inline int rr_try_destroy(int fd, uint32_t handle,
				 struct rdmareg_error *details)
{
	int ret = rr_try_handle(fd, RDMAREG_IOC_DESTROY, handle, details);

	return details->cause == RDMAREG_CAUSE_OTHER_PROCESS ? 0 : ret;
}

/* The state of a call that hit a resource limit and retries. Zero it first. */
struct rr_shortage {
	struct rdmareg_error details; /* why the last attempt failed */
	uint64_t bytes; /* what that attempt still had to pin */
	/* Only the cache's callback uses the members below. */
	unsigned int tries; /* calls of the callback so far */
	uint64_t evicted; /* entries that those calls evicted */
	uint64_t freed; /* the caches' total of freed entries at the last try */
};

/*
 * The cache's callback, which evicts idle registrations. It returns true if the
 * failed call is worth repeating.
 */
typedef bool (*rr_room_maker)(struct rr_shortage *shortage);

RR_SHARED void rr_set_room_maker(rr_room_maker maker);
/*
 * Repeats an ioctl for which rr_try() returned @ret, for as long as evicting
 * cached registrations may help. Returns the last result.
 */
RR_SHARED int rr_retry_with_room(int fd, unsigned long request,
				 struct rdmareg_ioc *hdr,
				 struct rdmareg_error *details, int ret);

/*
 * On failure, the functions below record the cause (see error.h) and return a
 * negative errno.
 */

static inline int rr_ioctl(int fd, unsigned long request,
			   struct rdmareg_ioc *hdr, uint32_t size)
{
	struct rdmareg_error details;
	int ret = rr_try(fd, request, hdr, size, &details);

	if (ret)
		ret = rr_retry_with_room(fd, request, hdr, &details, ret);
	hdr->error = 0;
	return ret ? rr_fail_details(&details, -ret) : 0;
}

int rr_open(void);
RR_SHARED int rr_open_watch(void);
int rr_command(int fd, unsigned long request, uint32_t handle);
int rr_query(int fd, unsigned long request, uint32_t handle, void *info,
	     size_t size);

/* Destroys @handle, unless it is 0, and closes @fd. Preserves errno. */
void rr_close(int fd, uint32_t handle);

#pragma GCC visibility pop

#endif
