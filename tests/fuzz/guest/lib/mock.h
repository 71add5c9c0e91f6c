/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An NVMe-oF target that misbehaves on request, in a thread of its own. It tells
 * no lie that a host could not notice: a well-formed success means that the
 * data was moved.
 */
#ifndef FUZZ_MOCK_H
#define FUZZ_MOCK_H

#include "../../lib/fuzz.h"

/* The part of the namespace that can be read and written. */
#define MOCK_STORE_SIZE ((size_t)256 << 10)

/* Returns the port, at the rig's address. */
unsigned int mock_start(void);
void mock_stop(void);

/*
 * Starts a step; the I/O of earlier ones has ended. Bit N of @faults spoils the
 * Nth answer from now. With @fresh the target is a new one, and keeps whatever
 * it says about itself in this step.
 */
void mock_plan(uint64_t seed, uint64_t faults, bool fresh);
/* Until the next new target, I/O has a span's key, which allows more than it. */
void mock_expect_span(void);
/* The size of the namespace and its blocks, as the new target told them. */
void mock_geometry(uint64_t *blocks, unsigned int *shift);
bool mock_holds(const void *bytes, size_t size, size_t offset);

#endif
