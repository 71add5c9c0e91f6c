/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Where cp stores what it fetches. A regular file is built apart, and takes its
 * name only when it is whole and synced. Anything else is written in place.
 */
#ifndef RDMAREG_CLI_DESTINATION_H
#define RDMAREG_CLI_DESTINATION_H

#include <limits.h>
#include <signal.h>

struct destination {
	int fd;
	int directory; /* -1 if it is written in place */
	char name[NAME_MAX + 1];
	char temporary[32];
	volatile sig_atomic_t has_temporary; /* that name exists, and is ours */
};

/* @path may be "-". Returns NULL, or why it cannot be written. */
const char *destination_open(struct destination *destination, const char *path);
/* Returns 0 or an errno. */
int destination_commit(struct destination *destination);
/* Removes what was not committed. Safe in a signal handler. */
void destination_discard(struct destination *destination);

#endif
