/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_DEV_CALL_H
#define RDMAREG_DEV_CALL_H

#include "file.h"
#include "../../common/ioctl-format.h"

/* One ioctl. Before the handler runs, the header is checked and its handle looked up. */
struct rdmareg_call {
	struct file *filp;
	struct rdmareg_file *file;
	void *cmd; /* the kernel's copy of the ioctl's struct */
	struct rdmareg_ref target; /* the object of the header's handle */
	struct list_head reserved; /* the handles being created, newest first */
	struct rdmareg_error err;
	bool restart; /* restart after a signal handler that has SA_RESTART */
};

/*
 * To create an object, a handler reserves a handle, creates the object, and passes its
 * reference to rdmareg_call_fill(). The dispatcher then makes the handle live, or
 * destroys it if the ioctl fails. One call may create many objects of one domain.
 *
 * @domain is NULL for an object that has none. Otherwise the object or the call must
 * hold a reference to it.
 */
int rdmareg_call_reserve(struct rdmareg_call *call,
			 const struct rdmareg_kind *kind,
			 struct rdmareg_domain *domain, u32 *id);
/*
 * The next three functions act on the handle that was reserved last. This one gives
 * the handle its object. If @object is an ERR_PTR(), it returns that error instead.
 */
int rdmareg_call_fill(struct rdmareg_call *call, void *object);
/*
 * Charges @bytes of kernel memory to the user, for as long as the handle owns its
 * object. This is for objects that do not charge for themselves.
 */
int rdmareg_call_charge(struct rdmareg_call *call, size_t bytes);
/* The callback with which an endpoint reports that it is ready. */
struct rdmareg_notify rdmareg_call_notify(struct rdmareg_call *call);

/*
 * As rdmareg_handle_get(), on the calling process's descriptor @fd, or on the call's
 * own for -1. It does not hold that file, because closing it must end a wait in accept.
 */
int rdmareg_call_get_from(struct rdmareg_call *call, int fd, u32 id,
			  unsigned int types, struct rdmareg_ref *ref);

/*
 * Copies @info to the buffer of a struct rdmareg_ioc_query. @min_size is the size that
 * @info's struct had in its first release, and so the smallest buffer allowed.
 */
int rdmareg_call_reply(struct rdmareg_call *call, const void *info, size_t size,
		       size_t min_size);

/* Returns NULL if the caller gave no IP address. */
static inline const struct sockaddr *
rdmareg_sockaddr(const struct rdmareg_sockaddr *addr)
{
	return addr->family == AF_UNSPEC ? NULL : (const struct sockaddr *)addr;
}

#endif
