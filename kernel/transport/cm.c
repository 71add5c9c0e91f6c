// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The IP addresses of an rdma_cm id. */
#include "../base/domain.h"
#include "../base/error.h"
#include "../ah/hop.h"
#include "../ah/link.h"
#include "cm.h"

/* The current task's capabilities decide about a low port. */
static int bind(struct rdma_cm_id *id, const struct rdmareg_ip *ip,
		struct rdmareg_error *err)
{
	struct rdma_dev_addr *link = &id->route.addr.dev_addr;
	union rdmareg_ip_sockaddr addr;
	u16 port = ntohs(ip->port);
	int ret;

	/*
	 * rdma_cm takes a loopback address for the wildcard, and would admit any
	 * peer. It does not check that an address is on the interface given.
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
	case -EADDRNOTAVAIL: /* when one of two rivals is a wildcard */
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

	/* rdma_cm cannot keep a wildcard to one interface. */
	if (ip.zone && rdmareg_ip_is_any(&ip.addr))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_ZONE, ip.zone);
	if (!ip.zone && rdmareg_ip_needs_zone(&ip.addr)) {
		ret = rdmareg_link_find(net, NULL, &ip);
		if (ret < 0)
			return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_ZONE);
		ip.zone = ret;
	}
	return rdmareg_zone_check(net, ip.zone, err) ?: bind(id, &ip, err);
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
	/* Otherwise rdma_cm binds later, and can then share a port among peers. */
	if (given) {
		ret = bind(id, src, err);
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

/* A request's addresses come without a zone, but the id knows its interface. */
static void export(struct rdmareg_sockaddr *to, const struct rdma_cm_id *id,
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
	export(addr, id, &id->route.addr.src_addr);
}

void rdmareg_cm_peer(const struct rdma_cm_id *id, struct rdmareg_sockaddr *addr)
{
	export(addr, id, &id->route.addr.dst_addr);
}
