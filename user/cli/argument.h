/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The values of options and arguments. @what names one in messages, such as
 * "--count". A parser returns only for a good value: a malformed one exits with
 * EXIT_USAGE, and a host name that does not resolve with EXIT_FAILURE.
 */
#ifndef RDMAREG_CLI_ARGUMENT_H
#define RDMAREG_CLI_ARGUMENT_H

#include <netinet/in.h>
#include <stdint.h>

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

/* Decimal digits alone. */
uint64_t parse_count(const char *what, const char *text, uint64_t min,
		     uint64_t max);
/* Bytes. K to E and KiB to EiB are powers of 1024, KB to EB of 1000. */
uint64_t parse_size(const char *what, const char *text, uint64_t min,
		    uint64_t max);
/* Seconds, such as "2" or "0.25". The limits and the result are in ms. */
int parse_seconds(const char *what, const char *text, int min_ms, int max_ms);

/*
 * HOST, HOST:PORT, IPv6, [IPv6] or [IPv6]:PORT, where HOST is a name or an IPv4
 * address. Without a port it is @default_port; if that is negative, one must be
 * given. @family is AF_UNSPEC, or that of --source, which the host must share.
 */
struct host parse_host_port(const char *what, const char *text, int family,
			    int default_port);
/* The same with no port allowed, as --source takes it: the best address. */
union ip parse_host(const char *what, const char *text, int family);

unsigned int ip_port(const union ip *ip);
/* As sockaddr_text(). */
struct text ip_text(const union ip *ip);

#endif
