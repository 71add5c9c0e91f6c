// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Converts access rights to and from text. No state. */
#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <rdmareg.h>

#include "../../common/access-text.h"
#include "error.h"

int rdmareg_access_format(unsigned int access, char *buf, size_t size)
{
	char text[RDMAREG_ACCESS_TEXT_MAX];
	size_t len = rdmareg_access_text(access, text);

	if (!buf && size)
		rr_missing("buf");
	else if ((size_t)snprintf(buf, size, "%s", text) >= size)
		rr_fail(RDMAREG_CAUSE_BUFFER_SIZE, len + 1, size);
	else
		return 0;
	return rr_cannot("write rights 0x%x as text", access);
}

int rdmareg_access_parse(const char *text, unsigned int *access)
{
	const char *wrong;

	if (!text || !access) {
		rr_missing("text or access");
		return rr_cannot("read rights");
	}
	wrong = rdmareg_access_scan(text, access);
	if (!wrong)
		return 0;
	rr_fail(RDMAREG_CAUSE_ACCESS_TEXT, wrong - text, 0);
	return rr_cannot("read rights from '%s'", rr_escape(text).s);
}
