/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The put of the last lease of an entry that has STATE_SLOW_PUT. */
#ifndef RDMAREG_CACHE_LAST_PUT_H
#define RDMAREG_CACHE_LAST_PUT_H

#include "types.h"

#pragma GCC visibility push(hidden)

/* @state is the state that the put left behind. Hold no lock. */
int finish_last_put(struct rdmareg_cache *cache, struct entry *entry,
		    uint64_t state);

#pragma GCC visibility pop

#endif
