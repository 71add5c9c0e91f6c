/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A get that needs more than the entry that its first hint names. */
#ifndef RDMAREG_CACHE_SLOW_GET_H
#define RDMAREG_CACHE_SLOW_GET_H

#include "types.h"

#pragma GCC visibility push(hidden)

/* The same contract as rdmareg_cache_get(). */
int slow_get(struct rdmareg_cache *cache, void *addr, size_t length,
	     unsigned int access, struct rdmareg_lease *lease);
/* Completes such a get, for which the caller has a lease on @parent. */
int get_from_parent(struct rdmareg_cache *cache, void *addr, size_t length,
		    unsigned int access, struct rdmareg_lease *lease,
		    struct entry *parent);

#pragma GCC visibility pop

#endif
