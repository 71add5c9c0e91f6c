/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Names that users or drivers choose, as they go into the kernel's output. */
#ifndef RDMAREG_BASE_NAME_H
#define RDMAREG_BASE_NAME_H

#include <linux/ctype.h>
#include <linux/rdmareg.h>
#include <linux/string_helpers.h>

/* Copies @name as one word of printable ASCII, truncated, and pads @word with 0. */
static inline void rdmareg_escape(char word[RDMAREG_NAME_MAX], const char *name)
{
	size_t used = 0, room = RDMAREG_NAME_MAX - 1;

	memset(word, 0, RDMAREG_NAME_MAX);
	for (; used < room && *name; name++) {
		bool plain = isascii(*name) && isgraph(*name) &&
			     !strchr("=\"\\", *name);

		used += string_escape_mem(name, 1, word + used, room - used,
					  plain ? 0 : ESCAPE_HEX, NULL);
	}
}

#endif
