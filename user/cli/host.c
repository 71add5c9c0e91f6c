// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Parses and resolves host names and IP addresses. No state. */
#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "argument.h"
#include "host.h"

static bool is_ipv6(const char *name)
{
	char ip[NI_MAXHOST];
	struct in6_addr addr;

	snprintf(ip, sizeof(ip), "%.*s", (int)strcspn(name, "%"), name);
	return inet_pton(AF_INET6, ip, &addr) == 1;
}

/* Copies the host to @name. Returns the port's text, or NULL without one. */
static const char *split(const char *what, const char *text,
			 char name[NI_MAXHOST])
{
	bool bracketed = *text == '[';
	const char *start = text + bracketed;
	const char *end = strchrnul(start, bracketed ? ']' : ':');
	const char *rest = end + (bracketed && *end);
	bool ipv6 = bracketed;

	if (!bracketed && *end && strchr(end + 1, ':')) {
		end += strlen(end);
		rest = end;
		ipv6 = true;
	}
	if (end == start || end - start >= NI_MAXHOST)
		refuse_value(what, text, "a host name or an IP address");
	snprintf(name, NI_MAXHOST, "%.*s", (int)(end - start), start);
	if ((bracketed && !*end) || (*rest && *rest != ':') ||
	    (ipv6 && !is_ipv6(name)))
		refuse_value(what, text, "written as HOST:PORT or [IPv6]:PORT");
	return *rest ? rest + 1 : NULL;
}

static _Noreturn void unresolved(const char *name, const char *why)
{
	fputs("rdmareg: cannot use the host '", stderr);
	put_escaped(stderr, name);
	fprintf(stderr, "': %s\n", why);
	exit(EXIT_FAILURE);
}

/* Returns the index of the interface with that name or index, or 0. */
static unsigned int find_interface(const char *text)
{
	unsigned int index = if_nametoindex(text);
	char name[IF_NAMESIZE];

	if (index || text[strspn(text, "0123456789")] || strlen(text) > 9)
		return index;
	index = strtoul(text, NULL, 10);
	return if_indextoname(index, name) ? index : 0;
}

/*
 * Removes the zone from an IPv6 address, and returns its interface index or 0.
 * A URL may spell the percent sign as %25.
 */
static unsigned int take_zone(char *name)
{
	char *percent = strchr(name, '%');
	unsigned int zone;

	if (!percent || !is_ipv6(name))
		return 0;
	zone = find_interface(percent + 1);
	if (!zone && !strncmp(percent, "%25", 3))
		zone = find_interface(percent + 3);
	if (!zone)
		unresolved(name, "its zone is no interface here");
	*percent = '\0';
	return zone;
}

/* Converts an IPv4-mapped address to IPv4, as the module does. */
static union ip canonical(const struct addrinfo *found)
{
	union ip ip = {}, v4 = { .in.sin_family = AF_INET };

	memcpy(&ip, found->ai_addr, found->ai_addrlen);
	if (ip.sa.sa_family != AF_INET6 ||
	    !IN6_IS_ADDR_V4MAPPED(&ip.in6.sin6_addr))
		return ip;
	v4.in.sin_addr.s_addr = ip.in6.sin6_addr.s6_addr32[3];
	return v4;
}

static struct host resolve(char *name, int family, uint16_t port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	unsigned int zone = take_zone(name);
	struct host host = {};
	struct addrinfo *list;
	int err = getaddrinfo(name, NULL, &hints, &list);

	if (err)
		unresolved(name, err == EAI_SYSTEM ? strerror(errno) :
						     gai_strerror(err));
	for (const struct addrinfo *a = list; a && host.count < MAX_HOST_IPS;
	     a = a->ai_next) {
		union ip ip;

		if (a->ai_addrlen > sizeof(ip))
			continue;
		ip = canonical(a);
		if (family != AF_UNSPEC && ip.sa.sa_family != family)
			continue;
		if (ip.sa.sa_family == AF_INET) {
			if (zone)
				unresolved(name, "an IPv4 address has no zone");
			ip.in.sin_port = htons(port);
		} else {
			ip.in6.sin6_port = htons(port);
			ip.in6.sin6_scope_id = zone ?: ip.in6.sin6_scope_id;
		}
		host.ips[host.count++] = ip;
	}
	freeaddrinfo(list);
	if (!host.count)
		unresolved(name, family == AF_INET ?
					 "the source is IPv4, and it is not" :
					 "the source is IPv6, and it is not");
	return host;
}

struct host parse_host_port(const char *what, const char *text, int family,
			    int default_port)
{
	char name[NI_MAXHOST];
	const char *port = split(what, text, name);

	if (port)
		return resolve(name, family,
			       parse_count("the port", port, 0, UINT16_MAX));
	if (default_port < 0)
		refuse_value(what, text, "written as HOST:PORT or [IPv6]:PORT");
	return resolve(name, family, default_port);
}

union ip parse_host(const char *what, const char *text, int family)
{
	char name[NI_MAXHOST];

	if (split(what, text, name))
		refuse_value(what, text, "a host without a port");
	return resolve(name, family, 0).ips[0];
}

unsigned int ip_port(const union ip *ip)
{
	return ntohs(ip->sa.sa_family == AF_INET ? ip->in.sin_port :
						   ip->in6.sin6_port);
}

unsigned int ip_zone(const union ip *ip)
{
	return ip->sa.sa_family == AF_INET6 ? ip->in6.sin6_scope_id : 0;
}

bool ip_is_wildcard(const union ip *ip)
{
	if (ip->sa.sa_family == AF_INET)
		return ip->in.sin_addr.s_addr == htonl(INADDR_ANY);
	return IN6_IS_ADDR_UNSPECIFIED(&ip->in6.sin6_addr);
}

struct rdmareg_domain *ip_open_domain(const struct sockaddr *ip)
{
	const struct rdmareg_domain_attr attr = {
		.size = sizeof(attr),
		.ip = ip,
	};

	return rdmareg_domain_open_attr(&attr);
}

static bool is_on_rdma_device(const struct ifaddrs *ifa)
{
	struct rdmareg_domain *domain;

	if (!(ifa->ifa_flags & IFF_UP) || (ifa->ifa_flags & IFF_LOOPBACK))
		return false;
	domain = ip_open_domain(ifa->ifa_addr);
	rdmareg_domain_close(domain);
	return !!domain;
}

union ip ip_to_reach(const struct rdmareg_sockaddr *listener)
{
	struct ifaddrs *list;
	union ip ip, found;

	memcpy(&ip, listener, sizeof(ip));
	if (!ip_is_wildcard(&ip) || getifaddrs(&list))
		return ip;
	for (const struct ifaddrs *ifa = list; ifa; ifa = ifa->ifa_next) {
		if (!ifa->ifa_addr ||
		    ifa->ifa_addr->sa_family != ip.sa.sa_family ||
		    !is_on_rdma_device(ifa))
			continue;
		if (ip.sa.sa_family == AF_INET) {
			memcpy(&found, ifa->ifa_addr, sizeof(found.in));
			ip.in.sin_addr = found.in.sin_addr;
		} else {
			memcpy(&found, ifa->ifa_addr, sizeof(found.in6));
			ip.in6.sin6_addr = found.in6.sin6_addr;
			ip.in6.sin6_scope_id = found.in6.sin6_scope_id;
		}
		/* A link-local address is the last resort. */
		if (!ip_zone(&ip))
			break;
	}
	freeifaddrs(list);
	return ip;
}

union ip ip_of_device(const union ip *source, const union ip *peer)
{
	union ip ip = source->sa.sa_family == AF_UNSPEC ? *peer : *source;

	if (ip.sa.sa_family == AF_INET6 && !ip_zone(&ip))
		ip.in6.sin6_scope_id = ip_zone(peer);
	return ip;
}

struct text ip_text(const union ip *ip)
{
	struct rdmareg_sockaddr addr = {};

	_Static_assert(sizeof(*ip) <= sizeof(addr), "it holds either family");
	memcpy(&addr, ip, sizeof(*ip));
	return sockaddr_text(&addr);
}
