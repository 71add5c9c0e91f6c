// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "argument.h"
#include "command.h"

static _Noreturn __attribute__((format(printf, 3, 4))) void
refuse(const char *what, const char *text, const char *format, ...)
{
	char rule[128], line[256];
	va_list args;

	va_start(args, format);
	vsnprintf(rule, sizeof(rule), format, args);
	va_end(args);
	snprintf(line, sizeof(line), "%s must be %s, not", what, rule);
	usage_error(line, text);
}

/* Unlike strtoull() it takes no sign or space. NULL: no digit, or too many. */
static const char *scan_digits(const char *text, uint64_t *value)
{
	if (!isdigit((unsigned char)*text))
		return NULL;
	for (*value = 0; isdigit((unsigned char)*text); text++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, *text - '0', value))
			return NULL;
	return text;
}

uint64_t parse_count(const char *what, const char *text, uint64_t min,
		     uint64_t max)
{
	uint64_t value = 0;
	const char *end = scan_digits(text, &value);

	if (!end || *end || value < min || value > max)
		refuse(what, text, "a number from %" PRIu64 " to %" PRIu64, min,
		       max);
	return value;
}

/* Returns 0 for an unknown unit. */
static uint64_t unit_bytes(const char *unit)
{
	static const char prefixes[] = "KMGTPE";
	const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
	uint64_t bytes = 1, base;

	if (!*unit || !strcasecmp(unit, "B"))
		return 1;
	if (!prefix)
		return 0;
	if (!unit[1] || !strcasecmp(unit + 1, "iB"))
		base = 1024;
	else if (!strcasecmp(unit + 1, "B"))
		base = 1000;
	else
		return 0;
	for (const char *p = prefixes; p <= prefix; p++)
		bytes *= base;
	return bytes;
}

uint64_t parse_size(const char *what, const char *text, uint64_t min,
		    uint64_t max)
{
	uint64_t value = 0;
	const char *unit = scan_digits(text, &value);

	if (unit ? !unit_bytes(unit) : !isdigit((unsigned char)*text))
		refuse(what, text, "a size such as 512, 4K or 1MiB");
	if (!unit || __builtin_mul_overflow(value, unit_bytes(unit), &value) ||
	    value < min || value > max)
		refuse(what, text, "from %" PRIu64 " to %" PRIu64 " bytes", min,
		       max);
	return value;
}

int parse_seconds(const char *what, const char *text, int min_ms, int max_ms)
{
	uint64_t seconds = 0;
	const char *end = *text == '.' ? text : scan_digits(text, &seconds);
	int64_t ms = seconds > INT32_MAX ? INT64_MIN : (int64_t)seconds * 1000;

	if (end && *end == '.' && end[1]) {
		end++;
		for (int64_t unit = 100; isdigit((unsigned char)*end);
		     unit /= 10)
			ms += (*end++ - '0') * unit;
	}
	if (!end || *end || ms < min_ms || ms > max_ms)
		refuse(what, text, "from %.10g to %.10g seconds",
		       min_ms / 1000.0, max_ms / 1000.0);
	return (int)ms;
}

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
		refuse(what, text, "a host name or an IP address");
	snprintf(name, NI_MAXHOST, "%.*s", (int)(end - start), start);
	if ((bracketed && !*end) || (*rest && *rest != ':') ||
	    (ipv6 && !is_ipv6(name)))
		refuse(what, text, "written as HOST:PORT or [IPv6]:PORT");
	return *rest ? rest + 1 : NULL;
}

static _Noreturn void unresolved(const char *name, const char *why)
{
	fputs("rdmareg: cannot use the host '", stderr);
	put_escaped(stderr, name);
	fprintf(stderr, "': %s\n", why);
	exit(EXIT_FAILURE);
}

static struct host resolve(const char *name, int family, uint16_t port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct host host = {};
	struct addrinfo *list;
	int err = getaddrinfo(name, NULL, &hints, &list);

	if (err)
		unresolved(name, err == EAI_SYSTEM ? strerror(errno) :
						     gai_strerror(err));
	for (const struct addrinfo *a = list; a && host.count < MAX_HOST_IPS;
	     a = a->ai_next) {
		union ip *ip = &host.ips[host.count];

		if (a->ai_addrlen > sizeof(*ip) ||
		    (family != AF_UNSPEC && a->ai_family != family))
			continue;
		memcpy(ip, a->ai_addr, a->ai_addrlen);
		if (a->ai_family == AF_INET)
			ip->in.sin_port = htons(port);
		else
			ip->in6.sin6_port = htons(port);
		host.count++;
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
		refuse(what, text, "written as HOST:PORT or [IPv6]:PORT");
	return resolve(name, family, default_port);
}

union ip parse_host(const char *what, const char *text, int family)
{
	char name[NI_MAXHOST];

	if (split(what, text, name))
		refuse(what, text, "a host without a port");
	return resolve(name, family, 0).ips[0];
}

unsigned int ip_port(const union ip *ip)
{
	return ntohs(ip->sa.sa_family == AF_INET ? ip->in.sin_port :
						   ip->in6.sin6_port);
}

struct text ip_text(const union ip *ip)
{
	struct rdmareg_sockaddr addr = {};

	_Static_assert(sizeof(*ip) <= sizeof(addr), "it holds either family");
	memcpy(&addr, ip, sizeof(*ip));
	return sockaddr_text(&addr);
}
