// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What conns and dgrams share: creation, destruction and the calls that are the
 * same for both. queue.c owns ep->lock and all that it guards.
 */
#include <assert.h>
#include <stdlib.h>

#include "endpoint.h"

static_assert(sizeof(struct rdmareg_conn) == sizeof(struct rr_endpoint),
	      "a conn is an endpoint and no more");
static_assert(sizeof(struct rdmareg_dgram) == sizeof(struct rr_endpoint),
	      "a dgram is an endpoint and no more");

int rr_endpoint_attr(struct rdmareg_endpoint_attr *copy,
		     const struct rdmareg_endpoint_attr *attr)
{
	return rr_copy_grown_attr(copy, sizeof(*copy),
				  offsetof(struct rdmareg_endpoint_attr,
					   context),
				  attr, 0);
}

void *rr_endpoint_create(struct rdmareg_domain *domain, unsigned long request,
			 struct rdmareg_ioc *hdr, uint32_t size,
			 const uint32_t *out_handle, void *context)
{
	struct rr_endpoint *ep;

	ep = rr_domain_create_object(domain, sizeof(*ep), request, hdr, size);
	if (!ep)
		return NULL;
	*ep = (struct rr_endpoint){
		.domain = rdmareg_domain_get(domain),
		.handle = *out_handle,
		.is_dgram = request == RDMAREG_IOC_DGRAM_CREATE,
		.context = context,
	};
	rr_queue_init(ep);
	rr_ready_add(ep);
	return ep;
}

void rr_endpoint_close(struct rr_endpoint *ep)
{
	struct rdmareg_error details;
	int saved = errno;

	if (!ep)
		return;
	rr_try_destroy(ep->domain->fd, ep->handle, &details);
	if (details.cause != RDMAREG_CAUSE_OTHER_PROCESS)
		rr_ready_remove(ep);
	rr_queue_destroy(ep);
	rdmareg_domain_close(ep->domain);
	free(ep);
	errno = saved;
}

int rr_endpoint_shutdown(struct rr_endpoint *ep, const char *kind)
{
	if (!ep)
		rr_missing_endpoint();
	else if (!rr_command(ep->domain->fd, RDMAREG_IOC_SHUTDOWN, ep->handle))
		return 0;
	return rr_cannot("shut down a %s on %s", kind, rr_device_of(ep));
}

int rr_endpoint_query(struct rr_endpoint *ep, const char *kind,
		      struct rdmareg_endpoint_info *info, size_t size)
{
	if (!ep)
		rr_missing_endpoint();
	else if (!rr_query(ep->domain->fd, RDMAREG_IOC_QUERY_ENDPOINT,
			   ep->handle, info, size))
		return 0;
	return rr_cannot("query a %s on %s", kind, rr_device_of(ep));
}

int rr_endpoint_submit(struct rr_endpoint *ep, const char *kind,
		       const struct rdmareg_op *ops, unsigned int count)
{
	unsigned int index;

	if (!rr_queue_submit(ep, ops, count))
		return 0;
	/* Index 0 may also mean that the whole batch is at fault, so omit it. */
	index = rdmareg_last_details()->index;
	if (index)
		return rr_cannot(
			"submit the operation at index %u of %u to a %s on %s",
			index, count, kind, rr_device_of(ep));
	return rr_cannot("submit %u operation%s to a %s on %s", count,
			 count == 1 ? "" : "s", kind, rr_device_of(ep));
}

int rr_endpoint_reap(struct rr_endpoint *ep, const char *kind,
		     struct rdmareg_completion *completions, unsigned int min,
		     unsigned int max, int timeout_ms)
{
	int ret = rr_queue_reap(ep, completions, min, max, timeout_ms);

	if (ret >= 0)
		return ret;
	return rr_cannot("reap %u to %u completions from a %s on %s", min, max,
			 kind, rr_device_of(ep));
}

int rr_endpoint_receive(struct rr_endpoint *ep, const char *kind, void *buf,
			size_t size, struct rdmareg_sender *sender,
			int timeout_ms)
{
	struct rdmareg_ioc_receive cmd = {
		.hdr.flags = sender ? RDMAREG_RECEIVE_IMMEDIATE : 0,
		.hdr.handle = ep ? ep->handle : 0,
		.data = (uintptr_t)buf,
		.length = size < UINT32_MAX ? size : UINT32_MAX,
		.timeout_ms = timeout_ms,
	};

	if (!ep) {
		rr_missing_endpoint();
	} else if (!buf && size) {
		rr_missing("buf");
	} else if (!rr_ioctl(ep->domain->fd, RDMAREG_IOC_RECEIVE, &cmd.hdr,
			     sizeof(cmd))) {
		if (sender)
			*sender = cmd.out_sender;
		return (int)cmd.out_length;
	}
	return rr_cannot("receive up to %zu bytes from a %s on %s", size, kind,
			 rr_device_of(ep));
}
