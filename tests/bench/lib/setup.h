/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_SETUP_H
#define BENCH_SETUP_H

#include <stdbool.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Each of these exits with a message if it fails. */

const char *bench_env(const char *name);
void *bench_calloc(size_t count, size_t size);
void bench_write_file(const char *path, const char *text);

/* Resident base pages, for munmap(). */
void *bench_buffer(size_t length);

/* tests/runner/guest/bench turns it off again after each program. */
void bench_force_fast_reg(bool force);

#endif
