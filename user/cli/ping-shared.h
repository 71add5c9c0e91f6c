/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the two ends of "rdmareg ping" share. The protocol is in ping.rst. */
#ifndef RDMAREG_CLI_PING_SHARED_H
#define RDMAREG_CLI_PING_SHARED_H

#include <linux/types.h>
#include <stdbool.h>

#include "clock.h"
#include "command.h"
#include "host.h"

/* As in ping(8), where EXIT_FAILURE means that nothing answered. */
#define PING_EXIT_ERROR 2

#define PING_MAX_SIZE 4096
#define PING_MAX_TIMEOUT_MS 60000
#define PING_MIN_INTERVAL_MS 1
/* Long enough for rdma_cm to send a lost packet again, a few times. */
#define PING_HELLO_MS 20000
/* Timeouts for the next hop and the local device. They block all other work. */
#define PING_RESOLVE_MS 1000
#define PING_SEND_MS 10000
/* A Q_Key with the top bit set is controlled, and needs CAP_NET_RAW. */
#define PING_QKEY_MASK 0x7fffffffU

enum ping_type {
	PING_HELLO = 1,
	PING_REQUEST,
	PING_REPLY,
};

struct ping_header {
	char magic[4];
	__u8 version;
	__u8 type;
	__u8 reserved[2];
};

/* The listener's one message on a conn. */
struct ping_hello {
	struct ping_header header;
	__be32 qpn;
	__be32 qkey;
	__be32 max_size;
};

struct ping_datagram {
	struct ping_header header;
	__be64 sequence;
	__u8 pattern[PING_MAX_SIZE - 16];
};

#define PING_MIN_SIZE offsetof(struct ping_datagram, pattern)

struct ping_options {
	struct host host;
	union ip source; /* AF_UNSPEC without --source */
	uint64_t count; /* 0 for no end */
	unsigned int size;
	int interval_ms;
	int timeout_ms;
	uint8_t tos;
};

/* Both return the exit status. */
int ping_send(const struct ping_options *options);
int ping_listen(const union ip *local, uint8_t tos);

struct ping_header ping_header(enum ping_type type);
bool ping_header_is(const struct ping_header *header, enum ping_type type);

/* A GID as the IP address that it stands for. */
struct text ping_gid_text(const uint8_t gid[16]);
/* Turns SIGINT and SIGTERM into a readable descriptor, or exits. */
int ping_catch_signals(void);
/* Prints the library's last error, and returns PING_EXIT_ERROR. */
int ping_fail(void);

#endif
