/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A get that its first hint did not serve. */
#ifndef RDMAREG_CACHE_SLOW_GET_H
#define RDMAREG_CACHE_SLOW_GET_H

#include "types.h"

#pragma GCC visibility push(hidden)

/* The same contract as rdmareg_cache_get(). */
int slow_get(struct rdmareg_cache *cache, void *addr, size_t length,
	     unsigned int access, struct rdmareg_lease *lease);

#pragma GCC visibility pop

#endif
