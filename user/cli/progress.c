// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The progress line of cp. Its state is global, and used by the main thread. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "progress.h"
#include "protocol.h"
#include "text.h"

#define WIDTH 60
#define REDRAW_SECONDS 0.2

static int64_t started;
static double next_redraw;
static volatile sig_atomic_t shown;

static double seconds_so_far(void)
{
	return (double)(now_ns() - started) / NSEC_PER_SEC;
}

static struct text size_text(double bytes)
{
	static const char *const units[] = { "B",   "KiB", "MiB", "GiB",
					     "TiB", "PiB", "EiB" };
	unsigned int unit = 0;
	struct text out;

	for (; bytes >= 1024 && unit < 6; unit++)
		bytes /= 1024;
	snprintf(out.s, sizeof(out.s), "%.*f %s", unit ? 1 : 0, bytes,
		 units[unit]);
	return out;
}

static struct text rate_text(uint64_t done, double seconds)
{
	return size_text(seconds > 0 ? (double)done / seconds : 0);
}

void progress_start(void)
{
	started = now_ns();
}

void progress_show(uint64_t done, uint64_t total)
{
	double seconds = seconds_so_far();
	char line[WIDTH + 1];

	if (seconds < next_redraw || !done)
		return;
	next_redraw = seconds + REDRAW_SECONDS;
	if (total == LENGTH_UNKNOWN)
		snprintf(line, sizeof(line), "%.12s, %.12s/s",
			 size_text((double)done).s, rate_text(done, seconds).s);
	else
		snprintf(line, sizeof(line), "%.12s of %.12s (%u%%), %.12s/s",
			 size_text((double)done).s, size_text((double)total).s,
			 (unsigned int)((double)done * 100 / (double)total),
			 rate_text(done, seconds).s);
	shown = 1;
	fprintf(stderr, "\r%-*s", WIDTH, line);
}

void progress_erase(void)
{
	char blank[WIDTH + 2];

	if (!shown)
		return;
	memset(blank, ' ', sizeof(blank));
	blank[0] = '\r';
	blank[WIDTH + 1] = '\r';
	shown = write(STDERR_FILENO, blank, sizeof(blank)) < 0;
}

void progress_finish(uint64_t done)
{
	double seconds = seconds_so_far();

	progress_erase();
	fprintf(stderr, "%s in %.1f s, %s/s\n", size_text((double)done).s,
		seconds, rate_text(done, seconds).s);
}
