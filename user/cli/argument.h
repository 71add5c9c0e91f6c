/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Parsers for the values of options and arguments. @what names the option in
 * messages, such as "--count". On a bad value, a parser exits with EXIT_USAGE.
 */
#ifndef RDMAREG_CLI_ARGUMENT_H
#define RDMAREG_CLI_ARGUMENT_H

#include <stdint.h>

/* Exits with the usage error "@what must be @format, not '@text'". */
_Noreturn void refuse_value(const char *what, const char *text,
			    const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Accepts only decimal digits. */
uint64_t parse_count(const char *what, const char *text, uint64_t min,
		     uint64_t max);
/* Bytes. K to E and KiB to EiB are powers of 1024, KB to EB of 1000. */
uint64_t parse_size(const char *what, const char *text, uint64_t min,
		    uint64_t max);
/* Parses the value of --tos: one byte, in decimal or as 0xNN. */
uint8_t parse_tos(const char *text);
/* Seconds, such as "2" or "0.25". The limits and the result are in ms. */
int parse_seconds(const char *what, const char *text, int min_ms, int max_ms);

#endif
