/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The file that serve offers, and the memory that its peers share. */
#ifndef RDMAREG_CLI_SERVED_H
#define RDMAREG_CLI_SERVED_H

#include "place.h"
#include "transfer.h"

struct served {
	struct place place;
	int claim; /* holds a block device open, to keep our claim; else -1 */
	bool writable;

	/*
	 * Bytes to pin: each peer is guaranteed a share, and may borrow spare
	 * ones.
	 */
	size_t share;
	atomic_size_t spare;
};

/* Returns NULL, or why the file cannot be served. */
const char *served_open(struct served *served, const char *path, bool writable,
			unsigned int max_peers);
/*
 * Carries out a GET, PUT or REPLACE, and closes the channel. Any number of
 * threads may call it. @done gets the number of bytes that were copied, or after
 * a failure the number that were overwritten.
 */
bool served_copy(struct served *served, struct channel *channel,
		 const struct message *request, uint64_t *done);

#endif
