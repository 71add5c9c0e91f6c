// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Domains. Each has its own file descriptor, so that it can be polled alone. A
 * domain is reference counted; ready.c owns its table of endpoints.
 */
#include <stdlib.h>
#include <string.h>

#include "objects.h"

static int create(struct rdmareg_domain *domain,
		  const struct rdmareg_domain_attr *attr)
{
	struct rdmareg_ioc_domain_create cmd = {};
	struct rdmareg_device_info info = {};
	int ret;

	if (attr->device) {
		size_t len = strnlen(attr->device, sizeof(cmd.device));

		/* The ioctl would take an empty name for "any device". */
		if (!len || len == sizeof(cmd.device))
			return rr_fail(RDMAREG_CAUSE_UNKNOWN_DEVICE, 0, 0);
		memcpy(cmd.device, attr->device, len);
	}
	ret = rr_copy_sockaddr(&cmd.ip, attr->ip);
	if (ret)
		return ret;

	domain->fd = rr_open();
	if (domain->fd < 0)
		return domain->fd;
	ret = rr_ioctl(domain->fd, RDMAREG_IOC_DOMAIN_CREATE, &cmd.hdr,
		       sizeof(cmd));
	if (!ret)
		ret = rr_query(domain->fd, RDMAREG_IOC_QUERY_DEVICE,
			       cmd.out_handle, &info, sizeof(info));
	if (ret) {
		rr_close(domain->fd, cmd.out_handle);
		return ret;
	}

	atomic_init(&domain->refs, 1);
	pthread_mutex_init(&domain->endpoints_lock, NULL);
	domain->handle = cmd.out_handle;
	domain->device = rr_escape(info.name);
	return 0;
}

struct rdmareg_domain *
rdmareg_domain_open_attr(const struct rdmareg_domain_attr *attr)
{
	struct rdmareg_domain *domain = calloc(1, sizeof(*domain));
	struct rdmareg_domain_attr copy = {};
	struct rr_text ip = {};

	if (!domain)
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	else if (!attr)
		rr_missing("attr");
	else if (!rr_copy_attr(&copy, sizeof(copy), attr, 0) &&
		 !create(domain, &copy))
		return domain;

	free(domain);
	if (copy.ip)
		ip = rr_sockaddr_text(copy.ip);
	rr_cannot("open a domain%s%s%s%s", copy.device ? " on " : "",
		  rr_escape(copy.device ?: "").s, copy.ip ? " for " : "", ip.s);
	return NULL;
}

struct rdmareg_domain *rdmareg_domain_open(const char *device)
{
	struct rdmareg_domain_attr attr = { .size = sizeof(attr),
					    .device = device };

	return rdmareg_domain_open_attr(&attr);
}

struct rdmareg_domain *rdmareg_domain_get(struct rdmareg_domain *domain)
{
	if (!domain) {
		rr_missing("domain");
		rr_cannot("hold a domain");
		return NULL;
	}
	rr_ref(&domain->refs);
	return domain;
}

void rdmareg_domain_close(struct rdmareg_domain *domain)
{
	if (!domain || !rr_unref(&domain->refs))
		return;
	rr_close(domain->fd, domain->handle);
	free(domain);
}

void *rr_domain_create_object(struct rdmareg_domain *domain, size_t object_size,
			      unsigned long request, struct rdmareg_ioc *hdr,
			      uint32_t size)
{
	void *object;

	if (!domain) {
		rr_missing("domain");
		return NULL;
	}
	object = malloc(object_size);
	if (!object) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		return NULL;
	}
	hdr->handle = domain->handle;
	if (rr_ioctl(domain->fd, request, hdr, size)) {
		free(object);
		return NULL;
	}
	return object;
}

int rdmareg_domain_revoke(struct rdmareg_domain *domain)
{
	if (!domain)
		rr_missing("domain");
	else if (!rr_command(domain->fd, RDMAREG_IOC_REVOKE, domain->handle))
		return 0;
	return rr_cannot("revoke a domain on %s", rr_device(domain));
}

int rdmareg_domain_query_device(struct rdmareg_domain *domain,
				struct rdmareg_device_info *info, size_t size)
{
	if (!domain)
		rr_missing("domain");
	else if (!rr_query(domain->fd, RDMAREG_IOC_QUERY_DEVICE, domain->handle,
			   info, size))
		return 0;
	return rr_cannot("query %s", rr_device(domain));
}

int rdmareg_domain_fd(const struct rdmareg_domain *domain)
{
	if (domain)
		return domain->fd;
	rr_missing("domain");
	return rr_cannot("get a domain's descriptor");
}
