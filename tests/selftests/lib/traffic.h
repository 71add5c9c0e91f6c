/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_TRAFFIC_H
#define SELFTESTS_TRAFFIC_H

#include <stdbool.h>

/*
 * Verified I/O on the disk, from a child process. Each of its threads writes
 * bytes that were never written before, looks for them on the target's own
 * device once the write is acknowledged, and reads them back through the disk.
 * Every other thread uses an attached buffer. A thread ends at its first error.
 */
struct traffic;

#define TRAFFIC_THREADS 4

/* @backing is where the target keeps the data. */
struct traffic *traffic_start(const char *backing);
/* Waits until every thread has written and read again. */
bool traffic_flows(struct traffic *traffic);
/* Waits until the disk holds a request of every thread, and completes none. */
bool traffic_waits(struct traffic *traffic);

/* These end the I/O, and check that the target has every acknowledged write. */
bool traffic_stop(struct traffic *traffic);
bool traffic_fails_with(struct traffic *traffic, int errnum);
bool traffic_kill(struct traffic *traffic);

/* Only sends SIGKILL; traffic_kill() still has to follow. */
void traffic_signal(struct traffic *traffic);

#endif
