/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_RIG_H
#define SELFTESTS_RIG_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* How long to wait for an expected event. The guest may be emulated. */
#define TIMEOUT_MS 10000

union ip_address {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

const char *rig_env(const char *name);
const char *rig_device(void);
const char *rig_netdev(void);

union ip_address ip_parse(const char *text, uint16_t port);
/* The device's own address; family is AF_INET or AF_INET6. */
union ip_address rig_ip(int family, uint16_t port);

/* How many times slower than a stock kernel this one is: 10 for the debug kernel. */
int rig_slowdown(void);

/* Whether the kernel is older than a release such as "5.18". */
bool rig_kernel_before(const char *release);
/*
 * Whether rxe is silent when it refuses a key, as on Linux 5.10. The responder's QP
 * goes to the error state with no NAK, and the requester retries for ever.
 */
bool rig_refuses_silently(void);
/*
 * Whether a pinned private page is copied at the next write once it has been
 * write-protected, as by any mprotect(). The pin keeps the old page.
 */
bool rig_copies_pinned_pages(void);

/* Runs a shell command; true if its status is 0. */
bool rig_run(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
/* Writes to an existing file, such as one in /sys. */
void rig_write(const char *path, const char *text);
/* Makes user memory take the pin-and-fast-register path, or not. Needs root. */
void rig_force_fast_reg(bool force);
/* Whether force_fast_reg is always set, as under "make test-fast-reg". */
bool rig_fast_reg_run(void);
/* Undoes rig_force_fast_reg(). */
void rig_restore_fast_reg(void);
/* Loads or unloads a driver that publishes TEST_ATTACH_POINT. */
void rig_publish(bool loaded);
#define TEST_ATTACH_POINT "test"

/* Polls for what the kernel does in the background; false if it never comes. */
#define eventually(condition)                                          \
	({                                                             \
		int waited_ms = 0;                                     \
		bool came;                                             \
		while (!(came = (condition)) && rig_pause(&waited_ms)) \
			;                                              \
		came;                                                  \
	})

bool rig_pause(int *waited_ms);

#endif
