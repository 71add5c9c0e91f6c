/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef ADOPTION_TRANSFER_H
#define ADOPTION_TRANSFER_H

#include "library.h"

/* Moves bytes from or into @buf, and returns whether the right ones arrived. */
bool transfer(const struct route *route, int lane, uint8_t *buf);
/* The same, but a source is first filled with bytes that it did not have. */
bool transfer_new(const struct route *route, int lane, uint8_t *buf);

/*
 * How many pages the guest has ever pinned. Each registration adds to it, so it
 * tells a hit from a miss without asking the library or rdmareg.
 */
long pins_made(void);

#endif
