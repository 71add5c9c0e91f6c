// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Converting between socket addresses and struct rdmareg_ip. */
#include "../base/error.h"
#include "ip.h"

int rdmareg_ip_read(struct rdmareg_ip *ip, const struct sockaddr *addr,
		    struct rdmareg_error *err)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)addr;
	const struct sockaddr_in *in = (const struct sockaddr_in *)addr;

	switch (addr->sa_family) {
	case AF_INET:
		ipv6_addr_set_v4mapped(in->sin_addr.s_addr, &ip->addr);
		ip->zone = 0;
		ip->port = in->sin_port;
		return 0;
	case AF_INET6:
		ip->addr = in6->sin6_addr;
		ip->zone = in6->sin6_scope_id;
		ip->port = in6->sin6_port;
		return 0;
	default:
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_FAMILY,
					  addr->sa_family);
	}
}

int rdmareg_ip_read_ends(struct rdmareg_ip *dst, struct rdmareg_ip *src,
			 const struct sockaddr *dst_addr,
			 const struct sockaddr *src_addr,
			 struct rdmareg_error *err)
{
	int ret;

	if (!dst_addr || dst_addr->sa_family == AF_UNSPEC)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_DESTINATION);
	ret = rdmareg_ip_read(dst, dst_addr, err);
	if (ret)
		return ret;
	if (rdmareg_ip_is_any(&dst->addr))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_DESTINATION);
	*src = (struct rdmareg_ip){ .zone = dst->zone };
	if (!src_addr || src_addr->sa_family == AF_UNSPEC)
		return 0;

	ret = rdmareg_ip_read(src, src_addr, err);
	if (ret)
		return ret;
	/* As on a socket, the source :: is allowed with an IPv4-mapped destination. */
	if (ipv6_addr_v4mapped(&src->addr) != ipv6_addr_v4mapped(&dst->addr) &&
	    !(ipv6_addr_any(&src->addr) && dst_addr->sa_family == AF_INET6))
		return rdmareg_fail(err, RDMAREG_CAUSE_MIXED_FAMILIES);
	if (src->zone && dst->zone && src->zone != dst->zone)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_MIXED_ZONES,
					  src->zone, dst->zone);
	dst->zone = dst->zone ?: src->zone;
	src->zone = dst->zone;
	return 0;
}

struct sockaddr *rdmareg_ip_write(union rdmareg_ip_sockaddr *addr,
				  const struct rdmareg_ip *ip)
{
	memset(addr, 0, sizeof(*addr));
	if (ipv6_addr_v4mapped(&ip->addr)) {
		addr->in.sin_family = AF_INET;
		addr->in.sin_addr.s_addr = ip->addr.s6_addr32[3];
		addr->in.sin_port = ip->port;
	} else {
		addr->in6.sin6_family = AF_INET6;
		addr->in6.sin6_addr = ip->addr;
		addr->in6.sin6_port = ip->port;
		if (rdmareg_ip_needs_zone(&ip->addr))
			addr->in6.sin6_scope_id = ip->zone;
	}
	return &addr->sa;
}
