/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Each thread has a "last error", which rdmareg_last_error() and
 * rdmareg_last_details() return. A failure is recorded there in two steps. The
 * code that detects it sets the cause, an enum rdmareg_cause, with rr_fail().
 * The public function, which knows the call's arguments, then adds the message
 * with rr_cannot().
 */
#ifndef RDMAREG_LIB_ERROR_H
#define RDMAREG_LIB_ERROR_H

#include <errno.h>

#include <rdmareg.h>

#pragma GCC visibility push(hidden)

/* Exported, but only for the librdmareg-cache of the same release. */
#define RR_SHARED __attribute__((visibility("default")))

/* Part of a message, returned by value so that callers need no buffer. */
struct rr_text {
	char s[4 * RDMAREG_NAME_MAX + 8];
};

/*
 * These store the cause in the thread's last error, and leave errno alone.
 * rr_fail_details() returns -@errnum. The others return the negative errno that
 * common/causes.h gives for @cause.
 */
RR_SHARED int rr_fail_details(const struct rdmareg_error *details, int errnum);
RR_SHARED int rr_fail(enum rdmareg_cause cause, uint64_t value, uint64_t limit);
/* @reason replaces the cause's standard text, and is not copied. */
RR_SHARED int rr_fail_because(enum rdmareg_cause cause, const char *reason);

static inline int rr_fail_missing(const char *reason)
{
	rr_fail_because(RDMAREG_CAUSE_MISSING_ARGUMENT, reason);
	return -EINVAL;
}

#define rr_missing(name) rr_fail_missing(name " is NULL")

/* Records which element of the caller's array the last cause applies to. */
void rr_fail_index(unsigned int index);

/* Records the message "cannot ...: reason", sets errno and returns -errno. */
RR_SHARED int rr_cannot(const char *format, ...)
	__attribute__((format(printf, 1, 2)));

struct rr_text rr_escape(const char *text);

#pragma GCC visibility pop

#endif
