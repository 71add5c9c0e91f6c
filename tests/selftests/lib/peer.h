/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_PEER_H
#define SELFTESTS_PEER_H

/*
 * The peer that shares no code with rdmareg: a process that runs
 * tests/interop/peer.c, whose first comment lists its commands.
 */
#include <stdio.h>
#include <sys/types.h>

#include "pair.h"

/* How the answer starts when a request ended with IBV_WC_REM_ACCESS_ERR. */
#define REFUSED "failed 10 "
/* The size of the peer's registered memory. */
#define PEER_MEMORY 65536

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
/* Makes the peer listen, and connects @domain to it. NULL means failure. */
struct rdmareg_conn *peer_connect(struct peer *peer,
				  struct rdmareg_domain *domain, int family);

/* Sends a command, and does not wait for the answer. */
void peer_tell(struct peer *peer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Reads an answer, which must begin with @start. */
bool peer_answers(struct peer *peer, const char *start);
/* Sends a command, and expects "ok". */
bool peer_does(struct peer *peer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Formats bytes for a command. The text is valid until the next call. */
const char *peer_hex(const uint8_t *bytes, size_t length);
/* Each of these consumes the next word of the last answer. */
uint64_t answered_number(struct peer *peer);
void answered_bytes(struct peer *peer, uint8_t *buf, size_t length);
bool answer_matches(struct peer *peer, const void *bytes, size_t length);
/* Whether the peer's memory starts with these bytes. */
bool peer_holds(struct peer *peer, const void *bytes, size_t length);

/*
 * A peer that uses the keys of a domain. The peer is started and connected
 * when it is first needed, and again after each refused access.
 */
struct peer_session {
	/* The test sets these two. */
	struct rdmareg_domain *domain;
	struct key arena; /* outside the key, no byte of this may change */

	struct rdmareg_conn *conn;
	struct peer peer;
};

/* The peer reads the whole key, of up to PEER_MEMORY, and inverts each byte. */
bool session_reaches(struct peer_session *session, struct key key);
/* A write and a read are refused, and no byte moves. */
bool session_is_refused(struct peer_session *session, struct key key);
void session_end(struct peer_session *session);

#endif
