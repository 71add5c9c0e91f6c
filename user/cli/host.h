/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Hosts and their IP addresses. The parsers behave like those of argument.h,
 * and also exit with EXIT_FAILURE for a name that does not resolve.
 */
#ifndef RDMAREG_CLI_HOST_H
#define RDMAREG_CLI_HOST_H

#include <netinet/in.h>
#include <stdbool.h>

#include "text.h"

union ip {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

#define MAX_HOST_IPS 8

/* A host's addresses, best first. There is at least one. */
struct host {
	unsigned int count;
	union ip ips[MAX_HOST_IPS];
};

/*
 * HOST, HOST:PORT, IPv6, [IPv6] or [IPv6]:PORT, where HOST is a name or an IPv4
 * address. Without a port it is @default_port; if that is negative, one must be
 * given. @family is AF_UNSPEC, or that of --source, which the host must share.
 * IPv6 may end in %ZONE, and an IPv4-mapped address becomes IPv4.
 */
struct host parse_host_port(const char *what, const char *text, int family,
			    int default_port);
/*
 * As parse_host_port(), but allows no port, and returns only the best address.
 */
union ip parse_host(const char *what, const char *text, int family);

unsigned int ip_port(const union ip *ip);
/* The interface index of an IPv6 address's zone, or 0. */
unsigned int ip_zone(const union ip *ip);
bool ip_is_wildcard(const union ip *ip);
/*
 * Returns an address at which peers can reach @listener. A wildcard is replaced
 * by the address of an RDMA device, if a device has one in that family.
 */
union ip ip_to_reach(const struct rdmareg_sockaddr *listener);
/*
 * The address that selects the device for reaching @peer. @source may be
 * AF_UNSPEC.
 */
union ip ip_of_device(const union ip *source, const union ip *peer);
/* Opens a domain on the device that has or reaches @ip. */
struct rdmareg_domain *ip_open_domain(const struct sockaddr *ip);
/* As sockaddr_text(). */
struct text ip_text(const union ip *ip);

#endif
