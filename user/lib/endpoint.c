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

	if (!domain) {
		rr_missing("domain");
		return NULL;
	}
	ep = calloc(1, sizeof(*ep));
	if (!ep) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		return NULL;
	}
	hdr->handle = domain->handle;
	if (rr_ioctl(domain->fd, request, hdr, size)) {
		free(ep);
		return NULL;
	}

	ep->domain = rdmareg_domain_get(domain);
	ep->handle = *out_handle;
	ep->is_dgram = request == RDMAREG_IOC_DGRAM_CREATE;
	ep->context = context;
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

int rr_endpoint_shutdown(struct rr_endpoint *ep)
{
	if (!ep)
		return rr_missing_endpoint();
	return rr_command(ep->domain->fd, RDMAREG_IOC_SHUTDOWN, ep->handle);
}

int rr_endpoint_query(struct rr_endpoint *ep,
		      struct rdmareg_endpoint_info *info, size_t size)
{
	if (!ep)
		return rr_missing_endpoint();
	return rr_query(ep->domain->fd, RDMAREG_IOC_QUERY_ENDPOINT, ep->handle,
			info, size);
}

int rr_endpoint_receive(struct rr_endpoint *ep, void *buf, size_t size,
			struct rdmareg_sender *sender, int timeout_ms)
{
	struct rdmareg_ioc_receive cmd = {
		.hdr.flags = sender ? RDMAREG_RECEIVE_IMMEDIATE : 0,
		.data = (uintptr_t)buf,
		.length = size < UINT32_MAX ? size : UINT32_MAX,
		.timeout_ms = timeout_ms,
	};
	int ret;

	if (!ep)
		return rr_missing_endpoint();
	if (!buf && size)
		return rr_missing("buf");

	cmd.hdr.handle = ep->handle;
	ret = rr_ioctl(ep->domain->fd, RDMAREG_IOC_RECEIVE, &cmd.hdr,
		       sizeof(cmd));
	if (ret)
		return ret;
	if (sender)
		*sender = cmd.out_sender;
	return (int)cmd.out_length;
}
