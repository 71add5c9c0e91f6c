/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_PEER_H
#define SELFTESTS_PEER_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* IBV_WC_REM_ACCESS_ERR */
#define REFUSED "failed 10 "

/* A running tests/interop/peer.c. */
struct peer {
	pid_t pid;
	FILE *commands;
	FILE *answers;
	char *line;
	size_t line_size;
	char *unread; /* the rest of the last answer */
};

void peer_start(struct peer *peer, int family);
bool peer_stop(struct peer *peer);
/* Ends a command, whose start may have been written to peer->commands. */
void peer_tell(struct peer *peer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
bool peer_answers(struct peer *peer, const char *start);
/* Tells it, and expects "ok". */
bool peer_does(struct peer *peer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
