// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The IP addresses of an rdma_cm id. */
#include <linux/in.h>
#include <net/ipv6.h>

#include "../core/error.h"
#include "../core/route.h"
#include "cm.h"

bool rdmareg_ip_is_any(const struct sockaddr *addr)
{
	const union rdmareg_ip *ip = (const union rdmareg_ip *)addr;

	if (addr->sa_family == AF_INET)
		return ipv4_is_zeronet(ip->in.sin_addr.s_addr);
	return ipv6_addr_any(&ip->in6.sin6_addr);
}

bool rdmareg_ip_is_loopback(const struct sockaddr *addr)
{
	const union rdmareg_ip *ip = (const union rdmareg_ip *)addr;

	if (addr->sa_family == AF_INET)
		return ipv4_is_loopback(ip->in.sin_addr.s_addr);
	return ipv6_addr_loopback(&ip->in6.sin6_addr);
}

u16 rdmareg_ip_port(const struct sockaddr *addr)
{
	const union rdmareg_ip *ip = (const union rdmareg_ip *)addr;

	return ntohs(addr->sa_family == AF_INET ? ip->in.sin_port :
						  ip->in6.sin6_port);
}

static bool is_local(struct net *net, const struct sockaddr *addr)
{
	struct rdma_dev_addr link = { .net = net };

	return rdmareg_ip_is_any(addr) || !rdma_translate_ip(addr, &link);
}

/* The current task's capabilities decide about a low port. */
int rdmareg_cm_bind(struct rdma_cm_id *id, const struct sockaddr *addr,
		    struct rdmareg_error *err)
{
	u16 port = rdmareg_ip_port(addr);
	union rdmareg_ip ip = {};
	int ret;

	/* rdma_cm takes this for the wildcard, and would admit any peer. */
	if (rdmareg_ip_is_loopback(addr))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);

	memcpy(&ip, addr, rdma_addr_size(addr));
	ret = rdma_bind_addr(id, &ip.sa);
	switch (ret) {
	case 0:
		return 0;
	case -EACCES:
		return rdmareg_fail_value(err, RDMAREG_CAUSE_LOW_PORT, port);
	case -EADDRNOTAVAIL:
		/* It also says this when one of two rivals is a wildcard. */
		if (!is_local(id->route.addr.dev_addr.net, addr))
			return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
		fallthrough;
	case -EADDRINUSE:
		return rdmareg_fail_value(err, RDMAREG_CAUSE_PORT_IN_USE, port);
	case -ENODEV:
	case -EINVAL: /* link-local, with no scope */
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
	default:
		return rdmareg_fail_device(err, ret);
	}
}

static void export(struct rdmareg_sockaddr *to,
		   const struct sockaddr_storage *from)
{
	size_t size = rdma_addr_size((const struct sockaddr *)from);

	memset(to, 0, sizeof(*to));
	if (size <= sizeof(*to))
		memcpy(to, from, size);
}

void rdmareg_cm_local(const struct rdma_cm_id *id,
		      struct rdmareg_sockaddr *addr)
{
	export(addr, &id->route.addr.src_addr);
}

void rdmareg_cm_peer(const struct rdma_cm_id *id, struct rdmareg_sockaddr *addr)
{
	export(addr, &id->route.addr.dst_addr);
}
