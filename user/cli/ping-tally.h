/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What became of each request of a ping. Times are in ns. */
#ifndef RDMAREG_CLI_PING_TALLY_H
#define RDMAREG_CLI_PING_TALLY_H

#include "ping.h"

/* More than can be waiting for their replies. */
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

/* Starts zeroed, but for the timeout. Requests are numbered from 1. */
struct tally {
	int64_t timeout;
	uint64_t sent, settled; /* none up to "settled" is waiting */
	uint64_t received, duplicates, corrupted, errors;
	int64_t began, min, max;
	double mean, squares; /* the sum of squared deviations */
	struct probe probes[TALLY_WINDOW];
};

/* The next request leaves now, or cannot be sent. */
void tally_sent(struct tally *tally, int64_t now);
void tally_error(struct tally *tally);
/* Prints a line that starts with @from, unless there was no such request. */
void tally_reply(struct tally *tally, uint64_t sequence, bool intact,
		 const char *from);
/* Reports what has run out of time. Returns when the next will, or INT64_MAX. */
int64_t tally_expire(struct tally *tally);
void tally_print(const struct tally *tally, const char *host);

#endif
