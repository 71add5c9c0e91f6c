// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Addresses, which are the destinations of datagrams. Each struct
 * rdmareg_address has its own ioctl handle, but the module shares one address
 * handle (AH) among equal addresses. Only the reference count changes after
 * creation, so there is no lock.
 */
#include <arpa/inet.h>
#include <stdlib.h>

#include "objects.h"

/* @out_handle points into the ioctl struct that starts with @hdr. */
static struct rdmareg_address *create(struct rdmareg_domain *domain,
				      unsigned long request,
				      struct rdmareg_ioc *hdr, uint32_t size,
				      const uint32_t *out_handle)
{
	struct rdmareg_address *address;

	address = rr_domain_create_object(domain, sizeof(*address), request,
					  hdr, size);
	if (!address)
		return NULL;
	atomic_init(&address->refs, 1);
	address->handle = *out_handle;
	address->domain = rdmareg_domain_get(domain);
	return address;
}

static struct rr_text gid_text(const uint8_t *gid)
{
	struct rr_text out = { "a GID" };

	if (gid)
		inet_ntop(AF_INET6, gid, out.s, sizeof(out.s));
	return out;
}

struct rdmareg_address *
rdmareg_address_create(struct rdmareg_domain *domain,
		       const struct rdmareg_address_attr *attr, int timeout_ms)
{
	struct rdmareg_ioc_address_create cmd = { .timeout_ms = timeout_ms };
	struct rdmareg_address *address = NULL;

	if (attr) {
		cmd.attr = *attr;
		address = create(domain, RDMAREG_IOC_ADDRESS_CREATE, &cmd.hdr,
				 sizeof(cmd), &cmd.out_handle);
	} else {
		rr_missing("attr");
	}
	if (!address)
		rr_cannot("make an address for %s from GID index %u on %s",
			  gid_text(attr ? attr->dgid : NULL).s,
			  cmd.attr.sgid_index, rr_device(domain));
	return address;
}

struct rdmareg_address *
rdmareg_address_resolve(struct rdmareg_domain *domain,
			const struct sockaddr *dst,
			const struct rdmareg_resolve_attr *attr, int timeout_ms)
{
	struct rdmareg_ioc_address_resolve cmd = { .timeout_ms = timeout_ms };
	struct rdmareg_address *address = NULL;

	if (attr)
		cmd.attr = *attr;
	if (!dst)
		rr_missing("dst");
	else if (!rr_copy_sockaddr(&cmd.attr.dst, dst))
		address = create(domain, RDMAREG_IOC_ADDRESS_RESOLVE, &cmd.hdr,
				 sizeof(cmd), &cmd.out_handle);
	if (!address)
		rr_cannot("resolve %s on %s", rr_sockaddr_text(dst).s,
			  rr_device(domain));
	return address;
}

struct rdmareg_address *
rdmareg_address_reply(struct rdmareg_domain *domain,
		      const struct rdmareg_sender *sender, int timeout_ms)
{
	struct rdmareg_ioc_address_reply cmd = { .timeout_ms = timeout_ms };
	struct rdmareg_address *address = NULL;

	if (sender) {
		cmd.sender = *sender;
		address = create(domain, RDMAREG_IOC_ADDRESS_REPLY, &cmd.hdr,
				 sizeof(cmd), &cmd.out_handle);
	} else {
		rr_missing("sender");
	}
	if (!address)
		rr_cannot("make an address that answers %s on %s",
			  gid_text(sender ? sender->sgid : NULL).s,
			  rr_device(domain));
	return address;
}

static int cannot(const char *verb, const struct rdmareg_address *address)
{
	if (!address) {
		rr_missing("address");
		return rr_cannot("%s an address", verb);
	}
	return rr_cannot("%s an address on %s", verb,
			 rr_device(address->domain));
}

struct rdmareg_address *rdmareg_address_get(struct rdmareg_address *address)
{
	if (address)
		rr_ref(&address->refs);
	else
		cannot("hold", NULL);
	return address;
}

int rdmareg_address_put(struct rdmareg_address *address)
{
	struct rdmareg_error details;
	int ret;

	if (!address || !rr_unref(&address->refs))
		return 0;

	ret = rr_try_destroy(address->domain->fd, address->handle, &details);
	if (ret) {
		rr_fail_details(&details, -ret);
		cannot("release", address);
	}
	rdmareg_domain_close(address->domain);
	free(address);
	return ret;
}

int rdmareg_address_query(struct rdmareg_address *address,
			  struct rdmareg_address_info *info, size_t size)
{
	if (!address || rr_query(address->domain->fd, RDMAREG_IOC_QUERY_ADDRESS,
				 address->handle, info, size))
		return cannot("query", address);
	return 0;
}
