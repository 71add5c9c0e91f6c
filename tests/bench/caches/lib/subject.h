/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Each program in tests/bench/caches/ puts one cache behind these two calls. Each
 * cache has a process to itself, since UCX and libfabric patch libc.
 */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include <stddef.h>
#include <stdint.h>

/* Both exit with a message if they fail. */
void subject_open(size_t max_entries);
/* A get plus a put. Returns a key, which identifies the registration. */
uint64_t subject_use(void *addr, size_t length);

/* The measurements. Each prints its results, with a space after each result. */
void job_hit(size_t entries);
void job_miss(size_t length);
void job_evict(size_t length);
void job_change(size_t index);

#endif
