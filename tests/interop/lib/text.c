// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Commands and answers: one line each, of words parted by spaces. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

static const char digits[] = "0123456789abcdef";
static char *rest;

void die(const char *format, ...)
{
	va_list args;

	fputs("fatal ", stdout);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
	exit(EXIT_FAILURE);
}

void must(bool ok, const char *call)
{
	if (!ok)
		die("%s: %s", call, strerror(errno));
}

const char *next_command(void)
{
	static size_t size;
	static char *line;

	if (getline(&line, &size, stdin) < 0)
		return NULL;
	return strtok_r(line, "\n ", &rest) ?: "";
}

static const char *next_word(void)
{
	const char *word = strtok_r(NULL, "\n ", &rest);

	if (!word)
		die("an argument is missing");
	return word;
}

uint64_t next_number(uint64_t max)
{
	const char *word = next_word();
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(word, &end, 0);
	if (!isdigit((unsigned char)*word) || *end || errno || value > max)
		die("'%s' is not a number from 0 to %" PRIu64, word, max);
	return value;
}

size_t next_bytes(uint8_t *buf, size_t size)
{
	const char *word = next_word();
	size_t count = strlen(word);

	if (count % 2 || strspn(word, digits) != count)
		die("bytes must be pairs of lower-case hexadecimal digits");
	if (count / 2 > size)
		die("%zu bytes do not fit in %zu", count / 2, size);
	for (size_t i = 0; i < count / 2; i++)
		buf[i] = (strchr(digits, word[2 * i]) - digits) << 4 |
			 (strchr(digits, word[2 * i + 1]) - digits);
	return count / 2;
}

void print_bytes(const uint8_t *buf, size_t length)
{
	putchar(' ');
	for (size_t i = 0; i < length; i++) {
		putchar(digits[buf[i] >> 4]);
		putchar(digits[buf[i] & 0xf]);
	}
}
