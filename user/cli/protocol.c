// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Encodes and validates the messages of the copy protocol. No state. */
#include <endian.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "protocol.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

struct header {
	uint8_t magic[4];
	uint8_t version;
	uint8_t type;
	uint8_t reserved[2];
};

_Static_assert(sizeof(struct header) == MESSAGE_HEADER_SIZE, "no padding");
_Static_assert(RDMAREG_TOKEN_SIZE >= 16, "a token is the largest body");

static const uint8_t magic[4] = { 'R', 'R', 'C', 'P' };

/* A message's body has the fields of its type, in this order. */
enum field {
	FIELD_OFFSET = 1 << 0,
	FIELD_LENGTH = 1 << 1,
	FIELD_FAULT = 1 << 2, /* with its value */
	FIELD_TOKEN = 1 << 3,
};

static const unsigned int fields_of[] = {
	[MESSAGE_GET] = FIELD_OFFSET | FIELD_LENGTH,
	[MESSAGE_PUT] = FIELD_OFFSET | FIELD_LENGTH,
	[MESSAGE_REPLACE] = FIELD_LENGTH,
	[MESSAGE_ACCEPT] = FIELD_LENGTH,
	[MESSAGE_RING] = FIELD_TOKEN,
	[MESSAGE_DATA] = FIELD_OFFSET | FIELD_LENGTH,
	[MESSAGE_FREE] = 0,
	[MESSAGE_END] = FIELD_LENGTH,
	[MESSAGE_DONE] = FIELD_LENGTH,
	[MESSAGE_ALIVE] = 0,
	[MESSAGE_ERROR] = FIELD_FAULT,
};

static size_t size_of(unsigned int fields)
{
	return MESSAGE_HEADER_SIZE + (fields & FIELD_OFFSET ? 8 : 0) +
	       (fields & FIELD_LENGTH ? 8 : 0) +
	       (fields & FIELD_FAULT ? 16 : 0) +
	       (fields & FIELD_TOKEN ? RDMAREG_TOKEN_SIZE : 0);
}

static void put(uint8_t **at, uint64_t value)
{
	value = htobe64(value);
	memcpy(*at, &value, sizeof(value));
	*at += sizeof(value);
}

static uint64_t take(const uint8_t **at)
{
	uint64_t value;

	memcpy(&value, *at, sizeof(value));
	*at += sizeof(value);
	return be64toh(value);
}

size_t message_encode(const struct message *message,
		      uint8_t bytes[MESSAGE_MAX_SIZE])
{
	struct header header = { .version = PROTOCOL_VERSION,
				 .type = message->type };
	unsigned int fields = fields_of[message->type];
	uint8_t *at = bytes + sizeof(header);

	memcpy(header.magic, magic, sizeof(magic));
	memcpy(bytes, &header, sizeof(header));
	if (fields & FIELD_OFFSET)
		put(&at, message->offset);
	if (fields & FIELD_LENGTH)
		put(&at, message->length);
	if (fields & FIELD_FAULT) {
		put(&at, message->fault);
		put(&at, message->value);
	}
	if ((fields & FIELD_TOKEN) &&
	    rdmareg_token_encode(&message->token, at, RDMAREG_TOKEN_SIZE))
		return 0;
	return size_of(fields);
}

static bool is_sound(const struct message *message)
{
	bool known = message->length != LENGTH_UNKNOWN;

	if (message->offset > POSITION_MAX ||
	    (known && message->length > POSITION_MAX - message->offset))
		return false;

	switch (message->type) {
	case MESSAGE_RING:
		return (message->token.access & RDMAREG_ACCESS_REMOTE_WRITE) &&
		       message->token.length >= RING_MIN_SIZE;
	case MESSAGE_DATA:
		return known && message->length;
	case MESSAGE_END:
	case MESSAGE_DONE:
		return known;
	case MESSAGE_ERROR:
		return message->fault != FAULT_NONE;
	default:
		return true;
	}
}

enum fault message_decode(struct message *message, const uint8_t *bytes,
			  size_t size)
{
	struct header header;
	unsigned int fields;
	const uint8_t *at;

	*message = (struct message){};
	if (size < sizeof(header))
		return FAULT_MALFORMED;
	memcpy(&header, bytes, sizeof(header));
	if (memcmp(header.magic, magic, sizeof(magic)) != 0)
		return FAULT_MALFORMED;
	if (header.version != PROTOCOL_VERSION)
		return FAULT_VERSION;
	if (!header.type || header.type >= ARRAY_SIZE(fields_of) ||
	    header.reserved[0] || header.reserved[1])
		return FAULT_MALFORMED;
	fields = fields_of[header.type];
	if (size != size_of(fields))
		return FAULT_MALFORMED;

	message->type = header.type;
	at = bytes + sizeof(header);
	if (fields & FIELD_OFFSET)
		message->offset = take(&at);
	if (fields & FIELD_LENGTH)
		message->length = take(&at);
	if (fields & FIELD_FAULT) {
		message->fault = take(&at);
		message->value = take(&at);
	}
	if ((fields & FIELD_TOKEN) &&
	    rdmareg_token_decode(at, RDMAREG_TOKEN_SIZE, &message->token))
		return FAULT_MALFORMED;
	return is_sound(message) ? FAULT_NONE : FAULT_MALFORMED;
}

void fault_describe(uint64_t fault, uint64_t value, char *text, size_t size)
{
	static const char *const words[] = {
		[FAULT_VERSION] =
			"the two ends speak different versions of the protocol",
		[FAULT_MALFORMED] =
			"a message broke the protocol of 'rdmareg serve' and 'rdmareg cp'",
		[FAULT_TIMEOUT] =
			"the peer gave up waiting; raise its --timeout",
		[FAULT_RESOURCES] =
			"the peer is short of memory or memlock, or its device failed",
		[FAULT_NOT_ALLOWED] =
			"the server's --source is another address",
		[FAULT_TAKEN] =
			"the server runs with --once, and another peer came first",
		[FAULT_READ_ONLY] =
			"the file is served read-only; serve it with --writable",
		[FAULT_REMOVED] = "the served file was removed or replaced",
		[FAULT_SHRANK] = "the source shrank during the copy",
		[FAULT_READ] = "the source cannot be read",
		[FAULT_WRITE] = "the destination cannot be written",
		[FAULT_NO_SPACE] =
			"the destination cannot be written: No space left on device",
		[FAULT_CHANGED] = "the source changed during the copy",
		[FAULT_BUSY] = "another copy or program is writing the file",
	};

	if (fault == FAULT_RANGE)
		snprintf(text, size,
			 "the range ends past the served file's %" PRIu64
			 " bytes",
			 value);
	else if (fault < ARRAY_SIZE(words) && words[fault])
		snprintf(text, size, "%s", words[fault]);
	else
		snprintf(text, size, "the peer failed with code %" PRIu64,
			 fault);
}
