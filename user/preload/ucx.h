/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the rest of the library needs from ucx.c. */
#ifndef RDMAREG_PRELOAD_UCX_H
#define RDMAREG_PRELOAD_UCX_H

#include "registry.h"

#pragma GCC visibility push(hidden)

extern struct registry ucx_registry;

/* Whether the program has made a UCP context through our wrapper. */
bool ucx_is_started(void);
/*
 * Precedes a registration by @caller that may be UCX's. Returns false if UCX must
 * not cache it, because a later use might not pass through a wrapper.
 */
bool ucx_may_cache(const void *caller);
/* Prints the line for --verbose. Returns false if UCX was not used. */
bool ucx_report(void);

#pragma GCC visibility pop

#endif
