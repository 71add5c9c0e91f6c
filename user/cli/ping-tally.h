/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The outcome of each request of a ping. Times are in nanoseconds. */
#ifndef RDMAREG_CLI_PING_TALLY_H
#define RDMAREG_CLI_PING_TALLY_H

#include "ping-shared.h"

/* More requests than can be waiting for replies at once. */
#define TALLY_WINDOW 65536

enum probe_state {
	PROBE_WAITING,
	PROBE_ANSWERED,
	PROBE_LOST,
};

struct probe {
	int64_t sent_at;
	enum probe_state state;
};

/* Zero it and set the timeout. Requests are numbered from 1. */
struct tally {
	int64_t timeout;
	/* requests up to "decided" are answered or lost */
	uint64_t sent, decided;
	uint64_t received, duplicates, corrupted, errors;
	int64_t began, min, max;
	double mean, squares; /* squares: the sum of squared deviations */
	struct probe probes[TALLY_WINDOW];
};

/*
 * Call tally_sent() for each request, then tally_error() if sending it failed.
 */
void tally_sent(struct tally *tally, int64_t now);
void tally_error(struct tally *tally);
/*
 * Counts a reply, and prints a line that starts with @from. A reply to an
 * unknown request is ignored.
 */
void tally_reply(struct tally *tally, uint64_t sequence, bool intact,
		 const char *from);
/*
 * Reports the requests that have timed out. Returns the time at which the next
 * one will, or INT64_MAX.
 */
int64_t tally_expire(struct tally *tally);
void tally_print(const struct tally *tally, const char *host);

#endif
