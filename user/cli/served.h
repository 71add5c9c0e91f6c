/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The file that serve offers, and the memory that its peers share. */
#ifndef RDMAREG_CLI_SERVED_H
#define RDMAREG_CLI_SERVED_H

#include "transfer.h"

struct served {
	int fd;
	bool writable;
	bool is_device;
	bool had_name;

	pthread_mutex_t sync_lock;
	atomic_uint failed_syncs;

	/* Each peer is sure of a share, and may borrow from what is spare. */
	size_t share;
	atomic_size_t spare;
};

/* Returns NULL, or why the file cannot be served. */
const char *served_open(struct served *served, const char *path, bool writable,
			unsigned int max_peers);
/*
 * Carries out a GET, PUT or REPLACE, and closes the channel. Any number of
 * threads may call it. @done gets the number of bytes.
 */
bool served_copy(struct served *served, struct channel *channel,
		 const struct message *request, uint64_t *done);

#endif
