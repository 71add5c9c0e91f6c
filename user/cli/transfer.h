/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The bytes of a copy, once it is agreed. serve and cp each take either part.
 * The receiver lends a ring, and the sender writes its slots in turn.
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
	struct version *version; /* of a source that has a size; else NULL */
	size_t memory; /* what it may pin; at least min_memory() */
	void (*progress)(const struct transfer *transfer); /* may be NULL */
	uint64_t done; /* bytes so far */
	/* As done, with the part of a piece that may be in the destination. */
	atomic_uint_least64_t touched;
};

size_t min_memory(void);
/* RLIMIT_MEMLOCK. */
size_t lockable_memory(void);
/* What a copy of @length can use of @available: pages, min_memory() or more. */
size_t useful_memory(uint64_t length, size_t available);

/* Returns when the receiver has said that all is stored. */
bool transfer_send(struct transfer *transfer);
/* Returns when all is written. The caller makes it durable, then confirms. */
bool transfer_receive(struct transfer *transfer);
bool transfer_confirm(struct transfer *transfer);

#endif
