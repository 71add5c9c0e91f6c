// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counts a ping's round trips and losses, and prints the summary. */
#include <inttypes.h>

#include "ping-tally.h"

_Static_assert(PING_MAX_TIMEOUT_MS / PING_MIN_INTERVAL_MS < TALLY_WINDOW,
	       "a request is answered or lost before its entry is reused");

static struct probe *probe_of(struct tally *tally, uint64_t sequence)
{
	return &tally->probes[sequence % TALLY_WINDOW];
}

static double in_ms(double ns)
{
	return ns / NSEC_PER_MSEC;
}

void tally_sent(struct tally *tally, int64_t now)
{
	if (!tally->sent)
		tally->began = now;
	*probe_of(tally, ++tally->sent) = (struct probe){ now, PROBE_WAITING };
}

void tally_error(struct tally *tally)
{
	probe_of(tally, tally->sent)->state = PROBE_LOST;
	tally->errors++;
}

/* Welford's method, which loses no precision over a long run. */
static void add_round_trip(struct tally *tally, int64_t time)
{
	double distance = (double)time - tally->mean;

	if (!tally->received++ || time < tally->min)
		tally->min = time;
	if (time > tally->max)
		tally->max = time;
	tally->mean += distance / (double)tally->received;
	tally->squares += distance * ((double)time - tally->mean);
}

void tally_reply(struct tally *tally, uint64_t sequence, bool intact,
		 const char *from)
{
	struct probe *probe = probe_of(tally, sequence);
	int64_t time = now_ns() - probe->sent_at;
	const char *remark = "";

	if (!sequence || sequence > tally->sent ||
	    tally->sent - sequence >= TALLY_WINDOW)
		return;

	if (!intact) {
		remark = " (corrupted)";
		tally->corrupted++;
	} else if (probe->state == PROBE_ANSWERED) {
		remark = " (duplicate)";
		tally->duplicates++;
	} else if (probe->state == PROBE_LOST || time > tally->timeout) {
		remark = " (late)";
	} else {
		probe->state = PROBE_ANSWERED;
		add_round_trip(tally, time);
	}
	printf("%s: seq=%" PRIu64 " time=%.3f ms%s\n", from, sequence,
	       in_ms((double)time), remark);
}

int64_t tally_expire(struct tally *tally)
{
	for (; tally->decided < tally->sent; tally->decided++) {
		struct probe *probe = probe_of(tally, tally->decided + 1);

		if (probe->state != PROBE_WAITING)
			continue;
		if (now_ns() < probe->sent_at + tally->timeout)
			return probe->sent_at + tally->timeout;
		probe->state = PROBE_LOST;
		printf("no reply: seq=%" PRIu64 "\n", tally->decided + 1);
	}
	return INT64_MAX;
}

/* By Newton's method; the command does not link libm. */
static double square_root(double value)
{
	double root = value + 1;

	for (int i = 0; i < 64; i++)
		root = (root + value / root) / 2;
	return root;
}

static void print_extra(uint64_t count, const char *what)
{
	if (count)
		printf("+%" PRIu64 " %s, ", count, what);
}

void tally_print(const struct tally *tally, const char *host)
{
	double lost = (double)(tally->sent - tally->received);

	printf("\n--- %s ping statistics ---\n", host);
	printf("%" PRIu64 " packets transmitted, %" PRIu64 " received, ",
	       tally->sent, tally->received);
	print_extra(tally->duplicates, "duplicates");
	print_extra(tally->corrupted, "corrupted");
	print_extra(tally->errors, "errors");
	printf("%g%% packet loss, time %" PRId64 "ms\n",
	       tally->sent ? 100 * lost / (double)tally->sent : 0,
	       tally->sent ? (now_ns() - tally->began) / NSEC_PER_MSEC : 0);
	if (tally->received)
		printf("rtt min/avg/max/mdev = %.3f/%.3f/%.3f/%.3f ms\n",
		       in_ms((double)tally->min), in_ms(tally->mean),
		       in_ms((double)tally->max),
		       in_ms(square_root(tally->squares /
					 (double)tally->received)));
}
