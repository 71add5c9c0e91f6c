// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Prints records as text or JSON. The caller's struct report is the only state.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "report.h"
#include "text.h"

/* The length of the well-formed multi-byte UTF-8 character at @s, or 0. */
static size_t utf8_length(const unsigned char *s)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t len = 0;
	uint32_t code;

	while (s[0] & (0x80 >> len))
		len++;
	if (len < 2 || len > 4)
		return 0;

	code = s[0] & (0x7f >> len);
	for (size_t i = 1; i < len; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < least[len] || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return len;
}

static void put_json_string(const char *text)
{
	const unsigned char *s = (const unsigned char *)text;

	putchar('"');
	while (*s) {
		size_t len = utf8_length(s);

		/*
		 * U+0080 to U+009F are control codes, which a terminal may
		 * obey.
		 */
		if (len && s[0] == 0xc2 && s[1] < 0xa0)
			printf("\\u%04x", s[1]);
		else if (len)
			fwrite(s, 1, len, stdout);
		else if (*s >= 0x80)
			fputs("\\ufffd", stdout);
		else if (*s < ' ' || *s == 0x7f)
			printf("\\u%04x", *s);
		else if (*s == '"' || *s == '\\')
			printf("\\%c", *s);
		else
			putchar(*s);
		s += len ?: 1;
	}
	putchar('"');
}

static void put_name(struct report *report, const char *name)
{
	if (report->json)
		printf("%s\"%s\":", report->has_items ? "," : "", name);
	else
		printf(" %s=", name);
	report->has_items = true;
}

static void end_line(struct report *report)
{
	if (report->has_items)
		putchar('\n');
	report->has_items = false;
}

void report_begin(struct report *report, bool json)
{
	*report = (struct report){ .json = json };
	if (json)
		putchar('{');
}

void report_end(struct report *report)
{
	if (report->json)
		puts("}");
}

void report_begin_list(struct report *report, const char *name)
{
	if (!report->json) {
		end_line(report);
		return;
	}
	put_name(report, name);
	putchar('[');
	report->has_items = false;
}

void report_end_list(struct report *report)
{
	if (!report->json)
		return;
	putchar(']');
	report->has_items = true;
}

void report_begin_record(struct report *report, const char *kind)
{
	if (report->json)
		fputs(report->has_items ? ",{" : "{", stdout);
	else
		printf("%*s%s", 2 * report->depth, "", kind);
	report->has_items = false;
	report->depth++;
}

void report_end_record(struct report *report)
{
	report->depth--;
	if (!report->json) {
		end_line(report);
		return;
	}
	putchar('}');
	report->has_items = true;
}

void report_number(struct report *report, const char *name, uint64_t value)
{
	put_name(report, name);
	printf("%" PRIu64, value);
}

void report_hex(struct report *report, const char *name, uint64_t value)
{
	const char *quote = report->json ? "\"" : "";

	put_name(report, name);
	printf("%s0x%" PRIx64 "%s", quote, value, quote);
}

void report_flag(struct report *report, const char *name, bool value)
{
	if (report->json) {
		put_name(report, name);
		fputs(value ? "true" : "false", stdout);
	} else if (value) {
		printf(" %s", name);
	}
}

void report_string(struct report *report, const char *name, const char *value)
{
	const char *quote = !*value || strpbrk(value, " =") ? "\"" : "";

	put_name(report, name);
	if (report->json) {
		put_json_string(value);
		return;
	}
	fputs(quote, stdout);
	put_escaped(stdout, value);
	fputs(quote, stdout);
}

void report_words(struct report *report, const char *name, const char *words)
{
	if (!report->json) {
		report_string(report, name, words);
		return;
	}
	put_name(report, name);
	putchar('[');
	while (*words) {
		int len = (int)strcspn(words, ",");

		printf("\"%.*s\"", len, words);
		words += len;
		if (*words)
			putchar(*words++);
	}
	putchar(']');
}
