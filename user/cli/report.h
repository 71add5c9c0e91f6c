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
	bool has_items; /* the innermost list or record, or the line */
	int depth;
};

void report_begin(struct report *report, bool json);
void report_end(struct report *report);
void report_begin_list(struct report *report, const char *name);
void report_end_list(struct report *report);
void report_begin_record(struct report *report, const char *kind);
void report_end_record(struct report *report);

void report_number(struct report *report, const char *name, uint64_t value);
/* A string in JSON, whose readers may round numbers to 53 bits. */
void report_hex(struct report *report, const char *name, uint64_t value);
/* In text, only the name, and only if it is set. */
void report_flag(struct report *report, const char *name, bool value);
/* Takes any bytes. */
void report_string(struct report *report, const char *name, const char *value);
/* Takes plain words parted by commas; an array in JSON. */
void report_words(struct report *report, const char *name, const char *words);

#endif
