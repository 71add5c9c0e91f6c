// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Helpers for both ends of a ping. No state. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

#include "ping-shared.h"

_Static_assert(sizeof(struct ping_hello) == 20, "it has no padding");
_Static_assert(sizeof(struct ping_datagram) == PING_MAX_SIZE, "nor has this");

struct ping_header ping_header(enum ping_type type)
{
	return (struct ping_header){
		.magic = { 'R', 'R', 'P', 'G' },
		.version = 1,
		.type = type,
	};
}

bool ping_header_is(const struct ping_header *header, enum ping_type type)
{
	struct ping_header wanted = ping_header(type);

	return !memcmp(header, &wanted, sizeof(wanted));
}

struct text ping_gid_text(const uint8_t gid[16])
{
	struct in6_addr ip;
	struct text out;

	memcpy(&ip, gid, sizeof(ip));
	if (!IN6_IS_ADDR_V4MAPPED(&ip))
		return gid_text(gid);
	inet_ntop(AF_INET, &ip.s6_addr32[3], out.s, sizeof(out.s));
	return out;
}

/*
 * A signal handler would interrupt a blocking send, which shuts the dgram down.
 */
int ping_catch_signals(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0) {
		perror("rdmareg: cannot wait for signals");
		exit(PING_EXIT_ERROR);
	}
	return fd;
}

int ping_fail(void)
{
	complain(rdmareg_last_error());
	return PING_EXIT_ERROR;
}
