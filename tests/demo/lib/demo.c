// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdarg.h>

#include "demo.h"

int must(int ret)
{
	if (ret < 0)
		errx(1, "%s", rdmareg_last_error());
	return ret;
}

void *must_make(void *object)
{
	if (!object)
		errx(1, "%s", rdmareg_last_error());
	return object;
}

const struct sockaddr *parse_address(const char *ip, const char *port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	struct addrinfo *found;
	int ret = getaddrinfo(ip, port, &hints, &found);

	if (ret)
		errx(2, "%s port %s: %s", ip, port, gai_strerror(ret));
	return found->ai_addr;
}

void say(const char *who, const char *fmt, ...)
{
	va_list args;

	printf("   %-9s", who);
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	putchar('\n');
	fflush(stdout);
}
