// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One checked transfer, between a buffer under test and one that never changes. */
#include <string.h>
#include <unistd.h>

#include "../../selftests/lib/process.h"
#include "../../selftests/lib/rig.h"
#include "transfer.h"

/* SIGALRM ends a program in which no transfer has begun for this long. */
#define DEADLOCK_SECONDS 120

static struct {
	uint8_t *steady;
	unsigned int seed;
} lanes[LANES];

/* Seed 1 is that of a new site, and 2 is the one that changes write. */
static void fill(int lane, uint8_t *buf)
{
	pattern_fill(buf, LENGTH, 3 + lanes[lane].seed++ % 80 * LANES + lane);
}

bool transfer(const struct route *route, int lane, uint8_t *buf)
{
	uint8_t *steady = lanes[lane].steady ?: buffer_reserve(LENGTH);

	lanes[lane].steady = steady;
	alarm(DEADLOCK_SECONDS * rig_slowdown());
	fill(lane, steady);
	if (route->receives)
		route->move(lane, buf, steady);
	else
		route->move(lane, steady, buf);
	return !memcmp(buf, steady, LENGTH);
}

bool transfer_new(const struct route *route, int lane, uint8_t *buf)
{
	if (!route->receives)
		fill(lane, buf);
	return transfer(route, lane, buf);
}

long pins_made(void)
{
	rig_write("/proc/sys/vm/stat_refresh", "1");
	return read_counter("/proc/vmstat", "nr_foll_pin_acquired");
}
