/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef STRESS_SCRIBE_H
#define STRESS_SCRIBE_H

#include <stdbool.h>

/* A small queue, and a short pause before it reconnects. */
#define SCRIBE_DISK "queues=1 depth=4 reconnect_delay=300"

/*
 * Writes a pattern to the sample's disk, and compares it on the target's own
 * device and after reading it back. With an odd @seed the buffer is attached, if
 * the driver has a device just then.
 */
bool scribe_verifies(unsigned int seed);

#endif
