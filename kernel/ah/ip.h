/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every IP address that a caller gives is read through these functions. */
#ifndef RDMAREG_AH_IP_H
#define RDMAREG_AH_IP_H

#include <linux/in.h>
#include <linux/rdmareg.h>
#include <net/ipv6.h>

/* An IP address and port, in one form for IPv4, IPv4-mapped and IPv6 addresses. */
struct rdmareg_ip {
	struct in6_addr addr; /* IPv4 is mapped, as in a RoCE v2 GID */
	u32 zone; /* IPv6 scope ID: the only interface to use, or 0 */
	__be16 port;
};

union rdmareg_ip_sockaddr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

static inline bool rdmareg_ip_is_any(const struct in6_addr *addr)
{
	return ipv6_addr_any(addr) ||
	       (ipv6_addr_v4mapped(addr) && !addr->s6_addr32[3]);
}

static inline bool rdmareg_ip_is_loopback(const struct in6_addr *addr)
{
	return ipv6_addr_loopback(addr) || ipv6_addr_v4mapped_loopback(addr);
}

/* Whether @addr has link scope, so that it names a different host on each link. */
static inline bool rdmareg_ip_needs_zone(const struct in6_addr *addr)
{
	return __ipv6_addr_needs_scope_id(__ipv6_addr_type(addr));
}

/* Refuses any family but AF_INET and AF_INET6. */
int rdmareg_ip_read(struct rdmareg_ip *ip, const struct sockaddr *addr,
		    struct rdmareg_error *err);
/*
 * Reads a destination and a source, and refuses mixed families or zones. A NULL source
 * becomes the wildcard address. If either has a zone, both get that zone.
 */
int rdmareg_ip_read_ends(struct rdmareg_ip *dst, struct rdmareg_ip *src,
			 const struct sockaddr *dst_addr,
			 const struct sockaddr *src_addr,
			 struct rdmareg_error *err);
/* Fills and returns @addr. The zone is written only if the IP address needs one. */
struct sockaddr *rdmareg_ip_write(union rdmareg_ip_sockaddr *addr,
				  const struct rdmareg_ip *ip);

#endif
