// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks of a library call's errno and cause. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdmareg.h>

#include "check.h"

bool complain(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	fputs("# ", stderr);
	vfprintf(stderr, fmt, args);
	fputc('\n', stderr);
	va_end(args);
	return false;
}

void fatal(const char *fmt, ...)
{
	int errnum = errno;
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	complain("%s (errno: %s)", text, strerror(errnum));
	_exit(EXIT_FAILURE);
}

bool call_succeeded(long ret)
{
	return ret >= 0 || complain("failed with %s: %s", strerrorname_np(-ret),
				    rdmareg_last_error());
}

bool call_failed_with(long ret, int errnum, int cause)
{
	if (ret >= 0)
		return complain("succeeded; expected %s, %s",
				strerrorname_np(errnum),
				rdmareg_cause_name(cause));
	if (ret == -errnum && rdmareg_last_cause() == cause)
		return true;
	return complain("expected %s, %s; got %s, %s: %s",
			strerrorname_np(errnum), rdmareg_cause_name(cause),
			strerrorname_np(-ret),
			rdmareg_cause_name(rdmareg_last_cause()),
			rdmareg_last_error());
}

bool constructor_failed_with(const void *object, int errnum, int cause)
{
	return call_failed_with(object ? 0 : -errno, errnum, cause);
}
