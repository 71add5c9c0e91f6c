/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The messages between serve and cp. See Documentation/protocol.rst. */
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

/* The limit of an offset, a length and their sum, except for LENGTH_UNKNOWN. */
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
	/* for this and FAULT_NO_SPACE, the value is the bytes overwritten */
	FAULT_WRITE,
	FAULT_NO_SPACE,
	FAULT_CHANGED,
	FAULT_BUSY,
};

/* Fields that the message's type does not carry are zero. */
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
/* @bytes is untrusted. Returns FAULT_NONE, FAULT_VERSION or FAULT_MALFORMED. */
enum fault message_decode(struct message *message, const uint8_t *bytes,
			  size_t size);

/*
 * Describes a fault in words that suit either end. Peers send only codes, so no
 * text of a peer's is ever printed.
 */
void fault_describe(uint64_t fault, uint64_t value, char *text, size_t size);

#endif
