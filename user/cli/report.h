/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Lists of records on standard output, as JSON or as a line of name=value for
 * each record. A record's fields come before the lists that it contains.
 */
#ifndef RDMAREG_CLI_REPORT_H
#define RDMAREG_CLI_REPORT_H

#include <stdbool.h>
#include <stdint.h>

struct report {
	bool json;
	bool has_items; /* the innermost list, record or line is not empty */
	int depth;
};

void report_begin(struct report *report, bool json);
void report_end(struct report *report);
void report_begin_list(struct report *report, const char *name);
void report_end_list(struct report *report);
void report_begin_record(struct report *report, const char *kind);
void report_end_record(struct report *report);

void report_number(struct report *report, const char *name, uint64_t value);
/* JSON gets a string, because its readers may round numbers to 53 bits. */
void report_hex(struct report *report, const char *name, uint64_t value);
/* Text output shows only the name, and only if @value is true. */
void report_flag(struct report *report, const char *name, bool value);
/* @value may contain any bytes; they are escaped. */
void report_string(struct report *report, const char *name, const char *value);
/*
 * @words is a comma-separated list, which needs no escaping. JSON gets an
 * array.
 */
void report_words(struct report *report, const char *name, const char *words);

#endif
