/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Encodes and decodes tokens, for both the module and the library.
 * Documentation/tokens.rst describes the format. The includer provides the
 * ioctl header, bool, tolower(), memcpy(), strlen(), strchr(), strspn() and
 * strncasecmp().
 *
 * A function that can fail returns true on success, and otherwise fills in
 * @err.
 */
#ifndef RDMAREG_COMMON_TOKEN_H
#define RDMAREG_COMMON_TOKEN_H

#define RDMAREG_TOKEN_VERSION 1
#define RDMAREG_TOKEN_PREFIX "rdmareg:"
#define RDMAREG_TOKEN_PREFIX_LEN (sizeof(RDMAREG_TOKEN_PREFIX) - 1)
#define RDMAREG_TOKEN_DIGITS ((size_t)RDMAREG_TOKEN_SIZE * 2)
#define RDMAREG_TOKEN_SPACE " \t\r\n\v\f"
#define RDMAREG_TOKEN_RIGHTS                                        \
	(RDMAREG_ACCESS_REMOTE_READ | RDMAREG_ACCESS_REMOTE_WRITE | \
	 RDMAREG_ACCESS_REMOTE_ATOMIC)

/* Where each field of the binary form starts. */
enum rdmareg_token_field {
	RDMAREG_TOKEN_AT_VERSION = 2,
	RDMAREG_TOKEN_AT_ACCESS = 4,
	RDMAREG_TOKEN_AT_IOVA = 8,
	RDMAREG_TOKEN_AT_LENGTH = 16,
	RDMAREG_TOKEN_AT_RKEY = 24,
	RDMAREG_TOKEN_AT_CHECKSUM = 28,
};

static inline bool rdmareg_token_fault(struct rdmareg_error *err,
				       enum rdmareg_cause cause, __u64 value,
				       __u64 limit)
{
	*err = (struct rdmareg_error){ .cause = cause,
				       .value = value,
				       .limit = limit };
	return false;
}

static inline void rdmareg_token_store(__u8 *to, unsigned int size, __u64 value)
{
	for (; size; size--, value >>= 8)
		to[size - 1] = (__u8)value;
}

static inline __u64 rdmareg_token_load(const __u8 *from, unsigned int size)
{
	__u64 value = 0;

	for (; size; size--)
		value = value << 8 | *from++;
	return value;
}

/* The CRC-32 of Ethernet and zlib. libc has none, and the input is tiny. */
static inline __u32 rdmareg_token_checksum(const __u8 *bytes)
{
	__u32 crc = ~0U;
	int i, bit;

	for (i = 0; i < RDMAREG_TOKEN_AT_CHECKSUM; i++)
		for (crc ^= bytes[i], bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	return ~crc;
}

static inline bool rdmareg_token_valid(const struct rdmareg_token *token,
				       struct rdmareg_error *err)
{
	if (token->reserved)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_RESERVED, 0, 0);
	if (!token->access || token->access & ~RDMAREG_TOKEN_RIGHTS)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_NO_REMOTE_RIGHT,
					   token->access, 0);
	if (!token->length)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_ZERO_LENGTH, 0,
					   0);
	if (token->length > ~token->iova)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_WRAPS,
					   token->iova, 0);
	return true;
}

static inline bool rdmareg_token_cut(const struct rdmareg_token *token,
				     __u64 offset, __u64 length,
				     struct rdmareg_token *slice,
				     struct rdmareg_error *err)
{
	if (!rdmareg_token_valid(token, err))
		return false;
	if (!length)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_ZERO_LENGTH, 0,
					   0);
	if (offset > token->length || length > token->length - offset)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_OUT_OF_BOUNDS,
					   length > ~offset ? ~0ULL :
							      offset + length,
					   token->length);
	*slice = *token;
	slice->iova += offset;
	slice->length = length;
	return true;
}

static inline bool rdmareg_token_to_bytes(const struct rdmareg_token *token,
					  __u8 *bytes, size_t size,
					  struct rdmareg_error *err)
{
	if (!rdmareg_token_valid(token, err))
		return false;
	if (size < RDMAREG_TOKEN_SIZE)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_BUFFER_SIZE,
					   RDMAREG_TOKEN_SIZE, size);
	bytes[0] = 'R';
	bytes[1] = 'T';
	rdmareg_token_store(bytes + RDMAREG_TOKEN_AT_VERSION, 2,
			    RDMAREG_TOKEN_VERSION);
	rdmareg_token_store(bytes + RDMAREG_TOKEN_AT_ACCESS, 4, token->access);
	rdmareg_token_store(bytes + RDMAREG_TOKEN_AT_IOVA, 8, token->iova);
	rdmareg_token_store(bytes + RDMAREG_TOKEN_AT_LENGTH, 8, token->length);
	rdmareg_token_store(bytes + RDMAREG_TOKEN_AT_RKEY, 4, token->rkey);
	rdmareg_token_store(bytes + RDMAREG_TOKEN_AT_CHECKSUM, 4,
			    rdmareg_token_checksum(bytes));
	return true;
}

/*
 * Checks the magic and version before the size, because another version may
 * have another size. Input that is too short for them is left to the size
 * check.
 */
static inline bool rdmareg_token_header_valid(const __u8 *bytes, size_t size,
					      struct rdmareg_error *err)
{
	__u64 version;

	if (size < RDMAREG_TOKEN_AT_ACCESS)
		return true;
	if (bytes[0] != 'R' || bytes[1] != 'T')
		return rdmareg_token_fault(err, RDMAREG_CAUSE_NOT_A_TOKEN, 0,
					   0);
	version = rdmareg_token_load(bytes + RDMAREG_TOKEN_AT_VERSION, 2);
	if (version != RDMAREG_TOKEN_VERSION)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_TOKEN_VERSION,
					   version, RDMAREG_TOKEN_VERSION);
	return true;
}

static inline bool rdmareg_token_from_bytes(const __u8 *from, size_t size,
					    struct rdmareg_token *token,
					    struct rdmareg_error *err)
{
	__u8 bytes[RDMAREG_TOKEN_SIZE];
	struct rdmareg_token found;

	/*
	 * Work on a copy, since a peer may still be writing the caller's
	 * buffer.
	 */
	memcpy(bytes, from, size < sizeof(bytes) ? size : sizeof(bytes));
	if (!rdmareg_token_header_valid(bytes, size, err))
		return false;
	if (size != RDMAREG_TOKEN_SIZE)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_TOKEN_SIZE, size,
					   RDMAREG_TOKEN_SIZE);
	if (rdmareg_token_load(bytes + RDMAREG_TOKEN_AT_CHECKSUM, 4) !=
	    rdmareg_token_checksum(bytes))
		return rdmareg_token_fault(err, RDMAREG_CAUSE_TOKEN_CHECKSUM, 0,
					   0);

	found = (struct rdmareg_token){
		.iova = rdmareg_token_load(bytes + RDMAREG_TOKEN_AT_IOVA, 8),
		.length = rdmareg_token_load(bytes + RDMAREG_TOKEN_AT_LENGTH,
					     8),
		.rkey = (__u32)rdmareg_token_load(bytes + RDMAREG_TOKEN_AT_RKEY,
						  4),
		.access = (__u32)
			rdmareg_token_load(bytes + RDMAREG_TOKEN_AT_ACCESS, 4),
	};
	if (!rdmareg_token_valid(&found, err))
		return false;
	*token = found;
	return true;
}

static const char rdmareg_token_digits[] = "0123456789abcdef";

static inline bool rdmareg_token_to_text(const struct rdmareg_token *token,
					 char *text, size_t size,
					 struct rdmareg_error *err)
{
	const size_t needed = RDMAREG_TOKEN_PREFIX_LEN + RDMAREG_TOKEN_DIGITS +
			      1;
	__u8 bytes[RDMAREG_TOKEN_SIZE];
	size_t i;

	if (size)
		*text = '\0';
	if (!rdmareg_token_to_bytes(token, bytes, sizeof(bytes), err))
		return false;
	if (size < needed)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_BUFFER_SIZE,
					   needed, size);
	for (i = 0; i < RDMAREG_TOKEN_PREFIX_LEN; i++)
		*text++ = RDMAREG_TOKEN_PREFIX[i];
	for (i = 0; i < sizeof(bytes); i++) {
		*text++ = rdmareg_token_digits[bytes[i] >> 4];
		*text++ = rdmareg_token_digits[bytes[i] & 15];
	}
	*text = '\0';
	return true;
}

static inline bool rdmareg_token_from_text(const char *text,
					   struct rdmareg_token *token,
					   struct rdmareg_error *err)
{
	const char *start = text + strspn(text, RDMAREG_TOKEN_SPACE);
	__u8 bytes[RDMAREG_TOKEN_SIZE] = {};
	size_t count, i;

	if (strncasecmp(start, RDMAREG_TOKEN_PREFIX,
			RDMAREG_TOKEN_PREFIX_LEN) != 0)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_NOT_A_TOKEN, 0,
					   0);
	start += RDMAREG_TOKEN_PREFIX_LEN;
	count = strlen(start);
	while (count && strchr(RDMAREG_TOKEN_SPACE, start[count - 1]))
		count--;

	for (i = 0; i < count; i++) {
		const char *digit = strchr(rdmareg_token_digits,
					   tolower((unsigned char)start[i]));

		if (!digit)
			return rdmareg_token_fault(err,
						   RDMAREG_CAUSE_TOKEN_CHARACTER,
						   start + i - text, 0);
		if (i < RDMAREG_TOKEN_DIGITS)
			bytes[i / 2] = bytes[i / 2] << 4 |
				       (digit - rdmareg_token_digits);
	}
	if (!rdmareg_token_header_valid(bytes, count / 2, err))
		return false;
	if (count != RDMAREG_TOKEN_DIGITS)
		return rdmareg_token_fault(err, RDMAREG_CAUSE_TOKEN_SIZE, count,
					   RDMAREG_TOKEN_DIGITS);
	return rdmareg_token_from_bytes(bytes, sizeof(bytes), token, err);
}

#endif
