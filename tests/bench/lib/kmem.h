/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_KMEM_H
#define BENCH_KMEM_H

#include <stddef.h>

/* An allocation belongs to the innermost of these on its stack. */
enum bench_owner {
	BENCH_OWNER_RDMAREG,
	BENCH_OWNER_IB_CORE, /* with ib_uverbs, which has ib_umem_get() */
	BENCH_OWNER_RXE,
	BENCH_OWNERS,
};

/* Starts to trace the kernel's slab and page allocations, in every task. */
void bench_kmem_start(void);
/* Stops, and adds up what was allocated since the start and is still held. */
void bench_kmem_stop(size_t bytes[BENCH_OWNERS]);

#endif
