/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An NVMe-oF target that misbehaves on request, in a thread of its own. It tells
 * no lie that a host could not notice: a well-formed success means that the
 * data was moved. It answers to any NQN, as a subsystem with one controller and one
 * namespace; all of them store their data in the same place.
 */
#ifndef FUZZ_MOCK_H
#define FUZZ_MOCK_H

#include "link.h"

/* The part of the namespace that can be read and written. */
#define MOCK_STORE_SIZE ((size_t)256 << 10)

/* Returns the port, at the rig's address. */
unsigned int mock_start(void);
void mock_stop(void);

/*
 * Starts a step; the I/O of earlier ones has ended. Bit N of @faults spoils the
 * Nth answer from now. With @fresh the target is a new one, with another block
 * size and another limit on transfers.
 */
void mock_plan(uint64_t seed, uint64_t faults, bool fresh);
/* Until the next new target, I/O has a span's key, which allows more than it. */
void mock_expect_span(void);
size_t mock_block_size(void);
bool mock_holds(const void *bytes, size_t size, size_t offset);

/* Instead of random faults, a test may ask for particular ones. */

enum mock_command {
	MOCK_ADMIN_CONNECT,
	MOCK_IO_CONNECT,
	MOCK_IO,
};

/* The next @count commands of that kind get no answer, and move no data. */
void mock_ignore(enum mock_command kind, unsigned int count);
unsigned int mock_left_to_ignore(enum mock_command kind);
/* The key of the last command that was ignored, or that read or wrote the disk. */
struct remote mock_last_key(void);

/* The next read, write or flush gets two answers at once. */
void mock_answer_twice(void);

/* An access to the host's memory. If the host refuses it, the link ends. */
struct mock_probe {
	bool write;
	struct remote key; /* with no length, the key of the command itself */
	int shift; /* is added to the key's address */
};

/* The target tries @probe before it runs the next read, write or flush. */
void mock_probe(struct mock_probe probe);
/* Whether that has happened, and if so whether the host let it through. */
bool mock_probed(bool *reached);

#endif
