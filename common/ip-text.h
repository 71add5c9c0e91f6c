/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Formats an IP address and port, for both the library and the command. */
#ifndef RDMAREG_COMMON_IP_TEXT_H
#define RDMAREG_COMMON_IP_TEXT_H

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/*
 * As if_indextoname(), but also fails for a name that is not safe to print in a
 * terminal, a shell command or a URL.
 */
static inline bool rdmareg_interface_name(unsigned int index,
					  char name[IF_NAMESIZE])
{
	static const char safe[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._";

	return if_indextoname(index, name) && !name[strspn(name, safe)];
}

/* Writes a zone as "%eth0", or as its index if it has no safe name. */
static inline void rdmareg_zone_text(uint32_t zone, char *text, size_t size)
{
	char name[IF_NAMESIZE];
	int saved = errno;

	if (rdmareg_interface_name(zone, name))
		snprintf(text, size, "%%%s", name);
	else
		snprintf(text, size, "%%%u", zone);
	errno = saved;
}

/*
 * Writes "192.0.2.1:80", "[2001:db8::1]:80" or "[fe80::1%eth0]:80". A port of 0
 * is left out. @addr is any kind of sockaddr; for other families, @text is not
 * changed.
 */
static inline void rdmareg_ip_text(const void *addr, char *text, size_t size)
{
	char ip[INET6_ADDRSTRLEN + IF_NAMESIZE];
	struct sockaddr_in6 in6;
	struct sockaddr_in in;
	sa_family_t family;
	unsigned int port;

	memcpy(&family, addr, sizeof(family));
	if (family == AF_INET) {
		memcpy(&in, addr, sizeof(in));
		inet_ntop(AF_INET, &in.sin_addr, ip, sizeof(ip));
		port = ntohs(in.sin_port);
	} else if (family == AF_INET6) {
		memcpy(&in6, addr, sizeof(in6));
		inet_ntop(AF_INET6, &in6.sin6_addr, ip, sizeof(ip));
		if (in6.sin6_scope_id)
			rdmareg_zone_text(in6.sin6_scope_id, ip + strlen(ip),
					  sizeof(ip) - strlen(ip));
		port = ntohs(in6.sin6_port);
	} else {
		return;
	}

	if (!port)
		snprintf(text, size, "%s", ip);
	else if (family == AF_INET)
		snprintf(text, size, "%s:%u", ip, port);
	else
		snprintf(text, size, "[%s]:%u", ip, port);
}

#endif
