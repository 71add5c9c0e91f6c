/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Moves the data of a copy once both ends have agreed on it. serve and cp can
 * each be the sender or the receiver. The receiver registers a ring buffer, and
 * the sender fills the ring slots in order with RDMA writes.
 */
#ifndef RDMAREG_CLI_TRANSFER_H
#define RDMAREG_CLI_TRANSFER_H

#include "channel.h"
#include "version.h"

#define RING_MAX_SIZE ((size_t)2 << 20)

struct transfer {
	struct channel *channel;
	int fd;
	bool positioned; /* use offset, and not the descriptor's position */
	uint64_t offset;
	uint64_t length; /* or LENGTH_UNKNOWN */
	/* of the source; NULL if its size is unknown */
	struct version *version;
	size_t memory; /* the bytes that it may pin; at least min_memory() */
	void (*progress)(const struct transfer *transfer); /* may be NULL */
	uint64_t done; /* bytes so far */
	/*
	 * done, plus the bytes in flight that may have reached the destination.
	 */
	atomic_uint_least64_t touched;
};

size_t min_memory(void);
/* Returns RLIMIT_MEMLOCK. */
size_t lockable_memory(void);
/*
 * The buffer size for a copy of @length bytes: whole pages, within @available
 * if possible, and at least min_memory().
 */
size_t useful_memory(uint64_t length, size_t available);

/* Returns once the receiver has confirmed that all data is stored. */
bool transfer_send(struct transfer *transfer);
/* Returns once all data is written. The caller syncs it, then confirms. */
bool transfer_receive(struct transfer *transfer);
bool transfer_confirm(struct transfer *transfer);

#endif
