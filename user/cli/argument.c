// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Parses option values. No state. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "argument.h"
#include "command.h"

_Noreturn void refuse_value(const char *what, const char *text,
			    const char *format, ...)
{
	char rule[128], line[256];
	va_list args;

	va_start(args, format);
	vsnprintf(rule, sizeof(rule), format, args);
	va_end(args);
	snprintf(line, sizeof(line), "%s must be %s, not", what, rule);
	usage_error(line, text);
}

/*
 * Unlike bare strtoull(), accepts no sign or space. Returns the end of the
 * digits, or NULL if there are none or the number overflows.
 */
static const char *scan_digits(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return errno ? NULL : end;
}

uint64_t parse_count(const char *what, const char *text, uint64_t min,
		     uint64_t max)
{
	uint64_t value = 0;
	const char *end = scan_digits(text, &value);

	if (!end || *end || value < min || value > max)
		refuse_value(what, text,
			     "a number from %" PRIu64 " to %" PRIu64, min, max);
	return value;
}

uint8_t parse_tos(const char *text)
{
	size_t length = strlen(text);

	if (length > 2 && length <= 4 && !strncasecmp(text, "0x", 2) &&
	    strspn(text + 2, "0123456789abcdefABCDEF") == length - 2)
		return strtoul(text, NULL, 16);
	return parse_count("--tos", text, 0, UINT8_MAX);
}

/* Returns 0 for an unknown unit. */
static uint64_t unit_bytes(const char *unit)
{
	static const char prefixes[] = "KMGTPE";
	const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
	uint64_t bytes = 1, base;

	if (!*unit || !strcasecmp(unit, "B"))
		return 1;
	if (!prefix)
		return 0;
	if (!unit[1] || !strcasecmp(unit + 1, "iB"))
		base = 1024;
	else if (!strcasecmp(unit + 1, "B"))
		base = 1000;
	else
		return 0;
	for (const char *p = prefixes; p <= prefix; p++)
		bytes *= base;
	return bytes;
}

uint64_t parse_size(const char *what, const char *text, uint64_t min,
		    uint64_t max)
{
	uint64_t value = 0;
	const char *unit = scan_digits(text, &value);

	if (unit ? !unit_bytes(unit) : !isdigit((unsigned char)*text))
		refuse_value(what, text, "a size such as 512, 4K or 1MiB");
	if (!unit || __builtin_mul_overflow(value, unit_bytes(unit), &value) ||
	    value < min || value > max)
		refuse_value(what, text,
			     "from %" PRIu64 " to %" PRIu64 " bytes", min, max);
	return value;
}

int parse_seconds(const char *what, const char *text, int min_ms, int max_ms)
{
	uint64_t seconds = 0;
	const char *end = *text == '.' ? text : scan_digits(text, &seconds);
	int64_t ms = seconds > INT32_MAX ? INT64_MIN : (int64_t)seconds * 1000;

	if (end && *end == '.' && end[1]) {
		end++;
		for (int64_t unit = 100; isdigit((unsigned char)*end);
		     unit /= 10)
			ms += (*end++ - '0') * unit;
	}
	if (!end || *end || ms < min_ms || ms > max_ms)
		refuse_value(what, text, "from %.10g to %.10g seconds",
			     min_ms / 1000.0, max_ms / 1000.0);
	return (int)ms;
}
