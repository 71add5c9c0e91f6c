/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Short names for the C11 atomic accesses that order nothing. */
#ifndef RDMAREG_CACHE_RELAXED_H
#define RDMAREG_CACHE_RELAXED_H

#include <stdatomic.h>

#define load_relaxed(ptr) atomic_load_explicit(ptr, memory_order_relaxed)
#define store_relaxed(ptr, value) \
	atomic_store_explicit(ptr, value, memory_order_relaxed)

#endif
