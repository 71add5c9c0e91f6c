// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Binding an rdma_cm id to IP addresses, and reading them back. No locks. */
#include "../base/domain.h"
#include "../base/error.h"
#include "../ah/hop.h"
#include "../ah/link.h"
#include "cm-addr.h"

/* rdma_cm checks the current task's capabilities before it binds a low port. */
static int cm_bind_ip(struct rdma_cm_id *id, const struct rdmareg_ip *ip,
		      struct rdmareg_error *err)
{
	struct rdma_dev_addr *link = &id->route.addr.dev_addr;
	union rdmareg_ip_sockaddr addr;
	u16 port = ntohs(ip->port);
	int ret;

	/*
	 * rdma_cm treats a loopback address as the wildcard, and so would admit any
	 * peer. Nor does it check that the address is on the given interface.
	 */
	if (!rdmareg_ip_is_any(&ip->addr) &&
	    (rdmareg_ip_is_loopback(&ip->addr) ||
	     !rdmareg_link_find(link->net, NULL, ip)))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);

	link->bound_dev_if = ip->zone;
	ret = rdma_bind_addr(id, rdmareg_ip_write(&addr, ip));
	switch (ret) {
	case 0:
		return 0;
	case -EACCES:
		return rdmareg_fail_value(err, RDMAREG_CAUSE_LOW_PORT, port);
	case -EADDRNOTAVAIL: /* the port is in use, and one binding is a wildcard */
	case -EADDRINUSE:
		return rdmareg_fail_value(err, RDMAREG_CAUSE_PORT_IN_USE, port);
	case -ENODEV:
	case -EINVAL: /* link-local, and on none of the device's interfaces */
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
	default:
		return rdmareg_fail_device(err, ret);
	}
}

int rdmareg_cm_bind(struct rdma_cm_id *id, const struct rdmareg_ip *local,
		    struct rdmareg_error *err)
{
	struct net *net = id->route.addr.dev_addr.net;
	struct rdmareg_ip ip = *local;
	int ret;

	/* rdma_cm cannot restrict a wildcard address to one interface. */
	if (ip.zone && rdmareg_ip_is_any(&ip.addr))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_ZONE, ip.zone);
	if (!ip.zone && rdmareg_ip_needs_zone(&ip.addr)) {
		ret = rdmareg_link_find(net, NULL, &ip);
		if (ret < 0)
			return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_ZONE);
		ip.zone = ret;
	}
	return rdmareg_zone_check(net, ip.zone, err) ?:
						       cm_bind_ip(id, &ip, err);
}

int rdmareg_cm_prepare(struct rdma_cm_id *id, struct rdmareg_domain *domain,
		       struct rdmareg_ip *dst, struct rdmareg_ip *src,
		       struct rdmareg_timeout *timeout,
		       struct rdmareg_error *err)
{
	struct rdma_dev_addr *link = &id->route.addr.dev_addr;
	bool given = src->port || !rdmareg_ip_is_any(&src->addr);
	struct rdmareg_hop hop;
	long left;
	int ret;

	ret = rdmareg_source_complete(src, link->net, domain->device, dst, err);
	if (ret)
		return ret;
	dst->zone = src->zone;
	link->bound_dev_if = src->zone;
	/*
	 * Bind only if the caller gave a source. Otherwise rdma_resolve_addr() binds,
	 * and can then share one port among connections to different peers.
	 */
	if (given) {
		ret = cm_bind_ip(id, src, err);
		if (ret)
			return ret;
		if (id->device != domain->device)
			return rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DEVICE);
	}

	left = min_t(long, rdmareg_timeout_left(timeout),
		     msecs_to_jiffies(RDMAREG_NEIGHBOUR_MS));
	ret = rdmareg_hop_await(&hop, domain, src, &dst->addr,
				jiffies_to_msecs(left), err);
	if (ret == -EHOSTUNREACH)
		return rdmareg_may_wait(timeout, err) ?: ret;
	return ret;
}

/* The addresses of a connection request have no zone, so use the id's interface. */
static void cm_copy_addr(struct rdmareg_sockaddr *to,
			 const struct rdma_cm_id *id,
			 const struct sockaddr_storage *from)
{
	size_t size = rdma_addr_size((const struct sockaddr *)from);
	struct sockaddr_in6 *in6 = (struct sockaddr_in6 *)to;

	memset(to, 0, sizeof(*to));
	if (size <= sizeof(*to))
		memcpy(to, from, size);
	if (to->family == AF_INET6 && !in6->sin6_scope_id &&
	    rdmareg_ip_needs_zone(&in6->sin6_addr))
		in6->sin6_scope_id = id->route.addr.dev_addr.bound_dev_if;
}

void rdmareg_cm_local(const struct rdma_cm_id *id,
		      struct rdmareg_sockaddr *addr)
{
	cm_copy_addr(addr, id, &id->route.addr.src_addr);
}

void rdmareg_cm_peer(const struct rdma_cm_id *id, struct rdmareg_sockaddr *addr)
{
	cm_copy_addr(addr, id, &id->route.addr.dst_addr);
}
