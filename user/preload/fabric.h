/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the rest of the library needs from fabric.c. */
#ifndef RDMAREG_PRELOAD_FABRIC_H
#define RDMAREG_PRELOAD_FABRIC_H

#include "registry.h"

#pragma GCC visibility push(hidden)

extern struct registry fabric_registry;

/* Precedes a registration by libfabric. Returns whether it needs a watch. */
bool fabric_wants_watch(void);
/* Follows it. If libfabric caches it, this thread's next call is to subscribe. */
void fabric_registered(uintptr_t start, uintptr_t end, struct ticket ticket);
/* Prints the line for --verbose. Returns false if libfabric was not used. */
bool fabric_report(void);
void fabric_exit(void);

#pragma GCC visibility pop

#endif
