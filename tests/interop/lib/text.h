/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef INTEROP_TEXT_H
#define INTEROP_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Answers "fatal" with the reason, and exits. */
void die(const char *format, ...)
	__attribute__((noreturn, format(printf, 1, 2)));
/* Dies with errno's text unless @ok. */
void must(bool ok, const char *call);

/* The next line's first word; NULL at the end of the input. */
const char *next_command(void);
/* These read the line's next word. A missing or malformed word is fatal. */
uint64_t next_number(uint64_t max);
size_t next_bytes(uint8_t *buf, size_t size);

/* Adds a word to the answer. */
void print_bytes(const uint8_t *buf, size_t length);

#endif
