/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Where cp stores a download. A regular file is staged in a temporary file,
 * which replaces the old file only when it is complete and synced. Any other
 * kind of file is written in place.
 */
#ifndef RDMAREG_CLI_DESTINATION_H
#define RDMAREG_CLI_DESTINATION_H

#include "replacement.h"

struct destination {
	int fd;
	bool staged;
	struct place place;
	struct replacement new;

	/* For a block device: where writing starts, and how many bytes fit. */
	bool is_device;
	uint64_t offset;
	uint64_t room;

	atomic_uint_least64_t overwritten; /* by destination_commit() */
};

/* @path may be "-". Returns NULL, or why it cannot be written. */
const char *destination_open(struct destination *destination, const char *path);
/* Returns 0 or an errno. The last two arguments are for place_lock(). */
int destination_commit(struct destination *destination, int timeout_ms,
		       const atomic_bool *cancel);
/* Removes an uncommitted temporary file. Async-signal-safe. */
void destination_discard(struct destination *destination);

#endif
