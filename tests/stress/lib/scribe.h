/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef STRESS_SCRIBE_H
#define STRESS_SCRIBE_H

#include <stdbool.h>

#define SCRIBE_DISK "nr_io_queues=1"

/*
 * Writes a pattern to the disk, which @fd has open, and compares it on the target's
 * own device and after reading it back. With an odd @seed the buffer is attached, if
 * the disk still has its attach point. Returns false if an I/O fails, and ends the
 * process if a byte is wrong.
 */
bool scribe_verifies(int fd, unsigned int seed);

#endif
