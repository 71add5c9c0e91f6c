/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_BUFFER_H
#define SELFTESTS_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The guest is x86-64. */
#define PAGE ((size_t)4096)
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* A pattern differs with its seed, and from itself at any other offset. */
void pattern_fill(void *buf, size_t length, unsigned int seed);
bool pattern_matches(const void *buf, size_t length, unsigned int seed);
bool bytes_match(const void *seen, const void *expected, size_t length);

/* Private, writable, untouched pages. */
uint8_t *buffer_reserve(size_t length);
/* The same, filled with a pattern. */
uint8_t *buffer_new(size_t length, unsigned int seed);
void buffer_free(void *buf, size_t length);

#endif
