/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef DEMO_H
#define DEMO_H

#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include <rdmareg.h>

#include "../../../samples/offer.h"

#define TIMEOUT_MS 60000
#define BUFFER_SIZE 4096

/* Each ends the program with the library's own words if a call failed. */
int must(int ret);
void *must_make(void *object);

const struct sockaddr *parse_address(const char *ip, const char *port);
void say(const char *who, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));

#endif
