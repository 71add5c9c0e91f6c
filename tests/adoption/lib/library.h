/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What each program in tests/adoption supplies: one communication library, used
 * as any application would use it. A failed call ends the program.
 */
#ifndef ADOPTION_LIBRARY_H
#define ADOPTION_LIBRARY_H

#include "../../selftests/lib/site.h"

/* Each lane belongs to one thread at a time. All share one registration cache. */
#define LANES 3
/* The size of every transfer. */
#define LENGTH SITE_LENGTH

/* A kind of operation, and which of its two buffers is under test. */
struct route {
	const char *name;
	/* Brings LENGTH bytes through the RDMA device, and waits for them. */
	void (*move)(int lane, void *to, const void *from);
	/* The buffer under test is the destination, and not the source. */
	bool receives;
};

extern const struct route routes[];
extern const size_t route_count;

void library_open(void);
void library_close(void);

#endif
