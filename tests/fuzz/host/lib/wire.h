/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Stands in for the library's domains, conns and regions, with no device and no
 * socket. It reads a script to serve or cp, and notes what they do.
 */
#ifndef FUZZ_WIRE_H
#define FUZZ_WIRE_H

#include "script.h"

/* The device's largest region. */
#define WIRE_REGION_MAX 8192
#define WIRE_FILE_MAX 16384

struct wire {
	struct script script;

	size_t heard; /* lines that were delivered */
	size_t pinned; /* the size of the region, if one was made */
	bool holds_region;
	bool gave_key;
	/* The last message of each type that was sent, and how many. */
	struct message said[MESSAGE_ERROR + 1];
	unsigned int count[MESSAGE_ERROR + 1];
	/* What was written into the peer's ring, in order. */
	uint8_t written[WIRE_FILE_MAX];
	size_t written_size;

	struct rdmareg_token ring; /* the peer's */
	unsigned int frees;
	unsigned int unreaped;
	bool shut;
};

extern struct wire wire;

/* What a lent ring holds at @offset, once line number @line is delivered. */
uint8_t wire_ring_byte(size_t line, size_t offset);

#endif
