/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Dropping entries but leaving preregistrations in force. Callers hold no lock. */
#ifndef RDMAREG_CACHE_INVALIDATE_H
#define RDMAREG_CACHE_INVALIDATE_H

#include "types.h"

#pragma GCC visibility push(hidden)

void cache_drop_all(struct rdmareg_cache *cache);
/* Drops the idle entries whose pages a child of fork() would not inherit. */
void cache_drop_dontfork(struct rdmareg_cache *cache);

#pragma GCC visibility pop

#endif
