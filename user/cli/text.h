/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Values as text. */
#ifndef RDMAREG_CLI_TEXT_H
#define RDMAREG_CLI_TEXT_H

#include <stdio.h>

#include <rdmareg.h>

/* Returned by value, so that callers need no buffer. */
struct text {
	char s[RDMAREG_ACCESS_TEXT_MAX];
};

/* Writes printable ASCII as it is, and quotes and all other bytes as \xNN. */
void put_escaped(FILE *stream, const char *text);

const char *transport_name(unsigned int transport);
const char *dma_name(unsigned int dma);
const char *gid_type_name(unsigned int type);
struct text device_flags_text(unsigned int flags);
struct text access_text(unsigned int access);
struct text gid_text(const uint8_t gid[16]);
struct text mac_text(const uint8_t mac[6]);
/* "192.0.2.1:80" or "[2001:db8::1]:80", without a port of 0; else empty. */
struct text sockaddr_text(const struct rdmareg_sockaddr *addr);
/* What to tell a user who has no RDMA device. */
const char *no_device_advice(void);

#endif
