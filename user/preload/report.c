// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A line is one write(), so that the lines of several ranks do not mix. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "../lib/error.h"
#include "report.h"

void report(const char *format, ...)
{
	char text[768], line[sizeof(text) + sizeof(struct rr_text) + 32];
	int saved = errno, length, cancel;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	length = snprintf(line, sizeof(line), "rdmareg run: %s[%d]: %s\n",
			  rr_escape(program_invocation_short_name).s, getpid(),
			  text);

	/* The caller may hold locks, and write() is a cancellation point. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
		;
	pthread_setcancelstate(cancel, NULL);
	errno = saved;
}
