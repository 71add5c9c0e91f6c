/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The messages between serve and cp: Documentation/protocol.rst. No I/O. */
#ifndef RDMAREG_CLI_PROTOCOL_H
#define RDMAREG_CLI_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

#include <rdmareg.h>

#define PROTOCOL_VERSION 1
#define MESSAGE_HEADER_SIZE 8
#define MESSAGE_MAX_SIZE (MESSAGE_HEADER_SIZE + RDMAREG_TOKEN_SIZE)

#define RING_SLOTS 4
#define RING_MIN_SIZE 4096

/* No offset, length or sum of the two is larger, but for LENGTH_UNKNOWN. */
#define POSITION_MAX ((uint64_t)INT64_MAX)
#define LENGTH_UNKNOWN UINT64_MAX

enum message_type {
	MESSAGE_GET = 1,
	MESSAGE_PUT,
	MESSAGE_REPLACE,
	MESSAGE_ACCEPT,
	MESSAGE_RING,
	MESSAGE_DATA,
	MESSAGE_FREE,
	MESSAGE_END,
	MESSAGE_DONE,
	MESSAGE_ALIVE,
	MESSAGE_ERROR,
};

enum fault {
	FAULT_NONE,
	FAULT_VERSION,
	FAULT_MALFORMED,
	FAULT_TIMEOUT,
	FAULT_RESOURCES,
	FAULT_NOT_ALLOWED,
	FAULT_TAKEN,
	FAULT_READ_ONLY,
	FAULT_RANGE, /* its value is the size of the served file */
	FAULT_REMOVED,
	FAULT_SHRANK,
	FAULT_READ,
	FAULT_WRITE, /* its value, and the next one's: the bytes overwritten */
	FAULT_NO_SPACE,
	FAULT_CHANGED,
	FAULT_BUSY,
};

/* What a type does not carry is zero. */
struct message {
	enum message_type type;
	uint64_t offset;
	uint64_t length;
	uint64_t fault; /* an enum fault, or one that a later release adds */
	uint64_t value;
	struct rdmareg_token token;
};

/* Returns the number of bytes, or 0 for a token that cannot be encoded. */
size_t message_encode(const struct message *message,
		      uint8_t bytes[MESSAGE_MAX_SIZE]);
/* Takes any bytes. Returns FAULT_NONE, FAULT_VERSION or FAULT_MALFORMED. */
enum fault message_decode(struct message *message, const uint8_t *bytes,
			  size_t size);

/* Words that are right at either end. No text is ever taken from a peer. */
void fault_describe(uint64_t fault, uint64_t value, char *text, size_t size);

#endif
