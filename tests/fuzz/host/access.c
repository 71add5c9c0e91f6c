// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Rights as text, against a model and through round trips. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdmareg.h>

#include "../lib/fuzz.h"

#define SEPARATORS ",| \t\r\n"
#define DEFINED 0x1000ffU
#define UNTOUCHED 0xdeadbeefU
#define TEXT_ROOM 2048

static const struct {
	const char *name;
	unsigned int flag;
} rights[] = {
	{ "local-read", 0 },	{ "local-write", 1 },
	{ "remote-write", 2 },	{ "remote-read", 4 },
	{ "remote-atomic", 8 }, { "mw-bind", 16 },
	{ "zero-based", 32 },	{ "on-demand", 64 },
	{ "hugetlb", 128 },	{ "relaxed-ordering", 1 << 20 },
};

/* Returns the offset of the fault, or -1. */
static long model_parse(const char *text, unsigned int *access)
{
	char plain[TEXT_ROOM], *rest = plain, *word;
	size_t length = strlen(text), words = 0;

	for (size_t i = 0; i <= length; i++)
		plain[i] = (char)(text[i] == '_' ?
					  '-' :
					  tolower((unsigned char)text[i]));
	*access = 0;
	while ((word = strsep(&rest, SEPARATORS))) {
		size_t i = 0;

		if (!*word)
			continue;
		while (strcmp(word, rights[i].name) != 0)
			if (++i == ARRAY_SIZE(rights))
				return word - plain;
		*access |= rights[i].flag;
		words++;
	}
	return words ? -1 : (long)length;
}

static void some_text(char text[TEXT_ROOM])
{
	size_t words = fuzz_below(fuzz_one_in(16) ? 80 : 5), size = 0;

	for (size_t i = 0; i < words; i++) {
		for (int n = (int)fuzz_below(3) + !!i; n; n--)
			text[size++] = SEPARATORS[fuzz_below(6)];
		size = stpcpy(text + size, fuzz_pick(rights).name) - text;
	}
	for (size_t i = 0; i < size; i++)
		if (fuzz_one_in(8))
			text[i] = (char)(text[i] == '-' ? '_' :
							  toupper(text[i]));
	while (fuzz_one_in(2))
		size = fuzz_bytes(text, size, TEXT_ROOM - 1);
	text[size] = '\0';
}

static bool parse(void)
{
	unsigned int got = UNTOUCHED, wanted;
	static char text[TEXT_ROOM];
	char *copy;
	long wrong;
	int ret;

	some_text(text);
	fuzz_input(text, strlen(text));
	wrong = model_parse(text, &wanted);
	copy = fuzz_copy(text, strlen(text) + 1);
	ret = rdmareg_access_parse(copy, &got);
	free(copy);

	if (wrong < 0) {
		fuzz_check(!ret && got == wanted,
			   "expected %#x, got %d and %#x", wanted, ret, got);
		return true;
	}
	fuzz_check(ret == -EINVAL && got == UNTOUCHED &&
			   rdmareg_last_cause() == RDMAREG_CAUSE_ACCESS_TEXT &&
			   rdmareg_last_details()->value == (uint64_t)wrong,
		   "expected a fault at %ld, got %d and %#x", wrong, ret, got);
	for (const char *c = rdmareg_last_error(); *c; c++)
		fuzz_check(isprint((unsigned char)*c),
			   "the message has the byte %#x", (unsigned char)*c);
	return false;
}

static void model_format(unsigned int access, char *text)
{
	char *at = text;

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		if (i ? access & rights[i].flag : !access)
			at += sprintf(at, "%s,", rights[i].name);
	if (access & ~DEFINED)
		at += sprintf(at, "%#x,", access & ~DEFINED);
	at[-1] = '\0';
}

static bool format(void)
{
	unsigned int access = fuzz_number(fuzz_random() & DEFINED);
	unsigned int back = UNTOUCHED;
	char wanted[RDMAREG_ACCESS_TEXT_MAX] = "";
	size_t length, size;
	char *out;
	int ret;

	model_format(access, wanted);
	length = strlen(wanted);
	size = fuzz_one_in(2) ? length + fuzz_below(3) :
				fuzz_below(sizeof(wanted) + 1);
	out = memset(fuzz_copy(wanted, size), 'x', size);
	ret = rdmareg_access_format(access, out, size);

	fuzz_check(ret == (size > length ? 0 : -ENOBUFS),
		   "%#x into %zu bytes gave %d", access, size, ret);
	if (ret && size)
		wanted[size - 1] = '\0';
	fuzz_check(!size || !strcmp(out, wanted), "%#x is '%s'", access,
		   wanted);
	if (!ret)
		fuzz_check(rdmareg_access_parse(out, &back) ?
				   access & ~DEFINED :
				   back == access,
			   "%#x came back as %#x", access, back);
	free(out);
	return !ret;
}

int main(void)
{
	static const struct fuzz_test tests[] = {
		{ "access.parse", 30000, parse, NULL },
		{ "access.format", 20000, format, NULL },
	};

	return fuzz_run(tests, ARRAY_SIZE(tests));
}
